# Turns Python values into the int64s, floats and spans that the encoder takes.
cimport cython
from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.unicode cimport PyUnicode_AsUTF8AndSize
from libc.math cimport isinf
from libc.stdint cimport int64_t

from fasttfr._native cimport csrc as c

import array as array_module
import numbers
import reprlib

import numpy as np

from fasttfr._errors import FloatAmongIntegers, InvalidValue, RoundedValue, UnevenLists
from fasttfr._native.arrow_import import imported_arrow, offers_arrow

cdef enum:
    DEEPEST_NESTING = 32
    CONVERTED_AT_ONCE = 1 << 20  # numbers, before signals get a chance

cdef tuple EXPECTED = (
    "an integer, a float, text, bytes, or a list or array of one of them",
    "text or bytes",
    "a number",
    "an integer",
)


cdef str describe(value):
    if value is None:
        return "None"
    if isinstance(value, cnp.ndarray):
        return f"an array of {value.dtype}"
    if isinstance(value, int) and value.bit_length() > 128:
        return f"an int of {value.bit_length()} bits"
    if isinstance(value, cnp.generic) and value.dtype.kind in "biuf":
        return f"{value.dtype} {value}"
    shown = reprlib.repr(value)
    return type(value).__name__ + ("" if "\n" in shown else f" {shown}")


cdef bint has_nulls(value) except -1:
    """Whether Arrow or pandas would hand NumPy a NaN for a null, and floats for integers."""
    if hasattr(getattr(value, "dtype", None), "na_value"):
        return value.isna().any()
    nulls = getattr(value, "null_count", 0)
    if callable(nulls):  # Polars has a method, which gives a frame's counts as a frame
        return np.asarray(nulls()).any()
    return isinstance(nulls, int) and nulls > 0


cdef arrow_items(column):
    """An array or a list. NumPy would cut the NULs off text, and make NaN of nested nulls."""
    array = np.asarray(column)
    if not array.size or (array.ndim == 1 and array.dtype.kind in "biuf"):
        return array
    to_list = getattr(column, "to_pylist", None) or getattr(column, "to_list", None)
    return array if to_list is None or hasattr(type(column), "columns") else to_list()


