"""Finds and reads the files that go with images one by one, such as their labels or masks."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from .._errors import DatasetError
from .._skips import Skip
from .._sources.matches import matched, with_endings
from .._sources.request import Request
from .._sources.source import DOWNLOADS_AT_ONCE, ImageSource
from .._storage.location import Location
from .._storage.search import FileList, has_magic, split_pattern
from .._system import fsdecode
from .._threads import map_ahead

LARGEST_FILE = 1 << 30


def is_collection(location: Location) -> bool:
    return location.is_folder() or (has_magic(location) and not location.exists())


def files_in(location: Location, endings: tuple[bytes, ...], request: Request) -> FileList:
    """Of a folder at any depth, or of a glob."""
    if location.is_folder():
        return with_endings(location, endings, request.workers)
    files = matched(location, *split_pattern(location), request)
    return files.take(np.flatnonzero(files.names.ends_with(endings, True)))


def stems_of(files: ImageSource | FileList) -> list[str]:
    return [fsdecode(name.rpartition(b".")[0]) for name in files.names]


def each_file(files: ImageSource) -> Iterator[tuple[str, bytes]]:
    """Each one's place and bytes."""

    def read(index: int) -> tuple[str, bytes]:
        data = files.contents(index, LARGEST_FILE)
        if isinstance(data, Skip):
            raise DatasetError(f"{files.place(index)}: {data.message()}")
        return files.place(index), data

    if not files.is_remote:
        return map(read, range(len(files)))
    return map_ahead(read, range(len(files)), DOWNLOADS_AT_ONCE, 4 * DOWNLOADS_AT_ONCE)
