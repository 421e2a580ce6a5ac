"""Reads a source's folders as classes, and refuses a layout with two readings."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from .._errors import DatasetError
from .._messages import arg, listed, warn
from .._sources.options import SourceImages
from .._split_names import shared_length
from .._text import tidy
from .layout_names import layout_names, named_like_splits, numbered_parts
from .split_folders import Steps, folder_steps, split_folders, split_steps

_Folders = dict[int, Steps]  # the path of each folder, by its number

_THUMBNAILS = "@eaDir"  # Synology's NAS keeps previews of each picture there.


def _within_splits(folders: _Folders) -> _Folders:
    """Takes the split's folder out of each path, and leaves out the splits that have no others.

    A doubled folder, as in train/train/cat, counts as one. Paths stay as they are unless all are
    in splits, which lists of images may give instead.
    """
    found = zip(folders, split_steps(list(folders.values()), 0), strict=True)
    steps = {number: step for number, step in found if step}
    if len(steps) < len(folders):
        return folders
    single = {
        split
        for number, (split, depth) in steps.items()
        if folders[number][depth + 1 : depth + 2] != folders[number][depth : depth + 1]
    }
    rests = {}
    for number, (split, depth) in steps.items():
        end = depth + (1 if split in single else 2)
        rests[number] = folders[number][:depth] + folders[number][end:]
    nested = {steps[number].split for number, rest in rests.items() if rest}
    return {number: rest for number, rest in rests.items() if steps[number].split in nested}


class FolderTree:
    """The folders of the `chosen` images. Image i lies in the folder numbered positions[i].

    Folders that wrap all the others, and archives that only number the parts of a dataset, are
    looked through. A `known` class is a class whatever its name or depth.
    """

    def __init__(
        self, found: SourceImages, chosen: NDArray[np.bool_], known: Collection[str]
    ) -> None:
        self._images, self._known = found.images, known
        paths, self.positions = folder_steps(found.images)
        self._count = len(paths)
        used = np.flatnonzero(np.bincount(self.positions[chosen])).tolist()
        self._paths = {number: paths[number] for number in used}
        parts = numbered_parts(found.archive_stems.difference(known))
        plain = {n: tuple(s for s in path if s not in parts) for n, path in self._paths.items()}
        distinct = set(plain.values())
        depth = shared_length(distinct) if len(distinct) > 1 else -1
        self._wrapper = min(distinct, default=())[:depth]
        self._folders = {n: path[len(self._wrapper) :] for n, path in plain.items()}

    def _image_in(self, folder: int) -> str:
        return self._images.place(int(np.argmax(self.positions == folder)))

    def _check_no_splits_are_classes(self) -> None:
        tops = {path[0] for path in self._folders.values() if path}.difference(self._known)
        if len(splits := named_like_splits(sorted(tops))) > 1:
            raise DatasetError(
                f"the folders {listed(splits)} look like splits, which this call would mix. To "
                f"keep them apart, leave {arg('split')} out; to mix them, pass "
                f"{arg('labels', 'folder')} or {arg('labels', None)}"
            )

    def _labelled(self, in_splits: bool) -> _Folders:
        """Gives the folders that can be labels, without splits. It refuses a NAS's previews."""
        for number, path in self._paths.items():
            if _THUMBNAILS in path:
                pattern = "*/" * path.index(_THUMBNAILS) + "*.jpg"
                raise DatasetError(
                    f"{self._image_in(number)!r} is a preview that a NAS has made; choose the "
                    f"pictures with a glob, such as {str(self._images.root / pattern)!r}"
                )
        return _within_splits(self._folders) if in_splits else self._folders

    def own_names(self, in_splits: bool) -> list[str | None]:
        """Gives each folder's name, and None for a split that holds no folders.

        Where the splits lie within the classes, as cat/train does, they get their class's name.
        """
        paths = list(self._folders.values())
        splits = split_folders(paths, split_steps(paths, 0), self._known)
        within_classes = not any(path[:end] in splits for path in paths for end in range(len(path)))
        names: list[str | None] = [None] * self._count
        for number in self._labelled(in_splits):
            path = self._folders[number]
            if len(path) < 2 or path not in splits:
                names[number] = (self._images.root.name, *self._paths[number])[-1]
            elif within_classes:
                names[number] = path[-2]
        return names

    def classes(self, in_splits: bool, has_masks: bool) -> list[str | None] | None:
        """Gives each folder's class under labels="auto", or None if there are no labels.

        Images that have masks need no labels, so a folder such as images/ is no doubt for them.
        """
        if not in_splits:
            self._check_no_splits_are_classes()
        folders, root = self._labelled(in_splits), self._images.root
        known = set(map(tidy, self._known))
        names = {n: (root.name, *self._wrapper, *path)[-1] for n, path in folders.items()}
        unknown = [number for number, name in names.items() if tidy(name) not in known]
        if not any(folders.values()) and (unknown or not folders):
            if known:
                warn(
                    f"writing without labels, although there are classes "
                    f"({listed(sorted(known), 3)}), because the images lie directly in "
                    f"{str(root)!r}; {arg('labels', None)} silences this"
                )
            return None
        advice = f"pass {arg('labels', 'folder')}; for no labels, pass {arg('labels', None)}"
        if uneven := [number for number in unknown if len(folders[number]) != 1]:
            raise DatasetError(
                f"the folders of {str(root)!r} may be classes, but {self._image_in(uneven[0])!r} "
                "does not lie directly in one of them. Move it, or choose the images with a glob. "
                f"To label each image by its own folder, {advice}"
            )
        if odd := [name for name in layout_names(set(names.values())) if tidy(name) not in known]:
            if has_masks and len(odd) == len(set(names.values())):
                return None
            raise DatasetError(
                f"the folders of {str(root)!r} may be classes, but some are named like splits, "
                f"stores of images or numbered parts: {listed(odd, 4)}. Write each split with a "
                f"call of its own. If they are classes, {advice}"
            )
        return [names.get(number) for number in range(self._count)]
