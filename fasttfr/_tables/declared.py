"""Reads a column's cells as the type that the user has declared."""

from __future__ import annotations

import math
import numbers
import re
import reprlib
from collections.abc import Iterator
from decimal import Decimal, InvalidOperation
from functools import cached_property
from typing import Any

import numpy as np

from .._declarations import OneOrBlank, declare_list, declare_one, type_text
from .._errors import DatasetError, InvalidValue
from .._messages import arg, counted
from .._specs import FixedLenFeature, RawFeature, Spec
from .._text import text_of
from .cells import Column, Shapes
from .lists import SEPARATORS, parse_names, parse_numbers, separator_of
from .numerals import BLANKS, NARROW, decimal_marks, either_mark, is_number, plain

_LARGEST_FLOAT32 = float(np.finfo(np.float32).max)
_DECIMAL_COMMAS = re.compile(r"-?[0-9]+,[0-9]+((?:[\s;|]+-?[0-9]+(?:,[0-9]+)?)*)")
_NUMBER_TYPES = {"i": "int64", "u": "int64", "b": "int64", "f": "float32"}


def _is_scalar(spec: Spec) -> bool:
    return isinstance(spec, FixedLenFeature | RawFeature) and not spec.shape


def _flattened(cell: Any) -> Iterator[Any]:
    if hasattr(cell, "tolist"):
        cell = cell.tolist()
    if isinstance(cell, list | tuple):
        for item in cell:
            yield from _flattened(item)
    else:
        yield cell


