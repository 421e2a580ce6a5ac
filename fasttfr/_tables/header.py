"""Finds the delimiter and the header in the first lines of a CSV file."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from typing import Any, NamedTuple

from .._errors import DatasetError
from .._messages import listed
from .._text import END_MARKS, tidy
from .numerals import BLANKS, is_number

HEAD_LINES = 100
AS_FRAME = "load the table as a frame, and pass that"

_DELIMITERS = "\t;,|"  # An earlier one is rarer within cells, so it wins a tie.
_DECLARED_DELIMITER = re.compile(r'"?sep=(.)"?[,;\t]*[\r\n]+')
_GAPS = re.compile(r"(?<=\S)[ \t]+(?=\S+\s*$)"), re.compile(r"(?<=\S)[ \t]+(?=\S)")
_YEAR = re.compile(r"(19|20)[0-9][0-9]")


class CsvLayout(NamedTuple):
    delimiter: str
    header: list[str]  # A file without a header has empty names.
    start: int  # the number of lines before the rows
    titles: int = 0  # the number of rows above the header
    gap: re.Pattern[str] | None = None  # matches the spaces between the two cells of "a.jpg 0"
    has_numbers: bool = False  # Some column has a name above numbers, so no row equals the header.


class _Row(NamedTuple):
    cells: list[str]
    end: int  # its last line, counted from 1
    before_blank: bool

    @property
    def is_lone(self) -> bool:
        return not any(self.cells[1:])


def rows_of(lines: Iterable[str], delimiter: str, strict: bool = True) -> Any:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _filled_rows(lines: list[str], delimiter: str) -> list[_Row]:
    reader, rows = rows_of(lines, delimiter, strict=False), list[_Row]()
    with suppress(csv.Error):  # Reading the rows reports it, with its line.
        for cells in reader:
            if any(cells := list(map(tidy, cells))):
                rows.append(_Row(cells, reader.line_num, False))
            elif rows:
                rows[-1] = rows[-1]._replace(before_blank=True)
    return rows


def _fit(rows: list[_Row], names: Collection[str]) -> tuple[int, ...]:
    """Ranks a delimiter by the rows that it gives."""
    divided = [row.cells for row in rows if len(row.cells) > 1]
    named = max((sum(cell in names for cell in cells) for cells in divided), default=0)
    widths = Counter(map(len, divided))
    return named, len(divided), *max(((n, width) for width, n in widths.items()), default=(0, 0))


def _has_names_above_numbers(rows: list[_Row]) -> bool:
    for place, name in enumerate(rows[0].cells):
        below = {row.cells[place] for row in rows[1:] if place < len(row.cells)} - BLANKS - {name}
        if below and not is_number(name) and all(map(is_number, below)):
            return True
    return False


def _is_title(row: _Row, following: _Row) -> bool:
    return row.is_lone or (row.before_blank and len(row.cells) < len(following.cells))


def _without_header(
    lines: list[str], delimiter: str, rows: list[_Row], is_id: Callable[[str], bool]
) -> CsvLayout | None:
    """Gives the layout of a file whose first row names an image, and None for any other."""
    first = rows[0].cells
    if is_id(first[0]) or any("." in cell and is_id(cell) for cell in first[1:]):
        return CsvLayout(delimiter, [""] * len(first), 0)
    for gap in _GAPS:
        id_, *label = gap.split(lines[rows[0].end - 1].strip(), 1)
        if label and is_id(tidy(id_)):
            return CsvLayout("\t", ["", ""], 0, gap=gap)
    return None


def _header_row(file: str, rows: list[_Row], delimiter: str) -> int | None:
    """The first row that is no title, or None if the file has one column and no delimiter."""
    top = next((n for n, row in enumerate(rows[:-1]) if not _is_title(row, rows[n + 1])), None)
    if top is None:
        return 0 if len(rows[0].cells) > 1 else None
    if top == 0 or _has_names_above_numbers(rows[top:]):
        return top
    above = rows[top - 1]
    if len(above.cells) == 1:
        is_ragged = top >= len(rows) - top or any(len(row.cells) == 1 for row in rows[top:])
        if delimiter == "|" or (is_ragged and not above.before_blank):
            return None
    if above.before_blank or len(above.cells) > 2 or (delimiter, len(above.cells)) == ("\t", 1):
        return top
    raise DatasetError(
        f"{file}, line {above.end}: {above.cells[0]!r} could be a title or a column's name; put a "
        f"blank line below a title, or {AS_FRAME}"
    )


def layout_of(
    file: str,
    lines: list[str],
    names: Collection[str],
    delimiter: str | None,
    is_id: Callable[[str], bool] | None,
) -> CsvLayout:
    """Works out a file's delimiter and header from its first lines.

    A row that holds some of the `names` is the header. A file that begins with an id has none.
    Otherwise the header is the first row that is no title.
    """
    lines = [line.rstrip(END_MARKS) for line in lines]
    if declared := _DECLARED_DELIMITER.fullmatch("".join(lines[:1])):
        lines[0], delimiter = "\n", declared[1]
    tried = {each: _filled_rows(lines, each) for each in delimiter or _DELIMITERS}
    best = max(tried, key=lambda each: _fit(tried[each], names))
    if not (rows := tried[best]):
        return CsvLayout(best, [], 0)
    # Of rows with equally many of the names, one with a lone cell loses, since it may be a title.
    ranks = [(sum(cell in names for cell in row.cells), not row.is_lone) for row in rows]
    if not ranks[0][0] and is_id and (layout := _without_header(lines, best, rows, is_id)):
        return layout
    top: int | None = ranks.index(max(ranks))
    if not max(ranks)[0] or (top and is_id is None and not _is_title(rows[0], rows[1])):
        top = _header_row(file, rows, best)
    if top is None or len(rows[top].cells) == 1:
        best = delimiter or ","
        rows, top = _filled_rows(lines, best), top or 0
    header, has_numbers = rows[top], _has_names_above_numbers(rows[top:])
    layout = CsvLayout(best, header.cells, header.end, top, has_numbers=has_numbers)
    if is_id is None and not any(cell in names for cell in header.cells):
        _check_is_header(file, rows[top:])
    return layout


def _are_headings(numbers: list[str]) -> bool:
    """Whether numbers can be column names: rising years, or pandas' 0, 1, 2."""
    are_years = all(map(_YEAR.fullmatch, numbers)) and sorted(set(numbers)) == numbers
    are_places = numbers == list(map(str, range(len(numbers))))
    return (are_years and len(numbers) > 1) or (are_places and len(numbers) > 2)


def _check_is_header(file: str, rows: list[_Row]) -> None:
    """Refuses a first row that looks like data or a comment."""
    names, below = rows[0].cells, [row.cells for row in rows[1:] if row.cells != rows[0].cells]
    numbers = list(filter(is_number, names))
    doubted = () if _has_names_above_numbers(rows) else below
    pairs = (pair for cells in doubted for pair in zip(names, cells, strict=False))
    if names[0].startswith("# "):
        doubt = "is like a comment"
    elif numbers and not _are_headings(numbers):
        doubt = f"holds numbers ({listed(numbers, 4)})"
    elif value := next((name for name, cell in pairs if name and name == cell), None):
        doubt = f"holds {value!r}, as a row below does"
    elif not any(names[-2:]) and any(any(cells[len(names) - 2 :]) for cells in below):
        doubt = "leaves its last columns without names"
    else:
        return
    raise DatasetError(
        f"{file}, line {rows[0].end}: this row {doubt}, so the table may have no header; add a "
        f"first line that names the columns, or {AS_FRAME}"
    )
