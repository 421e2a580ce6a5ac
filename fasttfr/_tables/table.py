"""Reads a table of labels: CSV and TSV as people save them, Parquet or a data frame."""

from __future__ import annotations

import codecs
import csv
import json
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from .._errors import DatasetError
from .._options import unknown_column
from .._storage.location import Location
from .cells import inferred_values
from .column import Column, text_of, tidy
from .delimited import (
    END_MARKS,
    cells_up_to,
    check_distinct,
    check_is_text,
    check_quotes,
    fitted,
    layout_of,
    misquoted,
    rows_of,
    without_declaration,
)
from .frames import NamedColumns, frame_columns, parquet_columns


@dataclass
class Table:
    """With a `delimiter`, cells are text; without, Python values with None for blanks."""

    name: str
    columns: dict[str, Sequence[Any]]
    lines: Sequence[int]  # where each row is, for messages
    delimiter: str = ""

    def place(self, row: int) -> str:
        return f"{self.name}, {'line' if self.delimiter else 'row'} {self.lines[row]}"

    def column(self, name: str) -> str:
        """The column's own name."""
        if tidy(name) not in self.columns:
            is_declared = ":" in name and tidy(name.rpartition(":")[0]) in self.columns
            hint = " (a type is int64, float32 or string, with [] for a list)" * is_declared
            raise DatasetError(unknown_column(self.name, name, self.columns, hint))
        return tidy(name)

    def cells(self, name: str) -> Column:
        name = self.column(name)
        return Column(name, self.columns[name], self.delimiter, self.place)

    def texts(self, name: str) -> Sequence[str]:
        """The cells as ids or names, without the spaces around them."""
        cells = self.columns[self.column(name)]
        return cells if self.delimiter else list(map(text_of, cells))

    def values(self, name: str) -> list[Any]:
        """The cells as they are stored where no type is declared. A frame has its own types."""
        column = self.cells(name)
        return inferred_values(column) if self.delimiter else list(column.cells)


def decoded_text(place: str, data: bytes, advice: str, is_whole: bool = True) -> str:
    """UTF-8, -16 or -32, with or without a byte order mark."""
    try:
        return codecs.getincrementaldecoder(json.detect_encoding(data))().decode(data, is_whole)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise DatasetError(
            f"{place}, line {line}: the text is not UTF-8 or UTF-16; {advice}"
        ) from None


def load_table(source: Any, wanted: Sequence[str]) -> Table:
    """From a location or a frame. `wanted` are columns that it must have, which tell the header
    from a title."""
    if not isinstance(source, Location):
        return table_of_columns("the table", frame_columns(source))
    location = source
    with location.open() as file:
        data = file.read()
    if data.startswith(b"PAR1"):
        return table_of_columns(str(location), parquet_columns(str(location), data))
    check_is_text(location, data)
    text = decoded_text(str(location), data, "save it as CSV (UTF-8)")
    with cells_up_to(len(text)):
        return _from_text(str(location), text, [tidy(name) for name in wanted])


def table_of_columns(name: str, named: NamedColumns) -> Table:
    if not named or not named[0][1]:
        raise DatasetError(f"{name} has no rows; check what made it")
    header, columns = [tidy(str(key)) for key, _ in named], [cells for _, cells in named]
    return Table(name, _by_name(name, header, columns), range(len(columns[0])))


def _by_name(
    name: str, header: list[str], columns: Sequence[Sequence[Any]]
) -> dict[str, Sequence[Any]]:
    check_distinct(name, header)
    # pandas writes its index, which often holds the ids, under an empty name.
    return {key: cells for key, cells in zip(header, columns, strict=True) if key or any(cells)}


def _from_text(name: str, text: str, wanted: list[str]) -> Table:
    text = unicodedata.normalize("NFC", text.rstrip(END_MARKS))
    delimiter, top, header = layout_of(text, wanted)
    text = without_declaration(text)[0]
    reader, other_rows = rows_of(text, delimiter), top + 1
    rows: list[list[str]] = []
    lines = []
    try:
        for row in islice(reader, top + 1, None):
            if len(row) != len(header):
                row = fitted(row, len(header))
            if "".join(row).strip() and row != header:
                rows.append(row)
                lines.append(reader.line_num)
            else:
                other_rows += 1
    except csv.Error as error:
        raise misquoted(name, reader.line_num, error, delimiter) from None
    has_multi_line_cells, odd = reader.line_num > other_rows + len(rows), text.count('"') % 2 == 1
    if has_multi_line_cells or odd:
        check_quotes(name, text, delimiter, odd)
    if not rows:
        raise DatasetError(
            f"{name} has no rows; it needs a line of column names, then a line for each image"
        )
    columns = [list(map(str.strip, cells)) for cells in zip(*rows, strict=True)]
    return Table(name, _by_name(name, header, columns), lines, delimiter)
