/* Reads a scan's bits, one minimum coded unit (MCU) after another. */
#ifndef FTR_PIXELS_SCAN_H
#define FTR_PIXELS_SCAN_H

#include "pixels/huffman.h"
#include "pixels/unstuff.h"

enum {
    BLOCK_SIDE = 8,
    BLOCK_SIZE = BLOCK_SIDE * BLOCK_SIDE,
    MOST_COMPONENTS = 3,
    MOST_BLOCKS_IN_MCU = 6,

    /* Two neighbouring blocks are stored as 8 rows of 16 coefficients, as a kernel loads them. */
    PAIR_STRIDE = 2 * BLOCK_SIDE,
    PAIR_SIZE = 2 * BLOCK_SIZE,
    MCUS_AT_ONCE = 8, /* whose coefficients share the first cache with the tables */
    ROW_SIZE = MCUS_AT_ONCE * PAIR_SIZE,
    /* The rows of blocks of some MCUs: one or two of luma, then one for each kind of chroma. */
    FIRST_CHROMA_ROW = 2,
    BLOCK_ROWS = 4,
};

/* For each place in zigzag order, the coefficient's offset from its block's first. Every place
 * past the last has offset 0. */
extern const uint8_t ftr_zigzag_offsets[256];

/* `next` is at most 8 bytes past the bits that have been used. */
typedef struct {
    uint64_t bits; /* the next ones, from the top */
    uint64_t count; /* how many of them lie before `next` */
    const uint8_t *next;
} bit_reader;

/* One of an MCU's blocks. It is number `column + mcu * per_mcu` of a row of blocks. */
typedef struct {
    const huffman_tables *tables;
    uint8_t component, row, column, per_mcu;
    bool wanted;
} mcu_block;

typedef struct {
    bit_reader reader;
    uint16_t dc[MOST_COMPONENTS]; /* each component's last, which may wrap around */
    mcu_block blocks[MOST_BLOCKS_IN_MCU];
    size_t block_count;

    const uint8_t *data;          /* the scan without its stuffing and restart markers */
    const uint32_t *interval_end; /* the offset at which the current restart interval ends */
    size_t interval, left_in_interval; /* in MCUs */
} scan_reader;

/* What is kept from one scan to the next. All zeros at first. */
typedef struct {
    huffman_tables tables[MOST_COMPONENTS];
    unstuffed_scan unstuffed;
} scan_memory;

/* Gets ready to decode the first `wanted` components, and if it `skips`, to skip MCUs. The caller
 * may then read up to as many MCUs as the JPEG's one scan has. */
ftr_status ftr_scan_open(scan_reader *reader, scan_memory *memory, const ftr_jpeg *jpeg,
                         size_t wanted, bool skips);

/* Whether the current interval has been read up to its last byte, and no further. */
static inline bool interval_is_done(const scan_reader *scan, bit_reader reader) {
    return reader.next - reader.count / 8 == scan->data + *scan->interval_end;
}

#endif
