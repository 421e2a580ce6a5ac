"""Files: the one type for a list of files, whether they are on disk, at URLs or in archives."""

from __future__ import annotations

import errno
import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._messages import size_text
from .._native import Source, Strings, content_hash, stamp_files
from .._skips import MISSING, Skip
from .._system import fsdecode, native, open_file
from .._url import is_url
from .base import Location

Indexes = NDArray[np.int64]
Stamps = NDArray[np.int64]  # each file's size and version; both are -1 if it is not there

DOWNLOADS_AT_ONCE = 32
CONNECTIONS = 64  # of one process, to S3 or to the web

_FAULTS_OF_A_FILE = {
    errno.ENOENT: MISSING,
    errno.ENOTDIR: MISSING,
    errno.ELOOP: "link_loop",
    errno.EISDIR: "folder",
    errno.ENXIO: "special_file",
    errno.ENAMETOOLONG: "long_name",
}


def even_sample(indexes: Indexes, count: int) -> Indexes:
    """At most `count` of them, the same every time, at uneven steps that follow no period."""
    if len(indexes) <= count:
        return indexes
    golden_ratio = 0.6180339887498949
    places = np.arange(count) * golden_ratio % 1 * len(indexes)
    return indexes[np.unique(places.astype(np.int64))]


def common_folder(paths: list[str]) -> str:
    """Returns the shared folder with its last slash. os.path.commonpath would spoil a URL."""
    first, last = (pick(paths, default="").split("/")[:-1] for pick in (min, max))
    shared = takewhile(lambda steps: steps[0] == steps[1], zip(first, last, strict=False))
    return "".join(f"{step}/" for step, _ in shared)


def too_large(size: int, limit: int) -> Skip:
    return Skip.of("large_file", size=size_text(size), limit=size_text(limit))


class OpenFiles:
    """Files that are being read. Threads may share it if they read different files."""

    stamps: Stamps  # a row is right once its file has been read

    def confirm(self) -> None:
        """Raises if what has been read may be of another version than its stamps say."""

    def close(self) -> None:
        """Frees what it holds. It may be called again."""


class NativeFiles(OpenFiles, ABC):
    """Files that C reads."""

    source: Source

    @abstractmethod
    def read_failed_file(self, index: int, error: int, largest: int) -> bytes | Skip:
        """Returns the bytes or the skip of a file that C failed to read with this errno.

        It raises as PythonFiles.read does.
        """


class PythonFiles(OpenFiles, ABC):
    """Files whose bytes come through Python."""

    remote = False

    @abstractmethod
    def read(self, start: int, stop: int, largest: int) -> Iterator[bytes | Skip]:
        """Yields one or more of the files from `start` on. One over `largest` bytes is a skip.

        Raises if the storage is to blame, since the file would then be lost for no reason.
        """


class Access(ABC):
    """A way of reading files. Its methods are those of Files, which describes them."""

    can_vanish = True  # whether a single file can be deleted, which an archive's member cannot

    def prepared(self, files: Files) -> Files:
        return files

    def location(self, files: Files, index: int) -> Location:
        return files.root / fsdecode(files.names[index])

    def place(self, files: Files, index: int) -> str:
        return str(files.location(index))

    def contents(self, files: Files, index: int, largest: int) -> bytes | Skip:
        with files.location(index).open() as file:
            return file.read()

    def sample_hashes(self, files: Files) -> NDArray[np.uint64]:
        return np.zeros(len(files), np.uint64)

    @abstractmethod
    def argument(self, files: Files, index: int) -> object: ...

    @abstractmethod
    def stamps(self, files: Files) -> Stamps: ...

    @abstractmethod
    def open(self, files: Files) -> NativeFiles | PythonFiles: ...


class _DiskAccess(Access):
    """A stamp is a file's size and its time of modification in nanoseconds."""

    def argument(self, files: Files, index: int) -> Path:
        return Path(files.location(index).shown)

    def stamps(self, files: Files) -> Stamps:
        with closing(_OpenFolder(files)) as folder:
            stamp_files(folder.descriptor, files.names, folder.stamps)
            for index in np.flatnonzero(folder.stamps[:, 0] < 0).tolist():
                try:
                    os.stat(native(files.location(index).absolute))
                except OSError as error:
                    folder.skip_for(index, error.errno or 0)
        return folder.stamps

    def open(self, files: Files) -> NativeFiles:
        return _OpenFolder(files)


class _OpenFolder(NativeFiles):
    def __init__(self, files: Files) -> None:
        self._files, self.stamps = files, np.full((len(files), 2), -1, np.int64)
        self.descriptor = open_file(native(files.root.absolute), os.O_RDONLY)
        self.source = Source.of_folder(files.names, self.descriptor, self.stamps)

    def skip_for(self, index: int, error: int) -> Skip:
        """Returns the skip for an errno, and raises for one that is no fault of the file."""
        if error not in _FAULTS_OF_A_FILE:
            raise OSError(
                error,
                f"{os.strerror(error)} (no fault of the image, so it is not skipped; mend the "
                "cause and run it again)",
                self._files.place(index),
            ) from None
        return Skip.of(_FAULTS_OF_A_FILE[error])

    def read_failed_file(self, index: int, error: int, largest: int) -> Skip:
        if error == errno.EFBIG:
            return too_large(self.stamps[index, 0], largest)
        return self.skip_for(index, error)

    def close(self) -> None:
        descriptor, self.descriptor = self.descriptor, -1
        if descriptor >= 0:
            os.close(descriptor)


