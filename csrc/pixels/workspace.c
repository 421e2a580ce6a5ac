#include "pixels/workspace.h"

#include <stdlib.h>

ftr_workspace *ftr_workspace_new(void) {
    uint8_t *allocation = calloc(1, sizeof(ftr_workspace) + CACHE_LINE_BYTES);
    if (!allocation) return NULL;
    ftr_workspace *workspace = (ftr_workspace *)at_cache_line(allocation);
    workspace->allocation = allocation;
    return workspace;
}

static void for_each_buffer(ftr_workspace *workspace, void (*action)(ftr_buffer *)) {
    for (size_t i = 0; i < MOST_COMPONENTS; i++) {
        action(&workspace->planes[i]);
        action(&workspace->bands[i]);
    }
    for (size_t i = 0; i < FTR_MOST_COMPONENTS; i++) action(&workspace->progressive.nonzero[i]);
    action(&workspace->scan.unstuffed.memory);
    action(&workspace->unresized);
    action(&workspace->premultiplied);
    action(&workspace->rows);
    action(&workspace->unturned);
}

void ftr_workspace_free(ftr_workspace *workspace) {
    if (!workspace) return;
    for_each_buffer(workspace, ftr_buffer_free);
    ftr_resizer_free(&workspace->luma);
    ftr_resizer_free(&workspace->chroma);
    free(workspace->allocation);
}

ftr_status ftr_workspace_done(ftr_workspace *workspace, ftr_status status) {
    for_each_buffer(workspace, ftr_buffer_reset);
    ftr_resizer_trim(&workspace->luma);
    ftr_resizer_trim(&workspace->chroma);
    return status;
}

static bool turns(const ftr_transform *transform) {
    return transform->orientation != 1 || transform->flip;
}

row_target ftr_canvas_begin(ftr_workspace *workspace, const ftr_transform *transform,
                            size_t channels, uint8_t *out) {
    const ftr_region place = ftr_transform_place(transform);
    const ftr_size canvas = transform->canvas;
    const size_t stride = canvas.width * channels;
    row_target target = {out + place.top * stride + place.left * channels, stride};
    if (turns(transform)) {
        target.stride = transform->size.width * channels;
        target.data =
            ftr_buffer_scratch(&workspace->unturned, transform->size.height * target.stride);
    }
    if (target.data && (place.height != canvas.height || place.width != canvas.width))
        memset(out, 0, canvas.height * stride);
    return target;
}

void ftr_canvas_finish(const ftr_workspace *workspace, const ftr_transform *transform,
                       size_t channels, uint8_t *out) {
    if (turns(transform)) ftr_transform_turn(transform, workspace->unturned.data, channels, out);
}
