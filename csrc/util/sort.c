#include "util/sort.h"

#include <errno.h>
#include <stdlib.h>

/* Names in one folder share long prefixes, which a comparison sort would read again and
 * again. This is a radix sort from the first byte on, with insertion sort for small groups. */
enum { SMALL_GROUP = 16, VISITS_BETWEEN_POLLS = 1 << 20 };

typedef struct {
    ftr_span *spare;
    ftr_poll poll;
    size_t visits; /* of spans, since the last poll */
} sorter;

static inline uint8_t byte_at(ftr_span span, size_t depth) {
    return depth < span.size ? span.data[depth] : 0;
}

static inline bool precedes(ftr_span a, ftr_span b, size_t depth) {
    while (byte_at(a, depth) && byte_at(a, depth) == byte_at(b, depth)) depth++;
    return byte_at(a, depth) < byte_at(b, depth);
}

static void sort_small(ftr_span *spans, size_t count, size_t depth) {
    for (size_t i = 1; i < count; i++) {
        ftr_span span = spans[i];
        size_t at = i;
        for (; at && precedes(span, spans[at - 1], depth); at--) spans[at] = spans[at - 1];
        spans[at] = span;
    }
}

/* Only groups smaller than the largest recurse, so the depth is at most log2(count).
 * False if it was stopped. */
static bool sort_from(sorter *state, ftr_span *spans, size_t count, size_t depth) {
    ftr_span *spare = state->spare;
    for (; count > SMALL_GROUP; depth++) {
        if ((state->visits += count) >= VISITS_BETWEEN_POLLS) {
            state->visits = 0;
            if (state->poll()) return false;
        }
        uint8_t least = 255, most = 0;
        for (size_t i = 0; i < count; i++) {
            const uint8_t byte = byte_at(spans[i], depth);
            least = byte < least ? byte : least;
            most = byte > most ? byte : most;
        }
        if (!most) return true;
        if (least == most) continue;
        size_t sizes[256], ends[256], largest = least, total = 0;
        memset(sizes + least, 0, (size_t)(most - least + 1) * sizeof *sizes);
        for (size_t i = 0; i < count; i++) sizes[byte_at(spans[i], depth)]++;
        for (size_t byte = least; byte <= most; byte++) {
            ends[byte] = total;
            total += sizes[byte];
            if (sizes[byte] > sizes[largest]) largest = byte;
        }
        for (size_t i = 0; i < count; i++) spare[ends[byte_at(spans[i], depth)]++] = spans[i];
        memcpy(spans, spare, count * sizeof *spans);
        for (size_t byte = least ? least : 1; byte <= most; byte++)
            if (byte != largest && sizes[byte] > 1 &&
                !sort_from(state, spans + ends[byte] - sizes[byte], sizes[byte], depth + 1))
                return false;
        spans += ends[largest] - sizes[largest];
        count = sizes[largest];
    }
    sort_small(spans, count, depth);
    return true;
}

int ftr_sort_spans(ftr_span *spans, size_t count, ftr_poll poll) {
    sorter state = {malloc((count + 1) * sizeof *spans), poll, 0};
    if (!state.spare) return ENOMEM;
    const bool sorted = sort_from(&state, spans, count, 0);
    free(state.spare);
    return sorted ? 0 : FTR_STOPPED;
}
