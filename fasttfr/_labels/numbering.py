"""Turns the images' labels into ids."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._dataset.classes import ClassList, composed
from .._errors import DatasetError
from .._messages import Place, arg, in_command, listed
from .._system import fsdecode
from .classes import ClassChoice

UNLABELLED = -1
_MOST_CLASSES = 100_000


@dataclass(frozen=True)
class Labels:
    """Image i has ids[positions[i]]. Without labels, `ids` is None.

    The position just past `ids` is for the images of a split that has no labels. If images have
    several labels, image i has those at the positions sets[positions[i]].
    """

    positions: NDArray[np.int32]
    classes: ClassList = field(default_factory=ClassList)
    ids: list[int] | None = None
    sets: list[list[int]] | None = None

    @property
    def names(self) -> list[str] | None:
        """The class names, or None if the records hold none."""
        return list(self.classes.names) if self.classes or self.sets is not None else None

    def counts(self, images: NDArray[np.int64]) -> dict[Any, int]:
        if self.ids is None:
            return {}
        sets = self.sets or [[position] for position in range(len(self.ids))]
        counts, uses = [0] * len(self.ids), np.bincount(self.positions[images]).tolist()
        for positions, count in zip(sets, uses, strict=False):
            for position in positions:
                counts[position] += count
        return dict(zip(self.names or self.ids, counts, strict=True))


def label_value(value: Any, place: Callable[[], str]) -> str | int | None:
    """Checks one label, and gives a class name, an id, or None for no label."""
    if isinstance(value, str | bytes):
        return composed(str(fsdecode(value))) or None
    if value is None or (isinstance(value, float | np.floating) and value != value):
        return None
    number: Any = value
    whole = isinstance(value, numbers.Real | np.bool_) and abs(number) < 2**62 and number % 1 == 0
    if not whole:
        others = "--columns" if in_command() else "columns= or features="
        raise DatasetError(
            f"{place()}: expected a class name or an integer id, got {value!r}; store other values "
            f"with {others}"
        )
    return int(value)


def positions_of(values: Sequence[Any]) -> tuple[list[Any], NDArray[np.int64]]:
    """Gives the distinct values in the order in which they come, and each value's position."""
    numbering = {value: number for number, value in enumerate(dict.fromkeys(values))}
    return list(numbering), np.fromiter(map(numbering.__getitem__, values), np.int64, len(values))


def as_tuple(value: Any) -> Any:
    """Turns a list, set or array of labels into a tuple, and leaves anything else as it is."""
    value = value.tolist() if isinstance(value, np.ndarray) else value
    if isinstance(value, set | frozenset):
        return tuple(sorted(value, key=str))
    return tuple(value) if isinstance(value, list) else value


def distinct_labels(values: Sequence[Any], place: Place) -> tuple[list[Any], NDArray[np.int64]]:
    """Works as positions_of does, and gives the several labels of one image as a tuple."""
    with suppress(TypeError):
        distinct, positions = positions_of(values)
        return list(map(as_tuple, distinct)), positions
    values = list(map(as_tuple, values))
    for index, value in enumerate(values):
        for item in value if isinstance(value, tuple) else [value]:
            if not isinstance(item, Hashable):
                label_value(item, partial(place, index))
    return positions_of(values)


def _check_numerals(ids: dict[str, int], has_names: bool, choice: ClassChoice) -> None:
    """Refuses a numeral that would have another id here than in another split.

    The label 1 is an id in a split without names, and a name in a split of numbered folders.
    """
    for stem, other in choice.siblings.items():
        if bool(other) == has_names:
            continue
        for name in filter(str.isdecimal, ids):
            theirs = other.id_of(name) if other else int(name) + other.offset
            if theirs not in (None, ids[name]):
                raise DatasetError(
                    f"class {name!r} would be {ids[name]} here, but is {theirs} in {stem!r}; write "
                    f"both with the same {arg('classes')} and {arg('label_offset')}"
                )


