/* Framing, Examples, columns and the sort. */
#include "check.h"

#include "example/batch.h"
#include "crc32c/crc32c.h"
#include "example/rows.h"
#include "record/frame.h"
#include "example/numbers.h"
#include "util/sort.h"

#define TEXT(literal) ((ftr_span){(const uint8_t *)(literal), sizeof(literal) - 1})
#define COUNT(array) (sizeof(array) / sizeof *(array))

static ftr_span span_of(ftr_buffer buffer) { return (ftr_span){buffer.data, buffer.size}; }

static void test_framing_vectors(void) {
    ftr_buffer out = {0};
    CHECK(!ftr_frame_append(&out, NULL, 0));
    CHECK(ftr_same_bytes(span_of(out), TEXT("\0\0\0\0\0\0\0\0\x29\x03\x98\x07\xd8\xea\x82\xa2")));
    out.size = 0;
    CHECK(!ftr_frame_append(&out, (const uint8_t *)"123456789", 9));
    CHECK(ftr_same_bytes(span_of(out), TEXT("\x09\0\0\0\0\0\0\0\x37\xf9\x71\x39"
                                            "123456789\xe5\xb0\x8a\xc7")));
    ftr_buffer_free(&out);
}

static void test_every_cut_and_every_flipped_bit_is_seen(void) {
    enum { PAYLOAD = 21, SIZE = PAYLOAD + FTR_FRAME_OVERHEAD };
    uint8_t record[SIZE] = {0};
    uint64_t length;
    ftr_frame_seal(record, PAYLOAD);
    guarded_memory memory = map_guarded(SIZE);
    for (size_t size = 0; size <= SIZE; size++) {
        ftr_span cut = {memcpy(memory.end - size, record, size), size};
        CHECK(ftr_frame_check(cut, PAYLOAD, &length) == (size < SIZE ? FTR_CUT : FTR_OK));
    }
    const ftr_span whole = {record, SIZE};
    CHECK(ftr_frame_check(whole, PAYLOAD - 1, &length) == FTR_TOO_LARGE);
    for (size_t bit = 0; bit < 8 * SIZE; bit++) {
        record[bit / 8] ^= (uint8_t)(1 << bit % 8);
        ftr_status expected = bit / 8 < FTR_FRAME_HEADER ? FTR_BAD_LENGTH : FTR_BAD_PAYLOAD;
        CHECK(ftr_frame_check(whole, UINT64_MAX, &length) == expected);
        record[bit / 8] ^= (uint8_t)(1 << bit % 8);
    }
}

static void test_a_stream_is_scanned_walked_and_indexed(void) {
    static uint8_t noise[5000];
    const size_t lengths[] = {3, 0, sizeof noise};
    ftr_buffer stream = {0}, sizes = {0}, index = {0};
    for (size_t i = 0; i < sizeof noise; i++) noise[i] = (uint8_t)next_random();
    for (size_t i = 0; i < COUNT(lengths); i++)
        CHECK(!ftr_frame_append(&stream, noise, lengths[i]));

    ftr_span payloads[4];
    CHECK(ftr_frame_scan(span_of(stream), UINT64_MAX, payloads, 4) == 3);
    CHECK(ftr_same_bytes(payloads[2], (ftr_span){noise, sizeof noise}));
    CHECK(ftr_frame_extend_crc(5, payloads, 3) == ftr_crc32c(5, stream.data, stream.size));
    CHECK(ftr_frame_find_header((ftr_span){stream.data + 1, stream.size - 1}) == 18);

    uint64_t next, offset = UINT32_MAX;
    CHECK(!ftr_frame_walk(span_of(stream), &sizes, &next) && next == stream.size);
    CHECK(!ftr_frame_index(&index, (const int64_t *)sizes.data, 3, &offset));
    CHECK(ftr_same_bytes(span_of(index), TEXT("4294967295 19\n4294967314 16\n4294967330 5016\n")));
    ftr_buffer_free(&stream);
    ftr_buffer_free(&sizes);
    ftr_buffer_free(&index);
}

