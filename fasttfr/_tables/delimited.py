"""The rules for CSV and TSV as people save them: the delimiter, the header, rows and quotes."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any, NamedTuple

from .._errors import DatasetError
from .._storage.location import Location
from .column import tidy
from .numerals import is_number

END_MARKS = "\x1a\0"  # which old programs put after the last row

_DELIMITERS = ",;\t|"
_HEAD_ROWS = 50
_DECLARED_DELIMITER = re.compile(r'"?sep=(.)"?[,;\t]*(?=[\r\n])')


class Layout(NamedTuple):
    delimiter: str
    top: int  # the number of rows above the header
    header: list[str]


def check_is_text(location: Location, data: bytes) -> None:
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b")):
        raise DatasetError(f"{location} is a spreadsheet or an archive; save it as CSV (UTF-8)")


def check_distinct(name: str, header: Sequence[str]) -> None:
    for key, count in Counter(filter(None, header)).items():
        if count > 1:
            advice = "rename one"
            if is_number(key):
                advice += ", or if it has no header, add a first line that names the columns"
            raise DatasetError(f"{name} has two columns named {key!r}; {advice}")


@contextmanager
def cells_up_to(size: int) -> Iterator[None]:
    """A mask in run-length code can pass the csv module's limit, which is process-wide."""
    limit = csv.field_size_limit(max(csv.field_size_limit(), size))
    try:
        yield
    finally:
        csv.field_size_limit(limit)


def rows_of(text: str | Iterable[str], delimiter: str, strict: bool = False) -> Any:
    lines = io.StringIO(text, newline="") if isinstance(text, str) else text
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _header(text: str, delimiter: str, wanted: list[str]) -> tuple[tuple[int, ...], int]:
    """How well the delimiter fits, and the number of rows above the header."""
    try:
        head = [
            [tidy(cell) for cell in row] for row in islice(rows_of(text, delimiter), _HEAD_ROWS)
        ]
    except csv.Error:
        return (0, 0, 0, 0), 0
    filled = [sum(map(bool, row)) for row in head]
    names = [sum(map(set(row).__contains__, wanted)) for row in head]
    if any(names):
        # A title may be one of the names, but it does not fill a row.
        top = max(range(len(head)), key=lambda row: (names[row], filled[row] > 1, -row))
    else:
        counts = sorted(filter(None, filled)) or [1]
        usual = counts[len(counts) // 2]
        # pandas writes its index under an empty name.
        named = (
            n + (n > 0 and not row[0] and all(row[1:])) for row, n in zip(head, filled, strict=True)
        )
        top = next((row for row, count in enumerate(named) if count >= usual), 0)
    width = len(head[top]) if head else 0
    regular = sum(len(row) == width for row in head[top:]) if width > 1 else 0
    fitting = sum(1 < len(row) <= width for row in head[top:])  # a short row ends in blanks
    return (max(names, default=0) * (width > 1), fitting, regular, width), top


def misquoted(name: str, line: int, problem: object, delimiter: str) -> DatasetError:
    return DatasetError(
        f"{name}, line {line}: {problem}; put quotes around each cell that holds {delimiter!r}, "
        "and double the quotes inside it"
    )


def check_quotes(name: str, text: str | Iterable[str], delimiter: str, odd: bool) -> None:
    """An open quote swallows the rows after it. `odd` tells of the number of quotes."""
    reader = rows_of(text, delimiter, strict=True)
    while True:
        line = reader.line_num + 1
        try:
            if next(reader, None) is None:
                return
        except csv.Error:
            if odd or reader.line_num > line:
                raise misquoted(name, line, "a quote is not closed", delimiter) from None


def without_declaration(text: str) -> tuple[str, str | None]:
    """Blanks Excel's first line `sep=;`, and gives the delimiter that it names."""
    declared = _DECLARED_DELIMITER.match(text)
    return (text[declared.end() :], declared[1]) if declared else (text, None)


def layout_of(text: str, wanted: list[str], delimiter: str | None = None) -> Layout:
    """From the start of a file. `wanted` are columns that it must have."""
    text, declared = without_declaration(text)
    fits = {each: _header(text, each, wanted) for each in declared or delimiter or _DELIMITERS}
    delimiter = max(fits, key=lambda each: fits[each][0])
    top = fits[delimiter][1]
    header: list[str] = next(islice(rows_of(text, delimiter), top, None), [])
    return Layout(delimiter, top, list(map(tidy, header)))


def fitted(row: list[str], width: int) -> list[str]:
    """A short row ends in blanks, and only blanks may follow the last column."""
    if "".join(row[width:]).strip():
        raise csv.Error(f"{len(row)} cells under {width} column names")
    return (row + [""] * width)[:width]
