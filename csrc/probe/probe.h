/* Tells, without decoding, whether TensorFlow can decode a JPEG or PNG. */
#ifndef FTR_PROBE_H
#define FTR_PROBE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum { FTR_FORMAT_OTHER, FTR_FORMAT_JPEG, FTR_FORMAT_PNG, FTR_FORMAT_RAW } ftr_format;

typedef enum {
    FTR_IMAGE_SOUND,   /* TensorFlow decodes these bytes */
    FTR_IMAGE_FOREIGN, /* another format, or a kind of JPEG or PNG that TensorFlow refuses */
    FTR_IMAGE_DAMAGED, /* empty, cut or mangled */
} ftr_verdict;

typedef struct {
    ftr_verdict verdict;
    ftr_format format;
    uint32_t height, width; /* as stored; 0 until the header has been read */
    uint32_t channels;      /* as TensorFlow decodes with channels=0 */
    uint32_t orientation;   /* EXIF, 1 to 8; 1 if absent or unreadable */
    bool cmyk;              /* a JPEG with four components */
    bool keyed;             /* a PNG without alpha that declares one colour clear */
    const char *reason;     /* static text for the user; NULL if sound */
} ftr_image;

enum { FTR_MOST_COMPONENTS = 4, FTR_MOST_BLOCKS_IN_MCU = 10, FTR_MOST_SCANS = 32 };

typedef struct {
    uint8_t index;  /* among the frame's components */
    uint8_t blocks; /* in a minimum coded unit (MCU) */
    /* Huffman tables as their segments hold them: 16 counts, then the symbols. The codes fit their
     * space. NULL for one that the scan does not use. */
    const uint8_t *dc, *ac;
} ftr_scan_component;

/* One run of Huffman-coded data. It has at least a bit for each DC coefficient that it holds, so
 * the picture's size is no empty claim. */
typedef struct {
    const uint8_t *data; /* from the end of its header up to the next segment's marker */
    size_t size;
    uint32_t mcus;
    uint32_t restart_interval; /* in MCUs; 0 for none */
    uint8_t first, last;       /* its band of coefficients, in zigzag order */
    bool refines;              /* it adds one bit to a band that earlier scans began */
    uint8_t component_count;
    ftr_scan_component components[FTR_MOST_COMPONENTS];
} ftr_scan;

static inline size_t ftr_blocks_in_mcu(const ftr_scan *scan) {
    size_t blocks = 0;
    for (size_t i = 0; i < scan->component_count; i++) blocks += scan->components[i].blocks;
    return blocks;
}

typedef struct {
    const uint8_t *steps; /* 64 in zigzag order */
    bool wide;            /* each of two bytes */
} ftr_quantisation;

/* What checking and decoding a JPEG takes. It points into the file. */
typedef struct {
    /* 0 unless it is a sound JPEG with Huffman coding, whose scans follow on from each other and
     * are not too many. */
    size_t scan_count;
    ftr_scan scans[FTR_MOST_SCANS];
    bool progressive;

    /* It has one sequential scan, of grey or of YCbCr with up to 2 x 2 luma blocks to a block of
     * chroma, and no header that libjpeg would warn of. If not, the rest means nothing. */
    bool ordinary;
    uint32_t height, width, components;
    uint32_t luma_down, luma_across; /* blocks in an MCU; 1 x 1 if grey */
    uint32_t mcus_down, mcus_across;
    ftr_quantisation quantisation[3];
} ftr_jpeg;

/* Reads only data[0..size) and allocates nothing. Safe from any thread. `jpeg` may be NULL. */
ftr_image ftr_probe(const uint8_t *data, size_t size, ftr_jpeg *jpeg);

#endif
