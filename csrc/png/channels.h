/* Gives 8-bit pixels another number of channels. */
#ifndef FTR_PNG_CHANNELS_H
#define FTR_PNG_CHANNELS_H

#include "util/buffer.h"

/* 1 to 4 channels are grey, grey and alpha, RGB and RGBA. Alpha that has to go is blended onto
 * white, to the nearest level. Colour then becomes grey as in Pillow. The two do not overlap. */
void ftr_convert_channels(const uint8_t *in, size_t from, size_t pixels, uint8_t *out, size_t to);

#endif
