/* Finds the marker that ends a JPEG's picture data, which is nearly all of the file. */
#include <string.h>

#include "probe/jpeg.h"
#include "util/cpu.h"

#if defined(FTR_X86)
#include <immintrin.h>
#define HAS_VECTORS 1
typedef __m128i vector;

/* Each byte that follows an FF in bytes[0..16), and zero in the other lanes. */
static inline vector bytes_after_ff(const uint8_t *bytes) {
    vector is_ff = _mm_cmpeq_epi8(_mm_loadu_si128((const void *)bytes), _mm_set1_epi8(-1));
    return _mm_and_si128(is_ff, _mm_loadu_si128((const void *)(bytes + 1)));
}

static inline vector either(vector a, vector b) { return _mm_or_si128(a, b); }

static inline bool is_zero(vector v) {
    return _mm_movemask_epi8(_mm_cmpeq_epi8(v, _mm_setzero_si128())) == 0xffff;
}

static inline vector without_restarts(vector codes) {
    vector group = _mm_and_si128(codes, _mm_set1_epi8((char)0xf8));
    return _mm_andnot_si128(_mm_cmpeq_epi8(group, _mm_set1_epi8((char)JPEG_RST0)), codes);
}
#elif defined(FTR_ARM)
#include <arm_neon.h>
#define HAS_VECTORS 1
typedef uint8x16_t vector;

static inline vector bytes_after_ff(const uint8_t *bytes) {
    return vandq_u8(vceqq_u8(vld1q_u8(bytes), vdupq_n_u8(0xff)), vld1q_u8(bytes + 1));
}

static inline vector either(vector a, vector b) { return vorrq_u8(a, b); }

static inline bool is_zero(vector v) { return vmaxvq_u32(vreinterpretq_u32_u8(v)) == 0; }

static inline vector without_restarts(vector codes) {
    vector group = vandq_u8(codes, vdupq_n_u8(0xf8));
    return vbicq_u8(codes, vceqq_u8(group, vdupq_n_u8(JPEG_RST0)));
}
#endif

static size_t find_bytewise(const uint8_t *data, size_t size) {
    for (size_t at = 0; at + 1 < size; at++) {
        const uint8_t *found = memchr(data + at, 0xff, size - 1 - at);
        if (found == NULL) break;
        at = (size_t)(found - data);
        uint8_t code = found[1];
        if (code != 0x00 && code != 0xff && (code < JPEG_RST0 || code > JPEG_RST7)) return at;
    }
    return size;
}

#if defined(HAS_VECTORS)
enum { BLOCK_BYTES = 8 * sizeof(vector), CACHE_LINE_BYTES = 64 };

/* Reads BLOCK_BYTES + 1 bytes. True for a marker, and for fill bytes, which are rare. */
static inline bool may_hold_marker(const uint8_t *block) {
    vector codes = bytes_after_ff(block);
    FTR_UNROLL(8)
    for (size_t at = sizeof(vector); at < BLOCK_BYTES; at += sizeof(vector)) {
        codes = either(codes, bytes_after_ff(block + at));
    }
    /* Most blocks hold nothing but stuffing, and leave by this cheaper test. */
    if (!FTR_RARELY(!is_zero(codes))) return false;
    codes = without_restarts(bytes_after_ff(block));
    FTR_UNROLL(8)
    for (size_t at = sizeof(vector); at < BLOCK_BYTES; at += sizeof(vector)) {
        codes = either(codes, without_restarts(bytes_after_ff(block + at)));
    }
    return !is_zero(codes);
}
#endif

#if defined(FTR_X86)
/* Moves `at` past the blocks that hold nothing but stuffing, twice as wide. */
FTR_TARGET("avx2") static size_t skip_stuffing_avx2(const uint8_t *data, size_t at, size_t size) {
    for (; size - at > BLOCK_BYTES; at += BLOCK_BYTES) {
        __m256i codes = _mm256_setzero_si256();
        FTR_UNROLL(4)
        for (size_t i = 0; i < BLOCK_BYTES; i += sizeof codes) {
            __m256i bytes = _mm256_loadu_si256((const void *)(data + at + i));
            __m256i next = _mm256_loadu_si256((const void *)(data + at + i + 1));
            __m256i is_ff = _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(-1));
            codes = _mm256_or_si256(codes, _mm256_and_si256(is_ff, next));
        }
        if (!_mm256_testz_si256(codes, codes)) break;
    }
    return at;
}
#endif

size_t ftr_jpeg_find_marker(const uint8_t *data, size_t size) {
    size_t at = 0;
#if defined(HAS_VECTORS)
    while (size - at > BLOCK_BYTES) {
        if (may_hold_marker(data + at)) {
            size_t offset = find_bytewise(data + at, BLOCK_BYTES + 1);
            if (offset < BLOCK_BYTES) return at + offset;
        }
        /* Stepping back to a cache line keeps most loads within one. */
        at += BLOCK_BYTES - (uintptr_t)(data + at) % CACHE_LINE_BYTES;
#if defined(FTR_X86)
        if (ftr_cpu_has(FTR_AVX2)) at = skip_stuffing_avx2(data, at, size);
#endif
    }
#endif
    return at + find_bytewise(data + at, size - at);
}
