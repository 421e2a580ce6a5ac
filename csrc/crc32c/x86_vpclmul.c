/* CRC-32C streams fused with 256-bit carry-less multiplies. */
#include "crc32c/kernels.h"

#if defined(FTR_X86)
#include "crc32c/x86_fused.h"

#define VPCLMUL_TARGET FTR_TARGET(FTR_SSE42_FEATURES ",pclmul,avx2,vpclmulqdq")

enum {
    VECTOR_BYTES = 4 * sizeof(__m256i),
    /* Fifteen CRC instructions take as long as eight multiplies at two cycles each. */
    STEPS_PER_ROUND = 5,
};

bool ftr_crc32c_x86_vpclmul_supported(void) {
    return ftr_cpu_has(FTR_SSE42 | FTR_PCLMUL | FTR_AVX2 | FTR_VPCLMUL);
}

VPCLMUL_TARGET FTR_INLINE __m256i load_256(const uint8_t *bytes) {
    return _mm256_loadu_si256((const void *)bytes);
}

VPCLMUL_TARGET FTR_INLINE __m256i fold_256(__m256i lanes, __m128i factors, __m256i onto) {
    __m256i both = _mm256_broadcastsi128_si256(factors);
    __m256i low = _mm256_clmulepi64_epi128(lanes, both, 0x00);
    __m256i high = _mm256_clmulepi64_epi128(lanes, both, 0x11);
    return _mm256_xor_si256(_mm256_xor_si256(low, onto), high);
}

/* Out of line, so that short inputs do not pay to save its registers. */
VPCLMUL_TARGET FTR_NOINLINE static uint32_t
extend_long(uint32_t crc, const uint8_t *bytes, size_t size) {
    const uint8_t *end = bytes + size;
    crc_state state = ~crc;
    for (; size >= MIN_STREAMED_BYTES; size = (size_t)(end - bytes)) {
        size_t rounds = fused_rounds(size, VECTOR_BYTES, STEPS_PER_ROUND);
        size_t front = (rounds + 1) * VECTOR_BYTES;
        crc_streams streams = streams_over(bytes + front, size - front);
        __m256i a = _mm256_xor_si256(load_256(bytes), _mm256_set_epi64x(0, 0, 0, (long long)state));
        __m256i b = load_256(bytes + 32), c = load_256(bytes + 64), d = load_256(bytes + 96);
        for (size_t at = VECTOR_BYTES; at < front; at += VECTOR_BYTES) {
            streams_step(&streams);
            a = fold_256(a, CRC32C_FOLD_128, load_256(bytes + at));
            streams_step(&streams);
            b = fold_256(b, CRC32C_FOLD_128, load_256(bytes + at + 32));
            streams_step(&streams);
            c = fold_256(c, CRC32C_FOLD_128, load_256(bytes + at + 64));
            streams_step(&streams);
            d = fold_256(d, CRC32C_FOLD_128, load_256(bytes + at + 96));
            streams_step(&streams);
        }
        a = fold_256(a, CRC32C_FOLD_64, c);
        b = fold_256(b, CRC32C_FOLD_64, d);
        a = fold_256(a, CRC32C_FOLD_32, b);
        __m128i lane =
            fold_128(_mm256_castsi256_si128(a), CRC32C_FOLD_16, _mm256_extracti128_si256(a, 1));
        streams_advance(&streams, streams.words - rounds * STEPS_PER_ROUND);
        state = fused_join(lane, &streams);
        bytes += front + streams.words * ROW_BYTES;
    }
    return ~crc_one_stream(state, bytes, size);
}

VPCLMUL_TARGET uint32_t ftr_crc32c_x86_vpclmul(uint32_t crc, const void *data, size_t size) {
    if (size >= MIN_STREAMED_BYTES) return extend_long(crc, data, size);
    return ~crc_one_stream(~crc, data, size);
}
#endif
