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
    const char *reason;     /* static text for the user; NULL if sound */
} ftr_image;

/* Tables as their segments hold them, after the byte that names the slot. */
typedef struct {
    const uint8_t *quantisation; /* 64 values in zigzag order */
    bool wide_quantisation;      /* each of two bytes */
    const uint8_t *dc, *ac;      /* 16 counts, then the symbols; the codes fit their space */
} ftr_jpeg_tables;

/* The one scan of an ordinary JPEG: 8-bit sequential Huffman, grey or YCbCr, with up to 2 x 2
 * luma blocks to a block of chroma, and with no header that libjpeg would warn of. It has at least
 * two bits for each block, so its size in pixels is no empty claim. It points into the file. */
typedef struct {
    bool ordinary; /* if not, the rest means nothing */
    uint32_t height, width, components;
    uint32_t luma_down, luma_across; /* blocks in a minimum coded unit (MCU); 1 x 1 if grey */
    uint32_t mcus_down, mcus_across;
    uint32_t restart_interval;       /* in MCUs; 0 for none */
    ftr_jpeg_tables tables[3];
    const uint8_t *data; /* from the scan's header up to the end marker */
    size_t size;
} ftr_jpeg_scan;

/* Reads only data[0..size) and allocates nothing. Safe from any thread. `scan` may be NULL. */
ftr_image ftr_probe(const uint8_t *data, size_t size, ftr_jpeg_scan *scan);

#endif
