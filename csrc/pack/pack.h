/* Turns image files into records. A file that keeps its bytes is read straight to its place in the
 * output, and raw pixels are decoded straight to theirs. */
#ifndef FTR_PACK_H
#define FTR_PACK_H

#include "pack/objects.h"
#include "pixels/pixels.h"

typedef enum {
    FTR_KEY_ENCODED,
    FTR_KEY_FORMAT,
    FTR_KEY_HEIGHT,
    FTR_KEY_WIDTH,
    FTR_KEY_CHANNELS,
    FTR_KEY_FILENAME,
    FTR_KEY_COUNT,
} ftr_image_key;

typedef struct {
    ftr_span keys[FTR_KEY_COUNT];              /* NULL data drops the feature */
    ftr_span format_names[FTR_FORMAT_RAW + 1];
    bool base_names;                           /* store file names without their folders */
    uint32_t stated_channels;                  /* 0 stores each image's own */
} ftr_layout;

/* Which images keep their bytes, and what becomes of the others. */
typedef struct {
    bool jpeg, png, cmyk, rotated; /* the kinds that are kept; unless `rotated`, all are turned */
    uint32_t channels;             /* 0 for each image's own */
    uint64_t max_pixels, max_file_size;
    uint64_t small_pixels; /* larger pictures are handed back, to limit how many are in memory */
    ftr_size size; /* with a height of 0, each image's own */
    ftr_fit fit;
    bool raw;      /* records hold pixels */
    bool checks;   /* the whole scan of an image that is kept */
} ftr_recipe;

/* What a record's image is. All zeros until it is packed. */
typedef struct {
    uint32_t height, width;
    uint8_t channels, orientation;
    bool converted;
} ftr_outcome;

/* A further picture for each image of a shard. Its layout has no key for a file name. */
typedef struct {
    ftr_layout layout;
    ftr_source source;
    uint64_t *contents; /* the hash of each file that C has read */
} ftr_companion;

/* One shard's work. Threads may share it, as long as they pack different images. */
typedef struct {
    ftr_layout layout;
    ftr_recipe recipe;
    ftr_source source;
    ftr_strings label_entries; /* encoded map entries for each label... */
    const int32_t *labels;     /* ...and each image's label */
    ftr_annotations annotations;
    const ftr_companion *companions;
    size_t companion_count;
    bool hands_back;           /* every file, since only the caller can move what goes with it */
    int64_t *record_sizes;     /* results, one an image */
    ftr_outcome *outcomes;
    uint64_t *contents;        /* the hash of each file that C has read */
} ftr_shard;

/* One thread's records on their way to a shard. All zeros is an empty run. */
typedef struct {
    ftr_buffer bytes;
    uint32_t crc;        /* of `bytes` */
    ftr_strings extras;  /* further map entries; item 0 is for image `first_extra` */
    size_t first_extra;
    bool has_objects;    /* some extras are boxes or masks, so no picture may be moved here */
    ftr_object_buffers objects; /* with the entries of the image at hand */
    ftr_buffer companions, companion_file; /* their entries, and a file that is to be decoded */
    long storage_reads;  /* read-ahead state */
    size_t prefetched;
    ftr_workspace *workspace; /* of the thread that packs */
    ftr_buffer file;          /* where a file is read if its place in `bytes` is for pixels */
    ftr_span handed_back;     /* after FTR_NOT_KEPT: the file, until the run next changes */
    ftr_buffer pixels;        /* after FTR_DECODED, with their shape and orientation in `decoded` */
    ftr_image decoded;
} ftr_run;

typedef struct {
    int fd;
    uint32_t crc;
    uint64_t size;
} ftr_output;

typedef enum {
    FTR_PACKED,      /* the range is done, the run is full or the job is cancelled */
    FTR_NOT_KEPT,    /* image `*next` needs a closer look */
    FTR_DECODED,     /* image `*next` has only to be encoded */
    FTR_READ_FAILED, /* errno is in `error`; EFBIG for an image past the size limit */
    FTR_WRITE_FAILED,
} ftr_pack_result;

bool ftr_keeps(const ftr_recipe *recipe, const ftr_image *image);

/* Packs images from `*next` up to `stop`, advancing `*next`. With an `output`, the run is
 * written whenever it has filled the cache; without, packing ends at `limit` bytes.
 * Another thread may set `cancelled` atomically. */
ftr_pack_result ftr_pack_files(const ftr_shard *shard, ftr_run *run, size_t *next, size_t stop,
                               ftr_output *output, size_t limit, const int *cancelled, int *error);

/* Packs image `index` from memory, with `further` entries, such as its companions'. If the shard
 * has annotations, the run must hold its objects, as it does after FTR_DECODED. */
ftr_status ftr_pack_image(const ftr_shard *shard, ftr_run *run, size_t index, ftr_span data,
                          const ftr_image *image, bool converted, ftr_span further);

/* Appends the map entries of a companion that is in memory. False if memory runs out. */
bool ftr_append_picture(ftr_buffer *out, const ftr_layout *layout, ftr_span data,
                        const ftr_image *image);

void ftr_run_free(ftr_run *run);

/* Writes and empties the run. Returns 0 or an errno. */
int ftr_run_write(ftr_run *run, ftr_output *output);

#endif
