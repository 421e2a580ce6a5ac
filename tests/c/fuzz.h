/* What the libFuzzer targets share. */
#ifndef FTR_TESTS_FUZZ_H
#define FTR_TESTS_FUZZ_H

#include "check.h"

#include <string.h>

#include "probe/probe.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Exactly `size` bytes on the heap, so that the sanitizer sees any read past them. */
static inline uint8_t *copy_of(const uint8_t *data, size_t size) {
    uint8_t *copy = malloc(size ? size : 1);
    CHECK(copy != NULL);
    if (size) memcpy(copy, data, size);
    return copy;
}

static inline void check_probe(const uint8_t *data, size_t size) {
    ftr_jpeg jpeg;
    ftr_image image = ftr_probe(data, size, &jpeg);
    CHECK(!jpeg.ordinary || jpeg.scan_count == 1);
    for (const ftr_scan *scan = jpeg.scans; scan < jpeg.scans + jpeg.scan_count; scan++)
        CHECK(image.verdict == FTR_IMAGE_SOUND && scan->data + scan->size < data + size);
    CHECK(image.orientation >= 1 && image.orientation <= 8);
    if (image.verdict != FTR_IMAGE_SOUND) {
        CHECK(image.reason && strlen(image.reason));
        return;
    }
    CHECK(!image.reason);
    CHECK(image.format == FTR_FORMAT_JPEG || image.format == FTR_FORMAT_PNG);
    CHECK(image.height && image.width && image.channels >= 1 && image.channels <= 4);
}

#endif
