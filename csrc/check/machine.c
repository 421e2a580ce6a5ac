/* Builds the machine's tables and states. Tables are filled by whole words, FILL_STEP entries at a
 * time, and in rising order, so what spills over is overwritten. */
#include "check/machine.h"

enum {
    /* The most that a run of several symbols may advance. */
    RUN_REACH = LONGEST_ADVANCE - 1,
    SHORT_RUN_REACH = 5,
    IN_WORD = 4, /* entries */
    ERROR_ENTRY = ERROR_ZONE << 8 | 1,
    TAILS_SIZE = (1 << RUN_WIDTH) + 2 * FILL_STEP * RUN_WIDTH,
};

#define EACH_ENTRY ((uint64_t)0x0001000100010001)
#define TABLE_IN(room, width) ((room) + (64 - (width)) / sizeof(uint16_t))

/* The tails are the runs in each window that a first symbol can leave, or 0 where no code fits. */
static size_t tail_start(unsigned width) { return ((size_t)1 << width) + 2 * FILL_STEP * width; }

/* A shorter reach is for places so late that sixteen zeros pass the block's end. That loses no
 * value, so it only ends the block. */
static uint16_t entry_of(huffman_symbol symbol, unsigned reach) {
    const bool passes_end = reach < RUN_REACH && symbol.advance == LONGEST_ADVANCE && !symbol.size;
    return (uint16_t)((passes_end ? ENDED_ZONE : symbol.advance) << 8 | symbol.bits);
}

FTR_INLINE void fill(uint16_t *out, size_t count, uint16_t entry) {
    const uint64_t entries = entry * EACH_ENTRY;
    for (size_t done = 0; done < count; done += FILL_STEP)
        for (size_t i = 0; i < FILL_STEP; i += IN_WORD) memcpy(out + done + i, &entries, 8);
}

/* Each value of the `first` symbol is followed by the same `tail`, which joins it if in reach. Four
 * entries are compared at once: each is subtracted from the room with its top bit set, and that bit
 * survives where it fits. An entry's own top bit, the end of the block, is no part of its reach. */
FTR_INLINE void fill_joined(uint16_t *out, size_t count, uint16_t first, const uint16_t *tail,
                            size_t tail_size, unsigned reach) {
    const uint64_t tops = (ENDED_ZONE << 8) * EACH_ENTRY;
    const uint64_t room = tops + ((reach << 8 | 255) - first) * EACH_ENTRY;
    for (size_t done = 0; done < count; done += FILL_STEP) {
        uint64_t words[FILL_STEP / IN_WORD];
        memcpy(words, tail + (done & (tail_size - 1)), sizeof words);
        for (size_t i = 0; i < FILL_STEP / IN_WORD; i++) {
            const uint64_t joins = (room - (words[i] & ~tops)) & tops;
            words[i] = first * EACH_ENTRY + (words[i] & (joins | (joins - (joins >> 15))));
            memcpy(out + done + i * IN_WORD, &words[i], 8);
        }
    }
}

/* A run is its first symbol plus the run in the bits that it leaves. Codes without a meaning give
 * `unknown`, and those that are longer than the window give `too_long`. */
static void fill_runs(uint16_t *out, unsigned width, const symbol_list *list,
                          const uint16_t *tails, unsigned reach, uint16_t unknown,
                          uint16_t too_long) {
    const uint16_t *end = out + ((size_t)1 << width);
    size_t i = 0;
    for (; i < list->count && list->symbols[i].length <= width; i++) {
        const huffman_symbol symbol = list->symbols[i];
        const size_t count = (size_t)1 << (width - symbol.length);
        if (symbol.bits && symbol.bits < width && symbol.advance <= reach) {
            const unsigned left = width - symbol.bits;
            fill_joined(out, count, entry_of(symbol, reach), tails + tail_start(left),
                        (size_t)1 << left, reach);
        } else {
            fill(out, count, symbol.bits ? entry_of(symbol, reach) : unknown);
        }
        out += count;
    }
    fill(out, (size_t)(end - out), i < list->count ? too_long : unknown);
}

/* Of the symbols that can have a tail. */
static unsigned fewest_bits(const symbol_list *list) {
    unsigned fewest = RUN_WIDTH;
    for (size_t i = 0; i < list->count && list->symbols[i].length < fewest; i++) {
        const huffman_symbol symbol = list->symbols[i];
        const bool has_tail = symbol.bits && symbol.advance <= RUN_REACH;
        if (has_tail && symbol.bits < fewest) fewest = symbol.bits;
    }
    return fewest;
}

static void fill_tails(uint16_t *tails, const symbol_list *ac) {
    const unsigned most_left = RUN_WIDTH - fewest_bits(ac);
    for (unsigned width = 1; width < NARROW_WIDTH || width <= most_left; width++) {
        const size_t size = (size_t)1 << width;
        uint16_t *tail = tails + tail_start(width);
        fill_runs(tail, width, ac, tails, RUN_REACH, 0, 0);
        for (size_t i = size; i < FILL_STEP; i++) tail[i] = tail[i - size]; /* to a whole step */
    }
}

/* Only the entries of codes that are longer than NARROW_WIDTH are ever read. False if such a code
 * lacks the prefix. */
