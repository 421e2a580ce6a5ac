"""A shard whose records are copied from where they lie, and checked on the way."""

from __future__ import annotations

import errno
import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NoReturn

import numpy as np

from .._catalog.shards import Shard
from .._dataset.items import Items
from .._dataset.manifest import ShardEntry
from .._dataset.plan import Rows
from .._dataset.shard_source import Comparison
from .._errors import DatasetError
from .._native import Copier, Output, Run
from .._records.scan import ANY_RECORD_SIZE, count_checked
from .._skips import Skip
from .._storage.volumes import Volume, Volumes
from .pool import Extents

_RECORDS_AT_ONCE = 1 << 15
_LARGEST_WINDOW = 64 << 20


def copier_of(volumes: Volumes) -> Copier:
    return Copier(*volumes.for_core(list(range(len(volumes)))))


@dataclass(frozen=True)
class RecordShard:
    """The ShardSource of copied records. `shapes` are those of their raw pixels, for its entry.

    With a `window`, that many records are read together, in the order in which they lie. The shards
    of one process share a `copier`, since making one takes time for each volume.
    """

    volumes: Volumes
    extents_of: Callable[[Rows], Extents]
    rows: Rows
    fingerprint: str
    shapes: list[list[int]]
    window: int = 0
    copier: Copier | None = None
    items: Items | None = None  # of pictures that write_images has stored

    def __len__(self) -> int:
        return len(self.rows)

    def place(self, item: int) -> str:
        volume, offset, _ = self.extents_of(self.rows[item : item + 1])[0]
        return f"{self.volumes[volume].location or 'the spool'}, offset {offset}"

    def compare(self, entry: ShardEntry, items: Items | None) -> Comparison:
        return Comparison(entry.fingerprint == self.fingerprint)

    def is_checked(self, entry: ShardEntry) -> bool:
        return True

    def checked_as(self, entry: ShardEntry) -> RecordShard:
        return self

    def portable(self) -> RecordShard:
        extents = self.extents_of(self.rows)
        used, extents[:, 0] = np.unique(extents[:, 0], return_inverse=True)
        volumes, rows = self.volumes.take(used.tolist()), range(len(self))
        return replace(
            self, volumes=volumes, extents_of=_Listed(extents), rows=rows, window=0, copier=None
        )

    def open(self, on_skip: Callable[[str, Skip], None]) -> _Packer:
        return _Packer(self)


@dataclass(frozen=True)
class _Listed:
    extents: Extents

    def __call__(self, rows: Rows) -> Extents:
        assert isinstance(rows, range)
        return self.extents[rows.start : rows.stop]


def _explain(volume: Volume, error: int) -> NoReturn:
    """Raises the error of a failed copy. A damaged file is read anew to find the bad record."""
    if error == errno.ENOMEM:
        raise MemoryError
    if error == errno.ESTALE:
        raise volume.changed()
    if error != errno.EBADMSG or volume.location is None or volume.is_spool:
        raise OSError(error, os.strerror(error), str(volume.location or "the spool"))
    volume.check(volume.location.version())
    count_checked(Shard(volume.location), ANY_RECORD_SIZE)
    raise DatasetError(
        f"{volume.location} does not fit its index; run `fasttfr index` on it, or delete the index"
    )


def gather(copier: Copier, volumes: Volumes, run: Run, rows: Rows, extents: Extents) -> int:
    """Adds the first of these records to the run, up to a limit in bytes, and returns how many."""
    count = 1 + int(extents[:-1, 2].cumsum().searchsorted(_LARGEST_WINDOW))
    done, error = copier.gather(run, extents[:count], rows[:count])
    if error:
        _explain(volumes[int(extents[done, 0])], error)
    return done


class _Packer:
    is_native, short_run = True, 64

    def __init__(self, shard: RecordShard) -> None:
        self._shard, self._is_used = shard, np.zeros(len(shard.volumes), np.bool_)
        self._copier = shard.copier or copier_of(shard.volumes)
        self.least_run = shard.window
        self.record_sizes = np.zeros(len(shard), np.int64)

    def begin_run(self, run: Run, start: int, stop: int) -> None:
        """A run of copies needs nothing."""

    def pack(self, run: Run, start: int, stop: int, output: Output | None, limit: int) -> int:
        shard = self._shard
        rows = shard.rows[start : min(stop, start + (shard.window or _RECORDS_AT_ONCE))]
        extents = shard.extents_of(rows)
        if shard.window:
            done = gather(self._copier, shard.volumes, run, rows, extents)
        else:
            done, error = self._copier.copy(run, extents, output, limit)
            if error:
                _explain(shard.volumes[int(extents[done, 0])], error)
        self.record_sizes[start : start + done] = extents[:done, 2]
        self._is_used[extents[:done, 0]] = True
        return start + done

    def describe(self, entry: ShardEntry) -> Items | None:
        self._shard.volumes.check_unchanged(np.flatnonzero(self._is_used).tolist())
        entry.fingerprint, entry.shapes = self._shard.fingerprint, self._shard.shapes
        return self._shard.items

    def cancel(self) -> None:
        self._copier.cancel()

    def close(self) -> None:
        if self._shard.copier is None:  # otherwise the volumes stay open for the other shards
            self._shard.volumes.close()
