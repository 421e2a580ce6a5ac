"""A shard whose records are copied from where they lie, and checked on the way."""

from __future__ import annotations

import errno
import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NoReturn

import numpy as np

from .._catalog.contents import Shard
from .._dataset.manifest import ShardEntry
from .._errors import DatasetError
from .._native import Copier, Output, Run
from .._records.scan import NO_LIMIT, count_checked
from .._skips import Skip
from .._storage.volumes import Volume, Volumes
from .pool import Extents, Members

_RECORDS_AT_ONCE = 1 << 15
_LARGEST_WINDOW = 64 << 20


@dataclass(frozen=True)
class RecordShard:
    """A ShardSource. `shapes` are those of the records' raw pixels, for its entry.

    With a `window`, that many records are read together, in the order in which they lie.
    """

    volumes: Volumes
    extents_of: Callable[[Members], Extents]
    members: Members
    fingerprint: str
    shapes: list[list[int]]
    window: int = 0

    def __len__(self) -> int:
        return len(self.members)

    def place(self, item: int) -> str:
        volume, offset, _ = self.extents_of(self.members[item : item + 1])[0]
        return f"{self.volumes[volume].location or 'the spool'}, offset {offset}"

    def survey(self) -> str:
        return self.fingerprint

    def would_retry(self, skip: Skip) -> bool:
        return False

    def is_checked(self, entry: ShardEntry) -> bool:
        return True

    def checked_as(self, entry: ShardEntry) -> RecordShard:
        return self

    def portable(self) -> RecordShard:
        listed = _Listed(self.extents_of(self.members))
        return replace(self, extents_of=listed, members=range(len(self)), window=0)

    def open(self, on_skip: Callable[[str, Skip], None]) -> _Packer:
        return _Packer(self)


@dataclass(frozen=True)
class _Listed:
    extents: Extents

    def __call__(self, members: Members) -> Extents:
        assert isinstance(members, range)
        return self.extents[members.start : members.stop]


def _explain(volume: Volume, error: int) -> NoReturn:
    """Reading the file from its start tells the first damaged record, and what is wrong with it."""
    if error == errno.ENOMEM:
        raise MemoryError
    if error == errno.ESTALE:
        raise volume.changed()
    if error != errno.EBADMSG or volume.location is None or volume.is_spool:
        raise OSError(error, os.strerror(error), str(volume.location or "the spool"))
    volume.check(volume.location.version())
    count_checked(Shard(volume.location), NO_LIMIT)
    raise DatasetError(
        f"{volume.location} does not fit its index; run `fasttfr index` on it, or delete the index"
    )


def gather(copier: Copier, volumes: Volumes, run: Run, members: Members, extents: Extents) -> int:
    """Adds the first of these records to the run, up to a limit in bytes, and returns how many."""
    count = 1 + int(extents[:-1, 2].cumsum().searchsorted(_LARGEST_WINDOW))
    done, error = copier.gather(run, extents[:count], members[:count])
    if error:
        _explain(volumes[int(extents[done, 0])], error)
    return done


class _Packer:
    is_native, short_run = True, 64

    def __init__(self, shard: RecordShard) -> None:
        self._shard, self._numbers = shard, list(range(len(shard.volumes)))
        self._copier = Copier(*shard.volumes.for_core(self._numbers))
        self.least_run = shard.window
        self.record_sizes = np.zeros(len(shard), np.int64)

    def begin_run(self, run: Run, start: int, stop: int) -> None:
        """A run of copies needs nothing."""

    def pack(self, run: Run, start: int, stop: int, output: Output | None, limit: int) -> int:
        shard = self._shard
        members = shard.members[start : min(stop, start + (shard.window or _RECORDS_AT_ONCE))]
        extents = shard.extents_of(members)
        if shard.window:
            done = gather(self._copier, shard.volumes, run, members, extents)
        else:
            done, error = self._copier.copy(run, extents, output, limit)
            if error:
                _explain(shard.volumes[int(extents[done, 0])], error)
        self.record_sizes[start : start + done] = extents[:done, 2]
        return start + done

    def describe(self, entry: ShardEntry) -> None:
        self._shard.volumes.check_unchanged(self._numbers)
        entry.fingerprint, entry.shapes = self._shard.fingerprint, self._shard.shapes

    def cancel(self) -> None:
        self._copier.cancel()

    def close(self) -> None:
        """The volumes stay open for the other shards."""
