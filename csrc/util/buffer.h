/* Byte ranges, growable buffers and the statuses shared by the core. */
#ifndef FTR_BUFFER_H
#define FTR_BUFFER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "util/compiler.h"

typedef enum {
    FTR_OK,
    FTR_NO_MEMORY,
    FTR_TOO_LARGE,
    FTR_CUT,           /* the data ends inside a record */
    FTR_BAD_LENGTH,    /* a record's length fails its checksum */
    FTR_BAD_PAYLOAD,   /* a record's payload fails its checksum */
    FTR_MALFORMED,     /* protobuf would refuse these bytes */
    FTR_OTHER_MESSAGE, /* well-formed, but with none of the expected fields */
    FTR_WRONG_KIND,
    FTR_SUSPECT,      /* a JPEG's scan is not as most encoders write it */
    FTR_DAMAGED_SCAN, /* nor as any does */
} ftr_status;

/* Borrowed bytes: whoever made the span keeps them alive. */
typedef struct {
    const uint8_t *data;
    size_t size;
} ftr_span;

/* All zeros is an empty buffer. Growing moves `data`, which is aligned for any type. */
typedef struct {
    uint8_t *data;
    size_t size, capacity;
} ftr_buffer;

bool ftr_buffer_grow(ftr_buffer *buffer, size_t extra);
void ftr_buffer_free(ftr_buffer *buffer);

/* Empties the buffer, and gives back the memory that one huge item made it take. */
void ftr_buffer_reset(ftr_buffer *buffer);

/* Makes room for `extra` more bytes; afterwards `data` is not NULL. */
static inline bool ftr_buffer_reserve(ftr_buffer *buffer, size_t extra) {
    return buffer->capacity - buffer->size > extra || ftr_buffer_grow(buffer, extra);
}

/* Adds `size` bytes for the caller to fill. NULL if memory runs out. */
static inline void *ftr_buffer_extend(ftr_buffer *buffer, size_t size) {
    if (!ftr_buffer_reserve(buffer, size)) return NULL;
    buffer->size += size;
    return buffer->data + buffer->size - size;
}

/* Room for `size` bytes in a buffer that stays empty, and whose bytes need not be kept. NULL if
 * memory runs out. With FTR_CHECKED_SCRATCH, AddressSanitizer reports a byte past the room. */
void *ftr_buffer_scratch(ftr_buffer *buffer, size_t size);

/* For large values, which stay in the cache better than they would through one memcpy. */
void ftr_copy_large(uint8_t *out, const uint8_t *in, size_t size);

/* memcpy that returns the end, inlined for the short keys and values of most records. */
static inline uint8_t *ftr_copy(uint8_t *out, const void *from, size_t size) {
    const uint8_t *in = from;
    if (size > 32) {
        ftr_copy_large(out, in, size);
    } else if (size >= 16) {
        memcpy(out, in, 16);
        memcpy(out + size - 16, in + size - 16, 16);
    } else if (size >= 8) {
        memcpy(out, in, 8);
        memcpy(out + size - 8, in + size - 8, 8);
    } else if (size >= 4) {
        memcpy(out, in, 4);
        memcpy(out + size - 4, in + size - 4, 4);
    } else if (size) {
        out[0] = in[0];
        out[size / 2] = in[size / 2];
        out[size - 1] = in[size - 1];
    }
    return out + size;
}

static inline bool ftr_buffer_append(ftr_buffer *buffer, const void *data, size_t size) {
    uint8_t *out = ftr_buffer_extend(buffer, size);
    if (out) ftr_copy(out, data, size);
    return out != NULL;
}

#endif
