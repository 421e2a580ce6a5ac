/* The check of progressive scans against libjpeg. */
#include "fuzz_libjpeg.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    ftr_jpeg jpeg;
    const ftr_image image = ftr_probe(data, size, &jpeg);
    if (jpeg.scan_count && jpeg.progressive && image.height * image.width <= MOST_PIXELS)
        checked((ftr_span){data, size}, &jpeg);
    return 0;
}
