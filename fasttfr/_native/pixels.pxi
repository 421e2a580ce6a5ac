# Decodes, checks and resizes one picture, without the GIL.
cimport cython
from libc.stdint cimport uint8_t, uint16_t, uint32_t

from fasttfr._native cimport csrc as c

import threading

import numpy as np


def pixel_kernels():
    """The kernel sets that this CPU can run, fastest first."""
    return kernel_names(c.ftr_pixels_available)


def pixels_backend():
    return c.ftr_pixels_backend().decode()


c.ftr_pixels_select(chosen_kernel("FASTTFR_PIXELS", pixel_kernels()))


@cython.final
@cython.internal
cdef class Workspace:
    cdef c.ftr_workspace *raw

    def __cinit__(self):
        self.raw = c.ftr_workspace_new()
        if self.raw == NULL:
            raise MemoryError()

    def __dealloc__(self):
        c.ftr_workspace_free(self.raw)


cdef object THREAD = threading.local()


cdef c.ftr_workspace *own_workspace() except NULL:
    """It lasts as long as the calling thread."""
    workspace = getattr(THREAD, "workspace", None)
    if workspace is None:
        workspace = THREAD.workspace = Workspace()
    return (<Workspace>workspace).raw


cdef cnp.ndarray new_canvas(const c.ftr_transform *transform, uint32_t channels):
    return np.empty((transform.canvas.height, transform.canvas.width, channels), np.uint8)


def scan_is_whole(Probe image not None):
    """Whether a JPEG's scans are free of damage. None for a file that the core cannot walk."""
    cdef c.ftr_workspace *workspace = own_workspace()
    cdef c.ftr_status status
    with nogil:
        status = c.ftr_jpeg_check(workspace, &image.jpeg)
    check_memory(status)
    return None if status == c.FTR_SUSPECT else status == c.FTR_OK


def decode_scan(Probe image not None, transform, uint32_t channels, bint checks_all):
    """The transformed pixels of an ordinary JPEG. None for any other, and for a suspect scan."""
    if not image.jpeg.ordinary:
        return None
    cdef c.ftr_transform raw = transform_from(transform)
    if pair_from(raw.stored) != (image.height, image.width) or channels not in (1, 3, 4):
        raise ValueError(f"the picture cannot give {channels} channels under {transform}")
    cdef cnp.ndarray canvas = new_canvas(&raw, channels)
    cdef uint8_t *out = <uint8_t *>cnp.PyArray_DATA(canvas)
    cdef c.ftr_workspace *workspace = own_workspace()
    cdef c.ftr_status status
    with nogil:
        status = c.ftr_jpeg_decode(workspace, &image.jpeg, &raw, channels, checks_all, out)
    check_memory(status)
    return canvas if status == c.FTR_OK else None


def transformed(pixels, unsigned halvings, transform):
    """`pixels` are the stored picture, halved so many times. None if it is too long to resize."""
    cdef c.ftr_transform raw = transform_from(transform)
    cdef c.ftr_picture picture
    picture.size.height, picture.size.width, picture.channels = pixels.shape
    if (
        halvings > c.FTR_MOST_HALVINGS
        or picture.size.height != ((raw.stored.height - 1) >> halvings) + 1
        or picture.size.width != ((raw.stored.width - 1) >> halvings) + 1
        or not 1 <= picture.channels <= 4
        or pixels.dtype != np.uint8
    ):
        raise ValueError(f"{pixels.dtype} of shape {pixels.shape} does not fit {transform}")
    cdef cnp.ndarray dense = np.ascontiguousarray(pixels)
    cdef cnp.ndarray canvas = new_canvas(&raw, picture.channels)
    cdef uint8_t *out = <uint8_t *>cnp.PyArray_DATA(canvas)
    cdef c.ftr_workspace *workspace = own_workspace()
    cdef c.ftr_status status
    picture.data = <uint8_t *>cnp.PyArray_DATA(dense)
    with nogil:
        status = c.ftr_picture_transform(workspace, picture, halvings, &raw, out)
    check_memory(status)
    return canvas if status == c.FTR_OK else None


def resized_deep(pixels, transform):
    """The stored picture's uint16 pixels at the transform's size, and not yet on its canvas. None
    if it is too long to resize."""
    cdef c.ftr_transform raw = transform_from(transform)
    cdef uint32_t channels = pixels.shape[2]
    if (
        pixels.shape != (*pair_from(raw.stored), channels)
        or not 1 <= channels <= 4
        or pixels.dtype != np.uint16
    ):
        raise ValueError(f"{pixels.dtype} of shape {pixels.shape} does not fit {transform}")
    cdef cnp.ndarray dense = np.require(pixels, requirements=["C", "A"])
    cdef cnp.ndarray result = np.empty((*pair_from(raw.size), channels), np.uint16)
    cdef const uint16_t *source = <uint16_t *>cnp.PyArray_DATA(dense)
    cdef uint16_t *out = <uint16_t *>cnp.PyArray_DATA(result)
    cdef c.ftr_workspace *workspace = own_workspace()
    cdef c.ftr_status status
    with nogil:
        status = c.ftr_deep_resize(workspace, source, channels, &raw, out)
    check_memory(status)
    return result if status == c.FTR_OK else None
