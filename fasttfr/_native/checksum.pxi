# Checksums, and the framing that needs no reader.
from libc.stdint cimport uint32_t, uint64_t

from fasttfr._native cimport csrc as c

import numpy as np

cdef enum:
    CHECKSUMMED_AT_ONCE = 32 << 20  # bytes, before signals get a chance
    LINES_AT_ONCE = 1 << 20


def crc32c(data, value=0):
    """Return the CRC-32C of a contiguous buffer, continuing from ``value``.

    Example::

        assert fasttfr.crc32c(b"56789", fasttfr.crc32c(b"1234")) == 0xE3069283
    """
    cdef PinnedBuffer pinned = PinnedBuffer(data)
    cdef uint32_t crc = value
    if pinned.span.size < NOGIL_FROM:
        return c.ftr_crc32c(crc, pinned.span.data, pinned.span.size)
    cdef size_t size, done = 0
    while done < pinned.span.size:
        size = min(pinned.span.size - done, <size_t>CHECKSUMMED_AT_ONCE)
        with nogil:
            crc = c.ftr_crc32c(crc, pinned.span.data + done, size)
        done += size
        if done < pinned.span.size:
            check_signals()
    return crc


def crc32c_backend():
    """Return the name of the checksum kernel in use. ``FASTTFR_CRC32C`` forces one.

    Example::

        print(fasttfr.crc32c_backend())
    """
    return c.ftr_crc32c_backend().decode()


def crc32c_kernels():
    return kernel_names(c.ftr_crc32c_available)


c.ftr_crc32c_select(chosen_kernel("FASTTFR_CRC32C", crc32c_kernels()))


def content_hash(data):
    """The hash that item lists store. It is never 0."""
    cdef PinnedBuffer pinned = PinnedBuffer(data)
    cdef uint64_t found
    if pinned.span.size < NOGIL_FROM:
        return c.ftr_hash(pinned.span)
    with nogil:
        found = c.ftr_hash(pinned.span)
    return found


def walk_frames(data):
    """The whole sizes of the records that start in data, and whether all headers were good."""
    cdef PinnedBuffer pinned = PinnedBuffer(data)
    cdef Block sizes = Block()
    cdef uint64_t next_header
    cdef c.ftr_status status
    with nogil:
        status = c.ftr_frame_walk(pinned.span, &sizes.buffer, &next_header)
    check_memory(status)
    return array_of(&sizes.buffer, cnp.NPY_INT64, 8), status == c.FTR_OK


def index_lines(sizes, uint64_t offset):
    """The text index of records of these sizes, from offset on. Size 0 means no record."""
    cdef PinnedBuffer pinned = PinnedBuffer(np.ascontiguousarray(sizes, np.int64))
    cdef Block text = Block()
    cdef c.ftr_status status
    cdef const int64_t *next_size = <const int64_t *>pinned.span.data
    cdef size_t count, left = pinned.span.size // 8, work = 0
    while left:
        count = min(left, <size_t>LINES_AT_ONCE)
        with nogil:
            status = c.ftr_frame_index(&text.buffer, next_size, count, &offset)
        check_memory(status)
        count_work(&work, count * ITEM_WORK)
        next_size, left = next_size + count, left - count
    return text.to_bytes()
