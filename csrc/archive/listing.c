#include "archive/listing.h"

#include <errno.h>

enum { READS_BETWEEN_POLLS = 256 };

bool ftr_walk_fail(archive_walk *walk, int64_t at, const char *problem) {
    if (!walk->error && !walk->listing->problem) {
        walk->listing->problem = problem;
        walk->listing->problem_at = at;
    }
    return false;
}

const uint8_t *ftr_walk_read(archive_walk *walk, int64_t at, size_t size, size_t ahead) {
    const ftr_archive *archive = walk->archive;
    if (at < 0 || at > archive->size || size > (uint64_t)(archive->size - at)) {
        ftr_walk_fail(walk, archive->size, "it is cut short");
        return NULL;
    }
    ftr_buffer *window = &walk->window;
    if (window->data && at >= walk->window_at &&
        (uint64_t)(at - walk->window_at) + size <= window->size)
        return window->data + (at - walk->window_at);

    const uint64_t rest = (uint64_t)(archive->size - at) - size;
    size += ahead < rest ? ahead : (size_t)rest;
    window->size = 0;
    walk->window_at = at;
    if (++walk->steps % READS_BETWEEN_POLLS == 0 && archive->poll()) walk->error = FTR_STOPPED;
    else if (!ftr_buffer_extend(window, size)) walk->error = ENOMEM;
    else walk->error = archive->read(archive->context, archive->start + at, size, window->data);
    return walk->error ? NULL : window->data;
}

static bool is_only_dots(ftr_span part) {
    return part.size <= 2 && !memcmp(part.data, "..", part.size);
}

/* The result is never longer than the name. */
static uint8_t *put_relative(uint8_t *out, ftr_span name, bool backslashes) {
    const uint8_t *const first = out;
    for (size_t start = 0, end = 0; start < name.size; end = start = end + 1) {
        while (end < name.size && name.data[end] != '/' && !(backslashes && name.data[end] == '\\'))
            end++;
        const ftr_span part = {name.data + start, end - start};
        if (is_only_dots(part)) continue;
        if (out != first) *out++ = '/';
        out = ftr_copy(out, part.data, part.size);
    }
    return out;
}

static bool append(archive_walk *walk, ftr_string_list *list, ftr_span text, bool is_name,
                   bool backslashes) {
    const uint8_t *nul = text.size ? memchr(text.data, 0, text.size) : NULL;
    if (nul) text.size = (size_t)(nul - text.data);
    if (ftr_buffer_reserve(&list->bytes, text.size)) {
        uint8_t *out = list->bytes.data + list->bytes.size;
        out = is_name ? put_relative(out, text, backslashes) : ftr_copy(out, text.data, text.size);
        const int64_t end = out - list->bytes.data;
        list->bytes.size = (size_t)end;
        if (ftr_buffer_append(&list->ends, &end, sizeof end)) return true;
    }
    walk->error = ENOMEM;
    return false;
}

bool ftr_walk_add(archive_walk *walk, ftr_member member, ftr_span name, bool backslashes) {
    if (!append(walk, &walk->listing->names, name, true, backslashes)) return false;
    if (!ftr_buffer_append(&walk->listing->members, &member, sizeof member)) walk->error = ENOMEM;
    return !walk->error;
}

bool ftr_walk_add_target(archive_walk *walk, ftr_span target, bool is_name) {
    return append(walk, &walk->listing->targets, target, is_name, false);
}

void ftr_listing_free(ftr_listing *listing) {
    ftr_buffer_free(&listing->members);
    ftr_buffer_free(&listing->names.bytes);
    ftr_buffer_free(&listing->names.ends);
    ftr_buffer_free(&listing->targets.bytes);
    ftr_buffer_free(&listing->targets.ends);
}