@dataclass(frozen=True, eq=False)
class Files:
    """Files in a fixed order, named relative to `root`.

    The optional fields have an item for each file. `details` is what `access` keeps of a listing:
    the versions of URLs, or the extents of members. `links` are URLs that were named, and not
    listed. `rows` are row numbers, if the files are the cells of a table.
    """

    root: Location
    names: Strings
    access: Access = _DiskAccess()  # noqa: RUF009 - it has no state
    details: NDArray[Any] | None = None
    links: Sequence[Location] | None = None
    rows: Indexes | None = None

    @staticmethod
    def gather(root: Location, folders: Sequence[tuple[bytes, Files]]) -> Files:
        """Joins the listings of several folders, each under its prefix, in sorted order."""
        folders = sorted(folders, key=lambda folder: folder[0])
        whole = Files(root, Strings.join([(prefix, files.names) for prefix, files in folders]))
        if details := [files.details for _, files in folders if files.details is not None]:
            access = next(files.access for _, files in folders if files.details is not None)
            whole = Files(
                root, whole.names, access, np.concatenate(details, dtype=details[0].dtype)
            )
        return whole if whole.names.is_sorted() else whole.take(whole.names.order())

    def __len__(self) -> int:
        return len(self.names)

    def take(self, indexes: Indexes) -> Files:
        """These files, in this order."""
        return replace(
            self,
            names=self.names.take(indexes),
            details=None if self.details is None else self.details[indexes],
            links=self.links and [self.links[index] for index in indexes],
            rows=None if self.rows is None else self.rows[indexes],
        )

    def where(self, chosen: NDArray[np.bool_]) -> Files:
        return self if chosen.all() else self.take(np.flatnonzero(chosen))

    def ending_with(self, endings: tuple[bytes, ...]) -> Files:
        """Returns the files with one of these endings, in any letter case."""
        return self.where(self.names.ends_with(endings, True))

    def stems(self) -> list[str]:
        """The names without their endings."""
        return [fsdecode(name.rpartition(b".")[0]) for name in self.names]

    def prepared(self) -> Files:
        """Returns the files in a form that pickles. Raises for members that cannot be read.

        Afterwards, a root within an archive is only a name, and keeps no listing alive.
        """
        return self.access.prepared(self)

    @property
    def is_remote(self) -> bool:
        return is_url(self.root.absolute)

    def location(self, index: int) -> Location:
        return self.links[index] if self.links else self.access.location(self, index)

    def place(self, index: int) -> str:
        """Names a file in a message."""
        return self.access.place(self, index)

    def argument(self, index: int) -> object:
        """What the user's functions are given for a file."""
        return self.access.argument(self, index)

    def aliases(self) -> dict[str, str]:
        """Other ids that stand for files, each with the file's name."""
        pairs = zip(self.links or (), self.names, strict=False)
        return {link.address: fsdecode(name) for link, name in pairs}

    def exists(self, index: int) -> bool:
        return not self.access.can_vanish or self.location(index).exists()

    def has_lost(self, name: bytes) -> bool:
        """Whether a name that is not among these is that of a file which has vanished."""
        return self.access.can_vanish and not (self.root / fsdecode(name)).exists()

    def stamps(self) -> Stamps:
        """Returns the stamps that reading would give, without opening a file."""
        return self.access.stamps(self)

    def contents(self, index: int, largest: int) -> bytes | Skip:
        """Reads one file by itself. Pictures are read through `open`."""
        return self.access.contents(self, index, largest)

    def open(self) -> NativeFiles | PythonFiles:
        return self.access.open(self)

    def sample_hashes(self) -> NDArray[np.uint64]:
        """Hashes a few bytes of each file, to tell files of one size apart without a download.

        A hash is 0 where that fails, or would be no cheaper than reading the file.
        """
        return self.access.sample_hashes(self)

    def content_hashes(self, largest: int) -> NDArray[np.uint64]:
        """Reads and hashes every file. One that would be skipped unread gets 0."""

        def hash_of(file: bytes | Skip) -> int:
            return 0 if isinstance(file, Skip) else content_hash(file)

        with closing(self.open()) as reader:
            if isinstance(reader, NativeFiles):
                hashes, errors = reader.source.content_hashes(largest)
                for index in np.flatnonzero(errors).tolist():
                    hashes[index] = hash_of(
                        reader.read_failed_file(index, int(errors[index]), largest)
                    )
                return hashes
            found: list[int] = []
            while len(found) < len(self):
                found += map(hash_of, reader.read(len(found), len(self), largest))
            return np.array(found, np.uint64)
