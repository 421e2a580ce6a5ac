/* No expression here adds to a product, so a fused multiply-add cannot change a result. */
#include "pixels/transform.h"

#include <math.h>

enum {
    /* Sets of EXIF orientations, by what they do in this order. */
    TRANSPOSES = 1 << 5 | 1 << 6 | 1 << 7 | 1 << 8,
    MIRRORS_X = 1 << 2 | 1 << 3 | 1 << 6 | 1 << 7,
    MIRRORS_Y = 1 << 3 | 1 << 4 | 1 << 7 | 1 << 8,
    LAST_ORIENTATION = 8,

    /* A plane is halved while that leaves twice the target, since any closer it shows, and while
     * it is large enough for that to save time. */
    HALVED_REDUCTION = 4,
    HALVED_SAMPLES = 512 * 512,

    TILE_SIDE = 64, /* of the squares in which a picture is turned, to stay in the cache */
};

static const double ROUNDING_SLACK = 1e-6; /* pixels */

static bool is_among(uint32_t orientation, unsigned set) { return set >> orientation & 1; }

ftr_size ftr_oriented(ftr_size size, uint32_t orientation) {
    return is_among(orientation, TRANSPOSES) ? (ftr_size){size.width, size.height} : size;
}

static bool same_size(ftr_size a, ftr_size b) { return a.height == b.height && a.width == b.width; }

static double smaller(double a, double b) { return a < b ? a : b; }

static uint32_t scaled_side(uint32_t side, double scale) {
    long long rounded = llrint(side * scale);
    return rounded < 1 ? 1 : (uint32_t)rounded;
}

ftr_transform ftr_transform_fitting(ftr_size stored, uint32_t orientation, ftr_size target,
                                    ftr_fit fit) {
    const double height = stored.height, width = stored.width;
    if (!target.height) {
        target = ftr_oriented(stored, orientation);
        fit = FTR_FIT_STRETCH;
    }
    const ftr_size inner = ftr_oriented(target, orientation);
    ftr_transform transform = {stored, {0, 0, height, width}, inner, orientation, target, false};
    if (fit == FTR_FIT_CROP) {
        double tall = smaller(height, width * inner.height / inner.width);
        double wide = smaller(width, height * inner.width / inner.height);
        transform.crop = (ftr_crop){(height - tall) / 2, (width - wide) / 2, tall, wide};
    } else if (fit != FTR_FIT_STRETCH) {
        double down = inner.height / height, across = inner.width / width;
        double scale = (down < across) == (fit == FTR_FIT_SHORTER) ? across : down;
        if (fit != FTR_FIT_PAD) scale = smaller(1, scale);
        transform.size =
            (ftr_size){scaled_side(stored.height, scale), scaled_side(stored.width, scale)};
        if (fit != FTR_FIT_PAD) transform.canvas = ftr_oriented(transform.size, orientation);
    }
    return transform;
}

/* False for a NaN too. */
static bool lies_within(double start, double extent, uint32_t side) {
    return side > 0 && start >= 0 && extent > 0 && start + extent <= side + ROUNDING_SLACK;
}

bool ftr_transform_is_valid(const ftr_transform *transform) {
    if (transform->orientation < 1 || transform->orientation > LAST_ORIENTATION) return false;
    const ftr_crop crop = transform->crop;
    const ftr_size size = ftr_oriented(transform->size, transform->orientation);
    return lies_within(crop.top, crop.height, transform->stored.height) &&
           lies_within(crop.left, crop.width, transform->stored.width) && size.height > 0 &&
           size.width > 0 && size.height <= transform->canvas.height &&
           size.width <= transform->canvas.width;
}

bool ftr_transform_moves_objects(const ftr_transform *transform) {
    return transform->orientation != 1 || transform->flip ||
           transform->crop.height != transform->stored.height ||
           transform->crop.width != transform->stored.width ||
           !same_size(transform->size, transform->canvas);
}

bool ftr_transform_changes_nothing(const ftr_transform *transform) {
    return same_size(transform->size, transform->stored) && !ftr_transform_moves_objects(transform);
}

bool ftr_transform_only_cuts(const ftr_transform *transform, ftr_region *region) {
    const ftr_crop crop = transform->crop;
    *region = (ftr_region){(uint32_t)crop.top, (uint32_t)crop.left, transform->size.height,
                           transform->size.width};
    return crop.top == region->top && crop.left == region->left && crop.height == region->height &&
           crop.width == region->width;
}

unsigned ftr_transform_halvings(const ftr_transform *transform, ftr_size pixels) {
    const double height = transform->crop.height / pixels.height;
    const double width = transform->crop.width / pixels.width;
    const double reduction =
        smaller(height / transform->size.height, width / transform->size.width);
    unsigned halvings = 0;
    while (halvings < FTR_MOST_HALVINGS && reduction >= HALVED_REDUCTION << halvings &&
           height * width >= HALVED_SAMPLES << 2 * halvings)
        halvings++;
    return halvings;
}

/* Half of the spare pixels, rounded to even. */
static uint32_t margin(uint32_t spare) { return spare / 2 + (spare % 4 == 3); }

ftr_region ftr_transform_place(const ftr_transform *transform) {
    const ftr_size size = ftr_oriented(transform->size, transform->orientation);
    return (ftr_region){margin(transform->canvas.height - size.height),
                        margin(transform->canvas.width - size.width), size.height, size.width};
}

