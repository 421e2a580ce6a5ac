/* Resizes 16-bit samples under the weights of 8-bit ones, a row at a time and in plain C. */
#include "pixels/picture.h"

enum { DEEP_OPAQUE = 65535 };

/* The weights' magnitudes add up to less than 2^15, so a sum of 16-bit samples fits. */
static void filter_down(const resizer *state, const uint16_t *pixels, size_t stride, size_t y,
                        int32_t *restrict sums) {
    const ftr_region needed = ftr_resizer_needs(state);
    const size_t channels = state->channels, count = needed.width * channels;
    const int16_t *weights = state->down.weights + y * state->down.taps;
    const uint16_t *in =
        pixels + (needed.top + (size_t)state->down.firsts[y]) * stride + needed.left * channels;
    memset(sums, 0, count * sizeof *sums);
    for (size_t tap = 0; tap < state->down.taps; tap++, in += stride) {
        const int32_t weight = weights[tap];
        if (channels % 2) {
            for (size_t i = 0; i < count; i++) sums[i] += weight * in[i];
            continue;
        }
        /* Colours are weighted by their alpha, so that what is transparent does not bleed. */
        for (size_t at = 0; at < count; at += channels) {
            const size_t last = at + channels - 1;
            const uint32_t alpha = in[last];
            for (size_t i = at; i < last; i++)
                sums[i] += weight * (int32_t)((in[i] * alpha + DEEP_OPAQUE / 2) / DEEP_OPAQUE);
            sums[last] += weight * in[last];
        }
    }
}

static uint16_t level_of(int64_t sum) {
    const int64_t level = sum < 0 ? 0 : (sum + (1 << (2 * WEIGHT_BITS - 1))) >> 2 * WEIGHT_BITS;
    return (uint16_t)(level < DEEP_OPAQUE ? level : DEEP_OPAQUE);
}

static void unpremultiply(uint16_t *pixel, size_t channels) {
    const uint32_t alpha = pixel[channels - 1];
    for (size_t i = 0; i + 1 < channels; i++) {
        const uint32_t level = pixel[i] < alpha ? pixel[i] : alpha;
        pixel[i] = (uint16_t)(alpha ? (level * DEEP_OPAQUE + alpha / 2) / alpha : 0);
    }
}

static void filter_across(const resizer *state, const int32_t *sums, uint16_t *out) {
    const resize_axis *axis = &state->across;
    const size_t channels = state->channels;
    for (size_t x = 0; x < axis->shape.outputs; x++, out += channels) {
        const int16_t *weights = axis->weights + x * axis->taps;
        for (size_t channel = 0; channel < channels; channel++) {
            const int32_t *in = sums + axis->firsts[x] * channels + channel;
            int64_t sum = 0;
            for (size_t tap = 0; tap < axis->taps; tap++)
                sum += (int64_t)weights[tap] * in[tap * channels];
            out[channel] = level_of(sum);
        }
        if (channels % 2 == 0) unpremultiply(out, channels);
    }
}

ftr_status ftr_deep_resize(ftr_workspace *workspace, const uint16_t *pixels, uint32_t channels,
                           const ftr_transform *transform, uint16_t *out) {
    const ftr_status status = ftr_picture_prepare(workspace, channels, 0, transform);
    if (status) return ftr_workspace_done(workspace, status);
    const resizer *state = &workspace->luma;
    const size_t count = (size_t)ftr_resizer_needs(state).width * channels;
    int32_t *sums = ftr_buffer_scratch(&workspace->rows, count * sizeof *sums);
    for (size_t y = 0; sums && y < transform->size.height; y++) {
        filter_down(state, pixels, (size_t)transform->stored.width * channels, y, sums);
        filter_across(state, sums, out + y * transform->size.width * channels);
    }
    return ftr_workspace_done(workspace, sums ? FTR_OK : FTR_NO_MEMORY);
}
