"""Reads COCO's JSON for instances and for keypoints."""

from __future__ import annotations

import json
import re
import reprlib
from collections.abc import Callable
from itertools import chain, repeat
from operator import attrgetter
from typing import Any, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from .._messages import listed
from .._native import Strings
from .._storage.location import Location
from .._text import text_of
from .annotations import Annotations, is_turned, malformed, object_rows, rotated_box, stated_sizes
from .small_files import text_in

T = TypeVar("T")

_MISFITS = (TypeError, ValueError, OverflowError)
_NO_OUTLINE = re.compile(rb'null|""|[\s\[\]{}]*')
_COCO_BOX_MODE = re.compile(r"1(\.0)?|.*\bXYWH_ABS\b.*")  # Detectron2's, by number or by name


# The fields that are read. Their values are checked a column at a time, for better messages.
class _Image(msgspec.Struct, gc=False):
    id: Any = None
    file_name: Any = None
    coco_url: Any = None
    height: Any = 0
    width: Any = 0


class _Category(msgspec.Struct, gc=False):
    id: Any = None
    name: Any = None
    supercategory: Any = None
    keypoints: Any = None


class _Object(msgspec.Struct, gc=False):
    image_id: Any = None
    category_id: Any = None
    bbox: Any = None
    area: Any = None
    iscrowd: Any = 0
    ignore: Any = 0
    keypoints: Any = None
    segmentation: msgspec.Raw = msgspec.Raw()
    attributes: Any = None
    bbox_mode: Any = None


class _Document(msgspec.Struct):
    images: list[_Image]
    categories: list[_Category]
    annotations: list[_Object] | None = None


def _floats(values: list[Any]) -> NDArray[np.float64]:
    """Converts numbers, with NaN for a null."""
    return np.array(values, np.float64).reshape(len(values))


def _boxes(values: list[Any]) -> NDArray[np.float64]:
    if set(map(type, values)) - {list} or set(map(len, values)) - {4}:
        raise ValueError
    return np.fromiter(chain.from_iterable(values), np.float64, 4 * len(values)).reshape(-1, 4)


def _keypoints(values: list[Any]) -> NDArray[np.float64] | None:
    """Gives [object, point, 3], with shorter lists padded by points that are not labelled."""
    if not any(values):
        return None
    if any(each and (type(each) is not list or len(each) % 3) for each in values):
        raise ValueError
    points = np.zeros((len(values), max(len(each or ()) for each in values)))
    for row, each in zip(points, values, strict=True):
        row[: len(each or ())] = each or ()
    return points.reshape(len(values), -1, 3)


def _lists_of_names(values: list[Any]) -> list[list[str]]:
    if any(each and type(each) is not list for each in values):
        raise TypeError
    return [_texts(each or []) for each in values]


def _ids(values: list[Any]) -> list[Any]:
    """Brings ids into one form, since some tools write 7 here, and "7" or 7.0 there."""
    if not set(map(type, values)) - {int}:
        return values
    if set(map(type, values)) - {int, float, str}:
        raise TypeError
    texts = map(text_of, values)
    return [int(text) if text.isdecimal() and text == str(int(text)) else text for text in texts]


def _integers(values: list[Any]) -> NDArray[np.int64]:
    return np.array(_ids(values), np.int64)


def _texts(values: list[Any]) -> list[str]:
    if set(map(type, values)) - {str, int} or "" in values:
        raise TypeError
    return list(map(text_of, values))


class _Section:
    """One of the file's lists, read a field at a time."""

    def __init__(self, title: str, name: str, items: list[Any]) -> None:
        self._title, self._name, self.items = title, name, items

    def place(self, index: int) -> str:
        return _place(self._title, self._name, index)

    def column(self, key: str, convert: Callable[[list[Any]], T], kind: str) -> T:
        values = list(map(attrgetter(key), self.items))
        try:
            return convert(values)
        except _MISFITS:
            for index, value in enumerate(values):
                try:
                    convert([value])
                except _MISFITS:
                    shown = "nothing" if value is None else reprlib.repr(value)
                    place = self.place(index)
                    raise malformed(
                        place, f"expected {kind} as {key!r}, got {shown}; correct it"
                    ) from None
            raise

    def numbering(self, ids: list[Any]) -> dict[Any, int]:
        numbers = dict(zip(ids, range(len(ids)), strict=True))
        if len(numbers) == len(ids):
            return numbers
        index, id_ = next((index, id_) for index, id_ in enumerate(ids) if numbers[id_] != index)
        raise malformed(
            self.place(index),
            f"its id {id_!r} is that of item {numbers[id_]} too; give each its own",
        )


def _place(title: str, section: str, index: int) -> str:
    return f"{title}, {section}[{index}]"


