"""PieceReader: the bytes of an iterator as a file."""

from __future__ import annotations

import io
from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer


class PieceReader(io.RawIOBase):
    """A read gives bytes of only one piece. `failure` is any error of the iterator."""

    def __init__(self, pieces: Iterator[bytes | memoryview]) -> None:
        self._pieces, self._rest = filter(None, pieces), memoryview(b"")
        self.offset = 0
        self.failure: BaseException | None = None

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: WriteableBuffer) -> int:
        try:
            self._rest = self._rest or memoryview(next(self._pieces, b""))
        except BaseException as error:
            self.failure = error
            raise
        target = memoryview(buffer)
        size = min(len(target), len(self._rest))
        target[:size], self._rest = self._rest[:size], self._rest[size:]
        self.offset += size
        return size
