# Tells the packer where images are, and stamps source files without the GIL.
cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int64_t, uint64_t

from fasttfr._native cimport csrc as c

import numpy as np

cdef enum:
    STAMPS_AT_ONCE = 1024  # before signals get a chance


cdef c.ftr_stamp *stamp_rows(cnp.ndarray stamps, Strings names) except NULL:
    fits = np.shape(stamps) == (names.count, 2) and stamps.dtype == np.int64
    if not fits or not cnp.PyArray_ISCARRAY(stamps):
        raise ValueError("stamps must be a writable int64 array, with a pair for each name")
    return <c.ftr_stamp *>cnp.PyArray_DATA(stamps)


def stamp_files(int folder, Strings names not None, stamps not None):
    """Sets each file's row of `stamps` to its size and time, or to -1 if it cannot be seen."""
    cdef c.ftr_stamp *rows = stamp_rows(stamps, names)
    cdef Py_ssize_t i, start
    cdef int root = handle_of(folder)
    for start in range(0, names.count, STAMPS_AT_ONCE):
        with nogil:
            for i in range(start, min(start + STAMPS_AT_ONCE, names.count)):
                c.ftr_stamp_file(root, names.item(i), rows + i)
        PyErr_CheckSignals()


@cython.final
cdef class Source:
    """Images' names, and where C reads them. With names alone, it reads none."""
    cdef c.ftr_source raw
    cdef Strings names
    cdef object owners

    def __init__(self, Strings names not None):
        self.names, self.raw.names = names, names.raw

    @staticmethod
    def of_folder(Strings names not None, int descriptor, stamps not None):
        """Each file that is opened sets its row of `stamps`."""
        cdef Source source = Source(names)
        source.raw.folder, source.raw.stamps = handle_of(descriptor), stamp_rows(stamps, names)
        source.owners = stamps
        return source

    @staticmethod
    def of_members(Strings names not None, members, Strings paths not None, volumes):
        """`volumes` has a row for each of `paths`: its size, its time, and a descriptor or -1."""
        cdef Source source = Source(names)
        members = np.ascontiguousarray(members, MEMBER).reshape(names.count)
        volumes = np.array(volumes, np.int64, order="C").reshape(paths.count, 3)
        held = volumes[:, 2] >= 0
        volumes[held, 2] = [handle_of(each) for each in volumes[held, 2].tolist()]
        if ((members["volume"] < 0) | (members["volume"] >= paths.count)).any():
            raise IndexError("a member has no volume")
        source.raw.members = <c.ftr_member *>cnp.PyArray_DATA(members)
        source.raw.volumes = <c.ftr_volume *>cnp.PyArray_DATA(volumes)
        source.raw.volume_paths, source.owners = paths.raw, (members, paths, volumes)
        return source

    cdef bint is_readable(self) noexcept:
        return self.raw.stamps != NULL or self.raw.members != NULL

    def read(self, size_t index, uint64_t largest):
        """An image's bytes, or the errno with which reading it failed."""
        if not self.is_readable() or index >= <size_t>self.names.count:
            raise ValueError("this image is not for C to read")
        cdef Block scratch = Block()
        cdef c.ftr_span data
        cdef int error
        with nogil:
            error = c.ftr_source_load(&self.raw, index, largest, &scratch.buffer, &data)
        return error if error else copy_of(data)

    def content_hashes(self, uint64_t largest):
        """Each image's hash or 0, and the errno with which reading it failed or 0."""
        if not self.is_readable():
            raise ValueError("these images are not for C to read")
        cdef Py_ssize_t i, count = self.names.count
        hashes, errors = np.zeros(count, np.uint64), np.zeros(count, np.int64)
        cdef uint64_t *out = <uint64_t *>cnp.PyArray_DATA(hashes)
        cdef int64_t *failures = int64_data(errors)
        cdef Block scratch = Block()
        with nogil:
            for i in range(count):
                failures[i] = c.ftr_source_hash(&self.raw, i, largest, &scratch.buffer, out + i)
        return hashes, errors
