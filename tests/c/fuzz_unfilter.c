/* The PNG reader against a plain one. An input is a file, its inflated rows, two bytes for their
 * size, and two that choose the channels and the size of the pieces. */
#include "fuzz.h"
#include "plain_png.h"

#include "png/channels.h"
#include "probe/internal.h"
#include "util/crc32.h"

enum { SIGNATURE = 8, OPTION_BYTES = 4, MOST_PIXELS = 1 << 13 };

/* Gives each chunk the checksum that a mutation cannot guess, and joins the bodies of IDAT. */
static size_t mend_and_gather(uint8_t *file, size_t size, uint8_t *stream) {
    size_t gathered = 0;
    for (size_t at = SIGNATURE; at + FTR_PNG_CHUNK_FRAMING <= size;) {
        const size_t length = big_endian_32(file + at);
        const uint8_t *name = file + at + 4;
        if (length > size - at - FTR_PNG_CHUNK_FRAMING) break;
        const uint32_t crc = __builtin_bswap32(ftr_crc32(name, 4 + length));
        at += FTR_PNG_CHUNK_FRAMING + length;
        memcpy(file + at - sizeof crc, &crc, sizeof crc);
        if (!memcmp(name, "IEND", 4)) break;
        if (memcmp(name, "IDAT", 4)) continue;
        memcpy(stream + gathered, name + 4, length);
        gathered += length;
    }
    return gathered;
}

static void check_file(ftr_span given, ftr_span rows, size_t piece_size, uint32_t channels) {
    uint8_t *file = copy_of(given.data, given.size), *expected = copy_of(given.data, given.size);
    const size_t stream_size = mend_and_gather(file, given.size, expected);
    const ftr_image image = ftr_probe(file, given.size, NULL);
    ftr_png png;
    const bool described = ftr_png_describe(file, given.size, &png);
    CHECK(described == (image.format == FTR_FORMAT_PNG && image.verdict != FTR_IMAGE_DAMAGED));
    if (described) {
        CHECK(png.height == image.height && png.width == image.width);
        CHECK(png.stream_size == stream_size);
        uint8_t *stream = calloc(stream_size, 1);
        CHECK(stream != NULL);
        ftr_png_gather(&png, stream);
        CHECK(!memcmp(stream, expected, stream_size));
        free(stream);
        if ((uint64_t)png.height * png.width <= MOST_PIXELS)
            compare_readers(&png, rows, piece_size, channels);
        else read_in_pieces(&png, rows, piece_size, 0, NULL);
    }
    free(file);
    free(expected);
}

/* Any bytes serve as two rows, and as pixels. */
static void check_row(ftr_span bytes, unsigned filter, size_t step, size_t channels) {
    const size_t pixels = bytes.size / 2 / step, size = pixels * step;
    if (!size) return;
    uint8_t *in = copy_of(bytes.data, size), *above = copy_of(bytes.data + size, size);
    uint8_t *out = malloc(size), *converted = malloc(pixels * channels), expected[4];
    CHECK(out && converted);
    compare_unfilters(filter, (ftr_png_row){in, above, out, size, step});
    ftr_convert_channels(in, step, pixels, converted, channels);
    for (size_t x = 0; x < pixels; x++) {
        plain_convert(in + x * step, step, expected, channels);
        CHECK(!memcmp(converted + x * channels, expected, channels));
    }
    free(in);
    free(above);
    free(out);
    free(converted);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size < OPTION_BYTES) return 0;
    size -= OPTION_BYTES;
    const uint8_t *options = data + size;
    const size_t row_bytes = (options[0] + 256u * options[1]) % (size + 1);
    const ftr_span file = {data, size - row_bytes}, rows = {data + file.size, row_bytes};
    const uint32_t channels = 1 + options[2] % 4;
    check_file(file, rows, 1 + (size_t)options[3] * options[3] / 8, channels);
    check_row(rows, options[2] / 16 % 5, 1 + options[2] / 4 % 4, channels);
    return 0;
}
