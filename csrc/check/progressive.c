/* Each walk takes one restart interval, and gives the bit after it, or WRONG. It looks for the end
 * of the data only between blocks, which the padding allows. */
#include "pixels/kernels.h"

#define WRONG UINT64_MAX
#define EACH_BYTE ((uint64_t)0x0101010101010101)

enum { VALID_BITS = 57 }; /* of what bits_at gives, at least */

_Static_assert(MOST_BYTES_IN_BLOCK + 16 <= SCAN_PADDING, "reads past the end");

FTR_INLINE uint64_t bits_at(const uint8_t *data, uint64_t bit) {
    return word_at(data + bit / 8) << bit % 8;
}

/* `window` need only hold CODE_WINDOW of the `bits`. The walks get it by shifting the last symbol's
 * bits, so that they wait for no load from the data. */
FTR_INLINE huffman_symbol symbol_at(const huffman_codes *codes, uint64_t window, uint64_t bits) {
    const huffman_symbol symbol = codes->short_codes[window >> (64 - CODE_WINDOW)];
    return FTR_RARELY(!symbol.bits) ? ftr_huffman_long_code(codes, bits) : symbol;
}

FTR_INLINE bool has_value(huffman_symbol symbol) {
    return symbol.size && symbol.advance != END_OF_BLOCK;
}

/* How many blocks a symbol ends, its own included. For a run of zeros that passes the end of the
 * band, that is one. */
FTR_INLINE size_t blocks_ended(huffman_symbol symbol, uint64_t bits) {
    const size_t least = (size_t)1 << symbol.size;
    return least + (bits >> (64 - symbol.bits) & (least - 1));
}

FTR_INLINE uint64_t walk_first_dc(const huffman_codes *codes, const ftr_scan *scan,
                                  scan_interval part) {
    uint64_t bit = part.start, window = bits_at(part.data, bit);
    for (size_t mcu = 0; mcu < part.mcus && bit <= part.end; mcu++) {
        for (size_t i = 0; i < scan->component_count; i++) {
            for (size_t block = 0; block < scan->components[i].blocks; block++) {
                const uint64_t bits = bits_at(part.data, bit);
                const huffman_symbol symbol = symbol_at(&codes[i], window, bits);
                if (!symbol.bits) return WRONG;
                window = bits << symbol.bits;
                bit += symbol.bits;
            }
        }
    }
    return bit;
}

FTR_INLINE uint64_t walk_first_ac(const huffman_codes *codes, const ftr_scan *scan,
                                  scan_interval part, uint64_t *nonzero) {
    const size_t first = scan->first, last = scan->last;
    uint64_t bit = part.start, window = bits_at(part.data, bit);
    size_t block = 0;
    while (block < part.mcus && bit <= part.end) {
        uint64_t found = 0;
        size_t ended = 1;
        for (size_t place = first - 1; place < last;) {
            const uint64_t bits = bits_at(part.data, bit);
            const huffman_symbol symbol = symbol_at(codes, window, bits);
            if (FTR_RARELY(!symbol.bits)) return WRONG;
            window = bits << symbol.bits;
            bit += symbol.bits;
            if ((place += symbol.advance) > last) {
                if (has_value(symbol)) return WRONG;
                ended = blocks_ended(symbol, bits);
                break;
            }
            found |= (uint64_t)(symbol.size != 0) << place;
        }
        nonzero[block] |= found;
        block += ended;
    }
    return block == part.mcus ? bit : WRONG;
}

/* Writes the places of the set bits in order, and up to 8 bytes more. Returns how many are set. */
FTR_INLINE size_t list_places(const progressive_memory *memory, uint64_t set, uint8_t *places) {
    size_t count = 0;
    FTR_UNROLL(8)
    for (unsigned shift = 0; shift < 64; shift += 8) {
        const uint8_t byte = (uint8_t)(set >> shift);
        const uint64_t some = memory->places_of_bits[byte] + shift * EACH_BYTE;
        memcpy(places + count, &some, sizeof some);
        count += ftr_count_bits(byte);
    }
    return count;
}

/* Here a symbol's advance counts only the coefficients that are still zero. Each other one that it
 * passes has a correction bit after the symbol, and those bits are only counted. */
