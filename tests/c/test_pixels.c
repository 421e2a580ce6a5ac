/* Whole pictures in every kernel set, against the files that tests/c_pictures.py has written
 * beside the folder given as the argument. */
#include "check.h"

#include "crc32c/crc32c.h"
#include "pixels/pixels.h"

enum { LARGEST = 4 << 20, FEWEST_PICTURES = 600, FEWEST_CHECKED = 1000 };

static const ftr_size OWN_SIZE = {0, 0}, RESIZED = {37, 45};
static guarded_memory file_memory, output;
static ftr_workspace *workspace;

/* The file ends where readable memory does. Its size is 0 if it is not there. */
static ftr_span read_picture(size_t number, const char *kind, uint8_t *end) {
    char name[64];
    snprintf(name, sizeof name, "../pictures/%zu.%s", number, kind);
    FILE *file = fopen(name, "rb");
    if (!file) return (ftr_span){0};
    const size_t size = fread(end - LARGEST, 1, LARGEST, file);
    CHECK(size < LARGEST && !fclose(file));
    return (ftr_span){memmove(end - size, end - LARGEST, size), size};
}

static const uint8_t *decoded(const ftr_jpeg *jpeg, ftr_transform transform) {
    uint8_t *out = output.end - (size_t)transform.canvas.height * transform.canvas.width * 3;
    CHECK(ftr_jpeg_decode(workspace, jpeg, &transform, 3, next_random() % 2, out) == FTR_OK);
    return out;
}

static void check_a_crop(const ftr_jpeg *jpeg, const uint8_t *whole) {
    const uint32_t top = next_random() % jpeg->height, left = next_random() % jpeg->width;
    const ftr_size size = {1 + next_random() % (jpeg->height - top),
                           1 + next_random() % (jpeg->width - left)};
    const ftr_transform transform = {
        {jpeg->height, jpeg->width}, {top, left, size.height, size.width}, size, 1, size, false};
    const uint8_t *crop = decoded(jpeg, transform);
    for (size_t y = 0; y < size.height; y++)
        CHECK(!memcmp(crop + 3 * y * size.width, whole + 3 * ((top + y) * jpeg->width + left),
                      3 * size.width));
}

static void test_jpegs_decode_as_libjpeg_does_and_resize_as_everywhere(void) {
    static uint8_t reference[LARGEST];
    size_t number = 0;
    for (ftr_span file; (file = read_picture(number, "jpg", file_memory.end)).size; number++) {
        ftr_jpeg jpeg;
        ftr_probe(file.data, file.size, &jpeg);
        CHECK(jpeg.ordinary && ftr_jpeg_check(workspace, &jpeg) == FTR_OK);
        const ftr_size stored = {jpeg.height, jpeg.width};

        ftr_span pixels = read_picture(number, "whole", reference + LARGEST);
        CHECK(pixels.size == (size_t)jpeg.height * jpeg.width * 3);
        ftr_transform transform = ftr_transform_fitting(stored, 1, OWN_SIZE, FTR_FIT_STRETCH);
        CHECK(!memcmp(decoded(&jpeg, transform), pixels.data, pixels.size));
        for (size_t i = 0; i < 4; i++) check_a_crop(&jpeg, pixels.data);

        pixels = read_picture(number, "resized", reference + LARGEST);
        CHECK(pixels.size == RESIZED.height * RESIZED.width * 3);
        transform = ftr_transform_fitting(stored, 1, RESIZED, FTR_FIT_STRETCH);
        CHECK(!memcmp(decoded(&jpeg, transform), pixels.data, pixels.size));

        jpeg.scans->size--;
        CHECK(ftr_jpeg_check(workspace, &jpeg) == FTR_DAMAGED_SCAN);
    }
    CHECK(number >= FEWEST_PICTURES);
}

/* The verdicts are libjpeg's, a letter for each file: sound, or damaged. */
static void test_scans_are_checked_as_libjpeg_checks_them(void) {
    static uint8_t memory[LARGEST];
    const ftr_span verdicts = read_picture(0, "verdicts", memory + LARGEST);
    CHECK(verdicts.size >= FEWEST_CHECKED);
    for (size_t number = 0; number < verdicts.size; number++) {
        const ftr_span file = read_picture(number, "checked", file_memory.end);
        ftr_jpeg jpeg;
        ftr_probe(file.data, file.size, &jpeg);
        CHECK((ftr_jpeg_check(workspace, &jpeg) == FTR_OK) == (verdicts.data[number] == 's'));
    }
}

static void test_resized_pixels_are_the_same_on_every_cpu(void) {
    const ftr_size stored = {83, 131};
    uint32_t crc = 0;
    for (uint32_t round = 0; round < 160; round++) {
        const uint32_t channels = 1 + round % 4;
        const size_t size = stored.height * stored.width * channels;
        uint8_t *pixels = file_memory.end - size;
        for (size_t i = 0; i < size; i++) pixels[i] = (uint8_t)(i * i / 7 + round);
        const ftr_size target = {1 + round * 13 % 150, 1 + round * 29 % 200};
        const ftr_transform transform =
            ftr_transform_fitting(stored, 1 + round / 20, target, (ftr_fit)(round % 5));
        const size_t out_size = transform.canvas.height * transform.canvas.width * channels;
        const ftr_picture picture = {pixels, stored, channels};
        CHECK(!ftr_picture_transform(workspace, picture, 0, &transform, output.end - out_size));
        crc = ftr_crc32c(crc, output.end - out_size, out_size);
    }
    CHECK(crc == 0x3043f6cd);
}

static void test_a_picture_out_of_proportion_is_refused_untouched(void) {
    const ftr_size sizes[] = {
        {2, 90000000}, {90000000, 2}, {1, UINT32_MAX}, {UINT32_MAX, UINT32_MAX}};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        const ftr_transform transform =
            ftr_transform_fitting(sizes[i], 1, RESIZED, FTR_FIT_STRETCH);
        const ftr_picture picture = {file_memory.end, sizes[i], 3};
        CHECK(ftr_picture_transform(workspace, picture, 0, &transform, output.end) ==
              FTR_TOO_LARGE);
    }
}

int main(int count, char **arguments) {
    CHECK(count == 2 && !chdir(arguments[1]) && (workspace = ftr_workspace_new()));
    file_memory = map_guarded(LARGEST);
    output = map_guarded(LARGEST);
    for (size_t i = 0; ftr_pixels_available(i); i++) {
        CHECK(ftr_pixels_select(ftr_pixels_available(i)));
        printf("  %s\n", ftr_pixels_backend());
        test_jpegs_decode_as_libjpeg_does_and_resize_as_everywhere();
        test_scans_are_checked_as_libjpeg_checks_them();
        test_resized_pixels_are_the_same_on_every_cpu();
        test_a_picture_out_of_proportion_is_refused_untouched();
    }
    ftr_workspace_free(workspace);
    return EXIT_SUCCESS;
}