static bool fill_long(uint16_t *out, const symbol_list *list, unsigned reach) {
    const int size = 1 << LONG_WIDTH;
    int at = size - (1 << LONGEST_CODE); /* the next code, less the prefix */
    for (size_t i = 0; i < list->count; i++) {
        const huffman_symbol symbol = list->symbols[i];
        const int count = 1 << (LONGEST_CODE - symbol.length);
        if (symbol.length > NARROW_WIDTH) {
            if (at < 0) return false;
            fill(out + at, (size_t)count,
                 symbol.bits ? entry_of(symbol, reach) - LONG_CODE_PREFIX : ERROR_ENTRY);
        }
        at += count;
    }
    if (at >= 0) fill(out + at, (size_t)(size - at), ERROR_ENTRY);
    return true;
}

static void fill_tables(lane_tables *tables) {
    const symbol_list *dc = &tables->dc, *ac = &tables->ac;
    tables->usable = fill_long(TABLE_IN(tables->long_dc, LONG_WIDTH), dc, 0) &&
                     fill_long(TABLE_IN(tables->long_ac, LONG_WIDTH), ac, RUN_REACH) &&
                     fill_long(TABLE_IN(tables->late_long_ac, LONG_WIDTH), ac, 0);
    uint16_t tails[TAILS_SIZE];
    fill_tails(tails, ac);
    const uint16_t long_dc = LONG_DC_CODE << 8 | LONG_CODE_PREFIX;
    const uint16_t long_ac = LONG_CODE_ZONE << 8 | LONG_CODE_PREFIX;
    fill_runs(TABLE_IN(tables->first, NARROW_WIDTH), NARROW_WIDTH, dc, tails, RUN_REACH,
              ERROR_ENTRY, long_dc);
    fill_runs(TABLE_IN(tables->runs, RUN_WIDTH), RUN_WIDTH, ac, tails, RUN_REACH, ERROR_ENTRY,
              long_ac);
    fill_runs(TABLE_IN(tables->short_runs, NARROW_WIDTH), NARROW_WIDTH, ac, tails, SHORT_RUN_REACH,
              ERROR_ENTRY, long_ac);
    fill_runs(TABLE_IN(tables->singles, NARROW_WIDTH), NARROW_WIDTH, ac, tails, 0, ERROR_ENTRY,
              long_ac);
}

static bool has_room(size_t place, size_t reach) { return place + reach < LAST_COEFFICIENT; }

static const uint16_t *table_after(const lane_tables *tables, size_t place) {
    if (has_room(place, RUN_REACH)) return TABLE_IN(tables->runs, RUN_WIDTH);
    if (has_room(place, SHORT_RUN_REACH)) return TABLE_IN(tables->short_runs, NARROW_WIDTH);
    return TABLE_IN(tables->singles, NARROW_WIDTH);
}

/* After an error the machine goes on with the next block, since it may only be out of step. */
static void link_states(scan_machine *machine, size_t block) {
    const size_t next = (block + 1) % machine->cycle_length, row = block * LANDINGS;
    const lane_tables *own = machine->cycle[block];
    for (size_t landing = 0; landing < LANDINGS; landing++) {
        const uint16_t *table;
        uint64_t to = row, counts = 0;
        if (landing < LAST_COEFFICIENT) {
            table = table_after(own, landing);
            to += landing;
        } else if (landing == LONG_DC_CODE) {
            table = TABLE_IN(own->long_dc, LONG_WIDTH);
        } else if (landing >= LONG_CODE_ZONE) {
            const size_t place = landing - LONG_CODE_ZONE;
            table = TABLE_IN(has_room(place, RUN_REACH) ? own->long_ac : own->late_long_ac,
                             LONG_WIDTH);
            to += place;
        } else {
            table = TABLE_IN(machine->cycle[next]->first, NARROW_WIDTH);
            to = next * LANDINGS;
            counts = CURSOR_BLOCK + (ends_block((uint8_t)landing) ? 0 : CURSOR_ERROR);
        }
        machine->table[row + landing] = table;
        machine->change[row + landing] = counts + ((to - (row + landing)) << 8);
    }
}

static bool load_tables(lane_tables *tables, const ftr_scan_component *component) {
    const bool new_dc = ftr_huffman_list(&tables->dc, component->dc, DC_CODES);
    if (ftr_huffman_list(&tables->ac, component->ac, AC_CODES) || new_dc)
        fill_tables(tables);
    return tables->usable;
}

bool ftr_machine_load(scan_machine *machine, const ftr_scan *scan) {
    const lane_tables *cycle[FTR_MOST_BLOCKS_IN_MCU];
    size_t length = 0, loaded = 0;
    for (size_t i = 0; i < scan->component_count; i++) {
        const ftr_scan_component *own = &scan->components[i];
        const bool repeats =
            i && ftr_huffman_equal(own->dc, own[-1].dc) && ftr_huffman_equal(own->ac, own[-1].ac);
        if (!repeats && !load_tables(&machine->tables[loaded++], own)) return false;
        for (size_t j = 0; j < own->blocks; j++) cycle[length++] = &machine->tables[loaded - 1];
    }
    /* If all blocks have the same codes, lanes could never agree on which of them they are in. */
    if (loaded == 1) length = 1;
    if (length != machine->cycle_length || memcmp(cycle, machine->cycle, length * sizeof *cycle)) {
        memcpy(machine->cycle, cycle, length * sizeof *cycle);
        machine->cycle_length = length;
        for (size_t block = 0; block < length; block++) link_states(machine, block);
    }
    return true;
}
