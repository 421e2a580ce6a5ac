/* YCbCr to RGB by JFIF's formula, with libjpeg's rounding. */
#ifndef FTR_PIXELS_COLOUR_H
#define FTR_PIXELS_COLOUR_H

#include "pixels/kernels.h"

enum {
    COLOUR_BITS = 16,
    HALF = 1 << (COLOUR_BITS - 1),
    NEUTRAL = 128,
    /* What is left of each factor beyond the whole multiples, so that it fits 16 bits. */
    RED_FROM_CR = 26345,    /* 1.402 = 1 + this */
    GREEN_FROM_CB = -22554, /* -0.34414 */
    GREEN_FROM_CR = 18734,  /* -0.71414 = -1 + this */
    BLUE_FROM_CB = -14942,  /* 1.772 = 2 + this */
};

/* The levels may lie beyond 0 and 255. */
FTR_INLINE void unclipped_rgb(int32_t luma, int32_t cb, int32_t cr, int32_t rgb[3]) {
    const int16_t blue = (int16_t)(cb - NEUTRAL), red = (int16_t)(cr - NEUTRAL);
    rgb[0] = luma + red + ((red * RED_FROM_CR + HALF) >> COLOUR_BITS);
    rgb[1] = luma - red + ((blue * GREEN_FROM_CB + red * GREEN_FROM_CR + HALF) >> COLOUR_BITS);
    rgb[2] = luma + 2 * blue + ((blue * BLUE_FROM_CB + HALF) >> COLOUR_BITS);
}

#endif
