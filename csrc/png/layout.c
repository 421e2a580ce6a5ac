/* Where a PNG's stream lies in its file, and its rows in that stream. */
#include "png/png.h"
#include "probe/internal.h"

void ftr_png_gather(const ftr_png *png, uint8_t *out) {
    for (size_t at = 0; at < png->data_chunks.size;) {
        const uint8_t *chunk = png->data_chunks.data + at;
        const size_t size = big_endian_32(chunk);
        out = ftr_copy(out, chunk + 8, size);
        at += FTR_PNG_CHUNK_FRAMING + size;
    }
}

static uint32_t places(uint32_t side, uint32_t first, uint32_t step) {
    return (side + step - 1 - first) / step;
}

ftr_png_pass ftr_png_pass_of(const ftr_png *png, unsigned number) {
    static const struct {
        uint8_t top, left, down, across;
    } adam7[FTR_PNG_PASSES] = {{0, 0, 8, 8}, {0, 4, 8, 8}, {4, 0, 8, 4}, {0, 2, 4, 4},
                               {2, 0, 4, 2}, {0, 1, 2, 2}, {1, 0, 2, 1}};
    uint32_t rows = number ? 0 : png->height, columns = png->width;
    if (png->interlaced) {
        rows = places(png->height, adam7[number].top, adam7[number].down);
        columns = places(png->width, adam7[number].left, adam7[number].across);
    }
    const uint64_t bits = (uint64_t)columns * png->bits_per_pixel;
    return (ftr_png_pass){columns ? rows : 0, 1 + (bits + 7) / 8};
}
