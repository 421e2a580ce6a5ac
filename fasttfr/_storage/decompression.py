"""Reads a file that is compressed with gzip, bzip2 or xz, and refuses any damage in it."""

from __future__ import annotations

import io
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from .pieces import PieceReader

_OUTPUT_STEP, _INPUT_STEP = 256 << 10, 8 << 10


def _streams(file: Any, new_decompressor: Callable[[], Any]) -> Iterator[bytes]:
    """Decompresses each of the file's streams. Only zeros may lie between or after them.

    bz2.open and lzma.open would take a damaged later stream for junk, and end without an error.
    """
    data = b""
    while True:
        decompressor = new_decompressor()
        while not decompressor.eof:
            if decompressor.needs_input and not (data := data or file.read(_INPUT_STEP)):
                raise EOFError("it is cut short")
            yield decompressor.decompress(data, _OUTPUT_STEP)
            data = b""
        data = decompressor.unused_data
        while not (data := data.lstrip(b"\0")):
            if not (data := file.read(_INPUT_STEP)):
                return


def _gzip(file: Any) -> Iterator[bytes]:
    from isal import igzip, igzip_lib

    try:
        with igzip.open(file) as stream:  # type: ignore[no-untyped-call,unused-ignore]
            while piece := stream.read(_OUTPUT_STEP):
                yield piece
    except igzip_lib.IsalError as error:  # type: ignore[misc,unused-ignore]
        raise OSError(str(error)) from None


def _bz2(file: Any) -> Iterator[bytes]:
    import bz2

    return _streams(file, bz2.BZ2Decompressor)


def _xz(file: Any) -> Iterator[bytes]:
    import lzma

    try:
        # The older format that is otherwise taken too has no signature, so zeros would pass for it.
        yield from _streams(file, partial(lzma.LZMADecompressor, lzma.FORMAT_XZ))
    except lzma.LZMAError as error:
        raise OSError(str(error)) from None


CODECS = {"gz": _gzip, "bz2": _bz2, "xz": _xz}


def decompressing(file: Any, codec: str) -> io.BufferedReader:
    """Returns a stream of the file's decompressed bytes. `codec` is one of CODECS.

    Reading it raises EOFError if the file is cut short, and OSError if it is damaged.
    """
    return io.BufferedReader(PieceReader(CODECS[codec](file)))
