"""Where each record of an uncompressed file starts."""

from __future__ import annotations

import io
from functools import partial
from itertools import chain
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from .._native import IndexParser, walk_frames
from .._storage.location import Location
from .._storage.remote import RemotePath
from .._storage.transfers import BLOCK_SIZE
from .split import index_of

HEADER, FOOTER = 12, 4  # bytes that a file holds before and after each payload
FRAMING = HEADER + FOOTER
_INDEX_READ = 64 << 10
_LARGEST_SHARD = 256 << 20
_SMALL_READ, _LARGE_READ = 4 << 10, 256 << 10
_WORTH_A_REQUEST = 8 << 10  # bytes of the mean record

Offsets = NDArray[np.int64]  # each record's start, then the last one's end


class _GrowingOffsets:
    """Collects offsets. It starts with room for those expected, since growing may take a copy."""

    def __init__(self, file_size: int, expected: int) -> None:
        most = file_size // FRAMING
        self._array = np.empty(1 + min(max(expected, 0), most), np.int64)
        self._array[0] = self.records = 0

    def extend(self, ends: Offsets) -> None:
        start, self.records = 1 + self.records, self.records + len(ends)
        if self.records >= len(self._array):
            self._array.resize(1 + self.records, refcheck=False)
        self._array[start : 1 + self.records] = ends

    def so_far(self) -> Offsets:
        """Returns a view, which the next `extend` makes invalid."""
        return self._array[: 1 + self.records]


def _opened_index(index: Location, size: int) -> BinaryIO:
    """Opens an index. A small remote one is downloaded whole, in one request instead of two."""
    if isinstance(index, RemotePath) and size <= _LARGEST_SHARD:
        return io.BytesIO(index.read() or b"")
    return index.open()


def _parsed_offsets(stream: BinaryIO, size: int, expected: int) -> Offsets | None:
    parser, offsets = IndexParser(size), _GrowingOffsets(size, expected)
    for text in chain(iter(partial(stream.read, _INDEX_READ), b""), [b"\n"]):
        ends = parser.parse(text)
        if ends is None:
            return None
        offsets.extend(ends)
    return offsets.so_far() if parser.whole else None


def stored_offsets(file: Location, size: int, expected: int = 0) -> Offsets | None:
    """Reads a file's offsets from an index that describes all of it, or returns None."""
    for index in (index_of(file), file.parent / f"{file.name}.idx"):
        try:
            with _opened_index(index, size) as stream:
                offsets = _parsed_offsets(stream, size, expected)
        except OSError:
            continue
        if offsets is not None:
            return offsets
    return None


def _local_read_size(offsets: Offsets) -> int:
    last_size = offsets[-1] - offsets[-2:][0]
    return _SMALL_READ if last_size > _LARGE_READ // 8 else _LARGE_READ


def _remote_read_size(offsets: Offsets) -> int:
    """Returns how much to read next: one header, unless the records are small.

    A request for each small record costs far more than their bytes do.
    """
    end = int(offsets[-1])
    is_large = end >= _WORTH_A_REQUEST * (len(offsets) - 1)
    return HEADER if is_large else min(max(end, _SMALL_READ), BLOCK_SIZE)


def scanned_offsets(
    stream: BinaryIO, size: int, expected: int, remote: bool
) -> tuple[Offsets, bool]:
    """Follows headers as far as they are good, and says whether that was the whole file."""
    offsets = _GrowingOffsets(size, expected)
    position, good, read_size = 0, True, _remote_read_size if remote else _local_read_size
    while good and position + HEADER <= size:
        stream.seek(position)
        found, good = walk_frames(stream.read(read_size(offsets.so_far())))
        if not len(found):
            break
        ends = position + found.cumsum()
        position = int(ends[-1])
        offsets.extend(ends if position <= size else ends[ends <= size])
    return offsets.so_far(), position == size
