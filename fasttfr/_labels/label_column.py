"""Decides whether a table's column of labels holds class names or ids."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Sequence
from itertools import filterfalse
from typing import Any

from .._errors import DatasetError
from .._messages import arg
from .._options import warn
from .._specs import FixedLenFeature, Spec
from .._tables.cells import BLANKS
from .._tables.column import tidy
from .._tables.declarations import declare_list, declare_one
from .._tables.declared import declared_values
from .._tables.lists import number_or_list, separator_of, split_numbers
from .._tables.numerals import INTEGER, MISSING_MARKS, is_number, is_whole_float
from .._tables.table import Table
from .several import several_labels

_GROUPED = re.compile(r"[+-]?[1-9][0-9]{0,2}(?:[ ,'\u00a0\u202f\u2019][0-9]{3})+|.*\..*\..*")
_WHOLE_WITH_COMMA = re.compile(r"[0-9]+(?:,0{1,2})?")


def _refuse_divided_ids(table: Table, name: str, distinct: set[str]) -> None:
    """Elsewhere "1 200" and "4,10" are numbers, but as labels they are more likely two."""
    numbers = distinct - BLANKS
    if all(map(_WHOLE_WITH_COMMA.fullmatch, numbers)):
        return  # as pandas saves ids beside blanks; inferring the type warns of the other reading
    texts = table.texts(name)
    text = number_or_list(numbers, "")
    if divided := set(filter(_GROUPED.fullmatch, numbers)):
        text = next(each for each in texts if each in divided)
    if text is None:
        return
    has_blanks = len(numbers) < len(distinct)
    advice = f"pass {declare_one(name, 'string', has_blanks)} for a name"
    if all(each in divided or INTEGER.fullmatch(each) for each in numbers):
        advice += f", or {declare_one(name, 'int64', has_blanks)} for one id"
    if not any("." in each for each in numbers):
        separator, items = separator_of([text]) or " ", ", ".join(split_numbers(text))
        advice += (
            f". For several labels pass {arg('label_separator', separator)}, or "
            f"{arg('labels', None)} and {declare_list(name, 'int64')} to store the list [{items}]"
        )
    place = table.place(texts.index(text))
    raise DatasetError(f"{place}: expected one class name or id, got {text!r}; {advice}")


def _warn_of_several(table: Table, name: str, names: set[str], known: Collection[str]) -> bool:
    several = several_labels(names, known)
    if several is None:
        return False
    texts = table.texts(name)
    ids = several.splits and all(
        INTEGER.fullmatch(item) for text in names - BLANKS for item in split_numbers(text)
    )
    place = table.place(texts.index(several.text))
    labels = repr([int(item) for item in split_numbers(several.text)] if ids else several.labels)
    as_name = declare_one(name, "string", "" in texts)
    first = "" if several.splits else "write | between them, and "
    separator = (separator_of(names) or " ") if several.splits else "|"
    as_list = declare_list(name, "int64" if ids else "string")
    warn(
        f"{place}: {several.text!r} becomes one class, but may be the labels {labels}. For one "
        f"class, pass {as_name} or list the classes as {arg('classes', ...)}; for several labels, "
        f"{first}pass {arg('label_separator', separator)}, or {arg('labels', None)} and {as_list} "
        "to store a plain list"
    )
    return True


def _undeclared_labels(table: Table, name: str, known: Collection[str]) -> list[Any]:
    cells = table.cells(name).cells
    if not table.delimiter:
        values = [(tidy(cell) or None) if isinstance(cell, str) else cell for cell in cells]
        _warn_of_several(table, name, {each for each in values if isinstance(each, str)}, known)
        return values
    distinct = set(cells)
    if all(map(is_number, distinct - BLANKS)):
        _refuse_divided_ids(table, name, distinct)
        return table.values(name)
    # Between semicolons, 0,5 is a number even beside a stray word.
    names = set(filterfalse(is_number, distinct)) if table.delimiter == ";" else distinct
    if _warn_of_several(table, name, names - {""}, known):
        return [cell or None for cell in cells]
    return table.values(name)


def column_labels(
    table: Table, name: str, known: Collection[str], spec: Spec | None, rows: Iterable[int]
) -> Sequence[Any]:
    """Each row's label. Numerals are names, not ids, if all are among the `known` classes.

    `spec` is the column's declared type, which the `rows` that have an image must fit.
    """
    if not isinstance(spec, FixedLenFeature) or spec.shape:
        spec = None
    if spec is not None and spec.dtype == "string":
        return table.texts(name)
    if known and set(texts := table.texts(name)) <= {"", *known}:
        return texts
    if spec is not None:
        values = declared_values(table.cells(name), spec, rows)
    else:
        values = _undeclared_labels(table, name, known)
    distinct = [value for value in _distinct(values) if value is not None and value == value]
    if distinct and all(type(value) is int or is_whole_float(value) for value in distinct):
        numerals = {value: str(int(value)) for value in distinct}
        if set(numerals.values()) <= set(known):
            return list(map(numerals.get, values))
    elif marks := sorted(MISSING_MARKS.intersection(distinct).difference(known)):
        warn(
            f"{table.place(values.index(marks[0]))}: {marks[0]!r} becomes a class; clear such "
            f"cells if they mean no label, or list the classes as {arg('classes', ...)} to silence "
            "this"
        )
    return values


def _distinct(values: list[Any]) -> set[Any]:
    try:
        return set(values)
    except TypeError:  # lists, which are refused once their image is known
        return set()
