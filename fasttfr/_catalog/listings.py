"""Lists each folder once for all the globs and name@N of one source."""

from __future__ import annotations

from bisect import bisect_left
from contextlib import suppress

from .._storage.location import Location
from .._system import fsencode


def _starting_with(names: list[str], start: str) -> list[str]:
    found = names[bisect_left(names, start) : bisect_left(names, start + "\U0010ffff")]
    return sorted(found, key=fsencode)


class Listings:
    def __init__(self) -> None:
        self._known: dict[str, tuple[list[str], list[str]]] = {}

    def starting_with(self, folder: Location, start: str) -> tuple[list[str], list[str]]:
        """The visible files and folders whose names start so, in the order of a listing."""
        if folder.absolute not in self._known:
            self._known[folder.absolute] = ([], [])
            with suppress(FileNotFoundError, NotADirectoryError):
                files, folders = folder.names()
                self._known[folder.absolute] = (sorted(files), sorted(folders))
        files, folders = self._known[folder.absolute]
        return _starting_with(files, start), _starting_with(folders, start)
