"""Several labels for an image: from lists, from a divided cell, or from one-hot columns."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from .._errors import DatasetError
from .._tables.column import tidy
from .._tables.lists import split_names
from .._tables.numerals import INTEGER
from .._tables.table import Table
from .classes import UNLABELLED, Labels, label_value

_MOST_CLASSES = 100_000
_ONE_HOT = {0: False, "false": False, 1: True, "true": True}

Place = Callable[[int], str]


class Numbering(Protocol):
    def __call__(
        self,
        values: Sequence[Any],
        positions: NDArray[np.int64],
        given: list[str] | None,
        *,
        place: Place,
    ) -> Labels: ...


def _flag(text: str) -> bool | None:
    """NumPy saves a 1 as 1.000e+00."""
    try:
        return _ONE_HOT.get(float(text.replace(",", ".")))
    except ValueError:
        return _ONE_HOT.get(text.lower())


def one_hot_labels(table: Table, columns: list[str], rows: list[int]) -> list[Any]:
    """For each of these rows, the columns in which it has a 1; None for the other rows."""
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
    labels: list[Any] = [None] * len(table.lines)
    for row, *ones in zip(rows, *flags, strict=True):
        labels[row] = tuple(compress(columns, ones))
    return labels


def divided(value: Any, separator: str) -> Any:
    """A text as the labels in it. Numerals are ids."""
    if not isinstance(value, str):
        return value
    names = map(tidy, split_names(value, separator.strip() or None))
    return tuple(int(name) if INTEGER.fullmatch(name) else name for name in names)


def _check_ids(sets: list[Any], place: Place) -> None:
    """A one-hot row would pass for the ids 0 and 1."""
    filled = [each for each in sets if each is not None]
    always_both = len(filled) > 1 and all(set(each) == {0, 1} for each in filled)
    for number, each in enumerate(sets):
        if each and (always_both or (set(each) <= {0, 1} and len(set(each)) < len(each))):
            message = (
                f"the labels {list(each)!r} look one-hot; give the ids or names of those that it "
                "has"
            )
            raise DatasetError(f"{place(number)}: {message}")


def numbered_sets(
    values: Sequence[Any],
    positions: NDArray[np.int64],
    given: list[str] | None,
    known: list[str],
    numbered: Numbering,
    place: Place,
) -> Labels:
    """Image i has the labels values[positions[i]]. `known` are `given`, or another split's classes.

    Ids get their numerals as names, since a multi-hot row needs the whole list of classes.
    """

    def user_of(number: int) -> str:
        return place(int(np.argmax(positions == number)))

    def checked(number: int, value: Any) -> list[Any] | None:
        items = value if isinstance(value, tuple) else (value,)
        labels = [label_value(item, lambda: user_of(number)) for item in items]
        if labels == [None] and not isinstance(value, tuple):
            return None
        return [label for label in labels if label is not None]

    sets = [checked(number, value) for number, value in enumerate(values)]
    _check_ids(sets, user_of)
    users = {item: number for number, each in enumerate(sets) for item in each or ()}
    items: list[Any] = list(users)
    ids = [item for item in items if isinstance(item, int)]
    if len(ids) < len(items) or set(map(str, ids)) <= set(known):
        items = list(map(str, items))
    elif not known and min(ids) >= 0 and max(ids) < _MOST_CLASSES:
        given = list(map(str, range(max(ids) + 1)))
    elif known:
        given = list(dict.fromkeys(known))
    else:
        items = list(map(str, items))
    numbers = list(users.values())
    labels = numbered(items, np.arange(len(items)), given, place=lambda n: user_of(numbers[n]))
    by_item = dict(zip(users, labels.positions.tolist(), strict=True))
    renumbered = [each and sorted({by_item[item] for item in each}) for each in sets]
    own = np.array([UNLABELLED if each is None else n for n, each in enumerate(sets)], np.int32)
    return replace(
        labels,
        positions=own[positions],
        classes=labels.classes or [],
        sets=[each or [] for each in renumbered],
    )