uint32_t ftr_described_orientation(ftr_size stated, ftr_size stored, uint32_t tag, bool upright) {
    const uint32_t usual = upright ? tag : 1, other = upright ? 1 : tag;
    if (!stated.height || !stated.width || same_size(stated, ftr_oriented(stored, usual)))
        return usual;
    return same_size(stated, ftr_oriented(stored, other)) ? other : 0;
}

static double within_one(double fraction) { return fraction > 0 ? smaller(fraction, 1) : 0; }

ftr_box ftr_box_clipped(ftr_box box) {
    return (ftr_box){{within_one(box.min[0]), within_one(box.min[1])},
                     {within_one(box.max[0]), within_one(box.max[1])}};
}

static ftr_box mirrored(ftr_box box, bool in_y, bool in_x) {
    const ftr_box before = box;
    for (int axis = 0; axis < 2; axis++) {
        if (!(axis ? in_x : in_y)) continue;
        box.min[axis] = 1 - before.max[axis];
        box.max[axis] = 1 - before.min[axis];
    }
    return box;
}

static ftr_box transposed_by(ftr_box box, uint32_t orientation) {
    if (!is_among(orientation, TRANSPOSES)) return box;
    return (ftr_box){{box.min[1], box.min[0]}, {box.max[1], box.max[0]}};
}

static ftr_box mirrored_by(ftr_box box, uint32_t orientation) {
    return mirrored(box, is_among(orientation, MIRRORS_Y), is_among(orientation, MIRRORS_X));
}

ftr_box ftr_box_turned_back(ftr_box box, uint32_t orientation) {
    return transposed_by(mirrored_by(box, orientation), orientation);
}

/* A fraction of one side becomes a fraction of another, on which the first starts at `start`. */
static double rescaled(double fraction, double side, double start, double other_side) {
    return (fraction + start / side) / (other_side / side);
}

static ftr_box rescaled_box(ftr_box box, ftr_crop from, double height, double width) {
    return (ftr_box){{rescaled(box.min[0], from.height, from.top, height),
                      rescaled(box.min[1], from.width, from.left, width)},
                     {rescaled(box.max[0], from.height, from.top, height),
                      rescaled(box.max[1], from.width, from.left, width)}};
}

ftr_box ftr_transform_box(const ftr_transform *transform, ftr_box box) {
    const ftr_crop crop = transform->crop;
    const ftr_size stored = transform->stored, canvas = transform->canvas;
    const ftr_region place = ftr_transform_place(transform);
    const ftr_crop on_crop = {-crop.top, -crop.left, stored.height, stored.width};
    const ftr_crop on_canvas = {place.top, place.left, place.height, place.width};
    box = ftr_box_clipped(rescaled_box(box, on_crop, crop.height, crop.width));
    box = mirrored_by(transposed_by(box, transform->orientation), transform->orientation);
    box = ftr_box_clipped(rescaled_box(box, on_canvas, canvas.height, canvas.width));
    return mirrored(box, false, transform->flip);
}

static inline void scatter(uint8_t *out, ptrdiff_t step, const uint8_t *in, size_t count,
                           size_t pixel_bytes) {
    for (size_t i = 0; i < count; i++)
        memcpy(out + (ptrdiff_t)i * step, in + i * pixel_bytes, pixel_bytes);
}

/* The constant sizes turn each memcpy into a move or two. */
static void scatter_pixels(uint8_t *out, ptrdiff_t step, const uint8_t *in, size_t count,
                           size_t pixel_bytes) {
    if (step == (ptrdiff_t)pixel_bytes) memcpy(out, in, count * pixel_bytes);
    else if (pixel_bytes == 1) scatter(out, step, in, count, 1);
    else if (pixel_bytes == 3) scatter(out, step, in, count, 3);
    else if (pixel_bytes == 4) scatter(out, step, in, count, 4);
    else scatter(out, step, in, count, pixel_bytes);
}

void ftr_transform_turn(const ftr_transform *transform, const uint8_t *pixels, size_t pixel_bytes,
                        uint8_t *canvas) {
    ftr_region place = ftr_transform_place(transform);
    if (transform->flip) place.left = transform->canvas.width - place.width - place.left;

    /* Where the first pixel goes, and how far a step down or across the canvas is. */
    ptrdiff_t across = (ptrdiff_t)pixel_bytes, down = across * transform->canvas.width;
    canvas += place.top * down + place.left * across;
    if (is_among(transform->orientation, MIRRORS_X) != transform->flip) {
        canvas += (place.width - 1) * across;
        across = -across;
    }
    if (is_among(transform->orientation, MIRRORS_Y)) {
        canvas += (place.height - 1) * down;
        down = -down;
    }
    const bool transposes = is_among(transform->orientation, TRANSPOSES);
    const ptrdiff_t next_row = transposes ? across : down, next_pixel = transposes ? down : across;

    const size_t height = transform->size.height, width = transform->size.width;
    const size_t tile_width = transposes ? TILE_SIDE : width;
    for (size_t top = 0; top < height; top += TILE_SIDE) {
        for (size_t x = 0; x < width; x += tile_width) {
            size_t count = width - x < tile_width ? width - x : tile_width;
            for (size_t y = top; y < height && y < top + TILE_SIDE; y++)
                scatter_pixels(canvas + (ptrdiff_t)y * next_row + (ptrdiff_t)x * next_pixel,
                               next_pixel, pixels + (y * width + x) * pixel_bytes, count,
                               pixel_bytes);
        }
    }
}
