"""Finds and reads the files that go with images one by one, such as their labels or masks."""

from __future__ import annotations

from collections.abc import Iterator

from .._errors import DatasetError
from .._skips import Skip
from .._sources.options import SourceOptions
from .._storage.files import DOWNLOADS_AT_ONCE, Files
from .._storage.find import Form, form_of
from .._storage.location import Location
from .._system import fsdecode
from .._threads import map_ahead

LARGEST_FILE = 1 << 30


def is_collection(location: Location) -> bool:
    return form_of(location) in (Form.FOLDER, Form.PATTERN)


def files_in(location: Location, endings: tuple[bytes, ...], options: SourceOptions) -> Files:
    """Of a folder at any depth, or of a glob. Links may give two classes the same files."""
    return options.find(location, endings, once=False).files.ending_with(endings)


def stems_of(files: Files) -> list[str]:
    return [fsdecode(name.rpartition(b".")[0]) for name in files.names]


def each_file(files: Files) -> Iterator[tuple[str, bytes]]:
    """Each one's place and bytes."""

    def read(index: int) -> tuple[str, bytes]:
        data = files.contents(index, LARGEST_FILE)
        if isinstance(data, Skip):
            raise DatasetError(f"{files.place(index)}: {data.message()}")
        return files.place(index), data

    if not files.is_remote:
        return map(read, range(len(files)))
    return map_ahead(read, range(len(files)), DOWNLOADS_AT_ONCE, 4 * DOWNLOADS_AT_ONCE)
