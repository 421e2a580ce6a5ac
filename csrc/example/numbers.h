/* Converts arrays of machine numbers to the two kinds of number that a Feature holds. */
#ifndef FTR_NUMBERS_H
#define FTR_NUMBERS_H

#include <math.h>

#include "example/wire.h"

/* Every whole number that float32 changes comes out at least this large. */
static inline bool ftr_is_large(float number) { return fabsf(number) >= 0x1p24f; }

/* Whether float32 changes a double from 2^24 to 2^64, where ids and times lie. No integer column
 * holds a larger one, so that is a magnitude, for which seven digits do. */
static inline bool ftr_rounds_large(double number) {
    const double size = fabs(number);
    return size >= 0x1p24 && size <= 0x1p64 && (double)(float)size != size;
}

/* `family` is NumPy's: 'b', 'i' or 'u' of 1, 2, 4 or 8 bytes, or 'f' of 4 or 8, which must be
 * whole and below 2^53 to become FTR_INT64. `in` is aligned. Returns `count`, or the position of
 * the first number that does not fit. Sets `rounded` to the position of the first large number
 * that float32 changed, or to `count`. */
size_t ftr_convert_numbers(void *out, ftr_kind kind, const void *in, char family, size_t width,
                           size_t count, size_t *rounded);

#endif
