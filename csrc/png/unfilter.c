#include "png/unfilter.h"

#include "png/lanes.h"

/* Whichever of the three is nearest to left + up - corner, with ties in that order. Comparing the
 * lower and the higher neighbour with one pivot gives the same choice without the distances. */
FTR_INLINE int paeth(int left, int up, int corner) {
    const int pivot = 3 * corner - up - left;
    const int low = left < up ? left : up, high = left < up ? up : left;
    const int to_low = -(high <= pivot) & (low - corner);
    const int to_high = -(pivot <= low) & (high - corner);
    return corner + (to_low | to_high);
}

FTR_INLINE int prediction(ftr_filter filter, int left, int up, int corner) {
    if (filter == FTR_SUB) return left;
    return filter == FTR_AVERAGE ? (left + up) / 2 : paeth(left, up, corner);
}

/* From `start`, before which the row is done. */
FTR_INLINE void by_bytes(ftr_filter filter, ftr_png_row row, size_t start) {
    size_t at = start;
    for (; at < row.step; at++)
        row.out[at] = (uint8_t)(row.in[at] + prediction(filter, 0, row.above[at], 0));
    for (; at < row.size; at++) {
        const int left = row.out[at - row.step], corner = row.above[at - row.step];
        row.out[at] = (uint8_t)(row.in[at] + prediction(filter, left, row.above[at], corner));
    }
}

#if defined(FTR_PNG_LANES)
FTR_INLINE lanes lanes_at(const uint8_t *bytes) {
    uint32_t four;
    memcpy(&four, bytes, sizeof four);
    return spread(four);
}

/* A pixel at a time, while four bytes are left. Lanes beyond the pixel make bytes that the next
 * one overwrites. Returns how far it came. */
FTR_INLINE size_t by_lanes(ftr_filter filter, ftr_png_row row) {
    lanes left = spread(0), corner = left;
    size_t at = 0;
    for (; at + LANE_COUNT <= row.size; at += row.step) {
        const lanes in = lanes_at(row.in + at), up = lanes_at(row.above + at);
        if (filter == FTR_PAETH) left = plus_paeth(in, left, up, corner);
        else left = wrapped_sum(in, filter == FTR_SUB ? left : mean(left, up));
        corner = up;
        const uint32_t four = joined(left);
        memcpy(row.out + at, &four, sizeof four);
    }
    return at;
}
#else
FTR_INLINE size_t by_lanes(ftr_filter filter, ftr_png_row row) {
    (void)filter, (void)row;
    return 0;
}
#endif

static void add_above(const uint8_t *restrict in, const uint8_t *restrict above, size_t size,
                      uint8_t *restrict out) {
    for (size_t at = 0; at < size; at++) out[at] = (uint8_t)(in[at] + above[at]);
}

/* Inlined with each filter as a constant, so that the loops hold no choice. */
FTR_INLINE void predicted(ftr_filter filter, ftr_png_row row, bool uses_lanes) {
    by_bytes(filter, row, uses_lanes ? by_lanes(filter, row) : 0);
}

static void unfilter(ftr_filter filter, ftr_png_row row, bool uses_lanes) {
    if (filter == FTR_NO_FILTER) ftr_copy(row.out, row.in, row.size);
    else if (filter == FTR_UP) add_above(row.in, row.above, row.size, row.out);
    else if (filter == FTR_SUB) predicted(FTR_SUB, row, uses_lanes);
    else if (filter == FTR_AVERAGE) predicted(FTR_AVERAGE, row, uses_lanes);
    else predicted(FTR_PAETH, row, uses_lanes);
}

void ftr_unfilter(ftr_filter filter, ftr_png_row row) { unfilter(filter, row, true); }

void ftr_unfilter_portable(ftr_filter filter, ftr_png_row row) { unfilter(filter, row, false); }
