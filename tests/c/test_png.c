/* The PNG reader and its parts against plain versions, beside pages that may not be touched. */
#include "plain_png.h"

#include "png/channels.h"

enum { LONGEST_ROW = 4 * 40, LARGEST_SIDE = 19 };

static void fill(uint8_t *bytes, size_t size) {
    for (size_t at = 0; at < size; at++) bytes[at] = (uint8_t)next_random();
}

static void test_every_filter_step_and_length(void) {
    const guarded_memory in = map_guarded(LONGEST_ROW), above = map_guarded(LONGEST_ROW);
    const guarded_memory out = map_guarded(LONGEST_ROW);
    for (unsigned filter = 0; filter <= FTR_PAETH; filter++) {
        for (size_t step = 1; step <= 4; step++) {
            for (size_t size = step; size <= LONGEST_ROW; size += step) {
                fill(in.start, size), fill(in.end - size, size);
                fill(above.start, size), fill(above.end - size, size);
                compare_unfilters(filter,
                                  (ftr_png_row){in.start, above.start, out.start, size, step});
                compare_unfilters(filter, (ftr_png_row){in.end - size, above.end - size,
                                                        out.end - size, size, step});
            }
        }
    }
}

/* The first pixel comes out as `left`, and the second is its prediction. */
static void test_paeth_for_all_neighbours(void) {
    for (int corner = 0; corner < 256; corner++) {
        for (int up = 0; up < 256; up++) {
            for (int left = 0; left < 256; left += 4) {
                uint8_t in[8] = {0}, above[8], fast[8], portable[8];
                for (int i = 0; i < 4; i++) {
                    in[i] = (uint8_t)(left + i - corner);
                    above[i] = (uint8_t)corner, above[4 + i] = (uint8_t)up;
                }
                ftr_unfilter(FTR_PAETH, (ftr_png_row){in, above, fast, 8, 4});
                ftr_unfilter_portable(FTR_PAETH, (ftr_png_row){in, above, portable, 8, 4});
                for (int i = 0; i < 4; i++) {
                    const int expected = plain_paeth(left + i, up, corner);
                    CHECK(fast[4 + i] == expected && portable[4 + i] == expected);
                }
            }
        }
    }
}

static void test_every_level_under_every_alpha(void) {
    enum { PIXELS = 256 * 256 };
    const guarded_memory source = map_guarded(4 * PIXELS), target = map_guarded(4 * PIXELS);
    for (size_t from = 1; from <= 4; from++) {
        uint8_t *in = source.end - from * PIXELS;
        fill(in, from * PIXELS);
        for (size_t x = 0; x < PIXELS; x++)
            in[x * from + from - 1] = (uint8_t)(x >> 8), in[x * from] = (uint8_t)x;
        for (size_t to = 1; to <= 4; to++) {
            uint8_t *out = target.end - to * PIXELS, expected[4];
            ftr_convert_channels(in, from, PIXELS, out, to);
            for (size_t x = 0; x < PIXELS; x++) {
                plain_convert(in + x * from, from, expected, to);
                CHECK(!memcmp(out + x * to, expected, to));
            }
        }
    }
}

static void test_pictures_in_pieces(uint32_t colour_type, uint32_t depth, uint32_t samples) {
    uint8_t table[256 * 3], rows[LARGEST_SIDE * (LARGEST_SIDE * 8 + 4)];
    for (int round = 0; round < 200; round++) {
        ftr_png png = {.colour_type = colour_type, .depth = depth, .interlaced = round % 4 == 0};
        png.bits_per_pixel = depth * samples;
        png.height = 1 + next_random() % LARGEST_SIDE;
        png.width = 1 + next_random() % LARGEST_SIDE;
        if (colour_type == FTR_PNG_INDEXED) {
            const size_t entries = 1 + next_random() % (1u << depth);
            fill(table, sizeof table);
            png.palette = (ftr_span){table, 3 * entries};
            png.transparency = (ftr_span){table + 1, next_random() % (entries + 1)};
        }
        fill(rows, sizeof rows);
        size_t size = 0;
        for (unsigned number = 0; number < FTR_PNG_PASSES; number++) {
            const ftr_png_pass pass = ftr_png_pass_of(&png, number);
            for (uint32_t y = 0; y < pass.rows; y++, size += pass.stride) rows[size] %= 5;
        }
        CHECK(plain_check(&png, (ftr_span){rows, size}));
        if (round % 5 == 0) rows[next_random() % size] = 5;
        const size_t piece_size = 1 + next_random() % (round % 2 ? size : 9);
        compare_readers(&png, (ftr_span){rows, sizeof rows}, piece_size, 1 + next_random() % 4);
    }
}

int main(void) {
    test_every_filter_step_and_length();
    test_paeth_for_all_neighbours();
    test_every_level_under_every_alpha();
    for (uint32_t depth = 1; depth <= 8; depth *= 2) {
        test_pictures_in_pieces(FTR_PNG_INDEXED, depth, 1);
        test_pictures_in_pieces(FTR_PNG_GREY, depth, 1);
    }
    for (uint32_t depth = 8; depth <= 16; depth *= 2) {
        test_pictures_in_pieces(FTR_PNG_GREY_ALPHA, depth, 2);
        test_pictures_in_pieces(FTR_PNG_RGB, depth, 3);
        test_pictures_in_pieces(FTR_PNG_RGBA, depth, 4);
    }
    return 0;
}
