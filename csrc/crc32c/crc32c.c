/* Chooses a CRC-32C kernel at run time. */
#include <string.h>

#include "crc32c/kernels.h"

typedef struct {
    const char *name;
    bool (*supported)(void);
    uint32_t (*extend)(uint32_t crc, const void *data, size_t size);
} kernel;

static bool always(void) { return true; }

/* Fastest first. */
static const kernel kernels[] = {
#if defined(FTR_X86)
    {"vpclmul", ftr_crc32c_x86_vpclmul_supported, ftr_crc32c_x86_vpclmul},
    {"pclmul", ftr_crc32c_x86_pclmul_supported, ftr_crc32c_x86_pclmul},
    {"sse42", ftr_crc32c_x86_sse42_supported, ftr_crc32c_x86_sse42},
#elif defined(FTR_ARM)
    {"armv8", ftr_crc32c_armv8_supported, ftr_crc32c_armv8},
#endif
    {"software", always, ftr_crc32c_software},
};

enum { KERNEL_COUNT = sizeof kernels / sizeof kernels[0] };

static const kernel *selected = &kernels[KERNEL_COUNT - 1];

bool ftr_crc32c_select(const char *name) {
    for (size_t i = 0; i < KERNEL_COUNT; i++) {
        if ((name == NULL || strcmp(name, kernels[i].name) == 0) && kernels[i].supported()) {
            selected = &kernels[i];
            return true;
        }
    }
    return false;
}

const char *ftr_crc32c_backend(void) { return selected->name; }

const char *ftr_crc32c_available(size_t position) {
    for (size_t i = 0; i < KERNEL_COUNT; i++) {
        if (kernels[i].supported() && position-- == 0) return kernels[i].name;
    }
    return NULL;
}

uint32_t ftr_crc32c(uint32_t crc, const void *data, size_t size) {
    return selected->extend(crc, data, size);
}
