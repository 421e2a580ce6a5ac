"""Turns labels into ids, with one list of classes for all the splits of a folder."""

from __future__ import annotations

import numbers
import unicodedata
from collections.abc import Callable, Collection, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._dataset.manifest import Manifest
from .._errors import DatasetError
from .._messages import arg, in_command
from .._options import listed, suggestion, warn
from .._records.image_keys import LABEL
from .._system import fsdecode

UNLABELLED = -1


@dataclass(frozen=True)
class Labels:
    """Image i has ids[positions[i]], which `classes` names. Without labels, `ids` is None.

    The position just past `ids` is for the images of a split that has no labels. If images have
    several labels, image i has those at the positions sets[positions[i]].
    """

    positions: NDArray[np.int32]
    ids: list[int] | None = None
    classes: list[str] | None = None
    sets: list[list[int]] | None = None

    def counts(self, images: NDArray[np.int64]) -> dict[Any, int]:
        if self.ids is None:
            return {}
        sets = self.sets or [[position] for position in range(len(self.ids))]
        counts, uses = [0] * len(self.ids), np.bincount(self.positions[images]).tolist()
        for positions, count in zip(sets, uses, strict=False):
            for position in positions:
                counts[position] += count
        return dict(zip(self.classes or self.ids, counts, strict=True))


def label_value(value: Any, place: Callable[[], str]) -> str | int | None:
    """A class name, an id, or None for no label."""
    if isinstance(value, str | bytes):
        return str(fsdecode(value)) or None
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
    """The distinct values as they come, and each one's position among them."""
    numbering = {value: number for number, value in enumerate(dict.fromkeys(values))}
    return list(numbering), np.fromiter(map(numbering.__getitem__, values), np.int64, len(values))


def as_tuple(value: Any) -> Any:
    """A list, set or array of labels. Anything else stays as it is."""
    value = value.tolist() if isinstance(value, np.ndarray) else value
    if isinstance(value, set | frozenset):
        return tuple(sorted(value, key=str))
    return tuple(value) if isinstance(value, list) else value


def distinct_labels(
    values: Sequence[Any], place: Callable[[int], str]
) -> tuple[list[Any], NDArray[np.int64]]:
    """As positions_of, with several labels as a tuple."""
    with suppress(TypeError):
        return positions_of(values)
    values = list(map(as_tuple, values))
    for index, value in enumerate(values):
        for item in value if isinstance(value, tuple) else [value]:
            if not isinstance(item, Hashable):
                label_value(item, partial(place, index))
    return positions_of(values)


def _composed(name: str) -> str:
    return unicodedata.normalize("NFC", name)


def in_default_order(names: Collection[str]) -> list[str]:
    numerals = all(name.removeprefix("-").isdecimal() for name in names)
    return sorted(names, key=(lambda name: (int(name), name)) if numerals else None)


def check_spellings(classes: list[str]) -> None:
    """Refuses two spellings of what may be one name. The letters A and a are two classes."""
    seen: dict[str, str] = {}
    for name in classes:
        plain = " ".join(unicodedata.normalize("NFKC", name).casefold().split()).rstrip(".")
        if not plain.isprintable():  # It has a NUL, a zero-width space or the like.
            plain = "".join(filter(str.isprintable, plain))
        if len(name) > 1 and (similar := seen.setdefault(plain, name)) != name:
            raise DatasetError(
                f"{similar!r} and {name!r} could be one class or two; spell them alike, or list "
                f"both in {arg('classes', ...)}"
            )


def _shared_classes(
    names: set[str], neighbours: dict[str, Manifest], single_file: bool
) -> tuple[list[str] | None, str]:
    """The classes of a split beside this one, and which split that is."""
    overlapping = None
    for stem, other in neighbours.items():
        theirs = set(map(_composed, other.classes or ()))
        if theirs and (names <= theirs or not (single_file or other.single_file)):
            return other.classes, stem
        overlapping = stem if names & theirs else overlapping
    if overlapping is not None:
        warn(
            f"{overlapping} has some of these classes but not all, so the two number them "
            f"differently; pass the same {arg('classes', ...)} to both calls"
        )
    return None, ""


def _ids_by_name(ids: Sequence[int], classes: list[str] | None, offset: int) -> dict[str, int]:
    """Without classes, a label's name is the numeral that it was given as."""
    names = [str(id_ - offset) for id_ in ids] if classes is None else map(_composed, classes)
    return dict(zip(names, ids, strict=True))


def _warn_of_other_ids(labels: Labels, offset: int, neighbours: dict[str, Manifest]) -> None:
    ours = _ids_by_name(labels.ids or [], labels.classes, offset)
    for stem, other in neighbours.items():
        theirs = {}
        if other.classes is not None:
            names = map(_composed, other.classes)
            theirs = {name: id_ for id_, name in enumerate(names, other.label_offset)}
        elif LABEL in (other.image_keys or ()):
            theirs = {name: int(name) + other.label_offset for name in ours if name.isdecimal()}
        for name, id_ in theirs.items():
            if ours.get(name, id_) != id_:
                warn(
                    f"class {name!r} is {ours[name]} here but {id_} in {stem!r}; write both with "
                    f"the same {arg('classes')} and {arg('label_offset')}"
                )
                return


def numbered(
    values: Sequence[Any],
    positions: NDArray[np.int64],
    given: list[str] | None,
    offset: int,
    neighbours: dict[str, Manifest],
    single_file: bool,
    place: Callable[[int], str],
) -> Labels:
    """Image i has the label values[positions[i]]; `place` names an image."""

    def user_of(number: int) -> str:
        return place(int(np.argmax(positions == number)))

    labels = [label_value(value, partial(user_of, number)) for number, value in enumerate(values)]
    labels = [_composed(label) if isinstance(label, str) else label for label in labels]
    names = {label for label in labels if isinstance(label, str)}
    integers = {label for label in labels if isinstance(label, int)}
    if names and integers:
        raise DatasetError(
            f"labels must be all names or all ids, but {user_of(labels.index(min(names)))} has "
            f"{min(names)!r} and {user_of(labels.index(min(integers)))} has {min(integers)}"
        )
    classes, origin = given, ""
    if names and classes is None:
        classes, origin = _shared_classes(names, neighbours, single_file)
        if classes is None:
            classes = in_default_order(names)
            check_spellings(classes)
    keys: list[Any] = sorted(integers)
    if classes is not None:
        keys = [_composed(name) for name in classes] if names else list(range(len(classes)))
    numbering = {key: number for number, key in enumerate(keys)}
    for number, label in enumerate(labels):
        if label is not None and label not in numbering:
            whose = f" of split {origin!r}" if origin else ""
            hint = suggestion(str(label), keys) if names else " (integer labels are ids, from 0)"
            raise DatasetError(
                f"{user_of(number)} has the label {label!r}, which is not among the "
                f"classes{whose}: {listed(classes or ())}{hint}. Fix the label, or write every "
                f"split with the full list as {arg('classes', ...)}"
            )
    renumbering = np.array([numbering.get(label, UNLABELLED) for label in labels], np.int32)
    ids = [key + offset for key in (keys if classes is None else range(len(classes)))]
    result = Labels(renumbering[positions], ids, classes)
    related = {
        stem: other
        for stem, other in neighbours.items()
        if origin or given or not (single_file or other.single_file)
    }
    if related:
        _warn_of_other_ids(result, offset, related)
    return result
