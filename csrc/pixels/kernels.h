/* The inner loops, in a set for each kind of CPU. Every set gives the same bytes for any input. */
#ifndef FTR_PIXELS_KERNELS_H
#define FTR_PIXELS_KERNELS_H

#include "check/lanes.h"
#include "check/progressive.h"
#include "pixels/scan.h"
#include "pixels/weights.h"

#define AVX2 FTR_TARGET("avx2,bmi,bmi2,movbe,popcnt")

/* The bytes that kernels work on at once, and so the rows that are resized together. */
enum { LANES = 32, CACHE_LINE_BYTES = 64 };

/* Reads up to MCUS_AT_ONCE MCUs into BLOCK_ROWS rows of `coefficients`, which must be zeros.
 * False if the scan is suspect. */
typedef bool decode_mcus_kernel(scan_reader *scan, size_t count, int16_t *coefficients);

/* Checks and passes over any number of MCUs. */
typedef bool skip_mcus_kernel(scan_reader *scan, size_t count);

/* Turns pairs of blocks into 8 rows of 16 samples each, and zeros their coefficients.
 * `quantisation` is laid out as one pair. False if a coefficient is so large that no picture has
 * it; the builds of libjpeg then disagree with each other. */
typedef bool idct_kernel(int16_t *coefficients, size_t pairs, const int16_t *quantisation,
                         uint8_t *out, size_t stride);

/* Averages each 2 x 2 square of two rows, whose `width` is a multiple of LANES. Ties go down and up
 * in turn. `out` may be `upper`. */
typedef void halve_kernel(const uint8_t *upper, const uint8_t *lower, size_t width, uint8_t *out);

/* Makes rows `start` to `stop` of an axis from rows of `width` bytes. `in` is the first of the rows
 * that the axis uses. No byte outside the rows is touched. */
typedef void filter_kernel(const resize_axis *axis, size_t start, size_t stop, const uint8_t *in,
                           size_t in_stride, size_t width, uint8_t *out, size_t out_stride);

/* `rows` and `columns` are those of `in`, and multiples of LANES. */
typedef void transpose_kernel(const uint8_t *in, size_t in_stride, size_t rows, size_t columns,
                              uint8_t *out, size_t out_stride);

/* Converts a row of YCbCr to interleaved RGB. No byte outside the rows is touched. */
typedef void colour_kernel(const uint8_t *y, const uint8_t *cb, const uint8_t *cr, size_t width,
                           uint8_t *out);

typedef struct {
    const char *name;
    bool (*supported)(void);
    unstuff_kernel *unstuff;
    burst_kernel *burst;
    progressive_kernel *walk_progressive;
    decode_mcus_kernel *decode_mcus;
    skip_mcus_kernel *skip_mcus;
    idct_kernel *idct;
    halve_kernel *halve;
    filter_kernel *filter;
    transpose_kernel *transpose;
    colour_kernel *colour;
} kernel_set;

/* The set in use. */
extern const kernel_set *ftr_kernels;

unstuff_kernel ftr_unstuff_portable, ftr_unstuff_avx2;
burst_kernel ftr_burst_portable, ftr_burst_avx2;
progressive_kernel ftr_walk_progressive_portable, ftr_walk_progressive_avx2;
decode_mcus_kernel ftr_decode_mcus_portable, ftr_decode_mcus_avx2;
skip_mcus_kernel ftr_skip_mcus_portable, ftr_skip_mcus_avx2;
idct_kernel ftr_idct_portable, ftr_idct_avx2, ftr_idct_neon;
halve_kernel ftr_halve_portable, ftr_halve_avx2, ftr_halve_neon;
filter_kernel ftr_filter_portable, ftr_filter_avx2, ftr_filter_neon;
transpose_kernel ftr_transpose_portable, ftr_transpose_avx2, ftr_transpose_neon;
colour_kernel ftr_colour_portable, ftr_colour_avx2, ftr_colour_neon;

static inline size_t in_whole_lanes(size_t bytes) { return (bytes + LANES - 1) / LANES * LANES; }

/* For memory that has CACHE_LINE_BYTES to spare. */
static inline uint8_t *at_cache_line(uint8_t *memory) {
    return memory + -(uintptr_t)memory % CACHE_LINE_BYTES;
}

static inline uint8_t clamped_sample(int16_t value) {
    const int16_t positive = value < 0 ? 0 : value;
    return (uint8_t)(positive > UINT8_MAX ? UINT8_MAX : positive);
}

#endif
