/* CRC-32C streams fused with 128-bit carry-less multiplies. */
#include "crc32c/kernels.h"

#if defined(FTR_X86)
#include "crc32c/x86_fused.h"

enum {
    VECTOR_BYTES = 4 * sizeof(__m128i),
    /* Narrow vectors earn little per instruction, so the streams get the larger share. */
    STEPS_PER_ROUND = 8,
};

bool ftr_crc32c_x86_pclmul_supported(void) { return ftr_cpu_has(FTR_SSE42 | FTR_PCLMUL); }

/* Out of line, so that short inputs do not pay to save its registers. */
PCLMUL_TARGET FTR_NOINLINE static uint32_t
extend_long(uint32_t crc, const uint8_t *bytes, size_t size) {
    const uint8_t *end = bytes + size;
    crc_state state = ~crc;
    for (; size >= MIN_STREAMED_BYTES; size = (size_t)(end - bytes)) {
        size_t rounds = fused_rounds(size, VECTOR_BYTES, STEPS_PER_ROUND);
        size_t front = (rounds + 1) * VECTOR_BYTES;
        crc_streams streams = streams_over(bytes + front, size - front);
        __m128i a = _mm_xor_si128(load_128(bytes), _mm_cvtsi32_si128((int)state));
        __m128i b = load_128(bytes + 16), c = load_128(bytes + 32), d = load_128(bytes + 48);
        for (size_t at = VECTOR_BYTES; at < front; at += VECTOR_BYTES) {
            a = fold_128(a, CRC32C_FOLD_64, load_128(bytes + at));
            streams_step(&streams);
            streams_step(&streams);
            b = fold_128(b, CRC32C_FOLD_64, load_128(bytes + at + 16));
            streams_step(&streams);
            streams_step(&streams);
            c = fold_128(c, CRC32C_FOLD_64, load_128(bytes + at + 32));
            streams_step(&streams);
            streams_step(&streams);
            d = fold_128(d, CRC32C_FOLD_64, load_128(bytes + at + 48));
            streams_step(&streams);
            streams_step(&streams);
        }
        a = fold_128(a, CRC32C_FOLD_32, c);
        b = fold_128(b, CRC32C_FOLD_32, d);
        streams_advance(&streams, streams.words - rounds * STEPS_PER_ROUND);
        state = fused_join(fold_128(a, CRC32C_FOLD_16, b), &streams);
        bytes += front + streams.words * ROW_BYTES;
    }
    return ~crc_one_stream(state, bytes, size);
}

PCLMUL_TARGET uint32_t ftr_crc32c_x86_pclmul(uint32_t crc, const void *data, size_t size) {
    if (size >= MIN_STREAMED_BYTES) return extend_long(crc, data, size);
    return ~crc_one_stream(~crc, data, size);
}
#endif
