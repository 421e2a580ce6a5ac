/* Resizes interleaved pixels onto a canvas, in two steps. */
#ifndef FTR_PIXELS_PICTURE_H
#define FTR_PIXELS_PICTURE_H

#include "pixels/workspace.h"

enum { OPAQUE = 255 };

/* Afterwards, the workspace's `luma` resizer tells which pixels it needs. */
ftr_status ftr_picture_prepare(ftr_workspace *workspace, size_t channels, unsigned halvings,
                               const ftr_transform *transform);

/* `source` holds at least those. */
ftr_status ftr_picture_resize(ftr_workspace *workspace, sample_view source,
                              const ftr_transform *transform, uint8_t *out);

#endif
