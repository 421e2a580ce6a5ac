/* The parts of the image probe that need C to test: vector code and memory bounds. */
#include "check.h"

#include <string.h>

#include "probe/internal.h"
#include "util/crc32.h"

enum { LONGEST_SEARCH = 450, ROTATED = 6 };

/* One directory with one entry: the orientation. */
#define EXIF_BLOCK "MM\0*\0\0\0\x08" "\0\x01" "\x01\x12\0\x03\0\0\0\x01\0\x06\0\0"
#define EIGHT_ONES "\1\1\1\1\1\1\1\1"
#define ONE_HUFFMAN_CODE "\1\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0" "\0"

/* Both are grey, 2 high and 3 wide. */
static const char tiny_jpeg[] =
    "\xff\xd8"
    "\xff\xe1\0\x1e" "Exif\0\0" EXIF_BLOCK
    "\xff\xdb\0\x43" "\0" EIGHT_ONES EIGHT_ONES EIGHT_ONES EIGHT_ONES
                          EIGHT_ONES EIGHT_ONES EIGHT_ONES EIGHT_ONES
    "\xff\xc0\0\x0b" "\x08" "\0\x02\0\x03" "\x01" "\x01\x11\0"
    "\xff\xc4\0\x26" "\0" ONE_HUFFMAN_CODE "\x10" ONE_HUFFMAN_CODE
    "\xff\xda\0\x08" "\x01" "\x01\0" "\0\x3f\0"
    "\x3f"
    "\xff\xd9";

static const char tiny_png[] =
    "\x89PNG\r\n\x1a\n"
    "\0\0\0\x0d" "IHDR" "\0\0\0\x03\0\0\0\x02\x08\0\0\0\0" "\xb8\x1f\x39\xc6"
    "\0\0\0\x16" "eXIf" EXIF_BLOCK "\x39\x2f\xa3\x52"
    "\0\0\0\x0b" "IDAT" "\x78\x9c\x63\x60\x80\0\0\0\x08\0\x01" "\xb7\x58\x73\x95"
    "\0\0\0\0" "IEND" "\xae\x42\x60\x82";

static guarded_memory memory;

static uint8_t *copy_before_guard(const char *bytes, size_t size) {
    return memcpy(memory.end - size, bytes, size);
}

/* Random bytes, dense with FF, in which every FF starts one of the pairs that end no scan. */
static void fill_without_markers(uint8_t *data, size_t size, bool only_stuffing) {
    static const uint8_t harmless[] = {0x00, 0xff, 0xd0, 0xd3, 0xd7};
    for (size_t i = 0; i < size; i++) {
        if (i > 0 && data[i - 1] == 0xff) {
            data[i] = only_stuffing ? 0 : harmless[next_random() % sizeof harmless];
        } else {
            data[i] = next_random() % 16 == 0 ? 0xff : (uint8_t)next_random();
        }
    }
}

static void check_marker_at_every_offset(uint8_t *data, size_t size, bool only_stuffing) {
    fill_without_markers(data, size, only_stuffing);
    CHECK(ftr_jpeg_find_marker(data, size) == size);
    for (size_t at = 0; at + 2 <= size; at++) {
        uint8_t saved[2];
        memcpy(saved, data + at, 2);
        memcpy(data + at, "\xff\xd9", 2);
        CHECK(ftr_jpeg_find_marker(data, size) == at);
        memcpy(data + at, saved, 2);
    }
}

static void test_search_at_every_offset_and_size(void) {
    for (size_t size = 0; size <= LONGEST_SEARCH; size++) {
        check_marker_at_every_offset(memory.start, size, true);
        check_marker_at_every_offset(memory.end - size, size, true);
        check_marker_at_every_offset(memory.end - size, size, false);
    }
}

static void test_search_knows_every_code(void) {
    uint8_t *data = memset(memory.start, 0, LONGEST_SEARCH);
    for (unsigned code = 0; code <= 0xff; code++) {
        bool ends_scan = code != 0 && code != 0xff && (code < 0xd0 || code > 0xd7);
        for (size_t at = 0; at + 2 <= LONGEST_SEARCH; at += 7) {
            data[at] = 0xff;
            data[at + 1] = (uint8_t)code;
            CHECK(ftr_jpeg_find_marker(data, LONGEST_SEARCH) == (ends_scan ? at : LONGEST_SEARCH));
            data[at] = data[at + 1] = 0;
        }
    }
}

static void test_png_checksum_at_every_size(void) {
    CHECK(ftr_crc32((const uint8_t *)"123456789", 9) == 0xcbf43926);
    for (size_t size = 0; size <= 600; size++) {
        uint8_t *data = memory.end - size;
        uint32_t state = UINT32_MAX;
        for (size_t i = 0; i < size; i++) {
            state ^= data[i] = (uint8_t)next_random();
            for (int bit = 0; bit < 8; bit++) state = state >> 1 ^ (state & 1 ? 0xedb88320 : 0);
        }
        CHECK(ftr_crc32(data, size) == ~state);
    }
}

static void test_every_prefix_of_exif_is_upright(void) {
    size_t whole = sizeof EXIF_BLOCK - 1;
    for (size_t size = 0; size <= whole; size++) {
        uint32_t orientation = ftr_exif_orientation(copy_before_guard(EXIF_BLOCK, size), size);
        CHECK(orientation == (size == whole ? ROTATED : 1));
    }
}

static void test_whole_file_is_sound(const char *file, size_t size, ftr_format format) {
    ftr_image image = ftr_probe(copy_before_guard(file, size), size, NULL);
    CHECK(image.verdict == FTR_IMAGE_SOUND && image.reason == NULL && image.format == format);
    CHECK(image.height == 2 && image.width == 3 && image.channels == 1);
    CHECK(image.orientation == ROTATED && !image.cmyk);
}

static void test_every_prefix_is_cut_short(const char *file, size_t whole) {
    for (size_t size = 0; size < whole; size++) {
        ftr_image image = ftr_probe(copy_before_guard(file, size), size, NULL);
        CHECK(image.verdict == FTR_IMAGE_DAMAGED);
        CHECK(strstr(image.reason, size == 0 ? "empty" : "cut short") != NULL);
    }
}

static void test_every_changed_byte_stays_in_bounds(const char *file, size_t size) {
    for (size_t at = 0; at < size; at++) {
        uint8_t *data = copy_before_guard(file, size);
        for (unsigned value = 0; value <= 0xff; value++) {
            data[at] = (uint8_t)value;
            ftr_image image = ftr_probe(data, size, NULL);
            CHECK((image.reason == NULL) == (image.verdict == FTR_IMAGE_SOUND));
            CHECK(image.reason != NULL || (image.height > 0 && image.width > 0));
            CHECK(image.orientation >= 1 && image.orientation <= 8);
        }
    }
}

static void test_file(const char *file, size_t size, ftr_format format) {
    test_whole_file_is_sound(file, size, format);
    test_every_prefix_is_cut_short(file, size);
    test_every_changed_byte_stays_in_bounds(file, size);
}

int main(void) {
    memory = map_guarded(1024);
    test_search_at_every_offset_and_size();
    test_search_knows_every_code();
    test_png_checksum_at_every_size();
    test_every_prefix_of_exif_is_upright();
    test_file(tiny_jpeg, sizeof tiny_jpeg - 1, FTR_FORMAT_JPEG);
    test_file(tiny_png, sizeof tiny_png - 1, FTR_FORMAT_PNG);
    puts("probe: passed");
    return EXIT_SUCCESS;
}
