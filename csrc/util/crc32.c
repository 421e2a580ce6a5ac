#include "util/crc32.h"

#include <string.h>

#include "crc32c/portable.h"
#include "util/cpu.h"
#include "util/crc32_tables.h"

#if defined(FTR_X86)
#include "crc32c/x86_fused.h"

enum { LANE_BYTES = sizeof(__m128i), ROUND_BYTES = 4 * LANE_BYTES };

/* Folds at least ROUND_BYTES into one lane with the same checksum, and looks that up. */
PCLMUL_TARGET static uint32_t crc32_by_folding(const uint8_t *data, size_t size) {
    __m128i a = _mm_xor_si128(load_128(data), _mm_cvtsi32_si128(-1));
    __m128i b = load_128(data + 16), c = load_128(data + 32), d = load_128(data + 48);
    size_t at = ROUND_BYTES;
    for (; size - at >= ROUND_BYTES; at += ROUND_BYTES) {
        a = fold_128(a, CRC32_FOLD_64, load_128(data + at));
        b = fold_128(b, CRC32_FOLD_64, load_128(data + at + 16));
        c = fold_128(c, CRC32_FOLD_64, load_128(data + at + 32));
        d = fold_128(d, CRC32_FOLD_64, load_128(data + at + 48));
    }
    b = fold_128(a, CRC32_FOLD_16, b);
    c = fold_128(b, CRC32_FOLD_16, c);
    d = fold_128(c, CRC32_FOLD_16, d);
    uint8_t lane[LANE_BYTES];
    _mm_storeu_si128((void *)lane, d);
    uint32_t state = crc_by_slices(crc32_slices, 0, lane, LANE_BYTES);
    return ~crc_by_slices(crc32_slices, state, data + at, size - at);
}
#elif defined(FTR_ARM)
#include "crc32c/kernels.h"

/* A CPU that has the instructions for CRC-32C has these too. */
FTR_ARM_CRC_TARGET static uint32_t crc32_by_instruction(const uint8_t *data, size_t size) {
    uint32_t state = UINT32_MAX;
    for (uint64_t word; size >= sizeof word; data += sizeof word, size -= sizeof word) {
        memcpy(&word, data, sizeof word);
        state = FTR_ARM_CRC(d)(state, word);
    }
    return ~crc_by_slices(crc32_slices, state, data, size);
}
#endif

uint32_t ftr_crc32(const uint8_t *data, size_t size) {
#if defined(FTR_X86)
    if (size >= ROUND_BYTES && ftr_cpu_has(FTR_SSE42 | FTR_PCLMUL))
        return crc32_by_folding(data, size);
#elif defined(FTR_ARM)
    if (ftr_crc32c_armv8_supported()) return crc32_by_instruction(data, size);
#endif
    return ~crc_by_slices(crc32_slices, UINT32_MAX, data, size);
}
