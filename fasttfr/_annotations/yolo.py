"""Reads YOLO's label files, each of which has a row for a box, a polygon or a pose."""

from __future__ import annotations

import json
import math
import reprlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from .._messages import arg
from .._native import Strings
from .._storage.files import Files
from .._text import END_MARKS, decoded_text
from .annotations import Annotations, malformed, object_rows, unread_format
from .small_files import each_file
from .yolo_names import MOST_CLASSES, YoloClasses

_BOX, _SMALLEST_POLYGON = 4, 6  # numbers after the class
_VISIBLE = 2  # the flag of a keypoint
_KITTI_FIELDS = (15, 16)  # without and with a score


def _row(place: str, line: str, keypoint_numbers: int) -> tuple[int, list[float], list[float]]:
    """Parses a row into its class, its box's corners, and any polygon or pose."""
    try:
        index, *numbers = map(float, line.split())
    except ValueError:
        if len(line.split()) in _KITTI_FIELDS and line.strip()[0].isalpha():
            raise unread_format(place, "a row of KITTI's labels") from None
        raise malformed(
            place,
            f"expected numbers with spaces between them, got {reprlib.repr(line)}; correct it",
        ) from None
    if not (index.is_integer() and 0 <= index < MOST_CLASSES):
        raise malformed(
            place, f"expected a class number from 0 at the start, got {index:g}; correct it"
        )
    if len(numbers) in (_BOX, _BOX + keypoint_numbers):
        x, y, width, height = numbers[:_BOX]
        corners = [x - width / 2, y - height / 2, x + width / 2, y + height / 2]
        return int(index), corners, numbers[_BOX:]
    if keypoint_numbers or len(numbers) < _SMALLEST_POLYGON or len(numbers) % 2:
        raise malformed(
            place,
            f"{len(numbers)} numbers follow the class, but a box has 4, a polygon a pair for each "
            "corner, and a pose what data.yaml's kpt_shape says; correct it, or drop any "
            "confidence",
        )
    # After a longer row, a 2 is more likely the flag of a keypoint.
    least_id = 2 if len(numbers) == _SMALLEST_POLYGON else _VISIBLE + 1
    if numbers[-1].is_integer() and numbers[-1] >= least_id and max(numbers[:-1]) < _VISIBLE:
        raise malformed(
            place,
            f"it ends in {numbers[-1]:g}, which is no fraction of a side; if its last two numbers "
            "are a confidence and a track id, drop them from every row",
        )
    if max(numbers) == _VISIBLE:
        raise malformed(
            place, "a polygon cannot reach 2; if this is a pose, put its kpt_shape in a data.yaml"
        )
    xs, ys = numbers[::2], numbers[1::2]
    blank = 0 * sum(numbers)  # min and max would pass over a NaN
    return int(index), [min(xs) + blank, min(ys), max(xs), max(ys)], numbers


def _keypoints(poses: list[list[float]], shape: tuple[int, ...]) -> NDArray[np.float64]:
    """Gives [object, point, 3]. A point without a flag is unlabelled if negative or at (0, 0)."""
    points = np.zeros((len(poses), shape[0], 3))
    for row, pose in zip(points, poses, strict=True):
        if pose:
            row[:, : shape[1]] = np.reshape(pose, shape)
    if shape[1] == 2:
        points[..., 2] = _VISIBLE * ((points >= 0).all(axis=2) & points.any(axis=2))
    return points


def read_yolo(
    title: str,
    files: Files,
    ids: Sequence[str],
    class_list: YoloClasses,
    with_outlines: bool,
) -> Annotations:
    """Reads the `files`. Their ids come first in `ids`, before those of files without an image."""
    owners, lines, classes, boxes, outlines = list[int](), list[int](), [], [], []
    shape, poses = class_list.keypoint_shape, list[list[float]]()
    polygon_ends: dict[bool, str] = {}  # the first place where one ends in a whole number, or not
    for number, (place, data) in enumerate(each_file(files)):
        text = decoded_text(place, data).rstrip(END_MARKS)
        for line, row in enumerate(text.splitlines(), 1):
            if not row.strip():
                continue
            row_place = f"{place}, line {line}"
            index, box, polygon = _row(row_place, row, math.prod(shape) if shape else 0)
            if shape:
                poses.append(polygon)
                polygon = []
            if polygon:
                polygon_ends.setdefault(polygon[-1].is_integer(), row_place)
            owners.append(number)
            lines.append(line)
            classes.append(index)
            boxes += box
            if with_outlines:
                outlines.append(json.dumps([polygon]).encode() if polygon else b"")
    annotations = Annotations(
        title=title,
        images=ids,
        owners=np.array(owners, np.int64),
        objects=object_rows(boxes, classes),
        place=lambda index: f"{files.place(owners[index])}, line {lines[index]}",
        image_place=files.place,
        in_pixels=False,
        names=class_list.names,
        by_position=True,
        outlines=Strings.of(outlines) if with_outlines else None,
        keypoints=_keypoints(poses, shape) if shape else None,
        keypoint_names=class_list.keypoint_names or {},
        covers_all=True,
    )
    annotations.check_units("divide them by the picture's width and height")
    annotations.check_keypoints()
    if list(polygon_ends) == [True] and not with_outlines:
        raise malformed(
            polygon_ends[True],
            "this row could be a polygon, but it ends in a whole number, as all such rows do. If "
            "the last two numbers are a confidence and a track id, drop them from every row; if "
            f"these are polygons, start one at another corner, or pass {arg('masks', True)}",
        )
    return annotations
