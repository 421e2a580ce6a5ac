#include "pixels/clipping.h"

#include "pixels/colour.h"

enum {
    MOST_POINTS = 1024,
    SAMPLES_PER_POINT = 16, /* so that the look costs a small picture little too */
    /* The mean square of what clipping takes from a level. Only a part of it is left after
     * resizing, and at this bound photographs stay within about 42 dB of the exact result. */
    MOST_CLIPPED = 12,
};

/* Steps through the unit square, as fractions of 2^32, whose multiples spread evenly over it and
 * fall in with no grid: the reciprocals of the plastic number and of its square. */
static const uint32_t STEP_DOWN = 3242174889u, STEP_ACROSS = 2447445414u;

static uint32_t within(uint32_t value, uint32_t start, uint32_t extent) {
    return value < start ? start : value - start < extent ? value : start + extent - 1;
}

static uint32_t part_of(uint32_t extent, uint32_t fraction) {
    return (uint32_t)((uint64_t)extent * fraction >> 32);
}

bool ftr_colours_clip(const ftr_jpeg *jpeg, const plane *planes) {
    const ftr_region luma = planes[0].needed, chroma = planes[1].needed;
    const unsigned to_pixels = planes[0].halvings;
    const unsigned down = planes[1].halvings + jpeg->luma_down - 1;
    const unsigned across = planes[1].halvings + jpeg->luma_across - 1;
    const uint64_t wanted = (uint64_t)luma.height * luma.width / SAMPLES_PER_POINT + 1;
    const uint32_t points = wanted < MOST_POINTS ? (uint32_t)wanted : MOST_POINTS;
    uint32_t squares = 0; /* each below 256 * 256 */
    for (uint32_t point = 1; point <= points; point++) {
        const uint32_t y = luma.top + part_of(luma.height, point * STEP_DOWN);
        const uint32_t x = luma.left + part_of(luma.width, point * STEP_ACROSS);
        const uint32_t chroma_y = within(y << to_pixels >> down, chroma.top, chroma.height);
        const uint32_t chroma_x = within(x << to_pixels >> across, chroma.left, chroma.width);
        int32_t rgb[3];
        unclipped_rgb(*sample_at(planes[0].view, y, x, 1),
                      *sample_at(planes[1].view, chroma_y, chroma_x, 1),
                      *sample_at(planes[2].view, chroma_y, chroma_x, 1), rgb);
        for (size_t i = 0; i < 3; i++) {
            const int32_t clipped = rgb[i] - clamped_sample((int16_t)rgb[i]);
            squares += (uint32_t)(clipped * clipped);
        }
    }
    return squares > MOST_CLIPPED * 3 * points;
}
