/* Probes each input twice: as it is, and with the checksums that a mutation cannot guess. */
#include "fuzz.h"

#include "probe/internal.h"
#include "util/crc32.h"

enum { SIGNATURE = 8, CHUNK_FRAMING = 12 };

static void mend_checksums(uint8_t *data, size_t size) {
    for (size_t at = SIGNATURE; at + CHUNK_FRAMING <= size;) {
        size_t length = big_endian_32(data + at);
        if (length > size - at - CHUNK_FRAMING) return;
        uint32_t crc = __builtin_bswap32(ftr_crc32(data + at + 4, length + 4));
        at += CHUNK_FRAMING + length;
        memcpy(data + at - sizeof crc, &crc, sizeof crc);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    check_probe(data, size);
    uint8_t *mended = copy_of(data, size);
    mend_checksums(mended, size);
    check_probe(mended, size);
    free(mended);
    return 0;
}
