#include "example/parse.h"

#include "example/keys.h"
#include "util/utf8.h"

enum { VARINT = 0, FIXED64 = 1, DELIMITED = 2, GROUP_START = 3, GROUP_END = 4, FIXED32 = 5 };
enum { DEEPEST_GROUP = 100, LONGEST_TAG = 5, LONGEST_VARINT = 10 };

typedef struct {
    uint32_t tag;
    ftr_span content;
} field;

static bool read_any_field(ftr_span *message, field *out, int depth);

static bool skip_group(ftr_span *message, uint32_t start_tag, int depth) {
    field inner;
    while (depth < DEEPEST_GROUP && read_any_field(message, &inner, depth + 1))
        if ((inner.tag & 7) == GROUP_END) return inner.tag >> 3 == start_tag >> 3;
    return false;
}

static bool read_any_field(ftr_span *message, field *out, int depth) {
    const uint8_t *end = message->data + message->size;
    uint64_t tag, size = 0, ignored;
    const uint8_t *at = ftr_get_varint(message->data, end, &tag), *after;
    if (!at || at - message->data > LONGEST_TAG || tag > UINT32_MAX || tag < 8) return false;
    switch (tag & 7) {
    case VARINT:
        if (!(after = ftr_get_varint(at, end, &ignored))) return false;
        size = (uint64_t)(after - at);
        break;
    case DELIMITED:
        if (!(at = ftr_get_varint(at, end, &size))) return false;
        break;
    case FIXED64: size = 8; break;
    case FIXED32: size = 4; break;
    case GROUP_START: break;
    case GROUP_END:
        if (!depth) return false;
        break;
    default: return false;
    }
    if (size > (uint64_t)(end - at)) return false;
    *out = (field){(uint32_t)tag, {at, size}};
    *message = (ftr_span){at + size, (size_t)(end - at) - size};
    return (tag & 7) != GROUP_START || skip_group(message, (uint32_t)tag, depth);
}

/* Takes the next field off the front of a message that is not empty. */
static inline bool read_field(ftr_span *message, field *out) {
    const uint8_t *at = message->data;
    if (message->size >= 2 && (at[0] & 0x87) == DELIMITED && at[0] >= 8 && at[1] < 0x80 &&
        at[1] <= message->size - 2) {
        *out = (field){at[0], {at + 2, at[1]}};
        *message = (ftr_span){at + 2 + at[1], message->size - 2 - at[1]};
        return true;
    }
    /* Copies, so that the caller's variables can stay in registers on the short path. */
    ftr_span rest = *message;
    field found = {0};
    bool good = read_any_field(&rest, &found, 0);
    *message = rest;
    *out = found;
    return good;
}

static inline bool count_varints(ftr_span run, size_t *count) {
    size_t ended = 0, unfinished = 0;
    for (size_t i = 0; i < run.size; i++) {
        size_t continues = run.data[i] >> 7;
        ended += 1 - continues;
        unfinished = (unfinished + 1) * continues;
        if (unfinished == LONGEST_VARINT) return false;
    }
    *count += ended;
    return !unfinished;
}

static inline size_t piece_count(const ftr_parser *parser) {
    return parser->pieces.size / sizeof(ftr_span);
}

static inline ftr_status add_piece(ftr_parser *parser, ftr_span content, ftr_parsed_feature *out) {
    if (out->kind == FTR_BYTES) {
        out->count++;
    } else if (out->kind == FTR_FLOAT) {
        if (content.size % 4) return FTR_MALFORMED;
        out->count += content.size / 4;
    } else if (!count_varints(content, &out->count)) {
        return FTR_MALFORMED;
    }
    ftr_span *piece = ftr_buffer_extend(&parser->pieces, sizeof *piece);
    if (!piece) return FTR_NO_MEMORY;
    *piece = content;
    return FTR_OK;
}

static inline ftr_status add_short_entry(ftr_parser *parser, ftr_short_entry entry) {
    if (!ftr_is_utf8(entry.key)) return FTR_MALFORMED;
    ftr_parsed_feature *out = ftr_buffer_extend(&parser->features, sizeof *out);
    if (!out) return FTR_NO_MEMORY;
    const size_t first = piece_count(parser);
    *out = (ftr_parsed_feature){entry.key, entry.kind, 0, first, first + 1};
    return add_piece(parser, entry.piece, out);
}

static inline ftr_status parse_list(ftr_parser *parser, ftr_span list, ftr_parsed_feature *out) {
    const uint32_t unpacked_tag = out->kind == FTR_FLOAT ? 8 | FIXED32 : 8 | VARINT;
    for (field item; list.size;) {
        if (!read_field(&list, &item)) return FTR_MALFORMED;
        if (item.tag != FTR_TAG_1 && (item.tag != unpacked_tag || out->kind == FTR_BYTES)) continue;
        ftr_status status = add_piece(parser, item.content, out);
        if (status) return status;
    }
    out->end_piece = piece_count(parser);
    return FTR_OK;
}

/* Merges into `out`: lists of one kind are joined, and another kind starts afresh. */
static inline ftr_status parse_feature(ftr_parser *parser, ftr_span message,
                                       ftr_parsed_feature *out) {
    for (field list; message.size;) {
        if (!read_field(&message, &list)) return FTR_MALFORMED;
        if ((list.tag & 7) != DELIMITED || list.tag >> 3 > FTR_INT64) continue;
        if (out->kind != (ftr_kind)(list.tag >> 3)) {
            out->kind = (ftr_kind)(list.tag >> 3);
            out->count = 0;
            out->first_piece = piece_count(parser);
        }
        ftr_status status = parse_list(parser, list.content, out);
        if (status) return status;
    }
    return FTR_OK;
}

