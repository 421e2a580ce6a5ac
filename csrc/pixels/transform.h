/* Where each pixel of a picture goes when it is cropped, resized, turned, padded and flipped. */
#ifndef FTR_PIXELS_TRANSFORM_H
#define FTR_PIXELS_TRANSFORM_H

#include "util/buffer.h"

typedef struct {
    uint32_t height, width;
} ftr_size;

typedef struct {
    uint32_t top, left, height, width;
} ftr_region;

/* In stored pixels, which it may cut through. */
typedef struct {
    double top, left, height, width;
} ftr_crop;

/* The `crop` of a picture of the `stored` size is resized to `size`, both in the stored axes. That
 * is turned by the EXIF `orientation`, centred on the `canvas`, and with `flip` mirrored. */
typedef struct {
    ftr_size stored;
    ftr_crop crop;
    ftr_size size;
    uint32_t orientation;
    ftr_size canvas;
    bool flip;
} ftr_transform;

typedef enum {
    FTR_FIT_STRETCH,
    FTR_FIT_CROP,
    FTR_FIT_PAD,
    FTR_FIT_SHORTER,
    FTR_FIT_LONGER,
} ftr_fit;

enum { FTR_MOST_HALVINGS = 3 };

/* `target` is in the axes of the picture once it is turned. With a height of 0, the size stays. */
ftr_transform ftr_transform_fitting(ftr_size stored, uint32_t orientation, ftr_size target,
                                    ftr_fit fit);

/* Whether the crop lies within the picture and the result within the canvas. The result of
 * ftr_transform_fitting is valid, and every other function relies on that. */
bool ftr_transform_is_valid(const ftr_transform *transform);

/* Whether a place that is given as fractions of the picture's sides changes. */
bool ftr_transform_moves_objects(const ftr_transform *transform);

bool ftr_transform_changes_nothing(const ftr_transform *transform);

/* Whether the crop is of whole pixels that keep their size. If so, it sets `region` to them. */
bool ftr_transform_only_cuts(const ftr_transform *transform, ftr_region *region);

/* How often a plane with one sample to `pixels` can be halved before it is resized, unnoticed. */
unsigned ftr_transform_halvings(const ftr_transform *transform, ftr_size pixels);

/* The part of the canvas that the picture takes, before any flip. */
ftr_region ftr_transform_place(const ftr_transform *transform);

/* Copies dense pixels of the transform's `size` to their places on a dense canvas, and leaves its
 * padding as it is. */
void ftr_transform_turn(const ftr_transform *transform, const uint8_t *pixels, size_t pixel_bytes,
                        uint8_t *canvas);

#endif
