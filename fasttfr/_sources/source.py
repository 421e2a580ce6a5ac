"""What every kind of image source offers, so that nothing else asks which kind it is."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .._native import Source, Strings, content_hash
from .._options import size_text
from .._skips import Skip
from .._storage.location import Location, is_url
from .._system import fsdecode

Indexes = NDArray[np.int64]
Stamps = NDArray[np.int64]  # each image's size and version; both are -1 if it is not there

DOWNLOADS_AT_ONCE = 32
_DOWNLOAD_BYTES = 8 << 20


def download_count(sizes: NDArray[np.int64]) -> int:
    """How many of these to download together."""
    return max(1, int(np.searchsorted(np.cumsum(sizes[:DOWNLOADS_AT_ONCE]), _DOWNLOAD_BYTES)))


def no_stamps(count: int) -> Stamps:
    return np.full((count, 2), -1, np.int64)


def spread(images: Indexes, count: int) -> Indexes:
    """A sample that is the same every time, and that no regular layout can fool."""
    if len(images) <= count:
        return images
    golden_ratio = 0.6180339887498949
    return images[np.unique((np.arange(count) * golden_ratio % 1 * len(images)).astype(np.int64))]


def too_large(size: int, limit: int) -> Skip:
    return Skip.of("large_file", size=size_text(size), limit=size_text(limit))


def _hash_of(file: bytes | Skip) -> int:
    return 0 if isinstance(file, Skip) else content_hash(file)


class OpenSource:
    """Threads may share it if they read different images."""

    stamps: Stamps  # a row is right once its image has been read

    def confirm(self) -> None:
        """Raises if what has been read may be of another version than its stamps say."""

    def close(self) -> None:
        """May be repeated."""


class NativeImages(OpenSource, ABC):
    """Images that C reads."""

    source: Source

    @abstractmethod
    def instead(self, index: int, error: int, largest: int) -> bytes | Skip:
        """For an image that C could not read, with this errno. Raises as ImageReader does."""


class ImageReader(OpenSource, ABC):
    """Images that come through Python."""

    remote = False

    @abstractmethod
    def read(self, start: int, stop: int, largest: int) -> Iterator[bytes | Skip]:
        """Some of these images, from `start` on and at least one. None is larger than `largest`.

        Raises if the storage is to blame, since the image would then be lost for no reason.
        """


@dataclass(frozen=True)
class ImageSource(ABC):
    """Images in a fixed order, named relative to `root`. It pickles."""

    root: Location
    names: Strings

    def __len__(self) -> int:
        return len(self.names)

    def location(self, index: int) -> Location:
        return self.root / fsdecode(self.names[index])

    def place(self, index: int) -> str:
        """Names an image for the user."""
        return str(self.location(index))

    def aliases(self) -> dict[str, str]:
        """Other ids that stand for images, each with the image's name."""
        return {}

    @property
    def is_remote(self) -> bool:
        return is_url(self.root.absolute)

    def contents(self, index: int, largest: int) -> bytes | Skip:
        """One file by itself, for what is no image."""
        with self.location(index).open() as file:
            return file.read()

    def exists(self, index: int) -> bool:
        return self.location(index).exists()

    @abstractmethod
    def argument(self, index: int) -> object:
        """What the user's functions are given for an image."""

    @abstractmethod
    def take(self, indexes: Indexes) -> ImageSource:
        """These images, in this order."""

    def has_lost(self, name: bytes) -> bool:
        """For a name that it lacks. False where single images do not vanish, as in an archive."""
        return False

    def content_hashes(self, largest: int) -> NDArray[np.uint64]:
        """It reads every file. One that would be skipped unread gets 0."""
        with closing(self.open()) as reader:
            if isinstance(reader, NativeImages):
                hashes, errors = reader.source.content_hashes(largest)
                for index in np.flatnonzero(errors).tolist():
                    hashes[index] = _hash_of(reader.instead(index, int(errors[index]), largest))
                return hashes
            found: list[int] = []
            while len(found) < len(self):
                found += map(_hash_of, reader.read(len(found), len(self), largest))
            return np.array(found, np.uint64)

    @abstractmethod
    def stamps(self) -> Stamps:
        """What reading would give as the stamps, without opening an image."""

    @abstractmethod
    def open(self) -> NativeImages | ImageReader: ...
