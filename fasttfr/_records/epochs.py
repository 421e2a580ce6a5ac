"""Reads one rank's records for an epoch, from its start or from any point of it."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from contextlib import closing
from functools import cached_property, partial
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np

from .._catalog.contents import Catalog
from .._options import checked_int, choice, seed_of
from .._storage.location import Location
from .._threads import map_all, worker_count
from .amending import amended
from .order import (
    RecordRange,
    buffered_shuffle,
    first_undrawn,
    generator,
    rank_span,
    record_ranges,
    shard_order,
    without_first,
)
from .position import digest_of
from .record import Record, records_of
from .scan import count_quickly, has_offsets, record_offsets, scanning


class Share(NamedTuple):
    """Who reads. A rank's workers get whole batches of `batch_size`."""

    rank: int = 0
    world_size: int = 1
    worker: int = 0
    workers: int = 1
    batch_size: int = 1


class Repeat(Record):
    """A record that comes a second time, so that all ranks have equally many."""


def checked_share(rank: object, world_size: object) -> Share:
    count = checked_int("world_size", world_size)
    return Share(checked_int("rank", rank, 0, count - 1), count)


def checked_shuffle(shuffle: object) -> bool | int:
    return shuffle if isinstance(shuffle, bool) else checked_int("shuffle", shuffle, 0)


def checked_order(
    shuffle: object, seed: int, even: str | None
) -> tuple[bool | int, int, str | None]:
    return checked_shuffle(shuffle), seed_of(seed), choice("even", even, (None, "drop", "pad"))


def _weight(item: Record | int) -> int:
    """A record that is passed over is known only by its size."""
    return item if isinstance(item, int) else len(item.payload)


class Epochs:
    """The order is a function of the seed, the epoch and the share, as stored checkpoints need."""

    def __init__(
        self, catalog: Catalog, shuffle: bool | int = False, seed: int = 0, even: str | None = None
    ) -> None:
        self.catalog = catalog
        self._shuffle, self.seed, self.even = checked_order(shuffle, seed, even)
        self.read_size: int | None = None

    @cached_property
    def counts(self) -> list[int]:
        return map_all(count_quickly, self.catalog.shards, worker_count(None))

    @cached_property
    def digest(self) -> str:
        return digest_of(self.catalog.shards)

    def options(self, share: Share) -> dict[str, Any]:
        """All that shapes the order. `shuffle` is text, since True equals 1."""
        shuffle = str(self._shuffle or False)
        return {"shuffle": shuffle, "seed": self.seed, "even": self.even, **share._asdict()}

    def span(self, share: Share) -> tuple[int, int]:
        """The rank's first position and its number of records."""
        return rank_span(sum(self.counts), share.rank, share.world_size, self.even)

    def _plan(self, epoch: int, share: Share) -> list[RecordRange]:
        shared = generator(self.seed, epoch) if self._shuffle else None
        order = shard_order(len(self.catalog.shards), shared)
        if share.world_size == share.workers == 1:
            return [RecordRange(shard) for shard in order]
        (first, length), step = self.span(share), share.batch_size
        start, batches = rank_span(-(-length // step), share.worker, share.workers, None)
        length = min(batches * step, length - start * step)
        # Starting at a random record gives each rank others each epoch, even from one shard.
        turn = int(shared.random() * sum(self.counts)) if shared else 0
        return record_ranges(self.counts, order, turn + first + start * step, length)

    def _read(self, plan: list[RecordRange]) -> Generator[Record, None, None]:
        for shard, start, length in plan:
            opened = scanning(self.catalog.shards[shard], start=start, count=length)
            yield from records_of(opened, shard, self.read_size)

    def _sizes(self, plan: list[RecordRange]) -> Iterator[int]:
        for shard, start, length in plan:
            sizes = np.diff(record_offsets(self.catalog.shards[shard])) - 16
            yield from sizes[start:][:length].tolist()

    def _can_seek(self) -> bool:
        files = (shard.source for shard in self.catalog.shards)
        return all(isinstance(f, Location) and f.size() and has_offsets(f) for f in files)

    def records(self, epoch: int, share: Share, done: int = 0) -> Generator[Record, None, None]:
        """Without the first `done`. Where shards allow it, those are not even read, unless they
        come after one that is still in the shuffle buffer."""
        shards = self.catalog.shards
        records = self._records(self._plan(epoch, share), epoch, share, done)
        # The order depends on the records' stored sizes, so they are amended last.
        return amended(records, shards) if any(shard.is_amended for shard in shards) else records

    def _records(
        self, plan: list[RecordRange], epoch: int, share: Share, done: int
    ) -> Generator[Record, None, None]:
        chance = partial(generator, self.seed, epoch, share.rank, share.worker)
        size, unread = None if self._shuffle is True else self._shuffle, 0
        if done and self._can_seek():
            unread = (
                first_undrawn(self._sizes(plan), size, chance(), done) if self._shuffle else done
            )
        with closing(
            self._read(without_first(plan, self.counts, unread) if unread else plan)
        ) as read:
            if not self._shuffle:
                yield from islice(read, done - unread, None)
                return
            items: Iterator[Any] = chain(islice(self._sizes(plan), unread), read)
            yield from islice(buffered_shuffle(items, size, _weight, chance()), done, None)
