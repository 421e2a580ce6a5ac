"""Reads JSON Lines as one table: first for the columns' types, then for their values.

pyarrow's own reader would make times of text and floats of long integers, and refuses NaN.
"""

from __future__ import annotations

import json
import reprlib
from bisect import bisect_left
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from ..._errors import DatasetError
from ..declarations import declare_list, declare_one
from .files import TableFile
from .rows import Place, Request, Rows, TableStream, common_type, on_lines
from .text_columns import DeclaredColumn

_BATCH_LETTERS = 1 << 20
_TYPE_ERRORS = (pa.ArrowException, OverflowError, TypeError, UnicodeError)


def _bad_line(file: TableFile, line: int, problem: str) -> DatasetError:
    return DatasetError(
        f"{file}, line {line}: {problem}; JSON Lines has one object on each line, in UTF-8"
    )


def _object(file: TableFile, number: int, line: str) -> dict[str, Any]:
    try:
        row = json.loads(line)
    except json.JSONDecodeError as error:
        raise _bad_line(file, number, f"{error.msg} at column {error.pos + 1}") from None
    except (RecursionError, ValueError) as error:
        raise _bad_line(file, number, str(error)) from None
    if not isinstance(row, dict):
        raise _bad_line(file, number, "this is no object")
    return row


def _batches(files: list[TableFile]) -> Iterator[tuple[list[dict[str, Any]], Place, TableFile]]:
    for file in files:
        done = 0
        try:
            with file.text() as text:
                while lines := text.readlines(_BATCH_LETTERS):
                    filled = {n: line for n, line in enumerate(lines, done + 1) if line.strip()}
                    done += len(lines)
                    rows = [_object(file, number, line) for number, line in filled.items()]
                    yield rows, on_lines(file, list(filled)), file
        except UnicodeError:
            raise _bad_line(file, done + 1, "text here or further on is not UTF-8") from None
        except OSError as error:
            raise file.explained(error) from None


def _hides_booleans(kind: Any, cells: list[Any]) -> bool:
    """Among floats, Arrow takes true for 1."""
    if pa.types.is_struct(kind):
        return any(_hides_booleans(f.type, [c.get(f.name) for c in cells if c]) for f in kind)
    if pa.types.is_list(kind):
        return _hides_booleans(kind.value_type, [item for cell in cells if cell for item in cell])
    return bool(pa.types.is_floating(kind)) and bool in set(map(type, cells))


def _joined_type(kind: Any, cells: list[Any]) -> Any:
    """None if no one type holds them all."""
    try:
        own = pa.array(cells).type
        return None if _hides_booleans(own, cells) else common_type([kind, own])
    except _TYPE_ERRORS:
        return None


def _misfit(name: str, cells: list[Any], row: int, place: Place) -> DatasetError:
    advice = "make them alike"
    if not any(isinstance(cell, dict) for cell in cells):
        is_list = any(isinstance(cell, list) for cell in cells)
        as_text = declare_one(name, "string", True, "schema")
        advice += f", or pass {declare_list(name, 'string', 'schema') if is_list else as_text}"
    return DatasetError(
        f"{place(row)}, column {name!r}: {reprlib.repr(cells[row])} does not fit one type with the "
        f"column's other values; {advice}"
    )


def _widened(name: str, kind: Any, cells: list[Any], place: Place) -> Any:
    if (joined := _joined_type(kind, cells)) is not None:
        return joined
    rows = range(len(cells))
    row = bisect_left(rows, True, key=lambda last: _joined_type(kind, cells[: last + 1]) is None)
    raise _misfit(name, cells, row, place)


def _as_array(name: str, kind: Any, cells: list[Any], place: Place) -> Any:
    """Beside floats, an integer beyond 2**53 has no type."""

    def converted(some: list[Any]) -> Any:
        try:
            return pa.array(some, kind)
        except _TYPE_ERRORS:
            return None

    if (array := converted(cells)) is not None:
        return array
    raise _misfit(name, cells, next(n for n, c in enumerate(cells) if not converted([c])), place)


def json_table(files: list[TableFile], request: Request) -> TableStream:
    types: dict[str, Any] = {}
    declared: dict[str, DeclaredColumn] = {}
    for rows, place, _ in _batches(files):
        for name in dict.fromkeys(name for row in rows for name in row):
            kind, cells = types.setdefault(name, pa.null()), [row.get(name) for row in rows]
            if name in request.specs:
                column = declared.setdefault(name, DeclaredColumn(name, request.specs[name]))
                column.look(cells, "", place)
            elif request.columns is None or name in request.columns:
                types[name] = _widened(name, kind, cells, place)
    if not types:
        raise DatasetError(f"{files[0]} has no rows; check what made it")
    types = {name: types[name] for name in request.chosen(str(files[0]), list(types))}

    def batches() -> Iterator[Rows]:
        for rows, place, file in _batches(files):
            values = {}
            for name, kind in types.items():
                cells = [row.get(name) for row in rows]
                if name in declared:
                    values[name] = declared[name].read(cells, "", place)
                else:
                    values[name] = _as_array(name, kind, cells, place)
            yield Rows(values, len(rows), place, file)

    return TableStream(pa.schema(types), batches())
