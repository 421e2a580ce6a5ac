#include "pack/copy.h"

#include <errno.h>

#include "record/frame.h"

enum { LARGEST_READ = 256 << 10, CHECKED_AT_ONCE = 256, READS_AHEAD = 64 };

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
    for (size_t reads = 0; *next < stop && !__atomic_load_n(cancelled, __ATOMIC_RELAXED); reads++) {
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
