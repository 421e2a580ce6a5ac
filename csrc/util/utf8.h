/* Tells whether bytes are UTF-8. */
#ifndef FTR_UTF8_H
#define FTR_UTF8_H

#include "util/buffer.h"

static inline bool ftr_is_utf8(ftr_span text) {
    for (size_t i = 0; i < text.size;) {
        uint32_t lead = text.data[i++];
        if (lead < 0x80) continue;
        if (lead < 0xc2 || lead > 0xf4) return false;
        size_t following = lead < 0xe0 ? 1 : lead < 0xf0 ? 2 : 3;
        if (following > text.size - i) return false;
        uint32_t point = lead & (0x3fu >> following);
        for (size_t n = 0; n < following; n++, i++) {
            if ((text.data[i] & 0xc0) != 0x80) return false;
            point = point << 6 | (text.data[i] & 0x3f);
        }
        if (following == 2 && (point < 0x800 || (point >= 0xd800 && point < 0xe000))) return false;
        if (following == 3 && (point < 0x10000 || point > 0x10ffff)) return false;
    }
    return true;
}

#endif
