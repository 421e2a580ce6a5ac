/* Reads a shard's images: each a file below a folder, or each a member of a larger file.
 * Functions that return int give 0 or an errno. */
#ifndef FTR_PACK_SOURCE_H
#define FTR_PACK_SOURCE_H

#include "archive/archive.h"
#include "os/os.h"

/* Item i is data[offsets[i] .. offsets[i + 1]). Without offsets, every item is empty. */
typedef struct {
    const uint8_t *data;
    const int64_t *offsets;
} ftr_strings;

static inline ftr_span ftr_string_at(ftr_strings strings, size_t index) {
    if (!strings.offsets) return (ftr_span){0};
    const int64_t *bounds = strings.offsets + index;
    return (ftr_span){strings.data + bounds[0], (size_t)(bounds[1] - bounds[0])};
}

/* A file that holds members. With a descriptor of -1, it is opened for each of them. */
typedef struct {
    ftr_stamp stamp; /* as it was listed */
    int64_t descriptor;
} ftr_volume;

typedef struct {
    ftr_strings names;
    int folder;        /* without `members`, the names are opened below this... */
    ftr_stamp *stamps; /* ...and each sets its stamp */
    const ftr_member *members;
    const ftr_volume *volumes;
    ftr_strings volume_paths;
} ftr_source;

typedef struct {
    int fd;
    bool owns_fd;
    size_t size;
} ftr_open_image;

/* ENOTSUP for a member that is no file or is oddly packed. After 0, read or close the image. */
int ftr_source_open(const ftr_source *source, size_t index, ftr_open_image *image);

/* Reads `size` bytes and closes the image. A file may turn out shorter, which lowers `size`;
 * a member that is cut, cannot be inflated or fails its checksum gives EBADMSG. */
int ftr_source_read(const ftr_source *source, size_t index, ftr_open_image *image, uint8_t *out);

void ftr_source_close(ftr_open_image *image);

/* Reads an image into `scratch`. EFBIG if it has more than `largest` bytes. */
int ftr_source_load(const ftr_source *source, size_t index, uint64_t largest, ftr_buffer *scratch,
                    ftr_span *file);

/* The same, for its hash. */
int ftr_source_hash(const ftr_source *source, size_t index, uint64_t largest, ftr_buffer *scratch,
                    uint64_t *hash);

/* Reads bytes of a volume that belong to no listed member. EBADMSG if it ends before them. */
int ftr_volume_read(const ftr_source *source, int32_t volume, int64_t offset, size_t size,
                    uint8_t *out);

/* Asks the kernel to start loading an image. Failures show when it is read. */
void ftr_source_prefetch(const ftr_source *source, size_t index);

#endif
