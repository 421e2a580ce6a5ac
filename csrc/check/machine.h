/* A state machine that passes over a sequential scan's symbols without a branch.
 *
 * Its cursor is one word, whose fields one addition moves together:
 *
 *     blocks begun (24 bits) | errors (8) | block in the MCU (16) | landing (8) | bits used (8)
 *
 * The block and the landing are the state, which picks a table. The next bits of the scan pick an
 * entry of that, `advance << 8 | bits`, for as many symbols as start in the table's window. The
 * landing is the coefficient's place plus that advance. Whatever else can happen is an advance so
 * large that it lands in a zone of its own, and the state's `change` then takes the cursor back to
 * a place, in the same block or the next, and counts the block or the error. */
#ifndef FTR_CHECK_MACHINE_H
#define FTR_CHECK_MACHINE_H

#include "pixels/huffman.h"
#include "probe/probe.h"

enum {
    ZONE_SIZE = LAST_COEFFICIENT + 1,
    ERROR_ZONE = ZONE_SIZE,        /* no such code, or a place past the last */
    ENDED_ZONE = END_OF_BLOCK,     /* a symbol has ended the block */
    LONG_CODE_ZONE = 3 * ZONE_SIZE, /* a code is too long for the table, and goes on in another */
    LONG_DC_CODE = 4 * ZONE_SIZE - 1,
    LANDINGS = 4 * ZONE_SIZE,

    /* The windows, in bits. Each is even. */
    RUN_WIDTH = 12,
    NARROW_WIDTH = 10,
    LONG_CODE_PREFIX = 4, /* a code that is longer than NARROW_WIDTH starts with so many ones */
    LONG_WIDTH = LONGEST_CODE - LONG_CODE_PREFIX,

    FILL_STEP = 16, /* entries that are written at once */
};

#define CURSOR_ERROR ((uint64_t)1 << 32)
#define CURSOR_BLOCK ((uint64_t)1 << 40)
#define CURSOR_ERRORS (CURSOR_BLOCK - CURSOR_ERROR)

/* A table starts 64 - width bytes into a cache line, so that the low bits of its address are the
 * count by which to shift a word for its window. A fill may spill over its end. */
#define TABLE_ROOM(name, width) _Alignas(64) uint16_t name[32 + (1 << (width)) + FILL_STEP]

/* For the blocks that have one pair of Huffman tables. */
typedef struct {
    TABLE_ROOM(first, NARROW_WIDTH); /* a DC symbol, and the AC symbols after it */
    /* AC symbols. No run of several may pass the block's last place, since the codes change there.
     * So runs are shorter near that place, and at last there are only single symbols. */
    TABLE_ROOM(runs, RUN_WIDTH);
    TABLE_ROOM(short_runs, NARROW_WIDTH);
    TABLE_ROOM(singles, NARROW_WIDTH);
    TABLE_ROOM(long_dc, LONG_WIDTH);
    TABLE_ROOM(long_ac, LONG_WIDTH);
    TABLE_ROOM(late_long_ac, LONG_WIDTH); /* for the places of short runs and singles */
    symbol_list dc, ac;
    bool usable;
} lane_tables;

/* All zeros at first. It points into itself. */
typedef struct {
    const uint16_t *table[FTR_MOST_BLOCKS_IN_MCU * LANDINGS]; /* by state */
    uint64_t change[FTR_MOST_BLOCKS_IN_MCU * LANDINGS];
    const lane_tables *cycle[FTR_MOST_BLOCKS_IN_MCU]; /* each block's, until they repeat */
    size_t cycle_length;
    lane_tables tables[FTR_MOST_COMPONENTS];
} scan_machine;

/* Builds what differs from the last scan's machine. False if a long code lacks its prefix of ones,
 * which no encoder brings about. */
bool ftr_machine_load(scan_machine *machine, const ftr_scan *scan);

/* As at the end of an MCU. */
static inline uint64_t first_cursor(const scan_machine *machine) {
    return ((machine->cycle_length - 1) * LANDINGS + LAST_COEFFICIENT) << 8;
}

static inline bool ends_block(uint8_t landing) {
    return landing == LAST_COEFFICIENT || landing / ZONE_SIZE == ENDED_ZONE / ZONE_SIZE;
}

/* `word` holds the scan from where the cursor had used no bits. A step uses at most 22 bits, or 23
 * just after the prefix of a long code. It counts the block or error that the last step found. */
FTR_INLINE uint64_t machine_step(const scan_machine *machine, uint64_t cursor, uint64_t word) {
    const uint32_t state = (uint32_t)cursor >> 8;
    const uint16_t *table = machine->table[state];
    const uint64_t window = word << (cursor & 63) >> ((uintptr_t)table & 63);
    return cursor + machine->change[state] + table[window];
}

#endif
