# Encodes rows, and keeps each key to one kind and to its schema.
cimport cython
from libc.stdint cimport SIZE_MAX

from fasttfr._native cimport csrc as c

from fasttfr._errors import FeatureError, InvalidValue

cdef str TOO_LARGE = (
    "the Example would take 2 GiB or more, which TensorFlow cannot parse; "
    "spread it over several records"
)


cdef class Tally:
    """What the rows so far held under one key."""
    cdef c.ftr_kind kind
    cdef readonly size_t present, fewest, most
    cdef readonly bint scalar

    def __cinit__(self):
        self.fewest, self.scalar = SIZE_MAX, True

    @property
    def dtype(self):
        return KINDS[self.kind]

    cdef inline void note(self, size_t count, bint scalar) noexcept:
        self.present += 1
        self.fewest = min(self.fewest, count)
        self.most = max(self.most, count)
        self.scalar = self.scalar and scalar


@cython.final
@cython.internal
cdef class Slot(Tally):
    """A key, and the rules that a schema gives it."""
    cdef bytes key
    cdef Py_ssize_t length  # -1 for any
    cdef Py_ssize_t step_length  # of each step of a feature list; -1 for any
    cdef size_t multiple
    cdef bint declared, accepts_loss, required
    cdef object to_bytes  # a RawFeature's conversion

    def __init__(self, key, spec):
        self.key, self.length, self.multiple = str.encode(key), -1, 1
        self.step_length = -1
        if spec is not None:
            rule = spec._rule()
            self.kind, self.declared = KINDS.index(rule.dtype), True
            self.length, self.multiple = rule.length, rule.multiple
            self.step_length, self.accepts_loss = rule.step_length, rule.accepts_loss
            self.required, self.to_bytes = rule.required, rule.to_bytes

    cdef inline int check_length(self, size_t count) except -1:
        if self.length >= 0 and count != <size_t>self.length:
            raise InvalidValue(f"expected {self.length} value(s), as the schema says, got {count}")
        if self.multiple > 1 and count % self.multiple:
            raise InvalidValue(f"expected a multiple of {self.multiple} values, got {count}")
        return 0

    cdef inline int check_may_be_absent(self) except -1:
        if self.required:
            raise InvalidValue(
                "expected a value, got none; give the key a default_value or make it a "
                "VarLenFeature in the schema"
            )
        return 0