static void test_example_vector(void) {
    ftr_feature feature = {
        .key = TEXT("n"), .kind = FTR_INT64, .values = (int64_t[]){1, 300}, .count = 2};
    ftr_buffer out = {0};
    CHECK(!ftr_append_example(&out, &feature, 1, FTR_AS_MESSAGE));
    CHECK(ftr_same_bytes(span_of(out),
                         TEXT("\n\x0e\n\x0c\n\x01n\x12\x07\x1a\x05\n\x03\x01\xac\x02")));
    ftr_buffer_free(&out);
}

enum { MOST_VALUES = 200 };

static void check_parsed(const ftr_parser *parser, const ftr_buffer *parsed, size_t position,
                         const ftr_feature *expected) {
    const ftr_parsed_feature *feature = (const ftr_parsed_feature *)parsed->data + position;
    ftr_span values[MOST_VALUES];
    CHECK(position < parsed->size / sizeof *feature);
    CHECK(feature->kind == expected->kind && feature->count == expected->count);
    CHECK(parsed == &parser->steps || ftr_same_bytes(feature->key, expected->key));
    ftr_parsed_values(parser, feature, values);
    if (feature->kind == FTR_BYTES) {
        for (size_t i = 0; i < feature->count; i++)
            CHECK(ftr_same_bytes(values[i], ((const ftr_span *)expected->values)[i]));
    } else if (feature->count) {
        CHECK(!memcmp(values, expected->values, feature->count * ftr_value_size(feature->kind)));
    }
}

/* The counts take every length prefix across its one-byte limit. */
static void test_round_trips(void) {
    static const uint8_t letters[MOST_VALUES] = "some bytes";
    int64_t integers[MOST_VALUES];
    float floats[MOST_VALUES];
    ftr_span strings[MOST_VALUES];
    for (size_t i = 0; i < MOST_VALUES; i++) {
        integers[i] = (int64_t)((uint64_t)next_random() << 32 >> i % 64);
        floats[i] = (float)next_random() / 7;
        strings[i] = (ftr_span){letters, next_random() % MOST_VALUES};
    }
    ftr_buffer out = {0};
    ftr_parser parser = {0};
    for (size_t count = 0; count <= MOST_VALUES; count++) {
        ftr_feature features[] = {
            {.key = TEXT("integers"), .kind = FTR_INT64, .values = integers, .count = count},
            {.key = TEXT(""), .kind = FTR_FLOAT, .values = floats, .count = count},
            {.key = TEXT("\xe6\x9d\x8e"), .kind = FTR_BYTES, .values = strings, .count = count},
            {.key = TEXT("none")},
        };
        ftr_feature_list list = {.key = TEXT("steps"), .steps = 3};
        ftr_span payloads[2];
        out.size = 0;
        CHECK(!ftr_append_example(&out, features, 4, FTR_AS_RECORD));
        CHECK(!ftr_append_sequence(&out, features, 1, &list, 1));
        CHECK(ftr_frame_scan(span_of(out), UINT64_MAX, payloads, 2) == 2);

        ftr_parser_clear(&parser);
        CHECK(!ftr_parse(&parser, payloads[0], false));
        for (size_t i = 0; i < 4; i++) check_parsed(&parser, &parser.features, i, &features[i]);
        ftr_parser_clear(&parser);
        CHECK(!ftr_parse(&parser, payloads[1], true));
        check_parsed(&parser, &parser.features, 0, &features[0]);
        for (size_t i = 0; i < 3; i++) check_parsed(&parser, &parser.steps, i, &features[1 + i]);
        CHECK(ftr_parse(&parser, (ftr_span){payloads[0].data, payloads[0].size - 1}, false) ==
              FTR_MALFORMED);
    }
    ftr_buffer_free(&out);
    ftr_parser_free(&parser);
}

