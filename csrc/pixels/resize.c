#include "pixels/resize.h"

/* No JPEG reaches these, only a picture with a side of far more than 65,500 pixels. */
static const uint64_t MOST_SCRATCH_BYTES = (uint64_t)256 << 20;
static const uint64_t MOST_SAMPLES_BETWEEN_PASSES = (uint64_t)1 << 34;

/* A strip after the first pass, then transposed, and then after the second pass. */
static uint64_t strips_bytes(uint64_t in_width, uint64_t out_width) {
    return LANES * (2 * (in_width + LANES) + out_width + LANES);
}

ftr_status ftr_resizer_prepare(resizer *state, axis_shape down, axis_shape across,
                               size_t channels) {
    const uint64_t in_width = (uint64_t)across.samples * channels;
    const uint64_t strips = strips_bytes(in_width, (uint64_t)across.outputs * channels);
    if (strips + ftr_axis_bytes(down) + ftr_axis_bytes(across) > MOST_SCRATCH_BYTES ||
        in_width * down.outputs > MOST_SAMPLES_BETWEEN_PASSES)
        return FTR_TOO_LARGE;
    state->channels = channels;
    const bool ready = ftr_axis_prepare(&state->down, down) &&
                       ftr_axis_prepare(&state->across, across) &&
                       ftr_buffer_scratch(&state->strips, strips + CACHE_LINE_BYTES);
    return ready ? FTR_OK : FTR_NO_MEMORY;
}

ftr_region ftr_resizer_needs(const resizer *state) {
    const resize_axis *down = &state->down, *across = &state->across;
    return (ftr_region){down->begin, across->begin, down->end - down->begin,
                        across->end - across->begin};
}

/* The transposes also move the padding of the strips, whose bytes never reach a pixel. */
void ftr_resize_strip(const resizer *state, sample_view source, size_t top, size_t rows,
                      uint8_t *out) {
    const ftr_region needed = ftr_resizer_needs(state);
    const size_t in_width = needed.width * state->channels, in_stride = in_whole_lanes(in_width);
    const size_t out_stride = strip_stride(state), column_bytes = LANES * state->channels;
    uint8_t *shortened = at_cache_line(state->strips.data);
    uint8_t *columns = shortened + LANES * in_stride, *resized = columns + LANES * in_stride;

    const uint8_t *in = sample_at(source, needed.top, needed.left, state->channels);
    ftr_kernels->filter(&state->down, top, top + rows, in, source.stride, in_width, shortened,
                        in_stride);
    ftr_kernels->transpose(shortened, in_stride, LANES, in_stride, columns, LANES);
    ftr_kernels->filter(&state->across, 0, state->across.shape.outputs, columns, column_bytes,
                        column_bytes, resized, column_bytes);
    ftr_kernels->transpose(resized, LANES, out_stride, LANES, out, out_stride);
}

void ftr_resizer_trim(resizer *state) {
    ftr_axis_trim(&state->down);
    ftr_axis_trim(&state->across);
    ftr_buffer_reset(&state->strips);
}

void ftr_resizer_free(resizer *state) {
    ftr_buffer_free(&state->down.memory);
    ftr_buffer_free(&state->across.memory);
    ftr_buffer_free(&state->strips);
}
