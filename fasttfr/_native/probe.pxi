# Tells what an image is without decoding it.
cimport cython
from libc.stdint cimport uint32_t

from fasttfr._native cimport csrc as c

cdef tuple FORMATS = (None, "jpeg", "png", "raw")


@cython.final
cdef class Probe:
    """What is known of an image without decoding it."""
    cdef c.ftr_image raw
    cdef c.ftr_jpeg jpeg
    cdef bytes data  # which `jpeg` points into
    cdef readonly object format, reason
    cdef readonly uint32_t height, width, channels, orientation
    cdef readonly bint sound, damaged, cmyk, keyed

    def __init__(self, format, height, width, channels, orientation=1):
        """Describes an image that we encoded ourselves."""
        self.raw.verdict, self.raw.format = c.FTR_IMAGE_SOUND, <c.ftr_format>FORMATS.index(format)
        self.raw.height, self.raw.width = height, width
        self.raw.channels, self.raw.orientation = channels, orientation
        self.publish()

    cdef publish(self):
        self.format = FORMATS[self.raw.format]
        self.reason = None if self.raw.reason == NULL else self.raw.reason.decode()
        self.height, self.width, self.cmyk = self.raw.height, self.raw.width, self.raw.cmyk
        self.channels, self.orientation = self.raw.channels, self.raw.orientation
        self.keyed = self.raw.keyed
        self.sound = self.raw.verdict == c.FTR_IMAGE_SOUND
        self.damaged = self.raw.verdict == c.FTR_IMAGE_DAMAGED


def probe(bytes data not None):
    cdef Probe found = Probe.__new__(Probe)
    cdef c.ftr_span span = span_of(data)
    found.data = data
    with nogil:
        found.raw = c.ftr_probe(span.data, span.size, &found.jpeg)
    found.publish()
    return found
