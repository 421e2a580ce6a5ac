/* Pictures are compressed already, so their streams are mostly stored blocks and literals. The
 * loops favour those. */
#include "archive/inflate.h"

enum { STORED_BLOCK, FIXED_BLOCK, DYNAMIC_BLOCK };

enum {
    LONGEST_CODE = 15,
    END_OF_BLOCK = 256,
    LONGEST_MATCH_SYMBOL = 285,
    LONGEST_MATCH = 258,
    MAIN_SYMBOLS = 286, /* literals, the end of a block, and the lengths of matches */
    FIXED_MAIN_SYMBOLS = 288,
    DISTANCE_SYMBOLS = 30,
    HEADER_SYMBOLS = 19,
    NO_SYMBOL = UINT16_MAX,

    MAIN_BITS = 11, /* codes up to so many bits take one look-up */
    DISTANCE_BITS = 8,
    HEADER_BITS = 7,

    WORD = 8,
    REFILLED_BITS = 56, /* a match takes at most 48 */
    LITERALS_AT_ONCE = REFILLED_BITS / MAIN_BITS - 1, /* and one more can be looked up */
};

/* Past its end, a stream reads as zeros and `count` falls below 0. */
typedef struct {
    const uint8_t *at, *end;
    uint64_t bits;
    int count;
} bit_reader;

/* The tables go by the next bits of the stream. A code that is too long for them has NO_SYMBOL. */
typedef struct {
    uint8_t lengths[1 << MAIN_BITS];
    uint16_t symbols[1 << MAIN_BITS];
    uint16_t counts[LONGEST_CODE + 1];   /* of the codes of each length */
    uint16_t sorted[FIXED_MAIN_SYMBOLS]; /* the symbols, in the order of their codes */
} huffman_code;

typedef struct {
    bit_reader reader;
    uint8_t *start, *at, *end;
    huffman_code main, distances;
    bool has_fixed_codes;
} inflater;

FTR_INLINE void refill(bit_reader *in) {
    if (FTR_RARELY(in->end - in->at < WORD)) {
        for (; in->count < REFILLED_BITS && in->at < in->end; in->count += 8)
            in->bits |= (uint64_t)*in->at++ << in->count;
        return;
    }
    /* The bits of a byte that fits only in part are added again by the next refill. */
    uint64_t word;
    memcpy(&word, in->at, WORD);
    in->bits |= word << in->count;
    in->at += (63 - in->count) >> 3;
    in->count |= REFILLED_BITS;
}

FTR_INLINE size_t peek(const bit_reader *in, unsigned count) {
    return (size_t)(in->bits & ((UINT64_C(1) << count) - 1));
}

FTR_INLINE unsigned take(bit_reader *in, unsigned count) {
    const unsigned value = (unsigned)peek(in, count);
    in->bits >>= count;
    in->count -= (int)count;
    return value;
}

/* Adds 1 to a code whose first bit is the lowest. */
static unsigned next_code(unsigned code, unsigned length) {
    const unsigned zeros = ~code & ((1u << length) - 1);
    const unsigned carry = 1u << ftr_top_bit(zeros | 1);
    return (code & (carry - 1)) | carry;
}

/* False if the lengths ask for more codes than there are. */
static bool build_code(huffman_code *code, const uint8_t *lengths, unsigned count, unsigned bits) {
    memset(code->counts, 0, sizeof code->counts);
    for (unsigned symbol = 0; symbol < count; symbol++) code->counts[lengths[symbol]]++;
    unsigned places[LONGEST_CODE + 1], used = 0;
    int unused = 1;
    for (unsigned length = 1; length <= LONGEST_CODE; length++) {
        if ((unused = 2 * unused - code->counts[length]) < 0) return false;
        places[length] = used;
        used += code->counts[length];
    }
    for (unsigned symbol = 0; symbol < count; symbol++)
        if (lengths[symbol]) code->sorted[places[lengths[symbol]]++] = (uint16_t)symbol;

    /* The tables double for each length, which repeats the entries of the shorter codes. */
    const uint16_t *symbol = code->sorted;
    code->lengths[0] = 0;
    code->symbols[0] = NO_SYMBOL;
    for (unsigned length = 1, next = 0; length <= bits; length++) {
        const size_t half = (size_t)1 << (length - 1);
        memcpy(code->lengths + half, code->lengths, half);
        memcpy(code->symbols + half, code->symbols, half * sizeof *code->symbols);
        for (unsigned left = code->counts[length]; left; left--, next = next_code(next, length)) {
            code->lengths[next] = (uint8_t)length;
            code->symbols[next] = *symbol++;
        }
    }
    return true;
}

