/* Brings chroma to the size of the luma, exactly as libjpeg-turbo's "fancy upsampling" does. */
#ifndef FTR_PIXELS_UPSAMPLE_H
#define FTR_PIXELS_UPSAMPLE_H

#include "pixels/resize.h"

/* The scratch memory that ftr_upsample_row takes for a row of `width` pixels. */
static inline size_t upsampling_bytes(size_t width) { return 2 * in_whole_lanes(width + 8); }

/* The chroma samples that ftr_upsample_row reads for some `pixels`. */
ftr_region ftr_upsampling_needs(const ftr_jpeg *jpeg, ftr_region pixels);

/* The chroma of `width` pixels of row `y` from `left` on, in `scratch` or in the plane itself. */
const uint8_t *ftr_upsample_row(const ftr_jpeg *jpeg, sample_view chroma, uint32_t y,
                                uint32_t left, uint32_t width, uint8_t *scratch);

#endif
