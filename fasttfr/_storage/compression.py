"""GZIP and ZLIB around a stream of records."""

from __future__ import annotations

import re
import struct
import zlib
from collections import deque
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, BinaryIO

from .._errors import StreamDamage
from .._file_names import UNREAD_CODECS
from .._messages import arg
from .._native import walk_frames

if TYPE_CHECKING:
    from concurrent.futures import Future

    from _typeshed import ReadableBuffer

HEAD_SIZE = 12  # enough to tell the compression

_PIECE_SIZE = 1 << 20
_INPUT_SIZE = 128 << 10
_OUTPUT_SIZE = 256 << 10
_ISAL_LEVEL = 2
_WINDOW_BITS = {"gzip": 31, "zlib": 15}
_HEADERS = {"gzip": b"\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\x03", "zlib": b"\x78\x9c"}
_LAST_BLOCK = b"\x03\x00"
_STORED_BYTE = b"\x00\x01\x00\xfe\xff"  # the header of a block that holds one byte as it is

_OTHER_MAGIC = {
    "bzip2": re.compile(rb"BZh[1-9](1AY&SY|\x17rE8P)"),
    "zstd": re.compile(rb"\x28\xb5\x2f\xfd"),
    "xz": re.compile(rb"\xfd7zXZ\0"),
    "lz4": re.compile(rb"\x04\x22\x4d\x18"),
    "lzo": re.compile(rb"\x89LZO"),
    "snappy": re.compile(rb"\xff\x06\0\0sNaPpY|\x82SNAPPY"),
}


def compression_of(value: object, name: str = "") -> str | None:
    """Checks the user's choice. A name that ends in .gz implies gzip."""
    implied = "gzip" if name.lower().endswith(".gz") else None
    if value is None or value == "":
        return implied
    if not isinstance(value, str) or value.lower() not in _HEADERS:
        raise ValueError(f"compression must be 'gzip', 'zlib' or None, got {value!r}")
    if implied not in (None, value.lower()):
        raise ValueError(
            f"{name!r} ends in .gz, so {arg('compression')} cannot be {value!r}; rename it"
        )
    return value.lower()


def starts_with_record(head: bytes) -> bool:
    return len(walk_frames(head[:HEAD_SIZE])[0]) == 1


def detect(head: bytes) -> str | None:
    """A plain file can start like a compressed one, so a good record header decides first."""
    if len(head) < 2 or starts_with_record(head):
        return None
    for kind, bits in _WINDOW_BITS.items():
        try:
            zlib.decompressobj(bits).decompress(head[: 4 if kind == "gzip" else HEAD_SIZE], 1)
        except zlib.error:
            continue
        return kind
    return None


def unreadable_codec(head: bytes, name: str) -> str | None:
    """The codec of a file that is compressed in another way than with gzip or zlib."""
    if not head or starts_with_record(head) or detect(head):
        return None
    signed = (codec for codec, magic in _OTHER_MAGIC.items() if magic.match(head))
    # Hadoop's snappy and lz4 have no signature, so only a name can tell them.
    # Spark puts the codec before the format in some names, as in c000.snappy.tfrecord.
    endings = name.rpartition("/")[2].lower().split(".")[1:][-2:]
    named = (UNREAD_CODECS[ending] for ending in endings if ending in UNREAD_CODECS)
    return next(signed, None) or next(named, None)


def holds_records(head: bytes) -> bool:
    """Whether a file starts with a record, once inflated. That can take 1 KiB of it."""
    if kind := detect(head):
        try:
            head = zlib.decompressobj(_WINDOW_BITS[kind]).decompress(head, HEAD_SIZE)
        except zlib.error:
            return False
    return starts_with_record(head)


def _isal_blocks(isal_zlib: Any, data: memoryview) -> bytes:
    """Deflate blocks that end on a byte, and not the stream. `data` is not empty.

    At a start without history, ISA-L 2.32 hashes its own address in place of the data, so equal
    inputs can give different bytes. The first byte is therefore stored, and serves as history.
    """
    first = bytes(data[:1])
    compressor = isal_zlib.compressobj(_ISAL_LEVEL, zlib.DEFLATED, -15, zdict=first)
    rest = compressor.compress(data[1:]), compressor.flush(isal_zlib.Z_SYNC_FLUSH)
    return b"".join([_STORED_BYTE, first, *rest])


def zlib_stream(data: memoryview) -> bytes:
    """Quickly, and with the same bytes each time. `data` is not empty."""
    from isal import isal_zlib

    blocks, checksum = _isal_blocks(isal_zlib, data.cast("B")), isal_zlib.adler32(data)
    return b"".join([_HEADERS["zlib"], blocks, _LAST_BLOCK, struct.pack(">I", checksum)])


