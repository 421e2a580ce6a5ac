"""Compresses a stream of records with GZIP or ZLIB."""

from __future__ import annotations

import struct
import zlib
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING

from .compression import HEADERS, LAST_BLOCK, isal_blocks

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

_PIECE_SIZE = 1 << 20


class Deflater:
    """Writes one stream, since TensorFlow can lose the later members of a gzip file.

    The stream is cut into independent pieces at fixed offsets, so that its bytes depend
    neither on the number of threads nor on how the data came in. A `level` selects zlib.
    """

    def __init__(
        self, write: Callable[[bytes], None], kind: str, threads: int, level: int | None = None
    ) -> None:
        # It is imported now, since the last write may come when the interpreter can import no more.
        from isal import isal_zlib

        self._write, self._kind, self._threads = write, kind, threads
        self._isal_zlib, self._level = isal_zlib, level
        self._update = isal_zlib.crc32 if kind == "gzip" else isal_zlib.adler32
        self._checksum, self._size = self._update(b""), 0
        self._piece: list[memoryview] = []
        self._piece_size = 0
        self._pending: deque[Future[bytes]] = deque()
        self._pool = ThreadPoolExecutor(threads, "fasttfr-deflate")
        self._unwritten = HEADERS[kind]

    def _deflate(self, piece: list[memoryview]) -> bytes:
        data = memoryview(b"".join(piece))
        if self._level is None:
            return isal_blocks(self._isal_zlib, data)
        compressor = zlib.compressobj(self._level, zlib.DEFLATED, -15)
        return compressor.compress(data) + compressor.flush(zlib.Z_SYNC_FLUSH)

    def _emit(self, data: bytes) -> None:
        header, self._unwritten = self._unwritten, b""
        self._write(header + data)

    def _take_piece(self) -> list[memoryview]:
        piece, self._piece, self._piece_size = self._piece, [], 0
        return piece

    def write(self, data: ReadableBuffer) -> None:
        """`data` must not change afterwards."""
        view = memoryview(data)
        self._checksum, self._size = self._update(view, self._checksum), self._size + len(view)
        while view:
            room = _PIECE_SIZE - self._piece_size
            part, view = view[:room], view[room:]
            self._piece.append(part)
            self._piece_size += len(part)
            if self._piece_size == _PIECE_SIZE:
                self._submit(self._take_piece())

    def _submit(self, piece: list[memoryview]) -> None:
        if self._threads == 1:
            self._emit(self._deflate(piece))
            return
        try:
            self._pending.append(self._pool.submit(self._deflate, piece))
        except RuntimeError:  # the interpreter is exiting and starts no more work
            self._piece, self._threads = piece, 1
            self.flush()
        while len(self._pending) > 2 * self._threads:
            self._emit(self._pending.popleft().result())

    def flush(self) -> None:
        last = self._deflate(self._take_piece()) if self._piece else b""
        while self._pending:
            self._emit(self._pending.popleft().result())
        self._emit(last)

    def finish(self) -> None:
        self.flush()
        if self._kind == "gzip":
            self._emit(LAST_BLOCK + struct.pack("<II", self._checksum, self._size % 2**32))
        else:
            self._emit(LAST_BLOCK + struct.pack(">I", self._checksum))
        self.stop()

    def stop(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)
