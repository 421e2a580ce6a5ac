/* What the C tests share. Include it first: it selects the system's feature set. */
#ifndef FTR_TESTS_CHECK_H
#define FTR_TESTS_CHECK_H

#ifndef _DEFAULT_SOURCE
#define _DEFAULT_SOURCE
#endif
#ifndef _DARWIN_C_SOURCE
#define _DARWIN_C_SOURCE
#endif

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* Ends the program with a failure unless `condition` holds. */
#define CHECK(condition)                                                                  \
    do {                                                                                  \
        if (!(condition)) {                                                               \
            fprintf(stderr, "%s:%d: check failed: %s\n", __FILE__, __LINE__, #condition); \
            exit(EXIT_FAILURE);                                                           \
        }                                                                                 \
    } while (0)

/* The same sequence on every run and platform. */
static inline uint32_t next_random(void) {
    static uint64_t state = 1;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)(state >> 32);
}

/* Memory in which touching start[-1] or end[0] is a fault. */
typedef struct {
    uint8_t *start, *end;
} guarded_memory;

/* At least `size` zero bytes, which last until the program ends. */
static inline guarded_memory map_guarded(size_t size) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE), usable = (size / page + 1) * page;
    uint8_t *base = mmap(NULL, usable + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANON, -1, 0);
    CHECK(base != MAP_FAILED);
    CHECK(mprotect(base + page, usable, PROT_READ | PROT_WRITE) == 0);
    return (guarded_memory){base + page, base + page + usable};
}

#endif
