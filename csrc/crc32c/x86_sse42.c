/* CRC-32C in three streams of the SSE4.2 instruction. */
#include "crc32c/kernels.h"

#if defined(FTR_X86)
#include "crc32c/streams.h"

bool ftr_crc32c_x86_sse42_supported(void) { return ftr_cpu_has(FTR_SSE42); }

/* Out of line, so that short inputs do not pay to save its registers. */
CRC_TARGET FTR_NOINLINE static uint32_t extend_long(uint32_t crc, const void *data, size_t size) {
    return ~crc_three_streams(~crc, data, size);
}

CRC_TARGET uint32_t ftr_crc32c_x86_sse42(uint32_t crc, const void *data, size_t size) {
    if (size >= MIN_STREAMED_BYTES) return extend_long(crc, data, size);
    return ~crc_one_stream(~crc, data, size);
}
#endif
