"""Knows where each record of a job lies, in 8 bytes a record."""

from __future__ import annotations

import threading
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._dataset.index import FOOTER, HEADER, Offsets
from .._dataset.plan import Rows, as_array
from .._native import Strings, walk_frames
from .._storage.spool import Spool, SpoolFile
from .._storage.volumes import Volumes

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

Extents: TypeAlias = "NDArray[np.int64]"  # a volume, an offset and a size in each row

_SUMMED_AT_ONCE = 1 << 20


class Span(NamedTuple):
    """Records that follow one another in a volume."""

    volume: int
    offsets: Offsets

    @classmethod
    def of_sizes(cls, volume: int, start: int, sizes: list[Any]) -> Span:
        offsets = np.concatenate([[start], *sizes], dtype=np.int64)
        return cls(volume, np.cumsum(offsets, out=offsets))


def unframed(records: ReadableBuffer, sizes: NDArray[np.int64]) -> Strings:
    """Returns the payloads of framed records of these sizes."""
    ends = sizes.cumsum()
    bounds = np.column_stack([ends - sizes + HEADER, ends - FOOTER])
    return Strings(records, np.append(0, bounds)).take(np.arange(len(sizes)) * 2 + 1)


def chained(parts: list[Rows]) -> Rows:
    """Joins the rows of parts that were added to the pool one after the other."""
    if all(isinstance(part, range) for part in parts):
        start = next((int(part[0]) for part in parts if len(part)), 0)
        return range(start, start + sum(map(len, parts)))
    return np.concatenate(list(map(as_array, parts)))


class RecordPool:
    """The places of a job's records, which are numbered as one thread adds them.

    Any thread may spool.
    """

    def __init__(self, spool: Spool) -> None:
        self.volumes, self.spool, self._own = Volumes(), spool, threading.local()
        self.forget()

    def forget(self) -> None:
        """Drops all records. A copy of the pool that was made before still knows them."""
        self._positions = np.zeros(1, np.int64)  # as if all the spans were one file
        self._spans: list[tuple[int, int, int]] = []  # first record, volume, and shift
        self._table: NDArray[np.int64] | None = None

    def __len__(self) -> int:
        return len(self._positions) - 1

    def spool_file(self) -> tuple[int, SpoolFile]:
        """Returns this thread's spool file and its volume, since writes to one file take turns."""
        if not hasattr(self._own, "file"):
            self._own.file = self.spool.new_file()
            self._own.volume = self.volumes.add_spool(self._own.file, 0)
        return self._own.volume, self._own.file

    def spooled(self, pieces: Iterable[ReadableBuffer]) -> Span:
        """Writes pieces of whole, framed records to the spool."""
        volume, file = self.spool_file()
        start, sizes = file.size, []
        for piece in pieces:
            file.write(piece)
            sizes.append(walk_frames(piece)[0])
        return Span.of_sizes(volume, start, sizes)

    def add(self, span: Span) -> range:
        first, offsets = len(self), span.offsets
        shift = int(offsets[0] - self._positions[-1])
        self._positions.resize(first + len(offsets), refcheck=False)
        np.subtract(offsets, shift, out=self._positions[first:])
        self._spans.append((first, span.volume, shift))
        self._table = None
        return range(first, len(self))

    def size_of(self, rows: Rows) -> int:
        if isinstance(rows, range):
            return int(self._positions[rows.stop] - self._positions[rows.start])
        starts = range(0, len(rows), _SUMMED_AT_ONCE)
        parts = (rows[start : start + _SUMMED_AT_ONCE] for start in starts)
        return sum(int((self._positions[1:][part] - self._positions[part]).sum()) for part in parts)

    def extents(self, rows: Rows) -> Extents:
        if self._table is None:
            self._table = np.array(self._spans, np.int64).reshape(-1, 3).T.copy()
        firsts, volumes, shifts = self._table
        extents = np.empty((len(rows), 3), np.int64)
        if isinstance(rows, range):
            first, last = firsts.searchsorted([rows.start, rows.stop], "right")
            firsts, volumes, shifts = self._table[:, max(first - 1, 0) : last]
            counts = np.diff(firsts.clip(rows.start, rows.stop), append=rows.stop)
            starts = self._positions[rows.start : rows.stop]
            ends = self._positions[rows.start + 1 : rows.stop + 1]
            volumes, shifts = volumes.repeat(counts), shifts.repeat(counts)
        else:
            spans = firsts.searchsorted(rows, "right") - 1
            starts, ends = self._positions.take(rows), self._positions[1:].take(rows)
            volumes, shifts = volumes.take(spans), shifts.take(spans)
        extents[:, 0] = volumes
        np.add(starts, shifts, out=extents[:, 1])
        np.subtract(ends, starts, out=extents[:, 2])
        return extents
