"""Builds Arrow columns of any type from the flat values of features."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._errors import InvalidValue
from .._specs import Counts, FixedLenFeature, RawFeature, Spec, refuse_first, wrong_count
from .column_types import holds_numbers
from .nested import is_list, is_text, nulls_of
from .times import arrow_times, is_time


class Flat(NamedTuple):
    """The items of all rows, and each row's number of them, which is -1 for a null."""

    items: Any
    counts: Counts


def _with_defaults(flat: Flat, default: Any) -> Flat:
    items = _padded(flat, len(default))
    defaults = pa.array(np.tile(default, len(flat.counts)), items.type)
    return Flat(pc.coalesce(items, defaults), np.full_like(flat.counts, len(default)))


def _raw_numbers(strings: Any, spec: RawFeature) -> Flat:
    sizes = np.diff(strings.offsets)
    refuse_first(sizes != spec._bytes, lambda row: spec._wrong_size(int(sizes[row])))
    numbers = np.frombuffer(strings.data, spec.dtype).astype(spec.dtype.newbyteorder("="))
    return Flat(pa.array(numbers), sizes // spec.dtype.itemsize)


def flat_of(values: Any, counts: Counts, spec: Spec, fills: bool) -> Flat:
    """Checks a packed Batch's column against its spec. With `fills`, blanks get the spec's
    default."""
    rule = spec._rule()
    if rule.length >= 0:
        wrong = (counts != rule.length) & (rule.required | (counts >= 0))
        refuse_first(wrong, lambda row: wrong_count(rule.length, counts[row]))
    if isinstance(spec, RawFeature) and holds_numbers(spec):
        return _raw_numbers(values, spec)
    if rule.dtype == "string":
        buffers = [None, pa.py_buffer(values.offsets), pa.py_buffer(values.data)]
        flat = Flat(pa.Array.from_buffers(pa.large_binary(), len(values), buffers), counts)
    else:
        flat = Flat(pa.array(values), counts)
    if fills and isinstance(spec, FixedLenFeature) and (counts < 0).any():
        return _with_defaults(flat, spec._default)
    return flat


def plain_type(kind: Any) -> Any:
    """Returns the type without views, which Arrow cannot take from or look values up in."""
    return {"string_view": pa.large_string(), "binary_view": pa.large_binary()}.get(str(kind), kind)


def _cast(values: Any, kind: Any) -> Any:
    if plain_type(kind) == kind:
        return values.cast(kind)
    # If no value is longer than 12 bytes, pyarrow 18 to 21 make views that crash when exported.
    long = pa.array(["-" * 13], values.type)
    return pa.concat_arrays([values, long]).cast(kind)[: len(values)]


def _categorical(values: Any, kind: Any, categories: Any) -> Any:
    values = _typed(values, plain_type(kind.value_type))
    known = pc.unique(values if categories is None else pa.concat_arrays([categories, values]))
    known = known.drop_null()
    indices = pc.index_in(values, known).cast(kind.index_type)
    return pa.DictionaryArray.from_arrays(
        indices, _cast(known, kind.value_type), ordered=kind.ordered
    )


def _typed(values: Any, kind: Any, categories: Any = None) -> Any:
    """Casts values of int64, float32, large_binary or a RawFeature's type to this Arrow type."""
    if pa.types.is_dictionary(kind):
        return _categorical(values, kind, categories)
    if pa.types.is_null(kind) or values.null_count == len(values):
        return pa.nulls(len(values), kind)
    if is_time(kind):
        times = arrow_times(values.fill_null(0), kind)
        return pc.if_else(values.is_valid(), times, None) if values.null_count else times
    if pa.types.is_decimal(kind):
        values = values.cast(pa.decimal128(38, 0))
    elif is_text(kind) and "string" in str(kind):
        values = values.cast(pa.large_string())
    return _cast(values, kind)


def _padded(flat: Flat, each_row: int) -> Any:
    """Returns the items with nulls in the places of null rows. Each row must have `each_row`."""
    items, counts = flat
    refuse_first(
        (counts >= 0) & (counts != each_row), lambda row: wrong_count(each_row, counts[row])
    )
    if len(items) == len(counts) * each_row:
        return items
    absent = np.repeat(counts < 0, each_row)
    return items.take(pa.array(np.cumsum(~absent) - 1, mask=absent))


def _lists(flat: Flat, kind: Any) -> Any:
    lengths, nulls = np.maximum(flat.counts, 0), flat.counts < 0
    offsets, mask = np.concatenate([[0], np.cumsum(lengths)]), pa.array(nulls)
    if pa.types.is_map(kind):
        return pa.MapArray.from_arrays(offsets, *flat.items.flatten(), type=kind, mask=mask)
    if hasattr(kind, "list_size"):
        if not kind.list_size:
            return pa.array([None if null else [] for null in nulls], kind)
        return pa.FixedSizeListArray.from_arrays(flat.items, type=kind, mask=mask)
    layout = type(pa.nulls(0, kind))
    bounds = (offsets[:-1], lengths) if hasattr(layout, "sizes") else (offsets,)
    return layout.from_arrays(*bounds, flat.items, type=kind, mask=mask if nulls.any() else None)


class ColumnBuilder:
    """Builds the columns of one batch. A key that `flats` lacks is null in all the rows."""

    def __init__(self, flats: Mapping[str, Flat], rows: int) -> None:
        self._flats, self._rows = flats, rows

    def _flat(self, key: str) -> Flat:
        return self._flats.get(key) or Flat(pa.nulls(0), np.full(self._rows, -1))

    def _items(self, key: str, kind: Any, each_row: int) -> Flat:
        """Returns the items of a column of lists, which have the type `kind`.

        Unless `each_row` is 0, every row has that many items, and so does a null.
        """
        if hasattr(kind, "storage_type"):
            items, counts = self._items(key, kind.storage_type, each_row)
            return Flat(pa.ExtensionArray.from_storage(kind, items), counts)
        if pa.types.is_struct(kind):
            fields = [self._items(f"{key}/{field.name}", field.type, each_row) for field in kind]
            counts = fields[0].counts
            for each in fields:
                problem = "expected equally long lists for the fields of a struct"
                refuse_first(each.counts != counts, lambda row: InvalidValue(problem))  # noqa: B023
            children = [each.items for each in fields]
            return Flat(pa.StructArray.from_arrays(children, fields=list(kind)), counts)
        if is_list(kind):
            size = kind.list_size
            items, counts = self._items(key, kind.value_type, each_row * size)
            wrong = np.maximum(counts, 0) % size != 0
            refuse_first(wrong, lambda row: wrong_count(f"a multiple of {size}", counts[row]))
            return Flat(pa.FixedSizeListArray.from_arrays(items, type=kind), counts // size)
        flat = self._flat(key)
        return Flat(_typed(_padded(flat, each_row) if each_row else flat.items, kind), flat.counts)

    def column(self, key: str, kind: Any, categories: Any = None) -> Any:
        if hasattr(kind, "storage_type"):
            return pa.ExtensionArray.from_storage(kind, self.column(key, kind.storage_type))
        if pa.types.is_struct(kind):
            children = [self.column(f"{key}/{field.name}", field.type) for field in kind]
            nulls = nulls_of(children, self._rows) & (self._flat(key).counts < 0)
            valid = pa.array(~nulls).buffers()[1] if nulls.any() else None
            return pa.Array.from_buffers(kind, self._rows, [valid], children=children)
        if is_list(kind):
            return _lists(self._items(key, kind.field(0).type, getattr(kind, "list_size", 0)), kind)
        return _typed(_padded(self._flat(key), 1), kind, categories)
