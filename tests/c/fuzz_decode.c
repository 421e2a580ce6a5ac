/* The scan decoder against libjpeg. The input is a JPEG, whose last bytes also choose options. */
#include "fuzz_pixels.h"

#include "fuzz_libjpeg.h"
#include "pixels/planes.h"

static void check_against_libjpeg(ftr_span file, const ftr_jpeg *jpeg, ftr_span *options) {
    const ftr_size stored = {jpeg->height, jpeg->width};
    const ftr_region region = take_region(options, stored);
    const ftr_transform whole = cutting(stored, (ftr_region){0, 0, stored.height, stored.width});
    const ftr_transform cut = cutting(stored, region);
    uint8_t *ours = new_canvas(&whole, 3), *theirs = new_canvas(&whole, 3),
            *crop = new_canvas(&cut, 3);

    const bool decodes = ftr_jpeg_decode(used_workspace(), jpeg, &whole, 3, true, ours) == FTR_OK;
    const bool crops = ftr_jpeg_decode(used_workspace(), jpeg, &cut, 3, true, crop) == FTR_OK;
    CHECK(decodes <= crops);
    if (crops) read_by_libjpeg(file, theirs, false);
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

static void check_a_transform(const ftr_jpeg *jpeg, ftr_span *options) {
    const ftr_transform transform = take_transform(options, (ftr_size){jpeg->height, jpeg->width});
    const uint32_t channels = (uint32_t[]){3, 1, 4}[take(options, 3)];
    const bool checks_all = take(options, 2);
    uint8_t *fast = new_canvas(&transform, channels), *portable = new_canvas(&transform, channels);
    const ftr_status status =
        ftr_jpeg_decode(used_workspace(), jpeg, &transform, channels, checks_all, fast);
    ftr_workspace *fresh = fresh_workspace();
    CHECK(status == ftr_jpeg_decode(fresh, jpeg, &transform, channels, checks_all, portable));
    CHECK(status == FTR_SUSPECT ||
          (!status && !memcmp(fast, portable, canvas_bytes(&transform, channels))));
    ftr_workspace_free(fresh);
    free(fast);
    free(portable);
}

/* Only large pictures are halved by themselves, and those are slow to fuzz. */
static void check_halved_planes(const ftr_jpeg *jpeg, ftr_span *options) {
    plane planes[MOST_COMPONENTS];
    for (size_t i = 0; i < jpeg->components; i++) {
        const unsigned halvings = planes[i].halvings = take(options, FTR_MOST_HALVINGS + 1);
        const uint32_t down = (i ? jpeg->luma_down : 1) << halvings;
        const uint32_t across = (i ? jpeg->luma_across : 1) << halvings;
        planes[i].needed = take_region(
            options, (ftr_size){(jpeg->height - 1) / down + 1, (jpeg->width - 1) / across + 1});
    }
    if (ftr_read_planes(used_workspace(), jpeg, planes, jpeg->components, false)) return;
    for (size_t i = 0; i < jpeg->components; i++) {
        const ftr_region needed = planes[i].needed;
        for (size_t y = needed.top; y < needed.top + needed.height; y++)
            free(copy_of(sample_at(planes[i].view, y, needed.left, 1), needed.width));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const ftr_span file = {data, size};
    ftr_span options = file;
    ftr_jpeg jpeg;
    ftr_probe(data, size, &jpeg);
    if (!jpeg.ordinary || (uint64_t)jpeg.height * jpeg.width > MOST_PIXELS) return 0;
    check_a_transform(&jpeg, &options);
    check_against_libjpeg(file, &jpeg, &options);
    check_halved_planes(&jpeg, &options);
    return 0;
}
