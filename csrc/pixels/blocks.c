/* Decodes or skips the Huffman symbols of MCUs. The loops are compiled once more for x86 with BMI2,
 * which shifts by a variable count in one cycle.
 *
 * Nothing here looks for the end of the data within an MCU. A block has at most 64 symbols, since
 * each advances, and the data is padded for a whole MCU of the longest ones. */
#include "pixels/kernels.h"

/* Makes all 64 bits valid. That is enough for two steps of at most 26 bits each, and the window
 * after them, which is why a window can be looked at before the refill that follows it. */
FTR_INLINE void refill(bit_reader *reader) {
    reader->bits |= word_at(reader->next) >> reader->count;
    reader->next += (reader->count ^ 63) / 8;
    reader->count |= 56;
}

/* `count` is from 1 to 63. */
FTR_INLINE uint64_t peek(const bit_reader *reader, unsigned count) {
    return reader->bits >> (-count & 63);
}

FTR_INLINE void consume(bit_reader *reader, unsigned count) {
    reader->bits <<= count;
    reader->count -= count;
}

FTR_INLINE huffman_symbol short_symbol(const bit_reader *reader, const huffman_codes *codes) {
    return codes->short_codes[peek(reader, CODE_WINDOW)];
}

FTR_INLINE huffman_symbol next_symbol(const bit_reader *reader, const huffman_codes *codes) {
    const huffman_symbol symbol = short_symbol(reader, codes);
    return FTR_RARELY(!symbol.bits) ? ftr_huffman_long_code(codes, reader->bits) : symbol;
}

FTR_INLINE int take_value(bit_reader *reader, huffman_symbol symbol) {
    const unsigned bits = (unsigned)peek(reader, symbol.bits) & ((1u << symbol.size) - 1);
    consume(reader, symbol.bits);
    return huffman_value(bits, symbol.size);
}

/* Adds the block's DC difference to `dc`. */
FTR_INLINE bool read_dc(bit_reader *reader, const huffman_codes *codes, uint16_t *dc) {
    huffman_symbol symbol = short_symbol(reader, codes);
    refill(reader);
    if (FTR_RARELY(!symbol.bits)) {
        symbol = ftr_huffman_long_code(codes, reader->bits);
        if (!symbol.bits) return false;
    }
    *dc = (uint16_t)(*dc + take_value(reader, symbol));
    return true;
}

typedef enum { BLOCK_GOES_ON, BLOCK_ENDS, BLOCK_IS_WRONG } block_state;

/* For a place that is not before the last: a block ends there, or by a symbol before it. */
FTR_INLINE block_state state_at(size_t place, size_t end_of_block) {
    const bool ends = (place == LAST_COEFFICIENT) | (place - end_of_block < LAST_COEFFICIENT);
    return ends ? BLOCK_ENDS : BLOCK_IS_WRONG;
}

/* `place` is below 63 before a step, and so below 63 + 16 + END_OF_BLOCK after it. What lands past
 * the last coefficient is written to the first, which the caller sets afterwards. */
FTR_INLINE block_state decode_step(bit_reader *reader, const huffman_tables *tables,
                                   const symbol_pair *pair, size_t *place, int16_t *block) {
    const unsigned bits = pair->bits;
    if (FTR_RARELY(!bits)) {
        const huffman_symbol symbol = next_symbol(reader, &tables->ac);
        if (!symbol.bits) return BLOCK_IS_WRONG;
        *place += symbol.advance;
        block[ftr_zigzag_offsets[*place]] = (int16_t)take_value(reader, symbol);
        return *place < LAST_COEFFICIENT ? BLOCK_GOES_ON : state_at(*place, END_OF_BLOCK);
    }
    const size_t first = *place + pair->first_advance;
    *place = first + pair->last_advance;
    block[ftr_zigzag_offsets[first]] = pair->first_value;
    block[ftr_zigzag_offsets[*place]] = (int16_t)(pair->base + (peek(reader, bits) & pair->mask));
    if (!FTR_RARELY(*place >= LAST_COEFFICIENT)) {
        consume(reader, bits);
        return BLOCK_GOES_ON;
    }
    if (FTR_RARELY(first == LAST_COEFFICIENT)) { /* the seeming second symbol is the next DC */
        consume(reader, pair->first_bits);
        return BLOCK_ENDS;
    }
    consume(reader, bits);
    return state_at(*place, END_OF_BLOCK);
}

FTR_INLINE bool decode_ac(bit_reader *reader, const huffman_tables *tables, int16_t *block) {
    size_t place = 0;
    for (;;) {
        const symbol_pair *pair = &tables->pairs[peek(reader, PAIR_WINDOW)];
        refill(reader);
        block_state state = decode_step(reader, tables, pair, &place, block);
        if (state != BLOCK_GOES_ON) return state == BLOCK_ENDS;
        pair = &tables->pairs[peek(reader, PAIR_WINDOW)];
        state = decode_step(reader, tables, pair, &place, block);
        if (state != BLOCK_GOES_ON) return state == BLOCK_ENDS;
    }
}

