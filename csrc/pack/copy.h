/* Copies whole records from the files that hold them into a shard, and checks each on the way. */
#ifndef FTR_PACK_COPY_H
#define FTR_PACK_COPY_H

#include "pack/pack.h"

/* Where a record lies, its framing included. */
typedef struct {
    int64_t volume, offset, size;
} ftr_extent;

/* Copies the extents from `*next` up to `stop` out of the source's volumes, advancing `*next`.
 * At `limit` bytes the run is written to `output`, or without one the copying ends. An extent that
 * is not exactly one good record gives FTR_READ_FAILED and EBADMSG. Another thread may set
 * `cancelled` atomically. */
ftr_pack_result ftr_copy_records(const ftr_source *source, const ftr_extent *extents, ftr_run *run,
                                 size_t *next, size_t stop, ftr_output *output, size_t limit,
                                 const int *cancelled, int *error);

/* Appends all `count` records to the run, in the order of `extents`. They are read in the order of
 * the indexes in `by_place`, so that neighbours take one read. `places` is room for `count`. On
 * failure the run is as it was, and `*next` is the extent whose read failed. */
ftr_pack_result ftr_gather_records(const ftr_source *source, const ftr_extent *extents,
                                   const int64_t *by_place, size_t count, size_t *places,
                                   ftr_run *run, size_t *next, const int *cancelled, int *error);

#endif
