#include "png/channels.h"

enum { WHITE = 255, OPAQUE = 255 };

FTR_INLINE uint8_t on_white(uint8_t level, uint8_t alpha) {
    return (uint8_t)(WHITE - (uint16_t)((WHITE - level) * alpha + OPAQUE / 2) / OPAQUE);
}

/* ITU-R 601, in 16 bits. */
FTR_INLINE uint8_t luma(const uint8_t *rgb) {
    return (uint8_t)((rgb[0] * 19595u + rgb[1] * 38470u + rgb[2] * 7471u + 0x8000) >> 16);
}

FTR_INLINE void convert(const uint8_t *restrict in, size_t from, size_t pixels,
                        uint8_t *restrict out, size_t to) {
    const bool has_alpha = from % 2 == 0, keeps_alpha = to % 2 == 0;
    for (size_t x = 0; x < pixels; x++, in += from, out += to) {
        const uint8_t alpha = has_alpha ? in[from - 1] : OPAQUE;
        uint8_t rgb[3];
        for (size_t i = 0; i < 3; i++) rgb[i] = in[from < 3 ? 0 : i];
        if (!keeps_alpha && alpha != OPAQUE) /* as a rule, most pixels are opaque */
            for (size_t i = 0; i < 3; i++) rgb[i] = on_white(rgb[i], alpha);
        if (to < 3) out[0] = from < 3 ? rgb[0] : luma(rgb);
        else out[0] = rgb[0], out[1] = rgb[1], out[2] = rgb[2];
        if (keeps_alpha) out[to - 1] = alpha;
    }
}

/* Constant counts leave the loop without a choice. */
FTR_INLINE void convert_from(const uint8_t *in, size_t from, size_t pixels, uint8_t *out,
                             size_t to) {
    if (to == from) ftr_copy(out, in, pixels * to);
    else if (to == 1) convert(in, from, pixels, out, 1);
    else if (to == 2) convert(in, from, pixels, out, 2);
    else if (to == 3) convert(in, from, pixels, out, 3);
    else convert(in, from, pixels, out, 4);
}

void ftr_convert_channels(const uint8_t *in, size_t from, size_t pixels, uint8_t *out, size_t to) {
    if (from == 1) convert_from(in, 1, pixels, out, to);
    else if (from == 2) convert_from(in, 2, pixels, out, to);
    else if (from == 3) convert_from(in, 3, pixels, out, to);
    else convert_from(in, 4, pixels, out, to);
}
