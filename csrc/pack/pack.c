#include "pack/pack.h"

#include <errno.h>

#include "crc32c/crc32c.h"
#include "example/encode.h"
#include "record/frame.h"
#include "util/hash.h"

enum {
    WRITE_SIZE = 192 << 10, /* with one more photograph, still within a core's own cache */
    READ_AHEAD = 64,
    COLD_CHECK_INTERVAL = 32,
    WIDEST_GROWTH = 64, /* how much longer a record can be than its guess */
};

static ftr_span base_name(ftr_span name) {
    size_t start = name.size;
    while (start && name.data[start - 1] != '/') start--;
    return (ftr_span){name.data + start, name.size - start};
}

/* A record's parts, in the order they are written: the image comes first. */
typedef struct {
    size_t image_size;
    ftr_feature features[FTR_KEY_COUNT];
    size_t feature_count;
    int64_t numbers[FTR_KEY_COUNT];
    ftr_span name, label, objects, further, extras;
    size_t entries_size, record_size, image_offset;
} record;

static void add_feature(record *parts, ftr_span key, ftr_kind kind, const void *value) {
    if (key.data)
        parts->features[parts->feature_count++] =
            (ftr_feature){.key = key, .kind = kind, .values = value, .count = 1};
}

static void measure(record *parts, const ftr_layout *layout, size_t image_size) {
    size_t image_entry = ftr_bytes_entry_size(layout->keys[FTR_KEY_ENCODED].size, image_size);
    size_t rest = ftr_entries_size(parts->features, parts->feature_count) + parts->label.size +
                  parts->objects.size + parts->further.size + parts->extras.size;
    parts->image_size = image_size;
    parts->entries_size = image_entry + rest;
    parts->record_size = ftr_field_size(parts->entries_size) + FTR_FRAME_OVERHEAD;
    parts->image_offset =
        FTR_FRAME_HEADER + ftr_field_size(parts->entries_size) - rest - image_size;
}

static void list_features(record *parts, const ftr_layout *layout, const ftr_image *image) {
    parts->numbers[FTR_KEY_HEIGHT] = image->height;
    parts->numbers[FTR_KEY_WIDTH] = image->width;
    parts->numbers[FTR_KEY_CHANNELS] =
        layout->stated_channels ? layout->stated_channels : image->channels;
    parts->feature_count = 0;
    add_feature(parts, layout->keys[FTR_KEY_FORMAT], FTR_BYTES,
                &layout->format_names[image->format]);
    for (int key = FTR_KEY_HEIGHT; key <= FTR_KEY_CHANNELS; key++)
        add_feature(parts, layout->keys[key], FTR_INT64, &parts->numbers[key]);
}

static void describe(record *parts, const ftr_shard *shard, const ftr_run *run, size_t index,
                     const ftr_image *image, size_t image_size) {
    const ftr_layout *layout = &shard->layout;
    parts->name = ftr_string_at(shard->source.names, index);
    if (layout->base_names) parts->name = base_name(parts->name);
    parts->label = ftr_string_at(shard->label_entries, (size_t)shard->labels[index]);
    parts->extras = ftr_string_at(run->extras, index - run->first_extra);
    parts->objects.data = run->objects.entries.data;
    parts->objects.size = shard->annotations.images ? run->objects.entries.size : 0;
    parts->further.data = run->companions.data;
    parts->further.size = shard->companion_count ? run->companions.size : 0;
    list_features(parts, layout, image);
    add_feature(parts, layout->keys[FTR_KEY_FILENAME], FTR_BYTES, &parts->name);
    measure(parts, layout, image_size);
}

/* Writes everything around the image, which is already in place at the run's end. */
static void finish(const record *parts, const ftr_shard *shard, ftr_run *run, size_t index,
                   const ftr_image *image, bool converted) {
    uint8_t *start = run->bytes.data + run->bytes.size;
    uint8_t *at = ftr_put_field_head(start + FTR_FRAME_HEADER, FTR_TAG_1, parts->entries_size);
    at = ftr_put_bytes_entry_head(at, shard->layout.keys[FTR_KEY_ENCODED], parts->image_size);
    at = ftr_put_entries(at + parts->image_size, parts->features, parts->feature_count);
    at = ftr_copy(at, parts->label.data, parts->label.size);
    at = ftr_copy(at, parts->objects.data, parts->objects.size);
    at = ftr_copy(at, parts->further.data, parts->further.size);
    ftr_copy(at, parts->extras.data, parts->extras.size);

    ftr_span payload = {start + FTR_FRAME_HEADER, parts->record_size - FTR_FRAME_OVERHEAD};
    ftr_frame_seal(start, payload.size);
    run->crc = ftr_frame_extend_crc(run->crc, &payload, 1);
    run->bytes.size += parts->record_size;
    shard->record_sizes[index] = (int64_t)parts->record_size;
    shard->outcomes[index] = (ftr_outcome){image->height, image->width, (uint8_t)image->channels,
                                           (uint8_t)image->orientation, converted};
}

