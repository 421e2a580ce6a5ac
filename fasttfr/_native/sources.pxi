# Stamps source files without the GIL.
from cpython.exc cimport PyErr_CheckSignals

from fasttfr._native cimport csrc as c

import numpy as np

cdef enum:
    STAMPS_AT_ONCE = 1024  # before signals get a chance


cdef c.ftr_stamp *stamp_rows(cnp.ndarray stamps, Strings names) except NULL:
    fits = np.shape(stamps) == (names.count, 2) and stamps.dtype == np.int64
    if not fits or not cnp.PyArray_ISCARRAY(stamps):
        raise ValueError("stamps must be a writable int64 array, with a pair for each name")
    return <c.ftr_stamp *>cnp.PyArray_DATA(stamps)


def stamp_files(int root, Strings names not None, stamps not None):
    """Sets each file's row of `stamps` to its size and time, or to -1 if it cannot be seen."""
    cdef c.ftr_stamp *rows = stamp_rows(stamps, names)
    cdef Py_ssize_t i, start
    for start in range(0, names.count, STAMPS_AT_ONCE):
        with nogil:
            for i in range(start, min(start + STAMPS_AT_ONCE, names.count)):
                c.ftr_stamp_file(root, names.item(i), rows + i)
        PyErr_CheckSignals()
