"""Decompresses a GZIP or ZLIB stream, and saves all that it can of a damaged one."""

from __future__ import annotations

import zlib
from collections.abc import Iterator
from typing import Any, BinaryIO

from .._errors import StreamDamage

_INPUT_SIZE = 128 << 10
_OUTPUT_SIZE = 256 << 10


class _Undecodable(Exception):
    pass


def _fastest_inflater(kind: str) -> Any:
    import isal
    from isal import isal_zlib

    # With ISA-L 2.31, bytes that follow a zlib stream can go missing from unused_data.
    loses_bytes = (isal.ISAL_MAJOR_VERSION or 0, isal.ISAL_MINOR_VERSION or 0) < (2, 32)
    return zlib if kind == "zlib" and loses_bytes else isal_zlib


class Inflation:
    """Inflates a file once, from its current position."""

    def __init__(self, file: BinaryIO, kind: str, window_bits: int) -> None:
        self._file, self._kind, self._window_bits = file, kind, window_bits
        self._origin = file.tell() if file.seekable() else None
        self._consumed = 0

    def chunks(self) -> Iterator[bytes]:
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
        """Yields the file in blocks, and from about `bytewise_from` on a byte at a time."""
        self._consumed = 0
        while data := self._file.read(_INPUT_SIZE):
            self._consumed += len(data)
            if bytewise_from is None or self._consumed <= bytewise_from:
                yield data
            else:
                yield from (data[i : i + 1] for i in range(len(data)))

    def _inflate(self, library: Any, inputs: Iterator[bytes]) -> Iterator[bytes]:
        """Yields the inflated bytes of each member in turn."""
        data, members = next(inputs, b""), 0
        while data:
            stream, produced = library.decompressobj(self._window_bits), False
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
