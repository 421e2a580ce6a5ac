#include "pixels/idct.h"

typedef int16_t pair_rows[BLOCK_SIDE][PAIR_STRIDE];

FTR_INLINE uint32_t weighted(int16_t a, int16_t b, int32_t a_weight, int32_t b_weight) {
    return (uint32_t)(a * a_weight) + (uint32_t)(b * b_weight);
}

FTR_INLINE int16_t descaled(uint32_t sum, int shift) {
    const int32_t value = (int32_t)sum >> shift;
    return (int16_t)(value < INT16_MIN ? INT16_MIN : value > INT16_MAX ? INT16_MAX : value);
}

/* Transforms each column by itself, which a compiler can do with vectors. */
FTR_INLINE void transform_columns(pair_rows in, int shift, pair_rows out) {
    const uint32_t half = 1u << (shift - 1);
    for (size_t x = 0; x < PAIR_STRIDE; x++) {
        const int16_t in1 = in[1][x], in3 = in[3][x], in5 = in[5][x], in7 = in[7][x];
        const uint32_t sum = ((uint32_t)(int16_t)(in[0][x] + in[4][x]) << IDCT_WEIGHT_BITS) + half;
        const uint32_t gap = ((uint32_t)(int16_t)(in[0][x] - in[4][x]) << IDCT_WEIGHT_BITS) + half;
        const uint32_t outer = weighted(in[2][x], in[6][x], IDCT_EVEN_OUTER);
        const uint32_t inner = weighted(in[2][x], in[6][x], IDCT_EVEN_INNER);
        const uint32_t even[4] = {sum + outer, gap + inner, gap - inner, sum - outer};

        const int16_t sum37 = (int16_t)(in3 + in7), sum15 = (int16_t)(in1 + in5);
        const uint32_t shared37 = weighted(sum37, sum15, IDCT_SHARED_37);
        const uint32_t shared15 = weighted(sum37, sum15, IDCT_SHARED_15);
        const uint32_t odd[4] = {
            weighted(in1, in7, IDCT_ODD_0) + shared15, weighted(in3, in5, IDCT_ODD_1) + shared37,
            weighted(in3, in5, IDCT_ODD_2) + shared15, weighted(in1, in7, IDCT_ODD_3) + shared37};
        FTR_UNROLL(4)
        for (size_t i = 0; i < 4; i++) {
            out[i][x] = descaled(even[i] + odd[i], shift);
            out[7 - i][x] = descaled(even[i] - odd[i], shift);
        }
    }
}

FTR_INLINE void transpose_blocks(pair_rows in, pair_rows out) {
    for (size_t left = 0; left < PAIR_STRIDE; left += BLOCK_SIDE)
        for (size_t y = 0; y < BLOCK_SIDE; y++)
            for (size_t x = 0; x < BLOCK_SIDE; x++) out[y][left + x] = in[x][left + y];
}

bool ftr_idct_portable(int16_t *coefficients, size_t pairs, const int16_t *quantisation,
                       uint8_t *out, size_t stride) {
    uint16_t magnitudes = 0;
    for (; pairs; pairs--, coefficients += PAIR_SIZE, out += PAIR_STRIDE) {
        pair_rows before, after;
        for (size_t y = 0; y < BLOCK_SIDE; y++) {
            for (size_t x = 0, i = y * PAIR_STRIDE; x < PAIR_STRIDE; x++, i++) {
                const int16_t value = before[y][x] = (int16_t)(coefficients[i] * quantisation[i]);
                magnitudes |= (uint16_t)(value < 0 ? -value : value);
                coefficients[i] = 0;
            }
        }
        transform_columns(before, IDCT_COLUMN_SHIFT, after);
        transpose_blocks(after, before);
        transform_columns(before, IDCT_ROW_SHIFT, after);
        transpose_blocks(after, before);
        for (size_t y = 0; y < BLOCK_SIDE; y++)
            for (size_t x = 0; x < PAIR_STRIDE; x++)
                out[y * stride + x] = clamped_sample((int16_t)(before[y][x] + MID_SAMPLE));
    }
    return magnitudes < IDCT_LIMIT;
}
