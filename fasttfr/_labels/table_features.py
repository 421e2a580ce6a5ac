"""Encodes the columns of a table that are stored as features."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from .._dataset.schema import Specs
from .._declarations import OneOrBlank, declare_list
from .._errors import FeatureError, RoundedValue, UnevenLists, misfit_of
from .._native import Encoder, Strings
from .._records.data_frames import distinct
from .._records.rounding import amounts_of, rounding_advice
from .._records.schema import usages_of
from .._specs import FixedLenFeature, Spec, VarLenFeature
from .._tables.cells import Column, looked_at
from .._tables.declared import declared_values
from .._tables.table import Table
from .features import check_free


def _stored_spec(spec: Spec, values: list[Any]) -> Spec:
    if not isinstance(spec, OneOrBlank):
        return spec
    return VarLenFeature(spec.dtype) if None in values else FixedLenFeature([], spec.dtype)


def _field_names(cells: Sequence[Any]) -> dict[str, None] | None:
    """Gives the fields of cells that are structs or lists of structs, and otherwise None."""
    kinds = set(map(type, cells)) - {type(None)}
    if kinds == {list}:
        return _field_names([item for cell in cells if cell for item in cell])
    return {key: None for cell in cells if cell for key in cell} if kinds == {dict} else None


def _field(cell: Any, key: str) -> Any:
    if isinstance(cell, list):
        return [_field(item, key) for item in cell]
    return None if cell is None else cell.get(key)


def _leaves(name: str, cells: Sequence[Any]) -> Iterator[tuple[str, list[Any]]]:
    """Yields a column's features. The field b of a struct a is the feature `a/b`."""
    keys = _field_names(cells)
    if keys is None:
        yield name, list(cells)
    for key in keys or ():
        yield from _leaves(f"{name}/{key}", [_field(cell, key) for cell in cells])


def _text_values(column: Column) -> list[Any]:
    cells = looked_at(column)
    values = cells.read(column)
    cells.warn_of_units()
    return values


def table_features(
    table: Table,
    specs: Mapping[str, Spec | None],
    id_column: str,
    rows: Sequence[int],
    taken: Collection[str],
) -> tuple[Strings, Specs]:
    """Gives the entries of the `rows` that are written, and their schema.

    A spec of None leaves the type to those rows' cells. `taken` are the records' other keys.
    """
    named: list[tuple[str, Column]] = []
    for name in specs:
        column = table.cells(name).take(rows)
        leaves = [(name, column.cells)] if table.delimiter else _leaves(name, column.cells)
        named += [(key, column._replace(name=key, cells=cells)) for key, cells in leaves]
    columns: dict[str, list[Any]] = {}
    declared: Specs = {}
    for key, column in distinct(named).items():
        if spec := specs.get(key) or specs.get(key.partition("/")[0]):
            columns[key] = declared_values(column, spec)
            declared[key] = _stored_spec(spec, columns[key])
        elif not table.delimiter:
            columns[key] = column.cells
        elif key == id_column:
            columns[key] = [text or None for text in column.cells]
        else:
            columns[key] = _text_values(column)
    check_free(columns, taken, table.name)

    def place(row: int) -> str:
        return table.place(rows[row])

    encoder = Encoder({name: VarLenFeature(spec._rule().dtype) for name, spec in declared.items()})
    try:
        entries = encoder.encode_entries(columns, len(rows))
    except FeatureError as error:
        key, invalid = misfit_of(error)
        if isinstance(invalid, RoundedValue):
            invalid.advice = rounding_advice(key, "columns", invalid.position is None)
        elif isinstance(invalid, UnevenLists):
            invalid.advice = f"; to join them, pass {declare_list(key, 'float32')} or another type"
        raise invalid.located(place(invalid.row), key, "column") from None
    usages = usages_of(encoder.tallies())
    for key, usage in usages.items():
        if key not in declared and usage.dtype == "float32" and usage.scalar:
            amounts_of(np.array(columns[key], np.float64), key, "columns", place).check()
    return entries, {key: usage.spec(key, len(rows)) for key, usage in usages.items()} | declared
