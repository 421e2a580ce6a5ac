/* Checks a JPEG's frame header and scan headers. */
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
    MAX_BLOCKS_PER_MCU = 10,
    LAST_COEFFICIENT = 63,
    MAX_POINT_TRANSFORM = 13,
    STANDARD_HUFFMAN_SLOTS = 2,
};

static const char bad_frame[] = JPEG_DAMAGE("bad frame header");
static const char bad_scan[] = JPEG_DAMAGE("bad scan header");
static const char bad_sampling[] = JPEG_DAMAGE("bad sampling factors");

/* The coefficients, and the bits of them, that a progressive scan holds. */
typedef struct {
    unsigned first, last, previous_bit, bit;
} scan_band;

static bool is_sampling_factor(unsigned factor) { return factor >= 1 && factor <= MAX_SAMPLING; }

static bool has_fractional_sampling(const jpeg_walk *walk) {
    const jpeg_component *end = walk->components + walk->component_count;
    unsigned widest = 1, tallest = 1;
    for (const jpeg_component *c = walk->components; c < end; c++) {
        if (c->horizontal_sampling > widest) widest = c->horizontal_sampling;
        if (c->vertical_sampling > tallest) tallest = c->vertical_sampling;
    }
    for (const jpeg_component *c = walk->components; c < end; c++) {
        if (widest % c->horizontal_sampling || tallest % c->vertical_sampling) return true;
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
    if (count == 2 || count > JPEG_MAX_COMPONENTS) {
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
    for (size_t i = 0; i < count && i < JPEG_MAX_COMPONENTS; i++) {
        const uint8_t *entry = body + FRAME_HEADER_BYTES + 3 * i;
        uint8_t horizontal = entry[1] >> 4, vertical = entry[1] & 15;
        if (!is_sampling_factor(horizontal) || !is_sampling_factor(vertical)) return bad_sampling;
        walk->components[i] = (jpeg_component){entry[0], horizontal, vertical, entry[2], 0, false};
    }
    walk->foreign = why_frame_is_foreign(walk, lossless, precision);
    return NULL;
}

static bool is_valid_progression(scan_band band, size_t components) {
    if (band.bit > MAX_POINT_TRANSFORM) return false;
    if (band.previous_bit != 0 && band.bit != band.previous_bit - 1) return false;
    if (band.first == 0) return band.last == 0;
    return band.first <= band.last && band.last <= LAST_COEFFICIENT && components == 1;
}

static const char *check_huffman_slot(const jpeg_walk *walk, const jpeg_huffman_slot *tables,
                                      size_t slot) {
    huffman_status status = slot < JPEG_TABLE_SLOTS ? tables[slot].status : HUFFMAN_UNDEFINED;
    if (status == HUFFMAN_GOOD) return NULL;
    if (status == HUFFMAN_BAD) return JPEG_DAMAGE("bad Huffman table");
    /* Motion JPEG frames leave out the standard tables, and the sequential decoder knows them. */
    if (!walk->progressive && slot < STANDARD_HUFFMAN_SLOTS) return NULL;
    return JPEG_DAMAGE("missing Huffman table");
}

static const char *check_huffman_slots(const jpeg_walk *walk, scan_band band, uint8_t slots) {
    bool uses_dc = !walk->progressive || (band.first == 0 && band.previous_bit == 0);
    bool uses_ac = !walk->progressive || band.first != 0;
    const char *damage = uses_dc ? check_huffman_slot(walk, walk->dc_tables, slots >> 4) : NULL;
    if (damage == NULL && uses_ac) damage = check_huffman_slot(walk, walk->ac_tables, slots & 15);
    return damage;
}

/* The decoder looks for a scan's nth component from the frame's nth onwards,
 * which lets it read frames that give several components one id. */
static size_t find_component(const jpeg_walk *walk, size_t position, uint8_t id) {
    while (position < walk->component_count && walk->components[position].id != id) position++;
    return position;
}

const char *ftr_jpeg_read_scan(jpeg_walk *walk, const uint8_t *body, size_t size) {
    if (!walk->has_frame) return JPEG_DAMAGE("no frame header");
    size_t count = size > 0 ? body[0] : 0;
    if (walk->complete || count < 1 || count > JPEG_MAX_COMPONENTS || size != 4 + 2 * count) {
        return bad_scan;
    }
    bool is_first = !walk->has_scan;
    walk->has_scan = true;
    if (walk->foreign != NULL) return NULL;

    const uint8_t *tail = body + 1 + 2 * count;
    scan_band band = {tail[0], tail[1], tail[2] >> 4, tail[2] & 15};
    if (walk->progressive && !is_valid_progression(band, count)) return bad_scan;
    walk->irregular |= band.first || band.last != LAST_COEFFICIENT || band.previous_bit || band.bit;
    walk->scan_start = body + size;

    unsigned blocks = 0, seen = 0;
    for (size_t i = 0; i < count; i++) {
        size_t index = find_component(walk, i, body[1 + 2 * i]);
        if (index >= walk->component_count || (seen >> index & 1)) return bad_scan;
        seen |= 1u << index;
        jpeg_component *component = &walk->components[index];
        component->scanned = true;
        component->huffman_slots = body[2 + 2 * i];
        walk->irregular |= index != i;
        blocks += (unsigned)component->horizontal_sampling * component->vertical_sampling;
        if (component->quantisation_slot >= JPEG_TABLE_SLOTS ||
            !walk->quantisation[component->quantisation_slot]) {
            return JPEG_DAMAGE("missing quantisation table");
        }
        if (walk->arithmetic) continue;
        const char *damage = check_huffman_slots(walk, band, body[2 + 2 * i]);
        if (damage != NULL) return damage;
    }
    if (count > 1 && blocks > MAX_BLOCKS_PER_MCU) return bad_sampling;
    walk->complete = is_first && !walk->progressive && count == walk->component_count;
    return NULL;
}
