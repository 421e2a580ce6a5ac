#include "fuzz_archive.h"

enum { CHECKSUM_AT = 148, MAGIC_AT = 257 };

/* Also with the checksums of its headers mended, or few changes would get past them. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    check_listing(ftr_list_tar, (ftr_span){data, size});
    uint8_t *mended = copy_of(data, size);
    for (size_t at = 0; at + FTR_TAR_BLOCK <= size; at += FTR_TAR_BLOCK) {
        uint8_t *block = mended + at;
        if (block[MAGIC_AT] != 'u') continue;
        unsigned sum = 0;
        memset(block + CHECKSUM_AT, ' ', 8);
        for (size_t i = 0; i < FTR_TAR_BLOCK; i++) sum += block[i];
        snprintf((char *)block + CHECKSUM_AT, 7, "%06o", sum % 01000000);
    }
    check_listing(ftr_list_tar, (ftr_span){mended, size});
    free(mended);
    return 0;
}
