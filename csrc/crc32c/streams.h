/* Building blocks over the CPU's CRC instruction. It takes about three cycles
 * but can start every cycle, so long inputs run as three streams side by side.
 * A `state` is the CRC register: the complement of the checksum so far. */
#ifndef FTR_CRC32C_STREAMS_H
#define FTR_CRC32C_STREAMS_H

#include <string.h>

#include "crc32c/hardware_tables.h"
#include "crc32c/kernels.h"
#include "crc32c/portable.h"

#if defined(FTR_X86)
#include <nmmintrin.h>
#define CRC_TARGET FTR_TARGET(FTR_SSE42_FEATURES)
#define CRC_8_BYTES _mm_crc32_u64
#define CRC_4_BYTES _mm_crc32_u32
#define CRC_2_BYTES _mm_crc32_u16
#define CRC_1_BYTE _mm_crc32_u8
/* As wide as the instruction's operand, which saves a move for each word. */
typedef uint64_t crc_state;
#else
#define CRC_TARGET FTR_ARM_CRC_TARGET
#define CRC_8_BYTES FTR_ARM_CRC(cd)
#define CRC_4_BYTES FTR_ARM_CRC(cw)
#define CRC_2_BYTES FTR_ARM_CRC(ch)
#define CRC_1_BYTE FTR_ARM_CRC(cb)
typedef uint32_t crc_state;
#endif

enum {
    WORD_BYTES = 8,
    ROW_BYTES = 3 * WORD_BYTES,
    /* Below this, joining three streams costs more than they save. */
    MIN_STREAMED_BYTES = 256,
};

/* Three runs of `words` words each that lie end to end. */
typedef struct {
    crc_state first, second, third;
    const uint8_t *next; /* in the first run */
    size_t words;
} crc_streams;

CRC_TARGET FTR_INLINE crc_state crc_word(crc_state state, const uint8_t *bytes) {
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return CRC_8_BYTES(state, word);
}

CRC_TARGET FTR_INLINE uint32_t crc_one_stream(crc_state wide, const uint8_t *bytes, size_t size) {
    for (; size >= 16; bytes += 16, size -= 16) wide = crc_word(crc_word(wide, bytes), bytes + 8);
    if (size & 8) {
        wide = crc_word(wide, bytes);
        bytes += 8;
    }
    uint32_t state = (uint32_t)wide;
    if (size & 4) {
        uint32_t four;
        memcpy(&four, bytes, sizeof four);
        state = CRC_4_BYTES(state, four);
        bytes += 4;
    }
    if (size & 2) {
        uint16_t two;
        memcpy(&two, bytes, sizeof two);
        state = CRC_2_BYTES(state, two);
        bytes += 2;
    }
    return size & 1 ? CRC_1_BYTE(state, *bytes) : state;
}

/* Streams over as much of bytes[0..size) as one join can cover. */
FTR_INLINE crc_streams streams_over(const uint8_t *bytes, size_t size) {
    size_t words = size / ROW_BYTES;
    if (words > CRC32C_MAX_STREAM_WORDS) words = CRC32C_MAX_STREAM_WORDS;
    return (crc_streams){.next = bytes, .words = words};
}

/* Takes one word into each stream. */
CRC_TARGET FTR_INLINE void streams_step(crc_streams *streams) {
    size_t stride = streams->words * WORD_BYTES;
    streams->first = crc_word(streams->first, streams->next);
    streams->second = crc_word(streams->second, streams->next + stride);
    streams->third = crc_word(streams->third, streams->next + 2 * stride);
    streams->next += WORD_BYTES;
}

CRC_TARGET FTR_INLINE void streams_advance(crc_streams *streams, size_t words) {
    FTR_UNROLL(4)
    for (size_t i = 0; i < words; i++) streams_step(streams);
}

/* The whole kernel for a CPU with no carry-less multiply. */
CRC_TARGET FTR_INLINE uint32_t crc_three_streams(crc_state state, const uint8_t *bytes,
                                                 size_t size) {
    while (size >= MIN_STREAMED_BYTES) {
        crc_streams streams = streams_over(bytes, size);
        streams.first = state;
        streams_advance(&streams, streams.words);
        uint32_t shift = crc32c_word_shifts[streams.words - 1];
        state = CRC_8_BYTES(0, carryless_product((uint32_t)streams.first, shift)) ^ streams.second;
        state = CRC_8_BYTES(0, carryless_product((uint32_t)state, shift)) ^ streams.third;
        bytes += streams.words * ROW_BYTES;
        size -= streams.words * ROW_BYTES;
    }
    return crc_one_stream(state, bytes, size);
}

#endif
