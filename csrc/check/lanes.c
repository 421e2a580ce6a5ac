/* Lanes take a restart interval each, or share a long one. There they start at equal distances,
 * from a guessed state. Huffman codes fall into step by themselves, so a lane soon walks what a
 * decoder would. That is proved, never assumed: a lane counts only from a checkpoint that the true
 * walk, which began at the start, reaches in the same state. */
#include <math.h>

#include "pixels/kernels.h"

enum {
    /* One word holds them: 7 bits of offset, two steps of 23 and 22 bits, and a window of 12. */
    STEPS_IN_ROUND = 3,
    MOST_BYTES_IN_ROUND = 9,
    MOST_ROUNDS = 32,

    /* In bytes. */
    MOST_OVERLAP = 256,    /* that a lane walks into the next one's part, which has then settled */
    MOST_SHARED = 1 << 18, /* at once, for which the checkpoints nearly always suffice */
    FEWEST_SHARED = 256,
    LONG_INTERVAL = 16 << 10,
};

_Static_assert((MOST_ROUNDS + 1) * MOST_BYTES_IN_ROUND <= SCAN_PADDING, "reads past the end");
_Static_assert(MOST_ROUNDS * STEPS_IN_ROUND < CURSOR_BLOCK / CURSOR_ERROR, "errors overflow");

/* Only the cursors fit into x86's registers, and a compiler would rather spill those. */
FTR_INLINE void burst(const scan_machine *machine, const uint8_t *data, size_t rounds,
                      const scan_point *from, scan_point *to) {
    uint64_t cursors[SCAN_LANES], words[SCAN_LANES];
    const uint8_t *bytes[SCAN_LANES];
    FTR_UNROLL(8)
    for (size_t i = 0; i < SCAN_LANES; i++) {
        cursors[i] = (from[i].cursor & ~CURSOR_ERRORS) | from[i].bit % 8;
        bytes[i] = data + from[i].bit / 8;
    }
    FTR_UNROLL(1)
    for (size_t round = 0; round < rounds; round++) {
        FTR_UNROLL(8)
        for (size_t i = 0; i < SCAN_LANES; i++) {
            uint64_t used = (uint8_t)cursors[i];
            FTR_IN_REGISTER(used);
            cursors[i] &= ~(uint64_t)0xf8;
            FTR_IN_REGISTER(cursors[i]);
            words[i] = word_at(bytes[i] += used / 8);
            cursors[i] = machine_step(machine, cursors[i], words[i]);
            FTR_IN_MEMORY(bytes[i]);
            FTR_IN_MEMORY(words[i]);
            FTR_IN_REGISTER(cursors[i]);
        }
        FTR_UNROLL(16)
        for (size_t step = SCAN_LANES; step < STEPS_IN_ROUND * SCAN_LANES; step++) {
            const size_t i = step % SCAN_LANES;
            cursors[i] = machine_step(machine, cursors[i], words[i]);
            FTR_IN_MEMORY(words[i]);
            FTR_IN_REGISTER(cursors[i]);
        }
    }
    FTR_UNROLL(8)
    for (size_t i = 0; i < SCAN_LANES; i++) {
        const uint8_t used = (uint8_t)cursors[i];
        to[i] = (scan_point){cursors[i] - used, (uint64_t)(bytes[i] - data) * 8 + used};
    }
}

void ftr_burst_portable(const scan_machine *machine, const uint8_t *data, size_t rounds,
                        const scan_point from[SCAN_LANES], scan_point to[SCAN_LANES]) {
    burst(machine, data, rounds, from, to);
}

#if defined(FTR_X86)
AVX2 void ftr_burst_avx2(const scan_machine *machine, const uint8_t *data, size_t rounds,
                         const scan_point from[SCAN_LANES], scan_point to[SCAN_LANES]) {
    burst(machine, data, rounds, from, to);
}
#endif

typedef struct {
    scan_interval bits;
    uint64_t blocks; /* below 2^24, as TensorFlow's limit on samples has it */
    const scan_machine *machine;
} interval;

static interval numbered(const scan_machine *machine, const ftr_scan *scan,
                         const unstuffed_scan *copy, size_t number) {
    const scan_interval bits = interval_at(copy, number);
    return (interval){bits, bits.mcus * ftr_blocks_in_mcu(scan), machine};
}

static scan_point start_of(const interval *part) {
    return (scan_point){first_cursor(part->machine), part->bits.start};
}

static uint64_t blocks_begun(scan_point at) { return at.cursor / CURSOR_BLOCK; }

/* Moves the true walk on, unless that takes it past an error, the last block or the last bit. */
static bool move_to(const interval *part, scan_point *truth, scan_point to) {
    if (to.cursor & CURSOR_ERRORS || blocks_begun(to) > part->blocks || to.bit > part->bits.end)
        return false;
    *truth = to;
    return true;
}

FTR_INLINE bool step_alone(const interval *part, scan_point *truth) {
    const uint64_t byte = truth->bit / 8, word = word_at(part->bits.data + byte);
    const uint64_t cursor = machine_step(part->machine, truth->cursor | truth->bit % 8, word);
    return move_to(part, truth, (scan_point){cursor - (uint8_t)cursor, byte * 8 + (uint8_t)cursor});
}

/* Gives the verdict, from wherever the lanes have left the true walk. */
static bool finish_alone(const interval *part, scan_point truth) {
    while (blocks_begun(truth) < part->blocks || !ends_block((uint8_t)(truth.cursor >> 8)))
        if (!step_alone(part, &truth)) return false;
    return ftr_may_end_at(&part->bits, truth.bit);
}

