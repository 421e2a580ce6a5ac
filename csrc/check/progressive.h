/* Walks the scans of a progressive JPEG without keeping its coefficients. All that a refining scan
 * needs of the earlier ones is which coefficients are not zero, and that is one word a block. */
#ifndef FTR_CHECK_PROGRESSIVE_H
#define FTR_CHECK_PROGRESSIVE_H

#include "pixels/huffman.h"
#include "pixels/unstuff.h"

/* All zeros at first. */
typedef struct {
    huffman_codes dc[FTR_MOST_COMPONENTS], ac;
    ftr_buffer nonzero[FTR_MOST_COMPONENTS]; /* for each block, a bit for each zigzag place */
    uint64_t places_of_bits[256];            /* those that a byte has set, a byte each */
} progressive_memory;

/* Comes before the JPEG's first scan. */
ftr_status ftr_progressive_begin(progressive_memory *memory, const ftr_jpeg *jpeg);

/* Takes the scans in order. Whether each restart interval holds its blocks, and only padding after
 * them. */
typedef bool progressive_kernel(progressive_memory *memory, const ftr_scan *scan,
                                const unstuffed_scan *copy);

#endif
