/* The kernels of resizing, in loops that a compiler can do with vectors. */
#include "pixels/kernels.h"

void ftr_halve_portable(const uint8_t *upper, const uint8_t *lower, size_t width, uint8_t *out) {
    for (size_t x = 0; x < width; x += LANES) {
        uint8_t means[LANES / 2];
        const uint8_t *a = upper + x, *b = lower + x;
        for (unsigned i = 0; i < LANES / 2; i++)
            means[i] =
                (uint8_t)((a[2 * i] + a[2 * i + 1] + b[2 * i] + b[2 * i + 1] + 1 + i % 2) / 4);
        memcpy(out + x / 2, means, sizeof means);
    }
}

FTR_INLINE void filter_lanes(const int16_t *weights, size_t taps, const uint8_t *in, size_t stride,
                             size_t count, uint8_t *restrict out) {
    int32_t sums[LANES];
    for (size_t x = 0; x < count; x++) sums[x] = 1 << (WEIGHT_BITS - 1);
    for (size_t tap = 0; tap < taps; tap++)
        for (size_t x = 0; x < count; x++) sums[x] += weights[tap] * (int16_t)in[tap * stride + x];
    for (size_t x = 0; x < count; x++) out[x] = clamped_sample((int16_t)(sums[x] >> WEIGHT_BITS));
}

void ftr_filter_portable(const resize_axis *axis, size_t start, size_t stop, const uint8_t *in,
                         size_t in_stride, size_t width, uint8_t *out, size_t out_stride) {
    for (size_t row = start; row < stop; row++, out += out_stride) {
        const int16_t *weights = axis->weights + row * axis->taps;
        const uint8_t *top = in + axis->firsts[row] * in_stride;
        size_t x = 0;
        for (; x + LANES <= width; x += LANES)
            filter_lanes(weights, axis->taps, top + x, in_stride, LANES, out + x);
        if (x < width) filter_lanes(weights, axis->taps, top + x, in_stride, width - x, out + x);
    }
}

void ftr_transpose_portable(const uint8_t *in, size_t in_stride, size_t rows, size_t columns,
                            uint8_t *out, size_t out_stride) {
    for (size_t top = 0; top < rows; top += LANES)
        for (size_t x = 0; x < columns; x++)
            for (size_t y = top; y < top + LANES; y++)
                out[x * out_stride + y] = in[y * in_stride + x];
}
