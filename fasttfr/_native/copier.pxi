# Copies whole records into a shard.
cimport cython

from fasttfr._native cimport csrc as c

import numpy as np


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
        store_atomically(&self.cancel_flag, 1, RELAXED)

    def copy(self, Run run not None, extents, Output output, size_t limit):
        """`extents` has a volume, an offset and a size in each row.

        Returns how many were copied, and the errno with which reading the next failed, or 0.
        """
        cdef cnp.ndarray rows = np.ascontiguousarray(extents, np.int64).reshape(-1, 3)
        cdef const c.ftr_extent *first = <c.ftr_extent *>cnp.PyArray_DATA(rows)
        cdef c.ftr_output *written = &output.raw if output is not None else NULL
        cdef size_t i, done = 0, count = len(rows)
        cdef c.ftr_pack_result result
        cdef int error = 0
        with nogil:
            for i in range(count):
                if not 0 <= first[i].volume < self.volume_count or first[i].offset < 0:
                    raise IndexError("a record lies in no volume")
                if first[i].size < c.FTR_FRAME_OVERHEAD:
                    raise ValueError("a record is shorter than its framing")
            result = c.ftr_copy_records(
                &self.source.raw, first, &run.raw, &done, count, written, limit,
                &self.cancel_flag, &error,
            )
        if result == c.FTR_WRITE_FAILED:
            raise os_error(error)
        return done, error
