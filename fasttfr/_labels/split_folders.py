"""Finds the splits that a source's folders are named like, and the one that a call asks for."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._dataset.naming import names_one_file
from .._errors import DatasetError
from .._messages import arg, arg_value, in_command, listed
from .._sources.options import SourceImages
from .._split_names import (
    check_one_split,
    is_only_a_split,
    mixing_argument,
    same_split,
    shared_length,
    split_kinds,
    splits_of_folders,
)
from .._storage.files import Files, Indexes
from .._storage.location import Location
from .._system import fsdecode
from .layout_names import named_like_splits, numbered_parts

Splits = dict[str, NDArray[np.bool_]]  # for each split, which images it has
Steps = tuple[str, ...]  # the names of the folders in a path

CVAT_DEFAULT = "default"  # CVAT's subset for the tasks that were given none
_CVAT_FOLDER = re.compile(r"^obj_(.+)_data$")


class SplitStep(NamedTuple):
    """The step of a path that is named like a split."""

    split: str
    depth: int


def folder_steps(files: Files) -> tuple[list[Steps], Indexes]:
    """Gives the path of each folder, and for each file the number of its folder."""
    folders, positions = files.names.folders()
    return [tuple(filter(None, fsdecode(name).split("/"))) for name in folders], positions


def _split_names(folders: Collection[str]) -> dict[str, str]:
    """Maps those of the folders that are splits to their splits, as cars_train to train."""
    if CVAT_DEFAULT in folders or f"obj_{CVAT_DEFAULT}_data" in folders:
        subsets = {folder: _CVAT_FOLDER.sub(r"\1", folder) for folder in folders}
        if any(map(is_only_a_split, subsets.values())):
            return {
                folder: subset
                for folder, subset in subsets.items()
                if subset == CVAT_DEFAULT or is_only_a_split(subset)
            }
    like = named_like_splits(folders)
    names = splits_of_folders(like) if like else {}
    return {name: name if is_only_a_split(name) else names[name] or name for name in like}


def split_steps(paths: Sequence[Steps], start: int) -> list[SplitStep | None]:
    """Finds in each path the first step that is named like a split, from the depth `start` on."""
    # Where one depth divides all the paths, a name above it is a class, as in train/val, car/val.
    for depth in range(start, min(map(len, paths), default=0)):
        folders = {path[depth] for path in paths}
        if len(_split_names(folders)) == len(folders) > 1:
            start = depth
            break
    found: list[SplitStep | None] = [None] * len(paths)
    for depth in range(start, max(map(len, paths), default=0)):
        waiting = [n for n, path in enumerate(paths) if not found[n] and len(path) > depth]
        names = _split_names({paths[number][depth] for number in waiting})
        for number in waiting:
            if split := names.get(paths[number][depth]):
                found[number] = SplitStep(split, depth)
    return found


def split_folders(
    paths: Sequence[Steps], steps: Sequence[SplitStep | None], classes: Collection[str]
) -> set[Steps]:
    """Gives the folders at the paths' `steps`, or none if they only happen to be named like splits.

    They are splits if they hold all the paths or if two lie side by side, unless all are `classes`.
    """
    folders = {path[: step.depth + 1] for path, step in zip(paths, steps, strict=True) if step}
    has_siblings = len({path[:-1] for path in folders}) < len(folders)
    are_classes = all(path[-1] in classes for path in folders)
    return folders if (all(steps) or has_siblings) and not are_classes else set()


def _members(steps: Sequence[SplitStep | None], positions: Indexes) -> Splits:
    by_folder = np.array([step.split if step else "" for step in steps])
    return {name: (by_folder == name)[positions] for name in sorted(set(by_folder.tolist()))}


def splits_by_folder(files: Files) -> Splits:
    """Divides the files by their folders, and puts those that are in no split under "".

    The folders that wrap all the files do not count.
    """
    paths, positions = folder_steps(files)
    return _members(split_steps(paths, shared_length(paths)), positions)


def members_of(splits: Splits) -> NDArray[np.bool_]:
    """Tells which images are in any of the splits."""
    return np.asarray(np.any(list(splits.values()), axis=0))


def among_chosen(splits: Splits, chosen: NDArray[np.bool_]) -> Splits:
    """Keeps only the `chosen` images, and only the splits that have some."""
    return {name: own & chosen for name, own in splits.items() if (own & chosen).any()}


def chosen_split(split: object, names: Collection[str], title: object) -> str | None:
    """Gives the one of a dataset's splits that the call's `split` means.

    Gives None if `split` mixes them, as fractions do, and a name that is no usual split's, and
    trainval where there are just train and val.
    """
    if not isinstance(split, str) or not any(names):
        return None
    if split not in names and not is_only_a_split(split):
        return None
    if (name := same_split(split, names)) is None:
        kinds = {kind for each in names for kind in split_kinds(each) or [each]}
        if len(kinds) > 1 and kinds == set(split_kinds(split)):
            return None
        raise DatasetError(
            f"{title} has no split {split!r}; choose from {listed(sorted(filter(None, names)))}, "
            f"or to mix them, pass {mixing_argument(split)}"
        )
    return name


def _example_call(source: Location, out: Location, split: str) -> str:
    if names_one_file(out.name):
        out = out.parent / f"{split}-{out.name}"
    words = [arg_value(str(source)), arg_value(str(out)), arg("split", split)]
    if in_command():
        return f"fasttfr images {' '.join(words)}"
    return f"fasttfr.write_images({', '.join(words)})"


def _pattern(folders: Sequence[Steps]) -> str:
    """Gives the path of one folder, or a glob for the files of several of one depth."""
    if len(folders) == 1:
        return "/".join(folders[0])
    steps = (names[0] if len(set(names)) == 1 else "*" for names in zip(*folders, strict=True))
    return "/".join([*steps, "**"])


def _not_kept_apart(root: Location, folders: Collection[Steps], out: Location) -> DatasetError:
    """Makes the refusal of split `folders` that one call cannot write, with a call for each."""
    alike: dict[tuple[str, int], list[Steps]] = {}
    for path in sorted(folders):
        alike.setdefault((path[-1], len(path)), []).append(path)
    names = {_pattern(paths): name for (name, _), paths in alike.items()}
    splits = splits_of_folders(set(names.values()))
    calls = [_example_call(root / path, out, splits[name] or name) for path, name in names.items()]
    return DatasetError(
        f"the folders {listed(names)} look like splits, which should not be mixed. Write each "
        f"with its own call (or to mix them, pass {mixing_argument()}, and any {arg('labels')} "
        f"but {arg_value('auto')}):",
        *(f"    {call}" for call in calls[:8]),
    )


def source_splits(
    found: SourceImages,
    chosen: NDArray[np.bool_],
    classes: Collection[str],
    folders_are_labels: bool,
    out: Location,
    writes_all: bool,
) -> Splits | None:
    """Divides the `chosen` images among the source's split folders, or gives None if it has none.

    It refuses splits that the call cannot keep apart. `classes` are those that the call declares,
    and `writes_all` says that the call does not choose one of the splits.
    """
    root = found.images.root
    whole_paths, positions = folder_steps(found.images)
    used = np.flatnonzero(np.bincount(positions[chosen])).tolist()
    parts = numbered_parts(found.archive_stems.difference(classes))
    paths = [tuple(step for step in path if step not in parts) for path in whole_paths]
    top = shared_length(paths)
    if folders_are_labels and all(len(paths[number]) <= top + 1 for number in used):
        return None

    steps = split_steps(paths, top)
    names = {step.split for step in steps if step}
    folders = split_folders([paths[n] for n in used], [steps[n] for n in used], classes)
    has_splits = len(names) > 1 and bool(folders)
    if has_splits and all(steps[number] for number in used):
        splits = among_chosen(_members(steps, positions), chosen)
        is_clear = all(name == CVAT_DEFAULT or is_only_a_split(name) for name in splits)
        needs_folder = writes_all and len(splits) > 1 and names_one_file(out.name)
        if needs_folder or not is_clear:
            raise _not_kept_apart(root, folders, out)
        return splits
    if has_splits:
        raise _not_kept_apart(root, folders, out)
    if parts:
        ends = ((whole_paths[n], d) for n in used for d in range(len(whole_paths[n])))
        check_one_split(root, {"/".join(path[: d + 1]) for path, d in ends if path[d] in parts})
    return None
