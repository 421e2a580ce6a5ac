/* Every kernel set against the definitions and the portable set, on random input. */
#include "check.h"

#include "pixels/kernels.h"
#include "pixels/pixels.h"

enum { ROOM = 1 << 16, ROUNDS = 2000 };

static guarded_memory input, output;
static uint8_t expected[ROOM];

static uint8_t *random_input(size_t size, bool at_end) {
    uint8_t *bytes = at_end ? input.end - size : input.start;
    const bool extreme = next_random() % 2;
    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)(extreme ? -(next_random() % 2) : next_random());
    return bytes;
}

static uint8_t level(long value) { return (uint8_t)(value < 0 ? 0 : value > 255 ? 255 : value); }

static void test_colour_follows_the_formula_for_every_chroma(void) {
    for (size_t cr = 0; cr < 256; cr++) {
        const size_t width = 256 + cr % 40;
        uint8_t *y = random_input(3 * width, cr % 2), *blue = y + width, *red = blue + width;
        uint8_t *out = output.end - 3 * width;
        for (size_t x = 0; x < width; x++) blue[x] = (uint8_t)x, red[x] = (uint8_t)cr;
        ftr_kernels->colour(y, blue, red, width, out);
        for (size_t x = 0; x < width; x++) {
            const long b = blue[x] - 128, r = red[x] - 128;
            CHECK(out[3 * x] == level(y[x] + ((91881 * r + 32768) >> 16)));
            CHECK(out[3 * x + 1] == level(y[x] + ((-22554 * b - 46802 * r + 32768) >> 16)));
            CHECK(out[3 * x + 2] == level(y[x] + ((116130 * b + 32768) >> 16)));
        }
    }
}

static void test_colour_stays_within_short_rows(void) {
    for (size_t width = 1; width <= 3 * LANES; width++) {
        const uint8_t *row = random_input(width, width % 2);
        uint8_t *out = width % 2 ? output.start : output.end - 3 * width;
        ftr_kernels->colour(row, row, row, width, out);
        ftr_colour_portable(row, row, row, width, expected);
        CHECK(!memcmp(out, expected, 3 * width));
    }
}

static void test_the_idct_agrees_even_where_it_overflows(void) {
    size_t in_range = 0;
    for (size_t round = 0; round < ROUNDS; round++) {
        const size_t pairs = 1 + round % 3, size = pairs * PAIR_SIZE, stride = pairs * PAIR_STRIDE;
        int16_t *ours = (int16_t *)(void *)input.end - size, theirs[3 * PAIR_SIZE],
                steps[PAIR_SIZE];
        for (size_t i = 0; i < PAIR_SIZE; i++) steps[i] = (int16_t)(1 + next_random() % 8);
        for (size_t i = 0; i < size; i++)
            ours[i] = theirs[i] = (int16_t)((int16_t)next_random() >> round % 16);
        uint8_t *out = output.end - size;
        const bool fits = ftr_kernels->idct(ours, pairs, steps, out, stride);
        CHECK(fits == ftr_idct_portable(theirs, pairs, steps, expected, stride));
        CHECK(!memcmp(out, expected, size));
        for (size_t i = 0; i < size; i++) CHECK(!ours[i]);
        in_range += fits;
    }
    CHECK(in_range > ROUNDS / 4 && in_range < ROUNDS);
}

static void test_halving_averages_also_in_place(void) {
    for (size_t width = LANES; width <= 8 * LANES; width += LANES) {
        uint8_t *a = random_input(2 * width, true), *b = a + width;
        for (size_t x = 0; x < width; x += 2)
            expected[x / 2] = (uint8_t)((a[x] + a[x + 1] + b[x] + b[x + 1] + 1 + x / 2 % 2) / 4);
        ftr_kernels->halve(a, b, width, a);
        CHECK(!memcmp(a, expected, width / 2));
    }
}

static void test_transposing(void) {
    const size_t rows = 2 * LANES, columns = 3 * LANES;
    const uint8_t *in = random_input(rows * columns, true);
    uint8_t *out = output.end - rows * columns;
    ftr_kernels->transpose(in, columns, rows, columns, out, rows);
    for (size_t i = 0; i < rows * columns; i++)
        CHECK(out[i % columns * rows + i / columns] == in[i]);
}

static void test_the_filter_gives_the_weighted_sums(void) {
    resize_axis axis = {0};
    for (size_t round = 0; round < ROUNDS; round++) {
        const uint32_t samples = 1 + next_random() % 60, outputs = 1 + next_random() % 30;
        const size_t width = 1 + next_random() % 100;
        axis_shape shape = ftr_axis_shape(0, samples, samples, 0, outputs);
        shape.doubled = round % 3 == 0;
        CHECK(ftr_axis_prepare(&axis, shape));
        const uint8_t *in = random_input((axis.end - axis.begin) * width, round % 2);
        uint8_t *out = round % 2 ? output.start : output.end - outputs * width;
        ftr_kernels->filter(&axis, 0, outputs, in, width, width, out, width);
        for (size_t i = 0; i < outputs * width; i++) {
            const size_t row = i / width;
            long sum = 1 << (WEIGHT_BITS - 1);
            for (size_t tap = 0; tap < axis.taps; tap++)
                sum += axis.weights[row * axis.taps + tap] *
                       in[(axis.firsts[row] + tap) * width + i % width];
            CHECK(out[i] == level(sum >> WEIGHT_BITS));
        }
    }
    ftr_buffer_free(&axis.memory);
}

int main(void) {
    input = map_guarded(ROOM);
    output = map_guarded(ROOM);
    CHECK(!ftr_pixels_select("no such set"));
    for (size_t i = 0; ftr_pixels_available(i); i++) {
        CHECK(ftr_pixels_select(ftr_pixels_available(i)));
        printf("  %s\n", ftr_pixels_backend());
        test_colour_follows_the_formula_for_every_chroma();
        test_colour_stays_within_short_rows();
        test_the_idct_agrees_even_where_it_overflows();
        test_halving_averages_also_in_place();
        test_transposing();
        test_the_filter_gives_the_weighted_sums();
    }
#if defined(__aarch64__)
    CHECK(!strcmp(ftr_pixels_available(0), "neon"));
#endif
    return EXIT_SUCCESS;
}
