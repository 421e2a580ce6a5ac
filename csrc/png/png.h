/* Checks and decodes the rows of a PNG. Inflating them is left to the caller. */
#ifndef FTR_PNG_H
#define FTR_PNG_H

#include "util/buffer.h"

enum {
    FTR_PNG_GREY = 0,
    FTR_PNG_RGB = 2,
    FTR_PNG_INDEXED = 3,
    FTR_PNG_GREY_ALPHA = 4,
    FTR_PNG_RGBA = 6,
    FTR_PNG_CHUNK_FRAMING = 12, /* bytes of length, type and checksum */
};

/* What libpng takes from a file. The spans point into it, and are empty for what it lacks. */
typedef struct {
    uint32_t height, width, colour_type, depth, bits_per_pixel;
    bool interlaced, animated;
    ftr_span palette, transparency, exif; /* the bodies of PLTE, tRNS and eXIf */
    ftr_span data_chunks;                 /* the run of IDAT chunks, with their framing */
    size_t stream_size;                   /* of their bodies together */
} ftr_png;

/* False unless the probe would find a PNG with no damage, but for the checksums of IDAT, which are
 * not computed again. The probe's own walk does this, in probe/png.c. */
bool ftr_png_describe(const uint8_t *data, size_t size, ftr_png *png);

/* Copies the zlib stream to `out`, which has room for `stream_size` bytes. */
void ftr_png_gather(const ftr_png *png, uint8_t *out);

/* A picture is stored as one pass, or as seven if it is interlaced. A pass may have no rows. */
enum { FTR_PNG_PASSES = 7 };

typedef struct {
    uint32_t rows;
    uint64_t stride; /* a row's bytes, with the one that names its filter */
} ftr_png_pass;

ftr_png_pass ftr_png_pass_of(const ftr_png *png, unsigned number);

/* Whether it is a kind whose pixels a reader can make: not interlaced, and either with a palette,
 * or of 8 bits and with no colour that stands for transparency. */
bool ftr_png_is_usual(const ftr_png *png);

/* Takes the inflated stream in pieces of any size. */
typedef struct {
    ftr_png png;
    ftr_png_pass pass; /* with the rows that are still to come */
    unsigned next_pass;
    size_t taken; /* of the present row */
    uint8_t *out;
    uint32_t channels;
    ftr_buffer memory;
    uint8_t *pending;         /* a row that spans pieces */
    uint8_t *unfiltered[2];   /* for rows that are not yet pixels of `out` */
    const uint8_t *above;     /* the last row, unfiltered */
    uint8_t colours[256 * 4]; /* the palette, with the channels of `out` */
} ftr_png_reader;

/* With an `out`, which has room for dense pixels of 1 to 4 channels, the picture must be usual.
 * Without, the rows are only checked. False if memory runs out. Either way, free the reader. */
bool ftr_png_begin(ftr_png_reader *reader, const ftr_png *png, uint32_t channels, uint8_t *out);
void ftr_png_free(ftr_png_reader *reader);

/* False if a row names no filter, which ends the reading. Bytes past the last row are ignored. */
bool ftr_png_take(ftr_png_reader *reader, ftr_span piece);

#endif
