"""Images that are objects in a store, or anything else that fsspec reads."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import cast

from ..._native import Strings
from ..._skips import MISSING, Skip
from ..._storage.remote import RemotePath
from .source import ImageReader, ImageSource, Indexes, Stamps, download_count, no_stamps, too_large


@dataclass(frozen=True)
class ImageUrls(ImageSource):
    """A stamp is an object's size and a digest of its ETag, as the listing gave them."""

    listed: Stamps

    def argument(self, index: int) -> str:
        return self.location(index).shown

    def take(self, indexes: Indexes) -> ImageUrls:
        return ImageUrls(self.root, self.names.take(indexes), self.listed[indexes])

    def among(self, names: Strings, places: Indexes) -> ImageUrls:
        stamps = no_stamps(len(names))
        stamps[places] = self.listed
        return ImageUrls(self.root, names, stamps)

    def stamps(self) -> Stamps:
        return self.listed

    def open(self) -> _Downloader:
        return _Downloader(self)


class _Downloader(ImageReader):
    remote = True

    def __init__(self, source: ImageUrls) -> None:
        self._source, self.stamps = source, source.listed.copy()

    def read(self, start: int, stop: int, largest: int) -> Iterator[bytes | Skip]:
        stop = start + download_count(self.stamps[start:stop, 0])
        wanted = [index for index in range(start, stop) if self.stamps[index, 0] <= largest]
        names = [os.fsdecode(self._source.names[index]) for index in wanted]
        files = dict(zip(wanted, cast(RemotePath, self._source.root).read_many(names), strict=True))
        for index in range(start, stop):
            if index not in files:
                yield too_large(self.stamps[index, 0], largest)
            elif (data := files.pop(index)) is None:
                self.stamps[index] = -1
                yield Skip.of(MISSING)
            else:
                yield data
