/* PNG's filters and colours as its specification words them, to compare the core with. */
#ifndef FTR_TESTS_PLAIN_PNG_H
#define FTR_TESTS_PLAIN_PNG_H

#include "check.h"

#include "png/png.h"
#include "png/unfilter.h"

static inline int plain_paeth(int left, int up, int corner) {
    const int guess = left + up - corner;
    const int to_left = abs(guess - left), to_up = abs(guess - up), to_corner = abs(guess - corner);
    return to_left <= to_up && to_left <= to_corner ? left : to_up <= to_corner ? up : corner;
}

static inline void plain_unfilter(unsigned filter, ftr_png_row row) {
    for (size_t at = 0; at < row.size; at++) {
        const int left = at < row.step ? 0 : row.out[at - row.step], up = row.above[at];
        const int corner = at < row.step ? 0 : row.above[at - row.step];
        const int guesses[] = {0, left, up, (left + up) / 2, plain_paeth(left, up, corner)};
        row.out[at] = (uint8_t)(row.in[at] + guesses[filter]);
    }
}

static inline void plain_convert(const uint8_t *in, size_t from, uint8_t *out, size_t to) {
    const unsigned alpha = from % 2 ? 255 : in[from - 1];
    unsigned rgb[3];
    for (size_t i = 0; i < 3; i++) {
        rgb[i] = in[from < 3 ? 0 : i];
        if (to % 2) rgb[i] = (unsigned)((rgb[i] * alpha + 255 * (255 - alpha)) / 255.0 + 0.5);
        if (to >= 3) out[i] = (uint8_t)rgb[i];
    }
    if (to < 3) out[0] = (uint8_t)((19595 * rgb[0] + 38470 * rgb[1] + 7471 * rgb[2] + 32768) >> 16);
    if (to % 2 == 0) out[to - 1] = (uint8_t)alpha;
}

static inline void plain_pixel(const ftr_png *png, const uint8_t *row, size_t x, uint8_t *out,
                               size_t channels) {
    const size_t samples = png->bits_per_pixel / png->depth;
    if (png->colour_type != FTR_PNG_INDEXED) {
        plain_convert(row + x * samples, samples, out, channels);
        return;
    }
    size_t index = 0;
    for (size_t bit = x * png->depth; bit < (x + 1) * png->depth; bit++)
        index = 2 * index + (row[bit / 8] >> (7 - bit % 8) & 1);
    uint8_t rgba[] = {0, 0, 0, 255};
    if (index < png->palette.size / 3) memcpy(rgba, png->palette.data + 3 * index, 3);
    if (index < png->transparency.size) rgba[3] = png->transparency.data[index];
    plain_convert(rgba, 4, out, channels);
}

/* Of a usual picture. Rows that are missing or follow a bad one stay as they are in `out`. */
static inline void plain_decode(const ftr_png *png, ftr_span rows, size_t channels, uint8_t *out) {
    const size_t size = ((size_t)png->width * png->bits_per_pixel + 7) / 8;
    uint8_t *above = calloc(2, size), *row = above + size;
    CHECK(above != NULL);
    for (size_t y = 0; y < png->height && (y + 1) * (1 + size) <= rows.size; y++) {
        const uint8_t *in = rows.data + y * (1 + size);
        if (in[0] > 4) break;
        const size_t step = (png->bits_per_pixel + 7) / 8;
        plain_unfilter(in[0], (ftr_png_row){in + 1, above, row, size, step});
        for (size_t x = 0; x < png->width; x++, out += channels)
            plain_pixel(png, row, x, out, channels);
        memcpy(above, row, size);
    }
    free(above);
}

/* Whether each row that starts within `rows` names a filter. It finds passes pixel by pixel. */
static inline bool plain_check(const ftr_png *png, ftr_span rows) {
    static const char adam7[8][9] = {"16462646", "77777777", "56565656", "77777777",
                                     "36463646", "77777777", "56565656", "77777777"};
    size_t at = 0;
    for (char pass = '1'; pass <= '7'; pass++) {
        for (size_t y = 0; y < png->height && at < rows.size; y++) {
            size_t bits = 0;
            for (size_t x = 0; x < png->width; x++)
                if (pass == (png->interlaced ? adam7[y % 8][x % 8] : '1'))
                    bits += png->bits_per_pixel;
            if (!bits) continue;
            if (rows.data[at] > 4) return false;
            at += 1 + (bits + 7) / 8;
        }
    }
    return true;
}

/* Each piece is a copy of its exact size, which is gone once it has been taken. */
static inline bool read_in_pieces(const ftr_png *png, ftr_span rows, size_t piece_size,
                                  uint32_t channels, uint8_t *out) {
    ftr_png_reader reader;
    bool sound = true;
    CHECK(ftr_png_begin(&reader, png, channels, out));
    for (size_t at = 0; sound && at < rows.size; at += piece_size) {
        const size_t size = rows.size - at < piece_size ? rows.size - at : piece_size;
        uint8_t *piece = malloc(size);
        CHECK(piece != NULL);
        sound = ftr_png_take(&reader, (ftr_span){memcpy(piece, rows.data + at, size), size});
        free(piece);
    }
    ftr_png_free(&reader);
    return sound;
}

static inline void compare_readers(const ftr_png *png, ftr_span rows, size_t piece_size,
                                   uint32_t channels) {
    const bool sound = plain_check(png, rows);
    CHECK(read_in_pieces(png, rows, piece_size, 0, NULL) == sound);
    if (!ftr_png_is_usual(png)) return;
    const size_t size = (size_t)png->height * png->width * channels;
    uint8_t *expected = calloc(size, 1), *pixels = calloc(size, 1);
    CHECK(expected && pixels);
    plain_decode(png, rows, channels, expected);
    CHECK(read_in_pieces(png, rows, piece_size, channels, pixels) == sound);
    CHECK(!memcmp(pixels, expected, size));
    free(expected);
    free(pixels);
}

/* `row.out` is overwritten. */
static inline void compare_unfilters(unsigned filter, ftr_png_row row) {
    ftr_png_row plain = row;
    CHECK((plain.out = malloc(row.size)) != NULL);
    plain_unfilter(filter, plain);
    for (int portable = 0; portable < 2; portable++) {
        memset(row.out, 0xA5, row.size);
        (portable ? ftr_unfilter_portable : ftr_unfilter)((ftr_filter)filter, row);
        CHECK(!memcmp(row.out, plain.out, row.size));
    }
    free(plain.out);
}

#endif