@cython.final
@cython.internal
cdef class Values:
    """Gathers one feature after another into one scratch buffer, each aligned to 8 bytes."""
    cdef c.ftr_buffer scratch
    cdef list owners  # the owners of all that spans and `borrowed` point to
    cdef size_t borrowed_size
    cdef bint lends_integers
    cdef size_t work
    # The feature being gathered:
    cdef c.ftr_kind kind
    cdef bint declared  # the kind is a schema's, so int64 takes whole floats
    cdef bint accepts_loss  # the user's spec allows float32's rounding, and joining uneven lists
    cdef size_t start, count
    cdef bint scalar
    cdef const void *borrowed  # an array that is used where it lies

    def __cinit__(self):
        self.owners = []

    def __dealloc__(self):
        c.ftr_buffer_free(&self.scratch)

    cdef inline int clear(self) except -1:
        c.ftr_buffer_reset(&self.scratch)
        self.borrowed_size = 0
        if self.owners:
            del self.owners[:]
        return 0

    cdef inline int begin(self, c.ftr_kind kind) except -1:
        if self.scratch.size & 7:
            extend(&self.scratch, 4)
        self.start = self.scratch.size
        self.restart(kind)
        return 0

    cdef inline void restart(self, c.ftr_kind kind) noexcept:
        self.scratch.size = self.start
        self.kind, self.count, self.scalar, self.borrowed = kind, 0, True, NULL

    cdef int gather(self, value, c.ftr_kind kind) except -1:
        """Gathers a whole feature. Of unknown kind, integers mixed with floats are floats."""
        self.begin(kind)
        if kind != c.FTR_KINDLESS:
            return self.add(value, -1)
        try:
            return self.add(value, -1)
        except FloatAmongIntegers:
            self.restart(c.FTR_FLOAT)
        return self.add(value, -1)

    cdef int add(self, value, int depth) except -1:
        """Depth is -1 for a value that is the whole feature."""
        cdef size_t before
        cdef Py_ssize_t each = -1
        if type(value) is int:
            return self.add_integer(value)
        if type(value) is float:
            return self.add_float(PyFloat_AS_DOUBLE(value), value)
        if isinstance(value, bytes):
            return self.add_span(span_of(<bytes>value), value)
        if isinstance(value, str):
            return self.add_text(value)
        if type(value) is list:
            self.work += ITEM_WORK * len(<list>value)
            if self.work >= WORK_BETWEEN_CHECKS:
                return self.add_items(value, depth)
            self.enter(value, depth)
            for item in <list>value:
                before = self.count
                self.add(item, max(depth, 0) + 1)
                if <Py_ssize_t>(self.count - before) != each:
                    each = self.item_size(self.count - before, each)
            return 0
        if isinstance(value, cnp.ndarray):
            return self.add_array(value, depth)
        return self.add_rare(value, depth)

    cdef int add_items(self, items, int depth) except -1:
        """Answers Ctrl-C on the way, unlike the loop for short lists."""
        cdef size_t before
        cdef Py_ssize_t each = -1
        self.enter(items, depth)
        for item in items:
            count_work(&self.work, ITEM_WORK)
            before = self.count
            self.add(item, max(depth, 0) + 1)
            if <Py_ssize_t>(self.count - before) != each:
                each = self.item_size(self.count - before, each)
        return 0

    cdef inline Py_ssize_t item_size(self, size_t size, Py_ssize_t earlier) except -1:
        """Takes the number of values in a list's item. `earlier` is -1 for its first item."""
        if earlier >= 0 and not self.accepts_loss:
            raise UnevenLists(earlier, size)
        return size

    cdef int add_rare(self, value, int depth) except -1:
        cdef Strings strings
        cdef Py_ssize_t i
        count_work(&self.work, PYTHON_CALL_WORK)
        if isinstance(value, (tuple, list, range)):
            return self.add_items(value, depth)
        if isinstance(value, (float, cnp.floating)):
            if abs(value) != np.inf and isinf(<double>float(value)):
                raise self.invalid("a number within float32's range", value)
            return self.add_float(value, value)
        if isinstance(value, (np.timedelta64, np.datetime64)):
            raise self.invalid(EXPECTED[self.kind], value, "; store times as integers or text")
        if isinstance(value, (int, cnp.integer, np.bool_, numbers.Integral)):
            return self.add_integer(int(value))
        if isinstance(value, (bytearray, memoryview)):
            owner = PinnedBuffer(value if memoryview(value).c_contiguous else value.tobytes())
            return self.add_span(owner.span, owner, value)
        if isinstance(value, Strings):
            strings = value
            self.scalar = False
            self.settle(c.FTR_BYTES, b"")
            self.owners.append(strings)
            for i in range(strings.count):
                (<c.ftr_span *>extend(&self.scratch, sizeof(c.ftr_span)))[0] = strings.item(i)
                count_work(&self.work, ITEM_WORK)
            self.count += strings.count
            self.borrowed_size += strings.pinned.span.size
            return 0
        if hasattr(value, "getbands"):
            raise self.invalid(
                EXPECTED[self.kind], value, "; pass the file's bytes, or the image's tobytes()"
            )
        if hasattr(value, "SerializeToString"):
            raise self.invalid(
                EXPECTED[self.kind], value, "; pass plain values, or write a whole Example"
            )
        is_arrow = offers_arrow(value)
        if is_arrow and not hasattr(value, "__array__"):
            value = imported_arrow(value)
        if has_nulls(value):
            raise self.invalid("an array without nulls", value, "; fill or drop them first")
        if is_arrow:
            return self.add(arrow_items(value), depth)
        if isinstance(value, array_module.array) or (
            hasattr(value, "__array__") and not isinstance(value, cnp.generic)
        ):
            return self.add_array(np.asarray(value), depth)
        raise self.invalid(EXPECTED[self.kind], value)

    cdef invalid(self, str expected, value, str advice="", error_type=InvalidValue):
        position = None if self.scalar else self.count
        return error_type(f"expected {expected}, got {describe(value)}", advice, position=position)

    cdef inline int enter(self, container, int depth) except -1:
        self.scalar = False
        if depth > DEEPEST_NESTING:
            raise self.invalid(f"at most {<int>DEEPEST_NESTING} levels of lists", container)
        return 0

    cdef inline int settle(self, c.ftr_kind kind, value) except -1:
        """Makes sure that a value of this kind can join the feature."""
        if self.kind == c.FTR_KINDLESS:
            self.kind = kind
        elif self.kind == c.FTR_INT64 and kind == c.FTR_FLOAT:
            raise self.invalid(
                "an integer",
                value,
                "; to store floats, make the key's first value a float, or declare it in the "
                "schema as FixedLenFeature([], 'float32') or VarLenFeature('float32'). A key "
                "that is declared 'int64' takes whole floats",
                FloatAmongIntegers,
            )
        elif self.kind != kind and not (self.kind == c.FTR_FLOAT and kind == c.FTR_INT64):
            raise self.invalid(
                EXPECTED[self.kind], value, "; a key holds one kind of value, so convert this one"
            )
        return 0

    cdef inline int add_integer(self, value) except -1:
        cdef int overflow
        self.settle(c.FTR_INT64, value)
        cdef int64_t number = PyLong_AsLongLongAndOverflow(value, &overflow)
        if self.kind == c.FTR_FLOAT:
            if overflow and value.bit_length() > 128:
                raise self.invalid("a number within float32's range", value)
            return self.add_float(<double>value if overflow else <double>number, value)
        if overflow:
            raise self.invalid("an integer within int64's range", value, "; store it as text")
        (<int64_t *>extend(&self.scratch, 8))[0] = number
        self.count += 1
        return 0

    cdef inline int add_float(self, double number, value) except -1:
        if self.kind != c.FTR_FLOAT:
            if self.kind == c.FTR_INT64 and self.declared:
                return self.add_whole_float(value)
            self.settle(c.FTR_FLOAT, value)
        cdef float narrow = <float>number
        if c.ftr_is_large(narrow):
            self.check_large(number, value)
        (<float *>extend(&self.scratch, 4))[0] = narrow
        self.count += 1
        return 0

    cdef int check_large(self, double number, value) except -1:
        cdef double stored = <float>number
        if isinf(stored) and not isinf(number):
            raise self.invalid("a number within float32's range", value, "; use a RawFeature")
        if self.accepts_loss:
            return 0
        if value != int(<object>stored) if type(value) is int else c.ftr_rounds_large(number):
            raise RoundedValue(value, stored, None if self.scalar else self.count)
        return 0

    cdef int add_whole_float(self, value) except -1:
        if value != value:
            raise self.invalid("an integer", value, "; for a blank, pass None or a null")
        if not value.is_integer():
            raise self.invalid(
                "an integer",
                value,
                "; round it, or declare the key in the schema as FixedLenFeature([], 'float32') "
                "or VarLenFeature('float32')",
                FloatAmongIntegers,
            )
        integer = int(value)
        if (integer if integer >= 0 else ~integer).bit_length() > 63:
            raise self.invalid("an integer within int64's range", value, "; use a RawFeature")
        if abs(integer).bit_length() > 53:
            raise self.invalid(
                "an integer",
                value,
                "; a float of this size has lost digits, so load the values as integers, such as "
                "pandas' Int64",
            )
        return self.add_integer(integer)

    cdef inline int add_text(self, value) except -1:
        cdef Py_ssize_t size
        cdef const char *text
        try:
            text = PyUnicode_AsUTF8AndSize(value, &size)
        except UnicodeEncodeError:
            raise self.invalid(
                "text that UTF-8 can hold", value, "; for a file name, pass os.fsencode(name)"
            ) from None
        return self.add_span(make_span(text, size), value)

    cdef inline int add_span(self, c.ftr_span span, owner, shown=None) except -1:
        self.settle(c.FTR_BYTES, owner if shown is None else shown)
        self.owners.append(owner)
        self.borrowed_size += span.size
        (<c.ftr_span *>extend(&self.scratch, sizeof(c.ftr_span)))[0] = span
        self.count += 1
        return 0

    cdef int add_array(self, cnp.ndarray array, int depth) except -1:
        if not cnp.PyArray_CheckExact(array) and np.ma.is_masked(array):
            raise self.invalid("an array without masked values", array, "; fill them first")
        cdef char family = array.descr.kind
        cdef size_t width = cnp.PyArray_ITEMSIZE(array), count = cnp.PyArray_SIZE(array)
        if family in b"OSUT":
            if not count and family != c"O" and self.kind == c.FTR_KINDLESS:
                self.kind = c.FTR_BYTES
            if depth > DEEPEST_NESTING:
                self.enter(array, depth)
            return self.add(array.tolist(), max(depth, 0) + 1)
        self.scalar = self.scalar and not cnp.PyArray_NDIM(array)
        if family not in b"biuf":
            raise self.invalid(EXPECTED[self.kind], array, "; convert it, or use a RawFeature")
        cdef bint takes_any_number = self.declared and self.kind == c.FTR_INT64
        if (count or self.kind == c.FTR_KINDLESS) and not takes_any_number:
            self.settle(c.FTR_FLOAT if family == c"f" else c.FTR_INT64, array)
        if not count:
            return 0
        if family == c"f" and width > 8:
            return self.add(list(array.ravel()), max(depth, 0))
        if family == c"f" and width == 2:
            array, width = array.astype(np.float32, order="C"), 4
        elif not cnp.PyArray_ISCARRAY_RO(array):
            array = array.astype(array.dtype.newbyteorder("="), order="C")

        cdef const void *source = cnp.PyArray_DATA(array)
        cdef bint as_stored = (family == c"f" and width == 4 and self.kind == c.FTR_FLOAT) or (
            self.lends_integers and family == c"i" and width == 8 and self.kind == c.FTR_INT64
        )
        if as_stored and depth < 0:
            self.owners.append(array)
            self.borrowed_size += width * count
            self.borrowed, self.count = source, count
            return 0
        return self.convert(array, family, width, count)

    cdef int convert(self, cnp.ndarray array, char family, size_t width, size_t count) except -1:
        """Adds the numbers of an aligned, contiguous array."""
        cdef const char *source = <const char *>cnp.PyArray_DATA(array)
        cdef size_t piece, done, rounded, start = 0, size = c.ftr_value_size(self.kind)
        cdef char *out = <char *>extend(&self.scratch, count * size)
        while start < count:
            piece = min(count - start, <size_t>CONVERTED_AT_ONCE)
            done = c.ftr_convert_numbers(
                out + start * size, self.kind, source + start * width, family, width, piece,
                &rounded,
            )
            self.count += done
            if done < piece:
                value = array.flat[start + done]
                if family == c"f" and self.kind == c.FTR_INT64:
                    self.add_whole_float(value)  # raises, with the reason
                raise self.invalid(
                    f"a number within {KINDS[self.kind]}'s range", value, "; use a RawFeature"
                )
            if rounded < piece and not self.accepts_loss:
                raise RoundedValue(
                    array.flat[start + rounded],
                    (<float *>out)[start + rounded],
                    None if self.scalar else self.count - done + rounded,
                )
            count_work(&self.work, piece * width)
            start += piece
        return 0
