"""Finds for each split's images the files that describe them: annotations, masks or a table."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._errors import DatasetError
from .._options import counted, warn
from .._split_names import (
    SPLIT_WORD,
    is_only_a_split,
    shared_length,
    splits_of_files,
    splits_of_folders,
)
from .._storage.files import Files, Indexes
from .._system import fsdecode
from .layout_names import named_like_splits

Splits = dict[str, NDArray[np.bool_]]

_WORD = re.compile(SPLIT_WORD, re.I)
_DEFAULT = "default"  # CVAT's subset for the tasks that were given none
_CVAT_FOLDER = re.compile(r"^obj_(.+)_data$")
_STEPS_ABOVE = 2  # as from valid/images


class Part(NamedTuple):
    """Some files, and the images that their ids may name. `split` is empty if they are in none."""

    split: str
    files: Files
    images: Indexes
    is_sole: bool = True  # no part of another split may name these images


def _steps(files: Files) -> tuple[list[list[str]], Indexes]:
    """Each folder's path, and each file's folder."""
    folders, positions = files.names.folders()
    return [list(filter(None, fsdecode(name).split("/"))) for name in folders], positions


def _split_names(steps: Collection[str]) -> dict[str, str]:
    """obj_train_data beside obj_valid_data is the split train."""
    subsets = {step: _CVAT_FOLDER.sub(r"\1", step) for step in steps}
    if _DEFAULT in subsets.values() and any(map(is_only_a_split, subsets.values())):
        return {k: name for k, name in subsets.items() if name == _DEFAULT or is_only_a_split(name)}
    like = named_like_splits(steps)
    names = splits_of_folders(like) if like else {}
    return {step: step if is_only_a_split(step) else names[step] or step for step in like}


def splits_by_folder(files: Files, looks_through: bool = True) -> Splits:
    """The first step of a path that is named like a split decides. Other files are under "".

    With `looks_through`, the folders that wrap all the files do not count.
    """
    paths, positions = _steps(files)
    own = [""] * len(paths)
    start = shared_length(paths) if looks_through else 0
    for depth in range(start, max(map(len, paths), default=0)):
        waiting = [n for n, path in enumerate(paths) if not own[n] and len(path) > depth]
        names = _split_names({paths[number][depth] for number in waiting})
        for number in waiting:
            own[number] = names.get(paths[number][depth], "")
    by_folder = np.array(own)
    return {name: (by_folder == name)[positions] for name in sorted(set(own))}


def _splits_by_name(files: Files) -> Splits:
    """For files that each describe many images, as annotations/instances_val.json does."""
    splits = splits_by_folder(files, looks_through=False)
    rest = np.flatnonzero(splits.pop("", []))
    names = [fsdecode(files.names[index]).rpartition("/")[2] for index in rest.tolist()]
    by_name = splits_of_files(names) if names else {}
    for index, name in zip(rest, names, strict=True):
        is_default = any(by_name.values()) and name.endswith(f"_{_DEFAULT}.json")
        split = by_name[name] or _DEFAULT * is_default
        splits.setdefault(split, np.zeros(len(files), np.bool_))[index] = True
    return splits


def _kind(split: str) -> list[str]:
    return [word[:3].lower() for word in _WORD.findall(split)]


def same_split(split: str, others: Collection[str]) -> str | None:
    """The one of the `others` that means this split, as valid does val."""
    if split in others:
        return split
    alike = [other for other in others if _kind(other) == _kind(split)]
    return alike[0] if len(alike) == 1 else None


def is_test(split: str) -> bool:
    """Only a test set usually comes without labels."""
    return _kind(split)[:1] == ["tes"]


def _split_of_all(images: Files, splits: Collection[str]) -> str | None:
    """The one of these splits in whose folder all the images lie."""
    paths = _steps(images)[0]
    steps = images.root.absolute.split("/")[-_STEPS_ABOVE:] + paths[0][: shared_length(paths)]
    found = (same_split(step, splits) for step in reversed(steps) if _kind(step))
    return next(filter(None, found), None)


def _check_not_of_other_splits(files: Files, images: Files) -> None:
    """The files in export/train are not those of export/test, whose images may be named alike."""
    root, home = (each.root.absolute.rstrip("/") + "/" for each in (files, images))
    steps = home.removeprefix(root).split("/") if home.startswith(root) else []
    if not steps or not is_only_a_split(own := steps[0]):
        return
    folders = {path[0] if path else "" for path in _steps(files)[0]}
    if all(map(is_only_a_split, folders)) and not any(same_split(own, [f]) for f in folders):
        raise DatasetError(
            f"{files.root} has no file for the images of split {own!r}, only others such as "
            f"{files.place(0)}; write these images without it, or name the file that is meant"
        )


def _by_split(files: Files, of_files: Splits, images: Files) -> list[Part]:
    everything = np.arange(len(images))
    of_images = splits_by_folder(images)
    named = list(filter(None, of_files))
    _check_not_of_other_splits(files, images)
    has_splits = len(set(of_images) - {""}) > 1
    if len(named) < (1 if has_splits else 2):
        return [Part("", files, everything)]
    if not has_splits and (own := _split_of_all(images, named)):
        return [Part("", files.where(of_files[own]), everything)]
    parts = []
    for split, members in of_files.items():
        if (match := same_split(split, of_images)) is not None:
            parts.append(Part(match, files.where(members), np.flatnonzero(of_images[match])))
        elif "" in of_images:
            parts.append(Part(split, files.where(members), np.flatnonzero(of_images[""]), False))
        else:
            warn(
                f"the source has no folder of images for {files.place(int(np.argmax(members)))}, "
                f"so {counted(int(members.sum()), 'file')} of that split will not be used"
            )
    return parts or [Part("", files, everything)]


def parts_by_folder(files: Files, images: Files) -> list[Part]:
    """For files that each describe one image."""
    return _by_split(files, splits_by_folder(files, looks_through=False), images)


def _by_own_folder(part: Part, images: Files) -> list[Part]:
    """A file that lies among images, or above them, describes those."""
    paths, positions = _steps(images)
    root = images.root.absolute.rstrip("/")
    folders = ["/".join([root, *path, ""]) for path in paths]
    own, homes = _steps(part.files)
    parts = []
    for number, path in enumerate(own):
        home = "/".join([part.files.root.absolute.rstrip("/"), *path, ""])
        below = np.array([folder.startswith(home) for folder in folders])[positions[part.images]]
        if not below.any():
            return [part]
        files = part.files.where(homes == number)
        parts.append(part._replace(files=files, images=part.images[below]))
    return parts


def parts_by_name(files: Files, images: Files) -> list[Part]:
    """For files that each describe many images."""
    parts = _by_split(files, _splits_by_name(files), images)
    return [each for part in parts for each in _by_own_folder(part, images)]


def splits_of_parts(parts: Sequence[Part], chosen: Sequence[Indexes], count: int) -> Splits | None:
    """`chosen` are the images that each part describes. None unless all parts are in splits."""
    if not all(part.split for part in parts):
        return None
    splits: Splits = {}
    for part, images in zip(parts, chosen, strict=True):
        splits.setdefault(part.split, np.zeros(count, np.bool_))[images] = True
    return splits
