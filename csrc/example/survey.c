#include "example/survey.h"

#include "util/utf8.h"

/* NULL if memory runs out. `number` is a guess, and becomes the next one. */
static ftr_key_tally *tally_of(ftr_tallies *all, ftr_span key, size_t *number) {
    size_t found = ftr_keys_find(&all->keys, key, *number);
    if (found == FTR_NO_KEY) {
        const ftr_key_tally empty = {0};
        found = all->keys.count;
        if (!ftr_buffer_append(&all->tallies, &empty, sizeof empty) ||
            !ftr_keys_add(&all->keys, key))
            return NULL;
    }
    *number = found + 1;
    return (ftr_key_tally *)all->tallies.data + found;
}

static void join_tally(ftr_tally *tally, ftr_tally more) {
    if (!more.present) return;
    if (!tally->present || more.fewest < tally->fewest) tally->fewest = more.fewest;
    if (more.most > tally->most) tally->most = more.most;
    tally->present += more.present;
}

/* Of a key that comes twice the last counts, so a record is gone through from its end. */
static bool note_once(ftr_key_tally *key, size_t record, ftr_kind kind, size_t length) {
    if (key->last_record == record) return false;
    key->last_record = record;
    join_tally(&key->kinds[kind], (ftr_tally){1, length, length});
    return true;
}

static void note_text(ftr_key_tally *key, const ftr_parser *parser,
                      const ftr_parsed_feature *feature) {
    const ftr_span *pieces = (const ftr_span *)parser->pieces.data;
    for (size_t n = 0; feature->kind == FTR_BYTES && n < feature->count && !key->binary; n++)
        key->binary = !ftr_is_utf8(pieces[feature->first_piece + n]);
}

static bool note_features(ftr_survey *survey) {
    const ftr_parsed_feature *features = (const ftr_parsed_feature *)survey->parser.features.data;
    for (size_t i = survey->parser.features.size / sizeof *features, guess = 0; i--;) {
        const ftr_parsed_feature *feature = &features[i];
        ftr_key_tally *key = tally_of(&survey->features, feature->key, &guess);
        if (!key) return false;
        if (note_once(key, survey->records, feature->kind, feature->count))
            note_text(key, &survey->parser, feature);
    }
    return true;
}

static bool note_lists(ftr_survey *survey) {
    const ftr_parsed_list *lists = (const ftr_parsed_list *)survey->parser.lists.data;
    const ftr_parsed_feature *steps = (const ftr_parsed_feature *)survey->parser.steps.data;
    for (size_t i = survey->parser.lists.size / sizeof *lists, guess = 0; i--;) {
        ftr_key_tally *key = tally_of(&survey->lists, lists[i].key, &guess);
        if (!key) return false;
        ftr_kind kind = FTR_KINDLESS;
        for (size_t n = lists[i].first_step; n < lists[i].end_step && kind == FTR_KINDLESS; n++)
            kind = steps[n].kind;
        if (!note_once(key, survey->records, kind, lists[i].end_step - lists[i].first_step))
            continue;
        for (size_t n = lists[i].first_step; n < lists[i].end_step; n++)
            note_text(key, &survey->parser, &steps[n]);
    }
    return true;
}

ftr_status ftr_survey_add(ftr_survey *survey, const ftr_span *payloads, size_t count) {
    for (size_t i = 0; i < count; i++) {
        survey->records++;
        ftr_parser_clear(&survey->parser);
        const ftr_status status = ftr_parse(&survey->parser, payloads[i], true);
        if (status == FTR_NO_MEMORY) return status;
        if (status) survey->others++;
        else if (!note_features(survey) || !note_lists(survey)) return FTR_NO_MEMORY;
    }
    return FTR_OK;
}

static bool join_tallies(ftr_tallies *all, const ftr_tallies *other) {
    for (size_t i = 0, guess = 0; i < other->keys.count; i++) {
        const ftr_key_tally *more = (const ftr_key_tally *)other->tallies.data + i;
        ftr_key_tally *key = tally_of(all, other->keys.keys[i], &guess);
        if (!key) return false;
        key->binary |= more->binary;
        for (int kind = 0; kind <= FTR_INT64; kind++)
            join_tally(&key->kinds[kind], more->kinds[kind]);
    }
    return true;
}

ftr_status ftr_survey_join(ftr_survey *survey, const ftr_survey *other) {
    survey->records += other->records;
    survey->others += other->others;
    const bool joined = join_tallies(&survey->features, &other->features) &&
                        join_tallies(&survey->lists, &other->lists);
    return joined ? FTR_OK : FTR_NO_MEMORY;
}

static void free_tallies(ftr_tallies *all) {
    ftr_keys_free(&all->keys);
    ftr_buffer_free(&all->tallies);
}

void ftr_survey_free(ftr_survey *survey) {
    free_tallies(&survey->features);
    free_tallies(&survey->lists);
    ftr_parser_free(&survey->parser);
}
