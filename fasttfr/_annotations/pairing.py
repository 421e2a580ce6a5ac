"""Pairs images with what the files of their split say of them."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._errors import DatasetError
from .._labels.matching import NONE
from .._labels.split_files import Part, Splits, is_test, same_split, splits_by_folder
from .._messages import arg
from .._options import listed
from .._split_names import is_only_a_split
from .._storage.files import Files, Indexes


class Paired(NamedTuple):
    """Of one part: each of its images' entry or NONE, its number of entries, and their places."""

    entries: Indexes
    size: int
    place: Callable[[int], str]


def chosen_split(split: object, names: Collection[str], title: object) -> str | None:
    """The one of a dataset's splits that the call's `split` means. Any other name mixes them."""
    if not isinstance(split, str) or not any(names):
        return None
    if split not in names and not is_only_a_split(split):
        return None
    if (name := same_split(split, names)) is None:
        raise DatasetError(
            f"{title} has no split {split!r}; choose from {listed(sorted(filter(None, names)))}, "
            f"or to mix them, pass {arg('split', {split: 1.0})}"
        )
    return name


def wanted_parts(
    parts: list[Part], images: Files, split: object, title: str, is_root: bool
) -> list[Part]:
    """A `split` that names one of the parts' splits chooses that one."""
    names = {part.split for part in parts}
    if chosen := chosen_split(split, names, title):
        return [part for part in parts if part.split == chosen]
    for name in splits_by_folder(images) if is_root and any(names) else ():
        if name and name not in names and not is_test(name):
            raise DatasetError(
                f"{title} has no file for the images of split {name!r}; add them, or write each "
                f"other split by itself, as with {arg('split', max(names))}"
            )
    return parts


def entries_of(parts: Sequence[Part], paired: Sequence[Paired], images: Files) -> Indexes:
    """Each image's entry among those of all the parts, one after another, or NONE."""
    entries, describers = np.full((2, len(images)), NONE, np.int64)
    starts = np.cumsum([0, *(each.size for each in paired)])
    for number, (part, own) in enumerate(zip(parts, paired, strict=True)):
        named, found = part.images[own.entries != NONE], own.entries[own.entries != NONE]
        for at in np.flatnonzero(entries[named] != NONE)[:1]:
            image, other = int(named[at]), describers[named[at]]
            raise DatasetError(
                f"{paired[other].place(int(entries[image] - starts[other]))} and "
                f"{own.place(int(found[at]))} both name {images.place(image)!r}; choose the files "
                "that are meant by a glob"
            )
        entries[named], describers[named] = found + starts[number], number
    return entries


def members_of(splits: Splits) -> NDArray[np.bool_]:
    """Which images are in any split."""
    return np.asarray(np.any(list(splits.values()), axis=0))
