/* Checks JPEGs, decodes the ordinary ones, and resizes any picture.
 *
 * All arithmetic on samples is in integers, so every CPU and kernel set gives the same bytes.
 * Pixels that are not resized equal libjpeg-turbo's. */
#ifndef FTR_PIXELS_H
#define FTR_PIXELS_H

#include "pixels/transform.h"
#include "probe/probe.h"

/* Chooses the kernel set called `name`, or the fastest one for NULL. Returns false, and changes
 * nothing, if this CPU cannot run it. Call it while no thread works on pixels; until then the
 * portable set is in use. */
bool ftr_pixels_select(const char *name);

/* The name of the kernel set in use. */
const char *ftr_pixels_backend(void);

/* The names of the kernel sets this CPU can run, fastest first; NULL past the end. */
const char *ftr_pixels_available(size_t position);

/* One thread's tables and scratch memory, which are kept from one picture to the next. */
typedef struct ftr_workspace ftr_workspace;

/* NULL if memory runs out. */
ftr_workspace *ftr_workspace_new(void);
void ftr_workspace_free(ftr_workspace *workspace);

/* Dense rows of interleaved samples. The last of 2 or 4 channels is alpha. */
typedef struct {
    const uint8_t *data;
    ftr_size size;
    uint32_t channels;
} ftr_picture;

/* Walks every scan to its end without computing a pixel. FTR_DAMAGED_SCAN is for wrong restart
 * markers, an unknown code, a value past its block's end, or data that ends before the blocks or
 * goes on well after them. FTR_SUSPECT leaves a JPEG to libjpeg: one without a `scan_count`, or
 * with codes of a kind that 8-bit pictures do not need. */
ftr_status ftr_jpeg_check(ftr_workspace *workspace, const ftr_jpeg *jpeg);

/* The functions below fail with FTR_NO_MEMORY, or with
 * - FTR_SUSPECT if the scan is not exactly as most encoders write it. That leaves it to the check
 *   and to another decoder, which also gets a large picture whose colours clip;
 * - FTR_TOO_LARGE, before they allocate, if the picture is too long and thin to resize.
 * Their `out` has room for the transform's canvas, and is written only if they succeed. */

/* Decodes an ordinary JPEG, whose size is the transform's `stored`, to 1, 3 or 4 channels.
 * Unless it `checks_all`, it stops after the last row that the crop needs. */
ftr_status ftr_jpeg_decode(ftr_workspace *workspace, const ftr_jpeg *jpeg,
                           const ftr_transform *transform, uint32_t channels, bool checks_all,
                           uint8_t *out);

/* `picture` is the stored one, halved so many times with its sides rounded up. */
ftr_status ftr_picture_transform(ftr_workspace *workspace, ftr_picture picture, unsigned halvings,
                                 const ftr_transform *transform, uint8_t *out);

/* Of the stored picture's dense 16-bit samples. It only crops and resizes, so `out` has room for
 * the transform's `size`, and not for its canvas. */
ftr_status ftr_deep_resize(ftr_workspace *workspace, const uint16_t *pixels, uint32_t channels,
                           const ftr_transform *transform, uint16_t *out);

#endif