ftr_status ftr_pack_image(const ftr_shard *shard, ftr_run *run, size_t index, ftr_span data,
                          const ftr_image *image, bool converted, ftr_span further) {
    record parts;
    describe(&parts, shard, run, index, image, data.size);
    parts.further = further;
    measure(&parts, &shard->layout, data.size);
    if (!ftr_example_fits(parts.entries_size)) return FTR_TOO_LARGE;
    if (!ftr_buffer_reserve(&run->bytes, parts.record_size)) return FTR_NO_MEMORY;
    ftr_copy(run->bytes.data + run->bytes.size + parts.image_offset, data.data, data.size);
    finish(&parts, shard, run, index, image, converted);
    return FTR_OK;
}

/* Begins a companion's entry, and returns the place for its bytes. NULL if memory runs out. */
static uint8_t *begin_picture(ftr_buffer *out, const ftr_layout *layout, size_t size) {
    const ftr_span key = layout->keys[FTR_KEY_ENCODED];
    if (!ftr_buffer_reserve(out, ftr_bytes_entry_size(key.size, size))) return NULL;
    return ftr_put_bytes_entry_head(out->data + out->size, key, size);
}

/* Keeps the entry that was begun, and adds those of the format and the shape. */
static bool end_picture(ftr_buffer *out, const ftr_layout *layout, size_t size,
                        const ftr_image *image) {
    record parts;
    list_features(&parts, layout, image);
    out->size += ftr_bytes_entry_size(layout->keys[FTR_KEY_ENCODED].size, size);
    return ftr_append_example(out, parts.features, parts.feature_count, FTR_AS_ENTRIES) == FTR_OK;
}

bool ftr_append_picture(ftr_buffer *out, const ftr_layout *layout, ftr_span data,
                        const ftr_image *image) {
    uint8_t *place = begin_picture(out, layout, data.size);
    if (!place) return false;
    ftr_copy(place, data.data, data.size);
    return end_picture(out, layout, data.size, image);
}

static uint64_t pixels_in(ftr_size size) { return (uint64_t)size.height * size.width; }

static ftr_size size_of(const ftr_image *image) { return (ftr_size){image->height, image->width}; }

static ftr_transform transform_of(const ftr_recipe *recipe, const ftr_image *image) {
    return ftr_transform_fitting(size_of(image), recipe->rotated ? 1 : image->orientation,
                                 recipe->size, recipe->fit);
}

bool ftr_keeps(const ftr_recipe *recipe, const ftr_image *image) {
    const bool may_keep = image->verdict == FTR_IMAGE_SOUND && !recipe->raw &&
                          (image->format == FTR_FORMAT_JPEG ? recipe->jpeg : recipe->png) &&
                          (recipe->cmyk || !image->cmyk) &&
                          (recipe->rotated || image->orientation == 1) &&
                          (!recipe->channels ||
                           (recipe->channels == image->channels && !image->keyed)) &&
                          pixels_in(size_of(image)) <= recipe->max_pixels;
    if (!may_keep || !recipe->size.height) return may_keep;
    const ftr_transform transform = transform_of(recipe, image);
    return ftr_transform_changes_nothing(&transform);
}

/* False if the image has to be handed back. */
static bool place_objects(const ftr_shard *shard, ftr_run *run, size_t index,
                          const ftr_image *image) {
    const ftr_annotations *annotations = &shard->annotations;
    if (!annotations->images) return true;
    const ftr_transform transform = transform_of(&shard->recipe, image);
    const uint32_t described =
        ftr_described_orientation(annotations->images[index].size, size_of(image),
                                  image->orientation, !shard->recipe.rotated);
    return described &&
           ftr_encode_objects(annotations, index, &transform, described, &run->objects) == FTR_OK;
}

/* A file that is to keep its bytes is read into its entry. NULL data if it cannot be read. */
static ftr_span read_companion(const ftr_recipe *recipe, const ftr_companion *companion,
                               ftr_run *run, size_t index) {
    ftr_open_image file;
    if (ftr_source_open(&companion->source, index, &file)) return (ftr_span){0};
    const size_t size = file.size;
    uint8_t *data = NULL;
    if (size <= recipe->max_file_size) {
        ftr_buffer_reset(&run->companion_file);
        data = recipe->raw ? ftr_buffer_scratch(&run->companion_file, size)
                           : begin_picture(&run->companions, &companion->layout, size);
    }
    if (!data) ftr_source_close(&file);
    if (!data || ftr_source_read(&companion->source, index, &file, data) || file.size != size)
        return (ftr_span){0};
    companion->contents[index] = ftr_hash((ftr_span){data, size});
    return (ftr_span){data, size};
}

