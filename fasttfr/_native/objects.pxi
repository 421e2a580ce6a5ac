# Holds a shard's annotated objects for the packer.
cimport cython
from libc.stdint cimport uint8_t

from fasttfr._native cimport csrc as c

import numpy as np

# These mirror ftr_object and ftr_annotated_image, and have no padding.
OBJECT = np.dtype(
    [("box", "f8", 4), ("area", "f8"), ("class", "i4"), ("crowd", "u2"), ("difficult", "u2")]
)
ANNOTATED_IMAGE = np.dtype([("source_id", "i8"), ("size", "u4", 2)])


@cython.final
cdef class ObjectColumns:
    """`outcomes` says what became of each object, once its image is packed."""
    cdef c.ftr_annotations raw
    cdef Py_ssize_t count
    cdef object owners
    cdef readonly object outcomes

    def __init__(self, keys, images, splits, objects, bint in_pixels, ids, Strings names not None):
        keys, images = tuple(keys), np.array(images, ANNOTATED_IMAGE).reshape(-1)
        splits = np.array(splits, np.int64).reshape(len(images) + 1)
        objects = np.array(objects, OBJECT).reshape(-1)
        ids = np.array(ids, np.int64).reshape(names.count)
        if (np.diff(splits, prepend=0, append=len(objects)) < 0).any():
            raise ValueError("splits must rise and stay within the objects")
        if ((objects["class"] < 0) | (objects["class"] >= names.count)).any():
            raise IndexError("an object has no class")
        self.count, self.outcomes = len(images), np.zeros(len(objects), np.uint8)
        self.owners = (keys, images, splits, objects, ids, names)
        cdef int i
        for i in range(c.FTR_OBJECT_KEY_COUNT):
            if keys[i] is not None:
                self.raw.keys[i] = span_of(keys[i])
        self.raw.images = <c.ftr_annotated_image *>cnp.PyArray_DATA(images)
        self.raw.objects = <c.ftr_object *>cnp.PyArray_DATA(objects)
        self.raw.splits, self.raw.class_ids = int64_data(splits), int64_data(ids)
        self.raw.in_pixels, self.raw.class_names = in_pixels, names.raw
        self.raw.outcomes = <uint8_t *>cnp.PyArray_DATA(self.outcomes)