FTR_INLINE uint64_t walk_refining_ac(const progressive_memory *memory, const ftr_scan *scan,
                                     scan_interval part, uint64_t *nonzero) {
    const size_t first = scan->first, last = scan->last;
    const uint64_t band = UINT64_MAX << first & UINT64_MAX >> (LAST_COEFFICIENT - last);
    uint64_t bit = part.start, window = bits_at(part.data, bit);
    size_t block = 0;
    while (block < part.mcus && bit <= part.end) {
        const uint64_t known = nonzero[block] & band;
        uint8_t zeros[1 + LAST_COEFFICIENT + 8]; /* their places, from 1 */
        const bool ends_at_once =
            memory->ac.short_codes[window >> (64 - CODE_WINDOW)].advance == END_OF_BLOCK;
        const size_t zero_count = ends_at_once ? 0 : list_places(memory, band - known, zeros + 1);
        uint64_t found = 0;
        size_t ended = 1;
        for (size_t place = first - 1, zero = 0; place < last;) {
            const uint64_t bits = bits_at(part.data, bit);
            const huffman_symbol symbol = symbol_at(&memory->ac, window, bits);
            if ((zero += symbol.advance) > zero_count) {
                ended = blocks_ended(symbol, bits);
                if (has_value(symbol) || ended > part.mcus - block) return WRONG;
                bit += symbol.bits + ftr_count_bits(known >> place >> 1);
                for (size_t i = 1; i < ended; i++) bit += ftr_count_bits(nonzero[block + i] & band);
                if (bit > part.end) return WRONG;
                window = bits_at(part.data, bit);
                break;
            }
            if (FTR_RARELY(!symbol.bits || symbol.size > 1)) return WRONG;
            const size_t used = zeros[zero] + (symbol.bits - place - symbol.advance);
            place = zeros[zero];
            found |= (uint64_t)symbol.size << place;
            bit += used;
            window = FTR_RARELY(used > VALID_BITS - CODE_WINDOW) ? bits_at(part.data, bit)
                                                                 : bits << used;
        }
        nonzero[block] |= found;
        block += ended;
    }
    return block == part.mcus ? bit : WRONG;
}

FTR_INLINE bool walk_scan(progressive_memory *memory, const ftr_scan *scan,
                          const unstuffed_scan *copy) {
    for (size_t i = 0; i < scan->component_count; i++) {
        const ftr_scan_component *each = &scan->components[i];
        if (each->dc) ftr_huffman_codes(&memory->dc[i], each->dc, DC_CODES);
        if (each->ac) ftr_huffman_codes(&memory->ac, each->ac, PROGRESSIVE_AC_CODES);
    }
    for (size_t i = 0; i < copy->intervals; i++) {
        const scan_interval part = interval_at(copy, i);
        uint64_t reached;
        if (scan->first) {
            uint64_t *nonzero = (uint64_t *)memory->nonzero[scan->components->index].data;
            nonzero += i * copy->interval;
            reached = scan->refines ? walk_refining_ac(memory, scan, part, nonzero)
                                    : walk_first_ac(&memory->ac, scan, part, nonzero);
        } else { /* A DC is refined by one bit as it is. */
            reached = scan->refines ? part.start + part.mcus * ftr_blocks_in_mcu(scan)
                                    : walk_first_dc(memory->dc, scan, part);
        }
        if (!ftr_may_end_at(&part, reached)) return false;
    }
    return true;
}

bool ftr_walk_progressive_portable(progressive_memory *memory, const ftr_scan *scan,
                                   const unstuffed_scan *copy) {
    return walk_scan(memory, scan, copy);
}

#if defined(FTR_X86)
AVX2 bool ftr_walk_progressive_avx2(progressive_memory *memory, const ftr_scan *scan,
                                    const unstuffed_scan *copy) {
    return walk_scan(memory, scan, copy);
}
#endif

static void list_places_of_bits(uint64_t places[256]) {
    for (unsigned byte = 1; byte < 256; byte++) {
        const unsigned top = ftr_top_bit(byte), rest = byte - (1u << top);
        places[byte] = places[rest] | (uint64_t)top << 8 * ftr_count_bits(rest);
    }
}

/* A scan of AC coefficients has one component, and an MCU for each of its blocks. */
ftr_status ftr_progressive_begin(progressive_memory *memory, const ftr_jpeg *jpeg) {
    if (!memory->places_of_bits[255]) list_places_of_bits(memory->places_of_bits);
    bool cleared[FTR_MOST_COMPONENTS] = {false};
    for (const ftr_scan *scan = jpeg->scans; scan < jpeg->scans + jpeg->scan_count; scan++) {
        const size_t index = scan->components->index, size = scan->mcus * sizeof(uint64_t);
        if (!scan->first || cleared[index]) continue;
        void *nonzero = ftr_buffer_scratch(&memory->nonzero[index], size);
        if (!nonzero) return FTR_NO_MEMORY;
        memset(nonzero, 0, size);
        cleared[index] = true;
    }
    return FTR_OK;
}
