"""Reads CSV and TSV files as people save them."""

from __future__ import annotations

import csv
import re
import unicodedata
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain, islice, tee
from typing import Any

from .._dataset.schema import Specs
from .._errors import DatasetError
from .._messages import counted, listed, warn
from .._text import END_MARKS, not_text, tidy
from .cells import Column, InferredCells
from .declared import DeclaredCells
from .files import TableFile
from .header import AS_FRAME, HEAD_LINES, layout_of, rows_of
from .table import Chooser, Table, TableReader, check_distinct, on_lines

_BATCH_LETTERS, _FIRST_ROWS = 1 << 20, 16
_MOST_ROWS = 512  # Each row is a list, and more of them at once set off the garbage collector.
_LONGEST_CELL = 1 << 28
_NOT_TEXT = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b")
_TOTAL = re.compile(r"(grand )?totals?:?", re.IGNORECASE)
_AS_UTF_8 = f"save it as CSV (UTF-8), or {AS_FRAME}"


@contextmanager
def _long_cells() -> Iterator[None]:
    """Lifts the csv module's process-wide limit on cells, which a run-length mask can pass."""
    limit = csv.field_size_limit(_LONGEST_CELL)
    try:
        yield
    finally:
        csv.field_size_limit(limit)


def _tidied(cells: list[str]) -> list[str]:
    is_composed = unicodedata.is_normalized("NFC", "\n".join(cells))
    return list(map(str.strip if is_composed else tidy, cells))


