/* What the walks through a tar and through a zip share. */
#ifndef FTR_ARCHIVE_LISTING_H
#define FTR_ARCHIVE_LISTING_H

#include "archive/archive.h"

typedef struct {
    const ftr_archive *archive;
    ftr_listing *listing;
    int error;
    ftr_buffer window; /* the bytes last read, which start at `window_at` of the archive */
    int64_t window_at;
    size_t steps;
} archive_walk;

/* `size` bytes at `at`, which last until the next call. If they have to be read, up to `ahead` more
 * are. NULL once the walk has failed, which it does if the archive ends before them. */
const uint8_t *ftr_walk_read(archive_walk *walk, int64_t at, size_t size, size_t ahead);

/* These return false once the walk has failed. */
bool ftr_walk_fail(archive_walk *walk, int64_t at, const char *problem);
bool ftr_walk_add(archive_walk *walk, ftr_member member, ftr_span name, bool backslashes);
bool ftr_walk_add_target(archive_walk *walk, ftr_span target, bool is_name);

#endif
