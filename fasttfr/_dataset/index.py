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

_HEADER_SIZE = 12
_INDEX_READ = 64 << 10
_LARGEST_SHARD = 256 << 20
_SMALL_READ, _LARGE_READ = 4 << 10, 256 << 10
_WORTH_A_REQUEST = 8 << 10  # bytes of the mean record

Offsets = NDArray[np.int64]  # each record's start, then the last one's end


def _extend(offsets: Offsets, more: Offsets) -> None:
    """In place, so that no offset is ever in memory twice. There must be no view of `offsets`."""
    count = len(offsets)
    offsets.resize(count + len(more), refcheck=False)
    offsets[count:] = more


def _opened_index(index: Location, size: int) -> BinaryIO:
    """A shard's index is small, and downloading it whole takes one request instead of two."""
    if isinstance(index, RemotePath) and size <= _LARGEST_SHARD:
        return io.BytesIO(index.read() or b"")
    return index.open()


def _parsed_offsets(stream: BinaryIO, size: int) -> Offsets | None:
    parser, offsets = IndexParser(size), np.zeros(1, np.int64)
    for text in chain(iter(partial(stream.read, _INDEX_READ), b""), [b"\n"]):
        ends = parser.parse(text)
        if ends is None:
            return None
        _extend(offsets, ends)
    return offsets if parser.whole else None


def stored_offsets(file: Location, size: int) -> Offsets | None:
    """From an index that describes the whole file; any other is passed over."""
    for index in (index_of(file), file.parent / f"{file.name}.idx"):
        try:
            with _opened_index(index, size) as stream:
                offsets = _parsed_offsets(stream, size)
        except OSError:
            continue
        if offsets is not None:
            return offsets
    return None


def _local_read_size(offsets: Offsets) -> int:
    is_large = len(offsets) > 1 and offsets[-1] - offsets[-2] > _LARGE_READ // 8
    return _SMALL_READ if is_large else _LARGE_READ


def _remote_read_size(offsets: Offsets) -> int:
    """A header alone. But a request for each small record costs far more than their bytes do."""
    is_large = offsets[-1] >= _WORTH_A_REQUEST * (len(offsets) - 1)
    return _HEADER_SIZE if is_large else min(max(int(offsets[-1]), _SMALL_READ), BLOCK_SIZE)


def scanned_offsets(stream: BinaryIO, size: int, remote: bool) -> tuple[Offsets, bool]:
    """Follows headers as far as they are good, and says whether that was the whole file."""
    offsets = np.zeros(1, np.int64)
    position, good, read_size = 0, True, _remote_read_size if remote else _local_read_size
    while good and position + _HEADER_SIZE <= size:
        stream.seek(position)
        found, good = walk_frames(stream.read(read_size(offsets)))
        if not len(found):
            break
        ends = position + found.cumsum()
        position = int(ends[-1])
        _extend(offsets, ends if position <= size else ends[ends <= size])
    return offsets, position == size
