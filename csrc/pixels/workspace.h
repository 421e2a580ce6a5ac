/* A thread's memory for working on pictures, and the canvas that each is drawn on. */
#ifndef FTR_PIXELS_WORKSPACE_H
#define FTR_PIXELS_WORKSPACE_H

#include "pixels/pixels.h"
#include "pixels/resize.h"

struct ftr_workspace {
    void *allocation; /* in which this lies at a cache line */
    lane_memory lanes;
    progressive_memory progressive;
    scan_memory scan;
    ftr_buffer planes[MOST_COMPONENTS];
    ftr_buffer bands[MOST_COMPONENTS]; /* a row of MCUs before it is halved */
    resizer luma, chroma;              /* interleaved pictures use the first */
    ftr_buffer unresized, premultiplied, rows, unturned;
};

/* Gives back the memory that one huge picture made it take, and returns `status`. */
ftr_status ftr_workspace_done(ftr_workspace *workspace, ftr_status status);

/* Where the rows of the resized picture are written: on the canvas, unless it has to be turned. */
typedef struct {
    uint8_t *data;
    size_t stride;
} row_target;

/* Pads the canvas `out` with zeros. If memory runs out, it gives no `data` and writes nothing. */
row_target ftr_canvas_begin(ftr_workspace *workspace, const ftr_transform *transform,
                            size_t channels, uint8_t *out);

/* Once all rows are written. */
void ftr_canvas_finish(const ftr_workspace *workspace, const ftr_transform *transform,
                       size_t channels, uint8_t *out);

#endif
