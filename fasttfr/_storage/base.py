"""What paths and URLs have in common."""

from __future__ import annotations

import os
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

from .._native import Strings, crc32c
from .._system import fsdecode, fsencode

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

    from .files import Files

_COARSEST_CLOCK_NS = 2 * 10**9


class FileVersion(NamedTuple):
    """Tells a file from one that has taken its name."""

    size: int  # -1 if a server does not tell it
    mark: int  # its time of modification, or a digest of its ETag
    inode: int = 0  # 0 where it is not compared
    is_marked: bool = True

    @classmethod
    def tagged(cls, size: int, tag: str) -> FileVersion:
        """Without a tag the mark is random, so that no later call takes the file for unchanged."""
        return cls(size, crc32c(tag.encode(errors="replace") or os.urandom(4)), 0, bool(tag))

    def lasting(self) -> FileVersion:
        """To compare with much later. FUSE file systems renumber their inodes, so one is kept
        only for a file so new that its successor could get the same time."""
        settled = time.time_ns() - self.mark > _COARSEST_CLOCK_NS
        return self._replace(inode=0) if settled else self

    def is_still(self, now: FileVersion) -> bool:
        """As far as both can tell."""
        same_size = self.size == now.size or -1 in (self.size, now.size)
        same_mark = self.mark == now.mark or not (self.is_marked and now.is_marked)
        return same_size and same_mark and self.inode in (0, now.inode)


class PendingFile(ABC):
    """A file being written, which nobody sees until it is published."""

    descriptor = -1  # for native writes, if it has one

    @abstractmethod
    def write(self, data: ReadableBuffer) -> None: ...

    @abstractmethod
    def finish(self) -> None:
        """Ends the writing. Errors that were held back surface here."""

    @abstractmethod
    def publish(self, target: Location | None = None) -> None:
        """Makes the finished file visible at once; a renamable one under another name."""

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

    `shown` and `absolute` use '/' on every system.
    """

    shown: str
    absolute: str
    requests_at_once = 1  # how many files are worth moving or removing side by side

    def __str__(self) -> str:
        return self.shown

    @property
    def address(self) -> str:
        """What `locate` finds it by. It may hold credentials, so it is never shown or stored."""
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
        """Equal for two names of one file or folder."""

    def list(self, hidden: bool = False) -> tuple[Strings, Strings]:
        """The sorted names of the folder's files and of its folders."""
        files, folders = self.listing(hidden)
        return files.names, folders

    @abstractmethod
    def listing(self, hidden: bool) -> tuple[Files, Strings]:
        """As `list`, but the files can be read."""

    @abstractmethod
    def files(self, names: Strings) -> Files:
        """These files below the folder, without listing it."""

    def alone(self) -> Files:
        """This one file."""
        return self.parent.files(Strings.of([fsencode(self.name)]))

    @abstractmethod
    def version(self) -> FileVersion: ...

    @abstractmethod
    def versions(self) -> dict[str, FileVersion]:
        """The files in the folder; none if it does not exist."""

    def sizes(self) -> dict[str, int]:
        return {name: version.size for name, version in self.versions().items()}

    @abstractmethod
    def open(self) -> BinaryIO: ...

    def open_sparingly(self) -> BinaryIO:
        """For a few small reads, of which a download then fetches no more."""
        return self.open()

    def open_repeatedly(self) -> BinaryIO:
        """For a file that is read several times, but should be downloaded once. It can seek."""
        return self.open()

    def can_seek(self) -> bool:
        """False for a file on a server that sends only whole ones."""
        return True

    def if_absent(self) -> Location:
        """For a write that raises FileExistsError if the file is there with other bytes.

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
        """With `fsync` None, the file is synced if it takes the place of another."""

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

    def _names(self, which: int, hidden: bool) -> tuple[str, ...]:
        try:
            return tuple(map(fsdecode, self.list(hidden)[which]))
        except (FileNotFoundError, NotADirectoryError):
            return ()

    def file_names(self, hidden: bool = False) -> tuple[str, ...]:
        return self._names(0, hidden)

    def folders(self) -> tuple[str, ...]:
        return self._names(1, False)

    def names(self) -> tuple[Sequence[str], Sequence[str]]:
        """The visible files and folders, from one listing."""
        files, folders = self.list()
        return tuple(map(fsdecode, files)), tuple(map(fsdecode, folders))

    def head(self, size: int) -> bytes:
        """The first bytes. A pipe has no size, so it gives none and loses none."""
        if not self.size():
            return b""
        with self.open() as file:
            return file.read(size)

    def read(self) -> bytes | None:
        try:
            with self.open() as file:
                return file.read()
        except (FileNotFoundError, NotADirectoryError):
            return None

    def write(
        self, data: bytes, *, fsync: bool | None = None, temporary: Location | None = None
    ) -> None:
        """Replaces the file at once."""
        file = self.create(fsync=fsync, temporary=temporary)
        try:
            file.write(data)
            file.finish()
            file.publish()
        except BaseException:
            file.discard()
            raise


def temporary_name(stem: str) -> str:
    """Hidden, unique, and with an ending that no glob for shards matches."""
    return f"{temporary_prefix(stem)}{os.urandom(6).hex()}.tmp"


def temporary_prefix(stem: str) -> str:
    return "." + fsencode(stem)[:200].decode(errors="ignore") + "."
