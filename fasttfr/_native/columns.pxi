# Encodes whole columns. Every value is checked before the first row is written.
cimport cython
from cpython.list cimport PyList_GET_ITEM
from cpython.ref cimport PyObject
from libc.stdint cimport int64_t, uint8_t

from fasttfr._native cimport csrc as c

import numpy as np

from fasttfr._errors import InvalidValue


@cython.final
@cython.internal
cdef class Column:
    """Built from a FlatColumn, or from a list with one Python value a row."""
    cdef Slot slot
    cdef Values values
    cdef c.ftr_column raw
    cdef cnp.ndarray splits, present
    cdef size_t rows
    cdef bint scalar

    def __init__(self, Slot slot, source, size_t rows, bint lend_integers=False):
        self.slot, self.rows, self.values = slot, rows, Values()
        self.values.lends_integers, self.values.declared = lend_integers, slot.declared
        self.values.accepts_loss = slot.accepts_loss
        if type(source) is not list:
            self.gather_flat(source)
        elif not self.gather_texts(source):
            self.gather_rows(source)
        self.raw.key, self.raw.kind = span_of(slot.key), self.values.kind
        c.ftr_short_prepare(&self.raw.head, self.raw.key, self.raw.kind)
        self.raw.values = self.values.borrowed
        if self.raw.values == NULL:
            self.raw.values = self.values.scratch.data
        if self.splits is not None:
            self.raw.row_splits = int64_data(self.splits)
        if self.present is not None:
            self.raw.present = <uint8_t *>cnp.PyArray_DATA(self.present)

    cdef bint gather_texts(self, list source) except -1:
        """The common column of one bytes or ASCII text a row. The list is the caller's copy."""
        cdef Values values = self.values
        cdef size_t row, work = 0
        cdef PyObject *item
        if self.slot.kind not in (c.FTR_KINDLESS, c.FTR_BYTES) or self.slot.to_bytes is not None:
            return False
        if not self.rows or <size_t>len(source) != self.rows:
            return False
        cdef c.ftr_span *spans = <c.ftr_span *>extend(
            &values.scratch, self.rows * sizeof(c.ftr_span)
        )
        for row in range(self.rows):
            item = PyList_GET_ITEM(source, row)
            if not plain_text(item, &spans[row]):
                values.clear()
                return False
            values.borrowed_size += spans[row].size
            count_work(&work, ITEM_WORK)
        values.owners.append(source)
        values.kind, self.raw.width, self.scalar = c.FTR_BYTES, 1, True
        return True

    cdef int gather_rows(self, list source) except -1:
        self.splits, self.present = np.zeros(self.rows + 1, np.int64), np.ones(self.rows, bool)
        try:
            return self.gather_rows_as(source, self.slot.kind)
        except FloatAmongIntegers:
            if self.slot.kind != c.FTR_KINDLESS:
                raise
        return self.gather_rows_as(source, c.FTR_FLOAT)

    cdef int gather_rows_as(self, list source, c.ftr_kind kind) except -1:
        cdef int64_t *splits = int64_data(self.splits)
        cdef uint8_t *present = <uint8_t *>cnp.PyArray_DATA(self.present)
        cdef Values values = self.values
        cdef size_t row = 0
        to_bytes = self.slot.to_bytes
        values.restart(kind)
        self.scalar = True
        try:
            for value in source[:self.rows]:
                values.scalar = True
                if value is None:
                    present[row] = False
                else:
                    values.add(value if to_bytes is None else to_bytes(value), 0)
                self.scalar = self.scalar and values.scalar
                row += 1
                splits[row] = values.count
                count_work(&values.work, ITEM_WORK)
        except InvalidValue as invalid:
            invalid.row = row
            if invalid.position is not None:
                invalid.position -= splits[row]
            raise
        if row != self.rows:
            raise InvalidValue(f"expected {self.rows} rows, got {row}")
        return 0

    cdef int gather_flat(self, flat) except -1:
        # Copies, so that no other thread can change them once they are checked.
        if flat.present is not None:
            self.present = np.array(flat.present, bool).reshape(self.rows)
        if flat.row_splits is not None:
            self.splits = np.array(flat.row_splits, np.int64).reshape(self.rows + 1)
        self.raw.width, self.scalar = flat.width, flat.scalar
        try:
            self.values.gather(flat.values, self.slot.kind)
        except InvalidValue as invalid:
            position = invalid.position or 0
            if self.splits is None:
                invalid.row, position = divmod(position, max(flat.width, 1))
            else:
                invalid.row = int(np.searchsorted(self.splits, position, "right")) - 1
                position -= int(self.splits[invalid.row])
            invalid.position = None if self.scalar else position
            raise
        count = self.values.count
        if self.splits is None:
            consistent = count == flat.width * <object>self.rows
        else:
            rising = (np.diff(self.splits, prepend=0) >= 0).all()
            consistent = rising and self.splits[self.rows] == count
        if not consistent:
            raise InvalidValue(
                f"expected rows that share out the column's {count} values; "
                "give Ragged flat values, and row_splits that count them"
            )
        return 0

    cdef size_t largest_row(self) noexcept:
        """At least the encoded size of any row's values."""
        if self.raw.kind != c.FTR_BYTES and self.splits is None:
            return 10 * self.raw.width
        return 2 * (self.values.borrowed_size + self.values.scratch.size)

    cdef int check_lengths(self, bint as_steps) except -1:
        cdef c.ftr_feature feature
        cdef size_t count, row = 0, work = 0
        cdef Py_ssize_t step_length = self.slot.step_length if as_steps else -1
        if self.slot.length < 0 and self.slot.multiple == 1 and step_length < 0:
            return 0
        try:
            for row in range(self.rows):
                c.ftr_select_row(&self.raw, 1, row, &feature)
                count_work(&work, ITEM_WORK)
                if step_length >= 0:
                    count = 0 if feature.kind == c.FTR_KINDLESS else feature.count
                    if count != <size_t>step_length:
                        raise InvalidValue(
                            f"expected {step_length} value(s), as the schema says, got {count}"
                        )
                if feature.kind == c.FTR_KINDLESS:
                    self.slot.check_may_be_absent()
                else:
                    self.slot.check_length(feature.count)
        except InvalidValue as invalid:
            invalid.row = row
            raise
        return 0

    cdef int accept(self) except -1:
        cdef c.ftr_feature feature
        cdef size_t row, work = 0
        cdef bint alike = self.splits is None and self.present is None
        for row in range(min(self.rows, <size_t>1) if alike else self.rows):
            c.ftr_select_row(&self.raw, 1, row, &feature)
            if feature.kind != c.FTR_KINDLESS:
                self.slot.kind = feature.kind
                self.slot.note(feature.count, self.scalar)
                self.slot.present += self.rows - 1 if alike else 0
            count_work(&work, ITEM_WORK)
        return 0


