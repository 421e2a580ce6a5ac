"""Reads a table of labels: CSV and TSV as people save them, Parquet or a data frame."""

from __future__ import annotations

import csv
import io
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from .._errors import DatasetError
from .._messages import Message
from .._options import listed, suggestion
from .._storage.location import Location
from .cells import inferred_values
from .column import Column, text_of, tidy
from .frames import NamedColumns, frame_columns, parquet_columns

_DELIMITERS = ",;\t|"
_HEAD_ROWS = 50
_DECLARED_DELIMITER = re.compile(r'"?sep=(.)"?[,;\t]*(?=[\r\n])')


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
            hint = suggestion(name, self.columns)
            if ":" in name and tidy(name.rpartition(":")[0]) in self.columns:
                hint = " (a type is int64, float32 or string, with [] for a list)"
            raise DatasetError(
                Message(
                    "unknown_column",
                    "{table} has no column {name!r}{hint}; it has {columns}",
                    table=self.name,
                    name=name,
                    hint=hint,
                    columns=listed(self.columns, 20),
                )
            )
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


def decoded_text(place: str, data: bytes, advice: str) -> str:
    """UTF-8, -16 or -32, with or without a byte order mark."""
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        template = "{place}, line {line}: the text is not UTF-8 or UTF-16; {advice}"
        line = data.count(b"\n", 0, error.start) + 1
        raise DatasetError(
            Message("not_unicode", template, place=place, line=line, advice=advice)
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
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b")):
        raise DatasetError(
            Message(
                "not_text",
                "{location} is a spreadsheet or an archive; save it as CSV (UTF-8)",
                location=location,
            )
        )
    text = decoded_text(str(location), data, "save it as CSV (UTF-8)")
    # A mask in run-length code can pass the csv module's limit, which is process-wide.
    limit = csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    try:
        return _from_text(str(location), text, [tidy(name) for name in wanted])
    finally:
        csv.field_size_limit(limit)


def table_of_columns(name: str, named: NamedColumns) -> Table:
    if not named or not named[0][1]:
        raise DatasetError(
            Message("empty_table", "{name} has no rows; check what made it", name=name)
        )
    header, columns = [tidy(str(key)) for key, _ in named], [cells for _, cells in named]
    return Table(name, _by_name(name, header, columns), range(len(columns[0])))


def _by_name(
    name: str, header: list[str], columns: Sequence[Sequence[Any]]
) -> dict[str, Sequence[Any]]:
    for key, count in Counter(filter(None, header)).items():
        if count > 1:
            raise DatasetError(
                Message(
                    "repeated_column",
                    "{name} has two columns named {key!r}; rename one",
                    name=name,
                    key=key,
                )
            )
    # pandas writes its index, which often holds the ids, under an empty name.
    return {key: cells for key, cells in zip(header, columns, strict=True) if key or any(cells)}


def _rows(text: str, delimiter: str, strict: bool = False) -> Any:
    return csv.reader(
        io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=strict
    )


def _header(text: str, delimiter: str, wanted: list[str]) -> tuple[tuple[int, ...], int]:
    """How well the delimiter fits, and the number of rows above the header."""
    try:
        head = [[tidy(cell) for cell in row] for row in islice(_rows(text, delimiter), _HEAD_ROWS)]
    except csv.Error:
        return (0, 0, 0), 0
    filled = [sum(map(bool, row)) for row in head]
    names = [sum(map(set(row).__contains__, wanted)) for row in head]
    if any(names):
        # A title may be one of the names, but it does not fill a row.
        top = max(range(len(head)), key=lambda row: (names[row], filled[row] > 1, -row))
    else:
        counts = sorted(filter(None, filled)) or [1]
        usual = counts[len(counts) // 2]
        top = next((row for row, count in enumerate(filled) if count >= usual), 0)
    width = len(head[top]) if head else 0
    regular = sum(len(row) == width for row in head[top:]) if width > 1 else 0
    return (max(names, default=0) * (width > 1), regular, width), top


def _misquoted(name: str, line: int, problem: object, delimiter: str) -> DatasetError:
    return DatasetError(
        Message(
            "misquoted",
            "{name}, line {line}: {problem}; put quotes around each cell that holds {delimiter!r}, "
            "and double the quotes inside it",
            name=name,
            line=line,
            problem=str(problem),
            delimiter=delimiter,
        )
    )


def _check_quotes(name: str, text: str, delimiter: str) -> None:
    """An open quote swallows the rows after it."""
    reader, odd = _rows(text, delimiter, strict=True), text.count('"') % 2
    while True:
        line = reader.line_num + 1
        try:
            if next(reader, None) is None:
                return
        except csv.Error:
            if odd or reader.line_num > line:
                raise _misquoted(name, line, "a quote is not closed", delimiter) from None


def _from_text(name: str, text: str, wanted: list[str]) -> Table:
    text, delimiters = text.rstrip("\x1a\0"), _DELIMITERS
    if declared := _DECLARED_DELIMITER.match(text):
        text, delimiters = text[declared.end() :], declared[1]
    text = unicodedata.normalize("NFC", text)
    fits = {delimiter: _header(text, delimiter, wanted) for delimiter in delimiters}
    delimiter = max(fits, key=lambda each: fits[each][0])
    reader, other_rows = _rows(text, delimiter), fits[delimiter][1] + 1
    rows: list[list[str]] = []
    lines = []
    try:
        header = [tidy(cell) for cell in next(islice(reader, fits[delimiter][1], None), [])]
        for row in reader:
            if len(row) != len(header):
                if "".join(row[len(header) :]).strip():
                    raise csv.Error(f"{len(row)} cells under {len(header)} column names")
                row = (row + [""] * len(header))[: len(header)]
            if "".join(row).strip() and row != header:
                rows.append(row)
                lines.append(reader.line_num)
            else:
                other_rows += 1
    except csv.Error as error:
        raise _misquoted(name, reader.line_num, error, delimiter) from None
    has_multi_line_cells = reader.line_num > other_rows + len(rows)
    if has_multi_line_cells or text.count('"') % 2:
        _check_quotes(name, text, delimiter)
    if not rows:
        raise DatasetError(
            Message(
                "empty_table",
                "{name} has no rows; it needs a line of column names, then a line for each image",
                name=name,
            )
        )
    columns = [list(map(str.strip, cells)) for cells in zip(*rows, strict=True)]
    return Table(name, _by_name(name, header, columns), lines, delimiter)
