#include "util/hash.h"

#include "util/random.h"

/* The lanes do not wait for one another, which hides the latency of their multiplications. */
enum { LANES = 6, PAIR = 16, STRIPE = LANES * PAIR };

#define KEY UINT64_C(0xd6e8feb86659fd93)

/* The product is added to the lane, so that a factor of 0 cannot erase what came before. */
FTR_INLINE uint64_t absorb(uint64_t lane, const uint8_t *pair) {
    uint64_t first, second;
    memcpy(&first, pair, 8);
    memcpy(&second, pair + 8, 8);
    return lane + ftr_folded_product(first ^ KEY, second ^ lane);
}

uint64_t ftr_hash(ftr_span content) {
    uint64_t lanes[LANES], seed = content.size;
    for (int i = 0; i < LANES; i++) lanes[i] = ftr_random(&seed);

    const uint8_t *at = content.data;
    size_t left = content.size;
    for (; left >= STRIPE; left -= STRIPE, at += STRIPE) {
        FTR_UNROLL(6)
        for (int i = 0; i < LANES; i++) lanes[i] = absorb(lanes[i], at + i * PAIR);
    }
    uint8_t last[STRIPE] = {0};
    ftr_copy(last, at, left);
    uint64_t hash = 0;
    FTR_UNROLL(6)
    for (int i = 0; i < LANES; i++) hash += ftr_scramble(absorb(lanes[i], last + i * PAIR));
    return hash ? hash : 1;
}
