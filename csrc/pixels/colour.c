/* Converts rows of YCbCr to RGB, in each kernel set. */
#include "pixels/colour.h"

/* Converts first and interleaves afterwards, so that a compiler can do the first with vectors. */
void ftr_colour_portable(const uint8_t *y, const uint8_t *cb, const uint8_t *cr, size_t width,
                         uint8_t *out) {
    for (size_t left = 0; left < width; left += LANES) {
        const size_t count = width - left < LANES ? width - left : LANES;
        uint8_t planes[3][LANES];
        for (size_t x = 0; x < count; x++) {
            int32_t rgb[3];
            unclipped_rgb(y[left + x], cb[left + x], cr[left + x], rgb);
            for (size_t i = 0; i < 3; i++) planes[i][x] = clamped_sample((int16_t)rgb[i]);
        }
        for (size_t x = 0; x < count; x++)
            for (size_t i = 0; i < 3; i++) *out++ = planes[i][x];
    }
}

#if defined(FTR_X86)
#include "pixels/avx2.h"

AVX2 FTR_INLINE __m256i widened(__m256i bytes, bool high) {
    const __m256i zero = _mm256_setzero_si256();
    return high ? _mm256_unpackhi_epi8(bytes, zero) : _mm256_unpacklo_epi8(bytes, zero);
}

/* The rounded product: one more bit of it is taken, and then halved upwards. */
AVX2 FTR_INLINE __m256i scaled(__m256i values, int16_t factor) {
    const __m256i twice =
        _mm256_mulhi_epi16(_mm256_add_epi16(values, values), _mm256_set1_epi16(factor));
    return _mm256_srai_epi16(_mm256_add_epi16(twice, _mm256_set1_epi16(1)), 1);
}

AVX2 FTR_INLINE __m256i green_of(__m256i pairs) {
    const __m256i sums = _mm256_madd_epi16(pairs, weight_pair(GREEN_FROM_CB, GREEN_FROM_CR));
    return _mm256_srai_epi32(_mm256_add_epi32(sums, _mm256_set1_epi32(HALF)), COLOUR_BITS);
}

AVX2 FTR_INLINE void convert_half(const __m256i ycc[3], bool high, __m256i rgb[3]) {
    const __m256i neutral = _mm256_set1_epi16(NEUTRAL), luma = widened(ycc[0], high);
    const __m256i blue = _mm256_sub_epi16(widened(ycc[1], high), neutral);
    const __m256i red = _mm256_sub_epi16(widened(ycc[2], high), neutral);
    const __m256i green = _mm256_packs_epi32(green_of(_mm256_unpacklo_epi16(blue, red)),
                                             green_of(_mm256_unpackhi_epi16(blue, red)));
    rgb[0] = _mm256_add_epi16(_mm256_add_epi16(luma, red), scaled(red, RED_FROM_CR));
    rgb[1] = _mm256_add_epi16(_mm256_sub_epi16(luma, red), green);
    rgb[2] = _mm256_add_epi16(_mm256_add_epi16(luma, _mm256_add_epi16(blue, blue)),
                              scaled(blue, BLUE_FROM_CB));
}

/* From 2 - channel on, for each byte of 16 RGB pixels: its pixel if it is of that channel. */
#define ONLY(pixel) pixel, -1, -1
static const int8_t spread[2 + 48] = {-1,       -1,       ONLY(0),  ONLY(1),  ONLY(2),  ONLY(3),
                                      ONLY(4),  ONLY(5),  ONLY(6),  ONLY(7),  ONLY(8),  ONLY(9),
                                      ONLY(10), ONLY(11), ONLY(12), ONLY(13), ONLY(14), ONLY(15)};

AVX2 FTR_INLINE void convert_lanes(const uint8_t *y, const uint8_t *cb, const uint8_t *cr,
                                   uint8_t *out) {
    const __m256i ycc[3] = {load(y), load(cb), load(cr)};
    __m256i low[3], high[3];
    convert_half(ycc, false, low);
    convert_half(ycc, true, high);
    for (size_t at = 0; at < 48; at += 16) {
        __m256i bytes = _mm256_setzero_si256();
        for (size_t channel = 0; channel < 3; channel++) {
            const int8_t *order = spread + 2 - channel + at;
            const __m256i samples = _mm256_packus_epi16(low[channel], high[channel]);
            bytes = _mm256_or_si256(bytes, _mm256_shuffle_epi8(samples, load_halves(order, order)));
        }
        store_halves(out + at, out + 48 + at, bytes);
    }
}

#define COLOUR_KERNEL AVX2 void ftr_colour_avx2
#elif defined(FTR_ARM)
#include <arm_neon.h>

FTR_INLINE int16x8_t weighted(int16x8_t blue, int16x8_t red, int16_t from_cb, int16_t from_cr) {
    const int32x4_t low =
        vmlal_n_s16(vmull_n_s16(vget_low_s16(blue), from_cb), vget_low_s16(red), from_cr);
    const int32x4_t high = vmlal_high_n_s16(vmull_high_n_s16(blue, from_cb), red, from_cr);
    return vrshrn_high_n_s32(vrshrn_n_s32(low, COLOUR_BITS), high, COLOUR_BITS);
}

FTR_INLINE int16x8_t widened(const uint8_t *samples, uint8_t less) {
    return vreinterpretq_s16_u16(vsubl_u8(vld1_u8(samples), vdup_n_u8(less)));
}

FTR_INLINE void convert_lanes(const uint8_t *y, const uint8_t *cb, const uint8_t *cr,
                              uint8_t *out) {
    for (size_t x = 0; x < LANES; x += 8) {
        const int16x8_t luma = widened(y + x, 0);
        const int16x8_t blue = widened(cb + x, NEUTRAL), red = widened(cr + x, NEUTRAL);
        const int16x8_t green = weighted(blue, red, GREEN_FROM_CB, GREEN_FROM_CR);
        const uint8x8x3_t rgb = {{
            vqmovun_s16(vaddq_s16(vaddq_s16(luma, red), weighted(blue, red, 0, RED_FROM_CR))),
            vqmovun_s16(vaddq_s16(vsubq_s16(luma, red), green)),
            vqmovun_s16(
                vaddq_s16(vmlaq_n_s16(luma, blue, 2), weighted(blue, red, BLUE_FROM_CB, 0))),
        }};
        vst3_u8(out + 3 * x, rgb);
    }
}

#define COLOUR_KERNEL void ftr_colour_neon
#endif

#if defined(COLOUR_KERNEL)
COLOUR_KERNEL(const uint8_t *y, const uint8_t *cb, const uint8_t *cr, size_t width, uint8_t *out) {
    if (width < LANES) {
        ftr_colour_portable(y, cb, cr, width, out);
        return;
    }
    for (size_t next = 0; next < width; next += LANES) {
        const size_t x = next + LANES <= width ? next : width - LANES;
        convert_lanes(y + x, cb + x, cr + x, out + 3 * x);
    }
}
#endif
