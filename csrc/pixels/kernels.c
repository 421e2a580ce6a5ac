/* Chooses a kernel set at run time. */
#include "pixels/kernels.h"

#include "pixels/pixels.h"
#include "util/cpu.h"

static bool always(void) { return true; }

#if defined(FTR_X86)
static bool has_avx2(void) { return ftr_cpu_has(FTR_AVX2 | FTR_BMI2); }
#endif

/* Fastest first. */
static const kernel_set sets[] = {
#if defined(FTR_X86)
    {"avx2", has_avx2, ftr_decode_mcus_avx2, ftr_skip_mcus_avx2, ftr_idct_avx2, ftr_halve_avx2,
     ftr_filter_avx2, ftr_transpose_avx2, ftr_colour_avx2},
#elif defined(FTR_ARM)
    {"neon", always, ftr_decode_mcus_portable, ftr_skip_mcus_portable, ftr_idct_neon,
     ftr_halve_neon, ftr_filter_neon, ftr_transpose_neon, ftr_colour_neon},
#endif
    {"portable", always, ftr_decode_mcus_portable, ftr_skip_mcus_portable, ftr_idct_portable,
     ftr_halve_portable, ftr_filter_portable, ftr_transpose_portable, ftr_colour_portable},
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
