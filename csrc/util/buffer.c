#include "util/buffer.h"

#include <stdlib.h>

#if defined(FTR_CHECKED_SCRATCH)
#include <sanitizer/asan_interface.h>
#endif

enum { SMALLEST = 256, LARGEST_KEPT = 16 << 20, LARGEST_IN_CACHE = 1 << 20 };

bool ftr_buffer_grow(ftr_buffer *buffer, size_t extra) {
    if (extra > SIZE_MAX / 4 || buffer->size > SIZE_MAX / 4) return false;
    size_t needed = buffer->size + extra + SMALLEST;
    size_t capacity = buffer->capacity + buffer->capacity / 2;
    if (capacity < needed) capacity = needed;
    uint8_t *data = realloc(buffer->data, capacity);
    if (!data) return false;
    buffer->data = data;
    buffer->capacity = capacity;
    return true;
}

void *ftr_buffer_scratch(ftr_buffer *buffer, size_t size) {
    if (buffer->capacity <= size) ftr_buffer_free(buffer); /* so that growing copies nothing */
    if (!ftr_buffer_reserve(buffer, size)) return NULL;
#if defined(FTR_CHECKED_SCRATCH)
    __asan_unpoison_memory_region(buffer->data, size);
    __asan_poison_memory_region(buffer->data + size, buffer->capacity - size);
#endif
    return buffer->data;
}

void ftr_buffer_free(ftr_buffer *buffer) {
    free(buffer->data);
    *buffer = (ftr_buffer){0};
}

void ftr_buffer_reset(ftr_buffer *buffer) {
    if (buffer->capacity > LARGEST_KEPT) ftr_buffer_free(buffer);
    buffer->size = 0;
}

void ftr_copy_large(uint8_t *out, const uint8_t *in, size_t size) {
    /* From about 2 KB, glibc copies with `rep movsb`, which is slower than vectors on Zen 3.
     * The step is volatile, or the compiler would choose that instruction itself. */
    static const volatile size_t step = 2048;
    for (; size > step && size < LARGEST_IN_CACHE; size -= step, in += step, out += step)
        memcpy(out, in, step);
    memcpy(out, in, size);
}
