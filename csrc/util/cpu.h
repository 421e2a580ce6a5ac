/* Which optional x86 instructions this CPU and its operating system can run. */
#ifndef FTR_CPU_H
#define FTR_CPU_H

#include <stdbool.h>

#include "util/compiler.h"

#if defined(FTR_X86)
/* FTR_BMI2 also stands for the BMI1, MOVBE and POPCNT that came before it. */
enum { FTR_SSE42 = 1, FTR_PCLMUL = 2, FTR_AVX2 = 4, FTR_BMI2 = 8, FTR_VPCLMUL = 16 };

/* Whether it has all of these. Cheap after the first call, and any thread may make it. */
bool ftr_cpu_has(int features);
#endif

#endif
