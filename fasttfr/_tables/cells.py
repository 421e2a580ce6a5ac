"""Gives a column of text one type, and refuses a column that has two readings."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from .._declarations import declare_list, declare_one
from .._errors import DatasetError
from .._messages import warn
from .lists import parse_numbers
from .numerals import BLANKS, INTEGER, NARROW, decimal_marks, either_mark, is_number, plain

Place = Callable[[int], str]

_TO_SHAPE = str.maketrans("0123456789\1", "11111111110")
_LEADING_ZERO = re.compile(r"[+-]?0[0-9]+")
_PLAIN = re.compile(r"[+-]?[0-9]*\.?[0-9A-Za-z+-]*")  # The text is known to be a number.
_FRACTIONS = {mark: re.compile(rf"[{mark}][0-9]*[1-9]") for mark in ".,"}
_CURRENCY = "[$\u00a3\u00a5\u20a0-\u20bf]"
_AMOUNT = r"[+-]?[0-9](?:[0-9.,\s]*[0-9])?"
_WITH_UNIT = re.compile(
    rf"[+-]?({_CURRENCY})\s?{_AMOUNT}|{_AMOUNT}(\s?(?:{_CURRENCY}|%|\u00b0[CF]?)|\s[^\W\d]{{1,3}})"
)
_FEW_WORDS = 5
_INT64_DIGITS, _FLOAT64_DIGITS = 18, 15  # So many digits always fit.


class Column(NamedTuple):
    """With a `delimiter`, cells are CSV text. Without, they are Python values, or None if blank."""

    name: str
    cells: Sequence[Any]
    delimiter: str
    row_place: Place
    option: str = "columns"  # the argument that messages name for declaring a type, if any

    def place(self, row: int) -> str:
        return f"{self.row_place(row)}, column {self.name!r}"

    def take(self, rows: Sequence[int]) -> Column:
        cells = list(map(self.cells.__getitem__, rows))
        return self._replace(cells=cells, row_place=lambda row: self.row_place(rows[row]))


class Shapes:
    """Counts a column's cells by shape: the text with every digit but a leading 0 turned into 1.

    The rules for numbers give a shape and its cells the same answer, and a column of numbers has
    few shapes. So the rules look at shapes, and a column of any length needs little memory.
    """

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self._firsts: dict[str, tuple[str, Place, int]] = {}
        self._name = self._option = ""

    def add(self, column: Column) -> str:
        """Returns the cells as one text, with a NUL before each."""
        self._name, self._option, cells = column.name, column.option, column.cells
        joined = "\0" + "\0".join(cells)
        if joined.count("\0") > len(cells) or "\1" in joined:
            joined = "".join("\0" + re.sub("[\0\1]", "?", cell) for cell in cells)
        if not joined.isascii():
            joined = joined.translate(NARROW).replace("\u2212", "-")
        marked = joined.replace("\0" + "0", "\0\1").replace("-0", "-\1").replace("+0", "+\1")
        shapes, known = marked.translate(_TO_SHAPE).split("\0")[1:], len(self.counts)
        self.counts.update(shapes)
        if len(self.counts) > known:
            rows = dict(zip(reversed(shapes), reversed(range(len(shapes))), strict=True))
            for shape in rows.keys() - self._firsts.keys():
                self._firsts[shape] = cells[rows[shape]], column.row_place, rows[shape]
        return joined

    def text(self, shape: str) -> str:
        return self._firsts[shape][0]

    def cell(self, shape: str) -> str:
        """Names the first cell of this shape, to begin a message."""
        text, place, row = self._firsts[shape]
        return f"{place(row)}, column {self._name!r}: {text!r}"

    def declaration(self, dtype: str) -> str:
        has_blanks = "" in self.counts if dtype == "string" else not BLANKS.isdisjoint(self.counts)
        return declare_one(self._name, dtype, has_blanks, self._option)

    def refusal(self, shape: str, problem: str, *readings: str) -> DatasetError:
        """Makes the error for a cell. Each reading is a declaration, and what that would give."""
        advice = f", or pass {', or '.join(readings)}" if self._option else ""
        return DatasetError(f"{self.cell(shape)} {problem}{advice}")

    def other_readings(self, shape: str) -> list[str]:
        readings, items = [], parse_numbers(self.text(shape))
        if len(items) > 1:
            dtype = "float32" if any("." in each for each in self.counts) else "int64"
            as_list = declare_list(self._name, dtype, self._option)
            readings.append(f"{as_list} for the list [{', '.join(items)}]")
        return [*readings, f"{self.declaration('string')} for text"]

    def two_decimal_marks(self, shape: str) -> DatasetError:
        text = self.text(shape).translate(NARROW)
        point, group = (",", ".") if "," in text else (".", ",")
        whole, fraction = int(plain(text, group)), float(plain(text, point))
        return self.refusal(
            shape,
            f"could be {whole} or {fraction}; load the table as a frame, with the decimal mark "
            "that it has, and pass that",
            f"{self.declaration('int64')} for {whole}",
            *self.other_readings(shape),
        )


class InferredCells:
    """Infers the type of a column of text. Pass every batch to `look`, and then each to `read`."""

    def __init__(self) -> None:
        self._shapes, self._delimiter = Shapes(), ""
        self._numbers: list[str] = []  # the shapes that are numbers
        self._words: list[str] = []  # the other shapes, except blanks
        self._fraction_marks: set[str] = set()
        self._is_beyond_int64 = self._is_prose = False
        self._may_be_list = True

    def look(self, column: Column) -> None:
        if self._is_prose:
            return
        counts = self._shapes.counts
        known, joined = len(counts), self._shapes.add(column)
        self._delimiter, self._may_be_list = column.delimiter, bool(column.option)
        for shape in list(counts)[known:]:
            if shape not in BLANKS:
                (self._numbers if is_number(shape) else self._words).append(shape)
        for mark in {".", ","} - self._fraction_marks:
            if mark in joined and _FRACTIONS[mark].search(joined):
                self._fraction_marks.add(mark)
        if any(len(shape) > _INT64_DIGITS and "." not in shape for shape in self._numbers):
            integers = filter(INTEGER.fullmatch, joined.split("\0"))
            self._is_beyond_int64 |= any(
                len(text) > 20 or not -(2**63) <= int(text) < 2**63 for text in integers
            )
        numbers, words = self._count(self._numbers), self._count(self._words)
        self._is_prose = len(self._words) > _FEW_WORDS and words > numbers

    def _count(self, shapes: list[str]) -> int:
        return sum(map(self._shapes.counts.__getitem__, shapes))

    def check_words(self) -> None:
        """Refuses a few words among many numbers, which would make text of the whole column."""
        numbers, words = self._count(self._numbers), self._count(self._words)
        if words and numbers >= words * (1 if len(self._words) <= _FEW_WORDS else 10):
            raise self._shapes.refusal(
                self._words[0],
                "is no number, but stands among numbers; correct or clear that cell",
                f"{self._shapes.declaration('string')} for text",
            )

    def warn_of_units(self) -> None:
        """Warns that amounts such as $12 or 4.5 kg are stored as text."""
        matches = [_WITH_UNIT.fullmatch(shape) for shape in self._words]
        units = {match and (match[1] or match[2]).strip() for match in matches}
        if len(units) == 1 and None not in units and not self._numbers:
            warn(
                f"{self._shapes.cell(self._words[0])} has a unit, so the column is stored as text; "
                f"for numbers, remove {units.pop()!r} from the cells, and for text, pass "
                f"{self._shapes.declaration('string')}"
            )

    def _decimal_mark(self) -> str:
        shapes, numbers = self._shapes, self._numbers
        marks = decimal_marks(numbers, self._delimiter)
        if len(marks) > 1:
            raise shapes.two_decimal_marks(str(either_mark(numbers)))
        divided = [shape for shape in numbers if not _PLAIN.fullmatch(shape)]
        if not marks:
            raise shapes.refusal(
                divided[0],
                "has another decimal mark than other cells; write them alike",
                *shapes.other_readings(divided[0]),
            )
        shown = {mark for mark in ".," if any(mark in shape for shape in numbers)}
        is_spreadsheets = self._delimiter == ";" and marks == "," and "," in shown
        if not divided or len(shown) == 2 or is_spreadsheets or not self._may_be_list:
            return marks
        number = plain(shapes.text(divided[0]).translate(NARROW), marks)
        is_whole = all(INTEGER.fullmatch(plain(shape, marks)) for shape in numbers)
        raise shapes.refusal(
            divided[0],
            "may or may not be one number; write plain numbers",
            f"{shapes.declaration('int64' if is_whole else 'float32')} for the number {number}",
            *shapes.other_readings(divided[0]),
        )

    @cached_property
    def _reading(self) -> tuple[type | None, str]:
        """The type of the values, and their decimal mark."""
        counts = self._shapes.counts
        has_codes = self._may_be_list and any(map(_LEADING_ZERO.fullmatch, self._numbers))
        if self._is_prose or has_codes or self._is_beyond_int64:
            return str, ""
        self.check_words()
        if self._words or not self._numbers:
            return str if any(counts) else None, ""
        mark = self._decimal_mark()
        numerals = [plain(shape, mark) for shape in self._numbers]
        if all(map(INTEGER.fullmatch, numerals)):
            return int, mark
        # pandas holds integers beside a blank as floats, and saves them so.
        is_whole = self._fraction_marks.isdisjoint(mark) and not BLANKS.isdisjoint(counts)
        is_exact = all(len(each.partition(".")[0]) <= _FLOAT64_DIGITS for each in numerals)
        is_whole = is_whole and not any(map(str.isalpha, "".join(numerals)))
        return int if is_whole and is_exact else float, mark

    @property
    def kind(self) -> type | None:
        """int, float or str, or None if every cell is empty."""
        return self._reading[0]

    def read(self, column: Column) -> list[Any]:
        """Gives the cells' values, with None for a blank."""
        (kind, mark), cells = self._reading, column.cells
        if kind is None or kind is str:
            return [cell or None for cell in cells] if "" in self._shapes.counts else list(cells)
        if mark == ".":
            try:
                if BLANKS.isdisjoint(self._shapes.counts):
                    return list(map(kind, cells))
                return [None if cell in BLANKS else kind(cell) for cell in cells]
            except ValueError:  # Python does not read these numbers as they are written.
                pass
        numerals = {cell: plain(cell.translate(NARROW), mark) for cell in set(cells) - BLANKS}
        if kind is int:
            numerals = {cell: text.partition(".")[0] or "0" for cell, text in numerals.items()}
        return list(map({cell: kind(text) for cell, text in numerals.items()}.get, cells))


def looked_at(column: Column) -> InferredCells:
    """Infers the type of a column that is all in memory."""
    cells = InferredCells()
    cells.look(column)
    return cells
