"""Infers the type of a column of text, and says so where it has two readings."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection
from dataclasses import replace
from itertools import filterfalse
from typing import Any

from .._errors import DatasetError
from .._options import warn
from .column import Column
from .declarations import declare_list, declare_one
from .lists import number_or_list, split_numbers
from .numerals import (
    INTEGER,
    MISSING_MARKS,
    NARROW,
    decimal_marks,
    either_mark,
    is_number,
    is_whole_float,
    plain,
)

Warn = Callable[[str], object]

BLANKS = MISSING_MARKS | {""}

_PADDED = re.compile(r"[+-]?0[0-9]+")
_PLAIN_FLOAT = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?")
_FULL_WIDTH_DIGIT = re.compile("[\uff10-\uff19]")
_CURRENCY = "[$\u00a3\u00a5\u20a0-\u20bf]"
_AMOUNT = r"[+-]?[0-9](?:[0-9.,\s]*[0-9])?"
_WITH_UNIT = re.compile(
    rf"[+-]?({_CURRENCY})\s?{_AMOUNT}|{_AMOUNT}(\s?(?:{_CURRENCY}|%|\u00b0[CF]?)|\s[^\W\d]{{1,3}})"
)
_MOSTLY, _SAMPLE = 0.75, 200


def _integers(numerals: Collection[str]) -> list[int] | None:
    """None if one is beyond int64, as long serial numbers are."""
    if max(map(len, numerals)) > 20:
        return None
    integers = list(map(int, numerals))
    return integers if min(integers) >= -(2**63) and max(integers) < 2**63 else None


def _as_list(column: Column, text: str) -> str:
    dtype = "float32" if any("." in cell for cell in set(column.cells)) else "int64"
    argument = declare_list(column.name, dtype, column.option)
    return f"{argument} for the list [{', '.join(split_numbers(text))}]"


def _two_decimal_marks(column: Column, filled: set[str], has_blanks: bool) -> DatasetError:
    text = either_mark(filled)
    assert text is not None
    point, group = (",", ".") if "," in text else (".", ",")
    whole, fraction = int(plain(text, group)), float(plain(text, point))
    as_whole, as_fraction = (
        declare_one(column.name, dtype, has_blanks, column.option) for dtype in ("int64", "float32")
    )
    or_list = f", or {_as_list(column, text)}" if number_or_list(filled, column.delimiter) else ""
    return DatasetError(
        f"{column.place_of(text)}: {text!r} could be {whole} or {fraction}; pass {as_whole} for "
        f"{whole}, or {as_fraction} for {fraction}{or_list}"
    )


def _warn_of_other_reading(
    column: Column, numbers: dict[str, Any], has_blanks: bool, warn: Warn
) -> None:
    """A number with separators in it may be a list, or text such as the address 10.120.200.100."""
    if text := number_or_list(numbers, column.delimiter):
        other = _as_list(column, text)
    elif column.delimiter != ";" and (
        text := min((each for each in numbers if each.count(".") > 1), default=None)
    ):
        argument = declare_one(column.name, "string", has_blanks, column.option)
        other = f"{argument} for text"
    else:
        return
    dtype = "int64" if type(numbers[text]) is int else "float32"
    as_number = declare_one(column.name, dtype, has_blanks, column.option)
    warn(
        f"{column.place_of(text)}: {text!r} is read as the one number {numbers[text]}, but may be "
        f"something else; pass {as_number} for that number, or {other}"
    )


def _numbers(
    column: Column, filled: set[str], has_blanks: bool, warn: Warn
) -> dict[str, Any] | None:
    """The number in each cell, or None if the column is text."""
    if all(map(INTEGER.fullmatch, filled)):
        integers = _integers(filled)
        return None if integers is None else dict(zip(filled, integers, strict=True))
    if column.delimiter != ";" and all(map(_PLAIN_FLOAT.fullmatch, filled)):
        return {text: float(text) for text in filled}
    if any(map(_PADDED.fullmatch, filled)):
        return None  # codes with leading zeros
    marks = decimal_marks(filled, column.delimiter)
    if len(marks) > 1:
        raise _two_decimal_marks(column, filled, has_blanks)
    if not marks:
        return None
    numerals = [plain(text, marks) for text in filled]
    whole = all(map(INTEGER.fullmatch, numerals))
    values = _integers(numerals) if whole else list(map(float, numerals))
    if values is None:
        return None
    numbers = dict(zip(filled, values, strict=True))
    _warn_of_other_reading(column, numbers, has_blanks, warn)
    return numbers


def _warn_if_mostly_numbers(column: Column, filled: set[str], warn: Warn) -> None:
    """One stray word would otherwise turn a column of ids into class names unnoticed."""
    cells = column.cells
    sample = [cell for cell in cells[:: len(cells) // _SAMPLE + 1] if cell in filled]
    if not sample or sum(map(is_number, sample)) < _MOSTLY * len(sample):
        return
    odd = next(filterfalse(is_number, filter(filled.__contains__, dict.fromkeys(cells))), None)
    if odd is not None:
        as_text = declare_one(column.name, "string", "" in cells, column.option)
        warn(
            f"{column.place_of(odd)}: {odd!r} is no number, so the whole column is read as text; "
            f"for numbers, correct or clear that cell, and for text, pass {as_text}"
        )


def warn_of_units(column: Column, warn: Warn = warn) -> None:
    """Amounts such as $12 or 4.5 kg stay text, which whoever stores them may not expect."""
    units, first = set(), ""
    for text in filterfalse(BLANKS.__contains__, column.cells):
        match = _WITH_UNIT.fullmatch(text)
        if match is None:
            return
        units.add((match[1] or match[2]).strip())
        first = first or text
    if len(units) == 1:
        as_text = declare_one(column.name, "string", "" in column.cells, column.option)
        warn(
            f"{column.place_of(first)}: {first!r} has a unit, so the column is stored as text; for "
            f"numbers, remove {units.pop()!r} from the cells, and for text, pass {as_text}"
        )


def inferred_values(column: Column, warn: Warn = warn) -> list[Any]:
    """Integers, floats or text for the whole column, and None for blanks."""
    cells = column.cells
    distinct = set(cells)
    filled = distinct - BLANKS
    if _FULL_WIDTH_DIGIT.search("".join(filled)):
        narrow = [cell.translate(NARROW) for cell in cells]
        if all(map(is_number, set(narrow) - BLANKS)):
            return inferred_values(replace(column, cells=narrow), warn)
    has_blanks = len(filled) < len(distinct)
    numbers = _numbers(column, filled, has_blanks, warn) if filled else None
    if numbers is not None:
        if has_blanks and all(map(is_whole_float, numbers.values())):
            numbers = {cell: int(number) for cell, number in numbers.items()}
        return list(map(numbers.get, cells))
    _warn_if_mostly_numbers(column, filled, warn)
    return [cell or None for cell in cells]
