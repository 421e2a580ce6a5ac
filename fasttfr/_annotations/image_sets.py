"""Reads the splits of a Pascal VOC tree, which ImageSets lists."""

from __future__ import annotations

from itertools import compress

import numpy as np

from .._errors import DatasetError
from .._labels.matching import Matcher
from .._labels.split_folders import Splits, chosen_split
from .._messages import arg, counted, listed, warn
from .._sources.options import SourceOptions
from .._split_names import is_only_a_split, is_test, is_train
from .._storage.files import Files
from .._storage.location import Location
from .._system import fsdecode
from .._text import END_MARKS, decoded_text
from .small_files import each_file, files_in

_FOLDERS = ("Annotations", "SegmentationClass")


def _lists_folder(files: Files, task: str, names_split: bool) -> Location | None:
    """Finds the folder ImageSets/`task` that is nearest beside or above the files.

    It lies within the root that the call names. For a call that names no split, it may also lie
    beside that root, as it does beside Annotations.
    """
    found: dict[str, Location] = {}
    for name in files.names.folders()[0]:
        steps = list(filter(None, fsdecode(name).split("/")))
        for depth in reversed(range(len(steps))):
            tree = files.root
            for step in steps[:depth]:
                tree /= step
            if (folder := tree / "ImageSets" / task).is_folder():
                found[str(tree)] = folder
                break
    if len(found) > 1:
        raise DatasetError(
            f"{files.root} holds several VOC trees, {listed(sorted(found))}; write each with its "
            f"own call, and all but the first with {arg('append', True)}"
        )
    if not found and not names_split and files.root.name in _FOLDERS:
        beside = files.root.parent / "ImageSets" / task
        return beside if beside.is_folder() else None
    return next(iter(found.values()), None)


def _ids(place: str, data: bytes) -> set[str]:
    lines = decoded_text(place, data).rstrip(END_MARKS).splitlines()
    return {line.strip().strip('"') for line in lines} - {""}


def _is_of_a_class(stem: str, stems: list[str]) -> bool:
    """Tells a list for one class, as dog_train is beside train."""
    ends_in_another = any(stem.endswith(f"_{other}") for other in stems)
    return ends_in_another and not is_only_a_split(stem)


def voc_splits(
    files: Files, task: str, images: Files, split: object, sources: SourceOptions
) -> Splits | None:
    """Gives the splits that a VOC tree lists, or None if it has no lists.

    `files` are the tree's annotations or masks, and `task` is Main or Segmentation.
    """
    names_split = split is not None or sources.names_split
    if (folder := _lists_folder(files, task, names_split)) is None:
        return None
    lists = files_in(folder, (b".txt",), sources)
    stems = lists.stems()
    if not any(map(is_only_a_split, stems)):
        return None
    wanted = [not _is_of_a_class(stem, stems) for stem in stems]
    if chosen := chosen_split(split, list(compress(stems, wanted)), folder):
        wanted = [stem == chosen for stem in stems]
    lists = lists.where(np.array(wanted))
    pairs = zip(lists.stems(), each_file(lists.prepared()), strict=True)
    ids = {stem: own for stem, file in pairs if (own := _ids(*file))}
    for name in lists.stems():
        if name not in ids and is_only_a_split(name) and not is_test(name):
            raise DatasetError(f"{folder / name}.txt is empty; list its images, or remove it")
    # trainval is train and val once more.
    whole = {name for name in ids if any(own < ids[name] for own in ids.values())}
    whole |= {"trainval"} if "train" in ids else set()
    training = list(filter(is_train, ids))
    if training and whole.issuperset(training):  # Without it, nothing is left to train on.
        whole.remove(min(training, key=lambda name: len(ids[name])))
    matcher, splits = Matcher(images), Splits()
    for name in sorted(ids.keys() - whole):
        found = np.array(matcher.exact_images_of(sorted(ids[name])))
        members = np.zeros(len(images), np.bool_)
        members[found[found >= 0]] = True
        if lacking := int((found < 0).sum()):
            warn(f"{folder / name}.txt lists {counted(lacking, 'image')} that the source lacks")
        if other := next((each for each in splits if (splits[each] & members).any()), None):
            image = images.place(int(np.argmax(splits[other] & members)))
            raise DatasetError(
                f"{folder} lists {image!r} in both {other!r} and {name!r}; correct the lists, or "
                f"write one at a time, as with {arg('split', name)}"
            )
        splits[name] = members
    return splits or None
