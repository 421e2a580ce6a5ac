"""Reads the files that name YOLO's classes: data.yaml, classes.txt and obj.names."""

from __future__ import annotations

import math
import posixpath
from typing import Any, NamedTuple

from .._storage.location import Location
from .._storage.search import FileList
from .._system import fsdecode
from .._text import END_MARKS, decoded_text, tidy
from .annotations import malformed

NAME_FILES = (
    "data.yaml",
    "data.yml",
    "dataset.yaml",
    "classes.txt",
    "obj.names",
    "_darknet.labels",
)
MOST_CLASSES = 100_000
_FOLDERS_ABOVE = 2  # as from train/labels


class ClassList(NamedTuple):
    names: list[str]  # by number; empty where none is known
    keypoint_numbers: int = 0  # that follow the box in a pose


def _text_in(file: Location) -> str:
    with file.open() as opened:
        return decoded_text(str(file), opened.read())


def read_yaml(file: Location) -> dict[str, Any]:
    """Every value is text, so that classes named `no` and `007` stay what they are."""
    import yaml

    try:
        settings = yaml.load(_text_in(file), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", error)
        place = f"{file}, line {mark.line + 1}" if mark else str(file)
        raise malformed(place, f"it is not YAML ({problem}); correct it") from None
    if not isinstance(settings, dict):
        raise malformed(str(file), "it has no keys such as `train` and `names`; add them")
    return settings


def _is_count(value: Any) -> bool:
    return isinstance(value, str) and value.isdecimal() and int(value) <= MOST_CLASSES


def declared_classes(file: Location, settings: dict[str, Any]) -> ClassList:
    names, count = settings.get("names") or [], settings.get("nc")
    if isinstance(names, dict) and all(map(_is_count, names)):
        by_number = {int(number): name for number, name in names.items()}
        names = [by_number.get(number, "") for number in range(max(by_number) + 1)]
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise malformed(
            str(file),
            "`names` is neither a list of names nor a mapping from their numbers; correct it",
        )
    if count and (not _is_count(count) or (names and int(count) != len(names))):
        raise malformed(
            str(file), f"`nc` is {count!r}, but there are {len(names)} names; correct one of them"
        )
    shape = settings.get("kpt_shape") or ["0"]
    if not isinstance(shape, list) or not all(map(_is_count, shape)):
        raise malformed(str(file), "`kpt_shape` is not a list such as [17, 3]; correct it")
    names = names or [f"class_{number}" for number in range(int(count or 0))]
    return ClassList(list(map(tidy, names)), math.prod(map(int, shape)))


def _class_list_in(file: Location) -> ClassList:
    if file.name.endswith((".yaml", ".yml")):
        return declared_classes(file, read_yaml(file))
    return ClassList(list(map(tidy, _text_in(file).rstrip(END_MARKS).rstrip().splitlines())))


def class_list_of(labels: FileList) -> ClassList:
    """The nearest, from the folder that holds all the labels up to one just above their root."""
    common = posixpath.commonpath(list(map(posixpath.dirname, labels.names)) or [b""])
    shared = common.split(b"/") if common else []
    folder = labels.root
    for part in shared:
        folder /= fsdecode(part)
    for _ in range(len(shared) + _FOLDERS_ABOVE + 1):
        files = [folder / name for name in NAME_FILES if (folder / name).exists()]
        lists = [(file, each) for file in files if (each := _class_list_in(file)).names]
        for file, other in lists[1:]:
            if other.names != lists[0][1].names:
                raise malformed(
                    str(file), f"it names other classes than {lists[0][0]}; remove the wrong one"
                )
        if lists:
            return lists[0][1]
        folder = folder.parent
    return ClassList([])
