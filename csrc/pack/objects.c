#include "pack/objects.h"

#include <inttypes.h>
#include <stdio.h>

#include "example/encode.h"

enum {
    FLOAT_KEYS = FTR_KEY_AREA - FTR_KEY_YMIN + 1,
    INTEGER_KEYS = FTR_KEY_DIFFICULT - FTR_KEY_LABEL + 1,
    /* Encoded, an entry's prefixes or an image's id, and an object without its name, take less. */
    ENTRY_BOUND = 64,
    OBJECT_BOUND = 64,
};

static const double OVERSHOOT_SLACK = 1e-6; /* of a side: less is rounding, and is not counted */
static const double MUCH_CLIPPED = 0.1 + 1e-6; /* of a box's side */

/* One column for each key, with room for all of an image's objects. */
typedef struct {
    ftr_span *texts;
    int64_t *integers;
    float *floats;
    size_t room, count;
} columns;

static double area_of(ftr_box box) {
    return (box.max[0] - box.min[0]) * (box.max[1] - box.min[1]);
}

/* As it will be stored. */
static bool is_empty(ftr_box box) {
    return (float)box.max[0] <= (float)box.min[0] || (float)box.max[1] <= (float)box.min[1];
}

/* Brings a box to fractions of the picture that it describes, and within that. */
static ftr_object_outcome normalise(ftr_box *box, bool in_pixels, ftr_size picture) {
    if (box->max[0] <= box->min[0] || box->max[1] <= box->min[1]) return FTR_OBJECT_EMPTY;
    const double sides[2] = {picture.height, picture.width};
    bool sticks_out = false;
    for (int axis = 0; axis < 2; axis++) {
        if (in_pixels) {
            box->min[axis] /= sides[axis];
            box->max[axis] /= sides[axis];
        }
        sticks_out |= box->min[axis] < -OVERSHOOT_SLACK || box->max[axis] > 1 + OVERSHOOT_SLACK;
    }
    const ftr_box whole = *box;
    *box = ftr_box_clipped(whole);
    if (is_empty(*box)) return sticks_out ? FTR_OBJECT_OUTSIDE : FTR_OBJECT_EMPTY;
    if (!sticks_out) return FTR_OBJECT_KEPT;
    for (int axis = 0; axis < 2; axis++) {
        const double left = (box->max[axis] - box->min[axis]) / (whole.max[axis] - whole.min[axis]);
        if (1 - left > MUCH_CLIPPED) return FTR_OBJECT_MUCH_CLIPPED;
    }
    return FTR_OBJECT_CLIPPED;
}

static ftr_object_outcome add_object(columns *to, const ftr_annotations *annotations,
                                     const ftr_object *object, const ftr_transform *transform,
                                     uint32_t described) {
    const ftr_size stored = transform->stored, canvas = transform->canvas;
    ftr_box box = object->box;
    const ftr_object_outcome outcome =
        normalise(&box, annotations->in_pixels, ftr_oriented(stored, described));
    if (outcome == FTR_OBJECT_EMPTY || outcome == FTR_OBJECT_OUTSIDE) return outcome;
    const ftr_box moved = ftr_transform_box(transform, ftr_box_turned_back(box, described));
    if (is_empty(moved)) return FTR_OBJECT_CROPPED;

    /* A stated area keeps its share of the box. */
    double area = area_of(moved) * canvas.height * canvas.width;
    if (object->area >= 0) area *= object->area / (area_of(box) * stored.height * stored.width);
    const double floats[FLOAT_KEYS] = {moved.min[0], moved.min[1], moved.max[0], moved.max[1],
                                       area};
    const int64_t integers[INTEGER_KEYS] = {annotations->class_ids[object->class_index],
                                            object->crowd, object->difficult};
    for (size_t i = 0; i < FLOAT_KEYS; i++) to->floats[i * to->room + to->count] = (float)floats[i];
    for (size_t i = 0; i < INTEGER_KEYS; i++) to->integers[i * to->room + to->count] = integers[i];
    to->texts[to->count++] = ftr_string_at(annotations->class_names, (size_t)object->class_index);
    return outcome;
}

static ftr_feature feature_of(const columns *from, ftr_object_key key, const ftr_span *source_id) {
    if (key == FTR_KEY_SOURCE_ID)
        return (ftr_feature){.kind = FTR_BYTES, .values = source_id, .count = 1};
    ftr_feature feature = {.kind = FTR_BYTES, .values = from->texts, .count = from->count};
    if (key <= FTR_KEY_AREA) {
        feature.kind = FTR_FLOAT;
        feature.values = from->floats + (key - FTR_KEY_YMIN) * from->room;
    } else if (key <= FTR_KEY_DIFFICULT) {
        feature.kind = FTR_INT64;
        feature.values = from->integers + (key - FTR_KEY_LABEL) * from->room;
    }
    return feature;
}

size_t ftr_objects_size_bound(const ftr_annotations *annotations, size_t image) {
    if (!annotations->images) return 0;
    size_t size = ENTRY_BOUND;
    for (int key = 0; key < FTR_OBJECT_KEY_COUNT; key++)
        size += ENTRY_BOUND + annotations->keys[key].size;
    for (int64_t i = annotations->splits[image]; i < annotations->splits[image + 1]; i++) {
        const size_t class_index = (size_t)annotations->objects[i].class_index;
        size += OBJECT_BOUND + ftr_string_at(annotations->class_names, class_index).size;
    }
    return size;
}

ftr_status ftr_encode_objects(const ftr_annotations *annotations, size_t image,
                              const ftr_transform *transform, uint32_t described,
                              ftr_object_buffers *out) {
    const int64_t first = annotations->splits[image], end = annotations->splits[image + 1];
    columns kept = {.room = (size_t)(end - first) + 1};
    const size_t row =
        sizeof(ftr_span) + INTEGER_KEYS * sizeof(int64_t) + FLOAT_KEYS * sizeof(float);
    if (!(kept.texts = (ftr_span *)ftr_buffer_scratch(&out->values, kept.room * row)))
        return FTR_NO_MEMORY;
    kept.integers = (int64_t *)(kept.texts + kept.room);
    kept.floats = (float *)(kept.integers + INTEGER_KEYS * kept.room);
    for (int64_t i = first; i < end; i++)
        annotations->outcomes[i] =
            (uint8_t)add_object(&kept, annotations, &annotations->objects[i], transform, described);

    char digits[24];
    const int length =
        snprintf(digits, sizeof digits, "%" PRId64, annotations->images[image].source_id);
    const ftr_span source_id = {(const uint8_t *)digits, (size_t)length};
    ftr_feature features[FTR_OBJECT_KEY_COUNT];
    size_t count = 0;
    for (int key = 0; key < FTR_OBJECT_KEY_COUNT; key++) {
        if (!annotations->keys[key].data) continue;
        features[count] = feature_of(&kept, (ftr_object_key)key, &source_id);
        features[count++].key = annotations->keys[key];
    }
    out->entries.size = 0;
    return ftr_append_example(&out->entries, features, count, FTR_AS_ENTRIES);
}
