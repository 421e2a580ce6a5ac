/* What the AVX2 kernels share. */
#ifndef FTR_X86_H
#define FTR_X86_H

#include <immintrin.h>

#include "pixels/kernels.h"

AVX2 FTR_INLINE __m256i load(const void *from) { return _mm256_loadu_si256(from); }

AVX2 FTR_INLINE void store(void *to, __m256i vector) { _mm256_storeu_si256(to, vector); }

AVX2 FTR_INLINE __m256i load_halves(const void *low, const void *high) {
    return _mm256_inserti128_si256(_mm256_castsi128_si256(_mm_loadu_si128(low)),
                                   _mm_loadu_si128(high), 1);
}

AVX2 FTR_INLINE void store_halves(void *low, void *high, __m256i vector) {
    _mm_storeu_si128(low, _mm256_castsi256_si128(vector));
    _mm_storeu_si128(high, _mm256_extracti128_si256(vector, 1));
}

/* For a multiply-add of interleaved 16-bit values. */
AVX2 FTR_INLINE __m256i weight_pair(int first, int second) {
    return _mm256_set1_epi32((int32_t)((uint32_t)second << 16 | (uint16_t)first));
}

#endif
