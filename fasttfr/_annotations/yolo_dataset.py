"""Finds the images, splits and labels that a YOLO dataset's YAML file describes."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._file_names import PICTURE_ENDINGS
from .._labels.split_folders import Splits
from .._messages import arg, counted, listed, warn
from .._sources.options import SourceImages, SourceOptions
from .._split_names import is_only_a_split, is_test, same_split
from .._storage.files import Files
from .._storage.location import Location, is_url, locate
from .._storage.walk import walk
from .._system import fsdecode
from .annotations import Annotations, malformed
from .small_files import text_in
from .yolo import read_yolo
from .yolo_names import declared_classes, read_yaml

_LAST_IMAGES = re.compile(r"(.*)/images(/.*|)")
_USUAL_TEST = "../test/images"
_TRIED = 100  # lines of a list of images


def _below(folder: Location, path: str, sources: SourceOptions) -> Location:
    path = path.replace("\\", "/")
    if is_url(path) or path.startswith("/") or os.path.isabs(path):
        return sources.archives.through(locate(path, sources.storage_options))
    for part in path.split("/"):
        if part not in ("", "."):
            folder = folder.parent if part == ".." else folder / part
    return folder


def _candidates(file: Location, root: str, entry: str, sources: SourceOptions) -> list[Location]:
    """Lists where an entry may lie.

    The file's `path` is often of its author's machine, and Roboflow writes ../train for ./train.
    """
    roots = [_below(file.parent, root, sources), file.parent]
    if root and not is_url(file.absolute):
        roots.insert(1, _below(locate("."), root, sources))
    paths = [entry, entry.removeprefix("../")]
    tried = {(each := _below(r, path, sources)).absolute: each for r in roots for path in paths}
    return list(tried.values())


def _located(file: Location, root: str, key: str, entry: str, sources: SourceOptions) -> Location:
    tried = _candidates(file, root, entry, sources)
    there = [each for each in tried if each.exists()]
    if not there:
        raise malformed(
            str(file),
            f"`{key}` is {entry!r}, but there is none of {listed([t.absolute for t in tried])}; "
            f"correct it, or remove `{key}` if the set has no such split",
        )
    if len({os.path.realpath(each.absolute) for each in there}) > 1:
        raise malformed(
            str(file),
            f"`{key}` could be any of {listed([each.absolute for each in there])}; give the whole "
            "path of the one that is meant",
        )
    return there[0]


def _image_paths(entry: Location, sources: SourceOptions) -> Iterator[str]:
    """Yields the images of a folder, or of a text file that lists them."""
    if entry.is_folder():
        names = sources.find(entry, PICTURE_ENDINGS).files.names
        return (str(entry / fsdecode(name)) for name in names)
    lines = text_in(entry).splitlines()
    return _listed_paths(entry, list(filter(None, map(str.strip, lines))), sources)


def _listed_paths(file: Location, lines: list[str], sources: SourceOptions) -> Iterator[str]:
    """Resolves the lines of a list of images.

    They start at the list's folder, at the working folder as in Ultralytics, or with data/ as in
    CVAT. The first line that names a file in one of these ways decides for all.
    """
    starts = [(file.parent, ""), (file.parent, "data/")]
    if not is_url(file.absolute):
        starts.append((locate("."), ""))

    def located(line: str, folder: Location, prefix: str) -> Location:
        start = file.parent if line.startswith(("./", ".\\")) else folder
        return _below(start, line.replace("\\", "/").removeprefix(prefix), sources)

    fitting = (each for line in lines[:_TRIED] for each in starts if located(line, *each).exists())
    start = next(fitting, starts[0])
    return (str(located(line, *start)) for line in lines)


def _chosen_splits(file: Location, settings: dict[str, Any], split: object) -> dict[str, list[str]]:
    splits = {}
    keys = [key for key in settings if isinstance(key, str) and is_only_a_split(key)]
    for key in sorted(keys, key=lambda key: (key != "train", key == "test", key)):
        value = settings.get(key)
        entries = value if isinstance(value, list) else [value or ""]
        if not all(isinstance(entry, str) for entry in entries):
            raise malformed(str(file), f"`{key}` is no path or list of paths; correct it")
        if entries := [entry for entry in entries if entry not in ("", "~", "null", "None")]:
            splits[key] = entries
    if not splits:
        raise malformed(str(file), "it names no images under `train`, `val` or `test`; add them")
    if not isinstance(split, str):
        return splits
    if (name := same_split(split, splits)) is None:
        raise malformed(
            str(file),
            f"it has no split {split!r}; leave {arg('split')} out, or choose from {listed(splits)}",
        )
    return {name: splits[name]}


def _stem(name: bytes) -> bytes:
    return name.rpartition(b"/")[2].rpartition(b".")[0]


def _label_files(
    images: Files, whole_folders: bool, sources: SourceOptions
) -> tuple[list[str], list[str], list[str]]:
    """Gives the label files' paths, their images' names, and the paths of those without one."""
    folders, positions = images.names.folders()
    root = sources.archives.through(locate(str(images.root / "*"), sources.storage_options)).parent
    label_folders = []
    for name in folders:
        above = root / fsdecode(name) if name else root
        if match := _LAST_IMAGES.fullmatch(above.absolute):
            for _ in range(match[2].count("/") + 1):
                above = above.parent
            above = above / f"labels{match[2]}"
        label_folders.append((above, set(walk(above, ["*.[tT][xX][tT]"]).files.names)))
    # Where a stem has two files, .txt sorts last and wins, and the other is reported as unused.
    by_stem = [{_stem(name): name for name in sorted(names)} for _, names in label_folders]
    unused = [{name for name in names if _stem(name) != b"classes"} for _, names in label_folders]
    paths, ids = [], []
    for name, position in zip(images.names, positions.tolist(), strict=True):
        if label := by_stem[position].get(_stem(name)):
            paths.append(str(label_folders[position][0] / fsdecode(label)))
            ids.append(fsdecode(name))
            unused[position].discard(label)
    pairs = zip(label_folders, unused, strict=True) if whole_folders else ()
    strays = [str(above / fsdecode(n)) for (above, _), names in pairs for n in sorted(names)]
    return paths, ids, strays


def _check_splits(file: Location, splits: Splits, labelled: Any) -> None:
    if shared := int((np.sum(list(splits.values()), axis=0) > 1).sum()):
        warn(f"{file} has {counted(shared, 'image')} in several splits, and each split gets them")
    for name, members in splits.items():
        if (members & labelled).any():
            continue
        problem = f"no image of `{name}` has a label file"
        if not is_test(name):
            raise malformed(
                str(file), f"{problem}; add them, or write each other split with {arg('split')}"
            )
        warn(f"{file}: {problem}, so none has objects")


def read_yolo_dataset(
    file: Location, split: object, with_outlines: bool, sources: SourceOptions
) -> tuple[SourceImages, Annotations, Splits]:
    """Gives the images, their boxes and the splits. A `split` that is a name chooses that one."""
    settings = read_yaml(file)
    root = settings["path"] if isinstance(settings.get("path"), str) else ""
    chosen = _chosen_splits(file, settings, split)
    # A template's line for the test set often stays in a set that has none.
    is_template = len(chosen) > 1 and chosen.get("test") == [_USUAL_TEST]
    if is_template and not any(c.exists() for c in _candidates(file, root, "../test", sources)):
        del chosen["test"]
    entries = {
        key: [_located(file, root, key, entry, sources) for entry in each]
        for key, each in chosen.items()
    }
    paths = {
        key: {path for entry in each for path in _image_paths(entry, sources)}
        for key, each in entries.items()
    }
    everything = sorted(set().union(*paths.values()))
    if not everything:
        raise malformed(str(file), "its folders hold no image; check their paths")
    images = sources.find(everything).files.prepared()
    splits = {key: np.array([path in own for path in everything]) for key, own in paths.items()}

    whole_folders = all(entry.is_folder() for each in entries.values() for entry in each)
    labels, ids, strays = _label_files(images, whole_folders, sources)
    if not labels:
        raise malformed(
            str(file), "no image has a label file, as images/a.jpg would in labels/a.txt; add them"
        )
    with_labels = set(ids)
    _check_splits(file, splits, [fsdecode(name) in with_labels for name in images.names])
    files = sources.find(labels).files.prepared()
    classes = declared_classes(file, settings)
    return (
        SourceImages(images),
        read_yolo(str(file), files, ids + strays, classes, with_outlines),
        splits,
    )
