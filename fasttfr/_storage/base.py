"""What paths and URLs have in common."""

from __future__ import annotations

import os
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

from .._native import Strings, crc32c
from .._system import fsdecode, fsencode

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

    from .files import Files

Bytes = bytes | memoryview

_COARSEST_CLOCK_NS = 2 * 10**9


class FileVersion(NamedTuple):
    """Tells a file from one that has taken its name."""

    size: int  # -1 if a server does not tell it
    mark: int  # its time of modification, or a digest of its ETag
    inode: int = 0  # 0 where it is not compared
    is_marked: bool = True  # False if a server gives no tag

    @classmethod
    def tagged(cls, size: int, tag: str) -> FileVersion:
        """Returns the version of a remote file with this tag, such as an ETag.

        Without a tag the mark is random, so that no later call takes the file for unchanged.
        """
        return cls(size, crc32c(tag.encode(errors="replace") or os.urandom(4)), 0, bool(tag))

    def lasting(self) -> FileVersion:
        """Returns a version that can still be compared much later.

        FUSE file systems renumber their inodes, so the inode is kept only for a file so new that
        its successor could get the same time.
        """
        settled = time.time_ns() - self.mark > _COARSEST_CLOCK_NS
        return self._replace(inode=0) if settled else self

    def is_still(self, now: FileVersion) -> bool:
        """Whether `now` is the same version. What either does not know is not compared."""
        same_size = self.size == now.size or -1 in (self.size, now.size)
        same_mark = self.mark == now.mark or not (self.is_marked and now.is_marked)
        return same_size and same_mark and self.inode in (0, now.inode)


class PendingFile(ABC):
    """A file being written, which nobody sees until it is published."""

    descriptor = -1  # for native writes, if it has one

    @contextmanager
    def publishing(self) -> Iterator[PendingFile]:
        """Finishes and publishes the file at the block's end, or discards it after a failure."""
        try:
            yield self
            self.finish()
            self.publish()
        except BaseException:
            self.discard()
            raise

    @abstractmethod
    def write(self, data: ReadableBuffer) -> None: ...

    @abstractmethod
    def finish(self) -> None:
        """Ends the writing. Errors that were held back surface here."""

    @abstractmethod
    def publish(self, target: Location | None = None) -> None:
        """Makes the finished file visible at once. Only a renamable one takes another `target`."""

    @abstractmethod
    def discard(self) -> None:
        """Leaves nothing behind, and never raises."""

    def keep(self) -> str | None:
        """Gives up on a finished file, and says where it stays if it can be kept."""
        self.discard()
        return None

    def flush(self) -> None:  # noqa: B027 - most files hold nothing back, or cannot flush
        """Passes on what has been written so far, where that is possible."""


