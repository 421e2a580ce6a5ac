/* Which part of a picture a training step sees. */
#ifndef FTR_LOADER_VIEW_H
#define FTR_LOADER_VIEW_H

#include "pixels/transform.h"

typedef struct {
    ftr_size size; /* a height of 0 keeps each picture's own */
    ftr_fit fit;
    double fraction;               /* of each side of what `fit` shows, around the centre */
    double least_area, most_area;  /* shares of a random crop; zeros for none */
    bool flips;                    /* half of the pictures */
    uint64_t seed, epoch;
} ftr_view;

/* A function of its arguments alone. `record` is any number that tells records apart. */
ftr_transform ftr_view_transform(const ftr_view *view, ftr_size stored, uint64_t record);

/* Shows the same part of a second picture as `leader` shows of the first, on another canvas. */
ftr_transform ftr_following(const ftr_transform *leader, ftr_size stored, ftr_size canvas);

#endif
