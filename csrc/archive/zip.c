/* Reads the central directory of a zip, with or without ZIP64. */
#include "archive/listing.h"
#include "util/crc32.h"

enum {
    END_BYTES = 22,
    LONGEST_COMMENT = 0xffff,
    LOCATOR_BYTES = 20,
    END_64_BYTES = 56,
    ENTRY_BYTES = 46,
    READ_AHEAD = 4 << 20,

    ENCRYPTED_FLAG = 1,
    UTF8_FLAG = 0x800,
    EXTRA_64 = 0x0001,
    EXTRA_UTF8_NAME = 0x7075, /* a version, the checksum of the other name, and the name */
    /* The systems that an entry can be from, whose names follow DOS's rules. */
    DOS_SYSTEMS = 1 << 0 | 1 << 6 | 1 << 10 | 1 << 11 | 1 << 14,
    FILE_TYPE_MASK = 0170000, /* of a Unix mode */
    LINK_TYPE = 0120000,
};

static const char garbled_directory[] = "its list of members is garbled";

static uint64_t little_endian(const uint8_t *bytes, size_t size) {
    uint64_t value = 0;
    memcpy(&value, bytes, size);
    return value;
}

size_t ftr_zip_data_offset(const uint8_t header[FTR_ZIP_LOCAL_HEADER]) {
    if (memcmp(header, "PK\3\4", 4)) return 0;
    return FTR_ZIP_LOCAL_HEADER + little_endian(header + 26, 2) + little_endian(header + 28, 2);
}

typedef struct {
    int64_t start, end;
    uint64_t entries;
    int64_t shift; /* the bytes in front of the zip, such as a program that unpacks it */
} directory;

/* The last end record whose comment fits. -1 if there is none. */
static int64_t find_end(archive_walk *walk) {
    const int64_t size = walk->archive->size;
    const int64_t tail = size < END_BYTES + LONGEST_COMMENT ? size : END_BYTES + LONGEST_COMMENT;
    const uint8_t *bytes = ftr_walk_read(walk, size - tail, (size_t)tail, 0);
    for (int64_t at = tail - END_BYTES; bytes && at >= 0; at--) {
        if (!memcmp(bytes + at, "PK\5\6", 4) &&
            (int64_t)little_endian(bytes + at + 20, 2) <= tail - END_BYTES - at)
            return size - tail + at;
    }
    ftr_walk_fail(walk, size, "it is cut short");
    return -1;
}

static bool find_directory(archive_walk *walk, directory *found) {
    int64_t end = find_end(walk);
    const uint8_t *record = end < 0 ? NULL : ftr_walk_read(walk, end, END_BYTES, 0);
    if (!record) return false;
    uint64_t disk = little_endian(record + 4, 2), entries = little_endian(record + 10, 2);
    uint64_t size = little_endian(record + 12, 4), offset = little_endian(record + 16, 4);
    if (end >= END_64_BYTES + LOCATOR_BYTES) {
        const int64_t at = end - LOCATOR_BYTES - END_64_BYTES;
        if (!(record = ftr_walk_read(walk, at, END_64_BYTES + LOCATOR_BYTES, 0))) return false;
        if (!memcmp(record + END_64_BYTES, "PK\6\7", 4) && !memcmp(record, "PK\6\6", 4)) {
            disk = little_endian(record + 16, 4);
            entries = little_endian(record + 32, 8);
            size = little_endian(record + 40, 8);
            offset = little_endian(record + 48, 8);
            end = at;
        }
    }
    if (disk) return ftr_walk_fail(walk, end, "it is one of several volumes");
    if (size > (uint64_t)end || offset > (uint64_t)end - size)
        return ftr_walk_fail(walk, end, garbled_directory);
    *found = (directory){end - (int64_t)size, end, entries, end - (int64_t)(size + offset)};
    return true;
}

/* The data of the extra field with this id; none if it is absent or cut. */
static ftr_span extra_field(ftr_span extras, unsigned id) {
    while (extras.size >= 4) {
        const size_t size = little_endian(extras.data + 2, 2);
        if (size > extras.size - 4) break;
        if (little_endian(extras.data, 2) == id) return (ftr_span){extras.data + 4, size};
        extras = (ftr_span){extras.data + 4 + size, extras.size - 4 - size};
    }
    return (ftr_span){0};
}

/* A field of all ones stands for the next value in ZIP64's extra field. */
static uint64_t widened(const uint8_t *field, ftr_span *wide) {
    const uint64_t value = little_endian(field, 4);
    if (value != UINT32_MAX || wide->size < 8) return value;
    *wide = (ftr_span){wide->data + 8, wide->size - 8};
    return little_endian(wide->data - 8, 8);
}

