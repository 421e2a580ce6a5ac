"""Reads Files that are objects in a store, or anything else that fsspec reads."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, cast

import numpy as np
from numpy.typing import NDArray

from .._skips import MISSING, Skip
from .._system import fsdecode
from .._threads import map_all
from .files import DOWNLOADS_AT_ONCE, Access, Files, PythonFiles, Stamps, too_large

if TYPE_CHECKING:
    from .remote import RemotePath

_DOWNLOAD_BYTES = 8 << 20


def download_count(sizes: NDArray[np.int64]) -> int:
    """How many files of these sizes to download together."""
    return max(1, int(np.searchsorted(np.cumsum(sizes[:DOWNLOADS_AT_ONCE]), _DOWNLOAD_BYTES)))


class UrlAccess(Access):
    """A stamp is an object's size and a digest of its ETag, as the listing gave them."""

    def argument(self, files: Files, index: int) -> str:
        return files.location(index).address

    def stamps(self, files: Files) -> Stamps:
        return cast(Stamps, files.details)

    def open(self, files: Files) -> PythonFiles:
        return _Downloader(files)


class _Downloader(PythonFiles):
    remote = True

    def __init__(self, files: Files) -> None:
        self._files, self.stamps = files, files.stamps().copy()

    def _download(self, indexes: list[int]) -> Sequence[bytes | None]:
        files = self._files
        if files.links:
            return map_all(lambda index: files.location(index).read(), indexes, DOWNLOADS_AT_ONCE)
        names = [fsdecode(files.names[index]) for index in indexes]
        return cast("RemotePath", files.root).read_many(names)

    def read(self, start: int, stop: int, largest: int) -> Iterator[bytes | Skip]:
        stop = start + download_count(self.stamps[start:stop, 0])
        wanted = [index for index in range(start, stop) if self.stamps[index, 0] <= largest]
        files = dict(zip(wanted, self._download(wanted), strict=True))
        for index in range(start, stop):
            if index not in files:
                yield too_large(self.stamps[index, 0], largest)
            elif (data := files.pop(index)) is None:
                self.stamps[index] = -1
                yield Skip.of(MISSING)
            else:  # A web server may not have said how large the file is.
                yield data if len(data) <= largest else too_large(len(data), largest)