@cython.final
@cython.internal
cdef class ColumnBatch:
    """Equally long columns, ready to be appended without the GIL.

    Only ftr_append_rows may read lent integers, which another thread could change.
    """
    cdef Encoder encoder
    cdef list columns
    cdef Block storage
    cdef c.ftr_column *raw
    cdef c.ftr_feature *features
    cdef size_t width, rows

    def __init__(self, Encoder encoder, dict sources, size_t rows, bint lend_integers):
        cdef Column column
        cdef Slot slot
        cdef size_t row, most = 0
        self.encoder, self.columns, self.storage = encoder, [], Block()
        self.width, self.rows = len(sources), rows
        self.raw = <c.ftr_column *>extend(
            &self.storage.buffer, self.width * (sizeof(c.ftr_column) + sizeof(c.ftr_feature))
        )
        self.features = <c.ftr_feature *>(self.raw + self.width)
        encoder.check_required(sources)
        for key, source in list(sources.items()):
            slot = encoder.slot(encoder.slots, key)
            try:
                column = Column(slot, source, rows, lend_integers)
                column.check_lengths(False)
            except InvalidValue as invalid:
                place = f"{encoder.place(invalid.row)} (row {invalid.row} of the batch)"
                raise invalid.located(place.strip(), key) from None
            self.raw[len(self.columns)] = column.raw
            self.columns.append(column)
            check_signals()
            most += column.largest_row() + len(slot.key) + 64

        for row in range(0 if c.ftr_example_fits(most) else rows):
            check_signals()
            c.ftr_select_row(self.raw, self.width, row, self.features)
            if not c.ftr_example_fits(c.ftr_entries_size(self.features, self.width)):
                raise encoder.refusal(TOO_LARGE, row)

    cdef int append_entries(self, c.ftr_buffer *out, size_t row) except -1:
        c.ftr_select_row(self.raw, self.width, row, self.features)
        return check_memory(c.ftr_append_example(out, self.features, self.width, c.FTR_AS_ENTRIES))

    cdef accept(self):
        for column in self.columns:
            (<Column>column).accept()
        self.encoder.rows += self.rows


cdef int append_sequence(Encoder encoder, c.ftr_buffer *out, dict context, list lists) except -1:
    """A feature list is a column whose rows are steps; `lists` has (key, source, steps)."""
    cdef Block heads = Block()
    cdef list columns = []
    cdef Column column
    cdef Slot slot
    cdef c.ftr_feature_list *head
    cdef size_t step, steps, work = 0
    encoder.gather(context, [*context, *[named[0] for named in lists]])
    for key, source, steps in lists:
        slot = encoder.slot(encoder.list_slots, key)
        try:
            column = Column(slot, source, steps)
            column.check_lengths(True)
        except InvalidValue as invalid:
            encoder.release()
            place = f"{encoder.place()}, step {invalid.row}"
            raise invalid.located(place, key, "feature list") from None
        columns.append(column)
        head = <c.ftr_feature_list *>extend(&heads.buffer, sizeof(c.ftr_feature_list))
        head.key, head.steps = column.raw.key, steps
        for step in range(steps):
            count_work(&work, ITEM_WORK)
            c.ftr_select_row(
                &column.raw,
                1,
                step,
                <c.ftr_feature *>extend(&encoder.features, sizeof(c.ftr_feature)),
            )
    encoder.accept(
        c.ftr_append_sequence(
            out,
            <c.ftr_feature *>encoder.features.data,
            len(encoder.row_slots),
            <c.ftr_feature_list *>heads.buffer.data,
            len(columns),
        )
    )
    for column in columns:
        column.accept()
    return 0