class Location(ABC):
    """A file or folder. It pickles, and str() gives it as the user wrote it.

    - `shown` is for messages and for what is stored. It has no secrets, and uses '/' everywhere.
    - `absolute` is the same, but does not depend on the current folder. A URL's is its `shown`.
    - `address` is for opening it again, and `key` for looking it up in a dict. Both may hold
      secrets.
    - `identity()` tells whether two names, such as a link and its target, are one file.
    - `native`, which only a LocalPath has, is for the system's calls.
    """

    shown: str
    absolute: str
    requests_at_once = 1  # how many files are worth moving or removing side by side

    def __str__(self) -> str:
        return self.shown

    @property
    def address(self) -> str:
        """The text from which `locate` makes this location. It is never shown or stored."""
        return self.shown

    @property
    def key(self) -> str:
        """As `absolute`, but it tells URLs apart by their queries. It is never shown or stored."""
        return self.absolute

    @property
    def name(self) -> str:
        return self.absolute.rstrip("/").rpartition("/")[2]

    @property
    @abstractmethod
    def parent(self) -> Location: ...

    @abstractmethod
    def __truediv__(self, name: str) -> Location: ...

    @abstractmethod
    def exists(self) -> bool: ...

    @abstractmethod
    def is_folder(self) -> bool: ...

    @abstractmethod
    def size(self) -> int: ...

    @abstractmethod
    def identity(self) -> object:
        """Returns a value that is equal for two names of one file or folder."""

    def list(self, hidden: bool = False) -> tuple[Strings, Strings]:
        """Returns the sorted names of the folder's files and of its folders."""
        files, folders = self.listing(hidden)
        return files.names, folders

    @abstractmethod
    def listing(self, hidden: bool) -> tuple[Files, Strings]:
        """As `list`, but the files can be read."""

    @abstractmethod
    def files(self, names: Strings) -> Files:
        """Returns these files below the folder, without listing it."""

    def alone(self) -> Files:
        """Returns Files that hold only this file."""
        return self.parent.files(Strings.of([fsencode(self.name)]))

    @abstractmethod
    def version(self) -> FileVersion: ...

    @abstractmethod
    def versions(self) -> dict[str, FileVersion]:
        """Returns the version of each file in the folder, or none if there is no folder."""

    def sizes(self) -> dict[str, int]:
        return {name: version.size for name, version in self.versions().items()}

    @abstractmethod
    def open(self) -> BinaryIO: ...

    def open_sparingly(self) -> BinaryIO:
        """Opens the file for a few small reads. A download fetches only what is read."""
        return self.open()

    def open_repeatedly(self) -> BinaryIO:
        """Opens a stream that can seek. However often it is called, it downloads only once."""
        return self.open()

    def can_seek(self) -> bool:
        """Whether parts can be read alone, which they cannot if a server sends only whole files."""
        return True

    def if_absent(self) -> Location:
        """Returns a location whose write raises FileExistsError if other bytes are there.

        Only S3 and Cloud Storage check that. Local writers take turns instead.
        """
        return self

    def if_unchanged(self) -> Location:
        """As `if_absent`, but the write may replace the file that is there now."""
        return self

    @abstractmethod
    def create(
        self,
        *,
        fsync: bool | None = None,
        temporary: Location | None = None,
        renamable: bool = False,
    ) -> PendingFile:
        """Starts to write the file. With `fsync` None, it is synced if it replaces another."""

    @abstractmethod
    def remove(self) -> None:
        """Removes the file if it is there."""

    @abstractmethod
    def move(self, target: Location) -> None:
        """Replaces `target`, on the same storage, by this file.

        On Windows the name of a target that is open is free for a moment.
        """

    @abstractmethod
    def make_folder(self, fsync: bool = False) -> None: ...

    @abstractmethod
    def remove_empty_folder(self) -> None: ...

    @abstractmethod
    def sync(self) -> None:
        """Makes a file, or a folder's names, survive a power cut."""

    def _list_if_there(self, hidden: bool) -> tuple[Strings, Strings]:
        try:
            return self.list(hidden)
        except (FileNotFoundError, NotADirectoryError):
            return Strings.of([]), Strings.of([])

    def file_names(self, hidden: bool = False) -> tuple[str, ...]:
        """Returns the names of the folder's files, or none if there is no folder."""
        return tuple(map(fsdecode, self._list_if_there(hidden)[0]))

    def folders(self) -> tuple[str, ...]:
        """As `file_names`, for the visible folders."""
        return tuple(map(fsdecode, self._list_if_there(False)[1]))

    def names(self) -> tuple[Sequence[str], Sequence[str]]:
        """As `list`, but the names are text."""
        files, folders = self.list()
        return tuple(map(fsdecode, files)), tuple(map(fsdecode, folders))

    def head(self, size: int) -> bytes:
        """Returns the first bytes. A pipe has no size, so nothing is taken from it."""
        if not self.size():
            return b""
        with self.open() as file:
            return file.read(size)

    def read(self) -> bytes | None:
        """Returns the whole file, or None if it is not there."""
        try:
            with self.open() as file:
                return file.read()
        except (FileNotFoundError, NotADirectoryError):
            return None

    def write(
        self, *parts: Bytes, fsync: bool | None = None, temporary: Location | None = None
    ) -> None:
        """Replaces the file at once, by these parts one after the other."""
        with self.create(fsync=fsync, temporary=temporary).publishing() as file:
            for part in parts:
                file.write(part)


def temporary_name(stem: str) -> str:
    """Returns a hidden and unique name, with an ending that no glob for shards matches."""
    return f"{temporary_prefix(stem)}{os.urandom(6).hex()}.tmp"


def temporary_prefix(stem: str) -> str:
    return "." + fsencode(stem)[:200].decode(errors="ignore") + "."
