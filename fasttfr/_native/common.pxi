# Buffers and statuses, as every other part uses them.
cimport cython
cimport numpy as cnp
from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_FillInfo, PyBuffer_Release, PyObject_GetBuffer
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize, PyBytes_GET_SIZE
from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.stdint cimport int64_t, uint8_t

from fasttfr._native cimport csrc as c

import os

from fasttfr._system import fsdecode, handle_of

cnp.import_array()

cdef enum:
    # Below this many bytes, dropping and retaking the GIL costs more than the work.
    NOGIL_FROM = 32 << 10

cdef object KINDS = (None, "string", "float32", "int64")


cdef inline int check_memory(c.ftr_status status) except -1:
    if status == c.FTR_NO_MEMORY:
        raise MemoryError()
    return 0


cdef inline void *extend(c.ftr_buffer *buffer, size_t size) except NULL:
    cdef void *room = c.ftr_buffer_extend(buffer, size)
    if room == NULL:
        raise MemoryError()
    return room


cdef os_error(int number, path=None):
    return OSError(number, os.strerror(number), *(() if path is None else (path,)))


cdef inline c.ftr_span make_span(const void *data, size_t size) noexcept nogil:
    cdef c.ftr_span span
    span.data = <const uint8_t *>data
    span.size = size
    return span


cdef inline c.ftr_span span_of(bytes data) noexcept:
    return make_span(PyBytes_AS_STRING(data), PyBytes_GET_SIZE(data))


cdef inline bytes bytes_of(c.ftr_span span):
    data = PyBytes_FromStringAndSize(NULL, span.size)
    c.ftr_copy(<uint8_t *>PyBytes_AS_STRING(data), span.data, span.size)
    return data


cdef inline str text_of(c.ftr_span span):
    return PyUnicode_DecodeUTF8(<const char *>span.data, span.size, NULL)


cdef inline cnp.ndarray new_array(cnp.npy_intp count, int element_type):
    return cnp.PyArray_SimpleNew(1, &count, element_type)


cdef cnp.ndarray array_of(const c.ftr_buffer *buffer, int element_type, size_t element_size):
    cdef cnp.ndarray array = new_array(buffer.size // element_size, element_type)
    c.ftr_copy(<uint8_t *>cnp.PyArray_DATA(array), buffer.data, buffer.size)
    return array


cdef inline int64_t *int64_data(cnp.ndarray array) noexcept:
    return <int64_t *>cnp.PyArray_DATA(array)


@cython.final
@cython.freelist(8)
@cython.internal
cdef class PinnedBuffer:
    """Keeps the bytes of any contiguous buffer in place."""
    cdef Py_buffer view
    cdef c.ftr_span span

    def __cinit__(self, data):
        PyObject_GetBuffer(data, &self.view, PyBUF_SIMPLE)
        self.span = make_span(self.view.buf, self.view.len)

    def __dealloc__(self):
        if self.view.obj is not None:
            PyBuffer_Release(&self.view)


@cython.final
@cython.internal
cdef class Block:
    """Owns a buffer. Once Python can see it, the buffer no longer changes."""
    cdef c.ftr_buffer buffer

    def __getbuffer__(self, Py_buffer *view, int flags):
        PyBuffer_FillInfo(view, self, self.buffer.data, self.buffer.size, True, flags)

    def __dealloc__(self):
        c.ftr_buffer_free(&self.buffer)

    cdef bytes to_bytes(self):
        return bytes_of(make_span(self.buffer.data, self.buffer.size))


cdef bytes copy_of(c.ftr_span span):
    """As bytes_of, but other threads run while a large copy is made."""
    if span.size < NOGIL_FROM:
        return bytes_of(span)
    copy = PyBytes_FromStringAndSize(NULL, span.size)
    cdef uint8_t *out = <uint8_t *>PyBytes_AS_STRING(copy)
    with nogil:
        c.ftr_copy(out, span.data, span.size)
    return copy


ctypedef const char *(*kernel_lister)(size_t position) noexcept nogil


cdef list kernel_names(kernel_lister available):
    names = []
    while available(len(names)) != NULL:
        names.append(available(len(names)).decode())
    return names


cdef bytes chosen_kernel(str variable, list names):
    """The kernel that an environment variable forces, or else the first."""
    name = os.environ.get(variable) or names[0]
    if name.lower() not in names:
        raise ImportError(
            f"{variable}={name} names no kernel that this CPU can run; "
            f"unset it, or choose from {', '.join(names)}"
        )
    return name.lower().encode()
