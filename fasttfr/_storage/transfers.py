"""Downloads and uploads of one object, over fsspec's open files."""

from __future__ import annotations

import io
import math
import os
from contextlib import suppress
from typing import TYPE_CHECKING, Any, cast

from .._errors import StorageError
from .._messages import safe_text
from .._options import warn
from .failures import naming
from .location import Location, PendingFile

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer, WriteableBuffer

    from .remote import RemotePath

BLOCK_SIZE = 8 << 20
_PARTS_PER_BLOCK_SIZE = 2000  # S3 takes 10,000 parts, so the parts of a huge file must grow


class Download(io.RawIOBase):
    """It fetches a block at a time up to `ahead_until`, where a read stops short. From there on it
    fetches only what is asked for.

    `file` has no cache of its own, and needs its `system` alive. A stream of unknown `size` cannot
    seek.
    """

    def __init__(self, system: Any, file: Any, url: str, size: int | None) -> None:
        self._system, self._file, self._url, self._size = system, file, url, size
        self._position = self._block_start = 0
        self._block = memoryview(b"")
        self.ahead_until: float = math.inf

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return self._size is not None

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if self._size is None:
            raise StorageError(no_ranges(self._url))
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def _fetch(self, wanted: int) -> bytes:
        with naming(self._url):
            if self._size is None:
                return cast(bytes, self._file.read(wanted))
            if self._position < self.ahead_until:
                wanted = int(min(max(wanted, BLOCK_SIZE), self.ahead_until - self._position))
            self._file.seek(self._position)
            return cast(bytes, self._file.read(wanted))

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
        super().close()
        self._file.close()


def no_ranges(url: str) -> str:
    return safe_text(
        f"{url}: its server sends only whole files, which can be read in order but not by "
        "position; download it first"
    )


class Upload(PendingFile):
    """A multipart upload that is completed to publish it, or else a file that is moved."""

    def __init__(self, target: RemotePath, staging: RemotePath | None) -> None:
        self._target, self._staging, self._written = target, staging, 0
        self._file = (staging or target).call(
            "open", "wb", block_size=BLOCK_SIZE, autocommit=staging is not None
        )

    def write(self, data: ReadableBuffer) -> None:
        view = memoryview(data)
        with naming(self._target.shown):
            for start in range(0, len(view), BLOCK_SIZE):
                self._file.write(view[start : start + BLOCK_SIZE])
        self._written += len(view)
        if self._written > _PARTS_PER_BLOCK_SIZE * getattr(self._file, "blocksize", self._written):
            self._file.blocksize *= 4

    def finish(self) -> None:
        with naming(self._target.shown):
            self._file.close()

    def publish(self, target: Location | None = None) -> None:
        destination = target or self._target
        if self._staging is None:
            with naming(destination.shown):
                self._file.commit()
        elif self._staging.put_at(destination):
            try:
                self._staging.remove()
            except PermissionError:
                warn(
                    f"{self._staging} is a copy that may not be removed from here; delete it later"
                )

    def discard(self) -> None:
        with suppress(Exception):
            if self._staging is None:
                # Closing, which the garbage collector would do, uploads what is buffered.
                self._file.closed = True
                self._file.discard()
            else:
                self._file.close()
        if self._staging is not None:
            with suppress(OSError):
                self._staging.remove()