static ftr_status parse_steps(ftr_parser *parser, ftr_span message) {
    for (field item; message.size;) {
        if (!read_field(&message, &item)) return FTR_MALFORMED;
        if (item.tag != FTR_TAG_1) continue;
        ftr_parsed_feature step = {0};
        ftr_status status = parse_feature(parser, item.content, &step);
        if (status) return status;
        if (!ftr_buffer_append(&parser->steps, &step, sizeof step)) return FTR_NO_MEMORY;
    }
    return FTR_OK;
}

/* Protobuf reads many other messages as an Example with no features, or with garbage for
 * keys. These signs tell them from a true one. */
typedef struct {
    bool has_map, has_value, looks_foreign;
} evidence;

/* An entry with an unknown field stays out of the map, as in protobuf. */
static inline ftr_status parse_entry(ftr_parser *parser, ftr_span entry, bool of_lists,
                                     evidence *signs) {
    ftr_parsed_feature feature = {.key = {entry.data, 0}};
    const size_t first_step = parser->steps.size / sizeof feature;
    bool known = true;
    for (field part; entry.size;) {
        if (!read_field(&entry, &part)) return FTR_MALFORMED;
        if (part.tag == FTR_TAG_1) {
            if (!ftr_is_utf8(part.content)) return FTR_MALFORMED;
            feature.key = part.content;
        } else if (part.tag == FTR_TAG_2) {
            signs->has_value = true;
            ftr_status status = of_lists ? parse_steps(parser, part.content)
                                         : parse_feature(parser, part.content, &feature);
            if (status) return status;
        } else {
            known = false;
        }
    }
    if (!signs->has_value && feature.key.size && feature.key.data[0] == FTR_TAG_1)
        signs->looks_foreign = true; /* the key is itself a message */
    if (!known) return FTR_OK;
    if (of_lists) {
        ftr_parsed_list list = {feature.key, first_step, parser->steps.size / sizeof feature};
        return ftr_buffer_append(&parser->lists, &list, sizeof list) ? FTR_OK : FTR_NO_MEMORY;
    }
    ftr_parsed_feature *stored = ftr_buffer_extend(&parser->features, sizeof feature);
    if (!stored) return FTR_NO_MEMORY;
    *stored = feature;
    return FTR_OK;
}

ftr_status ftr_parse(ftr_parser *parser, ftr_span payload, bool sequence) {
    evidence signs = {.has_map = !payload.size};
    for (field map; payload.size;) {
        if (!read_field(&payload, &map)) return FTR_MALFORMED;
        const bool of_lists = map.tag == FTR_TAG_2;
        if (of_lists && !sequence && map.content.size) parser->passed_over_lists = true;
        if (map.tag != FTR_TAG_1 && !(of_lists && sequence)) continue;
        signs.has_map = true;
        for (field entry; map.content.size;) {
            ftr_short_entry usual;
            if (!of_lists && ftr_take_short_entry(&map.content, &usual)) {
                ftr_status status = add_short_entry(parser, usual);
                if (status) return status;
                signs.has_value = true;
                continue;
            }
            if (!read_field(&map.content, &entry)) return FTR_MALFORMED;
            if (entry.tag != FTR_TAG_1) {
                signs.looks_foreign = true;
                continue;
            }
            ftr_status status = parse_entry(parser, entry.content, of_lists, &signs);
            if (status) return status;
        }
    }
    return signs.has_value || (signs.has_map && !signs.looks_foreign) ? FTR_OK
                                                                      : FTR_OTHER_MESSAGE;
}

static bool has_key(ftr_span entry, ftr_span key) {
    ftr_span last = {entry.data, 0};
    for (field part; entry.size;) {
        if (!read_any_field(&entry, &part, 0)) return false;
        if (part.tag == FTR_TAG_1) last = part.content;
    }
    return ftr_same_bytes(last, key);
}

bool ftr_has_feature_list(ftr_span payload, ftr_span key) {
    for (field map; payload.size && read_any_field(&payload, &map, 0);) {
        if (map.tag != FTR_TAG_2) continue;
        for (field entry; map.content.size && read_any_field(&map.content, &entry, 0);)
            if (entry.tag == FTR_TAG_1 && has_key(entry.content, key)) return true;
    }
    return false;
}

void ftr_parsed_values(const ftr_parser *parser, const ftr_parsed_feature *feature, void *out) {
    const ftr_span *pieces = (const ftr_span *)parser->pieces.data;
    uint8_t *next = out;
    for (size_t i = feature->first_piece; i < feature->end_piece; i++) {
        const ftr_span piece = pieces[i];
        if (feature->kind == FTR_BYTES) {
            next = ftr_copy(next, &piece, sizeof piece);
        } else if (feature->kind == FTR_FLOAT) {
            next = ftr_copy(next, piece.data, piece.size);
        } else {
            uint64_t value = 0;
            for (const uint8_t *at = piece.data, *end = at + piece.size; at < end;) {
                at = ftr_get_varint(at, end, &value);
                next = ftr_copy(next, &value, sizeof value);
            }
        }
    }
}

static void each_buffer(ftr_parser *parser, void (*action)(ftr_buffer *)) {
    action(&parser->features);
    action(&parser->pieces);
    action(&parser->lists);
    action(&parser->steps);
}

void ftr_parser_clear(ftr_parser *parser) {
    each_buffer(parser, ftr_buffer_reset);
    parser->passed_over_lists = false;
}

void ftr_parser_free(ftr_parser *parser) { each_buffer(parser, ftr_buffer_free); }
