/* Walks a JPEG from marker to marker, up to its first end marker. */
#include "probe/jpeg.h"

#include <string.h>

static const char cut_short[] = "JPEG is cut short (no end marker); copy or download it again";
static const char stray_marker[] = JPEG_DAMAGE("stray marker in the picture data");
static const char unknown_marker[] = JPEG_DAMAGE("unknown marker");

static bool is_frame(uint8_t marker) {
    return marker >= JPEG_SOF0 && marker <= JPEG_SOF15 && marker != JPEG_DHT &&
           marker != JPEG_JPG && marker != JPEG_DAC;
}

static bool is_metadata(uint8_t marker) {
    return (marker >= JPEG_APP0 && marker <= JPEG_APP15) || marker == JPEG_COM;
}

static bool starts_segment(uint8_t marker) {
    return (marker >= JPEG_SOF0 && marker <= JPEG_SOF15 && marker != JPEG_JPG) ||
           (marker >= JPEG_SOS && marker <= JPEG_EXP) || is_metadata(marker);
}

static void read_exif(jpeg_walk *walk, const uint8_t *body, size_t size) {
    if (walk->has_exif || walk->has_scan || size < 5 || memcmp(body, "Exif\0", 5) != 0) return;
    walk->has_exif = true;
    walk->image->orientation = ftr_exif_orientation(body, size);
}

static const char *read_segment(jpeg_walk *walk, uint8_t marker, const uint8_t *body, size_t size) {
    switch (marker) {
    case JPEG_SOS:
        return ftr_jpeg_read_scan(walk, body, size);
    case JPEG_DQT:
        return ftr_jpeg_read_quantisation(walk, body, size);
    case JPEG_DHT:
        return ftr_jpeg_read_huffman(walk, body, size);
    case JPEG_DAC:
        return ftr_jpeg_read_conditioning(body, size);
    case JPEG_DRI:
        if (size != 2) return JPEG_DAMAGE("bad restart interval");
        walk->restart_interval = big_endian_16(body);
        return NULL;
    case JPEG_DNL:
        walk->has_line_count = true;
        return NULL;
    case JPEG_DHP:
        return walk->has_frame ? unknown_marker : ftr_jpeg_read_frame(walk, marker, body, size);
    case JPEG_EXP:
        return walk->hierarchical ? NULL : unknown_marker;
    case JPEG_APP0:
        ftr_jpeg_read_jfif(walk, body, size);
        return NULL;
    case JPEG_APP2:
        ftr_jpeg_read_profile(walk, body, size);
        return NULL;
    case JPEG_APP14:
        ftr_jpeg_read_adobe(walk, body, size);
        return NULL;
    case JPEG_APP1:
        read_exif(walk, body, size);
        return NULL;
    default:
        return is_frame(marker) ? ftr_jpeg_read_frame(walk, marker, body, size) : NULL;
    }
}

static const char *check_at_end(const jpeg_walk *walk) {
    if (!walk->has_scan) return JPEG_DAMAGE("no picture data");
    if (walk->image->height == 0 && !walk->has_line_count) return JPEG_DAMAGE("height of zero");
    if (walk->foreign != NULL) return NULL;
    for (size_t i = 0; i < walk->component_count; i++) {
        if (!walk->components[i].lowest_bits[0])
            return JPEG_DAMAGE("a colour component has no data");
    }
    return walk->too_short ? JPEG_DAMAGE("too little picture data for its size") : NULL;
}

static const char *walk_markers(jpeg_walk *walk, const uint8_t *data, size_t size) {
    /* Segments may follow a complete picture, but only back to back up to the end
     * marker. Anything else there is picture data that a false marker interrupted. */
    bool in_trailer = false;
    for (size_t at = 2; at + 2 <= size;) {
        if (in_trailer && data[at] != 0xff) return stray_marker;
        /* The search is for picture data and junk; most segments follow each other directly. */
        if (data[at] != 0xff || !starts_segment(data[at + 1])) {
            walk->irregular |= !walk->has_scan;
            at += ftr_jpeg_find_marker(data + at, size - at);
            if (at == size) break;
        }
        uint8_t marker = data[at + 1];
        if (walk->scan.data) ftr_jpeg_end_scan(walk, data + at);
        at += 2;
        if (marker == JPEG_EOI) return check_at_end(walk);
        in_trailer = walk->complete;
        walk->irregular |= in_trailer;
        if (marker == JPEG_TEM) continue;
        if (!walk->has_frame && (marker == JPEG_LS_FRAME || marker == JPEG_LS_PARAMETERS)) {
            /* Its picture data is stuffed by other rules, so the walk ends here. */
            walk->foreign = JPEG_FOREIGN("JPEG-LS");
            return NULL;
        }
        if (!starts_segment(marker)) return walk->has_scan ? stray_marker : unknown_marker;

        if (size - at < 2) break;
        size_t length = big_endian_16(data + at);
        if (length > size - at) break;
        if (length < 2) {
            if (!is_metadata(marker)) return JPEG_DAMAGE("bad segment length");
            length = 2;
            walk->irregular = true;
        }
        const char *damage = read_segment(walk, marker, data + at + 2, length - 2);
        if (damage != NULL) return in_trailer ? stray_marker : damage;
        at += length;
    }
    return cut_short;
}

probe_findings ftr_probe_jpeg(const uint8_t *data, size_t size, ftr_image *image, ftr_jpeg *jpeg) {
    jpeg_walk walk = {.image = image, .jpeg = jpeg};
    const char *damage = walk_markers(&walk, data, size);
    if (jpeg && !damage && !walk.foreign) ftr_jpeg_describe(&walk, jpeg);
    return (probe_findings){damage, walk.foreign};
}
