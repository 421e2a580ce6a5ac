/* Walks a PNG from chunk to chunk, up to IEND, and refuses what libpng refuses. */
#include <string.h>

#include "png/png.h"
#include "probe/internal.h"
#include "util/crc32.h"

#define PNG_DAMAGE(what) "PNG is damaged (" what "); replace it with a good copy"

enum {
    SIGNATURE_BYTES = 8,
    HEADER_BYTES = 13,
    ANIMATION_HEADER_BYTES = 8,
    ZLIB_HEADER_BYTES = 2,
    LOWER_CASE_FLAG = 0x20,
    MAX_PALETTE_ENTRIES = 256,
    MAX_SIDE = 1000000,
    MAX_DEFLATE_RATIO = 1032,
};

typedef struct {
    const uint8_t *type, *body;
    size_t size;
} png_chunk;

typedef struct {
    ftr_image *image;
    const char *foreign;
    ftr_png png;
    bool trusts_data; /* its checksums are not computed */
    bool has_header, has_palette, has_data, data_ended;
    bool data_is_frame; /* and no mere stand-in for an animation */
    uint32_t frames;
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
    case FTR_PNG_GREY:
        return packed || whole ? 1 : 0;
    case FTR_PNG_INDEXED:
        return packed || depth == 8 ? 1 : 0;
    case FTR_PNG_GREY_ALPHA:
        return whole ? 2 : 0;
    case FTR_PNG_RGB:
        return whole ? 3 : 0;
    case FTR_PNG_RGBA:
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
    walk->png = (ftr_png){.height = height,
                          .width = width,
                          .colour_type = colour_type,
                          .depth = depth,
                          .bits_per_pixel = samples * depth,
                          .interlaced = interlace};
    walk->image->height = height;
    walk->image->width = width;
    walk->image->channels = colour_type == FTR_PNG_INDEXED ? 3 : samples;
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
    const uint32_t colour_type = walk->png.colour_type;
    if (colour_type == FTR_PNG_GREY || colour_type == FTR_PNG_GREY_ALPHA) return NULL;
    if (chunk.size == 0) return bad_palette;
    if (colour_type != FTR_PNG_INDEXED) return NULL;
    size_t entries = chunk.size / 3, reachable = (size_t)1 << walk->png.depth;
    if (chunk.size % 3 != 0 || entries > MAX_PALETTE_ENTRIES) return bad_palette;
    walk->png.palette = (ftr_span){chunk.body, 3 * (entries < reachable ? entries : reachable)};
    return NULL;
}

static const char *read_data(png_walk *walk, png_chunk chunk) {
    ftr_png *png = &walk->png;
    if (png->colour_type == FTR_PNG_INDEXED && !walk->has_palette) return PNG_DAMAGE("no palette");
    if (walk->data_ended) return chunk.size == 0 ? NULL : PNG_DAMAGE("picture data is split up");
    if (!walk->has_data) png->data_chunks.data = chunk.type - 4;
    walk->has_data = true;
    for (size_t i = 0; i < chunk.size && png->stream_size + i < ZLIB_HEADER_BYTES; i++) {
        walk->zlib_header[png->stream_size + i] = chunk.body[i];
    }
    png->data_chunks.size += FTR_PNG_CHUNK_FRAMING + chunk.size;
    png->stream_size += chunk.size;
    return NULL;
}

/* It holds the alphas of a palette's first entries, or the one colour that is clear. */
static bool transparency_fits(const ftr_png *png, size_t size) {
    if (png->colour_type == FTR_PNG_INDEXED) return size >= 1 && size <= png->palette.size / 3;
    return (png->colour_type == FTR_PNG_GREY && size == 2) ||
           (png->colour_type == FTR_PNG_RGB && size == 6);
}

/* libpng drops an ancillary chunk that is misplaced, repeated, malformed or fails its checksum. */
static void read_ancillary(png_walk *walk, png_chunk chunk) {
    ftr_png *png = &walk->png;
    if (is_type(chunk, "eXIf") && !png->exif.data && has_valid_checksum(chunk)) {
        png->exif = (ftr_span){chunk.body, chunk.size};
        walk->image->orientation = ftr_exif_orientation(chunk.body, chunk.size);
    }
    if (walk->has_data) return;
    if (is_type(chunk, "tRNS") && !png->transparency.data && transparency_fits(png, chunk.size) &&
        has_valid_checksum(chunk)) {
        png->transparency = (ftr_span){chunk.body, chunk.size};
        if (png->colour_type == FTR_PNG_INDEXED) walk->image->channels = 4;
        else walk->image->keyed = true;
    } else if (is_type(chunk, "acTL") && chunk.size == ANIMATION_HEADER_BYTES) {
        walk->frames = big_endian_32(chunk.body);
    } else if (is_type(chunk, "fcTL")) {
        walk->data_is_frame = true;
    }
}

static bool is_zlib_header(const uint8_t *header) {
    bool is_deflate = (header[0] & 15) == 8, window_fits = header[0] >> 4 <= 7;
    bool needs_dictionary = header[1] & 0x20;
    return is_deflate && window_fits && !needs_dictionary && big_endian_16(header) % 31 == 0;
}

static const char *check_at_end(const png_walk *walk) {
    if (walk->png.stream_size == 0) return PNG_DAMAGE("no picture data");
    if (!is_zlib_header(walk->zlib_header)) return PNG_DAMAGE("bad compression header");
    if (walk->foreign != NULL) return NULL;
    uint64_t pixels = (uint64_t)walk->image->width * walk->image->height;
    uint64_t most_bytes = (uint64_t)walk->png.stream_size * MAX_DEFLATE_RATIO;
    if (pixels * walk->png.bits_per_pixel / 8 > most_bytes) {
        return PNG_DAMAGE("too little picture data");
    }
    return NULL;
}

static const char *read_chunk(png_walk *walk, png_chunk chunk) {
    if (!has_valid_type(chunk)) return PNG_DAMAGE("bad chunk name");
    const bool is_checked = is_critical(chunk) && !(walk->trusts_data && is_type(chunk, "IDAT"));
    if (is_checked && !has_valid_checksum(chunk)) return PNG_DAMAGE("wrong checksum");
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
    for (size_t at = SIGNATURE_BYTES; at + FTR_PNG_CHUNK_FRAMING <= size;) {
        png_chunk chunk = {data + at + 4, data + at + 8, big_endian_32(data + at)};
        if (chunk.size > size - at - FTR_PNG_CHUNK_FRAMING) break;
        const char *damage = read_chunk(walk, chunk);
        if (damage != NULL || is_type(chunk, "IEND")) return damage;
        at += FTR_PNG_CHUNK_FRAMING + chunk.size;
    }
    return "PNG is cut short (no end chunk); copy or download it again";
}

probe_findings ftr_probe_png(const uint8_t *data, size_t size, ftr_image *image) {
    png_walk walk = {.image = image};
    const char *damage = walk_chunks(&walk, data, size);
    return (probe_findings){damage, walk.foreign};
}

bool ftr_png_describe(const uint8_t *data, size_t size, ftr_png *png) {
    if (size < SIGNATURE_BYTES || memcmp(data, "\x89PNG\r\n\x1a\n", SIGNATURE_BYTES)) return false;
    ftr_image image;
    png_walk walk = {.image = &image, .trusts_data = true};
    if (walk_chunks(&walk, data, size) != NULL) return false;
    *png = walk.png;
    png->animated = walk.frames > (walk.data_is_frame ? 1u : 0u);
    return true;
}
