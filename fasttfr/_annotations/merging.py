"""Makes one set of annotations from those of several files or splits."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from .._dataset.classes import ClassList
from .._dataset.schema import joint_keypoints
from .._labels.matching import NONE
from .._messages import arg, chained_places
from .._native import Strings
from .annotations import Annotations, malformed


def _shared_list(parts: Sequence[Annotations]) -> Annotations | None:
    """Finds a part whose list of classes serves all the others as it is."""
    longest = max(parts, key=lambda part: len(part.names))
    if all(part.by_position for part in parts):
        fits = all(part.names == longest.names[: len(part.names)] for part in parts)
    else:
        fits = all((part.names, part.ids) == (longest.names, longest.ids) for part in parts)
    return longest if fits else None


def _united_list(parts: Sequence[Annotations]) -> tuple[list[str], list[int] | None]:
    """Unites the parts' classes by name. Each keeps the first id that it has, if that is free."""
    for part in parts:
        if part.by_position and (part.objects["class"] >= len(part.names)).any():
            raise malformed(
                part.place(int(np.argmax(part.objects["class"]))),
                "its class has no name, and those of other files have; name it as they do, or "
                f"write each split with its own call and {arg('classes', ...)}",
            )
    if any(part.ids is None and not part.by_position for part in parts):
        return list(dict.fromkeys(name for part in parts for name in part.names)), None
    united = ClassList()
    for part in parts:
        ids = part.ids or range(len(part.names))
        pairs = zip(part.names, ids, strict=True)
        united = united.joined(ClassList.of({name: id_ for name, id_ in pairs if name}))
    return list(united.names), list(united.ids)


def _keypoints(parts: Sequence[Annotations]) -> NDArray[np.float64] | None:
    counts = [part.keypoints.shape[1] for part in parts if part.keypoints is not None]
    if not counts:
        return None
    padded = [np.zeros((len(part.objects), max(counts), 3)) for part in parts]
    for points, part in zip(padded, parts, strict=True):
        if part.keypoints is not None:
            points[:, : part.keypoints.shape[1]] = part.keypoints
    return np.concatenate(padded)


def merged(title: str, parts: Sequence[Annotations]) -> Annotations:
    """Joins the parts. The images and objects of each follow those of the part before it."""
    if len(parts) == 1:
        return parts[0]
    if len(units := {part.in_pixels: part for part in parts if len(part.objects)}) > 1:
        raise malformed(
            units[True].title,
            f"its boxes are in pixels, but those of {units[False].title} are fractions; write each "
            "with its own call",
        )
    objects = [part.objects.copy() for part in parts]
    if (shared := _shared_list(parts)) is not None:
        names, ids = shared.names, shared.ids
    else:
        names, ids = _united_list(parts)
        positions = {name: position for position, name in enumerate(names)}
        for rows, part in zip(objects, parts, strict=True):
            renumbering = np.array([positions.get(name, 0) for name in part.names], np.int32)
            rows["class"] = renumbering[rows["class"]]
    counts = [len(part.images) for part in parts]
    owners = [
        np.where(part.owners == NONE, NONE, part.owners + start)
        for part, start in zip(parts, accumulate([0, *counts]), strict=False)
    ]
    sizes = [
        np.zeros((count, 2), np.uint32) if part.sizes is None else part.sizes
        for part, count in zip(parts, counts, strict=True)
    ]
    source_ids = [part.source_ids for part in parts if part.source_ids is not None]
    outlines = [(b"", part.outlines) for part in parts if part.outlines is not None]
    return Annotations(
        title=title,
        images=[image for part in parts for image in part.images],
        owners=np.concatenate(owners),
        objects=np.concatenate(objects),
        place=chained_places([part.place for part in parts], list(map(len, objects))),
        image_place=chained_places([part.image_place for part in parts], counts),
        in_pixels=next(iter(units), True),
        names=names,
        ids=ids,
        by_position=shared is not None and shared.by_position,
        may_count_from_1=any(part.may_count_from_1 for part in parts),
        sizes=np.concatenate(sizes),
        source_ids=np.concatenate(source_ids) if len(source_ids) == len(parts) else None,
        has_difficult=any(part.has_difficult for part in parts),
        outlines=Strings.join(outlines) if len(outlines) == len(parts) else None,
        keypoints=_keypoints(parts),
        keypoint_names=joint_keypoints({part.title: part.keypoint_names for part in parts}),
        covers_all=parts[0].covers_all,
    )
