/* Resizes a plane, or interleaved pixels, in strips of LANES rows.
 *
 * One kernel does both axes: it filters down the columns, and again once the strip is transposed.
 * So the only intermediate is a strip, however large the picture is. */
#ifndef FTR_PIXELS_RESIZE_H
#define FTR_PIXELS_RESIZE_H

#include "pixels/kernels.h"
#include "pixels/transform.h"

/* Rows of samples, of which `data` is the one at `top` and `left` of the whole. */
typedef struct {
    const uint8_t *data;
    size_t stride;
    uint32_t top, left;
} sample_view;

static inline const uint8_t *sample_at(sample_view view, size_t y, size_t x, size_t channels) {
    return view.data + (y - view.top) * view.stride + (x - view.left) * channels;
}

/* All zeros at first. */
typedef struct {
    resize_axis down, across;
    size_t channels;
    ftr_buffer strips;
} resizer;

/* FTR_TOO_LARGE if the scratch memory or the work would be out of all proportion. */
ftr_status ftr_resizer_prepare(resizer *state, axis_shape down, axis_shape across, size_t channels);

/* The samples that it reads. */
ftr_region ftr_resizer_needs(const resizer *state);

/* The stride of a strip of the result. */
static inline size_t strip_stride(const resizer *state) {
    return in_whole_lanes(state->across.shape.outputs * state->channels);
}

/* Makes up to LANES rows of the result, from row `top` on. `out` has room for LANES rows. */
void ftr_resize_strip(const resizer *state, sample_view source, size_t top, size_t rows,
                      uint8_t *out);

void ftr_resizer_trim(resizer *state);
void ftr_resizer_free(resizer *state);

#endif
