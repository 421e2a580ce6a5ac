/* Walks a PNG from chunk to chunk, up to IEND, and refuses what libpng refuses. */
#include <string.h>

#include "probe/internal.h"
#include "util/crc32.h"

#define PNG_DAMAGE(what) "PNG is damaged (" what "); replace it with a good copy"

enum {
    SIGNATURE_BYTES = 8,
    CHUNK_FRAMING_BYTES = 12, /* length, type and checksum */
    HEADER_BYTES = 13,
    ZLIB_HEADER_BYTES = 2,
    LOWER_CASE_FLAG = 0x20,
    MAX_PALETTE_ENTRIES = 256,
    MAX_SIDE = 1000000,
    MAX_DEFLATE_RATIO = 1032,
};

enum { GREY = 0, RGB = 2, INDEXED = 3, GREY_ALPHA = 4, RGBA = 6 };

typedef struct {
    const uint8_t *type, *body;
    size_t size;
} png_chunk;

typedef struct {
    ftr_image *image;
    const char *foreign;
    bool has_header, has_palette, has_exif, has_data, data_ended;
    unsigned colour_type, bit_depth, bits_per_pixel;
    size_t palette_entries;
    uint64_t data_bytes;
    uint8_t zlib_header[ZLIB_HEADER_BYTES];
} png_walk;

static bool is_type(png_chunk chunk, const char *type) { return memcmp(chunk.type, type, 4) == 0; }

static bool is_critical(png_chunk chunk) { return !(chunk.type[0] & LOWER_CASE_FLAG); }

static bool has_valid_type(png_chunk chunk) {
    for (size_t i = 0; i < 4; i++) {
        int letter = chunk.type[i] | LOWER_CASE_FLAG;
        if (letter < 'a' || letter > 'z') return false;
    }
    return true;
}

static bool has_valid_checksum(png_chunk chunk) {
    return ftr_crc32(chunk.type, 4 + chunk.size) == big_endian_32(chunk.body + chunk.size);
}

/* Zero if the colour type is unknown or does not come in that depth. */
static unsigned samples_per_pixel(unsigned colour_type, unsigned depth) {
    bool packed = depth == 1 || depth == 2 || depth == 4, whole = depth == 8 || depth == 16;
    switch (colour_type) {
    case GREY:
        return packed || whole ? 1 : 0;
    case INDEXED:
        return packed || depth == 8 ? 1 : 0;
    case GREY_ALPHA:
        return whole ? 2 : 0;
    case RGB:
        return whole ? 3 : 0;
    case RGBA:
        return whole ? 4 : 0;
    default:
        return 0;
    }
}

static const char *read_header(png_walk *walk, png_chunk chunk) {
    static const char bad_header[] = PNG_DAMAGE("bad header");
    if (walk->has_header || chunk.size != HEADER_BYTES) return bad_header;
    const uint8_t *body = chunk.body;
    uint32_t width = big_endian_32(body), height = big_endian_32(body + 4);
    unsigned depth = body[8], colour_type = body[9];
    unsigned compression = body[10], filter = body[11], interlace = body[12];
    unsigned samples = samples_per_pixel(colour_type, depth);
    if (width == 0 || width > INT32_MAX || height == 0 || height > INT32_MAX) return bad_header;
    if (samples == 0 || compression != 0 || filter != 0 || interlace > 1) return bad_header;

    walk->has_header = true;
    walk->colour_type = colour_type;
    walk->bit_depth = depth;
    walk->bits_per_pixel = samples * depth;
    walk->image->height = height;
    walk->image->width = width;
    walk->image->channels = colour_type == INDEXED ? 3 : samples;
    if (width > MAX_SIDE || height > MAX_SIDE ||
        (uint64_t)width * height >= TENSORFLOW_SIZE_LIMIT) {
        walk->foreign = "PNG has too many pixels for TensorFlow; shrink it";
    }
    return NULL;
}

static const char *read_palette(png_walk *walk, png_chunk chunk) {
    static const char bad_palette[] = PNG_DAMAGE("bad palette");
    if (walk->has_palette) return bad_palette;
    if (walk->has_data) return NULL;
    walk->has_palette = true;
    if (walk->colour_type == GREY || walk->colour_type == GREY_ALPHA) return NULL;
    if (chunk.size == 0) return bad_palette;
    if (walk->colour_type != INDEXED) return NULL;
    size_t entries = chunk.size / 3, reachable = (size_t)1 << walk->bit_depth;
    if (chunk.size % 3 != 0 || entries > MAX_PALETTE_ENTRIES) return bad_palette;
    walk->palette_entries = entries < reachable ? entries : reachable;
    return NULL;
}

