/* Checks a JPEG's scan headers, and lists its scans. */
#include <string.h>

#include "probe/jpeg.h"
#include "probe/jpeg_standard_tables.h"

enum {
    LAST_COEFFICIENT = JPEG_COEFFICIENTS - 1,
    MAX_POINT_TRANSFORM = 13,
    /* Shifted further, an AC value could leave libjpeg's 16 bits, and count as zero there. */
    MAX_LISTED_POINT_TRANSFORM = 6,
    STANDARD_HUFFMAN_SLOTS = 2,
};

static const char bad_scan[] = JPEG_DAMAGE("bad scan header");

/* The coefficients, and the bits of them, that a scan holds. */
typedef struct {
    uint8_t first, last, previous_bit, bit;
} scan_band;

static const scan_band WHOLE_BLOCK = {0, LAST_COEFFICIENT, 0, 0};

static bool is_valid_progression(scan_band band, size_t components) {
    if (band.bit > MAX_POINT_TRANSFORM) return false;
    if (band.previous_bit != 0 && band.bit != band.previous_bit - 1) return false;
    if (band.first == 0) return band.last == 0;
    return band.first <= band.last && band.last <= LAST_COEFFICIENT && components == 1;
}

/* Notes the band in the component. False unless it goes on where the earlier scans stopped. */
static bool follows_on(jpeg_component *component, scan_band band) {
    const uint8_t expected = band.previous_bit ? band.previous_bit + 1 : 0;
    bool follows = !band.first || component->lowest_bits[0];
    /* A band with the DC is the DC alone or the whole block, for which the DC can stand. */
    for (size_t i = band.first; i <= (band.first ? band.last : 0u); i++) {
        follows &= component->lowest_bits[i] == expected;
        component->lowest_bits[i] = band.bit + 1;
    }
    return follows;
}

static const char *find_table(const jpeg_walk *walk, bool is_ac, size_t slot,
                              const uint8_t **table) {
    const jpeg_huffman_slot *slots = is_ac ? walk->ac_tables : walk->dc_tables;
    if (slot < JPEG_TABLE_SLOTS && (*table = slots[slot].counts))
        return slots[slot].is_bad ? JPEG_DAMAGE("bad Huffman table") : NULL;
    /* Only the sequential decoder knows the standard tables. */
    if (walk->progressive || slot >= STANDARD_HUFFMAN_SLOTS)
        return JPEG_DAMAGE("missing Huffman table");
    *table = is_ac ? STANDARD_AC_TABLES[slot] : STANDARD_DC_TABLES[slot];
    return NULL;
}

/* `slots` has the DC table's in its high half, and the AC table's in its low. */
static const char *find_tables(const jpeg_walk *walk, scan_band band, uint8_t slots,
                               ftr_scan_component *component) {
    const bool uses_dc = !band.first && !band.previous_bit;
    const char *damage = uses_dc ? find_table(walk, false, slots >> 4, &component->dc) : NULL;
    return damage || !band.last ? damage : find_table(walk, true, slots & 15, &component->ac);
}

/* The decoder looks for a scan's nth component from the frame's nth onwards,
 * which lets it read frames that give several components one id. */
static size_t find_component(const jpeg_walk *walk, size_t position, uint8_t id) {
    while (position < walk->component_count && walk->components[position].id != id) position++;
    return position;
}

static uint32_t blocks_along(uint32_t pixels, uint32_t sampling, uint32_t most_sampling) {
    return (pixels * sampling - 1) / (JPEG_BLOCK_SIDE * most_sampling) + 1;
}

/* In a scan of one component, each block is an MCU. */
static uint32_t count_mcus(const jpeg_walk *walk, const ftr_scan *scan) {
    const jpeg_component *own = &walk->components[scan->components->index];
    const bool alone = scan->component_count == 1;
    const uint32_t down = alone ? own->vertical_sampling : 1;
    const uint32_t across = alone ? own->horizontal_sampling : 1;
    return blocks_along(walk->image->height, down, walk->most_down) *
           blocks_along(walk->image->width, across, walk->most_across);
}

