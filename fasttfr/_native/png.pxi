# A PNG's chunks and rows, and the channels of any pixels. Python inflates.
cimport cython
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.stdint cimport uint8_t, uint32_t

from fasttfr._native cimport csrc as c

import numpy as np


@cython.final
cdef class Png:
    """What libpng takes from a file. `passes` has the number and the size of each one's rows."""
    cdef c.ftr_png raw
    cdef bytes data  # which `raw` points into
    cdef readonly uint32_t height, width, colour_type, depth
    cdef readonly bint interlaced, animated, is_usual
    cdef readonly bytes palette, transparency, exif
    cdef readonly list passes

    def data_chunks(self):
        if self.data is None:
            raise ValueError("only describe_png makes a Png that has a file")
        cdef size_t start = self.raw.data_chunks.data - span_of(self.data).data
        return memoryview(self.data)[start:start + self.raw.data_chunks.size]

    def stream(self):
        stream = PyBytes_FromStringAndSize(NULL, self.raw.stream_size)
        cdef uint8_t *out = <uint8_t *>PyBytes_AS_STRING(stream)
        if self.raw.stream_size < NOGIL_FROM:
            c.ftr_png_gather(&self.raw, out)
        else:
            with nogil:
                c.ftr_png_gather(&self.raw, out)
        return stream


def describe_png(bytes data not None):
    """None for other formats, and if the probe finds damage other than a wrong checksum of IDAT."""
    cdef Png png = Png.__new__(Png)
    cdef c.ftr_png *raw = &png.raw
    if not c.ftr_png_describe(span_of(data).data, len(data), raw):
        return None
    png.data, png.height, png.width = data, raw.height, raw.width
    png.colour_type, png.depth, png.interlaced = raw.colour_type, raw.depth, raw.interlaced
    png.animated, png.is_usual = raw.animated, c.ftr_png_is_usual(raw)
    png.palette, png.transparency = bytes_of(raw.palette), bytes_of(raw.transparency)
    png.exif, png.passes = bytes_of(raw.exif), []
    cdef c.ftr_png_pass each
    for number in range(c.FTR_PNG_PASSES):
        each = c.ftr_png_pass_of(raw, number)
        if each.rows:
            png.passes.append((each.rows, each.stride))
    return png


@cython.final
cdef class PngReader:
    """For one thread. It fills `pixels` with so many channels, or for 0 only checks the rows."""
    cdef c.ftr_png_reader raw
    cdef Png png
    cdef readonly object pixels

    def __cinit__(self, Png png not None, uint32_t channels):
        if channels > 4 or (channels and not png.is_usual):
            raise ValueError(f"the core cannot make {channels} channels of this PNG")
        cdef uint8_t *out = NULL
        self.png = png
        if channels:
            self.pixels = np.empty((png.height, png.width, channels), np.uint8)
            out = <uint8_t *>cnp.PyArray_DATA(self.pixels)
        if not c.ftr_png_begin(&self.raw, &png.raw, channels, out):
            raise MemoryError()

    def __dealloc__(self):
        c.ftr_png_free(&self.raw)

    def take(self, bytes piece not None):
        """Of the inflated stream. False if a row names no filter."""
        cdef c.ftr_span span = span_of(piece)
        cdef bint sound
        if self.pixels is None or span.size < NOGIL_FROM:  # a check reads one byte of each row
            return c.ftr_png_take(&self.raw, span)
        with nogil:
            sound = c.ftr_png_take(&self.raw, span)
        return sound


def with_channels(pixels, size_t channels):
    """Of uint8 [height, width, 1 to 4]. Alpha that has to go is blended onto white."""
    cdef size_t height, width, own
    height, width, own = pixels.shape
    if not (1 <= own <= 4 and 1 <= channels <= 4) or pixels.dtype != np.uint8:
        raise ValueError(f"{pixels.dtype} of shape {pixels.shape} cannot get {channels} channels")
    if own == channels:
        return pixels
    cdef cnp.ndarray dense = np.ascontiguousarray(pixels)
    cdef cnp.ndarray result = np.empty((height, width, channels), np.uint8)
    cdef const uint8_t *source = <uint8_t *>cnp.PyArray_DATA(dense)
    cdef uint8_t *out = <uint8_t *>cnp.PyArray_DATA(result)
    with nogil:
        c.ftr_convert_channels(source, own, height * width, out, channels)
    return result
