/* Checks a JPEG's frame header. */
#include "probe/jpeg.h"

enum {
    /* The low bits of a frame marker. */
    PROCESS_MASK = 3,
    PROCESS_PROGRESSIVE = 2,
    PROCESS_LOSSLESS = 3,
    DIFFERENTIAL_FLAG = 4,
    ARITHMETIC_FLAG = 8,

    FRAME_HEADER_BYTES = 6,
    MAX_SIDE = 65500,
    MAX_SAMPLING = 4,
};

static const char bad_frame[] = JPEG_DAMAGE("bad frame header");

static bool is_sampling_factor(unsigned factor) { return factor >= 1 && factor <= MAX_SAMPLING; }

static bool has_fractional_sampling(const jpeg_walk *walk) {
    const jpeg_component *end = walk->components + walk->component_count;
    for (const jpeg_component *c = walk->components; c < end; c++) {
        if (walk->most_across % c->horizontal_sampling || walk->most_down % c->vertical_sampling)
            return true;
    }
    return false;
}

static const char *why_frame_is_foreign(const jpeg_walk *walk, bool lossless, unsigned precision) {
    const ftr_image *image = walk->image;
    size_t count = walk->component_count;
    if (walk->hierarchical) return JPEG_FOREIGN("a hierarchical JPEG");
    if (lossless) return JPEG_FOREIGN("a lossless JPEG");
    if (precision != 8) return JPEG_FOREIGN("a 12-bit JPEG");
    if (image->height == 0) return JPEG_FOREIGN("a JPEG whose height follows its data");
    if (count == 2 || count > FTR_MOST_COMPONENTS) {
        return JPEG_FOREIGN("a JPEG that is not grey, colour or CMYK");
    }
    if (image->height > MAX_SIDE || image->width > MAX_SIDE ||
        (uint64_t)image->height * image->width * count >= TENSORFLOW_SIZE_LIMIT) {
        return "JPEG has too many pixels for TensorFlow; shrink it";
    }
    if (has_fractional_sampling(walk)) return JPEG_FOREIGN("a JPEG with fractional sampling");
    return NULL;
}

const char *ftr_jpeg_read_frame(jpeg_walk *walk, uint8_t marker, const uint8_t *body, size_t size) {
    if (walk->hierarchical) return NULL;
    if (walk->has_frame) return JPEG_DAMAGE("two frame headers");
    if (size < FRAME_HEADER_BYTES) return bad_frame;
    unsigned precision = body[0];
    uint32_t height = big_endian_16(body + 1), width = big_endian_16(body + 3), count = body[5];
    if (width == 0 || count == 0 || size != FRAME_HEADER_BYTES + 3 * count) return bad_frame;

    walk->has_frame = true;
    walk->hierarchical = marker == JPEG_DHP;
    walk->progressive = (marker & PROCESS_MASK) == PROCESS_PROGRESSIVE;
    walk->arithmetic = (marker & ARITHMETIC_FLAG) != 0;
    walk->component_count = count;
    walk->image->height = height;
    walk->image->width = width;
    walk->image->cmyk = count == 4;
    walk->image->channels = count == 4 ? 3 : count;

    bool lossless = (marker & PROCESS_MASK) == PROCESS_LOSSLESS;
    if (!walk->hierarchical) {
        if (marker & DIFFERENTIAL_FLAG) return bad_frame;
        if (!lossless && precision != 8 && precision != 12) return bad_frame;
    }
    for (size_t i = 0; i < count && i < FTR_MOST_COMPONENTS; i++) {
        const uint8_t *entry = body + FRAME_HEADER_BYTES + 3 * i;
        uint8_t horizontal = entry[1] >> 4, vertical = entry[1] & 15;
        if (!is_sampling_factor(horizontal) || !is_sampling_factor(vertical))
            return JPEG_DAMAGE("bad sampling factors");
        walk->components[i] = (jpeg_component){entry[0], horizontal, vertical, entry[2], {0}};
        if (horizontal > walk->most_across) walk->most_across = horizontal;
        if (vertical > walk->most_down) walk->most_down = vertical;
    }
    walk->foreign = why_frame_is_foreign(walk, lossless, precision);
    return NULL;
}
