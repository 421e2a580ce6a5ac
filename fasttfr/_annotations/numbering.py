"""Turns the classes that annotations state into those of the call's list."""

from __future__ import annotations

import re
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from .._dataset.classes import ClassList
from .._dataset.manifest import Manifest
from .._labels.classes import ClassChoice, StoredSplits, check_chosen
from .._messages import arg, listed, warn
from .._storage.location import Location
from .._text import tidy
from .annotations import Annotations, malformed
from .label_map import check_label_map, users_label_map
from .options import ObjectOptions

_LARGEST_ID = 2**31 - 1  # that a label map holds
_BACKGROUND = re.compile(r"_*(background|bg)_*", re.I)


def _first_of(annotations: Annotations, position: int, among: NDArray[np.bool_] | bool) -> str:
    return annotations.place(int(np.argmax((annotations.objects["class"] == position) & among)))


def _names_by_position(annotations: Annotations, used: list[int], given: list[str]) -> list[str]:
    """Names numbered classes. The `given` names do, unless they only reorder the declared ones."""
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


def _declared(annotations: Annotations, names: list[str], used: list[int]) -> ClassList | None:
    """Gives the classes with the files' ids, moved to start at 1, or None if there are no ids.

    An unused class is left out if it is the background, or if its name is taken.
    """
    if annotations.ids is None and not annotations.by_position:
        return None
    ids, numbering, in_use = annotations.ids or range(len(names)), dict[str, int](), set(used)
    unused = sorted(set(range(len(names))) - in_use, key=lambda n: (ids[n] < 1, n))
    for position in [*used, *unused]:
        name, id_ = names[position], ids[position]
        if position in in_use and (name in numbering or id_ < 0):
            problem = f"its class {name!r} has the id {id_}, but ids start at 0; renumber them"
            if name in numbering:
                problem = f"its class {id_} is named {name!r}, and so is another; rename one"
            raise malformed(_first_of(annotations, position, True), problem)
        is_class = id_ > 0 or (id_ == 0 and not _BACKGROUND.fullmatch(name))
        if position in in_use or (name and (is_class or annotations.by_position)):
            numbering.setdefault(name, id_)
    classes = ClassList.of(dict(sorted(numbering.items(), key=lambda pair: pair[1])))
    return classes.with_offset(1 if annotations.ids is None or 0 in classes.ids else 0)


def _check_counted_from_0(title: str, used: list[int], classes: list[str]) -> None:
    if used and min(used) > 0 and max(used) < len(classes):
        raise malformed(
            title,
            f"no box has class 0, so 1 could be {classes[0]!r} or {classes[1]!r}. Pass "
            f"{arg('label_offset', 0)}, which stores the numbers as they are and names them from "
            f"0; if 1 is {classes[0]!r}, also put 'background' first in {arg('classes')}",
        )


def only_of_classes(annotations: Annotations, classes: list[str]) -> Annotations:
    """Drops the objects of other classes. Numbers without names are positions in `classes`."""
    given, column = list(map(tidy, classes)), annotations.objects["class"]
    if not (names := annotations.names):
        return annotations.take(np.flatnonzero(column < len(given)))
    if annotations.by_position:
        _names_by_position(annotations, np.unique(column).tolist(), [])
    check_chosen(given, names, annotations.title)
    kept = np.flatnonzero(np.isin(names, given)[column])
    return replace(annotations.take(kept), by_position=False, ids=None)


def number_classes(
    annotations: Annotations,
    written: NDArray[np.bool_],
    options: ObjectOptions,
    stored: StoredSplits,
    folder: Location,
) -> tuple[ClassList, NDArray[np.int32]]:
    """Gives the classes, and for each object that is `written` its position among them."""
    column, given = annotations.objects["class"], list(map(tidy, options.classes or ()))
    used, needed = np.unique(column).tolist(), np.unique(column[written]).tolist()
    names = annotations.names
    if annotations.may_count_from_1 and options.label_offset != 0:
        _check_counted_from_0(annotations.title, used, given)
    if annotations.by_position:
        names = _names_by_position(annotations, used, given)
    declared = None if given else _declared(annotations, names, used)
    default_offset = 1 if declared is None else declared.offset

    def stored_classes(manifest: Manifest) -> ClassList | None:
        """A manifest stores the ids of objects, and their offset only if its call gave one."""
        if not (classes := manifest.schema.object_classes):
            return None
        if (offset := manifest.record_options.get("label_offset")) is None:
            offset = min(classes.ids) if declared is None else default_offset
        return replace(classes, offset=offset)

    choice = ClassChoice(given, options.label_offset, default_offset, stored, stored_classes)
    wanted = {names[position] for position in needed}
    classes = choice.choose(wanted, declared, {names[position] for position in used})
    own_map = None if stored.is_repeat else users_label_map(folder, names)
    if own_map is not None:
        if not given and options.label_offset is None:
            classes = own_map.extended(sorted(wanted))
        check_label_map(folder, own_map, classes)

    positions = {id_: position for position, id_ in enumerate(classes.ids)}
    renumbering = np.zeros(max(used, default=0) + 1, np.int32)
    for position in needed:
        if (id_ := classes.id_of(names[position])) is None:
            place = _first_of(annotations, position, written)
            raise choice.unknown(place, names[position], classes)
        renumbering[position] = positions[id_]
    if max(map(abs, classes.ids), default=0) > _LARGEST_ID:
        raise malformed(
            annotations.title,
            f"its class ids pass {_LARGEST_ID:,}; number them anew with {arg('classes', ...)}",
        )
    return ClassList(classes.names, classes.ids), renumbering[column[written]]
