/* What the fuzzers of tar and zip share. */
#ifndef FTR_TESTS_FUZZ_ARCHIVE_H
#define FTR_TESTS_FUZZ_ARCHIVE_H

#include "fuzz.h"

#include "archive/archive.h"

enum { ARCHIVE_START = 1000 }; /* as if it were inside another */

static inline int read_input(void *context, int64_t offset, size_t size, uint8_t *out) {
    const ftr_span *input = context;
    offset -= ARCHIVE_START;
    CHECK(offset >= 0 && (size_t)offset + size <= input->size);
    if (size) memcpy(out, input->data + offset, size);
    return 0;
}

static inline int never_stop(void) { return 0; }

static inline void check_name(const uint8_t *name, size_t size) {
    for (size_t start = 0, end = 0; size && start <= size; end = start = end + 1) {
        while (end < size && name[end] != '/') CHECK(name[end++]);
        CHECK(end - start > 2 || memcmp(name + start, "..", end - start));
    }
}

static inline void check_listing(int (*list)(const ftr_archive *, ftr_listing *), ftr_span input) {
    const ftr_archive archive = {read_input, &input, ARCHIVE_START, (int64_t)input.size,
                                 never_stop};
    ftr_listing listing = {0};
    CHECK(!list(&archive, &listing));
    CHECK(listing.problem_at >= 0 && listing.problem_at <= archive.size);
    CHECK(listing.names.bytes.size + listing.targets.bytes.size <= input.size);
    const ftr_member *members = (const void *)listing.members.data;
    const int64_t *ends = (const void *)listing.names.ends.data;
    const size_t count = listing.members.size / sizeof *members;
    CHECK(listing.names.ends.size == count * sizeof *ends);
    for (size_t i = 0; i < count; i++) {
        const ftr_member member = members[i];
        const int64_t start = i ? ends[i - 1] : 0;
        check_name(listing.names.bytes.data + start, (size_t)(ends[i] - start));
        CHECK(member.size >= 0 && member.packed_size >= 0);
        if (member.method == FTR_BARE &&
            (member.kind == FTR_MEMBER_HARD_LINK || member.kind == FTR_MEMBER_SYMBOLIC_LINK))
            CHECK((size_t)member.offset < listing.targets.ends.size / sizeof *ends);
        else
            CHECK(member.offset >= ARCHIVE_START &&
                  member.offset + member.packed_size <= ARCHIVE_START + archive.size);
    }
    ftr_listing_free(&listing);
}

#endif
