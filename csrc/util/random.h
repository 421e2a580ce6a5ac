/* SplitMix64. Shard contents and crops depend on it, so it never changes. */
#ifndef FTR_RANDOM_H
#define FTR_RANDOM_H

#include <stdint.h>

static inline uint64_t ftr_scramble(uint64_t x) {
    x = (x ^ (x >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    x = (x ^ (x >> 27)) * UINT64_C(0x94d049bb133111eb);
    return x ^ (x >> 31);
}

static inline uint64_t ftr_random(uint64_t *state) {
    return ftr_scramble(*state += UINT64_C(0x9e3779b97f4a7c15));
}

#endif
