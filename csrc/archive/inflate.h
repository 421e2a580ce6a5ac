/* Inflates a zip's member, whose size is known, in one step. */
#ifndef FTR_ARCHIVE_INFLATE_H
#define FTR_ARCHIVE_INFLATE_H

#include "util/buffer.h"

/* Whether a raw deflate stream (RFC 1951) ends after giving exactly `size` bytes. Bytes may follow
 * its end. Whatever the stream holds, nothing is written past `size`. Unlike zlib, it takes a
 * Huffman code with gaps, as long as the stream uses none of them. */
bool ftr_inflate(ftr_span stream, uint8_t *out, size_t size);

#endif
