"""Downloads of one remote file: as a stream, as a temporary copy, or range by range."""

from __future__ import annotations

import errno
import io
import math
import os
import threading
from collections.abc import Callable
from contextlib import closing
from typing import TYPE_CHECKING, ClassVar, cast
from weakref import WeakValueDictionary, finalize

from .._errors import StorageError
from .._messages import safe_text
from .base import FileVersion
from .failures import changed, explaining_errors

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

    from .remote import RemotePath

BLOCK_SIZE = 8 << 20


class Download(io.RawIOBase):
    """One version of a remote file, as a stream.

    Before the offset `ahead_until` it fetches a block at a time, and a read stops short at that
    offset. From there on it fetches only what is asked for. It can seek if the size is known, but
    that is slow unless its Location says `can_seek`.

    `read` takes a start and a stop, and returns fewer bytes only at the file's end.
    """

    def __init__(
        self,
        url: str,
        version: FileVersion,
        read: Callable[[int, int], bytes],
        close: Callable[[], object],
    ) -> None:
        self.url, self.version, self._can_seek = url, version, version.size >= 0
        self._read, self._close = read, close
        self._position = self._block_start = 0
        self._block = memoryview(b"")
        self.ahead_until: float = math.inf

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return self._can_seek

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if not self._can_seek:
            raise StorageError(no_ranges(self.url))
        self._position = offset + (0, self._position, self.version.size)[whence]
        return self._position

    def _fetch(self, wanted: int) -> bytes:
        start, stop = self._position, self._position + wanted
        if start < self.ahead_until:
            stop = int(min(max(stop, start + BLOCK_SIZE), self.ahead_until))
        stop = min(stop, self.version.size) if self._can_seek else stop
        with explaining_errors(self.url):
            return self._read(start, stop) if start < stop else b""

    def readinto(self, buffer: WriteableBuffer) -> int:
        if self.closed:
            raise ValueError("I/O operation on closed file")
        view, done = memoryview(buffer).cast("B"), 0
        while done < len(view) and not (done and self._position == self.ahead_until):
            if not 0 <= self._position - self._block_start < len(self._block):
                self._block = memoryview(self._fetch(len(view) - done))
                self._block_start = self._position
                if not self._block:
                    break
            piece = self._block[self._position - self._block_start :][: len(view) - done]
            view[done : done + len(piece)] = piece
            done, self._position = done + len(piece), self._position + len(piece)
        return done

    def close(self) -> None:
        if not self.closed:
            super().close()
            self._close()


def no_ranges(url: str) -> str:
    return safe_text(
        f"{url}: its server sends only whole files, which can be read in order but not by "
        "position; download it first"
    )


class _Scratch:
    """A nameless temporary file, which is closed once nothing refers to it."""

    def __init__(self) -> None:
        import tempfile

        self._folder, self.size, self.lock = tempfile.gettempdir(), 0, threading.Lock()
        self.file = tempfile.TemporaryFile()  # noqa: SIM115 - closed with this object
        finalize(self, self.file.close)

    def append(self, data: bytes, url: str) -> None:
        try:
            self.file.seek(self.size)
            self.size += self.file.write(data)
            self.file.flush()
        except OSError as error:
            advice = f"{error.strerror} for a copy of {url}; set TMPDIR to a folder with room"
            raise OSError(error.errno, safe_text(advice), self._folder) from None


class CachedDownload:
    """A temporary copy of a download. All share one file, since a table may have many parts."""

    _in_use: ClassVar[WeakValueDictionary[int, _Scratch]] = WeakValueDictionary()  # by process

    def __init__(self, download: Download) -> None:
        self._url = download.url
        self._scratch = scratch = self._in_use.get(os.getpid()) or _Scratch()
        self._in_use[os.getpid()] = scratch
        with scratch.lock:
            self._start = scratch.size
            while block := download.read(BLOCK_SIZE):
                scratch.append(block, self._url)
            self._version = download.version._replace(size=scratch.size - self._start)

    def _read(self, start: int, stop: int) -> bytes:
        with self._scratch.lock:
            self._scratch.file.seek(self._start + start)
            return self._scratch.file.read(stop - start)

    def open(self) -> Download:
        return Download(self._url, self._version, self._read, close=lambda: None)


class RangeReader:
    """Reads parts of one version of a file. Threads and forked processes may share it.

    `check` is shown the version of each reply, and raises if that is another.
    """

    def __init__(self, file: RemotePath, check: Callable[[FileVersion], None]) -> None:
        self._file, self._check = file, check

    def __call__(self, start: int, stop: int) -> bytes:
        reader = self._file.back_end.reader(self._file.url, None)
        try:
            with explaining_errors(self._file.shown), closing(reader):
                data = reader.read(start, stop)
        except StorageError as error:
            if error.errno == errno.ESTALE:
                self._check(self._file.current_version())
            raise
        self._check(cast(FileVersion, reader.version))
        if len(data) < stop - start:
            raise changed(self._file.shown)
        return data
