/* Copying and gathering records, from a real file in the folder given as the argument. */
#include "check.h"

#include <errno.h>

#include "crc32c/crc32c.h"
#include "pack/copy.h"
#include "record/frame.h"
#include "util/random.h"

enum { RECORDS = 2000, LARGEST = 300000 };

static const int never, always = 1;
static ftr_buffer stored;
static ftr_extent all[RECORDS];
static ftr_volume volume;
static const ftr_source source = {.volumes = &volume};

static void store_records(const char *folder) {
    static uint8_t payload[LARGEST];
    uint64_t state = 1;
    for (size_t i = 0; i < RECORDS; i++) {
        const size_t size = i % 500 == 7 ? LARGEST : ftr_random(&state) % 200;
        memset(payload, (int)i, size);
        all[i] = (ftr_extent){0, (int64_t)stored.size, (int64_t)size + FTR_FRAME_OVERHEAD};
        CHECK(!ftr_frame_append(&stored, payload, size));
    }
    char path[4096];
    snprintf(path, sizeof path, "%s/records-XXXXXX", folder);
    CHECK((volume.descriptor = mkstemp(path)) >= 0 && !unlink(path));
    CHECK(!ftr_write_all((int)volume.descriptor, stored.data, stored.size));
}

/* Gives the error, after checking that both ways agree on it and on the records. */
static int copy_both_ways(const ftr_extent *extents, const int64_t *by_place, size_t count) {
    static size_t places[RECORDS];
    ftr_run runs[2] = {0};
    size_t next[2] = {0};
    int errors[2] = {0};
    ftr_copy_records(&source, extents, runs, next, count, NULL, SIZE_MAX, &never, errors);
    ftr_gather_records(&source, extents, by_place, count, places, runs + 1, next + 1, &never,
                       errors + 1);
    CHECK(errors[0] == errors[1] && (!errors[1] || !runs[1].bytes.size));
    for (int way = 0; way < 2; way++) {
        const ftr_buffer *found = &runs[way].bytes;
        size_t at = 0;
        for (size_t i = 0; !errors[way] && i < count; at += (size_t)extents[i++].size)
            CHECK(!memcmp(found->data + at, stored.data + extents[i].offset,
                          (size_t)extents[i].size));
        CHECK(errors[way] || (next[way] == count && at == found->size));
        CHECK(runs[way].crc == ftr_crc32c(0, found->data, found->size));
        ftr_run_free(&runs[way]);
    }
    return errors[0];
}

static void test_any_order_with_any_gaps(void) {
    static ftr_extent extents[RECORDS];
    static int64_t by_place[RECORDS];
    for (size_t step = 1; step < 200; step *= 3) {
        for (size_t reversed = 0, count = RECORDS / step; reversed < 2; reversed++) {
            for (size_t i = 0; i < count; i++) {
                by_place[i] = (int64_t)(reversed ? count - 1 - i : i);
                extents[by_place[i]] = all[i * step];
            }
            CHECK(!copy_both_ways(extents, by_place, count));
        }
    }
}

static void test_extents_that_are_not_one_record(void) {
    const int64_t by_place[] = {0, 1}, both = all[0].size + all[1].size;
    const ftr_extent wrong[][2] = {
        {{0, 0, both}, all[2]},
        {{0, 0, all[0].size + 1}, {0, all[0].size + 1, all[1].size - 1}},
        {all[0], {0, (int64_t)stored.size - 20, 40}},
    };
    for (size_t i = 0; i < sizeof wrong / sizeof *wrong; i++)
        CHECK(copy_both_ways(wrong[i], by_place, 2) == EBADMSG);
}

static void test_the_limit_and_cancelling(void) {
    ftr_run run = {0};
    size_t next = 0;
    int error = 0;
    CHECK(!ftr_copy_records(&source, all, &run, &next, RECORDS, NULL, 1, &always, &error) && !next);
    CHECK(!ftr_copy_records(&source, all, &run, &next, RECORDS, NULL, 1, &never, &error));
    CHECK(next && next < RECORDS && run.bytes.size == (size_t)all[next].offset);
    ftr_run_free(&run);
}

int main(int count, char **arguments) {
    CHECK(count == 2);
    ftr_crc32c_select(NULL);
    store_records(arguments[1]);
    test_any_order_with_any_gaps();
    test_extents_that_are_not_one_record();
    test_the_limit_and_cancelling();
    ftr_buffer_free(&stored);
    return 0;
}
