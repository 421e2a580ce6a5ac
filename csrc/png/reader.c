/* Cuts the inflated stream into rows, and makes pixels of them. */
#include "png/channels.h"
#include "png/png.h"
#include "png/unfilter.h"

enum { ENTRIES = 256, OPAQUE = 255 };

bool ftr_png_is_usual(const ftr_png *png) {
    return !png->interlaced &&
           (png->colour_type == FTR_PNG_INDEXED || (png->depth == 8 && !png->transparency.size));
}

/* An index beyond the palette is black, as in libpng and Pillow. */
static void fill_colours(ftr_png_reader *reader) {
    const ftr_span palette = reader->png.palette, alphas = reader->png.transparency;
    uint8_t rgba[ENTRIES * 4] = {0};
    for (size_t i = 0; i < ENTRIES; i++) {
        if (3 * i < palette.size) memcpy(rgba + 4 * i, palette.data + 3 * i, 3);
        rgba[4 * i + 3] = i < alphas.size ? alphas.data[i] : OPAQUE;
    }
    ftr_convert_channels(rgba, 4, ENTRIES, reader->colours, reader->channels);
}

static void find_rows(ftr_png_reader *reader) {
    while (!reader->pass.rows && reader->next_pass < FTR_PNG_PASSES)
        reader->pass = ftr_png_pass_of(&reader->png, reader->next_pass++);
}

bool ftr_png_begin(ftr_png_reader *reader, const ftr_png *png, uint32_t channels, uint8_t *out) {
    *reader = (ftr_png_reader){.png = *png, .out = out, .channels = channels};
    find_rows(reader);
    if (!out) return true;
    const size_t stride = reader->pass.stride;
    if (!(reader->pending = ftr_buffer_scratch(&reader->memory, 3 * stride))) return false;
    for (size_t i = 0; i < 2; i++) reader->unfiltered[i] = reader->pending + (1 + i) * stride;
    reader->above = memset(reader->unfiltered[0], 0, stride);
    if (png->colour_type == FTR_PNG_INDEXED) fill_colours(reader);
    return true;
}

void ftr_png_free(ftr_png_reader *reader) { ftr_buffer_free(&reader->memory); }

/* Indexes of fewer than 8 bits fill each byte from its top. */
FTR_INLINE void look_up(const ftr_png_reader *reader, const uint8_t *indexes, size_t channels) {
    const size_t width = reader->png.width, depth = reader->png.depth;
    uint8_t *out = reader->out;
    for (size_t x = 0, bit = 0; x < width; x++, bit += depth, out += channels) {
        const size_t index =
            depth == 8 ? indexes[x] : (uint8_t)(indexes[bit / 8] << bit % 8) >> (8 - depth);
        memcpy(out, reader->colours + index * channels, channels);
    }
}

static void decode_row(ftr_png_reader *reader, const uint8_t *filtered) {
    const size_t step = (reader->png.bits_per_pixel + 7) / 8, channels = reader->channels;
    const bool indexed = reader->png.colour_type == FTR_PNG_INDEXED;
    uint8_t *spare = reader->unfiltered[reader->above == reader->unfiltered[0]];
    uint8_t *row = indexed || step != channels ? spare : reader->out;
    ftr_unfilter((ftr_filter)filtered[0],
                 (ftr_png_row){filtered + 1, reader->above, row, reader->pass.stride - 1, step});
    if (!indexed) {
        if (row == spare) ftr_convert_channels(row, step, reader->png.width, reader->out, channels);
    } else if (channels == 3) {
        look_up(reader, row, 3);
    } else if (channels == 4) {
        look_up(reader, row, 4);
    } else if (channels == 1) {
        look_up(reader, row, 1);
    } else {
        look_up(reader, row, 2);
    }
    reader->above = row;
    reader->out += reader->png.width * channels;
}

bool ftr_png_take(ftr_png_reader *reader, ftr_span piece) {
    while (piece.size && reader->pass.rows) {
        const size_t stride = reader->pass.stride, wanted = stride - reader->taken;
        const size_t size = piece.size < wanted ? piece.size : wanted;
        if (!reader->taken && piece.data[0] > FTR_PAETH) return false;
        if (reader->out && size < stride) memcpy(reader->pending + reader->taken, piece.data, size);
        reader->taken += size;
        if (reader->taken < stride) break;
        if (reader->out) decode_row(reader, size < stride ? reader->pending : piece.data);
        piece = (ftr_span){piece.data + size, piece.size - size};
        reader->taken = 0;
        reader->pass.rows--;
        find_rows(reader);
    }
    return true;
}
