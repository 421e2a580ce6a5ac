/* The protobuf wire format, as far as Example and SequenceExample use it. */
#ifndef FTR_WIRE_H
#define FTR_WIRE_H

#include "util/buffer.h"

/* A kind's number is its field number in Feature. */
typedef enum { FTR_KINDLESS, FTR_BYTES, FTR_FLOAT, FTR_INT64 } ftr_kind;

/* Tags of length-delimited fields 1 and 2. */
enum { FTR_TAG_1 = 0x0a, FTR_TAG_2 = 0x12 };

/* In memory a value is an ftr_span, a float or an int64_t. */
static inline size_t ftr_value_size(ftr_kind kind) {
    return kind == FTR_BYTES ? sizeof(ftr_span) : kind == FTR_FLOAT ? 4 : 8;
}

static inline size_t ftr_varint_size(uint64_t value) {
    return value < 0x80 ? 1 : ftr_top_bit(value) / 7 + 1;
}

static inline uint8_t *ftr_put_varint(uint8_t *out, uint64_t value) {
    for (; value >= 0x80; value >>= 7) *out++ = (uint8_t)(value | 0x80);
    *out++ = (uint8_t)value;
    return out;
}

/* The size of a length-delimited field that holds `size` bytes. */
static inline size_t ftr_field_size(size_t size) { return 1 + ftr_varint_size(size) + size; }

static inline uint8_t *ftr_put_field_head(uint8_t *out, uint8_t tag, size_t size) {
    *out = tag;
    return ftr_put_varint(out + 1, size);
}

static inline uint8_t *ftr_put_field(uint8_t *out, uint8_t tag, ftr_span content) {
    return ftr_copy(ftr_put_field_head(out, tag, content.size), content.data, content.size);
}

/* Returns the position after the varint, or NULL if it is cut or over ten bytes long. */
static inline const uint8_t *ftr_get_varint(const uint8_t *at, const uint8_t *end, uint64_t *out) {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 70 && at < end; shift += 7) {
        uint8_t byte = *at++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) {
            *out = value;
            return at;
        }
    }
    return NULL;
}

#endif
