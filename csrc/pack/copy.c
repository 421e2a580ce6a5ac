#include "pack/copy.h"

#include <errno.h>

#include "crc32c/crc32c.h"
#include "record/frame.h"

enum { LARGEST_READ = 256 << 10, CHECKED_AT_ONCE = 256, READS_AHEAD = 64, RECORDS_AHEAD = 8 };
enum { WIDEST_GAP = 4096 }; /* that costs less to read over than another read does */

/* How many of the extents follow one another in one volume, and so take one read of `size`. */
static size_t adjacent(const ftr_extent *extents, size_t most, size_t *size) {
    size_t count = 1;
    int64_t total = extents->size;
    while (count < most && extents[count].volume == extents->volume &&
           extents[count].offset - total == extents->offset &&
           extents[count].size <= LARGEST_READ - total)
        total += extents[count++].size;
    *size = (size_t)total;
    return count;
}

static bool check_records(ftr_span data, const ftr_extent *extents, uint32_t *crc) {
    ftr_span payloads[CHECKED_AT_ONCE];
    while (data.size) {
        const size_t count = ftr_frame_scan(data, UINT64_MAX, payloads, CHECKED_AT_ONCE);
        if (!count) return false;
        for (size_t i = 0; i < count; i++) {
            const size_t size = payloads[i].size + FTR_FRAME_OVERHEAD;
            if (size != (size_t)extents++->size) return false;
            data = (ftr_span){data.data + size, data.size - size};
        }
        *crc = ftr_frame_extend_crc(*crc, payloads, count);
    }
    return true;
}

/* Shuffled reads get no read-ahead from the kernel, so once they reach storage, ask for it. */
static void read_ahead_if_cold(const ftr_source *source, ftr_run *run, const ftr_extent *extents,
                               size_t most) {
    const long before = run->storage_reads;
    if ((run->storage_reads = ftr_storage_reads()) == before) return;
    for (size_t i = 0; i < most && i < READS_AHEAD; i++) {
        const int fd = (int)source->volumes[extents[i].volume].descriptor;
        if (fd >= 0) ftr_prefetch_range(fd, extents[i].offset, extents[i].size);
    }
}

ftr_pack_result ftr_copy_records(const ftr_source *source, const ftr_extent *extents, ftr_run *run,
                                 size_t *next, size_t stop, ftr_output *output, size_t limit,
                                 const int *cancelled, int *error) {
    for (size_t reads = 0; *next < stop && !ftr_flag(cancelled); reads++) {
        if (run->bytes.size >= limit) {
            if (!output) break;
            if ((*error = ftr_run_write(run, output))) return FTR_WRITE_FAILED;
        }
        const ftr_extent *first = extents + *next;
        if (reads % READS_AHEAD == 0) read_ahead_if_cold(source, run, first, stop - *next);
        size_t size;
        const size_t count = adjacent(first, stop - *next, &size);
        *error = ftr_buffer_reserve(&run->bytes, size) ? 0 : ENOMEM;
        if (*error) return FTR_READ_FAILED;
        uint8_t *out = run->bytes.data + run->bytes.size;
        uint32_t crc = run->crc;
        *error = ftr_volume_read(source, (int32_t)first->volume, first->offset, size, out);
        if (!*error && !check_records((ftr_span){out, size}, first, &crc)) *error = EBADMSG;
        if (*error) return FTR_READ_FAILED;
        run->crc = crc;
        run->bytes.size += size;
        *next += count;
    }
    return FTR_PACKED;
}

/* As `adjacent`, for extents in the order of `by_place` and with small gaps between them. */
static size_t nearby(const ftr_extent *extents, const int64_t *by_place, size_t most,
                     size_t *size) {
    const ftr_extent *first = extents + by_place[0];
    int64_t total = first->size;
    size_t count = 1;
    for (; count < most; count++) {
        const ftr_extent *next = extents + by_place[count];
        const int64_t start = next->offset - first->offset;
        if (next->volume != first->volume || start < total || start - total > WIDEST_GAP ||
            next->size > LARGEST_READ - start)
            break;
        total = start + next->size;
    }
    *size = (size_t)total;
    return count;
}

static bool is_one_record(ftr_span data) {
    uint64_t length;
    return !ftr_frame_check(data, UINT64_MAX, &length) && length == data.size - FTR_FRAME_OVERHEAD;
}

ftr_pack_result ftr_gather_records(const ftr_source *source, const ftr_extent *extents,
                                   const int64_t *by_place, size_t count, size_t *places,
                                   ftr_run *run, size_t *next, const int *cancelled, int *error) {
    size_t total = 0;
    *next = 0;
    *error = ENOMEM;
    for (size_t i = 0; i < count; total += (size_t)extents[i++].size) {
        if ((size_t)extents[i].size > SIZE_MAX - total) return FTR_READ_FAILED;
        places[i] = total;
    }
    if (!ftr_buffer_reserve(&run->bytes, total)) return FTR_READ_FAILED;
    uint8_t *out = run->bytes.data + run->bytes.size;
    for (size_t done = 0, size; done < count;) {
        const size_t end = done + nearby(extents, by_place + done, count - done, &size);
        const ftr_extent *first = extents + (*next = (size_t)by_place[done]);
        uint8_t *piece = ftr_buffer_scratch(&run->file, size);
        *error = ftr_flag(cancelled) ? ECANCELED : piece ? 0 : ENOMEM;
        if (!*error)
            *error = ftr_volume_read(source, (int32_t)first->volume, first->offset, size, piece);
        for (; done < end && !*error; done++) {
            if (done + 2 * RECORDS_AHEAD < count) {
                FTR_PREFETCH(places + by_place[done + 2 * RECORDS_AHEAD], 0);
                FTR_PREFETCH(out + places[by_place[done + RECORDS_AHEAD]], 1);
            }
            const ftr_extent *each = extents + by_place[done];
            const ftr_span record = {piece + (each->offset - first->offset), (size_t)each->size};
            if (!is_one_record(record)) *error = EBADMSG;
            memcpy(out + places[by_place[done]], record.data, record.size);
        }
        if (*error) return FTR_READ_FAILED;
    }
    run->crc = ftr_crc32c(run->crc, out, total);
    run->bytes.size += total;
    *next = count;
    *error = 0;
    return FTR_PACKED;
}
