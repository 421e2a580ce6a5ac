"""Reads a source's folders as splits and as classes, and refuses a layout with two readings."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from .._dataset.naming import names_one_file
from .._errors import DatasetError
from .._messages import arg, arg_value, in_command
from .._options import listed, warn
from .._sources.options import SourceImages
from .._split_names import (
    check_one_split,
    is_only_a_split,
    shared_length,
    splits_of_folders,
)
from .._storage.location import Location
from .._system import fsdecode
from .._text import tidy
from .layout_names import layout_names, named_like_splits, numbered_parts

_Folders = dict[int, tuple[str, ...]]  # the steps of each folder's path, by its number

_THUMBNAILS = "@eaDir"  # Synology's NAS keeps previews of each picture there.


def _call(source: Location, out: Location, split: str) -> str:
    if names_one_file(out.name):
        out = out.parent / f"{split}-{out.name}"
    words = [arg_value(str(source)), arg_value(str(out)), arg("split", split)]
    if in_command():
        return f"fasttfr images {' '.join(words)}"
    return f"fasttfr.write_images({', '.join(words)})"


def _within_splits(folders: _Folders) -> _Folders:
    """The folders below their splits, without the splits that have none. train/train is one."""
    plain = {path[0] for path in folders.values() if path[1:2] != path[:1]}
    rests = {n: path[1 if path[0] in plain else 2 :] for n, path in folders.items()}
    nested = {folders[n][0] for n, rest in rests.items() if rest}
    return {n: rest for n, rest in rests.items() if folders[n][0] in nested}


class FolderTree:
    """The folders of the `chosen` images. Image i lies in the folder numbered positions[i].

    Folders that wrap all the others, and archives that only number the parts of a dataset, are
    looked through. A `known` class is a class whatever its name or depth.
    """

    def __init__(
        self, found: SourceImages, chosen: NDArray[np.bool_], known: Collection[str], out: Location
    ) -> None:
        self._images, self._known, self._out = found.images, known, out
        self._chosen = chosen.copy()
        names, self.positions = found.images.names.folders()
        self._count = len(names)
        used = np.flatnonzero(np.bincount(self.positions[chosen])).tolist()
        self._paths = {n: tuple(filter(None, fsdecode(names[n]).split("/"))) for n in used}
        self._parts = parts = numbered_parts(found.archive_stems.difference(known))
        plain = {n: tuple(s for s in path if s not in parts) for n, path in self._paths.items()}
        distinct = set(plain.values())
        depth = shared_length(distinct) if len(distinct) > 1 else -1
        self._wrapper = min(distinct, default=())[:depth]
        self._folders = {n: path[len(self._wrapper) :] for n, path in plain.items()}
        self._tops = sorted({path[0] if path else "" for path in self._folders.values()})
        self._splits = named_like_splits([top for top in self._tops if top not in known])

    def is_of(self, chosen: NDArray[np.bool_], known: Collection[str]) -> bool:
        return set(known) == set(self._known) and np.array_equal(chosen, self._chosen)

    def _image_in(self, folder: int) -> str:
        return self._images.place(int(np.argmax(self.positions == folder)))

    def _mixed_splits(self) -> DatasetError:
        root = self._images.root
        for step in self._wrapper:
            root /= step
        names = splits_of_folders(self._splits)
        return DatasetError(
            f"the folders {listed(self._splits)} look like splits, which should not be mixed. "
            f"Write each with its own call (or to mix them, pass {arg('split')}, and any "
            f"{arg('labels')} but {arg_value('auto')}):",
            *(f"    {_call(root / top, self._out, names[top] or top)}" for top in self._splits),
        )

    def splits(self, are_labels: bool) -> dict[str, NDArray[np.bool_]] | None:
        """For a call that names no split. It refuses splits that it cannot keep apart.

        `are_labels` says that the call takes each image's own folder as its class.
        """
        if are_labels and all(len(path) < 2 for path in self._folders.values()):
            return None
        if len(self._splits) < 2:
            paths = self._paths.values() if self._parts else ()
            parts = {p[: n + 1] for p in paths for n, step in enumerate(p) if step in self._parts}
            check_one_split(self._images.root, map("/".join, parts))
            return None
        is_plain = self._splits == self._tops and all(map(is_only_a_split, self._tops))
        if not is_plain or names_one_file(self._out.name):
            raise self._mixed_splits()
        members = {top: np.zeros(self._count, np.bool_) for top in self._tops}
        for number, path in self._folders.items():
            members[path[0]][number] = True
        return {top: folders[self.positions] for top, folders in members.items()}

    def _labelled(self, in_splits: bool) -> _Folders:
        """The folders that give labels, from below their splits. No NAS has made any of them."""
        for number, path in self._paths.items():
            if _THUMBNAILS in path:
                pattern = "*/" * path.index(_THUMBNAILS) + "*.jpg"
                raise DatasetError(
                    f"{self._image_in(number)!r} is a preview that a NAS has made; choose the "
                    f"pictures with a glob, such as {str(self._images.root / pattern)!r}"
                )
        are_splits = in_splits and self._splits == self._tops  # Lists may give the splits instead.
        return _within_splits(self._folders) if are_splits else self._folders

    def own_names(self, in_splits: bool) -> list[str | None]:
        """Each folder's name. A split that holds no folders has no classes."""
        names: list[str | None] = [None] * self._count
        for number in self._labelled(in_splits):
            names[number] = (self._images.root.name, *self._paths[number])[-1]
        return names

    def classes(self, in_splits: bool, has_masks: bool) -> list[str | None] | None:
        """Each folder's class where the call does not say, or None if there are no labels.

        Images that have masks need no labels, so a folder such as images/ is no doubt for them.
        """
        if len(self._splits) > 1 and not in_splits:
            raise self._mixed_splits()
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
