/* Lists the members of a tar or a zip. No member's data is read, and nothing is unpacked. */
#ifndef FTR_ARCHIVE_H
#define FTR_ARCHIVE_H

#include "util/buffer.h"
#include "util/poll.h"

typedef enum {
    FTR_MEMBER_FILE,
    FTR_MEMBER_FOLDER,
    FTR_MEMBER_HARD_LINK,
    FTR_MEMBER_SYMBOLIC_LINK,
    FTR_MEMBER_SPECIAL, /* a pipe or a device */
    FTR_MEMBER_SPARSE,
} ftr_member_kind;

/* A zip's own numbers for its methods, and two that it does not use. */
enum { FTR_STORED = 0, FTR_DEFLATED = 8, FTR_ENCRYPTED = 0xfffe, FTR_BARE = 0xffff };

/* With the method FTR_BARE, the bytes start at `offset`. With any other, a zip's local header
 * does, and they have a `crc`. A tar's link has the number of its target in place of an offset. */
typedef struct {
    int64_t offset, packed_size, size;
    uint32_t crc;
    int32_t volume; /* which file holds it; for the caller to set */
    uint16_t method;
    uint8_t kind;
    bool dos_name; /* the name is in a code page that the zip does not state */
} ftr_member;

/* Strings back to back, and as int64 where each ends. */
typedef struct {
    ftr_buffer bytes, ends;
} ftr_string_list;

/* All zeros at first. Names are relative, and have no part that is empty, "." or "..". */
typedef struct {
    ftr_buffer members;
    ftr_string_list names, targets;
    const char *problem; /* static text, if the archive is damaged or of a kind that is not read */
    int64_t problem_at;
    int64_t
        odd_zeros_at; /* if not 0, where a tar has more zeros than one end, or goes on after it */
} ftr_listing;

/* The archive is the `size` bytes from `start` on of something that `read` reads. All offsets in a
 * listing count from the start of that. `read` returns 0 once it has filled `out`. */
typedef struct {
    int (*read)(void *context, int64_t offset, size_t size, uint8_t *out);
    void *context;
    int64_t start, size;
    ftr_poll poll;
} ftr_archive;

/* Each returns 0, ENOMEM, FTR_STOPPED, or what a read returned. Then check `problem`. Memory is in
 * proportion to the headers that are really there, and every member lies within the archive. */
int ftr_list_tar(const ftr_archive *archive, ftr_listing *listing);
int ftr_list_zip(const ftr_archive *archive, ftr_listing *listing);

void ftr_listing_free(ftr_listing *listing);

enum { FTR_TAR_BLOCK = 512, FTR_ZIP_LOCAL_HEADER = 30 };

bool ftr_is_tar_header(const uint8_t block[FTR_TAR_BLOCK]);

/* How far a member's bytes are from the start of its local header; 0 if this is not one. */
size_t ftr_zip_data_offset(const uint8_t header[FTR_ZIP_LOCAL_HEADER]);

#endif
