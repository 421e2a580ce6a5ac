"""Images that are objects in a store, or anything else that fsspec reads."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import cast

from .._skips import MISSING, Skip
from .._storage.location import Location
from .._storage.remote import RemotePath
from .._system import fsdecode
from .._threads import map_all
from .source import (
    DOWNLOADS_AT_ONCE,
    ImageReader,
    ImageSource,
    Indexes,
    Stamps,
    download_count,
    too_large,
)


@dataclass(frozen=True)
class ImageUrls(ImageSource):
    """A stamp is an object's size and a digest of its ETag, as the listing gave them."""

    listed: Stamps

    def argument(self, index: int) -> str:
        return self.location(index).address

    def take(self, indexes: Indexes) -> ImageUrls:
        return ImageUrls(self.root, self.names.take(indexes), self.listed[indexes])

    def has_lost(self, name: bytes) -> bool:
        return not (self.root / fsdecode(name)).exists()

    def stamps(self) -> Stamps:
        return self.listed

    def open(self) -> _Downloader:
        return _Downloader(self)

    def download(self, indexes: list[int]) -> Sequence[bytes | None]:
        names = [fsdecode(self.names[index]) for index in indexes]
        return cast(RemotePath, self.root).read_many(names)


@dataclass(frozen=True)
class ImageLinks(ImageUrls):
    """Each has a URL of its own, with a host or a signature that its name leaves out."""

    links: Sequence[Location]

    def location(self, index: int) -> Location:
        return self.links[index]

    def aliases(self) -> dict[str, str]:
        pairs = zip(self.links, self.names, strict=True)
        return {link.address: fsdecode(name) for link, name in pairs}

    def take(self, indexes: Indexes) -> ImageLinks:
        links = [self.links[index] for index in indexes]
        return ImageLinks(self.root, self.names.take(indexes), self.listed[indexes], links)

    def download(self, indexes: list[int]) -> Sequence[bytes | None]:
        return map_all(lambda index: self.links[index].read(), indexes, DOWNLOADS_AT_ONCE)


class _Downloader(ImageReader):
    remote = True

    def __init__(self, source: ImageUrls) -> None:
        self._source, self.stamps = source, source.listed.copy()

    def read(self, start: int, stop: int, largest: int) -> Iterator[bytes | Skip]:
        stop = start + download_count(self.stamps[start:stop, 0])
        wanted = [index for index in range(start, stop) if self.stamps[index, 0] <= largest]
        files = dict(zip(wanted, self._source.download(wanted), strict=True))
        for index in range(start, stop):
            if index not in files:
                yield too_large(self.stamps[index, 0], largest)
            elif (data := files.pop(index)) is None:
                self.stamps[index] = -1
                yield Skip.of(MISSING)
            else:  # a web server may not have said how large it is
                yield data if len(data) <= largest else too_large(len(data), largest)
