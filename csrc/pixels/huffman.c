#include "pixels/huffman.h"

enum {
    SIXTEEN_ZEROS_SYMBOL = 0xf0,
    LARGEST_FIRST_SIZE = 7, /* of the values that fit a pair's fields */
    LARGEST_LAST_SIZE = 8,
};

static huffman_symbol meaning_of(unsigned symbol, unsigned length, code_kind kind) {
    const unsigned zeros = symbol >> 4;
    unsigned size = symbol, advance = 0;
    bool has_meaning = size <= LARGEST_DC_SIZE;
    if (kind != DC_CODES) {
        size = symbol & 15, advance = zeros + 1;
        has_meaning = size <= LARGEST_AC_SIZE;
        if (!size && symbol != SIXTEEN_ZEROS_SYMBOL) {
            size = zeros, advance = END_OF_BLOCK;
            has_meaning = !zeros || kind == PROGRESSIVE_AC_CODES;
        }
    }
    if (!has_meaning) return (huffman_symbol){.length = (uint8_t)length};
    return (huffman_symbol){(uint8_t)(length + size), (uint8_t)size, (uint8_t)advance,
                            (uint8_t)length};
}

static size_t symbols_in(const uint8_t *table) {
    size_t count = 0;
    for (size_t i = 0; i < LONGEST_CODE; i++) count += table[i];
    return count;
}

bool ftr_huffman_equal(const uint8_t *table, const uint8_t *other) {
    return table == other || (!memcmp(table, other, LONGEST_CODE) &&
                              !memcmp(table, other, LONGEST_CODE + symbols_in(table)));
}

bool ftr_huffman_list(symbol_list *list, const uint8_t *table, code_kind kind) {
    if (list->count && ftr_huffman_equal(table, list->source)) return false;
    list->count = symbols_in(table);
    memcpy(list->source, table, LONGEST_CODE + list->count);
    for (unsigned length = 1, index = 0; length <= LONGEST_CODE; length++)
        for (unsigned i = 0; i < table[length - 1]; i++, index++)
            list->symbols[index] = meaning_of(table[LONGEST_CODE + index], length, kind);
    return true;
}

/* The codes fit their space, so filling a window in their order stays within it. */
bool ftr_huffman_codes(huffman_codes *codes, const uint8_t *table, code_kind kind) {
    if (!ftr_huffman_list(&codes->list, table, kind)) return false;
    size_t filled = 0;
    uint32_t code = 0, index = 0;
    for (unsigned length = 1; length <= LONGEST_CODE; length++, code *= 2) {
        codes->symbol_offsets[length] = (int32_t)index - (int32_t)code;
        const size_t entries = (size_t)1 << CODE_WINDOW >> length;
        for (unsigned i = 0; i < table[length - 1]; i++, index++, code++) {
            const huffman_symbol symbol = codes->list.symbols[index];
            for (size_t j = 0; j < entries; j++) codes->short_codes[filled + j] = symbol;
            filled += entries;
        }
        codes->code_ends[length] = code << (LONGEST_CODE - length);
    }
    memset(codes->short_codes + filled, 0, ((1 << CODE_WINDOW) - filled) * sizeof(huffman_symbol));
    return true;
}

void ftr_huffman_load(huffman_tables *tables, const uint8_t *dc, const uint8_t *ac) {
    ftr_huffman_codes(&tables->dc, dc, DC_CODES);
    if (ftr_huffman_codes(&tables->ac, ac, AC_CODES)) tables->has_pairs = tables->has_runs = false;
}

huffman_symbol ftr_huffman_long_code(const huffman_codes *codes, uint64_t bits) {
    const uint32_t padded = (uint32_t)(bits >> (64 - LONGEST_CODE));
    if (padded < codes->code_ends[CODE_WINDOW]) return (huffman_symbol){0}; /* short, but unused */
    for (unsigned length = CODE_WINDOW + 1; length <= LONGEST_CODE; length++) {
        /* It is not below the end of the shorter codes, so it is one of this length. */
        if (padded < codes->code_ends[length])
            return codes->list.symbols[(int32_t)(padded >> (LONGEST_CODE - length)) +
                                       codes->symbol_offsets[length]];
    }
    return (huffman_symbol){0};
}

