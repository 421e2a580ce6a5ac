"""Finds the files that a pattern names, listing folders side by side."""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._native import Strings
from .._system import fsdecode, fsencode
from .._threads import map_all
from .location import Location

_MAGIC = re.compile(r"[*?[]")
_JUNK_FOLDERS = (b"__MACOSX", b"_fasttfr")
_JUNK_FILES = (b"Thumbs.db",)

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class FileList:
    """Files below `root`. `details` has what their listing showed: see Location.detailed_list.

    `links` has each file by itself, where the root and its name do not lead to it.
    """

    root: Location
    names: Strings
    details: NDArray[Any] | None = None
    links: Sequence[Location] | None = None

    def take(self, chosen: NDArray[np.int64]) -> FileList:
        details = None if self.details is None else self.details[chosen]
        links = self.links and [self.links[index] for index in chosen]
        return FileList(self.root, self.names.take(chosen), details, links)

    def location(self, index: int) -> Location:
        return self.links[index] if self.links else self.root / fsdecode(self.names[index])


def has_magic(pattern: Location) -> bool:
    return _MAGIC.search(pattern.shown) is not None


def split_pattern(pattern: Location) -> tuple[Location, list[str]]:
    """The fixed folder, and the parts after it. What exists as written is no pattern."""
    root, parts = pattern.parent, [pattern.name]
    while _MAGIC.search(root.absolute) and not root.is_folder():
        root, parts = root.parent, [root.name, *parts]
        if root.absolute == root.parent.absolute:
            break
    return root, [*parts, "*"] if parts[-1] == "**" else parts


def matching(names: Strings, part: str) -> Mask:
    if part.startswith("*") and not _MAGIC.search(part, 1):
        return names.ends_with([fsencode(part[1:])])
    matches = re.compile(fnmatch.translate(part)).match
    texts = map(fsdecode, names)
    return np.fromiter((text == part or bool(matches(text)) for text in texts), bool, len(names))


class _Visit(NamedTuple):
    prefix: bytes
    parts: frozenset[int]  # the parts of the pattern that this folder's entries may match
    ancestors: tuple[object, ...]


class _Listing(NamedTuple):
    prefix: bytes
    files: FileList
    children: list[_Visit]


def search(
    root: Location,
    parts: Sequence[str],
    workers: int = 1,
    choose: Callable[[Strings, str], Mask] = matching,
    matched_folders: list[str] | None = None,
) -> FileList:
    """Sorted files. Hidden names match only a part that starts with a dot; loops end.

    The folders that the whole pattern matches are added to `matched_folders`, in no order.
    """
    last = len(parts) - 1

    def reachable(part: int) -> set[int]:
        return {part} | (reachable(part + 1) if parts[part] == "**" else set())

    def children(visit: _Visit, folders: Strings, ancestors: tuple[object, ...]) -> list[_Visit]:
        following: dict[bytes, set[int]] = {}
        for part in visit.parts - {last}:
            recursive = parts[part] == "**"
            for name in folders.take(np.flatnonzero(matching(folders, parts[part]))):
                hidden = name.startswith(b".") and not parts[part].startswith(".")
                if not hidden and name not in _JUNK_FOLDERS:
                    following.setdefault(name, set()).update(reachable(part + (not recursive)))
        return [
            _Visit(visit.prefix + name + b"/", frozenset(onward), ancestors)
            for name, onward in following.items()
        ]

    def list_one(visit: _Visit) -> _Listing:
        folder = root / fsdecode(visit.prefix) if visit.prefix else root
        identity = folder.identity()
        if identity in visit.ancestors:
            return _Listing(visit.prefix, FileList(folder, Strings.of([])), [])
        hidden = any(parts[part].startswith(".") for part in visit.parts)
        files, folders, details = folder.detailed_list(hidden)
        chosen = choose(files, parts[last]) if last in visit.parts else np.zeros(len(files), bool)
        for index in np.flatnonzero(files.ends_with(_JUNK_FILES)):
            chosen[index] &= files[index] not in _JUNK_FILES
        if hidden and not parts[last].startswith("."):
            chosen &= ~matching(files, ".*")
        found = FileList(folder, files, details)
        found = found if chosen.all() else found.take(np.flatnonzero(chosen))
        if matched_folders is not None and last in visit.parts:
            matched_folders.extend(
                fsdecode(visit.prefix + name)
                for name in folders.take(np.flatnonzero(matching(folders, parts[last])))
                if name not in _JUNK_FOLDERS and not name.startswith(b".")
            )
        onward = children(visit, folders, (*visit.ancestors, identity))
        return _Listing(visit.prefix, found, onward)

    listings: list[_Listing] = []
    visits = [_Visit(b"", frozenset(reachable(0)), ())] if root.is_folder() else []
    while visits:
        level = map_all(list_one, visits, workers)
        listings += level
        visits = [child for listing in level for child in listing.children]
    return gathered(root, [(listing.prefix, listing.files) for listing in listings])


def gathered(root: Location, parts: list[tuple[bytes, FileList]]) -> FileList:
    """The files of several folders, each under its prefix, in sorted order."""
    parts = sorted(parts, key=lambda part: part[0])
    names = Strings.join([(prefix, files.names) for prefix, files in parts])
    details = [files.details for _, files in parts if files.details is not None]
    found = FileList(
        root, names, np.concatenate(details, dtype=details[0].dtype) if details else None
    )
    return found if names.is_sorted() else found.take(names.order())
