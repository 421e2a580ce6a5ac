#include "util/cpu.h"

#if defined(FTR_X86)
enum { EAX, EBX, ECX, EDX };
enum { DETECTED = 1 << 30, XMM_AND_YMM = 0x6 };

static bool has_bit(uint32_t word, int bit) { return word >> bit & 1; }

static int detect(void) {
    uint32_t highest[4], basic[4], extended[4] = {0};
    ftr_cpuid(0, highest);
    ftr_cpuid(1, basic);
    if (highest[EAX] >= 7) ftr_cpuid(7, extended);
    const bool saves_ymm =
        has_bit(basic[ECX], 27) && (ftr_saved_registers() & XMM_AND_YMM) == XMM_AND_YMM;
    const bool has_bmi2 = has_bit(extended[EBX], 8) && has_bit(extended[EBX], 3) &&
                          has_bit(basic[ECX], 22) && has_bit(basic[ECX], 23);
    return DETECTED | FTR_SSE42 * has_bit(basic[ECX], 20) | FTR_PCLMUL * has_bit(basic[ECX], 1) |
           FTR_BMI2 * has_bmi2 | FTR_AVX2 * (saves_ymm && has_bit(extended[EBX], 5)) |
           FTR_VPCLMUL * (saves_ymm && has_bit(extended[ECX], 10));
}

bool ftr_cpu_has(int features) {
    static int present;
    if (FTR_RARELY(!ftr_flag(&present))) ftr_set_flag(&present, detect());
    return (ftr_flag(&present) & features) == features;
}
#endif
