"""Reads the files that name YOLO's classes: data.yaml, classes.txt and obj.names."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import dropwhile
from typing import Any, NamedTuple

from .._errors import DatasetError
from .._messages import arg, listed
from .._storage.files import Files
from .._storage.location import Location
from .._storage.walk import walk
from .._system import fsdecode
from .._text import END_MARKS, tidy
from .annotations import malformed
from .small_files import text_in

NAME_FILES = (
    "data.yaml",
    "data.yml",
    "dataset.yaml",
    "classes.txt",
    "obj.names",
    "_darknet.labels",
)
MOST_CLASSES = 100_000
_YAML = (".yaml", ".yml")
_FOLDERS_ABOVE = 2  # as from train/labels
_COMMENT = re.compile(r"#+\s+\S.*")
_NUMBERED = re.compile(r"([0-9]{1,9})(?:\s*[:,=]\s*|\.?\s+)(\S.*)")


class YoloClasses(NamedTuple):
    names: list[str]  # by number; empty where none is known
    keypoint_shape: tuple[int, ...] = ()  # the points of a pose, and the numbers of each
    keypoint_names: dict[str, list[str]] | None = None  # by the class's name


def read_yaml(file: Location) -> dict[str, Any]:
    """Reads every value as text, so that classes named `no` and `007` stay what they are."""
    import yaml

    try:
        settings = yaml.load(text_in(file), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", error)
        place = f"{file}, line {mark.line + 1}" if mark else str(file)
        raise malformed(place, f"it is not YAML ({problem}); correct it") from None
    if not isinstance(settings, dict):
        raise malformed(str(file), "it has no keys such as `train` and `names`; add them")
    return settings


def _is_count(value: Any) -> bool:
    return isinstance(value, str) and value.isdecimal() and int(value) <= MOST_CLASSES


def declared_classes(file: Location, settings: dict[str, Any]) -> YoloClasses:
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
    shape = settings.get("kpt_shape") or []
    is_shape = isinstance(shape, list) and all(map(_is_count, shape))
    if not is_shape or (shape and shape[1:] not in (["2"], ["3"])):
        raise malformed(str(file), "`kpt_shape` is not a list such as [17, 3]; correct it")
    names = list(map(tidy, names or [f"class_{number}" for number in range(int(count or 0))]))
    by_class = settings.get("kpt_names")
    point_names = {
        name: [tidy(str(point)) for point in by_class[key]]
        for number, name in enumerate(names if isinstance(by_class, dict) else ())
        for key in (str(number), name)
        if by_class and isinstance(by_class.get(key), list)
    }
    return YoloClasses(names, tuple(map(int, shape)), point_names)


def _without_numbers(lines: list[str]) -> list[str]:
    """Drops numbers that count the lines, as in `0: dog`. `1 euro` beside `2 euro` is a name."""
    matches = [_NUMBERED.fullmatch(line) for line in lines]
    by_number = {int(match[1]): match[2] for match in matches if match}
    first = min(by_number, default=0)
    names = [by_number.get(number) for number in range(first, first + len(lines))]
    counts_lines = first in (0, 1) and None not in names and len(set(names)) == len(lines)
    return list(filter(None, names)) if counts_lines else lines


def _names_in_lines(file: Location, strict: bool) -> list[str]:
    """Reads a name a line, as in classes.txt.

    A line such as `# classes` is a comment. Unless `strict`, one such as `#1` is a name.
    """
    lines = list(map(tidy, text_in(file).rstrip(END_MARKS).rstrip().splitlines()))
    names = [line for line in lines if not _COMMENT.fullmatch(line)]
    if len(names) < len(lines):  # Any other blank line is a number that has no class.
        names = list(dropwhile(lambda name: not name, names))
    marked = [name for name in names if name.startswith("#") and name != "#"]
    if strict and 0 < len(marked) < len(names):
        raise malformed(
            f"{file}, line {lines.index(marked[0]) + 1}",
            f"{marked[0]!r} could be a comment or a class; put a space after the # of a comment, "
            f"or pass the names as {arg('classes', ...)}",
        )
    return _without_numbers(names)


def _class_list_in(file: Location, is_overruled: bool) -> YoloClasses:
    if file.name.endswith(_YAML):
        return declared_classes(file, read_yaml(file))
    return YoloClasses(_names_in_lines(file, strict=not is_overruled))


def _nearer_list(folders: list[Location]) -> tuple[Location, YoloClasses] | None:
    """Finds the first YAML file that names classes or describes poses, whatever it is called."""
    for folder in folders:
        with suppress(OSError):  # A web server may list no folders.
            for name in walk(folder, ["*.y*ml"]).files.names:
                file = folder / fsdecode(name)
                with suppress(DatasetError):
                    classes = declared_classes(file, read_yaml(file))
                    if classes.names or classes.keypoint_shape:
                        return file, classes
    return None


def _list_above(labels: Files, is_overruled: bool) -> YoloClasses:
    """Finds the nearest list of classes, from the labels' folder up to two above their root."""
    common = posixpath.commonpath(list(map(posixpath.dirname, labels.names)) or [b""])
    shared = common.split(b"/") if common else []
    folder = labels.root
    for part in shared:
        folder /= fsdecode(part)
    passed: list[Location] = []
    for _ in range(len(shared) + _FOLDERS_ABOVE + 1):
        files = [folder / name for name in NAME_FILES if (folder / name).exists()]
        lists = [(f, each) for f in files if (each := _class_list_in(f, is_overruled)).names]
        passed.append(folder)
        if lists:
            if (nearer := _nearer_list(passed[:-1])) and nearer[1].names:
                lists.insert(0, nearer)
            for file, other in lists[1:]:
                if other.names != lists[0][1].names and not is_overruled:
                    raise malformed(
                        str(file),
                        f"it names other classes than {lists[0][0]}; remove the wrong one, or "
                        f"pass the names as {arg('classes', ...)}",
                    )
            classes, any_yaml = lists[0][1], _nearer_list(passed)
            if any_yaml and not classes.keypoint_shape and any_yaml[1].names in ([], classes.names):
                return any_yaml[1]._replace(names=classes.names)
            return classes
        folder = folder.parent
    # Above the folder that the call names, a YAML file may be another set's, unless it has poses.
    own, any_yaml = _nearer_list(passed[: len(shared) + 1]), _nearer_list(passed)
    if own or (any_yaml and any_yaml[1].keypoint_shape):
        assert any_yaml is not None
        return any_yaml[1]
    return YoloClasses([])


