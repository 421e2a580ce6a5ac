/* The weights of antialiased Catmull-Rom resizing along one axis: what Pillow calls bicubic. */
#ifndef FTR_PIXELS_WEIGHTS_H
#define FTR_PIXELS_WEIGHTS_H

#include "util/buffer.h"

enum { WEIGHT_BITS = 14, POSITION_BITS = 16 };

/* Which stretch of a line of samples becomes how many. */
typedef struct {
    int64_t start, extent; /* in samples, with POSITION_BITS of fraction */
    uint32_t samples, outputs;
    bool doubled; /* the line is stored at half its size, and first upsampled as libjpeg does */
} axis_shape;

/* Output i is the sum of `taps` stored samples from `begin + firsts[i]` on, under the weights from
 * `weights[i * taps]` on. All of them lie from `begin` up to `end`, and those within the line.
 * The weights add up to 1 << WEIGHT_BITS, and their magnitudes to less than twice that.
 * All zeros at first. */
typedef struct {
    axis_shape shape;
    uint32_t begin, end;
    size_t taps;
    const uint32_t *firsts;
    const int16_t *weights;
    ftr_buffer memory;
} resize_axis;

/* The crop from `start` over `extent` pixels of a line of `pixels`, where a sample stands for
 * 1 << halvings of them. */
axis_shape ftr_axis_shape(double start, double extent, uint32_t pixels, unsigned halvings,
                          uint32_t outputs);

/* The memory that ftr_axis_prepare takes. */
uint64_t ftr_axis_bytes(axis_shape shape);

/* Keeps the weights if the shape is that of the last call. False if memory runs out. */
bool ftr_axis_prepare(resize_axis *axis, axis_shape shape);

/* Gives back the memory that one huge picture made it take. */
void ftr_axis_trim(resize_axis *axis);

#endif
