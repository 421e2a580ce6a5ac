"""Reads labels from a table's cells, and refuses cells that may not be one label."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import compress
from typing import Any

from .._declarations import declare_list, declare_one
from .._errors import DatasetError
from .._messages import arg
from .._specs import FixedLenFeature, Spec
from .._tables.cells import Column, looked_at
from .._tables.declared import declared_values
from .._tables.lists import is_bracketed, parse_names, parse_numbers, separator_of
from .._tables.numerals import BLANKS, INTEGER, is_number, is_whole_float
from .._tables.table import Table, inferred_values
from .._text import MISSING_MARKS, text_of, tidy

_JOINERS = re.compile(r"\s*[,/+&]\s*|\s+")
_ONE_HOT = {0: False, "false": False, 1: True, "true": True}


def _several_labels(names: set[str], known: Collection[str]) -> tuple[str, list[str]] | None:
    """Finds a name that has `|`, `;` or brackets, or is made of other labels, with its parts."""
    words = {name: _JOINERS.split(name) for name in names}
    combinations = Counter(map(frozenset, set(map(tuple, words.values()))))
    are_combined = len(combinations) > len({word for each in words.values() for word in each})
    listed = {name: parse_names(name, ",") for name in names}
    uses = Counter(item for items in listed.values() for item in set(items))
    separator = separator_of(names)
    for name in sorted(names.difference(known), key=lambda name: (len(words[name]) < 2, name)):
        parts, items = words[name], listed[name]
        is_list = is_bracketed(name) and (name[0] == "[" or len(items) > 1)
        # "tench, Tinca tinca" is one name, as long as no other cell has a part of it.
        has_commas = len(items) > 1 and (", " not in name or any(uses[item] > 1 for item in items))
        if "|" in name or ";" in name or is_list or has_commas:
            return name, parse_names(name, separator)
        if len(parts) > 1 and (
            are_combined
            or combinations[frozenset(parts)] > 1
            or all(part in names or part.isdecimal() for part in parts)
        ):
            return name, parts
    return None


def _check_one_label(column: Column, names: set[str], known: Collection[str]) -> None:
    if column.delimiter == ";":  # Between semicolons, 1,0 is a number.
        names = {name for name in names if " " in name or not is_number(name)}
    if (several := _several_labels(names, known)) is None:
        return
    text, labels = several
    has_blanks, are_ids = "" in column.cells, all(map(INTEGER.fullmatch, parse_numbers(text)))
    one = f"{declare_one(column.name, 'string', has_blanks)} or {arg('classes', ...)} for one class"
    if is_number(text) and are_ids:
        one += f", or {declare_one(column.name, 'int64', has_blanks)} for one id"
    separator = separator_of(names) or next((sign for sign in "/+&" if sign in text), " ")
    raise DatasetError(
        f"{column.place(column.cells.index(text))}: {text!r} could be one label or the labels "
        f"{labels}. Pass {one}; for several labels, pass {arg('label_separator', separator)}, or "
        f"{arg('labels', None)} and {declare_list(column.name, 'int64' if are_ids else 'string')} "
        "to store a plain list"
    )


def check_no_missing_marks(column: Column, known: Collection[str], noun: str, advice: str) -> None:
    """Refuses text cells such as NA, which may be a blank or North America."""
    if marks := MISSING_MARKS.intersection(column.cells).difference(known):
        raise DatasetError(
            f"{column.place(column.cells.index(min(marks)))}: {min(marks)!r} could be a {noun} or "
            f"a blank; clear such cells, or if it is a {noun}, pass {advice}"
        )


def _undeclared_labels(column: Column, known: Collection[str]) -> list[Any]:
    texts = column
    if not column.delimiter:
        texts = column._replace(cells=[tidy(c) if isinstance(c, str) else "" for c in column.cells])
    names = set(texts.cells) - BLANKS
    if not all(map(INTEGER.fullmatch, names)):
        _check_one_label(texts, names, known)
    if column.delimiter:
        values = inferred_values(column)
    else:
        looked_at(texts).check_words()
        pairs = zip(column.cells, texts.cells, strict=True)
        values = [(text or None) if isinstance(cell, str) else cell for cell, text in pairs]
    if str in set(map(type, values)):
        check_no_missing_marks(texts, known, "class", arg("classes", ...))
    return values


def column_labels(
    table: Table, name: str, known: Collection[str], spec: Spec | None, rows: Sequence[int]
) -> list[Any]:
    """Gives the labels of the `rows` that have an image, and None for the others.

    Numerals are ids, unless all are among the `known` classes. `spec` is the declared type.
    """
    if not isinstance(spec, FixedLenFeature) or spec.shape:
        spec = None
    column = table.cells(name).take(rows)
    is_text = spec is not None and spec.dtype == "string"
    if is_text or known:
        texts = column.cells if column.delimiter else list(map(text_of, column.cells))
        if is_text or set(texts) <= {"", *known}:
            return table.spread(rows, texts)
    values = _undeclared_labels(column, known) if spec is None else declared_values(column, spec)
    filled = [value for value in values if value is not None] if known else []
    if filled and all(type(value) is int or is_whole_float(value) for value in filled):
        numerals = {value: str(int(value)) for value in set(filled)}
        if set(numerals.values()) <= set(known):
            values = list(map(numerals.get, values))
    return table.spread(rows, values)


def _flag(text: str) -> bool | None:
    """Reads a one-hot cell, or gives None. NumPy saves a 1 as 1.000e+00."""
    try:
        return _ONE_HOT.get(float(text.replace(",", ".")))
    except ValueError:
        return _ONE_HOT.get(text.lower())


def one_hot_labels(table: Table, columns: list[str], rows: list[int]) -> list[Any]:
    """Gives for each of these rows the columns in which it has a 1, and None for other rows."""
    flags = []
    for name in columns:
        texts = table.texts(name)
        by_text = {text: _flag(text) for text in set(texts)}
        flags.append([by_text[texts[row]] for row in rows])
        if None in flags[-1]:
            row = rows[flags[-1].index(None)]
            message = (
                f"expected 0 or 1, got {texts[row]!r}; decide whether the image has this label"
            )
            raise DatasetError(f"{table.cells(name).place(row)}: {message}")
    labels: list[Any] = [None] * table.size
    for row, *ones in zip(rows, *flags, strict=True):
        labels[row] = tuple(compress(columns, ones))
    return labels


def divided(value: Any, separator: str) -> Any:
    """Divides a text into its labels, of which numerals are ids."""
    if not isinstance(value, str):
        return value
    names = map(tidy, parse_names(value, separator.strip() or None))
    return tuple(int(name) if INTEGER.fullmatch(name) else name for name in names)
