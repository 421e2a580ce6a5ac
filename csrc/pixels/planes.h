/* Decodes the part of a scan that is needed into a plane for each component. */
#ifndef FTR_PIXELS_PLANES_H
#define FTR_PIXELS_PLANES_H

#include "pixels/workspace.h"

/* What is asked of one component, and what it gives. */
typedef struct {
    unsigned halvings;
    ftr_region needed; /* in its own samples once they are halved; within the plane */
    sample_view view;  /* the result, which holds at least those until the workspace is done */
} plane;

/* Decodes the first `count` components. Unless it `checks_all`, it stops after their last MCU. */
ftr_status ftr_read_planes(ftr_workspace *workspace, const ftr_jpeg *jpeg, plane *planes,
                           size_t count, bool checks_all);

#endif