/* A longer burst saves calls, but leaves more steps to be taken alone where a lane's part ends. */
static size_t rounds_for(size_t bytes_a_lane) {
    return (size_t)fmin(1 + sqrt((double)bytes_a_lane) / 3, MOST_ROUNDS);
}

/* Runs the lanes from the true walk's point up to the bit `stop`, and counts each one's checkpoints
 * before that bit. A lane that gets there starts again, to no purpose but to stay in the data. */
static void run_lanes(lane_memory *memory, const interval *part, scan_point truth, uint64_t stop,
                      size_t counts[SCAN_LANES]) {
    const uint64_t bits = stop - truth.bit;
    const uint64_t overlap = bits / 32 < MOST_OVERLAP * 8 ? bits / 32 : MOST_OVERLAP * 8;
    const uint64_t share = (bits - overlap) / SCAN_LANES;
    const size_t rounds = rounds_for(share / 8);
    uint64_t goals[SCAN_LANES];
    for (size_t i = 0; i < SCAN_LANES; i++) {
        const uint64_t start = truth.bit + i * share;
        memory->checkpoints[0][i] = i ? (scan_point){first_cursor(part->machine), start} : truth;
        goals[i] = start + share + overlap;
        counts[i] = 1;
    }
    bool busy = true;
    for (size_t row = 1; busy && row < MOST_CHECKPOINTS; row++) {
        const scan_point *before = memory->checkpoints[row - 1];
        scan_point *now = memory->checkpoints[row];
        ftr_kernels->burst(part->machine, part->bits.data, rounds, before, now);
        busy = false;
        for (size_t i = 0; i < SCAN_LANES; i++) {
            if (FTR_RARELY(now[i].bit >= stop)) now[i].bit = goals[i] = 0;
            counts[i] += goals[i] != 0;
            busy |= now[i].bit < goals[i];
        }
    }
}

/* Walks on until it meets a checkpoint of the lane, and then follows the lane's other checkpoints.
 * False if it cannot go on. */
static bool join_lane(const lane_memory *memory, const interval *part, size_t lane, size_t count,
                      scan_point *truth) {
    scan_point at = *truth, met = {0};
    size_t row = 0;
    bool goes_on = true;
    for (bool joined = false; goes_on && !joined && row < count; row++) {
        met = memory->checkpoints[row][lane];
        while (goes_on && at.bit < met.bit) goes_on = step_alone(part, &at);
        joined = at.bit == met.bit && (uint32_t)at.cursor == (uint32_t)met.cursor;
    }
    const uint64_t missed = (blocks_begun(at) - blocks_begun(met)) * CURSOR_BLOCK;
    for (; goes_on && row < count; row++) {
        const scan_point next = memory->checkpoints[row][lane];
        goes_on = move_to(part, &at, (scan_point){next.cursor + missed, next.bit});
    }
    *truth = at;
    return goes_on;
}

static bool share_interval(lane_memory *memory, const interval *part) {
    const uint64_t bits = part->bits.end - part->bits.start;
    const uint64_t pieces = bits / 8 < FEWEST_SHARED ? 0 : bits / 8 / MOST_SHARED + 1;
    scan_point truth = start_of(part);
    bool goes_on = true;
    for (uint64_t piece = 1; goes_on && piece <= pieces; piece++) {
        size_t counts[SCAN_LANES];
        run_lanes(memory, part, truth, part->bits.start + bits * piece / pieces, counts);
        for (size_t lane = 0; goes_on && lane < SCAN_LANES; lane++)
            goes_on = join_lane(memory, part, lane, counts[lane], &truth);
    }
    return finish_alone(part, truth);
}

/* Each lane takes the next interval, so nothing is guessed. The burst that takes it too far is
 * walked again alone. A lane without work has an interval of no blocks, and stays where it is. */
static bool deal_intervals(const scan_machine *machine, const ftr_scan *scan,
                           const unstuffed_scan *copy) {
    const size_t rounds = rounds_for(scan->size / copy->intervals);
    interval parts[SCAN_LANES] = {0};
    scan_point from[SCAN_LANES] = {0}, to[SCAN_LANES];
    for (size_t taken = 0, done = 0; done < copy->intervals;) {
        for (size_t i = 0; i < SCAN_LANES; i++) {
            if (parts[i].blocks || taken == copy->intervals) continue;
            parts[i] = numbered(machine, scan, copy, taken++);
            from[i] = start_of(&parts[i]);
        }
        ftr_kernels->burst(machine, copy->data, rounds, from, to);
        for (size_t i = 0; i < SCAN_LANES; i++) {
            if (!parts[i].blocks || move_to(&parts[i], &from[i], to[i])) continue;
            if (!finish_alone(&parts[i], from[i])) return false;
            parts[i].blocks = 0;
            done++;
        }
    }
    return true;
}

bool ftr_walk_in_lanes(lane_memory *memory, const ftr_scan *scan, const unstuffed_scan *copy) {
    if (copy->intervals >= SCAN_LANES && scan->size / copy->intervals < LONG_INTERVAL)
        return deal_intervals(&memory->machine, scan, copy);
    for (size_t i = 0; i < copy->intervals; i++) {
        const interval part = numbered(&memory->machine, scan, copy, i);
        if (!share_interval(memory, &part)) return false;
    }
    return true;
}
