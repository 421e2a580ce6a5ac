"""Files on this machine."""

from __future__ import annotations

import errno
import os
import posixpath
from contextlib import suppress
from typing import TYPE_CHECKING, BinaryIO

from .. import _system as system
from .._native import Strings, list_folder, start_writeback
from .._url import is_url
from .base import FileVersion, Location, PendingFile, temporary_name
from .files import Files

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

_ADVICE = {
    errno.ENOSPC: "free some space and run it again",
    errno.EDQUOT: "free some of your quota and run it again",
    errno.EFBIG: "raise the file size limit (ulimit -f) or write smaller files",
    errno.EACCES: system.DENIED_ADVICE,
    errno.EROFS: "choose a folder that you can write to",
    errno.ENOENT: "create the folder first",
    errno.ENOSYS: "a mounted bucket may not rename files; write to its URL, as in s3://bucket/out",
}
_WRITEBACK_INTERVAL = 8 << 20


def write_error(error: OSError, target: object) -> OSError:
    """Names the file that the user knows, not its temporary name, and says what to do."""
    if error.errno is None:
        return error
    advice = f" ({_ADVICE[error.errno]})" if error.errno in _ADVICE else ""
    return OSError(error.errno, os.strerror(error.errno) + advice, str(target))


def version_of(status: os.stat_result) -> FileVersion:
    return FileVersion(status.st_size, status.st_mtime_ns, status.st_ino)


class LocalPath(Location):
    def __init__(self, shown: str, absolute: str | None = None) -> None:
        self.shown = shown
        self.absolute = absolute or system.absolute_path(shown)

    def __str__(self) -> str:
        """Uses the system's separator, except in a URL, which may name an archive's members."""
        return self.shown if is_url(self.shown) else self.shown.replace("/", os.sep)

    @property
    def native(self) -> str:
        """The path in the form that the system's calls take."""
        return system.native(self.absolute)

    @property
    def parent(self) -> LocalPath:
        absolute = os.path.dirname(self.absolute)
        head, tail = os.path.split(self.shown.rstrip("/"))
        return LocalPath(absolute if tail in ("", ".", "..") else head or ".", absolute)

    def __truediv__(self, name: str) -> LocalPath:
        shown = name if self.shown == "." else system.with_slashes(os.path.join(self.shown, name))
        return LocalPath(shown, posixpath.join(self.absolute, name))

    def resolved(self) -> LocalPath:
        """Returns what a link points to, and any other path as it is."""
        if not os.path.islink(self.native):
            return self
        return LocalPath(self.shown, system.with_slashes(os.path.realpath(self.native)))

    def exists(self) -> bool:
        return os.path.lexists(self.native)

    def is_folder(self) -> bool:
        return os.path.isdir(self.native)

    def size(self) -> int:
        return os.stat(self.native).st_size

    def identity(self) -> object:
        status = os.stat(self.native)
        return status.st_dev, status.st_ino

    def list(self, hidden: bool = False) -> tuple[Strings, Strings]:
        return list_folder(system.fsencode(self.native), hidden)

    def listing(self, hidden: bool) -> tuple[Files, Strings]:
        names, folders = self.list(hidden)
        return Files(self, names), folders

    def files(self, names: Strings) -> Files:
        return Files(self, names)

    def version(self) -> FileVersion:
        return version_of(os.stat(self.native))

    def versions(self) -> dict[str, FileVersion]:
        versions = {}
        with suppress(FileNotFoundError, NotADirectoryError), os.scandir(self.native) as entries:
            for entry in entries:
                with suppress(FileNotFoundError):
                    if entry.is_file():
                        versions[entry.name] = version_of(entry.stat())
        return versions

    def open(self) -> BinaryIO:
        return open(self.native, "rb", buffering=0, opener=system.opener)

    def create(
        self,
        *,
        fsync: bool | None = None,
        temporary: Location | None = None,
        renamable: bool = False,
    ) -> PendingFile:
        if temporary is not None:
            return LocalFile(self, system.native(temporary.absolute), fsync)
        if self.is_folder():
            raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), str(self))
        if os.path.exists(self.native) and not os.path.isfile(self.native):
            return LocalFile(self, None, False)  # a pipe or device cannot be replaced
        target = self.resolved()
        beside = target.parent / temporary_name(target.name)
        file = LocalFile(target, beside.native, fsync, in_two_steps=True)
        with suppress(OSError):
            system.copy_permissions(target.native, file.descriptor)
        return file

    def remove(self) -> None:
        with suppress(FileNotFoundError):
            system.remove(self.native)

    def move(self, target: Location) -> None:
        try:
            system.replace(self.native, system.native(target.absolute), in_two_steps=True)
        except OSError as error:
            raise write_error(error, target) from None

    def make_folder(self, fsync: bool = False) -> None:
        created = []
        folder = self
        while not folder.exists():
            created.append(folder)
            folder = folder.parent
        if not folder.is_folder():
            raise NotADirectoryError(
                errno.ENOTDIR, "Not a directory (choose another output)", str(folder)
            )
        try:
            os.makedirs(self.native, exist_ok=True)
        except OSError as error:
            raise write_error(error, self) from None
        if fsync:
            for folder in created:
                folder.parent.sync()

    def remove_empty_folder(self) -> None:
        with suppress(OSError):
            os.rmdir(self.native)

    def sync(self) -> None:
        try:
            system.sync_path(self.native)
        except OSError as error:
            raise write_error(error, self) from None


