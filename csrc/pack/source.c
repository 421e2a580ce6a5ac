#include "pack/source.h"

#include <errno.h>
#include <stdlib.h>

#include "archive/inflate.h"
#include "util/crc32.h"
#include "util/hash.h"

enum { USUAL_LOCAL_HEADER = 512, LONGEST_BLOCK_HEADER = 512 };

static bool is_usually_packed(const ftr_member *member) {
    if (member->method == FTR_STORED) return member->packed_size == member->size;
    /* A stream is read whole, so the limit on a file's size has to bound it too. */
    if (member->method == FTR_DEFLATED)
        return (member->packed_size - LONGEST_BLOCK_HEADER) / 2 <= member->size;
    return member->method == FTR_BARE;
}

static int open_member(const ftr_source *source, const ftr_member *member, ftr_open_image *image) {
    if (member->kind != FTR_MEMBER_FILE || !is_usually_packed(member)) return ENOTSUP;
    const ftr_volume *volume = &source->volumes[member->volume];
    *image =
        (ftr_open_image){(int)volume->descriptor, volume->descriptor < 0, (size_t)member->size};
    if (!image->owns_fd) return 0;

    ftr_stamp now;
    const ftr_span path = ftr_string_at(source->volume_paths, (size_t)member->volume);
    const int error = ftr_open_source(FTR_NO_FOLDER, path, &image->fd, &now);
    if (error || (now.size == volume->stamp.size && now.modified_ns == volume->stamp.modified_ns))
        return error;
    ftr_close(image->fd);
    return FTR_STALE;
}

int ftr_source_open(const ftr_source *source, size_t index, ftr_open_image *image) {
    if (source->members) return open_member(source, &source->members[index], image);
    ftr_stamp *stamp = &source->stamps[index];
    const int error =
        ftr_open_source(source->folder, ftr_string_at(source->names, index), &image->fd, stamp);
    image->owns_fd = true;
    image->size = (size_t)stamp->size;
    return error;
}

static int inflate_at(int fd, int64_t offset, const ftr_member *member, uint8_t *out) {
    const size_t packed_size = (size_t)member->packed_size;
    uint8_t *packed = malloc(packed_size + 1);
    if (!packed) return ENOMEM;
    int error = ftr_read_at(fd, offset, packed_size, packed);
    if (!error && !ftr_inflate((ftr_span){packed, packed_size}, out, (size_t)member->size))
        error = EBADMSG;
    free(packed);
    return error;
}

static int read_member(int fd, const ftr_member *member, uint8_t *out) {
    const size_t size = (size_t)member->size;
    if (member->method == FTR_BARE) return ftr_read_at(fd, member->offset, size, out);
    uint8_t header[FTR_ZIP_LOCAL_HEADER];
    int error = ftr_read_at(fd, member->offset, sizeof header, header);
    if (error) return error;
    const int64_t skipped = (int64_t)ftr_zip_data_offset(header);
    if (!skipped) return EBADMSG;
    const int64_t start = member->offset + skipped;
    error = member->method == FTR_STORED ? ftr_read_at(fd, start, size, out)
                                         : inflate_at(fd, start, member, out);
    return error ? error : ftr_crc32(out, size) == member->crc ? 0 : EBADMSG;
}

int ftr_source_read(const ftr_source *source, size_t index, ftr_open_image *image, uint8_t *out) {
    const int error = source->members
                          ? read_member(image->fd, &source->members[index], out)
                          : ftr_read_up_to(image->fd, 0, image->size, out, &image->size);
    ftr_source_close(image);
    return error;
}

void ftr_source_close(ftr_open_image *image) {
    if (image->owns_fd) ftr_close(image->fd);
}

int ftr_source_load(const ftr_source *source, size_t index, uint64_t largest, ftr_buffer *scratch,
                    ftr_span *file) {
    ftr_open_image image;
    int error = ftr_source_open(source, index, &image);
    if (error) return error;
    uint8_t *data = image.size > largest ? NULL : ftr_buffer_scratch(scratch, image.size);
    if (!data) {
        ftr_source_close(&image);
        return image.size > largest ? EFBIG : ENOMEM;
    }
    error = ftr_source_read(source, index, &image, data);
    *file = (ftr_span){data, image.size};
    return error;
}

int ftr_source_hash(const ftr_source *source, size_t index, uint64_t largest, ftr_buffer *scratch,
                    uint64_t *hash) {
    ftr_span file;
    const int error = ftr_source_load(source, index, largest, scratch, &file);
    if (!error) *hash = ftr_hash(file);
    return error;
}

int ftr_volume_read(const ftr_source *source, int32_t volume, int64_t offset, size_t size,
                    uint8_t *out) {
    const ftr_member member = {.volume = volume, .method = FTR_BARE, .kind = FTR_MEMBER_FILE};
    ftr_open_image opened;
    int error = open_member(source, &member, &opened);
    if (error) return error;
    error = ftr_read_at(opened.fd, offset, size, out);
    ftr_source_close(&opened);
    return error;
}

void ftr_source_prefetch(const ftr_source *source, size_t index) {
    ftr_open_image image;
    if (!source->members) {
        ftr_prefetch(source->folder, ftr_string_at(source->names, index));
    } else if (!open_member(source, &source->members[index], &image)) {
        const ftr_member *member = &source->members[index];
        const int64_t size =
            member->method == FTR_BARE ? member->size : USUAL_LOCAL_HEADER + member->packed_size;
        ftr_prefetch_range(image.fd, member->offset, size);
        ftr_source_close(&image);
    }
}
