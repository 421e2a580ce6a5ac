"""What every kind of table gives, so that it can be encoded a batch at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import pyarrow as pa

from ..._errors import DatasetError
from ..._options import unknown_column
from ..._records.schema import Schema

Place = Callable[[int], str]


class Rows(NamedTuple):
    """Each column is an Arrow array, or a list of values that have been read as declared."""

    columns: dict[str, Any]
    size: int
    place: Place
    file: object = None


class TableStream(NamedTuple):
    """A column whose type only the user's spec gives has the type null in `schema`."""

    schema: Any  # Arrow's
    batches: Iterator[Rows]


class Request(NamedTuple):
    """The columns that the user wants, or None for all, and the types declared for features."""

    columns: list[str] | None
    specs: Schema
    names_split: bool = False  # the call says which split the rows go to

    def chosen(self, table: str, names: Sequence[str]) -> list[str]:
        check_known(table, self.columns or (), names)
        return self.columns or list(names)


def check_known(table: str, wanted: Sequence[str], names: Sequence[str]) -> None:
    known = set(names)
    for name in (name for name in wanted if name not in known):
        raise DatasetError(unknown_column(table, name, names))


def common_type(types: list[Any]) -> Any:
    """The narrowest that holds them all. Raises Arrow's error if there is none."""
    schemas = [pa.schema({"": kind}) for kind in types]
    return pa.unify_schemas(schemas, promote_options="permissive").field(0).type


def rows_from(name: object, first: int) -> Place:
    return lambda row: f"{name}, row {first + row}"


def on_lines(name: object, lines: Any) -> Place:
    return lambda row: f"{name}, line {lines[row]}"
