"""Walks the folders that a pattern leads through, listing them side by side."""

from __future__ import annotations

import fnmatch
import re
from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._errors import DatasetError
from .._file_names import SPELLINGS, is_partition
from .._native import Strings
from .._system import fsdecode, fsencode
from .._threads import map_all
from .base import Location
from .files import Files

MAGIC = re.compile(r"[*?[]")

_JUNK_FOLDERS = (b"__MACOSX", b"_fasttfr")
_JUNK_FILES = (b"Thumbs.db",)

Booleans = NDArray[np.bool_]


class Listings:
    """Lists each folder once, for all the patterns of one source."""

    def __init__(self) -> None:
        self._known: dict[tuple[str, bool], tuple[Files, Strings]] = {}

    def of(self, folder: Location, hidden: bool = False) -> tuple[Files, Strings]:
        if (folder.key, hidden) not in self._known:
            self._known[folder.key, hidden] = folder.listing(hidden)
        return self._known[folder.key, hidden]


class Walk(NamedTuple):
    """What a walk has found. The folders are paths below the root of the files."""

    files: Files
    folders: list[str]  # which the whole pattern matches
    hidden_folders: list[str]  # which lay on the way, and were not entered


def starting_with(names: Strings, letter: str) -> Booleans:
    return np.equal(np.frombuffer(names.data, np.uint8)[names.offsets[:-1]], ord(letter))


def _matching(names: Strings, part: str) -> Booleans:
    if part.startswith("*") and not MAGIC.search(part, 1):
        return names.ends_with([fsencode(part[1:])])
    matches = re.compile(fnmatch.translate(part)).match
    texts = map(fsdecode, names)
    return np.fromiter((text == part or bool(matches(text)) for text in texts), bool, len(names))


def _without_picture_extension(part: str) -> tuple[str, tuple[bytes, ...]]:
    """Cuts off a picture's extension, and returns the rest and all the endings of that format."""
    stem, dot, extension = part.rpartition(".")
    endings = SPELLINGS.get(extension.lower(), ()) if dot else ()
    return stem if endings else part, endings


def _matching_files(names: Strings, part: str) -> Booleans:
    """As `_matching`, but a picture's extension stands for its format, in any letter case."""
    stem, endings = _without_picture_extension(part)
    if not endings:
        return _matching(names, part)
    chosen = names.ends_with(endings, True)
    if stem != "*":
        stems = [name.rpartition(b".")[0] for name in names.take(np.flatnonzero(chosen))]
        chosen[np.flatnonzero(chosen)] = _matching(Strings.of(stems), stem)
    return chosen


def _candidates(files: Files, part: str) -> Files:
    """Bisects for the files that start as the part does, so that many patterns cost little each."""
    start = fsencode(MAGIC.split(_without_picture_extension(part)[0])[0])
    if not start:
        return files
    first = bisect_left(files.names, start)
    end = bisect_left(files.names, True, first, key=lambda name: not name.startswith(start))
    return files.take(np.arange(first, end))


class _Visit(NamedTuple):
    prefix: bytes
    parts: frozenset[int]  # the parts of the pattern that this folder's entries may match
    ancestors: tuple[object, ...]


class _Listing(NamedTuple):
    prefix: bytes
    identity: object
    found: Walk
    children: list[_Visit]


def walk(
    root: Location,
    parts: Sequence[str],
    endings: tuple[bytes, ...] = (),
    *,
    workers: int = 1,
    hidden: str = ".",
    once: bool = True,
    listings: Listings | None = None,
) -> Walk:
    """Returns what the parts of a pattern match below `root`. See find_files for the options."""
    last = len(parts) - 1

    def reachable(part: int) -> set[int]:
        """Returns this part and those after it that `**` may pass on to."""
        return {part} | (reachable(part + 1) if parts[part] == "**" else set())

    def is_hidden(folder: bytes, part: str) -> bool:
        letter = chr(folder[0])
        is_data = letter == "_" and is_partition(fsdecode(folder))
        return letter in hidden and not part.startswith(letter) and not is_data

    def chosen_files(files: Files) -> Files:
        names = (files := _candidates(files, parts[last])).names
        chosen = names.ends_with(endings, True) if endings else _matching_files(names, parts[last])
        for index in np.flatnonzero(names.ends_with(_JUNK_FILES)):
            chosen[index] &= names[index] not in _JUNK_FILES
        for letter in hidden.replace(parts[last][:1], ""):
            chosen &= ~starting_with(names, letter)
        return files.where(chosen)

    def list_one(visit: _Visit) -> _Listing | None:
        folder = root / fsdecode(visit.prefix) if visit.prefix else root
        if (identity := folder.identity()) in visit.ancestors:
            return None
        with_dots = hidden != "." or any(parts[part].startswith(".") for part in visit.parts)
        files, folders = listings.of(folder, with_dots) if listings else folder.listing(with_dots)
        files = chosen_files(files) if last in visit.parts else files.take(np.arange(0))
        passed = (name for name in folders if is_hidden(name, "")) if with_dots else ()
        found = Walk(files, [], [fsdecode(visit.prefix + name) for name in passed])
        following: dict[bytes, set[int]] = {}
        for part in visit.parts:
            for name in folders.take(np.flatnonzero(_matching(folders, parts[part]))):
                if name in _JUNK_FOLDERS or is_hidden(name, parts[part]):
                    continue
                if part == last:
                    found.folders.append(fsdecode(visit.prefix + name))
                else:
                    onward = reachable(part if parts[part] == "**" else part + 1)
                    following.setdefault(name, set()).update(onward)
        children = [
            _Visit(visit.prefix + name + b"/", frozenset(onward), (*visit.ancestors, identity))
            for name, onward in following.items()
        ]
        return _Listing(visit.prefix, identity, found, children)

    listed: list[_Listing] = []
    visits = [_Visit(b"", frozenset(reachable(0)), ())] if root.is_folder() else []
    while visits:
        level = list(filter(None, map_all(list_one, visits, workers)))
        listed += level
        visits = [child for listing in level for child in listing.children]
    if once:
        _check_no_folder_is_twice(root, listed)
    return Walk(
        Files.gather(root, [(listing.prefix, listing.found.files) for listing in listed]),
        sorted(folder for listing in listed for folder in listing.found.folders),
        [folder for listing in listed for folder in listing.found.hidden_folders],
    )


def _check_no_folder_is_twice(root: Location, listed: list[_Listing]) -> None:
    firsts: dict[object, bytes] = {}
    for prefix, identity, found, _ in listed:
        if len(found.files) and firsts.setdefault(identity, prefix) != prefix:
            one, other = (root / fsdecode(each[:-1]) for each in (firsts[identity], prefix))
            raise DatasetError(
                f"{one} and {other} are one folder through a link, so its files would come twice; "
                "remove the link, or pass a list of the files that you mean"
            )
