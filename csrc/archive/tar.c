/* Walks the headers of a ustar, GNU or pax tar. Every step moves on by at least one block. */
#include <errno.h>

#include "archive/listing.h"

enum {
    BLOCK = FTR_TAR_BLOCK,
    NAME_BYTES = 100,
    SIZE_AT = 124,
    SIZE_BYTES = 12,
    CHECKSUM_AT = 148,
    CHECKSUM_BYTES = 8,
    TYPE_AT = 156,
    TARGET_AT = 157,
    MAGIC_AT = 257,
    PREFIX_AT = 345,
    PREFIX_BYTES = 155,
    MORE_SPARSE_AT = 482,      /* in a header: further blocks of a sparse file's map follow */
    STILL_MORE_SPARSE_AT = 504, /* in one of those */

    LONGEST_EXTENSION = 16 << 20,
    /* An end is two blocks of zeros, padded to a record, which as a rule is 20 blocks. */
    USUAL_END = (2 + 20) * BLOCK,
    LARGEST_RECORD = 1 << 20,
    LARGEST_ODD_RECORD = 127 * BLOCK, /* that is no power of two */
    /* After a member this small, one read for many headers is cheaper than a read for each. */
    SMALL_MEMBER = 8 << 10,
    READ_AHEAD = 256 << 10,
};

/* What the blocks before a header say in place of its own fields. */
typedef struct {
    ftr_buffer name, target;
    bool any, has_size, sparse, sparse_name;
    int64_t size;
} overrides;

/* Octal or, after a byte of 0x80, base 256. -1 if it is neither, or absurdly large. */
static int64_t number_in(const uint8_t *field, size_t size) {
    int64_t value = 0;
    size_t at = 0;
    if (field[0] == 0x80) {
        for (at = 1; at < size; at++) {
            if (value >> 54) return -1;
            value = value << 8 | field[at];
        }
        return value;
    }
    while (at < size && field[at] == ' ') at++;
    for (; at < size && field[at] >= '0' && field[at] <= '7'; at++)
        value = 8 * value + field[at] - '0';
    return at == size || field[at] == ' ' || field[at] == 0 ? value : -1;
}

/* Some old writers add the bytes as signed. */
bool ftr_is_tar_header(const uint8_t block[FTR_TAR_BLOCK]) {
    uint32_t sum = CHECKSUM_BYTES * ' ', high = 0;
    for (size_t i = 0; i < BLOCK; i++) sum += block[i];
    for (size_t i = CHECKSUM_AT; i < CHECKSUM_AT + CHECKSUM_BYTES; i++) sum -= block[i];
    const int64_t stated = number_in(block + CHECKSUM_AT, CHECKSUM_BYTES);
    if (stated == sum) return true;
    for (size_t i = 0; i < BLOCK; i++) high += block[i] >> 7;
    return stated > 0 && stated == (int64_t)sum - 256 * high;
}

static bool is_zeros(const uint8_t *bytes, size_t size) {
    return !bytes[0] && !memcmp(bytes, bytes + 1, size - 1);
}

static ftr_span text_in(const uint8_t *field, size_t size) {
    const uint8_t *nul = memchr(field, 0, size);
    return (ftr_span){field, nul ? (size_t)(nul - field) : size};
}

static bool starts_with(ftr_span text, const char *start) {
    return text.size >= strlen(start) && !memcmp(text.data, start, strlen(start));
}

static bool append(archive_walk *walk, ftr_buffer *buffer, ftr_span text) {
    if (!ftr_buffer_append(buffer, text.data, text.size)) walk->error = ENOMEM;
    return !walk->error;
}

static bool replace(archive_walk *walk, ftr_buffer *buffer, ftr_span text, size_t skipped) {
    buffer->size = 0;
    return append(walk, buffer, (ftr_span){text.data + skipped, text.size - skipped});
}

/* Takes the digits at the start of `text`. -1 if there are none, or absurdly many. */
static int64_t take_decimal(ftr_span *text) {
    int64_t value = 0;
    size_t digits = 0;
    for (; digits < text->size && text->data[digits] >= '0' && text->data[digits] <= '9';
         digits++) {
        if (digits == 18) return -1;
        value = 10 * value + text->data[digits] - '0';
    }
    *text = (ftr_span){text->data + digits, text->size - digits};
    return digits ? value : -1;
}