static void test_columns_survive_rows_and_a_batch(void) {
    const int64_t ids[] = {5, -6, 7}, splits[] = {0, 0, 0, 3}, counts[] = {FTR_ABSENT, 0, 3};
    const float pairs[] = {1, 2, 3, 4, 5, 6};
    const uint8_t present[] = {0, 1, 1};
    const ftr_column columns[] = {
        {.key = TEXT("ids"), .kind = FTR_INT64, .values = ids, .row_splits = splits,
         .present = present},
        {.key = TEXT("pairs"), .kind = FTR_FLOAT, .values = pairs, .width = 2},
    };
    ftr_buffer out = {0}, at_once = {0};
    ftr_feature features[2];
    for (size_t row = 0; row < 3; row++) {
        ftr_select_row(columns, 2, row, features);
        CHECK(!ftr_append_example(&out, features, 2, FTR_AS_RECORD));
    }
    size_t next = 0;
    CHECK(!ftr_append_rows(&at_once, columns, 2, features, &next, 3, SIZE_MAX) && next == 3);
    CHECK(ftr_same_bytes(span_of(at_once), span_of(out)));
    ftr_buffer_free(&at_once);

    ftr_span payloads[3];
    CHECK(ftr_frame_scan(span_of(out), UINT64_MAX, payloads, 3) == 3);

    ftr_batch batch = {0}, strict = {.closed = true};
    CHECK(!ftr_batch_add_rows(&batch, payloads, 3) && batch.keys.count == 2);
    const ftr_batch_column *read = (const ftr_batch_column *)batch.columns.data;
    CHECK(read[0].values.size == sizeof ids && !memcmp(read[0].values.data, ids, sizeof ids));
    CHECK(read[0].counts.size == sizeof counts);
    CHECK(!memcmp(read[0].counts.data, counts, sizeof counts));
    CHECK(read[1].values.size == sizeof pairs && !memcmp(read[1].values.data, pairs, sizeof pairs));

    CHECK(!ftr_batch_add_column(&strict, TEXT("ids"), FTR_FLOAT));
    CHECK(ftr_batch_add_rows(&strict, payloads, 3) == FTR_WRONG_KIND);
    CHECK(strict.rows == 1 && strict.wrong_kind == FTR_INT64 && strict.keys.count == 1);
    ftr_batch_free(&batch);
    ftr_batch_free(&strict);
    ftr_buffer_free(&out);
}

static void test_conversion_stops_at_a_number_that_does_not_fit(void) {
    int64_t integers[2];
    float floats[2];
    size_t at;
    CHECK(ftr_convert_numbers(integers, FTR_INT64, (int8_t[]){-128, 127}, 'i', 1, 2, &at) == 2);
    CHECK(integers[0] == -128 && integers[1] == 127);
    CHECK(ftr_convert_numbers(integers, FTR_INT64, (uint64_t[]){1, ~0ull}, 'u', 8, 2, &at) == 1);
    CHECK(ftr_convert_numbers(floats, FTR_FLOAT, (double[]){0.5, 1e300}, 'f', 8, 2, &at) == 1);
}

static void test_only_whole_floats_become_integers(void) {
    int64_t out[2];
    size_t at;
    CHECK(ftr_convert_numbers(out, FTR_INT64, (double[]){1 - 0x1p53, 7}, 'f', 8, 2, &at) == 2);
    CHECK(out[0] == 1 - (1ll << 53) && out[1] == 7);
    CHECK(ftr_convert_numbers(out, FTR_INT64, (float[]){-3, 0.5f}, 'f', 4, 2, &at) == 1);
    CHECK(out[0] == -3);
    const double unfit[] = {0x1p53, -0x1p63, -1e30, NAN, INFINITY, 0x1p51 + 0.5};
    for (size_t i = 0; i < COUNT(unfit); i++)
        CHECK(ftr_convert_numbers(out, FTR_INT64, &unfit[i], 'f', 8, 1, &at) == 0);
}

static size_t first_rounded(const void *three, char family, size_t width) {
    float out[3];
    size_t at;
    CHECK(ftr_convert_numbers(out, FTR_FLOAT, three, family, width, 3, &at) == 3);
    return at;
}

