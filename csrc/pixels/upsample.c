/* Along each halved axis, a pixel takes three quarters of its own sample and a quarter of the next
 * nearest. At an edge, that is its own again. Ties go down and up in turn. */
#include "pixels/upsample.h"

enum { NARROWEST_SMOOTHED = 3 }; /* samples; a narrower plane is only repeated */

static uint32_t samples_in(uint32_t pixels, uint32_t per_sample) {
    return (pixels - 1) / per_sample + 1;
}

static uint32_t next_nearest(uint32_t pixel, uint32_t samples) {
    const uint32_t own = pixel / 2;
    return pixel % 2 ? own + (own + 1 < samples) : own - (own > 0);
}

/* Widens a stretch of pixels to whole samples, and then by the next nearest ones. */
static void to_samples(uint32_t *start, uint32_t *extent, uint32_t pixels, uint32_t per_sample) {
    if (per_sample == 1) return;
    const uint32_t samples = samples_in(pixels, per_sample);
    const uint32_t last = next_nearest((*start + *extent - 1) | 1, samples);
    *start = next_nearest(*start & ~1u, samples);
    *extent = last + 1 - *start;
}

ftr_region ftr_upsampling_needs(const ftr_jpeg *jpeg, ftr_region pixels) {
    to_samples(&pixels.top, &pixels.height, jpeg->height, jpeg->luma_down);
    to_samples(&pixels.left, &pixels.width, jpeg->width, jpeg->luma_across);
    return pixels;
}

static void blend_rows(const uint8_t *near, const uint8_t *far, size_t count, unsigned rounding,
                       uint8_t *restrict out) {
    for (size_t x = 0; x < count; x++) out[x] = (uint8_t)((3 * near[x] + far[x] + rounding) / 4);
}

/* `sums` are four times the samples, and have a neighbour on either side. */
static void double_row(const uint16_t *sums, size_t count, uint16_t even_rounding,
                       uint16_t odd_rounding, uint8_t *restrict out) {
    for (size_t x = 0; x < count; x++) {
        const uint16_t own = (uint16_t)(3 * sums[x + 1]);
        out[2 * x] = (uint8_t)((uint16_t)(own + sums[x] + even_rounding) / 16);
        out[2 * x + 1] = (uint8_t)((uint16_t)(own + sums[x + 2] + odd_rounding) / 16);
    }
}

const uint8_t *ftr_upsample_row(const ftr_jpeg *jpeg, sample_view chroma, uint32_t y,
                                uint32_t left, uint32_t width, uint8_t *scratch) {
    const bool doubles_rows = jpeg->luma_down == 2;
    const uint32_t own = y / jpeg->luma_down;
    const uint32_t other = doubles_rows ? next_nearest(y, samples_in(jpeg->height, 2)) : own;
    const uint8_t *near = chroma.data + (own - chroma.top) * chroma.stride;
    const uint8_t *far = chroma.data + (other - chroma.top) * chroma.stride;
    if (jpeg->luma_across == 1) {
        const size_t at = left - chroma.left;
        if (!doubles_rows) return near + at;
        blend_rows(near + at, far + at, width, 1 + y % 2, scratch);
        return scratch;
    }

    const uint32_t samples = samples_in(jpeg->width, 2);
    if (samples < NARROWEST_SMOOTHED) {
        for (size_t x = 0; x < width; x++) scratch[x] = near[(left + x) / 2 - chroma.left];
        return scratch;
    }
    /* There are at most width / 2 + 1 samples, so each half of the scratch memory has room. */
    const uint32_t last_pixel = (left + width - 1) | 1;
    const size_t at = left / 2 - chroma.left, count = last_pixel / 2 + 1 - left / 2;
    const size_t before = next_nearest(left & ~1u, samples) - chroma.left;
    const size_t after = next_nearest(last_pixel, samples) - chroma.left;
    uint16_t *sums = (uint16_t *)(void *)(scratch + upsampling_bytes(width) / 2);
    sums[0] = (uint16_t)(3 * near[before] + far[before]);
    for (size_t x = 0; x < count; x++) sums[x + 1] = (uint16_t)(3 * near[at + x] + far[at + x]);
    sums[count + 1] = (uint16_t)(3 * near[after] + far[after]);
    double_row(sums, count, doubles_rows ? 8 : 4, doubles_rows ? 7 : 8, scratch);
    return scratch + left % 2;
}
