"""Pairs images with what the files of their split say of them: rows, annotations or masks."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from .._errors import DatasetError
from .._messages import Place, chained_places
from .._storage.files import Files, Indexes
from .matching import NONE, Matcher


class PartIds(NamedTuple):
    """The ids by which one part names its images. `title` and `place` are for messages."""

    ids: Sequence[str]
    title: str
    place: Place


class Pairing(NamedTuple):
    """An entry is the position of an id among those of all the parts, one part after another."""

    entries: Indexes  # for each image, or NONE
    named: list[Indexes]  # for each part, the images that it names
    unused: int  # the number of ids that name no image


def join_parts(
    scopes: Sequence[Indexes],
    images: Files,
    ids_of: Callable[[int, Matcher], PartIds],
    noun: str,
    matcher: Matcher | None = None,
) -> Pairing:
    """Matches the ids of part n among the images scopes[n], and refuses an image named twice.

    `ids_of` gets the part's number and the matcher of its images. `noun` is what an id belongs to.
    A caller that has the `matcher` of all the images passes it, so that it is not built again.
    """
    entries = np.full(len(images), NONE, np.int64)
    named, places, sizes, unused = [], [], list[int](), 0
    for number, scope in enumerate(scopes):
        if len(scope) == len(images):
            own = matcher = matcher or Matcher(images)
        else:
            own = Matcher(images.take(scope))
        part = ids_of(number, own)
        rows = np.full(len(scope), NONE, np.int64)
        if part.ids or len(scopes) == 1:  # Some tools write a file for an empty split.
            rows, strays = own.join(part.ids, part.title, part.place, noun)
            unused += strays
        own_images, own_entries = scope[rows != NONE], rows[rows != NONE] + sum(sizes)
        places.append(part.place)
        sizes.append(len(part.ids))
        if (is_taken := entries[own_images] != NONE).any():
            first, place = int(np.argmax(is_taken)), chained_places(places, sizes)
            image = int(own_images[first])
            raise DatasetError(
                f"{place(int(entries[image]))} and {place(int(own_entries[first]))} both name "
                f"{images.place(image)!r}; choose the files that are meant by a glob"
            )
        entries[own_images] = own_entries
        named.append(own_images)
    return Pairing(entries, named, unused)