class Deflater:
    """Writes one stream, since TensorFlow can lose the later members of a gzip file.

    The stream is cut into independent pieces at fixed offsets, so that its bytes depend
    neither on the number of threads nor on how the data came in. A `level` selects zlib.
    """

    def __init__(
        self, write: Callable[[bytes], None], kind: str, threads: int, level: int | None = None
    ) -> None:
        # Both here, since the last write may come when the interpreter can import no more.
        from concurrent.futures import ThreadPoolExecutor

        from isal import isal_zlib

        self._write, self._kind, self._threads = write, kind, threads
        self._isal_zlib, self._level = isal_zlib, level
        self._update = isal_zlib.crc32 if kind == "gzip" else isal_zlib.adler32
        self._checksum, self._size = self._update(b""), 0
        self._piece: list[memoryview] = []
        self._piece_size = 0
        self._pending: deque[Future[bytes]] = deque()
        self._pool = ThreadPoolExecutor(threads, "fasttfr-deflate")
        self._unwritten = _HEADERS[kind]

    def _deflate(self, piece: list[memoryview]) -> bytes:
        data = memoryview(b"".join(piece))
        if self._level is None:
            return _isal_blocks(self._isal_zlib, data)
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
            part, view = (
                view[: _PIECE_SIZE - self._piece_size],
                view[_PIECE_SIZE - self._piece_size :],
            )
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
            self._emit(_LAST_BLOCK + struct.pack("<II", self._checksum, self._size % 2**32))
        else:
            self._emit(_LAST_BLOCK + struct.pack(">I", self._checksum))
        self.stop()

    def stop(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)


class _Undecodable(Exception):
    pass


def _fastest_inflater(kind: str) -> Any:
    import isal
    from isal import isal_zlib

    # With ISA-L 2.31, bytes that follow a zlib stream can go missing from unused_data.
    loses_bytes = (isal.ISAL_MAJOR_VERSION or 0, isal.ISAL_MINOR_VERSION or 0) < (2, 32)
    return zlib if kind == "zlib" and loses_bytes else isal_zlib


class Inflater:
    """Reads every member to the true end. A cut, a bad checksum or junk is StreamDamage."""

    def __init__(self, file: BinaryIO, kind: str) -> None:
        self._file, self._kind = file, kind
        self._origin = file.tell() if file.seekable() else None
        self._consumed = 0
        self._chunks = self._inflate_all()
        self._chunk = memoryview(b"")

    def readinto(self, buffer: memoryview) -> int:
        if not self._chunk:
            self._chunk = memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(self._chunk))
        buffer[:size], self._chunk = self._chunk[:size], self._chunk[size:]
        return size

    def _inflate_all(self) -> Iterator[bytes]:
        delivered = 0
        try:
            for chunk in self._inflate(_fastest_inflater(self._kind), self._inputs(None)):
                delivered += len(chunk)
                yield chunk
        except _Undecodable as problem:
            if self._origin is None:
                raise StreamDamage(problem) from None
        else:
            return
        # A failing call loses its output. Go there again in small steps, to save every record.
        self._file.seek(self._origin)
        try:
            for chunk in self._inflate(zlib, self._inputs(self._consumed - 2 * _INPUT_SIZE)):
                if len(chunk) > delivered:
                    yield chunk[delivered:]
                delivered = max(0, delivered - len(chunk))
        except _Undecodable as problem:
            raise StreamDamage(problem) from None

    def _inputs(self, bytewise_from: int | None) -> Iterator[bytes]:
        self._consumed = 0
        while data := self._file.read(_INPUT_SIZE):
            self._consumed += len(data)
            if bytewise_from is None or self._consumed <= bytewise_from:
                yield data
            else:
                yield from (data[i : i + 1] for i in range(len(data)))

    def _inflate(self, library: Any, inputs: Iterator[bytes]) -> Iterator[bytes]:
        """Yields no empty chunk."""
        data, members = next(inputs, b""), 0
        while data:
            stream, produced = library.decompressobj(_WINDOW_BITS[self._kind]), False
            while not stream.eof:
                try:
                    chunk = stream.decompress(data, _OUTPUT_SIZE)
                except library.error as error:
                    if members and not produced:
                        raise _Undecodable(f"other data follows the {self._kind} stream") from None
                    detail = str(error).rpartition(": ")[2]
                    raise _Undecodable(f"the {self._kind} stream is damaged ({detail})") from None
                data = stream.unconsumed_tail
                if chunk:
                    produced = True
                    yield chunk
                elif not data and not stream.eof and not (data := next(inputs, b"")):
                    raise _Undecodable(f"the {self._kind} stream is cut short")
            data, members = stream.unused_data or next(inputs, b""), members + 1
