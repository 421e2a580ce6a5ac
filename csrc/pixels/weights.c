/* In integers throughout, so that the weights are the same on every CPU. A line has fewer than
 * 2^32 samples, so a position takes less than 48 bits. */
#include "pixels/weights.h"

#include <math.h>

enum {
    SUPPORT = 2,          /* how far the filter reaches to either side, in steps */
    RECIPROCAL_BITS = 60, /* leaves room to multiply by a little over twice the divisor */
};

static const int64_t ONE = (int64_t)1 << POSITION_BITS;

static int64_t clamped(int64_t value, int64_t low, int64_t high) {
    return value < low ? low : value > high ? high : value;
}

axis_shape ftr_axis_shape(double start, double extent, uint32_t pixels, unsigned halvings,
                          uint32_t outputs) {
    const double unit = (double)(ONE >> halvings);
    const uint32_t samples = ((pixels - 1) >> halvings) + 1;
    axis_shape shape = {.samples = samples, .outputs = outputs};
    shape.start = clamped(llrint(start * unit), 0, samples * ONE - 1);
    shape.extent = clamped(llrint(extent * unit), 1, samples * ONE - shape.start);
    return shape;
}

/* The filter is widened by as much as the line is reduced. */
static int64_t step_of(axis_shape shape) {
    const int64_t reduction = shape.extent / shape.outputs;
    return reduction < ONE ? ONE : reduction;
}

/* The most samples under the filter. */
static int64_t reach_of(axis_shape shape) {
    return clamped((2 * SUPPORT * step_of(shape) + ONE - 1) / ONE, 1, shape.samples);
}

static int64_t stored_samples(axis_shape shape) {
    return shape.doubled ? ((int64_t)shape.samples + 1) / 2 : shape.samples;
}

/* n upsampled neighbours are made from at most n / 2 + 2 stored ones. */
static int64_t taps_of(axis_shape shape) {
    const int64_t reach = reach_of(shape);
    return shape.doubled ? clamped(reach / 2 + 2, 1, stored_samples(shape)) : reach;
}

uint64_t ftr_axis_bytes(axis_shape shape) {
    const uint64_t taps = (uint64_t)taps_of(shape);
    return (taps + shape.outputs) * sizeof(int32_t) + taps * shape.outputs * sizeof(int16_t);
}

/* Both have POSITION_BITS of fraction. */
static int32_t catmull_rom(int64_t t) {
    if (t >= SUPPORT * ONE) return 0;
    const int64_t twice = t < ONE ? (3 * t - 5 * ONE) * t * t + 2 * ONE * ONE * ONE
                                  : (2 * ONE - t) * (2 * ONE - t) * (ONE - t);
    return (int32_t)(twice / (2 * ONE * ONE));
}

/* Rounds the running sum and not each weight, so that no error adds up. Even at the end of a line
 * the positive parts far outweigh the negative ones: `total` is above 0.45 of a sample's weight,
 * and the running sum stays within a quarter of it beyond 0 and `total`. */
static void normalise(const int32_t *raw, int64_t taps, int16_t *weights) {
    enum { SHIFT = RECIPROCAL_BITS - WEIGHT_BITS };
    int64_t total = 0, sum = 0, rounded = 0;
    for (int64_t i = 0; i < taps; i++) total += raw[i];
    const int64_t reciprocal = ((int64_t)1 << RECIPROCAL_BITS) / total;
    for (int64_t i = 0; i < taps; i++) {
        const int64_t before = rounded;
        sum += raw[i];
        rounded = sum == total ? 1 << WEIGHT_BITS
                               : (sum * reciprocal + ((int64_t)1 << (SHIFT - 1))) >> SHIFT;
        weights[i] = (int16_t)(rounded - before);
    }
}

static bool same_shape(axis_shape a, axis_shape b) {
    return a.start == b.start && a.extent == b.extent && a.samples == b.samples &&
           a.outputs == b.outputs && a.doubled == b.doubled;
}

bool ftr_axis_prepare(resize_axis *axis, axis_shape shape) {
    if (same_shape(axis->shape, shape)) return true;
    axis->shape = (axis_shape){0};
    uint32_t *firsts = ftr_buffer_scratch(&axis->memory, ftr_axis_bytes(shape));
    if (!firsts) return false;
    const int64_t step = step_of(shape), reach = reach_of(shape), taps = taps_of(shape);
    const int64_t stored = stored_samples(shape), halves = 2 * (int64_t)shape.outputs;
    const int64_t reciprocal = ((int64_t)1 << RECIPROCAL_BITS) / step;
    int32_t *raw = (int32_t *)firsts + shape.outputs;
    int16_t *weights = (int16_t *)(raw + taps);

    /* Output i has its centre at (2 i + 1) / halves of the extent. */
    const int64_t whole = shape.extent / halves, rest = shape.extent % halves;
    int64_t centre = shape.start + whole, remainder = rest;
    for (size_t i = 0; i < shape.outputs; i++) {
        const int64_t low =
            clamped((centre - SUPPORT * step + ONE / 2) / ONE, 0, shape.samples - 1);
        const int64_t high = clamped(low + reach, 0, shape.samples);
        const int64_t first = clamped(shape.doubled ? (low - 1) / 2 : low, 0, stored - taps);
        memset(raw, 0, (size_t)taps * sizeof *raw);
        for (int64_t sample = low; sample < high; sample++) {
            const int64_t offset = sample * ONE + ONE / 2 - centre;
            const int64_t distance = offset < 0 ? -offset : offset;
            if (distance >= SUPPORT * step) continue;
            const int32_t weight =
                catmull_rom(distance * reciprocal >> (RECIPROCAL_BITS - POSITION_BITS));
            if (shape.doubled) {
                raw[sample / 2 - first] += 3 * weight;
                raw[clamped(sample / 2 + (sample % 2 ? 1 : -1), 0, stored - 1) - first] += weight;
            } else {
                raw[sample - first] = weight;
            }
        }
        normalise(raw, taps, weights + i * (size_t)taps);

        if (i == 0) axis->begin = (uint32_t)first; /* `first` never falls */
        axis->end = (uint32_t)(first + taps);
        firsts[i] = (uint32_t)first - axis->begin;
        centre += 2 * whole;
        for (remainder += 2 * rest; remainder >= halves; remainder -= halves) centre++;
    }
    axis->shape = shape;
    axis->taps = (size_t)taps;
    axis->firsts = firsts;
    axis->weights = weights;
    return true;
}

void ftr_axis_trim(resize_axis *axis) {
    ftr_buffer_reset(&axis->memory);
    if (!axis->memory.data) axis->shape = (axis_shape){0};
}