FTR_INLINE block_state skip_symbol(bit_reader *reader, const huffman_tables *tables,
                                   size_t *place) {
    const huffman_symbol symbol = next_symbol(reader, &tables->ac);
    if (!symbol.bits) return BLOCK_IS_WRONG;
    consume(reader, symbol.bits);
    *place += symbol.advance;
    return *place < LAST_COEFFICIENT ? BLOCK_GOES_ON : state_at(*place, END_OF_BLOCK);
}

FTR_INLINE block_state skip_step(bit_reader *reader, const huffman_tables *tables, unsigned run,
                                 size_t *place) {
    if (FTR_RARELY(!run)) return skip_symbol(reader, tables, place);
    const size_t reached = *place + (run >> SKIP_ADVANCE_SHIFT);
    block_state state = BLOCK_GOES_ON;
    if (FTR_RARELY(reached >= LAST_COEFFICIENT) &&
        FTR_RARELY((state = state_at(reached, SKIPPED_END_OF_BLOCK)) == BLOCK_IS_WRONG)) {
        /* The run may only have gone on into the next block. */
        do {
            refill(reader);
        } while ((state = skip_symbol(reader, tables, place)) == BLOCK_GOES_ON);
        return state;
    }
    consume(reader, run % (1 << SKIP_ADVANCE_SHIFT));
    *place = reached;
    return state;
}

FTR_INLINE bool skip_ac(bit_reader *reader, const huffman_tables *tables) {
    const symbol_run *runs = tables->runs + (1 << SKIP_WINDOW);
    size_t place = 0;
    for (;;) {
        const unsigned run = runs[peek(reader, SKIP_WINDOW)];
        refill(reader);
        block_state state = skip_step(reader, tables, run, &place);
        if (state != BLOCK_GOES_ON) return state == BLOCK_ENDS;
        state = skip_step(reader, tables, runs[peek(reader, SKIP_WINDOW)], &place);
        if (state != BLOCK_GOES_ON) return state == BLOCK_ENDS;
    }
}

/* There is a next interval, as long as no more MCUs are read than the scan has. */
FTR_INLINE bool restart(scan_reader *scan, bit_reader *reader) {
    if (!interval_is_done(scan, *reader)) return false;
    *reader = (bit_reader){.next = scan->data + *scan->interval_end++};
    refill(reader);
    memset(scan->dc, 0, sizeof scan->dc);
    scan->left_in_interval = scan->interval;
    return true;
}

/* The kernel `decode_mcus` if it `decodes`, and otherwise `skip_mcus`. */
FTR_INLINE bool read_mcus(scan_reader *scan, size_t count, int16_t *coefficients, bool decodes) {
    bit_reader reader = scan->reader;
    refill(&reader);
    for (size_t mcu = 0; mcu < count; mcu++) {
        if (FTR_RARELY(!scan->left_in_interval) && !restart(scan, &reader)) return false;
        scan->left_in_interval--;
        for (const mcu_block *each = scan->blocks; each < scan->blocks + scan->block_count;
             each++) {
            uint16_t *dc = &scan->dc[each->component];
            if (!read_dc(&reader, &each->tables->dc, dc)) return false;
            if (decodes && each->wanted) {
                const size_t number = each->column + mcu * each->per_mcu;
                int16_t *block = coefficients + each->row * ROW_SIZE + number / 2 * PAIR_SIZE +
                                 number % 2 * BLOCK_SIDE;
                if (!decode_ac(&reader, each->tables, block)) return false;
                block[0] = (int16_t)*dc;
            } else if (!skip_ac(&reader, each->tables)) {
                return false;
            }
        }
        if (reader.next - reader.count / 8 > scan->data + *scan->interval_end) return false;
    }
    scan->reader = reader;
    return true;
}

bool ftr_decode_mcus_portable(scan_reader *scan, size_t count, int16_t *coefficients) {
    return read_mcus(scan, count, coefficients, true);
}

bool ftr_skip_mcus_portable(scan_reader *scan, size_t count) {
    return read_mcus(scan, count, NULL, false);
}

#if defined(FTR_X86)
AVX2 bool ftr_decode_mcus_avx2(scan_reader *scan, size_t count, int16_t *coefficients) {
    return read_mcus(scan, count, coefficients, true);
}

AVX2 bool ftr_skip_mcus_avx2(scan_reader *scan, size_t count) {
    return read_mcus(scan, count, NULL, false);
}
#endif
