/* The state of a JPEG walk, and the checks on single segments. The checks follow
 * libjpeg-turbo, TensorFlow's decoder, where it is laxer or stricter than T.81. */
#ifndef FTR_PROBE_JPEG_H
#define FTR_PROBE_JPEG_H

#include "probe/internal.h"

#define JPEG_DAMAGE(what) "JPEG is damaged (" what "); replace it with a good copy"
#define JPEG_FOREIGN(what) "TensorFlow cannot decode " what "; convert it to an ordinary JPEG"

enum {
    JPEG_TEM = 0x01,
    JPEG_SOF0 = 0xc0,
    JPEG_DHT = 0xc4,
    JPEG_JPG = 0xc8,
    JPEG_DAC = 0xcc,
    JPEG_SOF15 = 0xcf,
    JPEG_RST0 = 0xd0,
    JPEG_RST7 = 0xd7,
    JPEG_SOI = 0xd8,
    JPEG_EOI = 0xd9,
    JPEG_SOS = 0xda,
    JPEG_DQT = 0xdb,
    JPEG_DNL = 0xdc,
    JPEG_DRI = 0xdd,
    JPEG_DHP = 0xde,
    JPEG_EXP = 0xdf,
    JPEG_APP0 = 0xe0,
    JPEG_APP1 = 0xe1,
    JPEG_APP2 = 0xe2,
    JPEG_APP14 = 0xee,
    JPEG_APP15 = 0xef,
    JPEG_LS_FRAME = 0xf7,
    JPEG_LS_PARAMETERS = 0xf8,
    JPEG_COM = 0xfe,
};

enum { JPEG_TABLE_SLOTS = 4, JPEG_BLOCK_SIDE = 8, JPEG_COEFFICIENTS = 64 };

/* A bad table does no harm until a scan uses it. */
typedef struct {
    const uint8_t *counts; /* NULL until it is defined */
    bool is_bad;
} jpeg_huffman_slot;

typedef struct {
    uint8_t id, horizontal_sampling, vertical_sampling, quantisation_slot;
    /* For each coefficient, the lowest bit that scans have given it, plus one; 0 before any. */
    uint8_t lowest_bits[JPEG_COEFFICIENTS];
} jpeg_component;

typedef struct {
    ftr_image *image;
    ftr_jpeg *jpeg;      /* or NULL */
    const char *foreign; /* once set, scan headers go unchecked */
    bool has_frame, has_scan, has_exif, has_line_count;
    bool progressive, arithmetic, hierarchical;
    bool complete; /* one sequential scan held the whole picture */
    bool too_short; /* a scan has fewer bits than its blocks need */
    size_t component_count;
    uint32_t most_across, most_down; /* the largest sampling factors */
    jpeg_component components[FTR_MOST_COMPONENTS];
    const uint8_t *quantisation[JPEG_TABLE_SLOTS]; /* from the byte that names the slot */
    jpeg_huffman_slot dc_tables[JPEG_TABLE_SLOTS], ac_tables[JPEG_TABLE_SLOTS];
    uint32_t restart_interval;
    ftr_scan scan; /* the one whose end is being looked for, if it has `data` */
    size_t scan_count;
    bool unlisted; /* the scans are for libjpeg to check */

    /* These matter only to whether the JPEG is ordinary. */
    bool irregular; /* something that decoders put up with, but not all in the same way */
    bool has_jfif, has_adobe;
    uint8_t adobe_transform;
    unsigned profile_parts, profile_parts_seen; /* of an ICC profile */
} jpeg_walk;

/* Each takes the body of a segment: what follows its length field. */
const char *ftr_jpeg_read_frame(jpeg_walk *walk, uint8_t marker, const uint8_t *body, size_t size);
const char *ftr_jpeg_read_scan(jpeg_walk *walk, const uint8_t *body, size_t size);
const char *ftr_jpeg_read_quantisation(jpeg_walk *walk, const uint8_t *body, size_t size);
const char *ftr_jpeg_read_huffman(jpeg_walk *walk, const uint8_t *body, size_t size);
const char *ftr_jpeg_read_conditioning(const uint8_t *body, size_t size);
void ftr_jpeg_read_jfif(jpeg_walk *walk, const uint8_t *body, size_t size);
void ftr_jpeg_read_profile(jpeg_walk *walk, const uint8_t *body, size_t size);
void ftr_jpeg_read_adobe(jpeg_walk *walk, const uint8_t *body, size_t size);

/* `end` is the first marker after the header that ftr_jpeg_read_scan has read. */
void ftr_jpeg_end_scan(jpeg_walk *walk, const uint8_t *end);

/* After a walk that found the file sound. */
void ftr_jpeg_describe(const jpeg_walk *walk, ftr_jpeg *jpeg);

#endif
