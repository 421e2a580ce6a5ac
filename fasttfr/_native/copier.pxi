# Copies whole records into a shard.
cimport cython
from libc.stdint cimport int64_t, uint32_t

from fasttfr._native cimport csrc as c

import numpy as np


def group_by_chunk(cnp.ndarray given not None, int shift, uint32_t first):
    """Sorts by number >> shift, and keeps the order within each such chunk.

    Returns the sorted numbers and where each chunk starts. Each number is replaced by its
    place among the sorted ones, counted from `first`.
    """
    if given.dtype != np.uint32 or given.ndim != 1 or not cnp.PyArray_ISCARRAY(given):
        raise ValueError("the numbers must be a writable uint32 array")
    cdef Py_ssize_t i, count = len(given)
    starts = np.zeros((int(np.max(given, initial=0)) >> shift) + 2, np.int64)
    grouped = np.empty(count, np.uint32)
    cdef int64_t *places = int64_data(starts)
    cdef uint32_t *numbers = <uint32_t *>cnp.PyArray_DATA(given)
    cdef uint32_t *out = <uint32_t *>cnp.PyArray_DATA(grouped)
    cdef uint32_t chunk
    with nogil:
        for i in range(count):
            places[(numbers[i] >> shift) + 1] += 1
    following = np.cumsum(starts, out=starts).copy()
    places = int64_data(following)
    with nogil:
        for i in range(count):
            chunk = numbers[i] >> shift
            out[places[chunk]] = numbers[i]
            numbers[i] = first + places[chunk]
            places[chunk] += 1
    return grouped, starts


@cython.final
cdef class Copier:
    """Threads may share it, each with its own Run. It takes volumes as Source.of_members does."""
    cdef Source source
    cdef Py_ssize_t volume_count
    cdef int cancel_flag

    def __init__(self, Strings paths not None, volumes):
        self.source = Source.of_members(Strings.of([]), np.zeros(0, MEMBER), paths, volumes)
        self.volume_count = paths.count

    def cancel(self):
        c.ftr_set_flag(&self.cancel_flag, 1)

    cdef cnp.ndarray checked(self, extents):
        cdef cnp.ndarray rows = np.ascontiguousarray(extents, np.int64).reshape(-1, 3)
        cdef const c.ftr_extent *first = <c.ftr_extent *>cnp.PyArray_DATA(rows)
        cdef size_t i, count = len(rows)
        with nogil:
            for i in range(count):
                if not 0 <= first[i].volume < self.volume_count or first[i].offset < 0:
                    raise IndexError("a record lies in no volume")
                if first[i].size < c.FTR_FRAME_OVERHEAD:
                    raise ValueError("a record is shorter than its framing")
        return rows

    def copy(self, Run run not None, extents, Output output, size_t limit):
        """`extents` has a volume, an offset and a size in each row.

        Returns how many were copied, and the errno with which reading the next failed, or 0.
        """
        cdef cnp.ndarray rows = self.checked(extents)
        cdef const c.ftr_extent *first = <c.ftr_extent *>cnp.PyArray_DATA(rows)
        cdef c.ftr_output *written = &output.raw if output is not None else NULL
        cdef size_t done = 0, count = len(rows)
        cdef c.ftr_pack_result result
        cdef int error = 0
        with nogil:
            result = c.ftr_copy_records(
                &self.source.raw, first, &run.raw, &done, count, written, limit,
                &self.cancel_flag, &error,
            )
        if result == c.FTR_WRITE_FAILED:
            raise os_error(error)
        return done, error

    def gather(self, Run run not None, extents, ranks):
        """As `copy`, but it adds all to the run or none, and reads them by their `ranks`."""
        cdef cnp.ndarray rows = self.checked(extents), places = np.empty(len(rows), np.uintp)
        cdef cnp.ndarray order = np.asarray(np.argsort(np.reshape(ranks, len(rows))), np.int64)
        cdef const c.ftr_extent *first = <c.ftr_extent *>cnp.PyArray_DATA(rows)
        cdef const int64_t *by_place = int64_data(order)
        cdef size_t *room = <size_t *>cnp.PyArray_DATA(places)
        cdef size_t done, count = len(rows)
        cdef int error
        with nogil:
            c.ftr_gather_records(
                &self.source.raw, first, by_place, count, room, &run.raw, &done,
                &self.cancel_flag, &error,
            )
        return done, error
