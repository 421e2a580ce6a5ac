"""Moves a picture's window, mask, boxes and keypoints with its crop and flip."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._errors import DatasetError
from .._messages import arg, listed
from .._pixels.masks import VOID
from .._pixels.transform import Transform
from .._records.image_keys import CLASS_MASK, OBJECT_LABEL
from .._skips import UnusableImage
from .mirroring import mirroring_of
from .objects import Keypoints, RecordObjects, bad_objects

_ROUNDING = 1e-6  # of a side, by which float32 may put a point outside the crop


def _margins(transform: Transform) -> list[int]:
    """Returns the rows of padding above the picture and the columns left of it, before any flip."""
    if transform.size == transform.canvas:
        return [0, 0]
    whole = transform._replace(flip=False).boxes(np.array([[0.0, 0.0, 1.0, 1.0]]))
    return list(map(round, (whole[0, :2] * transform.canvas).tolist()))


def padding_shift(main: Transform, extra: Transform) -> tuple[int, int]:
    """Returns how far down and right an extra picture must move to lie on the main one.

    Each of the two is centred to a whole pixel of its own, and their pixels differ in size.
    """
    shifts = []
    for axis, (margin, own) in enumerate(zip(_margins(main), _margins(extra), strict=True)):
        wanted = round(margin * extra.canvas[axis] / main.canvas[axis])
        shifts.append(min(wanted, extra.canvas[axis] - extra.size[axis]) - own)
    return shifts[0], -shifts[1] if main.flip else shifts[1]


def shown_box(transform: Transform) -> list[float]:
    """Returns the part of the stored picture that the canvas covers, before any flip.

    It is ymin, xmin, ymax and xmax, as fractions. Padding reaches beyond 0 and 1.
    """
    starts, ends = [], []
    for axis, (stored, size, canvas, margin) in enumerate(
        zip(transform.stored, transform.size, transform.canvas, _margins(transform), strict=True)
    ):
        step = transform.crop[2 + axis] / size
        start = transform.crop[axis] - margin * step
        starts.append(start / stored)
        ends.append((start + canvas * step) / stored)
    return starts + ends


def mask_of(objects: RecordObjects, transform: Transform) -> Any:
    if (mask := objects.class_mask(transform.stored)) is None:
        raise UnusableImage("no_mask", key=CLASS_MASK)
    return np.array(transform.mask(mask, VOID), order="C")


def objects_of(objects: RecordObjects, transform: Transform) -> tuple[dict[str, Any], Any]:
    """Returns the boxes, labels and crowd flags of the objects that are shown, and their numbers.

    Boxes are clipped to the crop, and an object is left out if nothing of its box remains.
    """
    boxes, labels = objects.sound_boxes(lenient=True), objects.labels()
    if labels is None and len(boxes):
        raise bad_objects(f"its boxes have no ids under {OBJECT_LABEL!r}")
    moved = transform.boxes(boxes.clip(0, 1)).astype(np.float32)
    kept = np.flatnonzero((moved[:, :2] < moved[:, 2:]).all(axis=1))
    ids = kept if labels is None else labels[kept]
    return {"boxes": moved[kept], "labels": ids, "is_crowd": objects.crowds(len(boxes))[kept]}, kept


def _flipped_order(names: list[bytes], count: int, user_swaps: bool) -> list[int]:
    """Returns the order of one object's keypoints in a mirror, or raises if that is unclear.

    With `user_swaps`, keypoints among which no pair is known keep their order. Some pairs are
    never swapped without the others.
    """
    if any(names):
        mirroring = mirroring_of(tuple(names))
        if not mirroring.unclear:
            return mirroring.order
        if mirroring.swaps:
            raise DatasetError(
                f"a flip swaps left and right keypoints, but {listed(mirroring.unclear, 4)} have "
                f"no clear side or partner; pass {arg('flip', False)}, or start each of these "
                "names with 'left_', 'right_' or 'mid_', and write again"
            )
    elif count < 2:
        return list(range(count))
    if not user_swaps:
        raise DatasetError(
            "no names tell which of its keypoints are left and right, which a flip would have "
            f"to swap; pass {arg('flip', False)}, or add 'window' to {arg('target')} and swap "
            "any such pairs where its 'flip' is set"
        )
    return list(range(count))


def moved_keypoints(
    found: Keypoints, transform: Transform, least: int, user_swaps: bool
) -> NDArray[np.float32]:
    """Returns y, x and visibility in the shape [objects, at least `least`, 3].

    A keypoint that is not shown is all zeros. In a mirror the left eye is the right one, so a flip
    swaps the keypoints of each such pair.
    """
    points = found.points
    places, is_inside = transform.points(points[:, :2], _ROUNDING * max(transform.stored))
    moved = np.column_stack([places, points[:, 2]])
    moved[~is_inside | (points[:, 2] <= 0)] = 0
    padded = np.zeros((len(found.counts), max([least, *found.counts]), 3), np.float32)
    first = 0
    for number, count in enumerate(found.counts):
        own = slice(first, first + count)
        first += count
        padded[number, :count] = moved[own]
        if transform.flip and points[own, 2].any():
            padded[number, :count] = moved[own][_flipped_order(found.names[own], count, user_swaps)]
    return padded
