"""Reads CSV and TSV files as one table: first for the columns' types, then for their values."""

from __future__ import annotations

from collections.abc import Iterator

import pyarrow as pa

from ..._errors import DatasetError
from ..._options import listed, warn
from ..numerals import is_number
from .csv_rows import CsvFile
from .files import TableFile
from .rows import Request, Rows, TableStream, on_lines
from .text_columns import text_column


def _opened(files: list[TableFile]) -> list[CsvFile]:
    """Spark writes an empty file for a task without rows."""
    opened = [each for each in map(CsvFile, files) if any(each.header)]
    if not opened:
        raise DatasetError(
            f"{files[0]} has no rows; it needs a line of column names, then a line a record"
        )
    first = opened[0]
    for each in opened:
        if odd := set(filter(None, each.header)) ^ set(filter(None, first.header)):
            raise DatasetError(
                f"{each.file} and {first.file} differ in the columns {listed(sorted(odd))}; give "
                "every file a first row with the same names"
            )
    if numbers := list(filter(is_number, first.header)):
        warn(
            f"{first.file} has numbers as column names ({listed(numbers)}); if that row is data, "
            "put a row of names above it"
        )
    return opened


def csv_table(files: list[TableFile], request: Request) -> TableStream:
    opened = _opened(files)
    names = list(dict.fromkeys(name for each in opened for name in each.names))
    columns = {
        name: text_column(name, request.specs.get(name))
        for name in request.chosen(str(files[0]), names)
    }
    unsettled = list(columns)
    while unsettled:
        for each in opened:
            for cells, lines in each.batches():
                for name in filter(cells.__contains__, unsettled):
                    columns[name].look(cells[name], each.delimiter, on_lines(each.file, lines))
        unsettled = [name for name in unsettled if columns[name].unsettled]
        for name in unsettled:
            columns[name].unsettled = False
    for name, column in list(columns.items()):
        column.warn_of_doubts()
        is_given = name in opened[0].header or name in request.specs or request.columns
        if not is_given and pa.types.is_null(column.type):  # a delimiter at the ends of the rows
            del columns[name]

    def batches() -> Iterator[Rows]:
        for each in opened:
            for cells, lines in each.batches():
                place, blanks = on_lines(each.file, lines), pa.repeat("", len(lines))
                values = {
                    name: column.read(cells.get(name, blanks), each.delimiter, place)
                    for name, column in columns.items()
                }
                yield Rows(values, len(lines), place, each.file)

    return TableStream(pa.schema({name: each.type for name, each in columns.items()}), batches())
