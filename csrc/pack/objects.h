/* Turns an image's annotated objects into the features of a detection record. */
#ifndef FTR_PACK_OBJECTS_H
#define FTR_PACK_OBJECTS_H

#include "pack/source.h"
#include "pixels/transform.h"

typedef enum {
    FTR_KEY_SOURCE_ID,
    FTR_KEY_YMIN,
    FTR_KEY_XMIN,
    FTR_KEY_YMAX,
    FTR_KEY_XMAX,
    FTR_KEY_AREA,
    FTR_KEY_LABEL,
    FTR_KEY_CROWD,
    FTR_KEY_DIFFICULT,
    FTR_KEY_TEXT,
    FTR_OBJECT_KEY_COUNT,
} ftr_object_key;

typedef struct {
    ftr_box box; /* finite */
    double area; /* in square pixels; negative if it is not stated */
    int32_t class_index;
    uint16_t crowd, difficult;
} ftr_object;

typedef struct {
    int64_t source_id;
    ftr_size size; /* as the annotations state it; zeros if they do not */
} ftr_annotated_image;

typedef enum {
    FTR_OBJECT_KEPT,
    FTR_OBJECT_CLIPPED, /* and kept */
    FTR_OBJECT_EMPTY,
    FTR_OBJECT_OUTSIDE,
    FTR_OBJECT_CROPPED,
    FTR_OBJECT_MUCH_CLIPPED, /* and kept, having lost over a tenth of a side */
} ftr_object_outcome;

/* Image i has objects[splits[i] .. splits[i + 1]). Without `images`, there are no annotations. */
typedef struct {
    ftr_span keys[FTR_OBJECT_KEY_COUNT]; /* NULL data drops the feature */
    const ftr_annotated_image *images;
    const int64_t *splits;
    const ftr_object *objects;
    bool in_pixels; /* or else boxes are fractions */
    const int64_t *class_ids;
    ftr_strings class_names;
    uint8_t *outcomes; /* results, one an object */
} ftr_annotations;

/* One thread's buffers. All zeros at first. */
typedef struct {
    ftr_buffer entries, values;
} ftr_object_buffers;

/* No less than the size of an image's entries. */
size_t ftr_objects_size_bound(const ftr_annotations *annotations, size_t image);

/* Sets `out->entries` to the map entries of an image's objects, as the transform moves them.
 * They describe the stored picture turned by the orientation `described`. */
ftr_status ftr_encode_objects(const ftr_annotations *annotations, size_t image,
                              const ftr_transform *transform, uint32_t described,
                              ftr_object_buffers *out);

#endif
