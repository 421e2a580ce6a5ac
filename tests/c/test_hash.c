/* The content hash of item lists. */
#include "check.h"

#include "util/hash.h"

enum { LONGEST = 300 };

static int by_value(const void *a, const void *b) {
    const uint64_t first = *(const uint64_t *)a, second = *(const uint64_t *)b;
    return (first > second) - (first < second);
}

/* Zeros are the hardest content for a hash that multiplies. */
static void test_every_bit_and_length_counts(void) {
    static uint64_t hashes[LONGEST * (LONGEST + 1) * 4 + LONGEST + 1];
    const guarded_memory memory = map_guarded(LONGEST);
    size_t count = 0;
    for (size_t size = 0; size <= LONGEST; size++) {
        uint8_t *data = memory.end - size;
        hashes[count++] = ftr_hash((ftr_span){data, size});
        for (size_t bit = 0; bit < 8 * size; bit++) {
            data[bit / 8] = (uint8_t)(1 << bit % 8);
            hashes[count++] = ftr_hash((ftr_span){data, size});
            data[bit / 8] = 0;
        }
    }
    qsort(hashes, count, sizeof *hashes, by_value);
    for (size_t i = 1; i < count; i++) CHECK(hashes[i - 1] != hashes[i]);
}

static void test_stored_hashes_stay_valid(void) {
    uint8_t data[LONGEST];
    for (size_t i = 0; i < LONGEST; i++) data[i] = (uint8_t)i;
    CHECK(ftr_hash((ftr_span){data, LONGEST}) == UINT64_C(0x24c219cef47ac727));
}

int main(void) {
    test_every_bit_and_length_counts();
    test_stored_hashes_stay_valid();
    return EXIT_SUCCESS;
}