@cython.final
cdef class Encoder:
    """Not for two threads at once. A refused row leaves no trace."""
    cdef dict schema, slots, list_slots
    cdef list required, row_slots
    cdef Values values
    cdef c.ftr_buffer features, scalars
    cdef bint numbered
    cdef readonly size_t rows

    def __init__(self, schema=None, bint numbered=False):
        self.schema, self.numbered = dict(schema or {}), numbered
        self.slots = {key: Slot(key, spec) for key, spec in self.schema.items()}
        self.required = [key for key, slot in self.slots.items() if (<Slot>slot).required]
        self.list_slots, self.row_slots, self.values = {}, [], Values()

    def __dealloc__(self):
        c.ftr_buffer_free(&self.features)
        c.ftr_buffer_free(&self.scalars)

    def tallies(self):
        return {
            key: slot
            for key, slot in self.slots.items()
            if slot.present or key in self.schema
        }

    def list_keys(self):
        """The keys that were written as feature lists, and never as features."""
        return {
            key
            for key in self.list_slots
            if key not in self.slots or not self.slots[key].present
        }

    cdef str place(self, size_t row=0):
        return f"record {self.rows + row}" if self.numbered else ""

    cdef refusal(self, str problem, size_t row=0):
        self.release()
        return FeatureError(f"{self.place(row)}: {problem}" if self.numbered else problem)

    cdef inline Slot slot(self, dict slots, key):
        found = slots.get(key)
        if found is None:
            if not isinstance(key, str):
                raise self.refusal(f"expected each key to be a str, got {describe(key)}")
            try:
                found = slots[key] = Slot(key, self.schema.get(key))
            except UnicodeEncodeError:
                raise self.refusal(f"expected a key that UTF-8 can hold, got {key!r}") from None
        return <Slot>found

    cdef int check_required(self, row) except -1:
        for key in self.required:
            if key not in row:
                try:
                    (<Slot>self.slots[key]).check_may_be_absent()
                except InvalidValue as invalid:
                    raise invalid.located(self.place(), key) from None
        return 0

    cdef inline int gather_feature(self, Slot slot, value) except -1:
        cdef Values values = self.values
        if value is None:
            slot.check_may_be_absent()
            values.begin(c.FTR_KINDLESS)
        else:
            values.declared, values.accepts_loss = slot.declared, slot.accepts_loss
            values.gather(value if slot.to_bytes is None else slot.to_bytes(value), slot.kind)
            slot.check_length(values.count)
        cdef c.ftr_feature *feature = <c.ftr_feature *>extend(&self.features, sizeof(c.ftr_feature))
        feature.key, feature.kind = span_of(slot.key), values.kind
        feature.count, feature.values = values.count, values.borrowed
        (<char *>extend(&self.scalars, 1))[0] = values.scalar
        self.row_slots.append(slot)
        return 0

    cdef int gather(self, dict row, keys) except -1:
        """Describes the row in `features`, one for each of `row_slots`.

        `keys` are all that the record has, those of its feature lists included.
        """
        cdef Slot slot
        self.release()
        if self.required:
            self.check_required(keys)
        for key, value in row.items():
            slot = self.slot(self.slots, key)
            try:
                self.gather_feature(slot, value)
            except InvalidValue as invalid:
                self.release()
                raise invalid.located(self.place(), key) from None

        # The scratch buffer has stopped moving, so features can now point into it.
        cdef c.ftr_feature *features = <c.ftr_feature *>self.features.data
        cdef size_t at = 0
        cdef Py_ssize_t i
        for i in range(len(self.row_slots)):
            if features[i].count and features[i].values == NULL:
                features[i].values = self.values.scratch.data + at
                at += (features[i].count * c.ftr_value_size(features[i].kind) + 7) & ~(<size_t>7)
        return 0

    cdef inline int release(self) except -1:
        self.values.clear()
        self.features.size = self.scalars.size = 0
        if self.row_slots:
            del self.row_slots[:]
        return 0

    cdef int accept(self, c.ftr_status status) except -1:
        """Ends the gathered row: only one that was appended teaches its kinds."""
        cdef c.ftr_feature *features = <c.ftr_feature *>self.features.data
        cdef Py_ssize_t i
        cdef Slot slot
        if status == c.FTR_OK:
            for i in range(len(self.row_slots)):
                if features[i].kind != c.FTR_KINDLESS:
                    slot = <Slot>self.row_slots[i]
                    slot.kind = features[i].kind
                    slot.note(features[i].count, self.scalars.data[i])
            self.rows += 1
        self.release()
        if status == c.FTR_TOO_LARGE:
            raise self.refusal(TOO_LARGE)
        return check_memory(status)

    cdef int append(self, c.ftr_buffer *out, dict row, c.ftr_wrapping wrapping) except -1:
        self.gather(row, row)
        cdef c.ftr_feature *features = <c.ftr_feature *>self.features.data
        cdef size_t count = len(self.row_slots)
        cdef c.ftr_status status
        if self.values.borrowed_size + self.values.scratch.size < NOGIL_FROM:
            status = c.ftr_append_example(out, features, count, wrapping)
        else:
            with nogil:
                status = c.ftr_append_example(out, features, count, wrapping)
        return self.accept(status)

    def encode(self, dict row not None, bint entries_only=False):
        cdef Block out = Block()
        self.append(&out.buffer, row, c.FTR_AS_ENTRIES if entries_only else c.FTR_AS_MESSAGE)
        return out.to_bytes()

    def encode_sequence(self, dict context not None, dict lists not None):
        """Each of `lists` is a list with one value a step."""
        cdef Block out = Block()
        columns = [(key, list(steps), len(steps)) for key, steps in lists.items()]
        append_sequence(self, &out.buffer, context, columns)
        cdef size_t size = out.buffer.size - c.FTR_FRAME_OVERHEAD
        return bytes_of(make_span(out.buffer.data + c.FTR_FRAME_HEADER, size))

    def encode_records(self, dict columns not None, size_t rows):
        """The rows of the columns as records with their framing."""
        cdef ColumnBatch batch = ColumnBatch(self, columns, rows, True)
        cdef Block out = Block()
        cdef c.ftr_status status
        cdef size_t row = 0
        with nogil:
            status = c.ftr_append_rows(
                &out.buffer, batch.raw, batch.width, batch.features, &row, rows, SIZE_MAX
            )
        check_memory(status)
        batch.accept()
        return memoryview(out)

    def encode_entries(self, dict columns not None, size_t rows):
        """The map entries of each row of the columns."""
        columns = {key: each[:] if type(each) is list else each for key, each in columns.items()}
        cdef ColumnBatch batch = ColumnBatch(self, columns, rows, False)
        cdef Block out = Block()
        offsets = np.zeros(rows + 1, np.int64)
        cdef int64_t *ends = int64_data(offsets) + 1
        cdef size_t row, work = 0
        for row in range(rows):
            batch.append_entries(&out.buffer, row)
            ends[row] = out.buffer.size
            count_work(&work, ITEM_WORK + ends[row] - ends[<Py_ssize_t>row - 1])
        batch.accept()
        return Strings(out.to_bytes(), offsets)
