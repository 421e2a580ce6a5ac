"""Numbers as people write them, with a decimal point or comma and thousands separators."""

from __future__ import annotations

import re
from collections.abc import Collection

from .._text import MISSING_MARKS

INTEGER = re.compile(r"[+-]?(?:0|[1-9][0-9]*)")
BLANKS = MISSING_MARKS | {""}
NARROW = {0xFEE0 + ord(letter): letter for letter in "0123456789+-.,"}
_SPACES = str.maketrans("\u2212", "-", " '\u00a0\u202f\u2019")
_THOUSANDS = re.compile(r"[+\u2212-]?[1-9][0-9]{0,2}[.,][0-9]{3}")


def _number(point: str, group: str) -> re.Pattern[str]:
    whole = rf"[0-9]+|[1-9][0-9]{{0,2}}(?:[{group} '\u00a0\u202f\u2019][0-9]{{3}})+"
    digits = rf"(?:{whole})(?:[{point}][0-9]*)?|[{point}][0-9]+"
    return re.compile(rf"[+\u2212-]?(?:(?:{digits})(?:[eE][+-]?[0-9]+)?|inf|Inf|Infinity)")


_NOTATIONS = {".": (_number(".", ","), ","), ",": (_number(",", "."), ".")}


def is_number(text: str, points: str = ".,") -> bool:
    """Whether the text is a number with one of the decimal marks in `points`."""
    return any(_NOTATIONS[point][0].fullmatch(text) for point in points)


def plain(text: str, point: str) -> str:
    """A number with that decimal mark, as Python writes it."""
    return text.translate(_SPACES).replace(_NOTATIONS[point][1], "").replace(",", ".")


def either_mark(texts: Collection[str]) -> str | None:
    """A text such as 1,200, whose value depends on which mark is the decimal one."""
    return min(filter(_THOUSANDS.fullmatch, texts), default=None)


def decimal_marks(texts: Collection[str], delimiter: str) -> str:
    """The marks with which all the texts are numbers: none, one, or both if nothing settles it."""
    marks = "".join(mark for mark in ".," if all(map(_NOTATIONS[mark][0].fullmatch, texts)))
    if len(marks) < 2:
        return marks
    example = either_mark(texts)
    if example is None:
        return "."
    # Spreadsheets put semicolons between the cells exactly where the comma is the decimal mark.
    usual = "," if delimiter == ";" else "."
    return usual if usual in example else marks


def is_whole_float(cell: object) -> bool:
    """Whether it is a float such as 3.0, as pandas holds the integers of a column with blanks."""
    return type(cell) is float and cell.is_integer() and abs(cell) < 2**53
