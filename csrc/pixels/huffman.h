/* Lookup tables for a JPEG's Huffman codes, indexed by the next bits of the scan.
 *
 * A symbol is a code followed by `size` bits of value. An AC symbol also has an advance: how
 * far its coefficient is from the one before, in zigzag order. */
#ifndef FTR_PIXELS_HUFFMAN_H
#define FTR_PIXELS_HUFFMAN_H

#include "util/buffer.h"

enum {
    LONGEST_CODE = 16,
    MOST_SYMBOLS = 256,
    LARGEST_DC_SIZE = 11,
    LARGEST_AC_SIZE = 10,
    LAST_COEFFICIENT = 63,
    LONGEST_ADVANCE = 16,
    END_OF_BLOCK = 128, /* as an advance, further than any coefficient can land */

    CODE_WINDOW = 11,
    PAIR_WINDOW = 11,
    SKIP_WINDOW = 12,
    SKIP_ADVANCE_SHIFT = 6,
};

/* With no `bits`, the code is not there, or stands for something that 8-bit JPEG does not use. */
typedef struct {
    uint8_t bits; /* of the code and the value */
    uint8_t size;
    uint8_t advance;
    uint8_t length; /* of the code */
} huffman_symbol;

/* In a progressive scan, the symbol that ends a block also ends so many more as its value says. */
typedef enum { DC_CODES, AC_CODES, PROGRESSIVE_AC_CODES } code_kind;

/* All zeros at first. Each list is for one kind of codes. */
typedef struct {
    uint8_t source[LONGEST_CODE + MOST_SYMBOLS]; /* the segment's bytes, to see if they repeat */
    huffman_symbol symbols[MOST_SYMBOLS];        /* in the order of their codes */
    size_t count;
} symbol_list;

typedef struct {
    symbol_list list;
    /* For each length: where its codes end, padded to 16 bits, and its first symbol less its
     * first code. */
    uint32_t code_ends[LONGEST_CODE + 1];
    int32_t symbol_offsets[LONGEST_CODE + 1];
    huffman_symbol short_codes[1 << CODE_WINDOW];
} huffman_codes;

/* One or two AC symbols. The last one's value may reach past the window, so it is `base` plus the
 * entry's last bits under `mask`. A single symbol is a last one with the first one's advance.
 * With no `bits`, the next symbol is too long for this table. */
typedef struct {
    uint8_t bits, first_bits;
    uint8_t first_advance, last_advance;
    int8_t first_value;
    uint8_t mask;
    int16_t base;
} symbol_pair;

/* As many AC symbols as start within the window, up to the end of the block: their bits, and above
 * SKIP_ADVANCE_SHIFT the sum of their advances. 0 if the next symbol is too long for this table. */
typedef uint16_t symbol_run;

/* The end of a block in a symbol_run, beyond the 63 + 12 * 16 at which other symbols can land. */
enum { SKIPPED_END_OF_BLOCK = 256 };

typedef struct {
    huffman_codes dc, ac;
    bool has_pairs, has_runs;
    symbol_pair pairs[1 << PAIR_WINDOW];
    /* The table for a window of w bits starts at 1 << w. Narrow ones serve to build the widest. */
    symbol_run runs[2 << SKIP_WINDOW];
} huffman_tables;

/* Whether two tables that the probe has accepted have the same codes. */
bool ftr_huffman_equal(const uint8_t *table, const uint8_t *other);

/* These take such tables, and rebuild only what differs from their last call. The first two say
 * whether anything did. What they fill starts as all zeros. */
bool ftr_huffman_list(symbol_list *list, const uint8_t *table, code_kind kind);
bool ftr_huffman_codes(huffman_codes *codes, const uint8_t *table, code_kind kind);
void ftr_huffman_load(huffman_tables *tables, const uint8_t *dc, const uint8_t *ac);

/* Each makes its table of the loaded AC codes, unless it is there. */
void ftr_huffman_need_pairs(huffman_tables *tables);
void ftr_huffman_need_runs(huffman_tables *tables);

/* The symbol at the top of `bits`, if its code is longer than CODE_WINDOW. */
huffman_symbol ftr_huffman_long_code(const huffman_codes *codes, uint64_t bits);

/* The number that `size` bits stand for: negative if the first of them is 0. */
static inline int huffman_value(unsigned bits, unsigned size) {
    const int range = (1 << size) - 1;
    return (int)bits - (range & -((int)bits * 2 <= range));
}

#endif
