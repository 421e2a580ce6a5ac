"""Reads an appended table under the types that the stored split has for its columns.

The types of CSV and JSON are inferred from their values, and a few new rows may not show them all:
2 is also a float, and an empty list is a list of anything.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from .._dataset.schema import Specs
from .._declarations import OneOrBlank
from .._errors import DatasetError
from .._records.column_types import column_from_json
from .._tables.arrow_batches import common_type
from .._tables.table import Chooser, Table, TableReader


def _as_stored(kind: Any) -> str:
    """Names a type as records hold it, where all floats are float32."""
    return str(kind).replace("double", "float")


def _widened(own: Any, stored: Any) -> Any:
    """Returns the stored type if it holds all the values of a column's `own`, and else that one."""
    wider = None if "dictionary" in str(stored) else common_type([stored, own])
    return wider if wider is not None and _as_stored(wider) == _as_stored(stored) else own


def _converted(batch: Table, name: str, kind: Any) -> Any:
    column = batch.columns[name]
    try:
        if isinstance(column, list):
            return pa.array(column, kind)
        # Older versions of pyarrow cannot cast a struct to one with further fields.
        return pa.array(column.to_pylist(), kind) if "struct" in str(kind) else column.cast(kind)
    except pa.ArrowException as error:
        raise DatasetError(
            f"{batch.name}, column {name!r}: a value does not fit the stored type, "
            f"{_as_stored(kind)} ({error}); correct it, or write these rows to another folder"
        ) from None


class AppendedTable(TableReader):
    """Wraps a reader. `stored` has the split's Arrow types, as its manifest holds them."""

    def __init__(self, reader: TableReader, stored: dict[str, Any]) -> None:
        self.name, self.delimiter, self._reader = reader.name, reader.delimiter, reader
        self._types = {
            each["name"]: column_from_json(each).field.type for each in stored["columns"]
        }

    def names(self) -> list[str]:
        return self._reader.names()

    def batches(self, is_chosen: Chooser) -> Iterator[Table]:
        return self._reader.batches(is_chosen)

    def text_specs(self, columns: list[str] | None) -> Specs:
        """Declares the columns of a CSV file that are stored as text, so that digits stay text."""
        names = (columns or self.names()) if self.delimiter else ()
        return {
            name: OneOrBlank("string") for name in names if self._types.get(name) == pa.string()
        }

    def typed(self, is_chosen: Chooser, specs: Specs) -> tuple[Any, Iterator[Table]]:
        schema, batches = self._reader.typed(is_chosen, specs)
        changed = {
            field.name: kind
            for field in schema
            if field.name in self._types
            and field.name not in specs
            and (kind := _widened(field.type, self._types[field.name])) != field.type
        }
        fields = [field.with_type(changed.get(field.name, field.type)) for field in schema]
        # In the stored order of columns, equal rows give equal bytes.
        places = {name: place for place, name in enumerate(self._types)}
        fields.sort(key=lambda field: places.get(field.name, len(places)))

        def converted() -> Iterator[Table]:
            for batch in batches:
                batch.columns |= {name: _converted(batch, name, changed[name]) for name in changed}
                yield batch

        return pa.schema(fields, schema.metadata), converted()
