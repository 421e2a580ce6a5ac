/* Tells when a JPEG's planes cannot be resized in place of its pixels.
 *
 * Resizing and colour conversion are both linear, so their order matters only where a level is
 * clipped to 0 or 255. That is common in saturated pictures with subsampled chroma. */
#ifndef FTR_PIXELS_CLIPPING_H
#define FTR_PIXELS_CLIPPING_H

#include "pixels/planes.h"

/* Whether clipping changes the needed part of three planes visibly, by a fixed sample of it. */
bool ftr_colours_clip(const ftr_jpeg *jpeg, const plane *planes);

#endif