class LocalFile(PendingFile):
    """A file that is written under a temporary name, or in place if it is given none.

    With `in_two_steps` it can replace a file that is open on Windows.
    """

    def __init__(
        self,
        target: LocalPath,
        temporary: str | None,
        fsync: bool | None,
        in_two_steps: bool = False,
    ) -> None:
        self._target, self._temporary, self._fsync = target, temporary, fsync
        self._in_two_steps, self._unsynced = in_two_steps, 0
        self._sync_if_replacing()
        flags = os.O_WRONLY | os.O_CREAT | (os.O_EXCL if temporary else os.O_TRUNC)
        try:
            self.descriptor = system.open_file(temporary or target.native, flags)
        except OSError as error:
            raise write_error(error, target) from None

    def _sync_if_replacing(self) -> None:
        if self._fsync is None and os.path.isfile(self._target.native):
            self._fsync = True

    def write(self, data: ReadableBuffer) -> None:
        view = memoryview(data)
        self._unsynced += len(view)
        try:
            while view:
                view = view[os.write(self.descriptor, view) :]
        except OSError as error:
            raise write_error(error, self._target) from None
        if self._unsynced >= _WRITEBACK_INTERVAL:
            self.flush()

    def flush(self) -> None:
        self._unsynced = 0
        if self._fsync:
            start_writeback(self.descriptor)

    def _close(self) -> None:
        descriptor, self.descriptor = self.descriptor, -1
        if descriptor >= 0:
            os.close(descriptor)

    def finish(self) -> None:
        if self._temporary is not None:  # a file may have taken the name meanwhile
            self._sync_if_replacing()
        try:
            if self._fsync:
                system.sync(self.descriptor)
            self._close()
        except OSError as error:
            raise write_error(error, self._target) from None

    def publish(self, target: Location | None = None) -> None:
        if self._temporary is None:
            return
        target = target or self._target
        try:
            path = system.native(target.absolute)
            system.replace(self._temporary, path, in_two_steps=self._in_two_steps)
            if self._fsync:
                target.parent.sync()
        except OSError as error:
            raise write_error(error, target) from None

    def discard(self) -> None:
        with suppress(OSError):
            self._close()
        if self._temporary is not None:
            with suppress(OSError):
                os.unlink(self._temporary)

    def keep(self) -> str | None:
        kept, self._temporary = self._temporary or self._target.absolute, None
        return kept
