/* What the two fused kernels share. Carry-less multiplies and CRC instructions
 * run on different execution units, so each block is cut in two: its front is
 * folded in four vectors while three CRC streams work through the rest. */
#ifndef FTR_CRC32C_X86_FUSED_H
#define FTR_CRC32C_X86_FUSED_H

#include <immintrin.h>

#include "crc32c/streams.h"

#define PCLMUL_TARGET FTR_TARGET(FTR_SSE42_FEATURES ",pclmul")

/* How many rounds follow the first load of the vectors, in a block within `size` bytes. */
FTR_INLINE size_t fused_rounds(size_t size, size_t vector_bytes, size_t steps_per_round) {
    size_t rounds = (size - vector_bytes) / (vector_bytes + steps_per_round * ROW_BYTES);
    size_t most = CRC32C_MAX_STREAM_WORDS / steps_per_round;
    return rounds < most ? rounds : most;
}

FTR_INLINE __m128i load_128(const uint8_t *bytes) { return _mm_loadu_si128((const void *)bytes); }

/* Moves `lane` forward by the distance of `factors`, onto the lane that lies there. */
PCLMUL_TARGET FTR_INLINE __m128i fold_128(__m128i lane, __m128i factors, __m128i onto) {
    __m128i low = _mm_clmulepi64_si128(lane, factors, 0x00);
    __m128i high = _mm_clmulepi64_si128(lane, factors, 0x11);
    return _mm_xor_si128(_mm_xor_si128(low, onto), high);
}

PCLMUL_TARGET FTR_INLINE crc_state shift_state(crc_state state, __m128i shift) {
    __m128i product = _mm_clmulepi64_si128(_mm_cvtsi32_si128((int)state), shift, 0x00);
    return _mm_crc32_u64(0, (uint64_t)_mm_cvtsi128_si64(product));
}

/* The state after a block whose front has been folded into `lane`. */
PCLMUL_TARGET FTR_INLINE crc_state fused_join(__m128i lane, const crc_streams *streams) {
    __m128i shift = _mm_cvtsi32_si128((int)crc32c_word_shifts[streams->words - 1]);
    crc_state state = _mm_crc32_u64(0, (uint64_t)_mm_cvtsi128_si64(lane));
    state = _mm_crc32_u64(state, (uint64_t)_mm_extract_epi64(lane, 1));
    state = shift_state(state, shift) ^ streams->first;
    state = shift_state(state, shift) ^ streams->second;
    return shift_state(state, shift) ^ streams->third;
}

#endif
