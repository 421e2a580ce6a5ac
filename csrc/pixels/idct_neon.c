/* A vector holds a row of one block. */
#include "pixels/idct.h"

#if defined(FTR_ARM)
#include <arm_neon.h>

/* Four of the columns. Unsigned, because these sums may wrap. */
FTR_INLINE uint32x4_t weighted(int16x8_t a, int16x8_t b, bool right, int16_t first,
                               int16_t second) {
    return vreinterpretq_u32_s32(
        right ? vmlal_high_n_s16(vmull_high_n_s16(a, first), b, second)
              : vmlal_n_s16(vmull_n_s16(vget_low_s16(a), first), vget_low_s16(b), second));
}

FTR_INLINE uint32x4_t widened(int16x8_t a, bool right) {
    return vreinterpretq_u32_s32(right ? vshll_high_n_s16(a, IDCT_WEIGHT_BITS)
                                       : vshll_n_s16(vget_low_s16(a), IDCT_WEIGHT_BITS));
}

FTR_INLINE int16x8_t wrapped_sum(int16x8_t a, int16x8_t b) {
    return vreinterpretq_s16_u16(vaddq_u16(vreinterpretq_u16_s16(a), vreinterpretq_u16_s16(b)));
}

FTR_INLINE int16x8_t wrapped_gap(int16x8_t a, int16x8_t b) {
    return vreinterpretq_s16_u16(vsubq_u16(vreinterpretq_u16_s16(a), vreinterpretq_u16_s16(b)));
}

FTR_INLINE int16x4_t descaled(uint32x4_t sum, int shift) {
    return vqmovn_s32(vshlq_s32(vreinterpretq_s32_u32(sum), vdupq_n_s32(-shift)));
}

FTR_INLINE void transform_half(const int16x8_t in[8], int shift, bool right, int16x4_t out[8]) {
    const uint32x4_t half = vdupq_n_u32(1u << (shift - 1));
    const uint32x4_t sum = vaddq_u32(widened(wrapped_sum(in[0], in[4]), right), half);
    const uint32x4_t gap = vaddq_u32(widened(wrapped_gap(in[0], in[4]), right), half);
    const uint32x4_t outer = weighted(in[2], in[6], right, IDCT_EVEN_OUTER);
    const uint32x4_t inner = weighted(in[2], in[6], right, IDCT_EVEN_INNER);
    const uint32x4_t even[4] = {vaddq_u32(sum, outer), vaddq_u32(gap, inner), vsubq_u32(gap, inner),
                                vsubq_u32(sum, outer)};

    const int16x8_t sum37 = wrapped_sum(in[3], in[7]), sum15 = wrapped_sum(in[1], in[5]);
    const uint32x4_t shared37 = weighted(sum37, sum15, right, IDCT_SHARED_37);
    const uint32x4_t shared15 = weighted(sum37, sum15, right, IDCT_SHARED_15);
    const uint32x4_t odd[4] = {vaddq_u32(weighted(in[1], in[7], right, IDCT_ODD_0), shared15),
                               vaddq_u32(weighted(in[3], in[5], right, IDCT_ODD_1), shared37),
                               vaddq_u32(weighted(in[3], in[5], right, IDCT_ODD_2), shared15),
                               vaddq_u32(weighted(in[1], in[7], right, IDCT_ODD_3), shared37)};
    for (size_t i = 0; i < 4; i++) {
        out[i] = descaled(vaddq_u32(even[i], odd[i]), shift);
        out[7 - i] = descaled(vsubq_u32(even[i], odd[i]), shift);
    }
}

/* Transforms the columns, and then transposes the block by three perfect shuffles. */
FTR_INLINE void transform_and_transpose(int16x8_t rows[8], int shift) {
    int16x4_t left[8], right[8];
    transform_half(rows, shift, false, left);
    transform_half(rows, shift, true, right);
    for (size_t i = 0; i < 8; i++) rows[i] = vcombine_s16(left[i], right[i]);
    for (size_t round = 0; round < 3; round++) {
        int16x8_t mixed[8];
        for (size_t i = 0; i < 4; i++) {
            mixed[2 * i] = vzip1q_s16(rows[i], rows[i + 4]);
            mixed[2 * i + 1] = vzip2q_s16(rows[i], rows[i + 4]);
        }
        for (size_t i = 0; i < 8; i++) rows[i] = mixed[i];
    }
}

bool ftr_idct_neon(int16_t *coefficients, size_t pairs, const int16_t *quantisation, uint8_t *out,
                   size_t stride) {
    uint16x8_t magnitudes = vdupq_n_u16(0);
    for (size_t number = 0; number < 2 * pairs; number++, out += BLOCK_SIDE) {
        const size_t left = number % 2 * BLOCK_SIDE;
        uint16_t *block = (uint16_t *)coefficients + number / 2 * PAIR_SIZE + left;
        const uint16_t *steps = (const uint16_t *)quantisation + left;
        int16x8_t rows[8];
        for (size_t y = 0; y < 8; y++) {
            const size_t at = y * PAIR_STRIDE;
            rows[y] =
                vreinterpretq_s16_u16(vmulq_u16(vld1q_u16(block + at), vld1q_u16(steps + at)));
            magnitudes = vorrq_u16(magnitudes, vreinterpretq_u16_s16(vqabsq_s16(rows[y])));
            vst1q_u16(block + at, vdupq_n_u16(0));
        }
        transform_and_transpose(rows, IDCT_COLUMN_SHIFT);
        transform_and_transpose(rows, IDCT_ROW_SHIFT);
        for (size_t y = 0; y < 8; y++)
            vst1_u8(out + y * stride, vqmovun_s16(vqaddq_s16(rows[y], vdupq_n_s16(MID_SAMPLE))));
    }
    return vmaxvq_u16(magnitudes) < IDCT_LIMIT;
}
#endif
