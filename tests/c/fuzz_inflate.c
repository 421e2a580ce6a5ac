/* The input is the size that a member declares, in two bytes, and then its deflate stream. */
#include "fuzz.h"

#include "archive/inflate.h"

/* NULL if the stream is refused. The output starts as `filler`, and has no byte to spare. */
static uint8_t *inflated(ftr_span stream, size_t size, int filler) {
    uint8_t *out = malloc(size ? size : 1);
    CHECK(out != NULL);
    memset(out, filler, size);
    if (ftr_inflate(stream, out, size)) return out;
    free(out);
    return NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    enum { PADDING = 16 };
    uint16_t declared;
    if (size < sizeof declared) return 0;
    memcpy(&declared, data, sizeof declared);
    const ftr_span stream = {data + sizeof declared, size - sizeof declared};
    uint8_t *first = inflated(stream, declared, 0);
    if (!first) return 0;
    CHECK(!inflated(stream, declared + 1u, 0));
    CHECK(!declared || !inflated(stream, declared - 1u, 0));

    /* Neither what follows the stream nor what the output held may change the result. */
    uint8_t *padded = malloc(stream.size + PADDING);
    CHECK(padded != NULL);
    memset(ftr_copy(padded, stream.data, stream.size), 0xff, PADDING);
    uint8_t *second = inflated((ftr_span){padded, stream.size + PADDING}, declared, 0xff);
    CHECK(second && !memcmp(first, second, declared));
    free(first);
    free(second);
    free(padded);
    return 0;
}