/* Fills a window of `width` bits: each symbol whose code and sign fit it becomes the last one
 * after `before`. The other entries are `otherwise`. */
static void fill_last(symbol_pair *entries, unsigned width, const symbol_list *codes,
                      symbol_pair before, symbol_pair otherwise) {
    const symbol_pair *end = entries + ((size_t)1 << width);
    for (size_t i = 0; i < codes->count && codes->symbols[i].length <= width; i++) {
        const huffman_symbol symbol = codes->symbols[i];
        const size_t count = (size_t)1 << (width - symbol.length);
        symbol_pair positive = otherwise, negative = otherwise;
        if (symbol.bits && symbol.size <= LARGEST_LAST_SIZE && (count > 1 || !symbol.size)) {
            positive = before;
            positive.bits += symbol.bits;
            positive.mask = (uint8_t)((1 << symbol.size) - 1);
            if (before.bits) {
                positive.last_advance = symbol.advance;
            } else {
                positive.first_bits = symbol.bits;
                positive.first_advance = symbol.advance;
            }
            negative = positive;
            negative.base = (int16_t)-positive.mask;
        }
        for (size_t j = 0; j < count; j++) *entries++ = j < count / 2 ? negative : positive;
    }
    while (entries < end) *entries++ = otherwise;
}

void ftr_huffman_need_pairs(huffman_tables *tables) {
    if (tables->has_pairs) return;
    tables->has_pairs = true;
    const symbol_list *codes = &tables->ac.list;
    symbol_pair *entries = tables->pairs;
    fill_last(entries, PAIR_WINDOW, codes, (symbol_pair){0}, (symbol_pair){0});

    /* Where a symbol leaves room, each of its values is followed by a window of the bits left. */
    for (size_t i = 0; i < codes->count && codes->symbols[i].length < PAIR_WINDOW; i++) {
        const huffman_symbol symbol = codes->symbols[i];
        if (symbol.bits && symbol.bits < PAIR_WINDOW && symbol.size <= LARGEST_FIRST_SIZE &&
            symbol.advance != END_OF_BLOCK) {
            const unsigned left = PAIR_WINDOW - symbol.bits;
            for (unsigned value = 0; value < 1u << symbol.size; value++) {
                const symbol_pair first = {
                    symbol.bits, symbol.bits, symbol.advance,
                    .first_value = (int8_t)huffman_value(value, symbol.size)};
                fill_last(entries + (value << left), left, codes, first, entries[value << left]);
            }
        }
        entries += (size_t)1 << (PAIR_WINDOW - symbol.length);
    }
}

/* A run is its first symbol plus the run in the bits that it leaves. */
static void fill_runs(symbol_run *runs, unsigned width, const symbol_list *codes) {
    symbol_run *entries = runs + ((size_t)1 << width);
    const symbol_run *end = entries + ((size_t)1 << width);
    for (size_t i = 0; i < codes->count && codes->symbols[i].length <= width; i++) {
        const huffman_symbol symbol = codes->symbols[i];
        const bool ends_block = symbol.advance == END_OF_BLOCK;
        const unsigned advance = ends_block ? SKIPPED_END_OF_BLOCK : symbol.advance;
        const symbol_run first = (symbol_run)(advance << SKIP_ADVANCE_SHIFT | symbol.bits);
        const size_t count = (size_t)1 << (width - symbol.length);
        if (!symbol.bits || ends_block || symbol.bits >= width) {
            for (size_t j = 0; j < count; j++) entries[j] = first;
        } else {
            const size_t rest = (size_t)1 << (width - symbol.bits);
            for (size_t value = 0; value < count; value += rest)
                for (size_t j = 0; j < rest; j++)
                    entries[value + j] = (symbol_run)(first + runs[rest + j]);
        }
        entries += count;
    }
    memset(entries, 0, (size_t)(end - entries) * sizeof *entries);
}

void ftr_huffman_need_runs(huffman_tables *tables) {
    if (tables->has_runs) return;
    tables->has_runs = true;
    for (unsigned width = 1; width <= SKIP_WINDOW; width++)
        fill_runs(tables->runs, width, &tables->ac.list);
}
