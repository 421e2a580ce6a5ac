/* The CRC-32 that guards a PNG's chunks and a zip's members. It is not the CRC-32C of records. */
#ifndef FTR_CRC32_H
#define FTR_CRC32_H

#include <stddef.h>
#include <stdint.h>

uint32_t ftr_crc32(const uint8_t *data, size_t size);

#endif
