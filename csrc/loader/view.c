#include "loader/view.h"

#include <math.h>

#include "util/random.h"

enum { ATTEMPTS = 10 };

static const double WIDEST = 4.0 / 3; /* width over height, or height over width */

/* From 0 up to, but without, 1. */
static double uniform(uint64_t *state) { return (double)(ftr_random(state) >> 11) * 0x1p-53; }

static uint32_t up_to(uint32_t most, uint64_t *state) {
    return (uint32_t)(uniform(state) * (most + 1.0));
}

/* Inception's crop, as torchvision draws it. */
static ftr_region random_region(const ftr_view *view, ftr_size stored, uint64_t *state) {
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        const double share =
            view->least_area + (view->most_area - view->least_area) * uniform(state);
        const double area = share * stored.height * stored.width;
        const double aspect = pow(WIDEST, 2 * uniform(state) - 1);
        const double height = rint(sqrt(area / aspect)), width = rint(sqrt(area * aspect));
        if (height < 1 || width < 1 || height > stored.height || width > stored.width) continue;
        const uint32_t top = up_to(stored.height - (uint32_t)height, state);
        const uint32_t left = up_to(stored.width - (uint32_t)width, state);
        return (ftr_region){top, left, (uint32_t)height, (uint32_t)width};
    }
    const uint32_t height = (uint32_t)fmin(stored.height, rint(stored.width * WIDEST));
    const uint32_t width = (uint32_t)fmin(stored.width, rint(stored.height * WIDEST));
    return (ftr_region){(stored.height - height) / 2, (stored.width - width) / 2, height, width};
}

ftr_transform ftr_view_transform(const ftr_view *view, ftr_size stored, uint64_t record) {
    uint64_t state = ftr_scramble(ftr_scramble(ftr_scramble(view->seed) + view->epoch) + record);
    const bool flip = uniform(&state) < 0.5; /* drawn in any case, so that it moves no crop */
    ftr_region region = {0, 0, stored.height, stored.width};
    if (view->most_area > 0) region = random_region(view, stored, &state);

    ftr_transform transform =
        ftr_transform_fitting((ftr_size){region.height, region.width}, 1, view->size, view->fit);
    const ftr_crop crop = transform.crop;
    const double margin = (1 - view->fraction) / 2;
    transform.crop = (ftr_crop){region.top + crop.top + margin * crop.height,
                                region.left + crop.left + margin * crop.width,
                                view->fraction * crop.height, view->fraction * crop.width};
    transform.stored = stored;
    transform.flip = view->flips && flip;
    return transform;
}

/* Multiplying first keeps a crop of whole pixels whole, if one side is a multiple of the other. */
static void scale_crop(double *start, double *extent, uint32_t from, uint32_t to) {
    *start = *start * to / from;
    *extent = fmin(*extent * to / from, to - *start);
}

static uint32_t scaled_side(uint32_t side, uint32_t from, uint32_t to) {
    return (uint32_t)fmax(1, rint((double)side * to / from));
}

ftr_transform ftr_following(const ftr_transform *leader, ftr_size stored, ftr_size canvas) {
    ftr_transform own = *leader;
    own.stored = stored;
    own.canvas = canvas;
    scale_crop(&own.crop.top, &own.crop.height, leader->stored.height, stored.height);
    scale_crop(&own.crop.left, &own.crop.width, leader->stored.width, stored.width);
    own.size.height = scaled_side(leader->size.height, leader->canvas.height, canvas.height);
    own.size.width = scaled_side(leader->size.width, leader->canvas.width, canvas.width);
    return own;
}
