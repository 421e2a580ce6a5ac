"""Reads COCO's JSON for instances."""

from __future__ import annotations

import json
import reprlib
from collections.abc import Callable
from itertools import chain, repeat
from operator import itemgetter, methodcaller
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from ..._native import Strings
from ..._options import listed
from ..._storage.location import Location
from ..._tables.column import text_of
from ..._tables.table import decoded_text
from .annotations import Annotations, malformed, object_rows, stated_sizes

T = TypeVar("T")

_REQUIRED = object()
_MISFITS = (KeyError, TypeError, ValueError, AttributeError, OverflowError)


def _floats(values: list[Any]) -> NDArray[np.float64]:
    """A null is NaN."""
    return np.array(values, np.float64).reshape(len(values))


def _boxes(values: list[Any]) -> NDArray[np.float64]:
    if set(map(type, values)) - {list} or set(map(len, values)) - {4}:
        raise ValueError
    return np.fromiter(chain.from_iterable(values), np.float64, 4 * len(values)).reshape(-1, 4)


def _ids(values: list[Any]) -> list[Any]:
    """Some tools write one id as 7 here, and as "7" or 7.0 there."""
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

    def __init__(self, title: str, document: dict[str, Any], name: str) -> None:
        self._title, self._name, self.items = title, name, document.get(name) or []
        if not isinstance(self.items, list):
            raise malformed(title, "{name!r} is not a list, as COCO has it", name=name)

    def place(self, index: int) -> str:
        return _place(self._title, self._name, index)

    def column(
        self, key: str, convert: Callable[[list[Any]], T], kind: str, default: Any = _REQUIRED
    ) -> T:
        get = itemgetter(key) if default is _REQUIRED else methodcaller("get", key, default)
        try:
            return convert(list(map(get, self.items)))
        except _MISFITS:
            for index, item in enumerate(self.items):
                try:
                    convert([get(item)])
                except _MISFITS:
                    raise self._misfit(index, key, kind) from None
            raise

    def _misfit(self, index: int, key: str, kind: str) -> Exception:
        item, template = self.items[index], "expected {kind} as {key!r}, got {value}; correct it"
        if not isinstance(item, dict) or key not in item:
            template = "there is no {key!r} in {value}; add it, as in COCO's files of instances"
        value = reprlib.repr(item.get(key, item) if isinstance(item, dict) else item)
        return malformed(self.place(index), template, key=key, kind=kind, value=value)

    def numbering(self, ids: list[Any]) -> dict[Any, int]:
        numbers = dict(zip(ids, range(len(ids)), strict=True))
        for index, id_ in enumerate(ids) if len(numbers) < len(ids) else ():
            if numbers[id_] != index:
                template = "its id {id!r} is that of item {other} too; give each its own"
                raise malformed(self.place(index), template, id=id_, other=numbers[id_])
        return numbers


def _place(title: str, section: str, index: int) -> str:
    return f"{title}, {section}[{index}]"


def _document(file: Location) -> dict[str, Any]:
    with file.open() as opened:
        text = decoded_text(str(file), opened.read(), "save it as UTF-8")
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        template = "it is not JSON ({error}); export or download it again"
        raise malformed(str(file), template, error=str(error)) from None
    if not isinstance(document, dict) or not {"images", "categories"} <= document.keys():
        has = listed(document) if isinstance(document, dict) else "no keys"
        template = "it is not COCO, which has 'images' and 'categories': it has {has}; convert it"
        raise malformed(str(file), template, has=has)
    return document


def _positions(ids: list[Any], numbers: dict[Any, int]) -> NDArray[np.int64]:
    return np.fromiter(map(numbers.get, ids, repeat(-1)), np.int64, len(ids))


def _outline(item: dict[str, Any]) -> bytes:
    outline = item.pop("segmentation", None)  # so that it is not in memory twice
    return json.dumps(outline, separators=(",", ":")).encode() if outline else b""


def read_coco(file: Location, with_outlines: bool) -> Annotations:
    title, document = str(file), _document(file)
    images, categories, objects = (
        _Section(title, document, name) for name in ("images", "categories", "annotations")
    )
    image_ids = images.column("id", _ids, "an id")
    for item in images.items:  # LVIS names its files only by their URLs
        if "file_name" not in item and isinstance(item.get("coco_url"), str):
            item["file_name"] = item["coco_url"].rpartition("/")[2]
    category_ids = categories.column("id", _integers, "an integer").tolist()
    names = categories.column("name", _texts, "a name")

    used = objects.column("category_id", _ids, "an id")
    classes = _positions(used, categories.numbering(category_ids))
    if (classes < 0).any():
        first = int(np.argmin(classes))
        template = "its category_id {id!r} is not among the categories, {known}; add it there"
        raise malformed(objects.place(first), template, id=used[first], known=listed(category_ids))
    boxes = objects.column("bbox", _boxes, "[x, y, width, height]")
    boxes[:, 2:] += boxes[:, :2]
    rows = object_rows(boxes, classes)
    areas = objects.column("area", _floats, "a number", None)
    rows["area"] = np.where(np.isfinite(areas) & (areas > 0), areas, -1)
    rows["crowd"] = objects.column("iscrowd", _floats, "0 or 1", 0) > 0

    are_numbers = all(type(id_) is int and abs(id_) < 2**63 for id_ in image_ids)
    sides = [images.column(side, _floats, "a number", 0) for side in ("height", "width")]
    annotations = Annotations(
        title=title,
        images=images.column("file_name", _texts, "a name"),
        owners=_positions(objects.column("image_id", _ids, "an id"), images.numbering(image_ids)),
        objects=rows,
        place=lambda index: _place(title, "annotations", index),
        image_place=lambda index: _place(title, "images", index),
        in_pixels=True,
        names=names,
        ids=category_ids,
        sizes=stated_sizes(np.column_stack(sides)),
        source_ids=np.array(image_ids, np.int64) if are_numbers else None,
        outlines=Strings.of(list(map(_outline, objects.items))) if with_outlines else None,
    )
    annotations.check_units("multiply them by the picture's width and height")
    return annotations
