"""Reads JSON Lines, and JSON files that hold a list of rows.

pyarrow's own reader would make times of text and floats of long integers, and refuses NaN.
"""

from __future__ import annotations

import json
import reprlib
from bisect import bisect_left
from collections.abc import Iterator
from itertools import chain
from typing import Any

from .._dataset.schema import Specs
from .._declarations import declare_list, declare_one
from .._errors import DatasetError
from .._text import END_MARKS
from .arrow_batches import common_type
from .cells import Column, Place
from .declared import DeclaredCells
from .files import TableFile, partition_columns
from .table import (
    Chooser,
    Table,
    TableReader,
    are_too_deep,
    no_rows,
    on_lines,
    rows_from,
    too_deep,
)

_BATCH_LETTERS, _LIST_BATCH_ROWS = 1 << 20, 4096
_DECODER = json.JSONDecoder()
_FORMS = "a table has one object on each line, or is one list of objects"


def _parsed(file: TableFile, line: int, text: str) -> Any:
    """Decodes JSON text that starts on this line of the file."""
    try:
        return _DECODER.decode(text)
    except json.JSONDecodeError as error:
        line += text.rstrip().count("\n", 0, error.pos)
        problem = f"{error.msg} at column {error.colno}"
    except RecursionError:
        raise too_deep(f"{file}, line {line}") from None
    except ValueError as error:
        problem = str(error)
    raise DatasetError(f"{file}, line {line}: {problem}; {_FORMS}")


def _values(file: TableFile) -> Iterator[tuple[list[Any], Place]]:
    done, is_first = 0, True
    try:
        with file.text() as text:
            while lines := text.readlines(_BATCH_LETTERS):
                lines[-1] = lines[-1].rstrip(END_MARKS)
                filled = {n: line for n, line in enumerate(lines, done + 1) if line.strip()}
                if is_first and next(iter(filled.values()), "").lstrip().startswith("["):
                    rows = _parsed(file, done + 1, "".join(lines) + text.read())
                    for start in range(0, len(rows), _LIST_BATCH_ROWS):
                        yield rows[start : start + _LIST_BATCH_ROWS], rows_from(file, start)
                    return
                done, is_first = done + len(lines), is_first and not filled
                rows = [_parsed(file, number, line) for number, line in filled.items()]
                yield rows, on_lines(file, list(filled))
    except UnicodeDecodeError:
        raise DatasetError(
            f"{file}, line {done + 1}: text here or further on is not UTF-8 or UTF-16; save it as "
            "UTF-8"
        ) from None


def _check_depth(name: str, cells: list[Any], place: Place) -> None:
    if are_too_deep(cells):
        row = next(row for row, cell in enumerate(cells) if are_too_deep([cell]))
        raise too_deep(f"{place(row)}, column {name!r}")


def _hides_booleans(kind: Any, cells: list[Any]) -> bool:
    """Whether Arrow has silently read a boolean among floats as a number."""
    from pyarrow import types

    if types.is_struct(kind):
        return any(_hides_booleans(f.type, [c.get(f.name) for c in cells if c]) for f in kind)
    if types.is_list(kind):
        return _hides_booleans(kind.value_type, [item for cell in cells if cell for item in cell])
    return bool(types.is_floating(kind)) and bool in set(map(type, cells))


def _array(cells: list[Any], kind: Any = None) -> Any:
    """Gives the cells as an Arrow array, or None if Arrow refuses them."""
    import pyarrow as pa

    try:
        return pa.array(cells, kind)
    except (pa.ArrowException, OverflowError, TypeError, UnicodeError):
        return None


def _joined_type(kind: Any, cells: list[Any]) -> Any:
    """Gives the type that holds both `kind` and the cells, or None if there is none."""
    own = _array(cells)
    is_mixed = own is None or _hides_booleans(own.type, cells)
    return None if is_mixed else common_type([kind, own.type])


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
    """Raises for a cell that `kind` cannot hold, such as an integer beyond 2**53 among floats."""
    if (array := _array(cells, kind)) is not None:
        return array
    row = next(row for row, cell in enumerate(cells) if _array([cell], kind) is None)
    raise _misfit(name, cells, row, place)


class JsonReader(TableReader):
    def __init__(self, files: list[TableFile]) -> None:
        self.name, self._files = str(files[0]), files
        self._names: dict[str, None] = {}
        self._partitions = partition_columns(files)
        self._depth_is_checked = False

    def names(self) -> list[str]:
        return list(dict.fromkeys([*self._names, *self._partitions]))

    def batches(self, is_chosen: Chooser) -> Iterator[Table]:
        for number, file in enumerate(self._files):
            shared = {key: cells[number] for key, cells in self._partitions.items()}
            for rows, place in _values(file):
                if set(map(type, rows)) - {dict}:
                    row = next(n for n, row in enumerate(rows) if not isinstance(row, dict))
                    raise DatasetError(f"{place(row)}: this is no object; {_FORMS}")
                self._names |= (names := dict.fromkeys(chain.from_iterable(rows)))
                columns = {key: [shared[key]] * len(rows) for key in filter(is_chosen, shared)}
                for name in filter(is_chosen, names):
                    columns[name] = [row.get(name) for row in rows]
                    if not self._depth_is_checked:
                        _check_depth(name, columns[name], place)
                yield Table(str(file), columns, len(rows), place)

    def typed(self, is_chosen: Chooser, specs: Specs) -> tuple[Any, Iterator[Table]]:
        import pyarrow as pa

        found: dict[str, Any] = {}
        declared = {name: DeclaredCells(spec) for name, spec in specs.items()}
        for batch in self.batches(is_chosen):
            for name, cells in batch.columns.items():
                if name in declared:
                    declared[name].look(Column(name, cells, "", batch.place, "schema"))
                else:
                    found[name] = _widened(name, found.get(name, pa.null()), cells, batch.place)
        if not self._names:
            raise no_rows(self.name)
        self._depth_is_checked = True
        types = {name: found.get(name, pa.null()) for name in filter(is_chosen, self.names())}

        def values(batch: Table, name: str) -> Any:
            cells = batch.columns.get(name) or [None] * batch.size
            if name in declared:
                return declared[name].read(Column(name, cells, "", batch.place, "schema"))
            return _as_array(name, types[name], cells, batch.place)

        def batches() -> Iterator[Table]:
            for batch in self.batches(is_chosen):
                batch.columns = {name: values(batch, name) for name in types}
                yield batch

        return pa.schema(types), batches()