def _parsed(text: str, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(text, type=kind)
    except msgspec.ValidationError:
        raise
    except msgspec.DecodeError:  # json also takes the NaN that Python writes, and counts lines
        return msgspec.json.decode(msgspec.json.encode(json.loads(text)), type=kind)


def _document(file: Location) -> _Document:
    text = text_in(file)
    try:
        return _parsed(text, _Document)
    except msgspec.ValidationError as error:
        raise malformed(
            str(file), f"it is not a COCO file of instances ({error}); correct or convert it"
        ) from None
    except (ValueError, RecursionError) as error:
        raise malformed(
            str(file), f"it is not JSON ({error}); export or download it again"
        ) from None


def _positions(ids: list[Any], numbers: dict[Any, int]) -> NDArray[np.int64]:
    return np.fromiter(map(numbers.get, ids, repeat(-1)), np.int64, len(ids))


def _outline(item: _Object) -> Any:
    return b"" if _NO_OUTLINE.fullmatch(item.segmentation) else item.segmentation


def _check_upright(objects: _Section) -> None:
    """Refuses a box that CVAT has rotated, whose bbox is the one before the rotation."""
    for index, attributes in enumerate(map(attrgetter("attributes"), objects.items)):
        if isinstance(attributes, dict) and is_turned(angle := attributes.get("rotation", 0)):
            raise rotated_box(objects.place(index), f"its attribute 'rotation' of {angle}")


def _check_box_modes(objects: _Section) -> None:
    for index, mode in enumerate(map(attrgetter("bbox_mode"), objects.items)):
        if mode is not None and not _COCO_BOX_MODE.fullmatch(str(mode)):
            raise malformed(
                objects.place(index),
                f"its bbox_mode is {reprlib.repr(mode)}, but COCO's boxes are Detectron2's "
                "XYWH_ABS (1); make each bbox [x, y, width, height] in pixels, and remove "
                "bbox_mode",
            )


def _without_parent(
    categories: _Section, names: list[str], classes: NDArray[np.int64]
) -> list[str]:
    """Blanks the name of Roboflow's category 0, which only groups the others and gets no id."""
    parents = [text_of(item.supercategory) for item in categories.items]
    for position, (item, name) in enumerate(zip(categories.items, names, strict=True)):
        is_parent = text_of(item.id) == "0" and name in parents[:position] + parents[position + 1 :]
        if is_parent and position not in classes:
            return [*names[:position], "", *names[position + 1 :]]
    return names


def read_coco(file: Location, with_outlines: bool) -> Annotations:
    title, document = str(file), _document(file)
    images, categories, objects = (
        _Section(title, name, getattr(document, name) or [])
        for name in ("images", "categories", "annotations")
    )
    image_ids = images.column("id", _ids, "an id")
    for item in images.items:  # LVIS names its files only by their URLs
        if item.file_name is None and isinstance(item.coco_url, str):
            item.file_name = item.coco_url.rpartition("/")[2]
    category_ids = categories.column("id", _integers, "an integer").tolist()
    names = categories.column("name", _texts, "a name")
    point_names = categories.column("keypoints", _lists_of_names, "a list of names")

    used = objects.column("category_id", _ids, "an id")
    classes = _positions(used, categories.numbering(category_ids))
    if (classes < 0).any():
        first = int(np.argmin(classes))
        raise malformed(
            objects.place(first),
            f"its category_id {used[first]!r} is not among the categories, "
            f"{listed(category_ids)}; add it there",
        )
    _check_upright(objects)
    _check_box_modes(objects)
    boxes = objects.column("bbox", _boxes, "[x, y, width, height]")
    boxes[:, 2:] += boxes[:, :2]
    rows = object_rows(boxes, classes)
    areas = objects.column("area", _floats, "a number")
    rows["area"] = np.where(np.isfinite(areas) & (areas > 0), areas, -1)
    rows["crowd"] = objects.column("iscrowd", _floats, "0 or 1") > 0
    rows["crowd"] |= objects.column("ignore", _floats, "0 or 1") > 0

    are_numbers = all(type(id_) is int and abs(id_) < 2**63 for id_ in image_ids)
    sides = [images.column(side, _floats, "a number") for side in ("height", "width")]
    annotations = Annotations(
        title=title,
        images=images.column("file_name", _texts, "a name"),
        owners=_positions(objects.column("image_id", _ids, "an id"), images.numbering(image_ids)),
        objects=rows,
        place=lambda index: _place(title, "annotations", index),
        image_place=lambda index: _place(title, "images", index),
        in_pixels=True,
        names=_without_parent(categories, names, classes),
        ids=category_ids,
        sizes=stated_sizes(np.column_stack(sides)),
        source_ids=np.array(image_ids, np.int64) if are_numbers else None,
        outlines=Strings.of(list(map(_outline, objects.items))) if with_outlines else None,
        keypoints=objects.column("keypoints", _keypoints, "an x, y and visibility for each point"),
        keypoint_names={name: own for name, own in zip(names, point_names, strict=True) if own},
    )
    annotations.check_units("multiply them by the picture's width and height")
    annotations.check_keypoints()
    return annotations
