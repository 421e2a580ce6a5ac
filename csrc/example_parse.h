/* Parses Example and SequenceExample as protobuf does, unusual encodings included. */
#ifndef FTR_EXAMPLE_PARSE_H
#define FTR_EXAMPLE_PARSE_H

#include "wire.h"

/* A piece is one bytes value, or a run of floats or varints. A key may come twice in
 * a record, and then the last one counts. */
typedef struct {
    ftr_span key;
    ftr_kind kind;
    size_t count;
    size_t first_piece, end_piece;
} ftr_parsed_feature;

typedef struct {
    ftr_span key;
    size_t first_step, end_step;
} ftr_parsed_list;

/* What has been parsed since the last clear. Spans point into the payloads.
 * All zeros is a new parser; one thread uses it at a time. */
typedef struct {
    ftr_buffer features;    /* ftr_parsed_feature */
    ftr_buffer pieces;      /* ftr_span */
    ftr_buffer lists;       /* ftr_parsed_list */
    ftr_buffer steps;       /* ftr_parsed_feature, without keys */
    bool passed_over_lists; /* an Example had what looks like feature lists */
} ftr_parser;

void ftr_parser_clear(ftr_parser *parser);
void ftr_parser_free(ftr_parser *parser);

/* Adds one record's features to the parser, and its feature lists too for a `sequence`. */
ftr_status ftr_parse(ftr_parser *parser, ftr_span payload, bool sequence);

/* Writes feature->count values, each of ftr_value_size(feature->kind) bytes. */
void ftr_parsed_values(const ftr_parser *parser, const ftr_parsed_feature *feature, void *out);

#endif
