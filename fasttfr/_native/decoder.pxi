# Turns parsed features into Python values.
cimport cython
from cpython.buffer cimport PyBuffer_FillInfo
from cpython.list cimport PyList_New, PyList_SET_ITEM
from cpython.ref cimport Py_INCREF
from libc.stdint cimport int64_t
from libc.string cimport memset

from fasttfr._native cimport csrc as c

from fasttfr._errors import FeatureError, InvalidValue

cdef extern from "numpy/arrayobject.h":
    object PyArray_Scalar(void *, cnp.dtype, void *)

cdef enum:
    MOST_CACHED_KEYS = 4096
    CELL_VALUES = 8

LIST_PREFIX = "feature_lists/"  # for a feature list that has the key of a context feature

cdef cnp.dtype FLOAT32 = cnp.PyArray_DescrFromType(cnp.NPY_FLOAT32)


@cython.final
@cython.freelist(32)
@cython.internal
cdef class Cell:
    """The memory of one short array, for which NumPy's allocator costs more than parsing."""
    cdef int64_t values[CELL_VALUES]

    def __getbuffer__(self, Py_buffer *view, int flags):
        PyBuffer_FillInfo(view, self, self.values, sizeof(self.values), False, flags)


cdef inline cnp.ndarray new_values(cnp.npy_intp count, int element_type):
    if count > CELL_VALUES:
        return new_array(count, element_type)
    cdef Cell cell = Cell.__new__(Cell)
    cdef cnp.ndarray array = cnp.PyArray_SimpleNewFromData(1, &count, element_type, cell.values)
    cnp.set_array_base(array, cell)
    return array


cdef parse_error(c.ftr_status status, str place, bint sequence):
    check_memory(status)
    if sequence:
        problem = "not a SequenceExample; records() gives the bytes as they are"
    elif status == c.FTR_OTHER_MESSAGE:
        problem = (
            "not an Example (it has no features); records() gives the bytes as they are, and "
            "sequences() reads SequenceExamples"
        )
    else:
        problem = "not an Example; records() gives the bytes as they are"
    place = place or "the record"
    return FeatureError(f"{place} is {problem}")


cdef wrong_kind(c.ftr_kind expected, c.ftr_kind found, bint by_schema):
    advice = "fix the dtype in the schema"
    if not by_schema:
        advice = "a column has one kind, so iterate over the rows instead"
    return InvalidValue(f"expected {KINDS[expected]} values, got {KINDS[found]}; {advice}")


cdef list_named_as_feature():
    return InvalidValue(
        "expected a feature, got a feature list of a SequenceExample",
        "; read it with Reader.sequences(feature_lists=...), or leave it out of the schema",
    )


@cython.final
@cython.internal
cdef class Parser:
    cdef c.ftr_parser raw
    cdef c.ftr_buffer chosen

    def __dealloc__(self):
        c.ftr_parser_free(&self.raw)
        c.ftr_buffer_free(&self.chosen)

    cdef inline size_t feature_count(self) noexcept nogil:
        return self.raw.features.size // sizeof(c.ftr_parsed_feature)

    cdef inline c.ftr_parsed_feature *feature(self, size_t i) noexcept:
        return <c.ftr_parsed_feature *>self.raw.features.data + i

    cdef inline c.ftr_parsed_feature *step(self, size_t i) noexcept:
        return <c.ftr_parsed_feature *>self.raw.steps.data + i

    cdef inline size_t list_count(self) noexcept:
        return self.raw.lists.size // sizeof(c.ftr_parsed_list)

    cdef inline c.ftr_parsed_list *feature_list(self, size_t i) noexcept:
        return <c.ftr_parsed_list *>self.raw.lists.data + i

    cdef inline values(self, const c.ftr_parsed_feature *feature):
        cdef cnp.ndarray array
        cdef const c.ftr_span *pieces
        cdef size_t i
        if feature.kind == c.FTR_KINDLESS:
            return None
        if feature.kind == c.FTR_BYTES:
            pieces = <c.ftr_span *>self.raw.pieces.data
            items = PyList_New(feature.count)
            for i in range(feature.count):
                item = bytes_of(pieces[feature.first_piece + i])
                Py_INCREF(item)
                PyList_SET_ITEM(items, i, item)
            return items
        array = new_values(
            feature.count, cnp.NPY_FLOAT32 if feature.kind == c.FTR_FLOAT else cnp.NPY_INT64
        )
        c.ftr_parsed_values(&self.raw, feature, cnp.PyArray_DATA(array))
        return array

    cdef inline scalar(self, const c.ftr_parsed_feature *feature):
        cdef int64_t integer
        cdef float number
        if feature.kind == c.FTR_BYTES:
            return bytes_of((<c.ftr_span *>self.raw.pieces.data)[feature.first_piece])
        if feature.kind == c.FTR_INT64:
            c.ftr_parsed_values(&self.raw, feature, &integer)
            return integer
        c.ftr_parsed_values(&self.raw, feature, &number)
        return PyArray_Scalar(&number, FLOAT32, NULL)

    cdef dict feature_lists(self):
        cdef c.ftr_parsed_list *found
        cdef size_t i, step
        cdef dict lists = {}
        for i in range(self.list_count()):
            found = self.feature_list(i)
            lists[text_of(found.key)] = [
                self.values(self.step(step)) for step in range(found.first_step, found.end_step)
            ]
        return lists


