"""Splits a CSV or TSV file into batches of cells. pyarrow parses all but the irregular rows."""

from __future__ import annotations

import csv
import json
import re
from collections import deque
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ..._errors import DatasetError
from ..._options import counted, warn
from ..delimited import (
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
from ..table import decoded_text
from .files import TableFile

_BLOCK_SIZE, _LARGEST_BLOCK = 1 << 20, 1 << 30
_QUOTED_AFTER_SPACE = r'(?s)^ +"((?:[^"]|"")*)"\s*$'


def _unquoted(cells: Any) -> Any:
    """pyarrow takes a quote after a space for part of the cell."""
    quoted = pc.match_substring_regex(cells, _QUOTED_AFTER_SPACE)
    if not pc.any(quoted).as_py():
        return cells
    inside = pc.replace_substring_regex(cells, _QUOTED_AFTER_SPACE, r"\1")
    return pc.if_else(quoted, pc.replace_substring(inside, '""', '"'), cells)


class CsvFile:
    """A column without a name is called by its place in `names`, as in column_1."""

    def __init__(self, file: TableFile) -> None:
        self.file, self._block_size = file, _BLOCK_SIZE
        head = file.head(_BLOCK_SIZE)
        check_is_text(file.location, head)
        self._encoding = json.detect_encoding(head).removesuffix("-sig")
        text = decoded_text(str(file), head, "save it as CSV (UTF-8)", len(head) < _BLOCK_SIZE)
        with cells_up_to(len(text)):
            layout = layout_of(text.rstrip(END_MARKS), [], "\t" if file.ending == "tsv" else None)
            above = islice(rows_of(without_declaration(text)[0], layout.delimiter), layout.top)
            titles = sum(any(map(str.strip, row)) for row in above)
        self.delimiter, self._top, self.header = layout
        self.names = [name or f"column_{n}" for n, name in enumerate(self.header, 1)]
        check_distinct(str(file), self.names)
        self._quotes_checked = False
        if titles:
            titles_text = counted(titles, "row is", "rows are")
            warn(
                f"{file}: the column names are taken from row {self._top + 1}, and {titles_text} "
                "above it left out; if that is wrong, put a name for each column in the first row"
            )

    def _check_quotes(self) -> None:
        if self._quotes_checked:
            return
        self._quotes_checked = True
        with self.file.text() as text:
            quotes = sum(piece.count('"') for piece in iter(partial(text.read, _BLOCK_SIZE), ""))
        with self.file.text() as text, cells_up_to(_LARGEST_BLOCK):
            check_quotes(str(self.file), text, self.delimiter, quotes % 2 == 1)

    def _parsed(self, irregular: deque[Any]) -> Iterator[list[Any]]:
        def put_aside(row: Any) -> str:
            irregular.append(row)
            return "skip"

        reading = pyarrow.csv.ReadOptions(
            use_threads=False,  # or the irregular rows would have no numbers
            block_size=self._block_size,
            column_names=self.names,
            encoding=self._encoding,
        )
        parsing = pyarrow.csv.ParseOptions(
            delimiter=self.delimiter,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=put_aside,
        )
        as_text = pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(self.names, pa.string()))
        with self.file.open() as stream:
            for batch in pyarrow.csv.open_csv(stream, reading, parsing, as_text):
                yield list(map(_unquoted, batch.columns))
        yield [pa.array([], pa.string())] * len(self.names)  # for the last irregular rows

    def _cells_of(self, row: Any, line: int) -> list[str]:
        if row.number <= self._top:
            return [""] * len(self.names)
        try:
            with cells_up_to(len(row.text)):
                cells: list[str] = next(rows_of(row.text.rstrip(END_MARKS), self.delimiter), [])
            return fitted(cells, len(self.names))
        except csv.Error as error:
            self._check_quotes()
            raise misquoted(str(self.file), line, error, self.delimiter) from None

    def _all_rows(self) -> Iterator[tuple[list[Any], Any, Any]]:
        """Batches of columns, with each row's number and its last line, both from 1."""
        irregular: deque[Any] = deque()
        done = breaks = 0
        for columns in self._parsed(irregular):
            count, places, rows = len(columns[0]), [], list[list[str]]()
            while irregular and irregular[0].number <= done + count + len(rows) + 1:
                row = irregular.popleft()
                places.append(row.number - done - 1 - len(rows))
                rows.append(self._cells_of(row, row.number + breaks))
            if rows:
                order = np.insert(np.arange(count), places, count + np.arange(len(rows)))
                more = (pa.array(cells, pa.string()) for cells in zip(*rows, strict=True))
                pairs = zip(columns, more, strict=True)
                columns = [pa.concat_arrays(pair).take(order) for pair in pairs]
            numbers = done + 1 + np.arange(count + len(rows))
            inside = sum(pc.count_substring_regex(c, "\r\n?|\n").to_numpy() for c in columns)
            if np.any(inside):
                self._check_quotes()
            yield columns, numbers, numbers + breaks + np.cumsum(inside)
            done, breaks = done + len(numbers), breaks + int(np.sum(inside))

    def _data_rows(self, after: int) -> Iterator[tuple[list[Any], Any, Any]]:
        for columns, numbers, lines in self._all_rows():
            blank, repeated = np.ones((2, len(numbers)), np.bool_)
            for cells, name in zip(columns, self.header, strict=True):
                if blank.any() or repeated.any():
                    blank &= pc.equal(pc.utf8_trim_whitespace(cells), "").to_numpy(False)
                    repeated &= pc.equal(pc.utf8_ltrim(cells, " "), name).to_numpy(False)
            kept = ~(blank | repeated) & (numbers > after)
            if kept.any():
                yield [cells.filter(kept) for cells in columns], numbers[kept], lines[kept]

    def batches(self) -> Iterator[tuple[dict[str, Any], Any]]:
        """Columns of text, and each row's line. Blank rows and repeated headers are left out."""
        after = self._top + 1
        while True:
            try:
                for columns, numbers, lines in self._data_rows(after):
                    after = int(numbers[-1])
                    yield dict(zip(self.names, columns, strict=True)), lines
                return
            except OSError as error:
                raise self.file.explained(error) from None
            except (pa.ArrowInvalid, UnicodeError) as error:
                is_long_row = re.search("straddl|Empty CSV file or block", str(error))
                if not is_long_row or self._block_size >= _LARGEST_BLOCK:
                    raise DatasetError(
                        f"{self.file} cannot be read ({error}); save it as CSV (UTF-8)"
                    ) from None
            self._check_quotes()
            self._block_size *= 8
