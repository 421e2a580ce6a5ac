/* The image packer, on real files in a new folder below the one given as the argument. */
#include "check.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "crc32c/crc32c.h"
#include "record/frame.h"
#include "util/hash.h"
#include "example/keys.h"
#include "pack/pack.h"

#define TEXT(literal) ((ftr_span){(const uint8_t *)(literal), sizeof(literal) - 1})
#define EIGHT_ONES "\1\1\1\1\1\1\1\1"
#define ONE_HUFFMAN_CODE "\1\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0" "\0"

/* Grey, 2 high and 3 wide: smaller numbers than the packer guesses, so its record is shorter. */
static const char jpeg_head[] =
    "\xff\xd8"
    "\xff\xdb\0\x43" "\0" EIGHT_ONES EIGHT_ONES EIGHT_ONES EIGHT_ONES
                          EIGHT_ONES EIGHT_ONES EIGHT_ONES EIGHT_ONES
    "\xff\xc0\0\x0b" "\x08" "\0\x02\0\x03" "\x01" "\x01\x11\0"
    "\xff\xc4\0\x26" "\0" ONE_HUFFMAN_CODE "\x10" ONE_HUFFMAN_CODE
    "\xff\xda\0\x08" "\x01" "\x01\0" "\0\x3f\0";

enum { COPIES = 40, LARGEST = 20000, TWO_BYTE_VARINTS_END = 16384 };

static int root;
static const int never;
static uint8_t jpeg[LARGEST];
static ftr_stamp stamps[COPIES];
static int64_t record_sizes[COPIES];

static ftr_span save_jpeg(size_t size) {
    memset(jpeg, 0x3f, size);
    memcpy(jpeg, jpeg_head, sizeof jpeg_head - 1);
    memcpy(jpeg + size - 2, "\xff\xd9", 2);
    int fd = openat(root, "a", O_WRONLY | O_CREAT | O_TRUNC, 0600);
    CHECK(fd >= 0 && !ftr_write_all(fd, jpeg, size) && !close(fd));
    return (ftr_span){jpeg, size};
}

/* Every image of this shard is the file "a". */
static ftr_shard new_shard(void) {
    static uint8_t names[COPIES];
    static ftr_outcome outcomes[COPIES];
    static uint64_t contents[COPIES];
    static int64_t offsets[COPIES + 1];
    static const int32_t labels[COPIES];
    memset(names, 'a', COPIES);
    for (int i = 0; i <= COPIES; i++) offsets[i] = i;
    return (ftr_shard){
        .layout = {.keys = {TEXT("e"), TEXT("f"), TEXT("h"), TEXT("w"), TEXT("c"), TEXT("n")},
                   .format_names = {[FTR_FORMAT_JPEG] = TEXT("jpeg")}},
        .recipe = {.jpeg = true, .max_pixels = 6, .max_file_size = LARGEST},
        .source = {{names, offsets}, root, .stamps = stamps},
        .labels = labels,
        .record_sizes = record_sizes,
        .outcomes = outcomes,
        .contents = contents,
    };
}

static ftr_pack_result pack_first(const ftr_shard *shard, ftr_run *run, int *error) {
    size_t next = 0;
    ftr_pack_result result = ftr_pack_files(shard, run, &next, 1, NULL, SIZE_MAX, &never, error);
    CHECK(next == (result == FTR_PACKED));
    return result;
}

static void test_files_pack_as_memory_does_where_prefixes_change_width(void) {
    const ftr_shard shard = new_shard();
    for (size_t size = TWO_BYTE_VARINTS_END - 120; size < TWO_BYTE_VARINTS_END + 4; size++) {
        ftr_span data = save_jpeg(size);
        ftr_image image = ftr_probe(data.data, data.size, NULL);
        ftr_run read = {0}, copied = {0};
        int error;
        uint64_t length;
        CHECK(pack_first(&shard, &read, &error) == FTR_PACKED);
        CHECK(!ftr_pack_image(&shard, &copied, 1, data, &image, false, (ftr_span){0}));
        ftr_span record = {read.bytes.data, read.bytes.size};
        CHECK(ftr_same_bytes(record, (ftr_span){copied.bytes.data, copied.bytes.size}));
        CHECK(!ftr_frame_check(record, UINT64_MAX, &length));
        CHECK(read.crc == ftr_crc32c(0, record.data, record.size));
        CHECK(stamps[0].size == (int64_t)size && record_sizes[0] == (int64_t)record.size);
        uint64_t hash;
        CHECK(!ftr_source_hash(&shard.source, 0, size, &read.bytes, &hash));
        CHECK(hash == ftr_hash(data) && shard.contents[0] == hash);
        CHECK(ftr_source_hash(&shard.source, 0, size - 1, &read.bytes, &hash) == EFBIG);
        ftr_buffer_free(&read.bytes);
        ftr_buffer_free(&copied.bytes);
    }
}