@cython.final
@cython.internal
cdef class SchemaKey:
    """A schema's key. Its spec's _finish handles whatever is not plain."""
    cdef str key
    cdef object spec
    cdef c.ftr_kind kind
    cdef Py_ssize_t length
    cdef bint scalar, flat

    def __init__(self, key, spec):
        rule = spec._rule()
        self.key, self.spec, self.kind = key, spec, KINDS.index(rule.dtype)
        self.length, self.scalar, self.flat = rule.length, rule.rank == 0, rule.rank == 1

    cdef inline value(self, Parser parser, const c.ftr_parsed_feature *feature):
        if feature == NULL or feature.kind == c.FTR_KINDLESS:
            return self.spec._finish(None)
        if feature.kind != self.kind:
            raise wrong_kind(self.kind, feature.kind, True)
        if self.scalar and feature.count == 1:
            return parser.scalar(feature)
        if self.flat and (self.length < 0 or feature.count == <size_t>self.length):
            return parser.values(feature)
        return self.spec._finish(parser.values(feature))


@cython.final
cdef class Decoder:
    """Makes dicts, by a schema or without one. Threads may share it.

    A SequenceExample's row has its feature lists too, if there is no schema or `lists` is true.
    """
    cdef c.ftr_keys keys
    cdef list names  # without a schema: the keys seen so far
    cdef list schema_keys  # with one
    cdef Parser spare
    cdef bint gives_lists

    def __init__(self, schema=None, bint lists=False):
        self.names, self.gives_lists = [], lists or schema is None
        if schema is not None:
            self.schema_keys = [SchemaKey(key, spec) for key, spec in schema.items()]
            for key in schema:
                encoded = key.encode()
                if not c.ftr_keys_add(&self.keys, span_of(encoded)):
                    raise MemoryError()

    def __dealloc__(self):
        c.ftr_keys_free(&self.keys)

    cdef dict row(self, Parser parser, size_t first, size_t end, c.ftr_span *payload, place):
        """`place` is called only for an error."""
        if self.schema_keys is not None:
            return self.schema_row(parser, first, end, payload, place)
        cdef dict row = {}
        cdef size_t i, number = c.FTR_NO_KEY
        cdef c.ftr_parsed_feature *feature
        for i in range(first, end):
            feature = parser.feature(i)
            number = c.ftr_keys_find(&self.keys, feature.key, number + 1)
            if number != c.FTR_NO_KEY:
                key = self.names[number]
            else:
                key = text_of(feature.key)
                if self.keys.count < MOST_CACHED_KEYS:
                    self.names.append(key)
                    if not c.ftr_keys_add(&self.keys, feature.key):
                        self.names.pop()
            row[key] = parser.values(feature)
        return row

    cdef dict schema_row(self, Parser parser, size_t first, size_t end, c.ftr_span *payload, place):
        cdef size_t i, number = c.FTR_NO_KEY, size = self.keys.count * sizeof(void *)
        parser.chosen.size = 0
        cdef c.ftr_parsed_feature **chosen = <c.ftr_parsed_feature **>extend(&parser.chosen, size)
        memset(chosen, 0, size)
        for i in range(first, end):
            number = c.ftr_keys_find(&self.keys, parser.feature(i).key, number + 1)
            if number != c.FTR_NO_KEY:
                chosen[number] = parser.feature(i)
        cdef dict row = {}
        cdef SchemaKey schema_key = None
        try:
            for i in range(self.keys.count):
                schema_key = <SchemaKey>self.schema_keys[i]
                if chosen[i] == NULL and parser.raw.passed_over_lists:
                    if c.ftr_has_feature_list(payload[0], self.keys.keys[i]):
                        raise list_named_as_feature()
                row[schema_key.key] = schema_key.value(parser, chosen[i])
        except InvalidValue as invalid:
            raise invalid.located(place(), schema_key.key) from None
        return row

    cdef decode_span(self, c.ftr_span payload, place, bint sequence):
        # Another thread can come in while values are made, and then finds no spare.
        cdef Parser parser = self.spare if self.spare is not None else Parser()
        self.spare = None
        c.ftr_parser_clear(&parser.raw)
        cdef c.ftr_status status = c.ftr_parse(&parser.raw, payload, sequence)
        if parser.raw.passed_over_lists and self.gives_lists:
            c.ftr_parser_clear(&parser.raw)
            status = c.ftr_parse(&parser.raw, payload, True)
            if status != c.FTR_OK or not parser.list_count():  # it was some other field
                c.ftr_parser_clear(&parser.raw)
                status = c.ftr_parse(&parser.raw, payload, False)
        if status != c.FTR_OK:
            raise parse_error(status, place(), sequence)
        result = self.row(parser, 0, parser.feature_count(), &payload, place)
        if sequence:
            result = (result, parser.feature_lists())
        elif parser.list_count():
            for key, steps in parser.feature_lists().items():
                result[LIST_PREFIX + key if key in result else key] = steps
        self.spare = parser
        return result

    def decode(self, bytes payload not None, place=str):
        return self.decode_span(span_of(payload), place, False)

    def decode_sequence(self, bytes payload not None, place=str):
        return self.decode_span(span_of(payload), place, True)
