/* Undoes the filter of one row of a PNG. */
#ifndef FTR_PNG_UNFILTER_H
#define FTR_PNG_UNFILTER_H

#include "util/buffer.h"

typedef enum { FTR_NO_FILTER, FTR_SUB, FTR_UP, FTR_AVERAGE, FTR_PAETH } ftr_filter;

/* Each of the three has `size` bytes, a multiple of `step`, and `out` overlaps neither other. */
typedef struct {
    const uint8_t *in, *above; /* above the first row lie zeros */
    uint8_t *out;
    size_t size, step; /* a pixel has `step` bytes, from 1 to 4 */
} ftr_png_row;

void ftr_unfilter(ftr_filter filter, ftr_png_row row);

/* The same bytes, from plain C. */
void ftr_unfilter_portable(ftr_filter filter, ftr_png_row row);

#endif
