"""Finds for each split's images the files that describe them: annotations, masks or a table."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from .._errors import DatasetError
from .._messages import arg, counted, warn
from .._split_names import (
    is_only_a_split,
    is_test,
    same_split,
    shared_length,
    split_kinds,
    splits_of_files,
)
from .._storage.files import Files, Indexes
from .._system import fsdecode
from .split_folders import CVAT_DEFAULT, Splits, chosen_split, folder_steps, splits_by_folder

_STEPS_ABOVE = 2  # the folders above a root that may name its split, as in valid/images


class SplitFiles(NamedTuple):
    """Some files, and the images that their ids may name. `split` is empty if they are in none."""

    split: str
    files: Files
    images: Indexes
    is_sole: bool = True  # no part of another split may name these images


def _wrapping_folders(files: Files) -> list[str]:
    """Gives the folders below the root that hold all the files, outermost first."""
    paths = folder_steps(files)[0]
    return list(paths[0][: shared_length(paths)])


def _or_wrapping_split(splits: Splits, files: Files) -> Splits:
    """Files that all lie in train/ are of that split, unless they have `splits` of their own."""
    if sum(map(bool, splits)) > 1:
        return splits
    named = list(filter(is_only_a_split, _wrapping_folders(files)))
    return {named[-1]: np.ones(len(files), np.bool_)} if named else splits


def _splits_by_name(files: Files) -> Splits:
    """Divides files by their folders, or else by names such as instances_val.json."""
    splits = splits_by_folder(files)
    rest = np.flatnonzero(splits.pop("", []))
    names = [fsdecode(files.names[index]).rpartition("/")[2] for index in rest.tolist()]
    by_name = splits_of_files(names) if names else {}
    has_splits = any(by_name.values())
    for index, name in zip(rest, names, strict=True):
        split = by_name[name]
        if has_splits and not split and name.endswith(f"_{CVAT_DEFAULT}.json"):
            split = CVAT_DEFAULT
        splits.setdefault(split, np.zeros(len(files), np.bool_))[index] = True
    return splits


def _split_of_all(images: Files, files: Files, splits: Collection[str]) -> str | None:
    """Gives the one of the files' `splits` in whose folder all the images lie.

    A folder that holds all the files too says nothing, whatever its name.
    """
    home, of_files = (
        [*each.root.absolute.rstrip("/").split("/"), *_wrapping_folders(each)]
        for each in (images, files)
    )
    above = len(home) - len(_wrapping_folders(images)) - _STEPS_ABOVE
    steps = home[max(above, shared_length([home, of_files])) :]
    found = (same_split(step, splits) for step in reversed(steps) if split_kinds(step))
    return next(filter(None, found), None)


def _check_not_of_other_splits(files: Files, images: Files) -> None:
    """Refuses the files in export/train for the images in export/test, which may be named alike."""
    root, home = (each.root.absolute.rstrip("/") + "/" for each in (files, images))
    steps = home.removeprefix(root).split("/") if home.startswith(root) else []
    if not steps or not is_only_a_split(own := steps[0]):
        return
    folders = {path[0] if path else "" for path in folder_steps(files)[0]}
    if all(map(is_only_a_split, folders)) and not any(same_split(own, [f]) for f in folders):
        raise DatasetError(
            f"{files.root} has no file for the images of split {own!r}, only others such as "
            f"{files.place(0)}; write these images without it, or name the file that is meant"
        )


def _by_split(files: Files, of_files: Splits, images: Files) -> list[SplitFiles]:
    """Gives each of the splits `of_files` its images. Without splits, one part has everything."""
    everything = np.arange(len(images))
    of_files, of_images = _or_wrapping_split(of_files, files), splits_by_folder(images)
    named = list(filter(None, of_files))
    _check_not_of_other_splits(files, images)
    has_splits = len(set(of_images) - {""}) > 1
    if len(named) < (1 if has_splits else 2):
        return [SplitFiles("", files, everything)]
    if not has_splits and (own := _split_of_all(images, files, named)):
        return [SplitFiles("", files.where(of_files[own]), everything)]
    parts = []
    for split, members in of_files.items():
        if (match := same_split(split, of_images)) is not None:
            parts.append(SplitFiles(match, files.where(members), np.flatnonzero(of_images[match])))
        elif "" in of_images:
            parts.append(
                SplitFiles(split, files.where(members), np.flatnonzero(of_images[""]), False)
            )
        else:
            warn(
                f"the source has no folder of images for {files.place(int(np.argmax(members)))}, "
                f"so {counted(int(members.sum()), 'file')} of that split will not be used"
            )
    return parts or [SplitFiles("", files, everything)]


def parts_by_folder(files: Files, images: Files) -> list[SplitFiles]:
    """Divides files that each describe one image, such as masks, among the images' splits."""
    return _by_split(files, splits_by_folder(files), images)


def _by_own_folder(part: SplitFiles, images: Files) -> list[SplitFiles]:
    """Divides a part further, since a file that lies among images or above them describes those."""
    paths, positions = folder_steps(images)
    root = images.root.absolute.rstrip("/")
    folders = ["/".join([root, *path, ""]) for path in paths]
    own, homes = folder_steps(part.files)
    parts = []
    for number, path in enumerate(own):
        home = "/".join([part.files.root.absolute.rstrip("/"), *path, ""])
        below = np.array([folder.startswith(home) for folder in folders])[positions[part.images]]
        if not below.any():
            return [part]
        files = part.files.where(homes == number)
        parts.append(part._replace(files=files, images=part.images[below]))
    return parts


def parts_by_name(files: Files, images: Files) -> list[SplitFiles]:
    """Divides files that each describe many images, such as tables, among the images' splits."""
    parts = _by_split(files, _splits_by_name(files), images)
    return [each for part in parts for each in _by_own_folder(part, images)]


def check_no_split_lacks_files(parts: Sequence[SplitFiles], images: Files, title: object) -> None:
    """Refuses a dataset that has files for only some of its splits. A test set needs none."""
    names = {part.split for part in parts}
    if not any(names):
        return
    for name in splits_by_folder(images):
        if name and name not in names and not is_test(name):
            raise DatasetError(
                f"{title} has no file for the images of split {name!r}; add them, or write each "
                f"other split by itself, as with {arg('split', max(names))}"
            )


def wanted_parts(
    parts: list[SplitFiles], images: Files, split: object, title: str, is_root: bool
) -> list[SplitFiles]:
    """Gives the parts of the split that the call's `split` names, or else all of them."""
    if chosen := chosen_split(split, {part.split for part in parts}, title):
        return [part for part in parts if part.split == chosen]
    if is_root:
        check_no_split_lacks_files(parts, images, title)
    return parts


def splits_of_parts(
    parts: Sequence[SplitFiles], chosen: Sequence[Indexes], count: int
) -> Splits | None:
    """Unites the `chosen` images of each part by split. Gives None if a part is in no split."""
    if not all(part.split for part in parts):
        return None
    splits: Splits = {}
    for part, images in zip(parts, chosen, strict=True):
        splits.setdefault(part.split, np.zeros(count, np.bool_))[images] = True
    return splits
