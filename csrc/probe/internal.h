/* What the parts of the image probe share. A check that returns `const char *`
 * gives NULL for success, or else the reason for the user. */
#ifndef FTR_PROBE_INTERNAL_H
#define FTR_PROBE_INTERNAL_H

#include "probe/probe.h"

/* TensorFlow refuses this many samples of a JPEG, or pixels of a PNG. */
#define TENSORFLOW_SIZE_LIMIT ((uint64_t)1 << 29)

/* Why a file is not sound. Damage outranks being foreign. */
typedef struct {
    const char *damage, *foreign;
} probe_findings;

/* These take a file that starts with the format's signature, or with as much of
 * it as fits, and fill in the shape and the orientation of `image`. */
probe_findings ftr_probe_jpeg(const uint8_t *data, size_t size, ftr_image *image, ftr_jpeg *jpeg);
probe_findings ftr_probe_png(const uint8_t *data, size_t size, ftr_image *image);

/* The offset of the first FF that is followed by a byte other than 00 (stuffing),
 * FF (fill) or a restart marker; `size` if there is none. */
size_t ftr_jpeg_find_marker(const uint8_t *data, size_t size);

/* The orientation in an EXIF block, with or without its "Exif" prefix; 1 if it has none. */
uint32_t ftr_exif_orientation(const uint8_t *data, size_t size);

static inline uint32_t big_endian_16(const uint8_t *bytes) {
    return (uint32_t)bytes[0] << 8 | bytes[1];
}

static inline uint32_t big_endian_32(const uint8_t *bytes) {
    return big_endian_16(bytes) << 16 | big_endian_16(bytes + 2);
}

#endif