def _numbered(
    labels: list[Any], declared: Sequence[str], choice: ClassChoice, place: Place
) -> Labels:
    """Numbers distinct labels, as if each were one image's."""
    names = {label for label in labels if isinstance(label, str)}
    integers = sorted({label for label in labels if isinstance(label, int)})
    if names and integers:
        raise DatasetError(
            f"labels must be all names or all ids, but {place(labels.index(min(names)))} has "
            f"{min(names)!r} and {place(labels.index(integers[0]))} has {integers[0]}"
        )
    indexed = ClassList.numbered(declared or choice.given or ())  # Integers are positions in it.
    for label in integers:
        if indexed and not 0 <= label < len(indexed):
            raise DatasetError(
                f"{place(labels.index(label))} has the label {label}, which is not among the "
                f"classes: {listed(indexed.names)} (integer labels are ids, from 0). Fix the "
                f"label, or pass the full list as {arg('classes', ...)}"
            )
    used = names or {indexed.names[label] for label in integers if indexed}
    chosen = choice.choose(used, indexed)
    classes, offset = ClassList.numbered(chosen.names, chosen.offset), chosen.offset
    if classes:
        ids, by_index = list(classes.ids), indexed.ids_in(classes)
        found = {name: classes.id_of(name) for name in names} | {n: by_index[n] for n in integers}
        for number, label in enumerate(labels):
            if label is not None and found[label] is None:
                name = label if names else indexed.names[label]
                raise choice.unknown(place(number), name, classes)
        positions = {label: id_ - offset for label, id_ in found.items() if id_ is not None}
    else:
        ids = [label + offset for label in integers]
        positions = {label: position for position, label in enumerate(integers)}
    if choice.siblings and not (choice.given or choice.stored.is_repeat):
        by_name = classes.ids_by_name or dict(zip(map(str, integers), ids, strict=True))
        _check_numerals(by_name, bool(classes), choice)
    return Labels(np.array([positions.get(n, UNLABELLED) for n in labels], np.int32), classes, ids)


def _check_not_one_hot(sets: list[Any], place: Place) -> None:
    """Refuses one-hot rows, which would pass for the ids 0 and 1."""
    filled = [each for each in sets if each is not None]
    always_both = len(filled) > 1 and all(set(each) == {0, 1} for each in filled)
    for number, each in enumerate(sets):
        if each and (always_both or (set(each) <= {0, 1} and len(set(each)) < len(each))):
            raise DatasetError(
                f"{place(number)}: the labels {list(each)!r} look one-hot; give the ids or names "
                "of those that it has"
            )


def _names_for_ids(ids: list[int], choice: ClassChoice) -> Sequence[str]:
    """Names classes that have only ids, since a multi-hot row needs the whole list of them."""
    if not all(map(str.isdecimal, names := choice.names_of_others)):
        return names
    is_dense = min(ids) >= 0 and max(ids) < _MOST_CLASSES
    return list(map(str, range(max(ids) + 1))) if is_dense else ()


def _numbered_sets(
    values: Sequence[Any], declared: Sequence[str], choice: ClassChoice, place: Place
) -> Labels:
    def checked(number: int, value: Any) -> list[Any] | None:
        items = value if isinstance(value, tuple) else (value,)
        labels = [label_value(item, partial(place, number)) for item in items]
        if labels == [None] and not isinstance(value, tuple):
            return None
        return [label for label in labels if label is not None]

    sets = [checked(number, value) for number, value in enumerate(values)]
    _check_not_one_hot(sets, place)
    users = {item: number for number, each in enumerate(sets) for item in each or ()}
    items, numbers = list(users), list(users.values())
    are_ids = all(isinstance(item, int) for item in items)
    are_ids = are_ids and not set(map(str, items)) <= set(declared or choice.known)
    if are_ids and not (declared or choice.given):
        declared = _names_for_ids(items, choice)
    if not (are_ids and (declared or choice.given)):
        items = list(map(str, items))
    labels = _numbered(items, declared, choice, lambda item: place(numbers[item]))
    by_item = dict(zip(users, labels.positions.tolist(), strict=True))
    own = np.array([UNLABELLED if each is None else n for n, each in enumerate(sets)], np.int32)
    renumbered = [sorted({by_item[item] for item in each or ()}) for each in sets]
    return replace(labels, positions=own, sets=renumbered)


def number_labels(
    values: Sequence[Any],
    positions: NDArray[np.int64],
    declared: Sequence[str],
    choice: ClassChoice,
    place: Place,
) -> Labels:
    """Numbers the labels, of which image i has values[positions[i]].

    `declared` are the classes that the source lists.
    """

    def user_of(number: int) -> str:
        return place(int(np.argmax(positions == number)))

    if any(isinstance(value, tuple) for value in values):
        labels = _numbered_sets(values, declared, choice, user_of)
    else:
        checked = [label_value(value, partial(user_of, n)) for n, value in enumerate(values)]
        labels = _numbered(checked, declared, choice, user_of)
    return replace(labels, positions=labels.positions[positions])
