/* The kernels behind ftr_crc32c. Each has its contract, and may run only if
 * the matching `_supported` function returns true. */
#ifndef FTR_CRC32C_KERNELS_H
#define FTR_CRC32C_KERNELS_H

#include "crc32c/crc32c.h"
#include "util/cpu.h"

uint32_t ftr_crc32c_software(uint32_t crc, const void *data, size_t size);

#if defined(FTR_X86)
bool ftr_crc32c_x86_sse42_supported(void);
bool ftr_crc32c_x86_pclmul_supported(void);
bool ftr_crc32c_x86_vpclmul_supported(void);
uint32_t ftr_crc32c_x86_sse42(uint32_t crc, const void *data, size_t size);
uint32_t ftr_crc32c_x86_pclmul(uint32_t crc, const void *data, size_t size);
uint32_t ftr_crc32c_x86_vpclmul(uint32_t crc, const void *data, size_t size);
#elif defined(FTR_ARM)
bool ftr_crc32c_armv8_supported(void);
uint32_t ftr_crc32c_armv8(uint32_t crc, const void *data, size_t size);
#endif

#endif
