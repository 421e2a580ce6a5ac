#include "example/numbers.h"

/* Integers reach float32 by way of a double, as they do in protobuf. */
#define CONVERT_INTEGERS(type, expression)                                                        \
    do {                                                                                          \
        const type *values = in;                                                                  \
        if (kind == FTR_INT64)                                                                    \
            for (size_t i = 0; i < count; i++) ((int64_t *)out)[i] = (int64_t)(expression);       \
        else                                                                                      \
            for (size_t i = 0; i < count; i++) ((float *)out)[i] = (float)(double)(expression);   \
    } while (0)

static size_t narrow_doubles(float *out, const double *in, size_t count, size_t *rounded) {
    /* The first loop has no early exit, so that it vectorises. Adding the bias carries into the
     * top bit from 2^24 on, which takes fewer instructions than comparing floats. */
    const uint32_t bias = 0x80000000u - 0x4b800000u;
    uint32_t carries = 0;
    for (size_t i = 0; i < count; i++) {
        const float number = (float)in[i];
        uint32_t bits;
        memcpy(&bits, &number, 4);
        out[i] = number;
        carries |= (bits & 0x7fffffffu) + bias;
    }
    for (size_t i = 0; carries >> 31 && i < count; i++) {
        if (!ftr_is_large(out[i])) continue;
        if (isinf(out[i]) && !isinf(in[i])) return i;
        if (*rounded == count && ftr_rounds_large(in[i])) *rounded = i;
    }
    return count;
}

static size_t convert_whole_floats(int64_t *out, const void *in, size_t width, size_t count) {
    for (size_t i = 0; i < count; i++) {
        const double number = width == 8 ? ((const double *)in)[i] : ((const float *)in)[i];
        if (!(fabs(number) < 0x1p53)) return i; /* a larger one may have lost digits already */
        out[i] = (int64_t)number;
        if ((double)out[i] != number) return i;
    }
    return count;
}

/* For integers of 4 or 8 bytes; float32 holds all narrower ones. */
static size_t first_rounded_integer(const float *out, const void *in, char family, size_t width,
                                    size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (!ftr_is_large(out[i])) continue;
        uint64_t size = width == 8 ? ((const uint64_t *)in)[i] : ((const uint32_t *)in)[i];
        if (family == 'i' && out[i] < 0) size = width == 8 ? -size : (uint32_t)-size;
        if (out[i] >= 0x1p64f || (uint64_t)fabsf(out[i]) != size) return i;
    }
    return count;
}

size_t ftr_convert_numbers(void *out, ftr_kind kind, const void *in, char family, size_t width,
                           size_t count, size_t *rounded) {
    *rounded = count;
    if (family == 'f') {
        if (kind == FTR_INT64) return convert_whole_floats(out, in, width, count);
        if (width == 8) return narrow_doubles(out, in, count, rounded);
        ftr_copy(out, in, 4 * count);
    } else if (family == 'b') {
        CONVERT_INTEGERS(uint8_t, values[i] != 0);
    } else if (family == 'i') {
        if (width == 1) CONVERT_INTEGERS(int8_t, values[i]);
        if (width == 2) CONVERT_INTEGERS(int16_t, values[i]);
        if (width == 4) CONVERT_INTEGERS(int32_t, values[i]);
        if (width == 8) CONVERT_INTEGERS(int64_t, values[i]);
    } else {
        if (width == 1) CONVERT_INTEGERS(uint8_t, values[i]);
        if (width == 2) CONVERT_INTEGERS(uint16_t, values[i]);
        if (width == 4) CONVERT_INTEGERS(uint32_t, values[i]);
        if (width == 8) CONVERT_INTEGERS(uint64_t, values[i]);
        for (size_t i = 0; width == 8 && kind == FTR_INT64 && i < count; i++)
            if (((const int64_t *)out)[i] < 0) return i;
    }
    if (kind == FTR_FLOAT && family != 'f' && width >= 4)
        *rounded = first_rounded_integer(out, in, family, width, count);
    return count;
}
