"""Lets several passes read one file object of the user's."""

from __future__ import annotations

import io
import threading
from typing import IO, TYPE_CHECKING, Any, cast

from .._messages import safe_text

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

_TEXT_FILE = "the file is open as text; open it with 'rb'"


class SharedFile:
    """A user's file object. Every pass starts where the file stood when the first one began."""

    def __init__(self, file: IO[bytes], origin: int | None = None) -> None:
        self.file, self.origin, self.lock = file, origin, threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return SharedFile, (self.file, self.origin)

    def new_pass(self, path: str) -> IO[bytes]:
        if isinstance(self.file, io.TextIOBase):
            raise TypeError(_TEXT_FILE)
        seekable = getattr(self.file, "seekable", bool)()
        with self.lock:
            if self.origin is None:
                self.origin = self.file.tell() if seekable else 0
            elif not seekable:
                raise ValueError(safe_text(f"{path} cannot seek, so it can be read only once"))
        return cast("IO[bytes]", _Pass(self, seekable))


class _Pass(io.RawIOBase):
    """One pass over a shared file, with a position of its own. Closing it leaves the file open."""

    def __init__(self, shared: SharedFile, seekable: bool) -> None:
        self._shared, self._seekable, self._position = shared, seekable, 0
        self._readinto = getattr(shared.file, "readinto", self._read_and_copy)

    def _read_and_copy(self, buffer: memoryview) -> int:
        data = self._shared.file.read(len(buffer))
        if isinstance(data, str):
            raise TypeError(_TEXT_FILE)
        buffer[: len(data)] = data
        return len(data)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return self._seekable

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = offset
        return offset

    def readinto(self, buffer: WriteableBuffer) -> int:
        file, place = self._shared.file, (self._shared.origin or 0) + self._position
        with self._shared.lock:
            if self._seekable and file.tell() != place:
                file.seek(place)
            size = cast(int, self._readinto(memoryview(buffer)))
        self._position += size or 0
        return size
