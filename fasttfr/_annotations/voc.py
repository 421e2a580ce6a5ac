"""Reads Pascal VOC's XML, which has a file for each image."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import Any
from xml.etree import ElementTree
from xml.parsers import expat

import numpy as np

from .._errors import DatasetError
from .._labels.matching import Matcher
from .._labels.numbering import positions_of
from .._storage.files import Files
from .._text import tidy
from .annotations import (
    Annotations,
    is_turned,
    malformed,
    object_rows,
    rotated_box,
    stated_sizes,
    unread_format,
)
from .small_files import each_file, ids_by_stem

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_FLAGS = {"": 0, "0": 0, "false": 0, "unspecified": 0, "1": 1, "true": 1}
_DECLARATION = re.compile(rb"<\?xml[^>]*encoding=.([-\w]+)[^>]*>")


def _decoded(data: bytes) -> bytes | str:
    """Decodes a file that declares its encoding, since Expat lacks those such as GBK."""
    if match := _DECLARATION.match(data):
        with suppress(LookupError, ValueError):
            return data[match.end() :].decode(match[1].decode())
    return data


def _parsed(place: str, file: bytes) -> ElementTree.Element:
    def refuse(name: str, *definition: Any) -> None:
        raise malformed(
            f"{place}, line {screen.CurrentLineNumber}",
            f"it declares the entity {name!r}, and those are never expanded; write it out",
        )

    # ElementTree cannot be told to stop at a declaration, so this pass comes first.
    screen, data = expat.ParserCreate(), _decoded(file)
    screen.EntityDeclHandler = refuse
    try:
        screen.Parse(data, True)
        root = ElementTree.fromstring(data)
    except DatasetError:
        raise
    except (expat.ExpatError, ElementTree.ParseError, LookupError, ValueError) as error:
        raise malformed(
            place, f"it is not XML in UTF-8 or UTF-16 ({error}); correct it, or save it again"
        ) from None
    if root.tag == "annotations" and any(root.find(tag) is not None for tag in ("meta", "image")):
        raise unread_format(place, "CVAT's XML", "COCO 1.0, PASCAL VOC 1.1 or Ultralytics YOLO")
    if root.tag != "annotation":
        raise malformed(
            place, f"it is not Pascal VOC: its root is <{root.tag}>, not <annotation>; convert it"
        )
    return root


def _text(element: ElementTree.Element | None, tag: str) -> str:
    return "" if element is None else (element.findtext(tag) or "").strip()


def _number(place: str, element: ElementTree.Element | None, tag: str, default: str = "") -> float:
    try:
        return float(_text(element, tag) or default)
    except ValueError:
        raise malformed(
            place, f"expected a number in <{tag}>, got {_text(element, tag)!r}; correct it"
        ) from None


def _check_upright(place: str, element: ElementTree.Element) -> None:
    """Refuses a rotated box: roLabelImg's <robndbox>, or one with CVAT's attribute."""
    if element.find("robndbox") is not None:
        raise rotated_box(place, "its <robndbox>")
    for attribute in element.findall("attributes/attribute"):
        if _text(attribute, "name") == "rotation" and is_turned(angle := _text(attribute, "value")):
            raise rotated_box(place, f"its attribute 'rotation' of {angle}")


def _object(place: str, element: ElementTree.Element) -> tuple[str, list[float], int]:
    """Gives an object's name, box and difficult flag, and not those of its parts."""
    _check_upright(place, element)
    name, boxes = tidy(_text(element, "name")), element.findall("bndbox")
    if not name or len(boxes) != 1:
        raise malformed(
            place, f"expected a <name> and one <bndbox>, got {name!r} and {len(boxes)}; correct it"
        )
    if (difficult := _FLAGS.get(_text(element, "difficult").lower())) is None:
        raise malformed(
            place,
            f"expected 0 or 1 in <difficult>, got {_text(element, 'difficult')!r}; correct it",
        )
    return name, [_number(place, boxes[0], corner) for corner in _CORNERS], difficult


def read_voc(title: str, files: Files, matcher: Matcher) -> Annotations:
    """A file describes the image of its own stem or, if there is none, that of its <filename>."""
    stated_names, sizes, owners, objects, has_difficult = [], [], [], [], False
    for number, (place, data) in enumerate(each_file(files)):
        root = _parsed(place, data)
        stated_names.append(_text(root, "filename"))
        sizes.append([_number(place, root.find("size"), side, "0") for side in ("height", "width")])
        for position, element in enumerate(root.iter("object")):
            objects.append(_object(f"{place}, object {position}", element))
            owners.append(number)
            has_difficult = has_difficult or element.find("difficult") is not None

    names, classes = positions_of([name for name, _, _ in objects])
    rows = object_rows([box for _, box, _ in objects], classes)
    rows["difficult"] = [difficult for _, _, difficult in objects]
    by_object = np.array(owners, np.int64)

    def place_of(index: int) -> str:
        position = index - int(np.searchsorted(by_object, by_object[index]))
        return f"{files.place(by_object[index])}, object {position}"

    annotations = Annotations(
        title=title,
        images=ids_by_stem(files, stated_names, matcher),
        owners=by_object,
        objects=rows,
        place=place_of,
        image_place=files.place,
        in_pixels=True,
        names=names,
        sizes=stated_sizes(sizes),
        has_difficult=has_difficult,
    )
    annotations.check_units("multiply them by the picture's width and height")
    return annotations