/* A companion follows its `leader` here if that keeps its bytes and it can too, or if it has the
 * same size and so becomes raw pixels of the same shape, which is in `run->decoded`. */
static bool add_companion(const ftr_recipe *recipe, const ftr_companion *companion, ftr_run *run,
                          size_t index, const ftr_image *leader) {
    const ftr_span file = read_companion(recipe, companion, run, index);
    if (!file.data) return false;
    ftr_jpeg jpeg;
    const ftr_image image = ftr_probe(file.data, file.size, &jpeg);
    if (image.orientation != leader->orientation) return false;
    if (!recipe->raw) {
        ftr_recipe at_own_size = *recipe;
        at_own_size.size = (ftr_size){0, 0};
        return ftr_keeps(&at_own_size, &image) &&
               !(recipe->checks && ftr_jpeg_check(run->workspace, &jpeg)) &&
               end_picture(&run->companions, &companion->layout, file.size, &image);
    }
    if (!jpeg.ordinary || image.height != leader->height || image.width != leader->width)
        return false;
    const ftr_transform transform = transform_of(recipe, leader);
    const uint32_t channels = run->decoded.channels;
    const size_t size = pixels_in(transform.canvas) * channels;
    uint8_t *out = begin_picture(&run->companions, &companion->layout, size);
    return out && !ftr_jpeg_decode(run->workspace, &jpeg, &transform, channels, true, out) &&
           end_picture(&run->companions, &companion->layout, size, &run->decoded);
}

/* False if the image has to be handed back. */
static bool add_companions(const ftr_shard *shard, ftr_run *run, size_t index,
                           const ftr_image *leader) {
    ftr_buffer_reset(&run->companions);
    for (size_t i = 0; i < shard->companion_count; i++)
        if (!add_companion(&shard->recipe, &shard->companions[i], run, index, leader)) return false;
    return true;
}

/* Whatever goes wrong here, the file is handed back, and the caller finds the same and says it. */
static ftr_pack_result decode_file(const ftr_shard *shard, ftr_run *run, size_t index,
                                   const ftr_image *image, const ftr_jpeg *jpeg) {
    const ftr_recipe *recipe = &shard->recipe;
    const uint64_t stored = pixels_in(size_of(image));
    if (!jpeg->ordinary || stored > recipe->max_pixels || stored > recipe->small_pixels)
        return FTR_NOT_KEPT;
    if (shard->companion_count && !recipe->raw) return FTR_NOT_KEPT; /* each is to be encoded */
    const ftr_transform transform = transform_of(recipe, image);
    if (pixels_in(transform.canvas) > recipe->small_pixels ||
        (run->has_objects && ftr_transform_moves_objects(&transform)) ||
        !place_objects(shard, run, index, image))
        return FTR_NOT_KEPT;

    run->decoded = (ftr_image){.format = FTR_FORMAT_RAW,
                               .height = transform.canvas.height,
                               .width = transform.canvas.width,
                               .channels = recipe->channels ? recipe->channels : image->channels,
                               .orientation = recipe->rotated ? image->orientation : 1};
    const size_t size = pixels_in(transform.canvas) * run->decoded.channels;
    record parts;
    uint8_t *out;
    if (recipe->raw) {
        if (!add_companions(shard, run, index, image)) return FTR_NOT_KEPT;
        describe(&parts, shard, run, index, &run->decoded, size);
        if (!ftr_example_fits(parts.entries_size) ||
            !ftr_buffer_reserve(&run->bytes, parts.record_size))
            return FTR_NOT_KEPT;
        out = run->bytes.data + run->bytes.size + parts.image_offset;
    } else if (!(out = ftr_buffer_scratch(&run->pixels, size))) {
        return FTR_NOT_KEPT;
    }
    if (ftr_jpeg_decode(run->workspace, jpeg, &transform, run->decoded.channels, true, out))
        return FTR_NOT_KEPT;
    if (!recipe->raw) return FTR_DECODED;
    finish(&parts, shard, run, index, &run->decoded, true);
    return FTR_PACKED;
}

/* Where to read a file of this size. NULL if memory runs out. */
static uint8_t *room_for_file(const ftr_shard *shard, ftr_run *run, size_t index, size_t size) {
    if (shard->recipe.raw) {
        ftr_buffer_reset(&run->file);
        return ftr_buffer_scratch(&run->file, size);
    }
    /* The image's place depends on features that only the image can tell, so guess them. */
    static const ftr_image typical = {.format = FTR_FORMAT_JPEG, .height = 256, .width = 256};
    record parts;
    describe(&parts, shard, run, index, &typical, size);
    const size_t growth = WIDEST_GROWTH + ftr_objects_size_bound(&shard->annotations, index);
    if (!ftr_buffer_reserve(&run->bytes, parts.record_size + growth)) return NULL;
    return run->bytes.data + run->bytes.size + parts.image_offset;
}