static void test_runs_are_written_limited_and_cancelled(void) {
    const ftr_shard shard = new_shard();
    const int cancelled = 1;
    ftr_output output = {.fd = openat(root, "shard", O_RDWR | O_CREAT, 0600)}, closed = {.fd = -1};
    ftr_run run = {0};
    size_t next = 0, got;
    int error;
    save_jpeg(LARGEST);
    CHECK(!ftr_pack_files(&shard, &run, &next, COPIES, NULL, 1, &cancelled, &error) && next == 0);
    CHECK(!ftr_pack_files(&shard, &run, &next, COPIES, NULL, 1, &never, &error) && next == 1);
    CHECK(!ftr_pack_files(&shard, &run, &next, COPIES, &output, 1, &never, &error));
    CHECK(next == COPIES && output.size && !ftr_run_write(&run, &output));
    CHECK(output.size == (uint64_t)(COPIES * record_sizes[0]));

    static uint8_t written[2 * COPIES * LARGEST];
    CHECK(!ftr_read_up_to(output.fd, 0, sizeof written, written, &got) && got == output.size);
    ftr_close(output.fd);
    CHECK(output.crc == ftr_crc32c(0, written, got));

    next = 0;
    CHECK(ftr_pack_files(&shard, &run, &next, COPIES, &closed, 1, &never, &error) ==
          FTR_WRITE_FAILED);
    CHECK(error == EBADF && !unlinkat(root, "shard", 0));
    ftr_buffer_free(&run.bytes);
}

static void test_raw_pixels_pack_as_those_handed_back_do(void) {
    ftr_shard shard = new_shard();
    shard.recipe.small_pixels = 20;
    shard.recipe.size = (ftr_size){5, 4};
    ftr_run direct = {.workspace = ftr_workspace_new()}, handed = direct;
    int error;
    save_jpeg(sizeof jpeg_head + 2); /* the one block takes one byte */
    CHECK(pack_first(&shard, &handed, &error) == FTR_DECODED && !handed.bytes.size);
    CHECK(!ftr_pack_image(&shard, &handed, 0, (ftr_span){handed.pixels.data, 20}, &handed.decoded,
                          true, (ftr_span){0}));
    shard.recipe.raw = true;
    CHECK(pack_first(&shard, &direct, &error) == FTR_PACKED && shard.outcomes[0].converted);
    CHECK(direct.bytes.size == handed.bytes.size && direct.crc == handed.crc);

    ftr_span padded = save_jpeg(1000);
    for (int checks = 0; checks < 2; checks++) {
        CHECK(pack_first(&shard, &direct, &error) == FTR_NOT_KEPT);
        CHECK(ftr_same_bytes(direct.handed_back, padded) && direct.crc == handed.crc);
        shard = new_shard();
        shard.recipe.checks = true;
    }
    ftr_workspace_free(direct.workspace);
    ftr_run_free(&direct);
    ftr_run_free(&handed);
}

static void test_what_cannot_be_packed_leaves_the_run_empty(void) {
    ftr_shard shard = new_shard();
    ftr_run run = {0};
    int error;
    save_jpeg(1000);
    shard.recipe.max_pixels = 5;
    CHECK(pack_first(&shard, &run, &error) == FTR_NOT_KEPT);
    shard = new_shard();
    shard.recipe.max_file_size = 999;
    CHECK(pack_first(&shard, &run, &error) == FTR_READ_FAILED && error == EFBIG);
    CHECK(!unlinkat(root, "a", 0));
    CHECK(pack_first(&shard, &run, &error) == FTR_READ_FAILED && error == ENOENT);
    CHECK(stamps[0].size == -1 && stamps[0].modified_ns == -1);
    CHECK(!mkfifoat(root, "a", 0600));
    CHECK(pack_first(&shard, &run, &error) == FTR_READ_FAILED && error == ENXIO);
    CHECK(!unlinkat(root, "a", 0) && !mkdirat(root, "a", 0700));
    CHECK(pack_first(&shard, &run, &error) == FTR_READ_FAILED && error == EISDIR);
    CHECK(!unlinkat(root, "a", AT_REMOVEDIR) && !run.bytes.size);
    ftr_buffer_free(&run.bytes);
}