def _folders_of_some(labels: Files) -> Iterator[Location]:
    """Yields each folder that holds some of the labels at any depth, but not all of them."""
    examples = {posixpath.dirname(name): index for index, name in enumerate(labels.names)}
    passed = {posixpath.commonpath(list(examples) or [b""]), b""}
    for path, index in examples.items():
        folder = labels.location(index).parent
        while path not in passed:
            passed.add(path)
            yield folder
            path, folder = posixpath.dirname(path), folder.parent


def _lists_in(folder: Location, is_overruled: bool) -> list[tuple[Location, YoloClasses]]:
    """Reads the folder's lists of classes. A YAML file may have any name."""
    names = folder.file_names()
    files = [folder / name for name in NAME_FILES if name in names]
    lists = [(file, _class_list_in(file, is_overruled)) for file in files]
    has_yaml = any(name.endswith(_YAML) for name in names)
    return [*lists, other] if has_yaml and (other := _nearer_list([folder])) else lists


def class_list_of(labels: Files, is_overruled: bool) -> YoloClasses:
    """Finds the names of the labels' classes. Each batch or export among them may have its own.

    `is_overruled` says that the call gives `classes`, which settle what is in doubt.
    """
    classes = _list_above(labels, is_overruled)
    for folder in _folders_of_some(labels):
        for file, own in _lists_in(folder, is_overruled):
            # A tool that adds classes as it goes leaves shorter lists in the earlier batches.
            shorter, longer = sorted([classes.names, own.names], key=len)
            if longer[: len(shorter)] != shorter:
                raise malformed(
                    str(file),
                    f"it names the classes {listed(own.names)}, but other labels have "
                    f"{listed(classes.names)}; convert each batch with its own call, and rewrite "
                    "them into one dataset, which numbers the classes alike",
                )
            # Rows of another pose than this one are refused as they are read.
            classes = (classes if classes.keypoint_shape else own)._replace(names=longer)
    return classes
