"""What every kind of image source offers, so that nothing else asks which kind it is."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..._native import Strings
from ..._options import size_text
from ..._skips import Skip
from ..._storage.location import Location

Indexes = NDArray[np.int64]
Stamps = NDArray[np.int64]  # each image's size and version; both are -1 if it is not there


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


class OpenSource:
    """Threads may share it if they read different images."""

    stamps: Stamps  # a row is right once its image has been read

    def close(self) -> None:
        """May be repeated."""


class ImageFolder(OpenSource, ABC):
    """Images that C opens by their names."""

    descriptor: int

    @abstractmethod
    def skip_for(self, index: int, error: int, largest: int) -> Skip:
        """Why C could not read an image, from its errno. Raises as `ImageReader.read` does."""


class ImageReader(OpenSource, ABC):
    """Images that come through Python."""

    @abstractmethod
    def read(self, start: int, stop: int, largest: int) -> Iterator[bytes | Skip]:
        """Some of these images, from `start` on and at least one. None is larger than `largest`.

        Raises if the storage is to blame, since the image would then be lost for no reason.
        """


@dataclass(frozen=True)
class ImageSource(ABC):
    """Images in a fixed order, named relative to `root`. It pickles, and holds nothing open."""

    root: Location
    names: Strings

    def __len__(self) -> int:
        return len(self.names)

    def location(self, index: int) -> Location:
        return self.root / os.fsdecode(self.names[index])

    def exists(self, index: int) -> bool:
        return self.location(index).exists()

    @abstractmethod
    def argument(self, index: int) -> object:
        """What the user's functions are given for an image."""

    @abstractmethod
    def take(self, indexes: Indexes) -> ImageSource:
        """These images, in this order."""

    @abstractmethod
    def among(self, names: Strings, places: Indexes) -> ImageSource:
        """A longer list, in which this one's images are at `places` and the others are missing."""

    @abstractmethod
    def stamps(self) -> Stamps:
        """What reading would give as the stamps, without opening an image."""

    @abstractmethod
    def open(self) -> ImageFolder | ImageReader: ...
