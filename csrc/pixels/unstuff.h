/* Copies a scan without its stuffing and restart markers, and pads it, so that whoever reads its
 * bits need not test for a marker or for the end. */
#ifndef FTR_PIXELS_UNSTUFF_H
#define FTR_PIXELS_UNSTUFF_H

#include "probe/probe.h"
#include "util/buffer.h"

enum {
    MOST_BYTES_IN_BLOCK = 216, /* 64 of the longest codes, each with the longest value */
    SCAN_PADDING = 1344,
};

/* All zeros at first. */
typedef struct {
    const uint8_t *data;    /* followed by SCAN_PADDING zeros */
    const uint32_t *bounds; /* restart interval i is from byte bounds[i] to bounds[i + 1] */
    size_t intervals;
    size_t interval, mcus; /* in each interval but the last, and in all of them */
    ftr_buffer memory;
} unstuffed_scan;

/* FTR_DAMAGED_SCAN if the restart markers are wrong. */
ftr_status ftr_unstuff(unstuffed_scan *copy, const ftr_scan *scan);

/* Copies from `*in` up to `end` or a marker, with FF for each FF 00, and advances `*in`. Returns
 * the copy's end. The byte before `end` is not FF, and `out` has room for all bytes up to it. */
typedef uint8_t *unstuff_kernel(const uint8_t **in, const uint8_t *end, uint8_t *out);

/* A restart interval, or a scan without any. */
typedef struct {
    const uint8_t *data; /* the scan's */
    uint64_t start, end; /* in bits */
    size_t mcus;
} scan_interval;

static inline scan_interval interval_at(const unstuffed_scan *scan, size_t number) {
    const size_t left = scan->mcus - number * scan->interval;
    return (scan_interval){scan->data, (uint64_t)scan->bounds[number] * 8,
                           (uint64_t)scan->bounds[number + 1] * 8,
                           left < scan->interval ? left : scan->interval};
}

/* Whether the interval's last block may end before this bit, so that all the rest is padding. */
bool ftr_may_end_at(const scan_interval *part, uint64_t bit);

/* The next 64 bits, from the top. */
FTR_INLINE uint64_t word_at(const uint8_t *bytes) {
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return ftr_swap_bytes(word);
}

#endif
