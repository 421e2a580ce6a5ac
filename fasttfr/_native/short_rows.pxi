# The quick way for dicts of a few small, plain values whose kinds are known.
cimport cython
from cpython.dict cimport PyDict_Next
from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.list cimport PyList_GET_ITEM, PyList_GET_SIZE
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.ref cimport PyObject
from libc.math cimport isinf
from libc.stdint cimport int64_t, uint8_t

from fasttfr._native cimport csrc as c

cdef extern from "Python.h":
    bint PyUnicode_IS_COMPACT_ASCII(PyObject *)
    void *PyUnicode_DATA(PyObject *)
    Py_ssize_t PyUnicode_GET_LENGTH(PyObject *)

cdef extern from *:
    """
    #if PY_VERSION_HEX >= 0x030C0000
    #define is_small_int(o) PyUnstable_Long_IsCompact((PyLongObject *)(o))
    #define small_int(o) PyUnstable_Long_CompactValue((PyLongObject *)(o))
    #else
    #define is_small_int(o) (Py_SIZE(o) == 1 || Py_SIZE(o) == -1)
    #define small_int(o) (Py_SIZE(o) * (Py_ssize_t)((PyLongObject *)(o))->ob_digit[0])
    #endif
    """
    # An int of one digit, which is read without a call.
    bint is_small_int(PyObject *)
    Py_ssize_t small_int(PyObject *)

cdef enum:
    MOST_SHORT_KEYS = 64

ctypedef struct ShortKey:
    PyObject *key
    PyObject *slot
    c.ftr_short_head head
    size_t count
    bint scalar


cdef inline bint plain_text(PyObject *value, c.ftr_span *text) noexcept:
    """Finds the bytes of a value that needs no encoding."""
    if type(<object>value) is bytes:
        text[0] = span_of(<bytes>value)
    elif type(<object>value) is str and PyUnicode_IS_COMPACT_ASCII(value):
        text[0] = make_span(PyUnicode_DATA(value), PyUnicode_GET_LENGTH(value))
    else:
        return False
    return True


cdef bint is_refused(ShortKey *known, double number) noexcept:
    """Whether a large float is beyond float32, or is one that its key may not round."""
    if isinf(<float>number):
        return True
    return not (<Slot>known.slot).accepts_loss and c.ftr_rounds_large(number)


cdef inline uint8_t *put_short_value(
    uint8_t *entry, uint8_t *at, ShortKey *known, PyObject *value
) noexcept:
    cdef c.ftr_kind kind = known.head.kind
    cdef int overflow
    cdef int64_t integer
    cdef float number
    cdef c.ftr_span text
    if kind == c.FTR_INT64 and type(<object>value) is int:
        if is_small_int(value):
            return c.ftr_short_int(entry, at, small_int(value))
        integer = PyLong_AsLongLongAndOverflow(<object>value, &overflow)
        return NULL if overflow else c.ftr_short_int(entry, at, integer)
    if kind == c.FTR_FLOAT and type(<object>value) is float:
        number = <float>PyFloat_AS_DOUBLE(<object>value)
        if c.ftr_is_large(number) and is_refused(known, PyFloat_AS_DOUBLE(<object>value)):
            return NULL
        return c.ftr_short_floats(entry, at, &number, 1)
    if kind == c.FTR_BYTES and plain_text(value, &text):
        return c.ftr_short_bytes(entry, at, text)
    return NULL


cdef inline uint8_t *put_short_entry(uint8_t *entry, ShortKey *known, PyObject *value) noexcept:
    cdef uint8_t *at = c.ftr_short_begin_entry(entry, &known.head)
    cdef Py_ssize_t i, count = 1
    known.scalar = type(<object>value) is not list
    if known.scalar:
        at = put_short_value(entry, at, known, value)
    else:
        count = PyList_GET_SIZE(<object>value)
        for i in range(count):
            at = put_short_value(entry, at, known, PyList_GET_ITEM(<object>value, i))
            if at == NULL:
                break
    cdef Py_ssize_t length = (<Slot>known.slot).length
    if at == NULL or not count or (length >= 0 and count != length):
        return NULL
    known.count = count
    c.ftr_short_end_entry(entry, &known.head, at)
    return at


@cython.final
@cython.internal
cdef class ShortRows:
    """Takes rows with the very keys of an earlier one, in its order, and declines all others.

    It runs no Python code, so nothing can change a row while it is read.
    """
    cdef ShortKey known[MOST_SHORT_KEYS]
    cdef Py_ssize_t count
    cdef size_t declined
    cdef list keys

    cdef int learn(self, Encoder encoder, dict row) except -1:
        """From a row that was declined. Ever more rarely, since some never become short."""
        cdef Slot slot
        cdef Py_ssize_t i
        self.declined += 1
        if self.declined & (self.declined - 1):
            return 0
        self.count, self.keys = 0, list(row)
        if len(self.keys) > MOST_SHORT_KEYS or not set(self.keys).issuperset(encoder.required):
            return 0
        for i, key in enumerate(self.keys):
            slot = encoder.slots.get(key)
            if slot is None or slot.to_bytes is not None or slot.multiple > 1:
                return 0
            c.ftr_short_prepare(&self.known[i].head, span_of(slot.key), slot.kind)
            if not self.known[i].head.size:
                return 0
            self.known[i].key, self.known[i].slot = <PyObject *>key, <PyObject *>slot
        self.count = len(self.keys)
        return 0

    cdef inline bint append(self, c.ftr_buffer *out, dict row) noexcept:
        cdef PyObject *key
        cdef PyObject *value
        cdef Py_ssize_t i, position = 0
        if not self.count or len(row) != self.count:
            return False
        cdef uint8_t *at = c.ftr_short_begin_record(out, self.count)
        for i in range(self.count):
            PyDict_Next(row, &position, &key, &value)
            if at == NULL or not (key == self.known[i].key or same_key(key, self.known[i].key)):
                return False
            at = put_short_entry(at, &self.known[i], value)
        if at == NULL:
            return False
        cdef uint8_t *record = out.data + out.size
        cdef size_t payload_size = c.ftr_short_end_record(out, at)
        for i in range(self.count):
            (<Tally>self.known[i].slot).note(self.known[i].count, self.known[i].scalar)
        c.ftr_frame_seal(record, payload_size)
        return True


cdef bint same_key(PyObject *key, PyObject *known) noexcept:
    """Parsers such as json's make new strings for each row."""
    if type(<object>key) is not str or type(<object>known) is not str:
        return False
    return <str>key == <str>known
