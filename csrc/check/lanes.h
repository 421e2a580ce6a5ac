/* Walks a sequential scan in several lanes at once. Each step waits for the one before it, so one
 * walk alone leaves most of a core idle. */
#ifndef FTR_CHECK_LANES_H
#define FTR_CHECK_LANES_H

#include "check/machine.h"
#include "pixels/unstuff.h"

enum { SCAN_LANES = 8, MOST_CHECKPOINTS = 1024 };

typedef struct {
    uint64_t cursor; /* with no bits used */
    uint64_t bit;    /* in the unstuffed scan */
} scan_point;

/* All zeros at first. */
typedef struct {
    scan_machine machine;
    scan_point checkpoints[MOST_CHECKPOINTS][SCAN_LANES];
} lane_memory;

/* Takes so many rounds of three steps in each lane. The errors in `to` are those of this burst. */
typedef void burst_kernel(const scan_machine *machine, const uint8_t *data, size_t rounds,
                          const scan_point from[SCAN_LANES], scan_point to[SCAN_LANES]);

/* Whether each restart interval holds its blocks, and only padding after them. The memory's machine
 * has been loaded for the scan. */
bool ftr_walk_in_lanes(lane_memory *memory, const ftr_scan *scan, const unstuffed_scan *copy);

#endif
