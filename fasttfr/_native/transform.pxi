# The geometry of a Transform, which is a tuple in the order of ftr_transform's fields.
from libc.stdint cimport uint8_t, uint32_t

from fasttfr._native cimport csrc as c

import numpy as np

cdef tuple FITS = ("stretch", "crop", "pad", "shorter", "longer")


cdef c.ftr_size size_from(pair) except *:
    cdef c.ftr_size size
    size.height, size.width = pair
    return size


cdef tuple pair_from(c.ftr_size size):
    return size.height, size.width


cdef c.ftr_transform transform_from(transform) except *:
    cdef c.ftr_transform raw
    stored, crop, size, raw.orientation, canvas, raw.flip = transform
    raw.stored, raw.size, raw.canvas = size_from(stored), size_from(size), size_from(canvas)
    raw.crop.top, raw.crop.left, raw.crop.height, raw.crop.width = crop
    if not c.ftr_transform_is_valid(&raw):
        raise ValueError(f"{transform} does not fit its picture or its canvas")
    return raw


def fitted(stored, uint32_t orientation, target, fit):
    """The crop, the size and the canvas."""
    if not (min(stored) > 0 and 1 <= orientation <= 8 and (target is None or min(target) > 0)):
        raise ValueError(f"{stored} in orientation {orientation} cannot become {target}")
    cdef c.ftr_transform raw = c.ftr_transform_fitting(
        size_from(stored), orientation, size_from(target or (0, 0)), <c.ftr_fit>FITS.index(fit)
    )
    crop = (raw.crop.top, raw.crop.left, raw.crop.height, raw.crop.width)
    return crop, pair_from(raw.size), pair_from(raw.canvas)


def moves_objects(transform):
    cdef c.ftr_transform raw = transform_from(transform)
    return c.ftr_transform_moves_objects(&raw)


def halvings_of(transform):
    cdef c.ftr_transform raw = transform_from(transform)
    return c.ftr_transform_halvings(&raw, size_from((1, 1)))


def described_orientation(stated, stored, uint32_t tag, bint upright):
    """1 if annotations of the stated size describe the stored picture, `tag` if they describe the
    upright one, and 0 if neither."""
    if not 1 <= tag <= 8:
        raise ValueError(f"{tag} is no orientation")
    return c.ftr_described_orientation(size_from(stated), size_from(stored), tag, upright)


def moved_boxes(boxes, transform):
    cdef c.ftr_transform raw = transform_from(transform)
    moved = np.array(boxes, np.float64, order="C").reshape(-1, 4)
    cdef c.ftr_box *rows = <c.ftr_box *>cnp.PyArray_DATA(moved)
    cdef Py_ssize_t i
    for i in range(len(moved)):
        rows[i] = c.ftr_transform_box(&raw, rows[i])
    return moved


def placed(array, transform, padding):
    """Turns an array of numbers that has the transform's size, and puts it on the canvas."""
    cdef c.ftr_transform raw = transform_from(transform)
    if array.shape[:2] != pair_from(raw.size) or array.dtype.hasobject:
        raise ValueError(f"{array.dtype} of shape {array.shape} does not fit {transform}")
    cdef cnp.ndarray dense = np.ascontiguousarray(array)
    cdef cnp.ndarray canvas = np.full(pair_from(raw.canvas) + array.shape[2:], padding, array.dtype)
    cdef size_t pixel_bytes = array[:1, :1].nbytes
    cdef const uint8_t *pixels = <uint8_t *>cnp.PyArray_DATA(dense)
    cdef uint8_t *out = <uint8_t *>cnp.PyArray_DATA(canvas)
    with nogil:
        c.ftr_transform_turn(&raw, pixels, pixel_bytes, out)
    return canvas
