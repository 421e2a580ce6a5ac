/* Tells whether a JPEG is ordinary, and if so gathers what decoding it takes. */
#include <string.h>

#include "probe/jpeg.h"

enum {
    JFIF_BYTES = 14,
    JFIF_MAJOR_VERSION_AT = 5,
    PROFILE_NUMBER_AT = 12, /* of this part, from 1, and then of all parts */
    PROFILE_DATA_AT = 14,
    ADOBE_BYTES = 12,
    ADOBE_TRANSFORM_AT = 11,
    ADOBE_YCBCR = 1,
    MAX_LUMA_SAMPLING = 2,
};

void ftr_jpeg_read_jfif(jpeg_walk *walk, const uint8_t *body, size_t size) {
    if (size < JFIF_BYTES || memcmp(body, "JFIF\0", 5) != 0) return;
    walk->has_jfif = true;
    walk->irregular |= body[JFIF_MAJOR_VERSION_AT] != 1;
}

void ftr_jpeg_read_profile(jpeg_walk *walk, const uint8_t *body, size_t size) {
    if (size < PROFILE_DATA_AT || memcmp(body, "ICC_PROFILE", PROFILE_NUMBER_AT) != 0) return;
    if (!walk->profile_parts_seen++) walk->profile_parts = body[PROFILE_NUMBER_AT + 1];
    walk->irregular |= size == PROFILE_DATA_AT ||
                       body[PROFILE_NUMBER_AT] != walk->profile_parts_seen ||
                       body[PROFILE_NUMBER_AT + 1] != walk->profile_parts;
}

void ftr_jpeg_read_adobe(jpeg_walk *walk, const uint8_t *body, size_t size) {
    if (size < ADOBE_BYTES || memcmp(body, "Adobe", 5) != 0) return;
    walk->has_adobe = true;
    walk->adobe_transform = body[ADOBE_TRANSFORM_AT];
}

/* By the signs that libjpeg goes by, in its order. */
static bool is_ycbcr(const jpeg_walk *walk) {
    const jpeg_component *c = walk->components;
    if (walk->has_jfif) return true;
    if (walk->has_adobe) return walk->adobe_transform == ADOBE_YCBCR;
    return !(c[0].id == 'R' && c[1].id == 'G' && c[2].id == 'B');
}

static bool is_sampled_up_to(const jpeg_component *component, unsigned most) {
    return component->horizontal_sampling <= most && component->vertical_sampling <= most;
}

static bool has_ordinary_colour(const jpeg_walk *walk) {
    const jpeg_component *c = walk->components;
    return walk->component_count == 3 && is_ycbcr(walk) && is_sampled_up_to(c, MAX_LUMA_SAMPLING) &&
           is_sampled_up_to(c + 1, 1) && is_sampled_up_to(c + 2, 1);
}

void ftr_jpeg_describe(const jpeg_walk *walk, ftr_jpeg *jpeg) {
    const bool grey = walk->component_count == 1;
    const bool regular =
        !walk->unlisted && !walk->irregular && walk->profile_parts_seen == walk->profile_parts;
    jpeg->scan_count = walk->unlisted ? 0 : walk->scan_count;
    jpeg->progressive = walk->progressive;
    jpeg->ordinary = regular && walk->complete && (grey || has_ordinary_colour(walk));
    if (!jpeg->ordinary) return;

    /* Since nothing follows the scan, the slots still hold the tables that it was checked with. */
    for (size_t i = 0; i < walk->component_count; i++) {
        const uint8_t *table = walk->quantisation[walk->components[i].quantisation_slot];
        jpeg->quantisation[i] = (ftr_quantisation){table + 1, table[0] >> 4 != 0};
    }
    jpeg->height = walk->image->height;
    jpeg->width = walk->image->width;
    jpeg->components = (uint32_t)walk->component_count;
    jpeg->luma_down = grey ? 1 : walk->most_down;
    jpeg->luma_across = grey ? 1 : walk->most_across;
    jpeg->mcus_down = (jpeg->height - 1) / (JPEG_BLOCK_SIDE * jpeg->luma_down) + 1;
    jpeg->mcus_across = (jpeg->width - 1) / (JPEG_BLOCK_SIDE * jpeg->luma_across) + 1;
}