/* Makes room for a record without losing its file, which lies past the run's end and may move. */
static bool widen_around_file(ftr_run *run, size_t record_size) {
    const size_t size = run->bytes.size, offset = (size_t)(run->handed_back.data - run->bytes.data);
    run->bytes.size = offset + run->handed_back.size;
    const bool widened = ftr_buffer_reserve(&run->bytes, record_size - run->handed_back.size);
    run->bytes.size = size;
    run->handed_back.data = run->bytes.data + offset;
    return widened;
}

static ftr_pack_result pack_file(const ftr_shard *shard, ftr_run *run, size_t index, int *error) {
    ftr_open_image file;
    if ((*error = ftr_source_open(&shard->source, index, &file))) return FTR_READ_FAILED;
    const bool too_large = file.size > shard->recipe.max_file_size;
    uint8_t *data = too_large ? NULL : room_for_file(shard, run, index, file.size);
    if (!data) {
        ftr_source_close(&file);
        *error = too_large ? EFBIG : ENOMEM;
        return FTR_READ_FAILED;
    }
    if ((*error = ftr_source_read(&shard->source, index, &file, data))) return FTR_READ_FAILED;

    const size_t size = file.size;
    run->handed_back = (ftr_span){data, size};
    shard->contents[index] = ftr_hash(run->handed_back);
    if (shard->hands_back) return FTR_NOT_KEPT;
    ftr_jpeg jpeg;
    const ftr_image image = ftr_probe(data, size, &jpeg);
    if (!ftr_keeps(&shard->recipe, &image)) return decode_file(shard, run, index, &image, &jpeg);
    if (shard->recipe.checks && ftr_jpeg_check(run->workspace, &jpeg)) return FTR_NOT_KEPT;
    if (!place_objects(shard, run, index, &image) || !add_companions(shard, run, index, &image))
        return FTR_NOT_KEPT;
    record parts;
    describe(&parts, shard, run, index, &image, size);
    if (!ftr_example_fits(parts.entries_size) ||
        (shard->companion_count && !widen_around_file(run, parts.record_size)))
        return FTR_NOT_KEPT;
    uint8_t *place = run->bytes.data + run->bytes.size + parts.image_offset;
    if (place != run->handed_back.data) memmove(place, run->handed_back.data, size);
    finish(&parts, shard, run, index, &image, false);
    return FTR_PACKED;
}

/* Read-ahead costs further calls, so it runs only while reads reach the storage. */
static void read_ahead_if_cold(const ftr_shard *shard, ftr_run *run, size_t next, size_t stop) {
    long reads = ftr_storage_reads();
    if (reads == run->storage_reads) return;
    run->storage_reads = reads;
    if (run->prefetched < next || run->prefetched > stop) run->prefetched = next;
    for (; run->prefetched < stop && run->prefetched < next + READ_AHEAD; run->prefetched++) {
        ftr_source_prefetch(&shard->source, run->prefetched);
        for (size_t i = 0; i < shard->companion_count; i++)
            ftr_source_prefetch(&shard->companions[i].source, run->prefetched);
    }
}

void ftr_run_free(ftr_run *run) {
    ftr_buffer_free(&run->bytes);
    ftr_buffer_free(&run->file);
    ftr_buffer_free(&run->pixels);
    ftr_buffer_free(&run->companions);
    ftr_buffer_free(&run->companion_file);
    ftr_buffer_free(&run->objects.entries);
    ftr_buffer_free(&run->objects.values);
}

int ftr_run_write(ftr_run *run, ftr_output *output) {
    int error = ftr_write_all(output->fd, run->bytes.data, run->bytes.size);
    output->crc = ftr_crc32c_combine(output->crc, run->crc, run->bytes.size);
    output->size += run->bytes.size;
    ftr_buffer_reset(&run->bytes);
    run->crc = 0;
    return error;
}

ftr_pack_result ftr_pack_files(const ftr_shard *shard, ftr_run *run, size_t *next, size_t stop,
                               ftr_output *output, size_t limit, const int *cancelled, int *error) {
    for (size_t done = 0; *next < stop; ++*next, done++) {
        if (ftr_flag(cancelled)) break;
        if (output && run->bytes.size >= WRITE_SIZE && (*error = ftr_run_write(run, output)))
            return FTR_WRITE_FAILED;
        if (!output && run->bytes.size >= limit) break;
        if (done % COLD_CHECK_INTERVAL == 0) read_ahead_if_cold(shard, run, *next, stop);
        ftr_pack_result result = pack_file(shard, run, *next, error);
        if (result != FTR_PACKED) return result;
    }
    return FTR_PACKED;
}
