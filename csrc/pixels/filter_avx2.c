/* The kernels of resizing. */
#include "pixels/kernels.h"

#if defined(FTR_X86)
#include "pixels/avx2.h"

AVX2 void ftr_halve_avx2(const uint8_t *upper, const uint8_t *lower, size_t width, uint8_t *out) {
    const __m256i ones = _mm256_set1_epi8(1);
    for (size_t x = 0; x < width; x += LANES) {
        const __m256i sums = _mm256_add_epi16(_mm256_maddubs_epi16(load(upper + x), ones),
                                              _mm256_maddubs_epi16(load(lower + x), ones));
        const __m256i means = _mm256_srli_epi16(_mm256_add_epi16(sums, weight_pair(1, 2)), 2);
        _mm_storeu_si128(
            (void *)(out + x / 2),
            _mm_packus_epi16(_mm256_castsi256_si128(means), _mm256_extracti128_si256(means, 1)));
    }
}

/* Adds two rows under a pair of weights. */
AVX2 FTR_INLINE void add_rows(__m256i sums[4], __m256i a, __m256i b, __m256i weights) {
    const __m256i zero = _mm256_setzero_si256();
    const __m256i low = _mm256_unpacklo_epi8(a, b), high = _mm256_unpackhi_epi8(a, b);
    const __m256i pairs[4] = {_mm256_unpacklo_epi8(low, zero), _mm256_unpackhi_epi8(low, zero),
                              _mm256_unpacklo_epi8(high, zero), _mm256_unpackhi_epi8(high, zero)};
    for (size_t i = 0; i < 4; i++)
        sums[i] = _mm256_add_epi32(sums[i], _mm256_madd_epi16(pairs[i], weights));
}

AVX2 FTR_INLINE __m256i filtered(const int16_t *weights, size_t taps, const uint8_t *in,
                                 size_t stride) {
    const __m256i half = _mm256_set1_epi32(1 << (WEIGHT_BITS - 1));
    __m256i sums[4] = {half, half, half, half};
    size_t tap = 0;
    for (; tap + 2 <= taps; tap += 2) {
        int32_t pair;
        memcpy(&pair, weights + tap, sizeof pair);
        add_rows(sums, load(in + tap * stride), load(in + (tap + 1) * stride),
                 _mm256_set1_epi32(pair));
    }
    if (tap < taps)
        add_rows(sums, load(in + tap * stride), _mm256_setzero_si256(),
                 _mm256_set1_epi16(weights[tap]));
    for (size_t i = 0; i < 4; i++) sums[i] = _mm256_srai_epi32(sums[i], WEIGHT_BITS);
    return _mm256_packus_epi16(_mm256_packs_epi32(sums[0], sums[1]),
                               _mm256_packs_epi32(sums[2], sums[3]));
}

AVX2 void ftr_filter_avx2(const resize_axis *axis, size_t start, size_t stop, const uint8_t *in,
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
            store(out + x, filtered(weights, taps, top + x, in_stride));
        store(out + last, filtered(weights, taps, top + last, in_stride));
    }
}

/* Four perfect shuffles transpose 16 x 16 bytes, in each half of the vectors. */
AVX2 void ftr_transpose_avx2(const uint8_t *in, size_t in_stride, size_t rows, size_t columns,
                             uint8_t *out, size_t out_stride) {
    for (size_t top = 0; top < rows; top += LANES) {
        for (size_t left = 0; left < columns; left += 16) {
            const uint8_t *tile = in + top * in_stride + left;
            __m256i lines[16], mixed[16];
            for (size_t i = 0; i < 16; i++)
                lines[i] = load_halves(tile + i * in_stride, tile + (i + 16) * in_stride);
            FTR_UNROLL(4)
            for (size_t round = 0; round < 4; round++) {
                for (size_t i = 0; i < 8; i++) {
                    mixed[2 * i] = _mm256_unpacklo_epi8(lines[i], lines[i + 8]);
                    mixed[2 * i + 1] = _mm256_unpackhi_epi8(lines[i], lines[i + 8]);
                }
                for (size_t i = 0; i < 16; i++) lines[i] = mixed[i];
            }
            for (size_t i = 0; i < 16; i++) store(out + (left + i) * out_stride + top, lines[i]);
        }
    }
}
#endif
