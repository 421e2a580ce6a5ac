"""Encodes the columns of a table that are stored as features."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .._errors import FeatureError
from .._native import Encoder, Strings
from .._records.rounding import warn_of_rounding
from .._records.schema import Schema, usages_of
from .._specs import FixedLenFeature, Spec, VarLenFeature
from .._tables.cells import warn_of_units
from .._tables.declarations import OneOrBlank, declare_list, declare_one
from .._tables.declared import declared_values
from .._tables.table import Table


def _stored_spec(spec: Spec, values: list[Any], rows: Sequence[int]) -> Spec:
    if not isinstance(spec, OneOrBlank):
        return spec
    has_blanks = any(values[row] is None for row in rows)
    return VarLenFeature(spec.dtype) if has_blanks else FixedLenFeature([], spec.dtype)


def _warn_of_rounding(name: str, values: list[Any], rounded: float, scalar: bool) -> None:
    has_blanks = any(value is None for value in values)

    def declared(dtype: str) -> str:
        return declare_one(name, dtype, has_blanks) if scalar else declare_list(name, dtype)

    filled = np.hstack([np.ravel(value) for value in values if value is not None])
    exact = "string" if (np.nan_to_num(filled) % 1).any() else "int64"
    advice = f"pass {declared(exact)}"
    warn_of_rounding(name, rounded, advice, declared("float32"))


def table_features(
    table: Table, specs: Mapping[str, Spec | None], id_column: str, rows: Sequence[int]
) -> tuple[Strings, Schema]:
    """Each row's entries, and their schema. A spec of None leaves the type to the table.

    Only the `rows` that will be written have to fit a declared type.
    """
    columns: dict[str, list[Any]] = {}
    declared: Schema = {}
    for name, spec in specs.items():
        if spec is not None:
            columns[name] = declared_values(table.cells(name), spec, rows)
            declared[name] = _stored_spec(spec, columns[name], rows)
        elif name == id_column and table.delimiter:
            columns[name] = [text or None for text in table.texts(name)]
        else:
            columns[name] = table.values(name)
            if table.delimiter:
                warn_of_units(table.cells(name))
    encoder = Encoder({name: VarLenFeature(spec._rule().dtype) for name, spec in declared.items()})
    count = len(table.lines)
    try:
        entries = encoder.encode_entries(columns, count)
    except FeatureError as error:
        raise FeatureError(f"{table.name} {error}") from None
    tallies = encoder.tallies()
    for name, tally in tallies.items():
        if tally.rounded is not None and name not in declared:
            _warn_of_rounding(name, columns[name], tally.rounded, tally.scalar)
    found = {key: usage.spec(key, count) for key, usage in usages_of(tallies).items()}
    return entries, found | declared
