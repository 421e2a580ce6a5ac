/* What the fuzzers of the decoder and of the resizer share. */
#ifndef FTR_TESTS_FUZZ_PIXELS_H
#define FTR_TESTS_FUZZ_PIXELS_H

#include "fuzz.h"

#include "pixels/pixels.h"

/* A number below `limit`, from the last unread bytes of the input. */
static inline uint32_t take(ftr_span *input, uint64_t limit) {
    uint64_t value = 0;
    for (uint64_t range = 1; range < limit && input->size; range <<= 8)
        value = value << 8 | input->data[--input->size];
    return (uint32_t)(value % limit);
}

static inline void take_stretch(ftr_span *input, uint32_t side, double *start, double *extent) {
    *start = side * (take(input, 1 << 16) / 65536.0);
    *extent = (side - *start) * (1 - take(input, 1 << 16) / 65536.0);
}

static inline ftr_region take_region(ftr_span *input, ftr_size size) {
    ftr_region region;
    region.top = take(input, size.height);
    region.left = take(input, size.width);
    region.height = 1 + take(input, size.height - region.top);
    region.width = 1 + take(input, size.width - region.left);
    return region;
}

static inline ftr_transform cutting(ftr_size stored, ftr_region region) {
    const ftr_size size = {region.height, region.width};
    return (ftr_transform){
        stored, {region.top, region.left, size.height, size.width}, size, 1, size, false};
}

static inline ftr_transform take_transform(ftr_span *input, ftr_size stored) {
    ftr_size target;
    target.height = take(input, 80);
    target.width = 1 + take(input, 80);
    const uint32_t orientation = 1 + take(input, 8), crops = take(input, 3);
    ftr_transform transform =
        ftr_transform_fitting(stored, orientation, target, (ftr_fit)take(input, 5));
    CHECK(ftr_transform_is_valid(&transform));
    if (crops == 1) {
        take_stretch(input, stored.height, &transform.crop.top, &transform.crop.height);
        take_stretch(input, stored.width, &transform.crop.left, &transform.crop.width);
    } else if (crops == 2) {
        transform = cutting(stored, take_region(input, stored));
    }
    transform.flip = take(input, 2);
    CHECK(ftr_transform_is_valid(&transform));
    return transform;
}

static inline size_t canvas_bytes(const ftr_transform *transform, size_t channels) {
    return (size_t)transform->canvas.height * transform->canvas.width * channels;
}

/* Of exactly the canvas's size, and filled so that two differ wherever one was not written. */
static inline uint8_t *new_canvas(const ftr_transform *transform, size_t channels) {
    static uint8_t filling;
    uint8_t *canvas = malloc(canvas_bytes(transform, channels));
    CHECK(canvas != NULL);
    return memset(canvas, ++filling, canvas_bytes(transform, channels));
}

/* Selects the fastest kernels, with a workspace that holds what earlier inputs left in it. */
static inline ftr_workspace *used_workspace(void) {
    static ftr_workspace *workspace;
    CHECK(ftr_pixels_select(NULL) && (workspace || (workspace = ftr_workspace_new())));
    return workspace;
}

/* Selects the portable kernels, with a new workspace for the caller to free. */
static inline ftr_workspace *fresh_workspace(void) {
    ftr_workspace *workspace = ftr_workspace_new();
    CHECK(workspace && ftr_pixels_select("portable"));
    return workspace;
}

#endif
