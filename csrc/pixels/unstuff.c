#include "pixels/kernels.h"

enum {
    FIRST_RESTART_MARKER = 0xd0,
    RESTART_MARKERS = 8,
    /* Some cameras leave a few bytes after the last block, or any number of zeros. */
    MOST_STRAY_BYTES = 32,
    MOST_ZEROS_BEFORE_PADDING = 16,
};

uint8_t *ftr_unstuff_portable(const uint8_t **in, const uint8_t *end, uint8_t *out) {
    for (;;) {
        const uint8_t *found = memchr(*in, 0xff, (size_t)(end - *in));
        const bool stuffed = found && found[1] == 0;
        const size_t size = (size_t)((found ? found : end) - *in) + stuffed;
        memcpy(out, *in, size);
        out += size;
        *in += size + stuffed;
        if (!stuffed) return out;
    }
}

#if defined(FTR_X86)
#include <immintrin.h>

enum { CHUNK = 2 * sizeof(__m256i) };

AVX2 FTR_INLINE __m256i load_half(const uint8_t *in, size_t half) {
    return _mm256_loadu_si256((const void *)(in + half * sizeof(__m256i)));
}

/* Returns a bit for each byte that is FF. */
AVX2 FTR_INLINE uint64_t copy_chunk(uint8_t *out, const uint8_t *in) {
    const __m256i low = load_half(in, 0), high = load_half(in, 1), ff = _mm256_set1_epi8(-1);
    _mm256_storeu_si256((void *)out, low);
    _mm256_storeu_si256((void *)(out + sizeof low), high);
    return (uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(low, ff)) |
           (uint64_t)(uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(high, ff)) << 32;
}

/* Stores that straddle cache lines are slow, so the copy goes on from the next line's start. */
AVX2 uint8_t *ftr_unstuff_avx2(const uint8_t **in, const uint8_t *end, uint8_t *out) {
    const uint8_t *at = *in;
    while (end - at > CHUNK) {
        const uint64_t found = copy_chunk(out, at);
        if (!found) {
            const size_t size = CHUNK - (uintptr_t)out % CHUNK;
            at += size, out += size;
            continue;
        }
        const size_t place = _tzcnt_u64(found);
        at += place, out += place;
        if (at[1] != 0) break;
        at += 2, out += 1;
    }
    *in = at;
    return ftr_unstuff_portable(in, end, out);
}
#endif

static const uint8_t *without_last_zeros(const uint8_t *start, const uint8_t *end) {
    while (end > start && !end[-1]) end--;
    return end;
}

ftr_status ftr_unstuff(unstuffed_scan *copy, const ftr_scan *scan) {
    const size_t interval = scan->restart_interval ? scan->restart_interval : scan->mcus;
    const size_t intervals = (scan->mcus - 1) / interval + 1;
    const uint8_t *in = scan->data, *end = in + scan->size;
    while (end > in && end[-1] == 0xff) end--; /* fill before the next marker */
    if (intervals > (size_t)(end - in)) return FTR_DAMAGED_SCAN;

    const size_t bounds_size = (intervals + 1) * sizeof(uint32_t);
    uint32_t *bounds = ftr_buffer_scratch(&copy->memory, bounds_size + scan->size + SCAN_PADDING);
    if (!bounds) return FTR_NO_MEMORY;
    uint8_t *const data = (uint8_t *)bounds + bounds_size, *out = data;
    *copy = (unstuffed_scan){data, bounds, intervals, interval, scan->mcus, copy->memory};
    bounds[0] = 0;
    for (size_t i = 0;; i++) {
        out = ftr_kernels->unstuff(&in, end, out);
        bounds[i + 1] = (uint32_t)(out - data);
        if (i + 1 == intervals) break;
        if (in == end) return FTR_DAMAGED_SCAN;
        while (*in == 0xff) in++;
        if (*in++ != FIRST_RESTART_MARKER + i % RESTART_MARKERS) return FTR_DAMAGED_SCAN;
    }
    memset(out, 0, SCAN_PADDING);
    /* Some encoders end the last interval with a restart marker too. */
    return without_last_zeros(in, end) - in <= MOST_STRAY_BYTES ? FTR_OK : FTR_DAMAGED_SCAN;
}

/* Zeros are valid codes. Blocks that end far into a run of them have read a lost part of the file,
 * unless they all but use it up, as those of a plain margin do. */
bool ftr_may_end_at(const scan_interval *part, uint64_t bit) {
    if (bit > part->end) return false;
    if ((part->end - bit) / 8 <= MOST_STRAY_BYTES) return true;
    const uint8_t *rest = part->data + (bit + 7) / 8;
    const uint8_t *zeros =
        without_last_zeros(part->data + part->start / 8, part->data + part->end / 8);
    return zeros - rest <= MOST_STRAY_BYTES && rest - zeros <= MOST_ZEROS_BEFORE_PADDING;
}
