"""Downloads and uploads of one object."""

from __future__ import annotations

import errno
import io
import math
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, ClassVar, cast
from weakref import WeakValueDictionary, finalize

from .._errors import StorageError
from .._messages import safe_text
from .._native import crc32c
from .._options import warn
from .._threads import clear_up
from .base import FileVersion, Location, PendingFile
from .failures import changed, naming
from .ranges import Ranges

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer, WriteableBuffer

    from .remote import RemotePath

BLOCK_SIZE = 8 << 20
# Cloudflare R2 wants equal parts. But S3 takes 10,000, so past 70 GiB they have to grow.
_EQUAL_PARTS, _PARTS_PER_DOUBLING, _LARGEST_PART = 9000, 100, 4 << 30


class Download(io.RawIOBase):
    """One version of a file. It fetches a block at a time up to `ahead_until`, where a read stops
    short. From there on it fetches only what is asked for.

    `read` takes a start and a stop, and gives fewer bytes only at the file's end. It can seek if
    the size is known, but that is slow unless its Location says `can_seek`.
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
        with naming(self.url):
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


class Copy:
    """A download that is kept. All share one nameless file, since a table may have many parts."""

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
        return Download(self._url, self._version, self._read, tuple)


class RangeReader:
    """Reads parts of one version of a file. Threads and forked processes may share it.

    `check` is shown the version of each reply, and raises if that is another.
    """

    def __init__(self, file: RemotePath, check: Callable[[FileVersion], None]) -> None:
        self._file, self._check = file, check

    def _read(self, start: int, stop: int) -> tuple[bytes, FileVersion]:
        file = self._file
        if (request := file.back_end.request_for(file.url)) is None:
            with cast(Download, file.open_sparingly()) as stream:
                stream.seek(start)
                return stream.read(stop - start), stream.version
        with naming(file.shown):
            data = file.back_end.run((ranges := Ranges(request)).read_once(start, stop))
        return data, cast(FileVersion, ranges.version)

    def __call__(self, start: int, stop: int) -> bytes:
        try:
            data, version = self._read(start, stop)
        except StorageError as error:
            if error.errno == errno.ESTALE:
                self._check(self._file.current_version())
            raise
        self._check(version)
        if len(data) < stop - start:
            raise changed(self._file.shown)
        return data


class Upload(PendingFile):
    """A multipart upload that is completed to publish it, or else a file that is moved."""

    def __init__(self, target: RemotePath, staging: RemotePath | None) -> None:
        self._target, self._staging, self._is_s3 = (
            target,
            staging,
            target.back_end.library == "s3fs",
        )
        self._part_size = self._room = BLOCK_SIZE
        self._parts = self._size = self._crc = 0
        # Cloud Storage takes its condition at the start, and checks it at the end.
        condition = {} if staging or self._is_s3 else target.condition
        mode = "xb" if condition.pop("mode", None) else "wb"
        self._file = (staging or target).call(
            "open", mode, block_size=BLOCK_SIZE, autocommit=staging is not None, **condition
        )

    def write(self, data: ReadableBuffer) -> None:
        """fsspec sends its whole buffer once that is full, so it is filled to the byte."""
        view = memoryview(data).cast("B")
        self._size, self._crc = self._size + len(view), crc32c(view, self._crc)
        while view:
            piece, view = view[: self._room], view[self._room :]
            with naming(self._target.shown):
                self._file.write(piece)
            self._room -= len(piece)
            if not self._room:
                self._parts += 1
                if self._parts >= _EQUAL_PARTS and self._parts % _PARTS_PER_DOUBLING == 0:
                    self._file.blocksize = self._part_size = min(2 * self._part_size, _LARGEST_PART)
                self._room = self._part_size

    def finish(self) -> None:
        with naming(self._target.shown):
            self._file.close()

    def _commit(self, condition: dict[str, Any]) -> None:
        if self._is_s3:
            self._file.s3_additional_kwargs = self._file.fs.s3_additional_kwargs | condition
        self._file.commit()

    def publish(self, target: Location | None = None) -> None:
        if self._staging is None:
            if not self._target.store(self._commit, self._size, self._crc):
                self.discard()
        elif self._staging.put_at(target or self._target):
            try:
                self._staging.remove()
            except PermissionError:
                warn(
                    f"{self._staging} is a copy that may not be removed from here; delete it later"
                )

    def _discard(self) -> None:
        with suppress(Exception):
            (self._file.close if self._staging else self._file.discard)()
        if self._staging is not None:
            with suppress(OSError):
                self._staging.remove()

    def discard(self) -> None:
        if self._staging is None:
            self._file.closed = True  # Closing, as the garbage collector does, uploads the buffer.
        clear_up(self._discard)
