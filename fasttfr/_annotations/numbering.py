"""Gives the objects' classes their ids, with one list for all the splits of a folder."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from .._dataset.manifest import Manifest
from .._errors import DatasetError
from .._labels.classes import check_spellings, in_default_order
from .._messages import arg
from .._options import listed, suggestion, warn
from .._text import tidy
from .annotations import Annotations, malformed
from .options import ObjectOptions

_LARGEST_ID = 2**31 - 1  # that a label map holds


def _first_of(annotations: Annotations, position: int, among: NDArray[np.bool_] | bool) -> str:
    return annotations.place(int(np.argmax((annotations.objects["class"] == position) & among)))


def _names_by_position(annotations: Annotations, used: list[int], given: list[str]) -> list[str]:
    """`classes` names the numbers, unless it has the declared names in another order."""
    names = annotations.names
    places = {name.casefold(): n for n, name in enumerate(given)}
    reorders = names != given and any(
        places.get(name.casefold(), n) != n for n, name in enumerate(names)
    )
    if given and not reorders:
        names = given
    elif not names and used:
        warn(
            f"nothing names the classes of {annotations.title}, so they are class_0, class_1 and "
            f"so on; put a classes.txt there, or pass {arg('classes', ...)}"
        )
        names = [f"class_{number}" for number in range(max(used) + 1)]
    for number in used:
        if number >= len(names) or not names[number]:
            place = _first_of(annotations, number, True)
            raise malformed(
                place,
                f"class {number} has no name: they count from 0, and are {listed(names)}; correct "
                f"it, or pass all names as {arg('classes', ...)}",
            )
    return names


def _own_ids(annotations: Annotations, names: list[str], used: list[int]) -> dict[str, int]:
    """Before any offset. An unused class goes if its id is not positive, or its name is taken."""
    if annotations.ids is None and not annotations.by_position:
        check_spellings(ordered := in_default_order(names))
        return {name: number for number, name in enumerate(ordered)}
    ids, numbering, in_use = annotations.ids or range(len(names)), dict[str, int](), set(used)
    for position in [*used, *(n for n in range(len(names)) if n not in in_use)]:
        name, id_ = names[position], ids[position]
        if position in in_use and (name in numbering or id_ < 0):
            problem = f"its class {name!r} has the id {id_}, but ids start at 0; renumber them"
            if name in numbering:
                problem = f"its class {id_} is named {name!r}, and so is another; rename one"
            raise malformed(_first_of(annotations, position, True), problem)
        if position in in_use or (name and (id_ > 0 or annotations.by_position)):
            numbering.setdefault(name, id_)
    return dict(sorted(numbering.items(), key=lambda pair: pair[1]))


def _shared(
    names: set[str], neighbours: Mapping[str, Manifest], single_file: bool
) -> tuple[dict[str, int], str]:
    """Files of their own may be unrelated, so they share only a list that has all the names."""
    for stem, other in neighbours.items():
        theirs = other.object_classes
        if theirs and (names <= theirs.keys() or not (single_file or other.single_file)):
            return theirs, stem
    return {}, ""


def _warn_of_other_ids(ids: dict[str, int], neighbours: Mapping[str, Manifest]) -> None:
    for stem, other in neighbours.items():
        if other.object_classes and not other.object_classes.items() <= ids.items():
            warn(
                f"{stem!r} has other classes of objects, or numbers them differently, so "
                f"label_map.pbtxt no longer fits it; write both with the same {arg('classes', ...)}"
            )
            return


def number_classes(
    annotations: Annotations,
    written: NDArray[np.bool_],
    options: ObjectOptions,
    neighbours: Mapping[str, Manifest],
    single_file: bool,
) -> tuple[dict[str, int], NDArray[np.int32]]:
    """Each name's id, and for the objects that are `written`, their positions among those."""
    classes, given = annotations.objects["class"], list(map(tidy, options.classes or ()))
    used, needed = np.unique(classes).tolist(), np.unique(classes[written]).tolist()
    names = (
        _names_by_position(annotations, used, given)
        if annotations.by_position
        else annotations.names
    )
    offset, origin = options.label_offset, ""
    base = {name: n for n, name in enumerate(given)} or _own_ids(annotations, names, used)
    if offset is None:
        offset = int(bool(given) or annotations.ids is None or 0 in base.values())
    ids = {name: id_ + offset for name, id_ in base.items()}
    if not given and options.label_offset is None:
        shared, origin = _shared({names[n] for n in needed}, neighbours, single_file)
        ids = shared or ids

    numbers = {name: number for number, name in enumerate(ids)}
    renumbering = np.zeros(max(used, default=0) + 1, np.int32)
    for position in needed:
        if (name := names[position]) not in numbers:
            whose = f" of split {origin!r}" if origin else ""
            message = (
                f"the class {name!r} is not among the classes{whose}: "
                f"{listed(ids)}{suggestion(name, ids)}. Fix it, or write every split with the full "
                f"list as {arg('classes', ...)}"
            )
            raise DatasetError(f"{_first_of(annotations, position, written)}: {message}")
        renumbering[position] = numbers[name]
    if max(map(abs, ids.values()), default=0) > _LARGEST_ID:
        raise malformed(
            annotations.title,
            f"its class ids pass {_LARGEST_ID:,}; number them anew with {arg('classes', ...)}",
        )
    _warn_of_other_ids(ids, neighbours)
    return ids, renumbering[classes[written]]
