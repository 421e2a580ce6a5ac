/* The POSIX calls of the image path. Functions that return int give 0 or an errno. */
#ifndef FTR_FILES_H
#define FTR_FILES_H

#include "util/buffer.h"
#include "util/poll.h"

/* What tells that a source has changed. Both are -1 for a file that is not there. */
typedef struct {
    int64_t size, modified_ns;
} ftr_stamp;

/* Opens a regular file below the folder `root`, and never blocks on a FIFO. Anything
 * else gives EISDIR or ENXIO. The stamp is always set, as ftr_stamp_file would set it. */
int ftr_open_source(int root, ftr_span name, int *fd, ftr_stamp *stamp);

int ftr_stamp_file(int root, ftr_span name, ftr_stamp *stamp);

/* Reads `size` bytes, or as many as there are, and closes the file. */
int ftr_read_and_close(int fd, uint8_t *out, size_t size, size_t *got);

/* EBADMSG if the file ends before `size` bytes. */
int ftr_read_at(int fd, int64_t offset, size_t size, uint8_t *out);

int ftr_write_all(int fd, const uint8_t *data, size_t size);

/* Asks the kernel to start loading a file. Failures show when it is read. */
void ftr_prefetch(int root, ftr_span name);
void ftr_prefetch_range(int fd, int64_t offset, int64_t size);

/* Grows whenever this thread's reads go past the page cache; constant where unknown. */
long ftr_storage_reads(void);

/* Starts write-back, so that a later fsync has less to wait for. */
void ftr_start_writeback(int fd);

/* Appends NUL-terminated names, in no order. Links count as what they point to, and
 * whatever is no folder counts as a file. May return FTR_STOPPED. */
int ftr_list_folder(const char *path, ftr_buffer *files, ftr_buffer *folders, ftr_poll poll);

#endif