/* Goes bit by bit. `rank` is the place among the codes of one length. */
FTR_INLINE unsigned take_long_symbol(bit_reader *in, const huffman_code *code) {
    unsigned rank = 0, shorter = 0;
    for (unsigned length = 1; length <= LONGEST_CODE; length++) {
        rank = 2 * rank + take(in, 1);
        if (rank < code->counts[length]) return code->sorted[shorter + rank];
        rank -= code->counts[length];
        shorter += code->counts[length];
    }
    return NO_SYMBOL;
}

FTR_INLINE unsigned take_symbol(bit_reader *in, const huffman_code *code, unsigned bits) {
    const size_t next = peek(in, bits);
    if (FTR_RARELY(!code->lengths[next])) return take_long_symbol(in, code);
    take(in, code->lengths[next]);
    return code->symbols[next];
}

static bool use_fixed_codes(inflater *state) {
    if (state->has_fixed_codes) return true;
    state->has_fixed_codes = true;
    uint8_t main[FIXED_MAIN_SYMBOLS], distances[DISTANCE_SYMBOLS];
    for (int symbol = 0; symbol < FIXED_MAIN_SYMBOLS; symbol++)
        main[symbol] = symbol < 144 || symbol >= 280 ? 8 : symbol < END_OF_BLOCK ? 9 : 7;
    memset(distances, 5, sizeof distances);
    return build_code(&state->main, main, FIXED_MAIN_SYMBOLS, MAIN_BITS) &&
           build_code(&state->distances, distances, DISTANCE_SYMBOLS, DISTANCE_BITS);
}

static bool read_lengths(bit_reader *in, const huffman_code *code, uint8_t *lengths,
                         unsigned count) {
    enum { REPEAT = 16, FEW_ZEROS, MANY_ZEROS };
    for (unsigned done = 0; done < count;) {
        refill(in);
        const unsigned symbol = take_symbol(in, code, HEADER_BITS);
        if (symbol < REPEAT) {
            lengths[done++] = (uint8_t)symbol;
            continue;
        }
        if (symbol == NO_SYMBOL || (symbol == REPEAT && !done)) return false;
        const unsigned times =
            symbol == MANY_ZEROS ? 11 + take(in, 7) : 3 + take(in, symbol == REPEAT ? 2 : 3);
        if (times > count - done) return false;
        memset(lengths + done, symbol == REPEAT ? lengths[done - 1] : 0, times);
        done += times;
    }
    return true;
}

static bool read_dynamic_codes(inflater *state) {
    static const uint8_t order[HEADER_SYMBOLS] = {16, 17, 18, 0, 8,  7, 9,  6, 10, 5,
                                                  11, 4,  12, 3, 13, 2, 14, 1, 15};
    bit_reader *in = &state->reader;
    state->has_fixed_codes = false;
    const unsigned main_count = 257 + take(in, 5);
    const unsigned distance_count = 1 + take(in, 5);
    const unsigned header_count = 4 + take(in, 4);
    if (main_count > MAIN_SYMBOLS || distance_count > DISTANCE_SYMBOLS) return false;
    uint8_t lengths[MAIN_SYMBOLS + DISTANCE_SYMBOLS] = {0};
    for (unsigned i = 0; i < header_count; i++) {
        refill(in);
        lengths[order[i]] = (uint8_t)take(in, 3);
    }
    huffman_code header;
    return build_code(&header, lengths, HEADER_SYMBOLS, HEADER_BITS) &&
           read_lengths(in, &header, lengths, main_count + distance_count) &&
           build_code(&state->main, lengths, main_count, MAIN_BITS) &&
           build_code(&state->distances, lengths + main_count, distance_count, DISTANCE_BITS);
}

/* Lengths and distances count from 0 here. Their symbols come in groups of 1 << `group_bits`, and
 * from the third group on, each has one more extra bit than the one before. */
FTR_INLINE size_t take_number(bit_reader *in, unsigned symbol, unsigned group_bits) {
    const unsigned group = symbol >> group_bits;
    const unsigned extra = group - (group != 0);
    return ((symbol - (extra << group_bits)) << extra) + take(in, extra);
}