static void test_the_first_rounded_large_number_is_found(void) {
    CHECK(first_rounded((double[]){0x1p24, -0x1p24 - 1, 0x1p24 + 3}, 'f', 8) == 1);
    CHECK(first_rounded((double[]){1e30, 0x1p30 + 0.5, 1e18}, 'f', 8) == 1);
    CHECK(first_rounded((double[]){NAN, INFINITY, 0.1}, 'f', 8) == 3);
    CHECK(first_rounded((int32_t[]){INT32_MIN, -(1 << 25), INT32_MAX}, 'i', 4) == 2);
    CHECK(first_rounded((int64_t[]){INT64_MIN, -(1ll << 60) - 1, 0}, 'i', 8) == 1);
    CHECK(first_rounded((uint32_t[]){1u << 31, UINT32_MAX, 0}, 'u', 4) == 1);
    CHECK(first_rounded((uint64_t[]){1ull << 63, 5, UINT64_MAX}, 'u', 8) == 2);
}

static void test_feature_lists_are_found_by_key(void) {
    const ftr_span lists = TEXT("\x12\x0a\x0a\x03\x0a\x01p\x0a\x03\x0a\x01q");
    CHECK(ftr_has_feature_list(lists, TEXT("p")) && ftr_has_feature_list(lists, TEXT("q")));
    CHECK(!ftr_has_feature_list(lists, TEXT("pq")));
    CHECK(!ftr_has_feature_list(TEXT("\x0a\x05\x0a\x03\x0a\x01p"), TEXT("p")));
    for (size_t size = 0; size < lists.size; size++)
        CHECK(!ftr_has_feature_list((ftr_span){lists.data, size}, TEXT("q")));
}

static int go_on(void) { return 0; }
static int stop(void) { return 1; }

static void test_a_long_sort_can_be_stopped(void) {
    enum { NAMES = 1 << 20 };
    ftr_span *spans = malloc(NAMES * sizeof *spans);
    CHECK(spans);
    for (size_t i = 0; i < NAMES; i++) spans[i] = i % 2 ? TEXT("a") : TEXT("b");
    CHECK(ftr_sort_spans(spans, NAMES, stop) == FTR_STOPPED);
    CHECK(!ftr_sort_spans(spans, NAMES, go_on) && ftr_same_bytes(spans[0], TEXT("a")));
    free(spans);
}

static int compare_names(const void *a, const void *b) {
    return strcmp((const char *)((const ftr_span *)a)->data,
                  (const char *)((const ftr_span *)b)->data);
}

/* Few letters and a shared start give long common prefixes, duplicates and empty names. */
static void test_sort_agrees_with_qsort(void) {
    enum { MOST = 3000, LONGEST = 12 };
    static uint8_t names[MOST][LONGEST + 1];
    static ftr_span spans[MOST], expected[MOST];
    for (size_t count = 0; count <= MOST; count += 1 + count / 3) {
        for (size_t i = 0; i < count; i++) {
            size_t size = next_random() % (LONGEST + 1);
            for (size_t at = 0; at < size; at++)
                names[i][at] = (uint8_t)"a\x01\xff"[at < 3 ? 0 : next_random() % 3];
            names[i][size] = 0;
            spans[i] = expected[i] = (ftr_span){names[i], size};
        }
        qsort(expected, count, sizeof *expected, compare_names);
        CHECK(!ftr_sort_spans(spans, count, go_on));
        for (size_t i = 0; i < count; i++) CHECK(ftr_same_bytes(spans[i], expected[i]));
    }
}

int main(void) {
    test_framing_vectors();
    test_every_cut_and_every_flipped_bit_is_seen();
    test_a_stream_is_scanned_walked_and_indexed();
    test_example_vector();
    test_round_trips();
    test_columns_survive_rows_and_a_batch();
    test_conversion_stops_at_a_number_that_does_not_fit();
    test_only_whole_floats_become_integers();
    test_the_first_rounded_large_number_is_found();
    test_feature_lists_are_found_by_key();
    test_a_long_sort_can_be_stopped();
    test_sort_agrees_with_qsort();
    return EXIT_SUCCESS;
}