static const char *read_components(jpeg_walk *walk, scan_band band, const uint8_t *entries) {
    ftr_scan *scan = &walk->scan;
    unsigned seen = 0;
    for (size_t i = 0; i < scan->component_count; i++) {
        const size_t index = find_component(walk, i, entries[2 * i]);
        if (index >= walk->component_count || (seen >> index & 1)) return bad_scan;
        jpeg_component *own = &walk->components[index];
        walk->unlisted |= !follows_on(own, band);
        walk->irregular |= index != i;
        seen |= 1u << index;
        if (own->quantisation_slot >= JPEG_TABLE_SLOTS ||
            !walk->quantisation[own->quantisation_slot]) {
            return JPEG_DAMAGE("missing quantisation table");
        }
        ftr_scan_component *listed = &scan->components[i];
        listed->index = (uint8_t)index;
        listed->blocks =
            scan->component_count == 1 ? 1 : own->horizontal_sampling * own->vertical_sampling;
        const char *damage =
            walk->arithmetic ? NULL : find_tables(walk, band, entries[2 * i + 1], listed);
        if (damage != NULL) return damage;
    }
    const bool fits = ftr_blocks_in_mcu(scan) <= FTR_MOST_BLOCKS_IN_MCU;
    return fits ? NULL : JPEG_DAMAGE("bad sampling factors");
}

const char *ftr_jpeg_read_scan(jpeg_walk *walk, const uint8_t *body, size_t size) {
    if (!walk->has_frame) return JPEG_DAMAGE("no frame header");
    const size_t count = size > 0 ? body[0] : 0;
    if (walk->complete || count < 1 || count > FTR_MOST_COMPONENTS || size != 4 + 2 * count) {
        return bad_scan;
    }
    const bool is_first = !walk->has_scan;
    walk->has_scan = true;
    if (walk->foreign != NULL) return NULL;

    const uint8_t *tail = body + 1 + 2 * count;
    scan_band band = {tail[0], tail[1], tail[2] >> 4, tail[2] & 15};
    if (walk->progressive) {
        if (!is_valid_progression(band, count)) return bad_scan;
        walk->unlisted |= band.bit > MAX_LISTED_POINT_TRANSFORM;
    } else { /* whose decoder goes by whole blocks, whatever the header says */
        walk->irregular |= memcmp(&band, &WHOLE_BLOCK, sizeof band) != 0;
        band = WHOLE_BLOCK;
    }
    walk->scan = (ftr_scan){.data = body + size,
                            .restart_interval = walk->restart_interval,
                            .first = band.first,
                            .last = band.last,
                            .refines = band.previous_bit != 0,
                            .component_count = (uint8_t)count};
    const char *damage = read_components(walk, band, body + 1);
    if (damage != NULL) return damage;
    walk->scan.mcus = count_mcus(walk, &walk->scan);
    walk->complete = is_first && !walk->progressive && count == walk->component_count;
    return NULL;
}

void ftr_jpeg_end_scan(jpeg_walk *walk, const uint8_t *end) {
    ftr_scan *scan = &walk->scan;
    scan->size = (size_t)(end - scan->data);
    /* A Huffman code has a bit at least. A block takes one for its DC, and if sequential one to end
     * it. Arithmetic coding, and runs of empty AC bands, take next to nothing. */
    const size_t bits_a_block = walk->arithmetic || scan->first ? 0 : walk->progressive ? 1 : 2;
    walk->too_short |= scan->mcus * ftr_blocks_in_mcu(scan) * bits_a_block > 8 * scan->size;
    walk->unlisted |= walk->arithmetic || walk->scan_count == FTR_MOST_SCANS;
    if (walk->jpeg && !walk->unlisted) walk->jpeg->scans[walk->scan_count++] = *scan;
    scan->data = NULL;
}