/* It may write up to `room` bytes, which is at least `length`. */
FTR_INLINE void copy_match(uint8_t *out, size_t distance, size_t length, size_t room) {
    const uint8_t *from = out - distance;
    if (distance >= WORD && room - length >= WORD) {
        for (size_t i = 0; i < length; i += WORD) memcpy(out + i, from + i, WORD);
        return;
    }
    /* What has been copied repeats the pattern, so each step can be twice as long. */
    for (; distance < length; length -= distance, distance *= 2)
        out = ftr_copy(out, from, distance);
    ftr_copy(out, from, length);
}

/* Stops near `end`, or before a symbol that is no literal or has a long code. Each look-up waits
 * for the length before it, and for nothing else: not for a refill, nor for a sum of addresses. */
FTR_INLINE uint8_t *copy_literals(bit_reader *in, const huffman_code *code, uint8_t *out,
                                  const uint8_t *end) {
    const uint8_t *lengths = code->lengths;
    FTR_IN_REGISTER(lengths);
    size_t next = peek(in, MAIN_BITS);
    while (end - out >= LITERALS_AT_ONCE && in->count >= 0) {
        FTR_UNROLL(4)
        for (int i = 0; i < LITERALS_AT_ONCE; i++) {
            const unsigned symbol = code->symbols[next];
            if (symbol >= END_OF_BLOCK) return out;
            take(in, lengths[next]);
            next = peek(in, MAIN_BITS);
            *out++ = (uint8_t)symbol;
        }
        refill(in);
    }
    return out;
}

static bool decode_block(inflater *state) {
    /* Copies stay in registers, since no byte that is written could be a part of them. */
    bit_reader in = state->reader;
    uint8_t *out = state->at, *const start = state->start, *const end = state->end;
    while (in.count >= 0) {
        refill(&in);
        out = copy_literals(&in, &state->main, out, end);
        refill(&in);
        const unsigned symbol = take_symbol(&in, &state->main, MAIN_BITS);
        if (symbol < END_OF_BLOCK) {
            if (out == end) return false;
            *out++ = (uint8_t)symbol;
            continue;
        }
        if (symbol == END_OF_BLOCK) {
            state->reader = in;
            state->at = out;
            return in.count >= 0;
        }
        if (symbol >= MAIN_SYMBOLS) return false;
        const size_t length = symbol == LONGEST_MATCH_SYMBOL
                                  ? LONGEST_MATCH
                                  : 3 + take_number(&in, symbol - END_OF_BLOCK - 1, 2);
        const unsigned distance_symbol = take_symbol(&in, &state->distances, DISTANCE_BITS);
        if (distance_symbol == NO_SYMBOL) return false;
        const size_t distance = 1 + take_number(&in, distance_symbol, 1);
        if (distance > (size_t)(out - start) || length > (size_t)(end - out)) return false;
        copy_match(out, distance, length, (size_t)(end - out));
        out += length;
    }
    return false;
}

static bool copy_block(inflater *state) {
    uint16_t sizes[2]; /* the second is the first's complement */
    bit_reader *in = &state->reader;
    if (in->count < 0) return false;
    const uint8_t *at = in->at - in->count / 8;
    if ((size_t)(in->end - at) < sizeof sizes) return false;
    memcpy(sizes, at, sizeof sizes);
    at += sizeof sizes;
    if (sizes[0] + sizes[1] != UINT16_MAX || sizes[0] > in->end - at ||
        sizes[0] > state->end - state->at)
        return false;
    state->at = ftr_copy(state->at, at, sizes[0]);
    *in = (bit_reader){.at = at + sizes[0], .end = in->end};
    return true;
}

static bool read_block(inflater *state) {
    switch (take(&state->reader, 2)) {
    case STORED_BLOCK: return copy_block(state);
    case FIXED_BLOCK: return use_fixed_codes(state) && decode_block(state);
    case DYNAMIC_BLOCK: return read_dynamic_codes(state) && decode_block(state);
    default: return false;
    }
}

bool ftr_inflate(ftr_span stream, uint8_t *out, size_t size) {
    inflater state;
    state.reader = (bit_reader){.at = stream.data, .end = stream.data + stream.size};
    state.start = state.at = out;
    state.end = out + size;
    state.has_fixed_codes = false;
    for (bool is_last = false; !is_last;) {
        refill(&state.reader);
        is_last = take(&state.reader, 1);
        if (!read_block(&state)) return false;
    }
    return state.at == state.end;
}
