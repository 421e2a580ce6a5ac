/* Checks a JPEG's quantisation, Huffman and arithmetic-conditioning tables. */
#include "probe/jpeg.h"

enum {
    MAX_CODE_BITS = 16,
    HUFFMAN_HEADER_BYTES = 1 + MAX_CODE_BITS,
    MAX_SYMBOLS = 256,
    MAX_DC_SYMBOL = 15,
    AC_CLASS = 0x10,
};

const char *ftr_jpeg_read_quantisation(jpeg_walk *walk, const uint8_t *body, size_t size) {
    while (size > 0) {
        size_t slot = body[0] & 15, value_bytes = body[0] >> 4 ? 2 : 1;
        size_t table_bytes = 1 + JPEG_COEFFICIENTS * value_bytes;
        if (slot >= JPEG_TABLE_SLOTS || table_bytes > size) {
            return JPEG_DAMAGE("bad quantisation table");
        }
        walk->quantisation[slot] = body;
        body += table_bytes;
        size -= table_bytes;
    }
    return NULL;
}

static bool are_dc_symbols(const uint8_t *symbols, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (symbols[i] > MAX_DC_SYMBOL) return false;
    }
    return true;
}

const char *ftr_jpeg_read_huffman(jpeg_walk *walk, const uint8_t *body, size_t size) {
    static const char bad_table[] = JPEG_DAMAGE("bad Huffman table");
    while (size >= HUFFMAN_HEADER_BYTES) {
        size_t symbols = 0, code_space = 0;
        for (size_t bits = 1; bits <= MAX_CODE_BITS; bits++) {
            symbols += body[bits];
            code_space = 2 * code_space + body[bits];
        }
        size_t slot = body[0] & ~AC_CLASS, table_bytes = HUFFMAN_HEADER_BYTES + symbols;
        if (slot >= JPEG_TABLE_SLOTS || symbols > MAX_SYMBOLS || table_bytes > size) {
            return bad_table;
        }
        /* The code of all ones is reserved, so some of the space must be left. */
        bool good = code_space < (size_t)1 << MAX_CODE_BITS;
        bool is_ac = (body[0] & AC_CLASS) != 0;
        good = good && (is_ac || are_dc_symbols(body + HUFFMAN_HEADER_BYTES, symbols));
        (is_ac ? walk->ac_tables : walk->dc_tables)[slot] = (jpeg_huffman_slot){body + 1, !good};
        body += table_bytes;
        size -= table_bytes;
    }
    return size == 0 ? NULL : bad_table;
}

const char *ftr_jpeg_read_conditioning(const uint8_t *body, size_t size) {
    static const char bad_table[] = JPEG_DAMAGE("bad arithmetic coding table");
    if (size % 2 != 0) return bad_table;
    for (size_t at = 0; at < size; at += 2) {
        unsigned table_class = body[at] >> 4, lower = body[at + 1] & 15, upper = body[at + 1] >> 4;
        if (table_class > 1 || (table_class == 0 && lower > upper)) return bad_table;
    }
    return NULL;
}
