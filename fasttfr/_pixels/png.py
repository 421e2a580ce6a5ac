"""Checks any PNG and decodes the usual kinds: ISA-L inflates, and the core reads the rows."""

from __future__ import annotations

import itertools
import zlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

from .._native import Png, PngReader
from .._skips import UnusableImage

if TYPE_CHECKING:
    from .formats import Pixels

_PIECE = 4 << 20  # the most bytes for one call of ISA-L; most pictures need only one
_BLOCK_HEADER = 320  # bytes of a stream that hold its first Huffman tables
_LIBPNG_READS = 8192  # bytes that libpng gives zlib at a time
_MOST_SURPLUS = 1 << 20  # inflated bytes past the last row


def _size_of_rows(png: Png) -> int:
    return sum(rows * stride for rows, stride in png.passes)


def _reads_whole(reader: PngReader, stream: memoryview, size: int) -> bool:
    """Whether the stream gives just so many bytes of sound rows, and ends with their checksum."""
    from isal import igzip_lib

    inflater = igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_ZLIB)
    while not inflater.eof:
        fed = _PIECE * inflater.needs_input
        try:
            piece = inflater.decompress(stream[:fed], min(size + 1, _PIECE))
        except igzip_lib.IsalError:  # type: ignore[misc,unused-ignore]
            return False
        stream, size = stream[fed:], size - len(piece)
        is_cut = not (piece or inflater.eof or (stream and inflater.needs_input))
        if size < 0 or is_cut or not reader.take(piece):
            return False
    return size == 0


def decode_png(png: Png, channels: int) -> Pixels | None:
    """For a PNG that `is_usual`. None if anything is odd about its stream."""
    reader = PngReader(png, channels)
    is_whole = _reads_whole(reader, memoryview(png.stream()), _size_of_rows(png))
    return reader.pixels if is_whole else None


def _is_beyond_doubt(png: Png) -> bool:
    """The quick check, by ISA-L. That ignores a small window and takes incomplete Huffman codes,
    which libpng refuses, so the window and the first block's codes are checked apart."""
    stream, size = memoryview(png.stream()), _size_of_rows(png)
    if 256 << (stream[0] >> 4) < min(size, 1 << zlib.MAX_WBITS):
        return False
    try:
        zlib.decompressobj().decompress(stream[:_BLOCK_HEADER], 1)
    except zlib.error:
        return False
    return _reads_whole(PngReader(png, 0), stream, size)


def _libpng_reads(png: Png) -> Iterator[memoryview]:
    chunks = png.data_chunks()
    while chunks:
        end = 8 + int.from_bytes(chunks[:4], "big")
        yield from (
            chunks[at : min(at + _LIBPNG_READS, end)] for at in range(8, end, _LIBPNG_READS)
        )
        chunks = chunks[end + 4 :]


def _damage(png: Png) -> str | None:
    """Calls zlib as libpng does, since how far back a stream may reach depends on the calls."""
    inflater, reader, reads = zlib.decompressobj(wbits=0), PngReader(png, 0), _libpng_reads(png)
    rows = (itertools.repeat(stride, count) for count, stride in png.passes)
    missing = _size_of_rows(png)
    for wanted in itertools.chain(*rows, [_MOST_SURPLUS]):
        while wanted:
            if not (more := inflater.unconsumed_tail or next(reads, None)):
                return "its picture data is cut short"
            try:
                piece = inflater.decompress(more, wanted)
            except zlib.error as error:
                return str(error).rpartition(": ")[2]
            if not reader.take(piece):
                return "a row has an unknown filter"
            wanted, missing = wanted - len(piece), missing - len(piece)
            if inflater.eof:
                return "it has too few rows" if missing > 0 else None
    return "it has far more picture data than its size needs"


def check_png(png: Png) -> None:
    """Pillow cannot judge here: it takes a stream without an end, which TensorFlow refuses."""
    if not _is_beyond_doubt(png) and (damage := _damage(png)):
        raise UnusableImage("undecodable", format="PNG", detail=damage)
