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

/* Each corner is y and x, as a rule in fractions of a picture's sides. */
typedef struct {
    double min[2], max[2];
} ftr_box;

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

/* The sides once a picture is turned, or the other way round. */
ftr_size ftr_oriented(ftr_size size, uint32_t orientation);

/* Whether annotations describe a picture as it is stored, which gives 1, or turned by its `tag`,
 * which gives that. Their `stated` size decides if it can, and else `upright` does. The result is
 * 0 if that size fits neither. A stated side of 0 says nothing. */
uint32_t ftr_described_orientation(ftr_size stated, ftr_size stored, uint32_t tag, bool upright);

ftr_box ftr_box_clipped(ftr_box box);

/* From a picture that has been turned by this orientation to the stored one. */
ftr_box ftr_box_turned_back(ftr_box box, uint32_t orientation);

/* From the stored picture to the canvas. A box outside the crop becomes empty. */
ftr_box ftr_transform_box(const ftr_transform *transform, ftr_box box);

#endif
