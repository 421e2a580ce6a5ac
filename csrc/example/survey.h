/* Tallies what records hold under each key. */
#ifndef FTR_EXAMPLE_SURVEY_H
#define FTR_EXAMPLE_SURVEY_H

#include "example/keys.h"
#include "example/parse.h"

/* In how many records, and with what lengths. A feature list's length is its number of steps. */
typedef struct {
    size_t present, fewest, most;
} ftr_tally;

typedef struct {
    ftr_tally kinds[FTR_INT64 + 1];
    size_t last_record; /* that had the key, counted from 1 */
    bool binary;        /* a feature's value was not UTF-8 */
} ftr_key_tally;

typedef struct {
    ftr_keys keys;
    ftr_buffer tallies; /* ftr_key_tally, numbered as the keys are */
} ftr_tallies;

/* All zeros is an empty survey. */
typedef struct {
    ftr_tallies features, lists;
    size_t records, others; /* `others` are neither Examples nor SequenceExamples */
    ftr_parser parser;
} ftr_survey;

/* Fails only with FTR_NO_MEMORY. */
ftr_status ftr_survey_add(ftr_survey *survey, const ftr_span *payloads, size_t count);

/* Adds all that another survey has found. Fails only with FTR_NO_MEMORY. */
ftr_status ftr_survey_join(ftr_survey *survey, const ftr_survey *other);

void ftr_survey_free(ftr_survey *survey);

#endif
