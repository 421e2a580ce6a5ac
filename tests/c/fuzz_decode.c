/* The scan decoder against libjpeg. The input is a JPEG, whose last bytes also choose options. */
#include "fuzz_pixels.h"

#include <jpeglib.h>

#include "pixels/planes.h"

enum { MOST_PIXELS = 1 << 19 };

static void complain(j_common_ptr decoder, int level) {
    if (level < 0) decoder->err->error_exit(decoder);
}

/* Any error or warning ends the program, which the fuzzer reports. */
static void decode_by_libjpeg(ftr_span file, uint8_t *out) {
    struct jpeg_decompress_struct decoder;
    struct jpeg_error_mgr errors;
    decoder.err = jpeg_std_error(&errors);
    errors.emit_message = complain;
    jpeg_create_decompress(&decoder);
    jpeg_mem_src(&decoder, file.data, file.size);
    jpeg_read_header(&decoder, TRUE);
    decoder.out_color_space = JCS_RGB;
    jpeg_start_decompress(&decoder);
    while (decoder.output_scanline < decoder.output_height) {
        uint8_t *row = out + (size_t)decoder.output_scanline * decoder.output_width * 3;
        jpeg_read_scanlines(&decoder, &row, 1);
    }
    jpeg_finish_decompress(&decoder);
    jpeg_destroy_decompress(&decoder);
}

static void check_against_libjpeg(ftr_span file, const ftr_jpeg_scan *scan, ftr_span *options) {
    const ftr_size stored = {scan->height, scan->width};
    const ftr_region region = take_region(options, stored);
    const ftr_transform whole = cutting(stored, (ftr_region){0, 0, stored.height, stored.width});
    const ftr_transform cut = cutting(stored, region);
    uint8_t *ours = new_canvas(&whole, 3), *theirs = new_canvas(&whole, 3),
            *crop = new_canvas(&cut, 3);

    const bool checks = ftr_jpeg_check(used_workspace(), scan) == FTR_OK;
    const bool decodes = ftr_jpeg_decode(used_workspace(), scan, &whole, 3, true, ours) == FTR_OK;
    const bool crops = ftr_jpeg_decode(used_workspace(), scan, &cut, 3, true, crop) == FTR_OK;
    CHECK(decodes <= crops && crops <= checks);
    if (checks) decode_by_libjpeg(file, theirs);
#if defined(FTR_X86) /* other builds of libjpeg overflow differently */
    CHECK(!decodes || !memcmp(ours, theirs, canvas_bytes(&whole, 3)));
#endif
    for (size_t y = 0; decodes && y < region.height; y++)
        CHECK(!memcmp(crop + 3 * y * region.width,
                      ours + 3 * ((region.top + y) * stored.width + region.left),
                      3 * region.width));
    free(ours);
    free(theirs);
    free(crop);
}

static void check_a_transform(const ftr_jpeg_scan *scan, ftr_span *options) {
    const ftr_transform transform = take_transform(options, (ftr_size){scan->height, scan->width});
    const uint32_t channels = (uint32_t[]){3, 1, 4}[take(options, 3)];
    const bool checks_all = take(options, 2);
    uint8_t *fast = new_canvas(&transform, channels), *portable = new_canvas(&transform, channels);
    const ftr_status status =
        ftr_jpeg_decode(used_workspace(), scan, &transform, channels, checks_all, fast);
    ftr_workspace *fresh = fresh_workspace();
    CHECK(status == ftr_jpeg_decode(fresh, scan, &transform, channels, checks_all, portable));
    CHECK(status == FTR_SUSPECT ||
          (!status && !memcmp(fast, portable, canvas_bytes(&transform, channels))));
    ftr_workspace_free(fresh);
    free(fast);
    free(portable);
}

/* Only large pictures are halved by themselves, and those are slow to fuzz. */
static void check_halved_planes(const ftr_jpeg_scan *scan, ftr_span *options) {
    plane planes[MOST_COMPONENTS];
    for (size_t i = 0; i < scan->components; i++) {
        const unsigned halvings = planes[i].halvings = take(options, FTR_MOST_HALVINGS + 1);
        const uint32_t down = (i ? scan->luma_down : 1) << halvings;
        const uint32_t across = (i ? scan->luma_across : 1) << halvings;
        planes[i].needed = take_region(
            options, (ftr_size){(scan->height - 1) / down + 1, (scan->width - 1) / across + 1});
    }
    if (ftr_read_planes(used_workspace(), scan, planes, scan->components, false)) return;
    for (size_t i = 0; i < scan->components; i++) {
        const ftr_region needed = planes[i].needed;
        for (size_t y = needed.top; y < needed.top + needed.height; y++)
            free(copy_of(sample_at(planes[i].view, y, needed.left, 1), needed.width));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const ftr_span file = {data, size};
    ftr_span options = file;
    ftr_jpeg_scan scan;
    ftr_probe(data, size, &scan);
    if (!scan.ordinary || (uint64_t)scan.height * scan.width > MOST_PIXELS) return 0;
    check_a_transform(&scan, &options);
    check_against_libjpeg(file, &scan, &options);
    check_halved_planes(&scan, &options);
    return 0;
}
