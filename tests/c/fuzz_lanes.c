/* The check of sequential scans against libjpeg, and against the decoder's walk in one lane. */
#include "fuzz_libjpeg.h"

#include "pixels/workspace.h"

static bool decoder_skips_all(const ftr_jpeg *jpeg) {
    scan_reader reader;
    return !ftr_scan_open(&reader, &used_workspace()->scan, jpeg, 0, true) &&
           ftr_kernels->skip_mcus(&reader, jpeg->scans->mcus) &&
           interval_is_done(&reader, reader.reader);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    ftr_jpeg jpeg;
    const ftr_image image = ftr_probe(data, size, &jpeg);
    if (!jpeg.scan_count || jpeg.progressive || image.height * image.width > MOST_PIXELS) return 0;
    if (checked((ftr_span){data, size}, &jpeg) == FTR_OK || !jpeg.ordinary) return 0;
    CHECK(!decoder_skips_all(&jpeg) ||
          !ftr_machine_load(&used_workspace()->lanes.machine, jpeg.scans));
    return 0;
}
