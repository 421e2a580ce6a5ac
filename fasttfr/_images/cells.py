"""Gives a column of text its type."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Any

from .._errors import DatasetError
from .._options import warn

_MISSING = frozenset({"NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "None", "-"})
_INTEGER = re.compile(r"[+-]?(?:0|[1-9][0-9]*)")
_PADDED = re.compile(r"[+-]?0[0-9]+")
_SPACES = str.maketrans("\u2212", "-", " '\u00a0\u202f\u2019")
_MOSTLY = 0.75


def _number(point: str, group: str) -> re.Pattern[str]:
    whole = rf"[0-9]+|[1-9][0-9]{{0,2}}(?:[{group} '\u00a0\u202f\u2019][0-9]{{3}})+"
    digits = rf"(?:{whole})(?:[{point}][0-9]*)?|[{point}][0-9]+"
    return re.compile(rf"[+\u2212-]?(?:(?:{digits})(?:[eE][+-]?[0-9]+)?|inf|Inf|Infinity)")


_NOTATIONS = {".": (_number(".", ","), ","), ",": (_number(",", "."), ".")}
_PLAIN_FLOAT = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?")
_THOUSANDS = re.compile(r"[+\u2212-]?[1-9][0-9]{0,2}[.,][0-9]{3}")


def _parse(cells: set[str], point: str) -> dict[str, Any] | None:
    pattern, group = _NOTATIONS[point]
    if not all(map(pattern.fullmatch, cells)):
        return None
    plain = {cell: cell.translate(_SPACES).replace(group, "").replace(",", ".") for cell in cells}
    kind = int if all(map(_INTEGER.fullmatch, plain.values())) else float
    return {cell: kind(text) for cell, text in plain.items()}


def _numbers(cells: set[str], delimiter: str, place: Callable[[str], str]) -> dict[str, Any] | None:
    """The number in each cell, or None if the column is text."""
    if all(map(_INTEGER.fullmatch, cells)):
        if max(map(len, cells)) > 20:
            return None
        integers = {cell: int(cell) for cell in cells}
        return integers if all(-(2**63) <= n < 2**63 for n in integers.values()) else None
    if delimiter != ";" and all(map(_PLAIN_FLOAT.fullmatch, cells)):
        return {cell: float(cell) for cell in cells}
    if any(map(_PADDED.fullmatch, cells)):
        return None  # codes with leading zeros
    with_point, with_comma = _parse(cells, "."), _parse(cells, ",")
    if with_point is None or with_comma is None or with_point == with_comma:
        return with_point or with_comma
    # Every separator is followed by three digits. The delimiter hints at the decimal mark.
    example = min(filter(_THOUSANDS.fullmatch, cells), default=min(cells))
    if delimiter == ";" and "," in example:
        return with_comma
    if delimiter != ";" and "." in example:
        return with_point
    raise DatasetError(
        f"{place(example)}: {example!r} could be {with_point[example]} or {with_comma[example]}; "
        "save the column without thousands separators, or with another number of decimals"
    )


def typed(cells: Sequence[str], delimiter: str, place: Callable[[str], str]) -> list[Any]:
    """Integers, floats or text for the whole column, and None for blanks.

    `place` says where a cell with some text is.
    """
    distinct = set(cells) - {""}
    filled = distinct - _MISSING
    numbers = _numbers(filled, delimiter, place) if filled else None
    if numbers is not None:
        return list(map(numbers.get, cells))
    sample = (
        sorted(filled)[:: len(filled) // 1000 + 1] if len(filled) < 10_000 else list(cells[:1000])
    )
    if sum(bool(_PLAIN_FLOAT.fullmatch(cell)) for cell in sample) >= _MOSTLY * len(sample) > 0:
        odd = next((cell for cell in cells if cell in filled and not _parse({cell}, ".")), None)
        if odd is not None:
            warn(f"{place(odd)}: {odd!r} is no number, so the whole column is read as text")
    return [cell or None for cell in cells]
