/* Four bytes in the 16-bit lanes of a vector, with instructions that every CPU of a kind has. */
#ifndef FTR_PNG_LANES_H
#define FTR_PNG_LANES_H

#include "util/buffer.h"

enum { LANE_COUNT = 4 };

#if defined(FTR_X86)
#include <emmintrin.h>

#define FTR_PNG_LANES 1
typedef __m128i lanes;

FTR_INLINE lanes spread(uint32_t bytes) {
    return _mm_unpacklo_epi8(_mm_cvtsi32_si128((int)bytes), _mm_setzero_si128());
}

FTR_INLINE uint32_t joined(lanes a) { return (uint32_t)_mm_cvtsi128_si32(_mm_packus_epi16(a, a)); }
FTR_INLINE lanes wrapped_sum(lanes a, lanes b) { return _mm_add_epi8(a, b); }
FTR_INLINE lanes mean(lanes a, lanes b) { return _mm_srli_epi16(_mm_add_epi16(a, b), 1); }

/* Each pixel waits for `left`, so the choice is made by sums, which take fewer steps than
 * selecting does. Where both conditions hold, both differences are zero. */
FTR_INLINE lanes plus_paeth(lanes in, lanes left, lanes up, lanes corner) {
    const lanes thrice = _mm_add_epi16(corner, _mm_add_epi16(corner, corner));
    const lanes pivot = _mm_sub_epi16(_mm_sub_epi16(thrice, up), left);
    const lanes low = _mm_min_epi16(left, up), high = _mm_max_epi16(left, up);
    const lanes to_low = _mm_andnot_si128(_mm_cmpgt_epi16(high, pivot), _mm_sub_epi8(low, corner));
    const lanes to_high = _mm_andnot_si128(_mm_cmpgt_epi16(pivot, low), _mm_sub_epi8(high, corner));
    return wrapped_sum(wrapped_sum(in, corner), _mm_or_si128(to_low, to_high));
}

#elif defined(FTR_ARM)
#include <arm_neon.h>

#define FTR_PNG_LANES 1
typedef int16x4_t lanes;

FTR_INLINE lanes spread(uint32_t bytes) {
    return vreinterpret_s16_u8(vzip1_u8(vcreate_u8(bytes), vdup_n_u8(0)));
}

FTR_INLINE uint32_t joined(lanes a) {
    const uint8x8_t bytes = vreinterpret_u8_s16(a);
    return vget_lane_u32(vreinterpret_u32_u8(vuzp1_u8(bytes, bytes)), 0);
}

FTR_INLINE lanes wrapped_sum(lanes a, lanes b) {
    return vreinterpret_s16_u8(vadd_u8(vreinterpret_u8_s16(a), vreinterpret_u8_s16(b)));
}

FTR_INLINE lanes mean(lanes a, lanes b) { return vhadd_s16(a, b); }

FTR_INLINE lanes plus_paeth(lanes in, lanes left, lanes up, lanes corner) {
    const lanes pivot = vsub_s16(vsub_s16(vmul_n_s16(corner, 3), up), left);
    const lanes low = vmin_s16(left, up), high = vmax_s16(left, up);
    const lanes other = vbsl_s16(vcle_s16(high, pivot), low, corner);
    return wrapped_sum(in, vbsl_s16(vcle_s16(pivot, low), high, other));
}
#endif

#endif