static bool read_pax_pair(archive_walk *walk, ftr_span pair, overrides *next) {
    static const char sparse_name[] = "GNU.sparse.name=";
    next->sparse |= starts_with(pair, "GNU.sparse.");
    if (starts_with(pair, sparse_name)) {
        next->sparse_name = true;
        return replace(walk, &next->name, pair, strlen(sparse_name));
    }
    if (starts_with(pair, "path=") && !next->sparse_name)
        return replace(walk, &next->name, pair, strlen("path="));
    if (starts_with(pair, "linkpath="))
        return replace(walk, &next->target, pair, strlen("linkpath="));
    if (!starts_with(pair, "size=")) return true;
    ftr_span digits = {pair.data + strlen("size="), pair.size - strlen("size=")};
    next->has_size = true;
    return (next->size = take_decimal(&digits)) >= 0 && !digits.size;
}

/* Each record is "LENGTH KEY=VALUE\n", and the length counts all of it. */
static bool read_pax(archive_walk *walk, ftr_span records, overrides *next) {
    while (records.size && records.data[0]) {
        ftr_span rest = records;
        const int64_t length = take_decimal(&rest);
        const size_t digits = records.size - rest.size;
        if (length < (int64_t)digits + 2 || (uint64_t)length > records.size ||
            rest.data[0] != ' ' || records.data[length - 1] != '\n' ||
            !read_pax_pair(walk, (ftr_span){rest.data + 1, (size_t)length - digits - 2}, next))
            return false;
        records = (ftr_span){records.data + length, records.size - (size_t)length};
    }
    return true;
}

static bool read_extension(archive_walk *walk, uint8_t type, int64_t at, int64_t size,
                           overrides *next) {
    if (size > LONGEST_EXTENSION) return ftr_walk_fail(walk, at, "an extended header is too long");
    const ftr_span body = {ftr_walk_read(walk, at + BLOCK, (size_t)size, 2 * BLOCK), (size_t)size};
    if (!body.data) return false;
    next->any |= type != 'g';
    if (type == 'L' || type == 'K')
        return replace(walk, type == 'L' ? &next->name : &next->target,
                       text_in(body.data, body.size), 0);
    if (!read_pax(walk, body, next))
        return ftr_walk_fail(walk, at, "an extended header is garbled");
    if (type == 'g' && !next->any && (next->name.size || next->target.size || next->has_size))
        return ftr_walk_fail(walk, at, "a global header gives every member one name or size");
    return true;
}

static ftr_member_kind kind_of(uint8_t type, ftr_span name, bool sparse) {
    switch (type) {
    case '1':
        return FTR_MEMBER_HARD_LINK;
    case '2':
        return FTR_MEMBER_SYMBOLIC_LINK;
    case '3':
    case '4':
    case '6':
        return FTR_MEMBER_SPECIAL;
    case '5':
    case 'D': /* with a list of its files */
    case 'V': /* the tape's label, which is no file either */
        return FTR_MEMBER_FOLDER;
    case 'S':
        return FTR_MEMBER_SPARSE;
    default:
        if (name.size && name.data[name.size - 1] == '/') return FTR_MEMBER_FOLDER;
        return sparse ? FTR_MEMBER_SPARSE : FTR_MEMBER_FILE;
    }
}

static bool add_member(archive_walk *walk, const uint8_t *header, int64_t data_at, int64_t size,
                       overrides *next) {
    if (!next->name.size) {
        const bool has_prefix = !memcmp(header + MAGIC_AT, "ustar\0", 6) && header[PREFIX_AT];
        if (has_prefix && !(append(walk, &next->name, text_in(header + PREFIX_AT, PREFIX_BYTES)) &&
                            append(walk, &next->name, (ftr_span){(const uint8_t *)"/", 1})))
            return false;
        if (!append(walk, &next->name, text_in(header, NAME_BYTES))) return false;
    }
    const ftr_span name = {next->name.data, next->name.size};
    ftr_member member = {walk->archive->start + data_at, size, size, .method = FTR_BARE,
                         .kind = (uint8_t)kind_of(header[TYPE_AT], name, next->sparse)};
    if (member.kind == FTR_MEMBER_HARD_LINK || member.kind == FTR_MEMBER_SYMBOLIC_LINK) {
        ftr_span target = {next->target.data, next->target.size};
        if (!target.size) target = text_in(header + TARGET_AT, NAME_BYTES);
        member.offset = (int64_t)(walk->listing->targets.ends.size / sizeof(int64_t));
        if (!ftr_walk_add_target(walk, target, member.kind == FTR_MEMBER_HARD_LINK)) return false;
    }
    if (!ftr_walk_add(walk, member, name, false)) return false;
    next->name.size = next->target.size = 0;
    *next = (overrides){next->name, next->target, .any = false};
    return true;
}

