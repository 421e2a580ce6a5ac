/* Brings stored pictures into their places in a batch. */
#ifndef FTR_LOADER_H
#define FTR_LOADER_H

#include "loader/view.h"
#include "pixels/pixels.h"

/* How a batch holds a picture. */
typedef struct {
    const uint8_t *levels; /* for each channel, what the 256 levels become; NULL keeps them */
    size_t value_bytes;
    bool channels_first;
} ftr_value_layout;

typedef struct {
    ftr_view view;   /* of a record's main picture */
    ftr_size canvas; /* of the pictures that are loaded; a height of 0 keeps each one's own size */
    ftr_value_layout layout;
    uint32_t channels; /* 1, 3 or 4 */
    uint64_t max_pixels;
    bool checks_all; /* the rest of a JPEG's scan too, below the crop */
} ftr_loading;

typedef struct {
    ftr_span data;
    ftr_size raw_size; /* of dense pixels; zeros for a file */
    uint64_t record;
    ftr_size leader; /* the stored size of the record's main picture; zeros if this is it */
} ftr_stored_picture;

ftr_transform ftr_loading_transform(const ftr_loading *loading, ftr_size stored, ftr_size leader,
                                    uint64_t record);

void ftr_put_values(const ftr_value_layout *layout, ftr_picture picture, uint8_t *out);

/* For a `loading` with a canvas. Gives the picture's stored size and its own channels. Those are
 * zeros for all but ordinary JPEGs and raw pixels with the wanted channels, and if anything goes
 * wrong: the caller then has to decode the picture, or find out why it cannot. */
ftr_picture ftr_load_picture(const ftr_loading *loading, const ftr_stored_picture *picture,
                             ftr_workspace *workspace, ftr_buffer *scratch, uint8_t *out);

#endif
