"""Reads YOLO's label files, each of which has a row for a box or a polygon."""

from __future__ import annotations

import json
import reprlib
from collections.abc import Sequence

import numpy as np

from ..._messages import Message
from ..._native import Strings
from ..._options import warn
from ..._tables.table import decoded_text
from ..sources.source import ImageSource
from .annotations import Annotations, malformed, object_rows
from .small_files import each_file
from .yolo_names import MOST_CLASSES, ClassList

_BOX, _SMALLEST_POLYGON = 4, 6  # numbers after the class
_VISIBLE = 2  # the flag of a keypoint


def _row(place: str, line: str, keypoint_numbers: int) -> tuple[int, list[float], list[float]]:
    """The class, the box's corners, and any polygon."""
    try:
        index, *numbers = map(float, line.split())
    except ValueError:
        template = "expected numbers with spaces between them, got {line}; correct it"
        raise malformed(place, template, line=reprlib.repr(line)) from None
    if not (index.is_integer() and 0 <= index < MOST_CLASSES):
        template = "expected a class number from 0 at the start, got {index:g}; correct it"
        raise malformed(place, template, index=index)
    if len(numbers) in (_BOX, _BOX + keypoint_numbers):
        x, y, width, height = numbers[:_BOX]
        return int(index), [x - width / 2, y - height / 2, x + width / 2, y + height / 2], []
    if keypoint_numbers or len(numbers) < _SMALLEST_POLYGON or len(numbers) % 2:
        template = (
            "{count} numbers follow the class, but a box has 4, a polygon a pair for each corner, "
            "and a pose what data.yaml's kpt_shape says; correct it, or drop any confidence"
        )
        raise malformed(place, template, count=len(numbers))
    if max(numbers) == _VISIBLE:
        template = "a polygon cannot reach 2; if this is a pose, put its kpt_shape in a data.yaml"
        raise malformed(place, template)
    xs, ys = numbers[::2], numbers[1::2]
    blank = 0 * sum(numbers)  # min and max would pass over a NaN
    return int(index), [min(xs) + blank, min(ys), max(xs), max(ys)], numbers


def read_yolo(
    title: str,
    files: ImageSource,
    ids: Sequence[str],
    class_list: ClassList,
    with_outlines: bool,
) -> Annotations:
    """The first of `ids` name the images of the `files`. Any others are of files that have none."""
    owners, lines, classes, boxes, outlines = list[int](), list[int](), [], [], []
    for number, (place, data) in enumerate(each_file(files)):
        text = decoded_text(place, data, "save it as UTF-8").rstrip("\x1a\0")
        for line, row in enumerate(text.splitlines(), 1):
            if not row.strip():
                continue
            index, box, polygon = _row(f"{place}, line {line}", row, class_list.keypoint_numbers)
            owners.append(number)
            lines.append(line)
            classes.append(index)
            boxes += box
            if with_outlines:
                outlines.append(json.dumps([polygon]).encode() if polygon else b"")
    if class_list.keypoint_numbers:
        template = "{title!p} has poses; their boxes are stored, and their keypoints are not"
        warn(Message("keypoints_left_out", template, title=title))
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
        covers_all=True,
    )
    annotations.check_units("divide them by the picture's width and height")
    return annotations
