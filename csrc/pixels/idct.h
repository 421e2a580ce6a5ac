/* The inverse DCT of Loeffler, Ligtenberg and Moschytz, with the rounding of libjpeg's accurate
 * integer method. It runs down the columns, and then along the rows.
 *
 * Each output of a pass is a sum of weighted pairs of inputs, which suits a multiply-add
 * instruction. Sums of inputs wrap at 16 bits, other sums at 32, and a pass's results saturate. */
#ifndef FTR_PIXELS_IDCT_H
#define FTR_PIXELS_IDCT_H

#include "pixels/kernels.h"

enum {
    IDCT_WEIGHT_BITS = 13,
    IDCT_KEPT_BITS = 2, /* of fraction, between the passes */
    IDCT_COLUMN_SHIFT = IDCT_WEIGHT_BITS - IDCT_KEPT_BITS,
    IDCT_ROW_SHIFT = IDCT_WEIGHT_BITS + IDCT_KEPT_BITS + 3,
    IDCT_LIMIT = 4096, /* a power of two, and four times what 8-bit samples can give */
    MID_SAMPLE = 128,

    /* The algorithm's factors, named by their first four digits. */
    F0_298 = 2446,
    F0_390 = 3196,
    F0_541 = 4433,
    F0_765 = 6270,
    F0_899 = 7373,
    F1_175 = 9633,
    F1_501 = 12299,
    F1_847 = 15137,
    F1_961 = 16069,
    F2_053 = 16819,
    F2_562 = 20995,
    F3_072 = 25172,
};

/* The weights of each pair. The even terms take inputs 2 and 6. */
#define IDCT_EVEN_OUTER F0_541 + F0_765, F0_541
#define IDCT_EVEN_INNER F0_541, F0_541 - F1_847
/* These take the sums of inputs 3 and 7, and of 1 and 5. */
#define IDCT_SHARED_37 F1_175 - F1_961, F1_175
#define IDCT_SHARED_15 F1_175, F1_175 - F0_390
/* The odd terms of outputs 0 and 3 take inputs 1 and 7; those of 1 and 2 take inputs 3 and 5. */
#define IDCT_ODD_0 F1_501 - F0_899, -F0_899
#define IDCT_ODD_3 -F0_899, F0_298 - F0_899
#define IDCT_ODD_1 F3_072 - F2_562, -F2_562
#define IDCT_ODD_2 -F2_562, F2_053 - F2_562

#endif
