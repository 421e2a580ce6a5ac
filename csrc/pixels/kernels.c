/* Chooses a kernel set at run time. */
#include "pixels/kernels.h"

#include "pixels/pixels.h"
#include "util/cpu.h"

static bool always(void) { return true; }

#if defined(FTR_X86)
static bool has_avx2(void) { return ftr_cpu_has(FTR_AVX2 | FTR_BMI2); }
#endif

#define SCAN_KERNELS(set)                                                                  \
    ftr_unstuff_##set, ftr_burst_##set, ftr_walk_progressive_##set, ftr_decode_mcus_##set, \
        ftr_skip_mcus_##set
#define PIXEL_KERNELS(set) \
    ftr_idct_##set, ftr_halve_##set, ftr_filter_##set, ftr_transpose_##set, ftr_colour_##set

/* Fastest first. */
static const kernel_set sets[] = {
#if defined(FTR_X86)
    {"avx2", has_avx2, SCAN_KERNELS(avx2), PIXEL_KERNELS(avx2)},
#elif defined(FTR_ARM)
    {"neon", always, SCAN_KERNELS(portable), PIXEL_KERNELS(neon)},
#endif
    {"portable", always, SCAN_KERNELS(portable), PIXEL_KERNELS(portable)},
};

enum { SET_COUNT = sizeof sets / sizeof sets[0] };

const kernel_set *ftr_kernels = &sets[SET_COUNT - 1];

bool ftr_pixels_select(const char *name) {
    for (size_t i = 0; i < SET_COUNT; i++) {
        if ((name == NULL || strcmp(name, sets[i].name) == 0) && sets[i].supported()) {
            ftr_kernels = &sets[i];
            return true;
        }
    }
    return false;
}

const char *ftr_pixels_backend(void) { return ftr_kernels->name; }

const char *ftr_pixels_available(size_t position) {
    for (size_t i = 0; i < SET_COUNT; i++) {
        if (sets[i].supported() && position-- == 0) return sets[i].name;
    }
    return NULL;
}