static void test_objects_fit_the_room_that_a_file_is_read_into(void) {
    enum { OBJECTS = 3000 };
    static ftr_object objects[OBJECTS];
    static uint8_t outcomes[OBJECTS];
    static const ftr_annotated_image images[2] = {{.source_id = INT64_MIN}, {.size = {9, 9}}};
    static const int64_t splits[] = {0, OBJECTS, OBJECTS}, ids[] = {-1}, name_ends[] = {0, 3};
    for (int i = 0; i < OBJECTS; i++) objects[i] = (ftr_object){{{0, 0}, {1, 1}}, -1, 0, 1, 1};
    objects[1].box.max[1] = 4;
    objects[2].box.max[0] = 0;
    objects[3].box = (ftr_box){{3, 0}, {4, 1}};
    ftr_shard shard = new_shard();
    shard.annotations = (ftr_annotations){.images = images, splits, objects, true, ids,
                                          {(const uint8_t *)"cat", name_ends}, outcomes};
    for (int key = 0; key < FTR_OBJECT_KEY_COUNT; key++) shard.annotations.keys[key] = TEXT("k");
    ftr_run run = {0};
    size_t next = 0;
    int error;
    uint64_t length;
    save_jpeg(1000);
    CHECK(ftr_pack_files(&shard, &run, &next, 2, NULL, SIZE_MAX, &never, &error) == FTR_NOT_KEPT);
    CHECK(next == 1); /* the second image states another size */
    CHECK(!ftr_frame_check((ftr_span){run.bytes.data, run.bytes.size}, UINT64_MAX, &length));
    CHECK(run.objects.entries.size <= ftr_objects_size_bound(&shard.annotations, 0));
    CHECK(outcomes[0] == FTR_OBJECT_KEPT && outcomes[1] == FTR_OBJECT_MUCH_CLIPPED);
    CHECK(outcomes[2] == FTR_OBJECT_EMPTY && outcomes[3] == FTR_OBJECT_OUTSIDE);
    ftr_run_free(&run);
}

static void test_companions_pack_as_those_from_memory_do(void) {
    static uint64_t contents[COPIES];
    static const int64_t offsets[] = {0, 1};
    for (int raw = 0; raw < 2; raw++) {
        ftr_shard shard = new_shard();
        shard.recipe.raw = raw;
        shard.recipe.small_pixels = 6;
        ftr_companion companions[3] = {{shard.layout, shard.source, contents}};
        companions[1] = companions[2] = companions[0];
        ftr_run alone = {.workspace = ftr_workspace_new()}, read = alone, copied = alone;
        const ftr_span file = save_jpeg(raw ? sizeof jpeg_head + 2 : LARGEST);
        int error;
        CHECK(pack_first(&shard, &alone, &error) == FTR_PACKED);

        ftr_image image = ftr_probe(file.data, file.size, NULL);
        ftr_span data = file;
        uint8_t grey[6];
        memset(grey, 128, sizeof grey);
        if (raw) image = alone.decoded, data = (ftr_span){grey, sizeof grey};
        ftr_buffer entries = {0};
        for (int i = 0; i < 3; i++) CHECK(ftr_append_picture(&entries, &shard.layout, data, &image));
        CHECK(!ftr_pack_image(&shard, &copied, 0, data, &image, raw,
                              (ftr_span){entries.data, entries.size}));
        shard.companions = companions;
        shard.companion_count = 3;
        CHECK(pack_first(&shard, &read, &error) == FTR_PACKED && contents[0] == ftr_hash(file));
        CHECK(ftr_same_bytes((ftr_span){read.bytes.data, read.bytes.size},
                             (ftr_span){copied.bytes.data, copied.bytes.size}));

        companions[2].source.names = (ftr_strings){(const uint8_t *)"b", offsets};
        CHECK(pack_first(&shard, &read, &error) == FTR_NOT_KEPT && read.crc == copied.crc);
        CHECK(ftr_same_bytes(read.handed_back, file));
        ftr_workspace_free(alone.workspace);
        ftr_buffer_free(&entries);
        ftr_run_free(&alone);
        ftr_run_free(&read);
        ftr_run_free(&copied);
    }
}

int main(int count, char **arguments) {
    char folder[] = "pack-XXXXXX";
    CHECK(count == 2 && !chdir(arguments[1]) && mkdtemp(folder));
    CHECK((root = open(folder, O_RDONLY)) >= 0);
    test_files_pack_as_memory_does_where_prefixes_change_width();
    test_runs_are_written_limited_and_cancelled();
    test_raw_pixels_pack_as_those_handed_back_do();
    test_objects_fit_the_room_that_a_file_is_read_into();
    test_companions_pack_as_those_from_memory_do();
    test_what_cannot_be_packed_leaves_the_run_empty();
    CHECK(!rmdir(folder));
    return EXIT_SUCCESS;
}