/* The largest record that may pad a tar whose members end at `end`, or 0 if reading fails. A tar
 * is a whole number of records. So is many a download that stopped in a file of its full size, but
 * there the last member ends in zeros too, and then only a power of two counts. */
static int64_t largest_record(archive_walk *walk, int64_t end) {
    const int64_t size = walk->archive->size;
    const int64_t power_of_two = (size | LARGEST_RECORD) & -(size | LARGEST_RECORD);
    const uint8_t *last = ftr_walk_read(walk, end ? end - BLOCK : 0, BLOCK, 0);
    if (!last) return 0;
    if (is_zeros(last, BLOCK)) return power_of_two;
    for (int64_t record = LARGEST_ODD_RECORD; record > power_of_two; record -= BLOCK)
        if (size % record == 0) return record;
    return power_of_two;
}

/* Moves `at` past the zeros there. Another tar may follow, as after `cat a.tar b.tar`. */
static bool pass_end(archive_walk *walk, int64_t *at) {
    const int64_t start = *at, size = walk->archive->size;
    int64_t record = 0;
    while (*at < size) {
        const size_t count = size - *at < BLOCK ? (size_t)(size - *at) : BLOCK;
        const uint8_t *block = ftr_walk_read(walk, *at, count, READ_AHEAD);
        if (!block) return false;
        if (!is_zeros(block, count)) break;
        *at += (int64_t)count;
        if (*at - start <= USUAL_END) continue;
        if (!record && !(record = largest_record(walk, start))) return false;
        if (!start || *at - start > 2 * BLOCK + record)
            return ftr_walk_fail(walk, start, "there are zeros in place of members");
    }
    if (*at < size && (*at - start < 2 * BLOCK || *at - start > USUAL_END))
        return ftr_walk_fail(walk, start, "there are zeros in place of members");
    if ((*at < size || *at - start > USUAL_END) && !walk->listing->odd_zeros_at)
        walk->listing->odd_zeros_at = start ? start : *at;
    return true;
}

/* Reads the header at `at` with its data, and moves `at` past them. */
static bool pass_entry(archive_walk *walk, const uint8_t *block, int64_t *at, overrides *next) {
    uint8_t header[BLOCK];
    memcpy(header, block, BLOCK); /* further reads may move the window */
    if (!ftr_is_tar_header(header)) return ftr_walk_fail(walk, *at, "a header fails its checksum");
    const uint8_t type = header[TYPE_AT];
    const bool extends = type == 'L' || type == 'K' || type == 'x' || type == 'X' || type == 'g';
    int64_t size =
        next->has_size && !extends ? next->size : number_in(header + SIZE_AT, SIZE_BYTES);
    if (size < 0) return ftr_walk_fail(walk, *at, "a member's size is garbled");
    if (type == 'M') return ftr_walk_fail(walk, *at, "it is one of several volumes");
    if (type >= '1' && type <= '6') size = 0; /* these have no data, whatever they state */

    int64_t data_at = *at + BLOCK;
    for (bool more = type == 'S' && header[MORE_SPARSE_AT]; more; data_at += BLOCK) {
        if (!(block = ftr_walk_read(walk, data_at, BLOCK, 0))) return false;
        more = block[STILL_MORE_SPARSE_AT];
    }
    if (size > walk->archive->size - data_at)
        return ftr_walk_fail(walk, walk->archive->size, "it is cut short");
    if (!(extends ? read_extension(walk, type, *at, size, next)
                  : add_member(walk, header, data_at, size, next)))
        return false;
    *at = data_at + (size + BLOCK - 1) / BLOCK * BLOCK;
    return true;
}

int ftr_list_tar(const ftr_archive *archive, ftr_listing *listing) {
    archive_walk walk = {.archive = archive, .listing = listing};
    overrides next = {0};
    size_t ahead = 2 * BLOCK; /* enough for a pax header and the header after it */
    /* Only a tar that ends in zeros is whole: any other may have been cut between two members. */
    for (int64_t at = 0;;) {
        const int64_t before = at;
        const uint8_t *block = ftr_walk_read(&walk, at, BLOCK, ahead);
        if (!block) break;
        if (!is_zeros(block, BLOCK)) {
            if (!pass_entry(&walk, block, &at, &next)) break;
            if (!next.any) ahead = at - before <= SMALL_MEMBER ? READ_AHEAD : 2 * BLOCK;
        } else if (next.any) {
            ftr_walk_fail(&walk, at, "there are zeros in place of members");
            break;
        } else if (!pass_end(&walk, &at) || at == archive->size) {
            break;
        }
    }
    ftr_buffer_free(&next.name);
    ftr_buffer_free(&next.target);
    ftr_buffer_free(&walk.window);
    return walk.error;
}