class _CsvFile:
    """With `is_id`, only rows that name an image are used, so notes and totals are not refused."""

    def __init__(
        self, file: TableFile, names: Collection[str], is_id: Callable[[str], bool] | None
    ) -> None:
        self.file, self._has_ids = file, is_id is not None
        if file.head.startswith(_NOT_TEXT):
            raise DatasetError(f"{file} is a spreadsheet or an archive; save it as CSV (UTF-8)")
        lines: list[str] = []
        try:
            with file.text() as text:
                lines.extend(islice(text, HEAD_LINES))
        except UnicodeDecodeError as error:
            raise not_text(file, error, _AS_UTF_8, len(lines)) from None
        with _long_cells():
            delimiter = "\t" if file.ending == "tsv" else None
            self.layout = layout_of(str(file), lines, names, delimiter, is_id)
        self.names = [name or f"column_{n}" for n, name in enumerate(self.layout.header, 1)]
        check_distinct(str(file), self.names)
        self._may_be_notes = is_id is None and len(self.names) > 1

    def _refusal(self, line: int, problem: str, advice: str = "") -> DatasetError:
        advice = advice or (
            f"put quotes around each cell that holds a quote or {self.layout.delimiter!r}, and "
            "double the quotes inside it"
        )
        return DatasetError(f"{self.file}, line {line}: {problem}; {advice}, or {AS_FRAME}")

    def _misquoted_row(self, lines: list[str], number: int, error: csv.Error) -> list[str]:
        """Reads a row that `csv` refused: spaces may follow a quote, and in TSV one may be text."""
        delimiter = self.layout.delimiter
        if "field limit" in str(error):
            raise self._refusal(number, f"a cell has over {_LONGEST_CELL:,} letters") from None
        trimmed = re.sub(rf'" +(?=[{re.escape(delimiter)}\r\n]|$)', '"', "".join(lines))
        try:
            return list(next(rows_of([trimmed], delimiter)))
        except csv.Error:
            if delimiter == "\t" and len(lines) == 1:
                return lines[0].rstrip("\r\n").split("\t")
        is_open = len(lines) > 1 or lines[0].count('"') % 2
        raise self._refusal(number, "a quote is not closed" if is_open else str(error)) from None

    def _fitted(self, row: list[str], number: int, is_ended: bool) -> list[str]:
        """Pads a short row with blanks, or cuts the blanks off a long one. Raises for others."""
        width = len(self.names)
        problem = f"{counted(len(row), 'cell')} under {counted(width, 'column name')}"
        if "".join(row[width:]).strip():
            raise self._refusal(number, problem)
        if len(row) < width and not is_ended:
            advice = "check that the file is whole, and end its last line"
            raise self._refusal(number, f"the file ends after {problem}", advice)
        if len(row) == 1 and self._may_be_notes:
            raise self._refusal(number, problem, "delete a note, or give a row all its cells")
        return (row + [""] * width)[:width]

    def _one_by_one(self, lines: list[str], before: int) -> tuple[list[list[str]], list[int]]:
        """The slow path, for a batch with odd lines. Gives the rows, and each one's last line."""
        lines[-1] = lines[-1].rstrip(END_MARKS)
        reader, header = rows_of(lines, self.layout.delimiter), self.layout.header
        rows, numbers = [], []
        while (start := reader.line_num) < len(lines):
            try:
                row = next(reader)
            except csv.Error as error:
                row = self._misquoted_row(lines[start : reader.line_num], before + start + 1, error)
            number = before + reader.line_num
            if not "".join(row).strip():
                continue
            if len(row) != len(header):
                row = self._fitted(row, number, lines[reader.line_num - 1].endswith(("\r", "\n")))
            if len(header) > 1 and row == header:
                if self._has_ids or self.layout.has_numbers:
                    continue
                raise self._refusal(number, "this row equals the header", "delete it")
            rows.append(row)
            numbers.append(number)
        return rows, numbers

    def _rows(self) -> Iterator[tuple[list[list[str]], Sequence[int]]]:
        layout, count = self.layout, _FIRST_ROWS
        with self.file.text() as text:
            lines: Iterator[str] = islice(text, layout.start, None)
            if layout.gap:
                lines = map(partial(layout.gap.sub, "\t", count=1), lines)
            lines, copies = tee(lines)
            reader = rows_of(lines, layout.delimiter)
            while True:
                done, rows = reader.line_num, list[list[str]]()
                with _long_cells():
                    while True:
                        try:
                            rows.extend(islice(reader, count - len(rows)))
                            break
                        except csv.Error:
                            rows.append([])  # which sends the batch to `_one_by_one`
                        except UnicodeDecodeError as error:
                            before = layout.start + reader.line_num
                            raise not_text(self.file, error, _AS_UTF_8, before) from None
                    if not (raw := list(islice(copies, reader.line_num - done))):
                        return
                    before = layout.start + done
                    numbers: Sequence[int] = range(before + 1, before + 1 + len(rows))
                    if (
                        len(raw) > len(rows)
                        or raw[-1][-1] in END_MARKS
                        or not self._are_plain(rows)
                    ):
                        rows, numbers = self._one_by_one(raw, before)
                yield rows, numbers
                count = min(count * _BATCH_LETTERS // sum(map(len, raw)) + 1, _MOST_ROWS)

    def _are_plain(self, rows: list[list[str]]) -> bool:
        header = self.layout.header
        return set(map(len, rows)) == {len(header)} and all(map(any, rows)) and header not in rows

    def batches(self, is_chosen: Chooser) -> Iterator[Table]:
        """Yields the chosen columns, whose cells still have any spaces at their ends."""
        chosen = {name: place for place, name in enumerate(self.names) if is_chosen(name)}
        shared = {key: cell for key, cell in self.file.partitions.items() if is_chosen(key)}
        rows: list[list[str]] = []
        for batch in self._rows():
            if not batch[0]:
                continue
            is_first, (rows, numbers) = not rows, batch
            if is_first and self._may_be_notes and set(map(str.strip, rows[0])) <= {"-", ""}:
                raise self._refusal(numbers[0], "this row could be units or blanks", "delete it")
            cells = list(chain.from_iterable(rows))
            columns = {name: cells[place :: len(self.names)] for name, place in chosen.items()}
            columns |= {
                key: [cell] * len(rows) for key, cell in shared.items() if key not in chosen
            }
            yield Table(str(self.file), columns, len(rows), on_lines(self.file, numbers))
        if rows and self._may_be_notes and self.layout.has_numbers:
            *others, last = (row[0].strip() for row in rows)
            if _TOTAL.fullmatch(last) and last not in others:
                raise self._refusal(numbers[-1], "this row could be the others' sum", "delete it")


class CsvReader(TableReader):
    """`names` are columns that the call uses, and `is_id` tells whether a cell names an image."""

    def __init__(
        self, files: list[TableFile], names: Collection[str], is_id: Callable[[str], bool] | None
    ) -> None:
        self.name = str(files[0])
        opened = (_CsvFile(file, names, is_id) for file in files)
        self._files = [each for each in opened if each.names]  # Spark writes empty files too.
        if not self._files:
            raise DatasetError(
                f"{self.name} has no rows; it needs a line of column names, then the rows"
            )
        first = self._files[0]
        for each in self._files:
            if odd := (set(each.layout.header) ^ set(first.layout.header)) - {""}:
                raise DatasetError(
                    f"{each.file} and {first.file} differ in the columns {listed(sorted(odd))}; "
                    "give every file a first row with the same names"
                )
        self.delimiter = min(each.layout.delimiter for each in self._files)
        self.has_header = any(first.layout.header)
        if self.has_header:
            own = {name for each in self._files for name in each.names}
            self.unnamed = own.difference(first.layout.header)

    def names(self) -> list[str]:
        own = (name for each in self._files for name in each.names)
        partitions = (key for each in self._files for key in each.file.partitions)
        return list(dict.fromkeys(chain(own, partitions)))

    def _batches(self, is_chosen: Chooser, exact: Collection[str] = ()) -> Iterator[Table]:
        """Yields all the files' batches, with tidied cells except in the `exact` columns."""
        names = list(filter(is_chosen, self.names()))
        for each in self._files:
            for batch in each.batches(is_chosen):
                for name in names:
                    cells = batch.columns.get(name) or [""] * batch.size
                    batch.columns[name] = cells if name in exact else _tidied(cells)
                batch.delimiter = self.delimiter
                yield batch

    def batches(self, is_chosen: Chooser) -> Iterator[Table]:
        return self._batches(is_chosen)

    def typed(self, is_chosen: Chooser, specs: Specs) -> tuple[Any, Iterator[Table]]:
        import pyarrow as pa

        for each in self._files:
            if each.layout.titles:
                warn(
                    f"{each.file}: the column names are taken from line {each.layout.start}, and "
                    f"{counted(each.layout.titles, 'row is', 'rows are')} above it left out"
                )
        names = list(filter(is_chosen, self.names()))
        declared = {name: DeclaredCells(specs[name]) for name in names if name in specs}
        inferred = {name: InferredCells() for name in names if name not in specs}
        exact = {name for name, cells in declared.items() if cells.is_one_text}
        readers: dict[str, DeclaredCells | InferredCells] = {**declared, **inferred}

        def column(batch: Table, name: str) -> Column:
            return Column(name, batch.columns[name], self.delimiter, batch.place, "schema")

        for batch in self._batches(lambda name: name in readers and name not in exact):
            for name in batch.columns:
                readers[name].look(column(batch, name))
        kinds = {name: cells.kind for name, cells in inferred.items()}
        for name, cells in inferred.items():
            cells.warn_of_units()
            if kinds[name] is None and name in self.unnamed:  # The rows end in a delimiter.
                names.remove(name)

        def batches() -> Iterator[Table]:
            for batch in self._batches(set(names).__contains__, exact):
                batch.columns = {name: readers[name].read(column(batch, name)) for name in names}
                yield batch

        types: dict[type | None, Any]
        types = {None: pa.null(), int: pa.int64(), float: pa.float64(), str: pa.string()}
        return pa.schema({name: types[kinds.get(name)] for name in names}), batches()