class DeclaredCells:
    """Reads a column as `spec` says. Pass every batch to `look`, and then each to `read`.

    The whole column has one decimal mark, and one separator of names.
    """

    def __init__(self, spec: Spec) -> None:
        self._spec, self._rule = spec, spec._rule()
        self._raw = isinstance(spec, RawFeature)
        self._dtype = _NUMBER_TYPES.get(spec.dtype.kind, "string") if self._raw else spec.dtype
        self._scalar = _is_scalar(spec)
        self._shapes, self._separators, self._delimiter = Shapes(), set[str](), ""

    @property
    def is_one_text(self) -> bool:
        return self._scalar and self._dtype == "string"

    def look(self, column: Column) -> None:
        self._delimiter = column.delimiter
        texts = [cell.strip() if isinstance(cell, str) else "" for cell in column.cells]
        if self._dtype == "string":
            self._separators.update(filter("".join(texts).__contains__, SEPARATORS))
        elif self._scalar:
            self._shapes.add(column._replace(cells=texts))

    @cached_property
    def _point(self) -> str:
        if not self._scalar:
            return "."
        numerals = list(filter(is_number, self._shapes.counts))
        marks = decimal_marks(numerals, self._delimiter)
        if len(marks) < 2:
            return marks or ("," if self._delimiter == ";" else ".")
        shape = str(either_mark(numerals))
        if self._dtype == "int64":
            return "." if "," in shape else ","
        # Declared as a float, 1,200 could still be 1.2 or 1200.
        raise self._shapes.two_decimal_marks(shape)

    def _is_blank(self, cell: Any) -> bool:
        if not isinstance(cell, str):
            is_nan = isinstance(cell, float) and cell != cell
            return cell is None or (is_nan and self._dtype != "float32")
        if self._dtype == "string":
            return not cell and bool(self._delimiter)
        return cell.strip() in BLANKS

    def _split(self, text: str) -> list[str]:
        if self._scalar:
            return [text]
        if self._dtype == "string":
            return parse_names(text, separator_of(self._separators))
        if self._dtype == "float32" and self._has_decimal_commas(text.strip(" [](){}")):
            raise InvalidValue(
                "its commas could be decimal marks or separators; write decimal points, and one "
                "kind of separator"
            )
        return parse_numbers(text)

    def _has_decimal_commas(self, text: str) -> bool:
        """Whether the commas in a list such as `1,5 2,5` may be decimal marks.

        They are not in a file that is divided by commas, and always may be in one with semicolons.
        """
        delimiter, match = self._delimiter, _DECIMAL_COMMAS.fullmatch(text)
        return match is not None and delimiter != "," and (delimiter == ";" or bool(match[1]))

    def _parsed(self, text: str) -> Decimal:
        """Parses a number exactly, so that 9007199254740993.0 keeps its last digit."""
        text = text.strip().translate(NARROW)
        if is_number(text, self._point) or text.lower() == "nan":
            try:
                return Decimal(plain(text, self._point))
            except InvalidOperation:
                raise InvalidValue(f"{reprlib.repr(text)} is out of range") from None
        if is_number(text):
            raise InvalidValue("its decimal mark is not that of other cells; write them alike")
        raise InvalidValue(
            f"{reprlib.repr(text)} is no number; correct it, or declare another type"
        )

    def _number(self, item: Any) -> int | float:
        number: Any = self._parsed(item) if isinstance(item, str) else item
        if not isinstance(item, str | Decimal | numbers.Real):
            raise InvalidValue(f"{reprlib.repr(item)} is no number; correct or drop it")
        if self._dtype == "float32":
            if not self._raw and _LARGEST_FLOAT32 < abs(float(number)) < math.inf:
                raise InvalidValue(f"{item} is out of range; declare the column as text")
            return float(number)
        largest = 2**64 if self._raw else 2**63
        if number == number and not -(2**63) <= number < largest:
            raise InvalidValue(f"{item} is out of range; declare the column as text")
        if number != number or number != int(number):
            raise InvalidValue(f"{item} is not whole; correct it, or declare float32")
        if isinstance(number, float) and abs(number) >= 2**53:
            raise InvalidValue(
                f"{item} is too large for a float to have kept its digits; load the column as "
                "integers, such as pandas' Int64"
            )
        return int(number)

    def _text(self, item: Any) -> str | bytes:
        if isinstance(item, str | bytes):
            return item
        if not isinstance(item, numbers.Real):
            raise InvalidValue(f"{reprlib.repr(item)} is no text; convert or drop it")
        return text_of(item)

    def _value(self, cell: Any) -> Any:
        """Gives one cell's value. Raises InvalidValue if it does not fit the spec."""
        rule = self._rule
        if self._is_blank(cell):
            return None
        if self._raw and isinstance(cell, bytes):
            items: list[Any] = [cell]
        else:
            parts = self._split(cell) if isinstance(cell, str) else _flattened(cell)
            items = list(map(self._text if self._dtype == "string" else self._number, parts))
        if rule.to_bytes is not None:
            return bytes(rule.to_bytes(cell if isinstance(cell, bytes) else items))
        if rule.length not in (-1, len(items)) or len(items) % rule.multiple:
            raise InvalidValue(
                f"it holds {counted(len(items), 'value')}; correct it, or declare a list of any "
                "length"
            )
        return items[0] if self._scalar else items

    def read(self, column: Column) -> list[Any]:
        """Gives the cells' values, with None for a blank."""
        self._delimiter = column.delimiter
        required = self._rule.required and not isinstance(self._spec, OneOrBlank)
        values: list[Any] = []
        by_text: dict[str, Any] = {}
        for row, cell in enumerate(column.cells):
            try:
                if not isinstance(cell, str):
                    value = self._value(cell)
                elif cell in by_text:
                    value = by_text[cell]
                else:
                    value = by_text[cell] = self._value(cell)
            except InvalidValue as invalid:
                raise DatasetError(
                    f"{column.place(row)}: {arg(column.option)} declares {type_text(self._spec)}, "
                    f"which {reprlib.repr(cell)} does not fit: {invalid.problem + invalid.advice}"
                ) from None
            if required and value is None:
                raise _blank_refused(column, row, self._spec)
            values.append(value)
        return values


def _blank_refused(column: Column, row: int, spec: Spec) -> DatasetError:
    advice = "fill it in"
    if not isinstance(spec, RawFeature):
        one = declare_one(column.name, spec.dtype, True, column.option)
        several = declare_list(column.name, spec.dtype, column.option)
        advice += f", or allow blanks with {one if _is_scalar(spec) else several}"
    return DatasetError(
        f"{column.place(row)}: the cell is blank, but {type_text(spec)} needs a value; {advice}"
    )


def declared_values(column: Column, spec: Spec) -> list[Any]:
    """Reads a whole column."""
    cells = DeclaredCells(spec)
    cells.look(column)
    return cells.read(column)
