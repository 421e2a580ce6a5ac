/* The kernels of resizing. */
#include "pixels/kernels.h"

#if defined(FTR_ARM)
#include <arm_neon.h>

enum { VECTOR_BYTES = sizeof(uint8x16_t) };

void ftr_halve_neon(const uint8_t *upper, const uint8_t *lower, size_t width, uint8_t *out) {
    const uint16x8_t rounding = vreinterpretq_u16_u32(vdupq_n_u32(2 << 16 | 1));
    for (size_t x = 0; x < width; x += VECTOR_BYTES) {
        const uint16x8_t sums =
            vpadalq_u8(vpadalq_u8(rounding, vld1q_u8(upper + x)), vld1q_u8(lower + x));
        vst1_u8(out + x / 2, vshrn_n_u16(sums, 2));
    }
}

FTR_INLINE uint8x8_t descaled(int32x4_t low, int32x4_t high) {
    return vqmovun_s16(vqrshrn_high_n_s32(vqrshrn_n_s32(low, WEIGHT_BITS), high, WEIGHT_BITS));
}

FTR_INLINE void filter_lanes(const int16_t *weights, size_t taps, const uint8_t *in, size_t stride,
                             uint8_t *out) {
    int32x4_t sums[LANES / 4];
    for (size_t i = 0; i < LANES / 4; i++) sums[i] = vdupq_n_s32(0);
    for (size_t tap = 0; tap < taps; tap++) {
        for (size_t i = 0; i < LANES / 4; i += 2) {
            const int16x8_t samples =
                vreinterpretq_s16_u16(vmovl_u8(vld1_u8(in + tap * stride + 4 * i)));
            sums[i] = vmlal_n_s16(sums[i], vget_low_s16(samples), weights[tap]);
            sums[i + 1] = vmlal_high_n_s16(sums[i + 1], samples, weights[tap]);
        }
    }
    for (size_t i = 0; i < LANES / 4; i += 2) vst1_u8(out + 4 * i, descaled(sums[i], sums[i + 1]));
}

void ftr_filter_neon(const resize_axis *axis, size_t start, size_t stop, const uint8_t *in,
                     size_t in_stride, size_t width, uint8_t *out, size_t out_stride) {
    if (width < LANES) {
        ftr_filter_portable(axis, start, stop, in, in_stride, width, out, out_stride);
        return;
    }
    const size_t taps = axis->taps, last = width - LANES; /* which may overlap the lanes before */
    for (size_t row = start; row < stop; row++, out += out_stride) {
        const int16_t *weights = axis->weights + row * taps;
        const uint8_t *top = in + axis->firsts[row] * in_stride;
        for (size_t x = 0; x < last; x += LANES)
            filter_lanes(weights, taps, top + x, in_stride, out + x);
        filter_lanes(weights, taps, top + last, in_stride, out + last);
    }
}

/* Four perfect shuffles transpose 16 x 16 bytes. */
void ftr_transpose_neon(const uint8_t *in, size_t in_stride, size_t rows, size_t columns,
                        uint8_t *out, size_t out_stride) {
    for (size_t top = 0; top < rows; top += VECTOR_BYTES) {
        for (size_t left = 0; left < columns; left += VECTOR_BYTES) {
            uint8x16_t lines[16], mixed[16];
            for (size_t i = 0; i < 16; i++) lines[i] = vld1q_u8(in + (top + i) * in_stride + left);
            FTR_UNROLL(4)
            for (size_t round = 0; round < 4; round++) {
                for (size_t i = 0; i < 8; i++) {
                    mixed[2 * i] = vzip1q_u8(lines[i], lines[i + 8]);
                    mixed[2 * i + 1] = vzip2q_u8(lines[i], lines[i + 8]);
                }
                for (size_t i = 0; i < 16; i++) lines[i] = mixed[i];
            }
            for (size_t i = 0; i < 16; i++) vst1q_u8(out + (left + i) * out_stride + top, lines[i]);
        }
    }
}
#endif
