/* All that the core needs beyond C11, as GCC and clang spell it and as MSVC does. */
#ifndef FTR_COMPILER_H
#define FTR_COMPILER_H

#include <stdint.h>

#if defined(__x86_64__) || (defined(_M_X64) && !defined(_M_ARM64EC))
#define FTR_X86 1
#elif defined(__aarch64__) && defined(__ARM_NEON) && defined(__GNUC__)
#define FTR_ARM 1
#endif

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "fasttfr copies little-endian numbers whole and needs a little-endian CPU"
#endif

#if (defined(__GNUC__) || defined(__clang__)) && !defined(FTR_AS_MSVC)
#define FTR_PRAGMA(text) _Pragma(#text)
/* Lets one function use instructions that the rest of the program may not. */
#define FTR_TARGET(features) __attribute__((target(features)))
#define FTR_INLINE static inline __attribute__((always_inline))
#define FTR_NOINLINE __attribute__((noinline))
#define FTR_UNROLL(count) FTR_PRAGMA(GCC unroll count)
#define FTR_RARELY(condition) __builtin_expect(!!(condition), 0)
#define FTR_PREFETCH(address, for_writing) __builtin_prefetch(address, for_writing)
/* Each puts a variable there at this point, and hides its value from the optimiser. */
#define FTR_IN_REGISTER(variable) __asm__("" : "+r"(variable))
#define FTR_IN_MEMORY(variable) __asm__("" : "+m"(variable))

/* The number of the highest bit that is set. `value` is not 0. */
FTR_INLINE unsigned ftr_top_bit(uint64_t value) { return 63 - (unsigned)__builtin_clzll(value); }
FTR_INLINE uint64_t ftr_swap_bytes(uint64_t value) { return __builtin_bswap64(value); }
FTR_INLINE unsigned ftr_count_bits(uint64_t value) { return (unsigned)__builtin_popcountll(value); }

/* The two halves of the 128-bit product, joined by exclusive or. */
FTR_INLINE uint64_t ftr_folded_product(uint64_t a, uint64_t b) {
    __extension__ const unsigned __int128 product = (unsigned __int128)a * b;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* For a flag that threads share. They order no other memory. */
FTR_INLINE int ftr_flag(const int *flag) { return __atomic_load_n(flag, __ATOMIC_RELAXED); }
FTR_INLINE void ftr_set_flag(int *flag, int to) { __atomic_store_n(flag, to, __ATOMIC_RELAXED); }

#if defined(__clang__) && __clang_major__ >= 14
#define FTR_SSE42_FEATURES "sse4.2,crc32" /* which it counts as a feature of its own */
#else
#define FTR_SSE42_FEATURES "sse4.2"
#endif

#if defined(FTR_X86)
FTR_INLINE void ftr_cpuid(uint32_t leaf, uint32_t out[4]) {
    __asm__("cpuid" : "=a"(out[0]), "=b"(out[1]), "=c"(out[2]), "=d"(out[3]) : "a"(leaf), "c"(0));
}

FTR_INLINE uint32_t ftr_saved_registers(void) {
    uint32_t low, high;
    __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return low;
}
#elif defined(FTR_ARM) && defined(__clang__)
/* Before clang 16, <arm_acle.h> hides these unless the whole file targets CRC. */
#define FTR_ARM_CRC_TARGET FTR_TARGET("crc")
#define FTR_ARM_CRC(form) __builtin_arm_crc32##form
#elif defined(FTR_ARM)
#include <arm_acle.h>
#define FTR_ARM_CRC_TARGET FTR_TARGET("+crc")
#define FTR_ARM_CRC(form) __crc32##form
#endif

#else
#include <intrin.h>
#include <stdlib.h>

#undef __forceinline /* a keyword here, which the headers of mingw-w64 make a macro */
#define FTR_TARGET(features)
#define FTR_INLINE static __forceinline
#define FTR_NOINLINE __declspec(noinline)
#define FTR_UNROLL(count)
#define FTR_RARELY(condition) (condition)
#define FTR_PREFETCH(address, for_writing) ((void)(address))
#define FTR_IN_REGISTER(variable) ((void)0)
#define FTR_IN_MEMORY(variable) ((void)0)

FTR_INLINE unsigned ftr_top_bit(uint64_t value) {
    unsigned long bit;
    _BitScanReverse64(&bit, value);
    return bit;
}

/* MSVC's intrinsic for this is an instruction that the oldest CPUs lack. */
FTR_INLINE unsigned ftr_count_bits(uint64_t value) {
    value -= value >> 1 & 0x5555555555555555;
    value = (value & 0x3333333333333333) + (value >> 2 & 0x3333333333333333);
    return (unsigned)(((value + (value >> 4)) & 0x0f0f0f0f0f0f0f0f) * 0x0101010101010101 >> 56);
}

FTR_INLINE uint64_t ftr_swap_bytes(uint64_t value) { return _byteswap_uint64(value); }
FTR_INLINE uint64_t ftr_folded_product(uint64_t a, uint64_t b) { return a * b ^ __umulh(a, b); }
FTR_INLINE int ftr_flag(const int *flag) { return *(const volatile int *)flag; }
FTR_INLINE void ftr_set_flag(int *flag, int to) { *(volatile int *)flag = to; }

#if defined(FTR_X86)
FTR_INLINE void ftr_cpuid(uint32_t leaf, uint32_t out[4]) { __cpuidex((int *)out, (int)leaf, 0); }
FTR_INLINE uint32_t ftr_saved_registers(void) { return (uint32_t)_xgetbv(0); }
#endif
#endif

#endif
