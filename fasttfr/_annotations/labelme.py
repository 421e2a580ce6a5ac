"""Reads LabelMe's JSON, which has a file for each image."""

from __future__ import annotations

import json
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from .._labels.matching import NONE, Matcher
from .._labels.numbering import positions_of
from .._native import Strings
from .._storage.files import Files
from .._text import decoded_text, text_of
from .annotations import Annotations, malformed, object_rows, rotated_box, stated_sizes
from .small_files import each_file, ids_by_stem

_CIRCLE = np.exp(2j * np.pi * np.arange(64) / 64)  # its corners include the four extremes


class _Shape(msgspec.Struct):
    label: str | int
    points: list[tuple[float, float]]
    shape_type: str | None = None
    group_id: int | str | None = None


class _Document(msgspec.Struct, rename="camel"):
    shapes: list[_Shape] | None = None
    image_path: str | None = None
    image_height: float | None = None
    image_width: float | None = None


def _document(place: str, data: bytes) -> _Document:
    try:
        return msgspec.json.decode(decoded_text(place, data), type=_Document, strict=False)
    except (msgspec.DecodeError, RecursionError) as error:
        problem = f"it is not LabelMe's JSON ({error}); correct it, or choose the others by a glob"
        raise malformed(place, problem) from None


def _corners(place: str, shape: _Shape) -> NDArray[np.float64]:
    """Gives the corners of the polygon that a shape covers. A painted mask gives its box."""
    kind, points = shape.shape_type or "polygon", np.array(shape.points, np.float64).reshape(-1, 2)
    if kind == "polygon" and len(points):
        return points
    if kind in ("rectangle", "mask") and len(points) in (2, 4):
        (left, top), (right, bottom) = points.min(axis=0), points.max(axis=0)
        return np.array([[left, top], [right, top], [right, bottom], [left, bottom]])
    if kind == "circle" and len(points) == 2:
        around = np.linalg.norm(points[1] - points[0]) * _CIRCLE
        corners: NDArray[np.float64] = points[0] + np.column_stack([around.real, around.imag])
        return corners
    if kind in ("rotation", "oriented_rectangle"):
        raise rotated_box(place, f"its shape_type {kind!r}")
    raise malformed(
        place,
        f"a {kind!r} of {len(points)} points has no box; remove it, or draw a rectangle, circle or "
        "polygon",
    )


def _instances(shapes: list[_Shape]) -> list[list[int]]:
    """Groups the shapes into objects. Those with one label and one group_id are one object."""
    groups: dict[Any, list[int]] = {}
    for number, shape in enumerate(shapes):
        key = number if shape.group_id is None else (shape.label, shape.group_id)
        groups.setdefault(key, []).append(number)
    return list(groups.values())


def read_labelme(title: str, files: Files, matcher: Matcher, with_outlines: bool) -> Annotations:
    """A file describes the image of its own stem or, if there is none, that of its imagePath."""
    stated_names, sizes = list[str](), list[list[float]]()
    owners, places, labels, boxes, outlines = [], [], [], [], []
    stems = [stem.rpartition("/")[2] for stem in files.stems()]
    has_image = np.not_equal(matcher.exact_images_of(stems), NONE)
    is_used = np.zeros(len(files), np.bool_)
    for number, (place, data) in enumerate(each_file(files)):
        if not has_image[number] and b"shapes" not in data.replace(b"\0", b""):
            continue  # Some other JSON lies among them.
        document = _document(place, data)
        if (shapes := document.shapes) is None:
            raise malformed(place, "it has no `shapes`, as LabelMe's JSON does; remove it")
        for pieces in _instances(shapes):
            places.append(f"{place}, shapes[{pieces[0]}]")
            polygons = [_corners(f"{place}, shapes[{n}]", shapes[n]) for n in pieces]
            if not (label := text_of(shapes[pieces[0]].label)):
                raise malformed(places[-1], "it has no label; give it one")
            corners = np.concatenate(polygons)
            owners.append(len(sizes))
            labels.append(label)
            boxes.append([*corners.min(axis=0), *corners.max(axis=0)])
            if with_outlines:
                is_painted = any(shapes[n].shape_type == "mask" for n in pieces)
                outline = json.dumps([each.ravel().tolist() for each in polygons])
                outlines.append(b"" if is_painted else outline.encode())
        is_used[number] = True
        stated_names.append((document.image_path or "").replace("\\", "/").rpartition("/")[2])
        sizes.append([document.image_height or 0, document.image_width or 0])
    files = files.where(is_used)
    names, classes = positions_of(labels)
    annotations = Annotations(
        title=title,
        images=ids_by_stem(files, stated_names, matcher),
        owners=np.array(owners, np.int64),
        objects=object_rows(boxes, classes),
        place=places.__getitem__,
        image_place=files.place,
        in_pixels=True,
        names=names,
        sizes=stated_sizes(sizes),
        outlines=Strings.of(outlines) if with_outlines else None,
    )
    annotations.check_units("multiply them by the picture's width and height")
    return annotations
