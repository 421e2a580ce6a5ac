/* Each half of a vector holds a row of one of the two blocks. */
#include "pixels/idct.h"

#if defined(FTR_X86)
#include "pixels/avx2.h"

/* Four columns of each block, as 32-bit values. */
AVX2 FTR_INLINE __m256i interleaved(__m256i a, __m256i b, bool right) {
    return right ? _mm256_unpackhi_epi16(a, b) : _mm256_unpacklo_epi16(a, b);
}

AVX2 FTR_INLINE __m256i weighted(__m256i pairs, int first, int second) {
    return _mm256_madd_epi16(pairs, weight_pair(first, second));
}

AVX2 FTR_INLINE void transform_half(const __m256i in[8], int shift, bool right, __m256i out[8]) {
    const __m256i half = _mm256_set1_epi32(1 << (shift - 1));
    const __m256i in04 =
        interleaved(_mm256_add_epi16(in[0], in[4]), _mm256_sub_epi16(in[0], in[4]), right);
    const __m256i sum = _mm256_add_epi32(weighted(in04, 1 << IDCT_WEIGHT_BITS, 0), half);
    const __m256i gap = _mm256_add_epi32(weighted(in04, 0, 1 << IDCT_WEIGHT_BITS), half);
    const __m256i in26 = interleaved(in[2], in[6], right);
    const __m256i outer = weighted(in26, IDCT_EVEN_OUTER), inner = weighted(in26, IDCT_EVEN_INNER);
    const __m256i even[4] = {_mm256_add_epi32(sum, outer), _mm256_add_epi32(gap, inner),
                             _mm256_sub_epi32(gap, inner), _mm256_sub_epi32(sum, outer)};

    const __m256i sums =
        interleaved(_mm256_add_epi16(in[3], in[7]), _mm256_add_epi16(in[1], in[5]), right);
    const __m256i shared37 = weighted(sums, IDCT_SHARED_37);
    const __m256i shared15 = weighted(sums, IDCT_SHARED_15);
    const __m256i in17 = interleaved(in[1], in[7], right), in35 = interleaved(in[3], in[5], right);
    const __m256i odd[4] = {_mm256_add_epi32(weighted(in17, IDCT_ODD_0), shared15),
                            _mm256_add_epi32(weighted(in35, IDCT_ODD_1), shared37),
                            _mm256_add_epi32(weighted(in35, IDCT_ODD_2), shared15),
                            _mm256_add_epi32(weighted(in17, IDCT_ODD_3), shared37)};
    for (size_t i = 0; i < 4; i++) {
        out[i] = _mm256_srai_epi32(_mm256_add_epi32(even[i], odd[i]), shift);
        out[7 - i] = _mm256_srai_epi32(_mm256_sub_epi32(even[i], odd[i]), shift);
    }
}

AVX2 FTR_INLINE void transform_columns(__m256i rows[8], int shift) {
    __m256i left[8], right[8];
    transform_half(rows, shift, false, left);
    transform_half(rows, shift, true, right);
    for (size_t i = 0; i < 8; i++) rows[i] = _mm256_packs_epi32(left[i], right[i]);
}

/* Three perfect shuffles transpose 8 x 8 values. */
AVX2 FTR_INLINE void transpose_blocks(__m256i rows[8]) {
    for (size_t round = 0; round < 3; round++) {
        __m256i mixed[8];
        for (size_t i = 0; i < 8; i++) mixed[i] = interleaved(rows[i / 2], rows[i / 2 + 4], i % 2);
        for (size_t i = 0; i < 8; i++) rows[i] = mixed[i];
    }
}

/* Transposes as bytes, which takes half as many shuffles. Each vector ends up with two rows. */
AVX2 FTR_INLINE void store_columns(const __m256i columns[8], uint8_t *out, size_t stride) {
    __m256i bytes[4];
    for (size_t i = 0; i < 4; i++)
        bytes[i] = _mm256_xor_si256(_mm256_packs_epi16(columns[2 * i], columns[2 * i + 1]),
                                    _mm256_set1_epi8(-MID_SAMPLE));
    for (size_t round = 0; round < 3; round++) {
        const __m256i mixed[4] = {
            _mm256_unpacklo_epi8(bytes[0], bytes[2]), _mm256_unpackhi_epi8(bytes[0], bytes[2]),
            _mm256_unpacklo_epi8(bytes[1], bytes[3]), _mm256_unpackhi_epi8(bytes[1], bytes[3])};
        for (size_t i = 0; i < 4; i++) bytes[i] = mixed[i];
    }
    for (size_t i = 0; i < 4; i++)
        store_halves(out + 2 * i * stride, out + (2 * i + 1) * stride,
                     _mm256_permute4x64_epi64(bytes[i], _MM_SHUFFLE(3, 1, 2, 0)));
}

AVX2 bool ftr_idct_avx2(int16_t *coefficients, size_t pairs, const int16_t *quantisation,
                        uint8_t *out, size_t stride) {
    __m256i magnitudes = _mm256_setzero_si256();
    for (; pairs; pairs--, coefficients += PAIR_SIZE, out += PAIR_STRIDE) {
        __m256i rows[8];
        for (size_t y = 0; y < 8; y++) {
            int16_t *row = coefficients + y * PAIR_STRIDE;
            rows[y] = _mm256_mullo_epi16(load(row), load(quantisation + y * PAIR_STRIDE));
            magnitudes = _mm256_or_si256(magnitudes, _mm256_abs_epi16(rows[y]));
            store(row, _mm256_setzero_si256());
        }
        transform_columns(rows, IDCT_COLUMN_SHIFT);
        transpose_blocks(rows);
        transform_columns(rows, IDCT_ROW_SHIFT);
        store_columns(rows, out, stride);
    }
    return _mm256_testz_si256(magnitudes, _mm256_set1_epi16(-IDCT_LIMIT));
}
#endif