static const char *read_data(png_walk *walk, png_chunk chunk) {
    if (walk->colour_type == INDEXED && !walk->has_palette) return PNG_DAMAGE("no palette");
    if (walk->data_ended) return chunk.size == 0 ? NULL : PNG_DAMAGE("picture data is split up");
    walk->has_data = true;
    for (size_t i = 0; i < chunk.size && walk->data_bytes + i < ZLIB_HEADER_BYTES; i++) {
        walk->zlib_header[walk->data_bytes + i] = chunk.body[i];
    }
    walk->data_bytes += chunk.size;
    return NULL;
}

/* libpng drops an ancillary chunk that is misplaced, malformed or fails its checksum. */
static void read_ancillary(png_walk *walk, png_chunk chunk) {
    if (is_type(chunk, "tRNS")) {
        bool fits_palette = chunk.size >= 1 && chunk.size <= walk->palette_entries;
        if (fits_palette && !walk->has_data && has_valid_checksum(chunk)) walk->image->channels = 4;
    } else if (is_type(chunk, "eXIf") && !walk->has_exif && has_valid_checksum(chunk)) {
        walk->has_exif = true;
        walk->image->orientation = ftr_exif_orientation(chunk.body, chunk.size);
    }
}

static bool is_zlib_header(const uint8_t *header) {
    bool is_deflate = (header[0] & 15) == 8, window_fits = header[0] >> 4 <= 7;
    bool needs_dictionary = header[1] & 0x20;
    return is_deflate && window_fits && !needs_dictionary && big_endian_16(header) % 31 == 0;
}

static const char *check_at_end(const png_walk *walk) {
    if (walk->data_bytes == 0) return PNG_DAMAGE("no picture data");
    if (!is_zlib_header(walk->zlib_header)) return PNG_DAMAGE("bad compression header");
    if (walk->foreign != NULL) return NULL;
    uint64_t pixels = (uint64_t)walk->image->width * walk->image->height;
    if (pixels * walk->bits_per_pixel / 8 > walk->data_bytes * MAX_DEFLATE_RATIO) {
        return PNG_DAMAGE("too little picture data");
    }
    return NULL;
}

static const char *read_chunk(png_walk *walk, png_chunk chunk) {
    if (!has_valid_type(chunk)) return PNG_DAMAGE("bad chunk name");
    if (is_critical(chunk) && !has_valid_checksum(chunk)) return PNG_DAMAGE("wrong checksum");
    if (is_type(chunk, "IHDR")) return read_header(walk, chunk);
    if (!walk->has_header) return PNG_DAMAGE("no header");
    if (is_type(chunk, "IDAT")) return read_data(walk, chunk);
    walk->data_ended = walk->has_data;
    if (is_type(chunk, "PLTE")) return read_palette(walk, chunk);
    if (is_type(chunk, "IEND")) return check_at_end(walk);
    if (is_critical(chunk)) return PNG_DAMAGE("unknown critical chunk");
    read_ancillary(walk, chunk);
    return NULL;
}

static const char *walk_chunks(png_walk *walk, const uint8_t *data, size_t size) {
    for (size_t at = SIGNATURE_BYTES; at + CHUNK_FRAMING_BYTES <= size;) {
        png_chunk chunk = {data + at + 4, data + at + 8, big_endian_32(data + at)};
        if (chunk.size > size - at - CHUNK_FRAMING_BYTES) break;
        const char *damage = read_chunk(walk, chunk);
        if (damage != NULL || is_type(chunk, "IEND")) return damage;
        at += CHUNK_FRAMING_BYTES + chunk.size;
    }
    return "PNG is cut short (no end chunk); copy or download it again";
}

probe_findings ftr_probe_png(const uint8_t *data, size_t size, ftr_image *image) {
    png_walk walk = {.image = image};
    const char *damage = walk_chunks(&walk, data, size);
    return (probe_findings){damage, walk.foreign};
}
