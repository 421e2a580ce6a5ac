/* CRC-32C in three streams of the ARMv8 instruction. */
#include "crc32c/kernels.h"

#if defined(FTR_ARM)
#if defined(__linux__)
#include <sys/auxv.h>
#endif

#include "crc32c/streams.h"

bool ftr_crc32c_armv8_supported(void) {
#if defined(__APPLE__) || defined(__ARM_FEATURE_CRC32)
    return true;
#elif defined(__linux__)
    return (getauxval(AT_HWCAP) & HWCAP_CRC32) != 0;
#else
    return false;
#endif
}

/* Out of line, so that short inputs do not pay to save its registers. */
CRC_TARGET FTR_NOINLINE static uint32_t extend_long(uint32_t crc, const void *data, size_t size) {
    return ~crc_three_streams(~crc, data, size);
}

CRC_TARGET uint32_t ftr_crc32c_armv8(uint32_t crc, const void *data, size_t size) {
    if (size >= MIN_STREAMED_BYTES) return extend_long(crc, data, size);
    return ~crc_one_stream(~crc, data, size);
}
#endif