static bool is_ascii(ftr_span text) {
    uint8_t bits = 0;
    for (size_t i = 0; i < text.size; i++) bits |= text.data[i];
    return bits < 0x80;
}

/* `room` is what the members so far have left of the bytes before the directory. */
static bool add_entry(archive_walk *walk, const directory *list, int64_t at, const uint8_t *entry,
                      uint64_t *room) {
    ftr_span name = {entry + ENTRY_BYTES, little_endian(entry + 28, 2)};
    const ftr_span extras = {name.data + name.size, little_endian(entry + 30, 2)};
    ftr_span wide = extra_field(extras, EXTRA_64);
    const uint64_t size = widened(entry + 24, &wide);
    const uint64_t packed_size = widened(entry + 20, &wide);
    const uint64_t offset = widened(entry + 42, &wide);
    const uint64_t before_list = (uint64_t)(list->start - list->shift);
    /* Members that overlap could unpack to any size. */
    if (*room < FTR_ZIP_LOCAL_HEADER || packed_size > *room - FTR_ZIP_LOCAL_HEADER ||
        offset > before_list - FTR_ZIP_LOCAL_HEADER - packed_size || size > INT64_MAX)
        return ftr_walk_fail(walk, at, garbled_directory);
    *room -= FTR_ZIP_LOCAL_HEADER + packed_size;

    const uint64_t flags = little_endian(entry + 8, 2), mode = little_endian(entry + 40, 2);
    const bool from_dos = entry[5] < 32 && (DOS_SYSTEMS >> entry[5] & 1);
    ftr_member member = {walk->archive->start + list->shift + (int64_t)offset, (int64_t)packed_size,
                         (int64_t)size, (uint32_t)little_endian(entry + 16, 4),
                         .method = (uint16_t)little_endian(entry + 10, 2)};
    if (member.method == FTR_BARE) return ftr_walk_fail(walk, at, garbled_directory);
    if (flags & ENCRYPTED_FLAG) member.method = FTR_ENCRYPTED;

    const ftr_span utf8 = extra_field(extras, EXTRA_UTF8_NAME);
    if (utf8.size > 5 && little_endian(utf8.data + 1, 4) == ftr_crc32(name.data, name.size))
        name = (ftr_span){utf8.data + 5, utf8.size - 5};
    else
        member.dos_name = from_dos && !(flags & UTF8_FLAG) && !is_ascii(name);
    const uint8_t last = name.size ? name.data[name.size - 1] : '/';
    if (last == '/' || (from_dos && last == '\\')) member.kind = FTR_MEMBER_FOLDER;
    else if (!from_dos && (mode & FILE_TYPE_MASK) == LINK_TYPE)
        member.kind = FTR_MEMBER_SYMBOLIC_LINK;
    return ftr_walk_add(walk, member, name, from_dos);
}

static bool read_directory(archive_walk *walk, const directory *list) {
    uint64_t entries = 0, room = (uint64_t)(list->start - list->shift);
    for (int64_t at = list->start; at < list->end; entries++) {
        if (list->end - at < ENTRY_BYTES) return ftr_walk_fail(walk, at, garbled_directory);
        const uint8_t *entry = ftr_walk_read(walk, at, ENTRY_BYTES, READ_AHEAD);
        if (!entry) return false;
        const size_t size = ENTRY_BYTES + little_endian(entry + 28, 2) +
                            little_endian(entry + 30, 2) + little_endian(entry + 32, 2);
        if (memcmp(entry, "PK\1\2", 4) || size > (uint64_t)(list->end - at))
            return ftr_walk_fail(walk, at, garbled_directory);
        entry = ftr_walk_read(walk, at, size, READ_AHEAD);
        if (!entry || !add_entry(walk, list, at, entry, &room)) return false;
        at += (int64_t)size;
    }
    /* Some writers without ZIP64 let the count wrap around, or stop at the most that fits. */
    const bool agrees = (uint16_t)entries == (uint16_t)list->entries ||
                        (list->entries == UINT16_MAX && entries > UINT16_MAX);
    return agrees || ftr_walk_fail(walk, list->end, garbled_directory);
}

/* A zip that is cut just after another one inside it would pass for that one. */
static bool starts_where_it_says(archive_walk *walk, const directory *list) {
    if (!list->shift) return true;
    const uint8_t *start = ftr_walk_read(walk, 0, 4, 0);
    return start && (memcmp(start, "PK\3\4", 4) ||
                     ftr_walk_fail(walk, list->end, "its list of members does not fit its size"));
}

int ftr_list_zip(const ftr_archive *archive, ftr_listing *listing) {
    archive_walk walk = {.archive = archive, .listing = listing};
    directory list = {0};
    if (find_directory(&walk, &list) && starts_where_it_says(&walk, &list))
        read_directory(&walk, &list);
    ftr_buffer_free(&walk.window);
    return walk.error;
}
