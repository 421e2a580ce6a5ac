"""Several labels for an image: numbers the lists that hold them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from .._errors import DatasetError
from .classes import UNLABELLED, Labels, label_value

_MOST_CLASSES = 100_000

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
