"""Reads one rank's records for an epoch, from its start or from any point of it.

The shards are sorted into groups by how they are best read (see lanes.py). A rank takes a span of
each group, which becomes one or more lanes. The lanes are interleaved in proportion to their
weights, and if the records are shuffled they then pass through a buffer.
"""

from __future__ import annotations

import math
import random
from collections import Counter
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing
from functools import cached_property, partial
from itertools import chain, islice, starmap
from typing import Any, Literal, NamedTuple, TypeVar

from .._catalog.shards import Catalog
from .._dataset.index import Offsets
from .._native import permutation
from .._options import checked_int, choice, seed_of
from .._storage.location import Location
from .._threads import map_all, worker_count
from .amending import amended
from .lanes import (
    AT_ONCE,
    Group,
    Lane,
    OffsetLane,
    RangeLane,
    ReadMode,
    groups_for_shuffling,
)
from .open_files import pinned_offsets
from .order import (
    RecordRange,
    apportioned,
    buffered_shuffle,
    first_undrawn,
    generator,
    interleaved,
    pieces_of,
    rank_span,
    record_ranges,
    shard_order,
)
from .position import shards_digest
from .record import Record
from .scan import count_quickly, has_offsets

T = TypeVar("T")

Even = Literal["auto", "drop", "pad"] | None

# A compressed file can be entered only by inflating all that comes before.
_MOST_INFLATED_AGAIN = 2 << 30  # stored bytes
_MOST_PIECES = 8
_SMALLEST_PIECE = 500  # records


class Share(NamedTuple):
    """Which rank and which DataLoader worker reads. Workers get whole batches of `batch_size`."""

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
    return (
        checked_shuffle(shuffle),
        seed_of(seed),
        choice("even", even, (None, "auto", "drop", "pad")),
    )


def _payload_size(item: Record | int) -> int:
    """Returns a record's size. A record that was not read comes as its size alone."""
    return item if isinstance(item, int) else len(item.payload)


def _numbered(number: int, lane: Lane) -> Iterator[int]:
    """Yields the lane's number once for each of its records."""
    return (number for _ in lane.sizes())


class _Plan(NamedTuple):
    """One reader's lanes for an epoch. `pads` has the lane of a repeated record, or is empty."""

    lanes: list[Lane]
    pads: list[Lane]
    length: float = math.inf  # of all, if they have been counted

    def arranged(self, items: list[Iterator[T]]) -> Iterator[T]:
        """Interleaves the `items`, an iterator for each lane, and puts those of `pads` last."""
        count = len(self.lanes)
        return chain(
            interleaved(items[:count], [lane.weight for lane in self.lanes]), *items[count:]
        )


class Epochs:
    """The records of a catalog, epoch by epoch.

    The order is a function of the seed, the epoch and the share alone, so that a saved state can be
    resumed.
    """

    def __init__(
        self, catalog: Catalog, shuffle: bool | int = False, seed: int = 0, even: str | None = None
    ) -> None:
        self.catalog = catalog
        self._shuffle, self.seed, self._even = checked_order(shuffle, seed, even)
        self.read_size: int | None = None

    @cached_property
    def counts(self) -> list[int]:
        return map_all(count_quickly, self.catalog.shards, worker_count(None))

    @cached_property
    def digest(self) -> str:
        return shards_digest(self.catalog.shards)

    @cached_property
    def _groups(self) -> list[Group]:
        if self._shuffle is True and self.catalog.shards:
            return groups_for_shuffling(self.catalog)
        return [Group(ReadMode.IN_TURN, list(range(len(self.catalog.shards))))]

    @cached_property
    def _offsets(self) -> list[Offsets]:
        members = (n for mode, own in self._groups if mode is ReadMode.BY_OFFSET for n in own)
        shards = [self.catalog.shards[member] for member in members]
        return map_all(pinned_offsets, shards, worker_count(None))

    @cached_property
    def _counts_cheaply(self) -> bool:
        """Whether it is cheap to count the records of the files that are read side by side.

        If it is not, a single reader weighs its lanes by the files' sizes instead.
        """
        members = (n for mode, own in self._groups if mode is ReadMode.SIDE_BY_SIDE for n in own)
        unknown = [each for n in members if (each := self.catalog.shards[n]).entry is None]
        are_local = all(shard.is_local_file() for shard in unknown)
        return are_local and sum(shard.size() for shard in unknown) <= _MOST_INFLATED_AGAIN

    @property
    def is_read_in_turn(self) -> bool:
        """Whether a shuffle of the shards and a buffer are all the mixing that is done."""
        return [group.mode for group in self._groups] == [ReadMode.IN_TURN]

    def prepare(self) -> None:
        """Finds out what every epoch needs, so that forked workers do not each do so."""
        _ = self.counts, self._offsets

    def even(self, share: Share) -> str | None:
        """Returns how ranks get equally many records: "pad", "drop", or None for not at all.

        "auto" pads when shuffling, since training needs as many steps on each rank, while
        evaluation needs each record once.
        """
        if self._even == "auto":
            return "pad" if self._shuffle and share.world_size > 1 else None
        return self._even

    def options(self, share: Share) -> dict[str, Any]:
        """Returns all the options that shape the order, for a state.

        `shuffle` is given as text, since True would otherwise equal a buffer of 1.
        """
        shuffle = str(self._shuffle or False)
        if not self.is_read_in_turn:
            modes = " and ".join(group.mode.value for group in self._groups)
            shuffle += f", with files read {modes}"
            if not self._counts_cheaply:
                shuffle += " uncounted"
        return {"shuffle": shuffle, "seed": self.seed, **share._asdict(), "even": self.even(share)}

    def span(self, share: Share) -> tuple[int, int]:
        """Returns the rank's first position in the epoch, and its number of records."""
        return rank_span(sum(self.counts), share.rank, share.world_size, self.even(share))

    def _weight(self, part: RecordRange, is_counted: bool) -> int:
        """Returns the range's number of records, or its file's size if nothing is counted."""
        if not is_counted:
            return max(self.catalog.shards[part.shard].size(), 1)
        return max(self.counts[part.shard] if part.length is None else part.length, 1)

    def _pieces(self, part: RecordRange, wanted: int) -> list[RecordRange]:
        """Cuts a range into at most `wanted` pieces, if it is cheap to enter its file at several
        places.

        A file may be sorted within itself, and reading its pieces side by side mixes it.
        """
        shard, length = self.catalog.shards[part.shard], self._weight(part, True)
        if (pieces := min(wanted, length // _SMALLEST_PIECE)) < 2:
            return [part]
        if shard.is_local_file():
            pieces = min(pieces, _MOST_PIECES) if shard.size() <= _MOST_INFLATED_AGAIN else 1
        elif not shard.size() or not shard.following(has_offsets):
            pieces = 1
        return pieces_of(part, length, pieces)

    def _side_by_side(self, ranges: list[RecordRange], is_counted: bool) -> list[list[RecordRange]]:
        """Deals the ranges out among the lanes that one group may read at once."""
        sources = sum(group.mode is ReadMode.SIDE_BY_SIDE for group in self._groups)
        lanes = max(AT_ONCE // sources, 4)
        if is_counted and 0 < len(ranges) < lanes:
            ranges = [each for part in ranges for each in self._pieces(part, lanes // len(ranges))]
        return [ranges[lane::lanes] for lane in range(min(lanes, len(ranges)))]

    def _lanes_of(
        self, group: Group, shared: random.Random | None, span: tuple[int, int] | None
    ) -> list[Lane]:
        """Returns the lanes of one group, for its records from span[0] up to span[1], or for all.

        `shared` is the generator that all ranks draw the same numbers from, or None for no shuffle.
        """
        (mode, members), shards = group, self.catalog.shards
        is_counted = span is not None or (not self.is_read_in_turn and self._counts_cheaply)
        if shared and mode is ReadMode.BY_OFFSET:
            total = sum(len(each) - 1 for each in self._offsets)
            positions = permutation(total, int(shared.random() * 2**53))[slice(*span or (None,))]
            weight = len(positions) if is_counted else sum(shards[n].size() for n in members)
            return [OffsetLane(shards, members, self._offsets, positions.copy(), max(weight, 1))]
        order = shard_order(len(members), shared)
        ranges = [RecordRange(each) for each in order]
        if span is not None:
            counts = [self.counts[member] for member in members]
            # Starting at a random record gives each rank others each epoch, even from one shard.
            turn = int(shared.random() * sum(counts)) if shared else 0
            ranges = record_ranges(counts, order, turn + span[0], span[1] - span[0])
        ranges = [part._replace(shard=members[part.shard]) for part in ranges]
        if self.is_read_in_turn:
            return [RangeLane(shards, ranges, 1, self.read_size)]
        lanes = (
            self._side_by_side(ranges, is_counted) if mode is ReadMode.SIDE_BY_SIDE else [ranges]
        )
        return [
            RangeLane(shards, own, sum(self._weight(p, is_counted) for p in own), self.read_size)
            for own in lanes
            if own
        ]

    def _lanes(self, epoch: int, span: tuple[int, int] | None) -> list[Lane]:
        """Returns the lanes for a span of the epoch, which takes from each group in proportion to
        the group's size."""
        shared = generator(self.seed, epoch) if self._shuffle else None
        spans: list[Any] = [None] * len(self._groups)
        if span is not None:
            totals = [sum(self.counts[n] for n in group.shards) for group in self._groups]
            spans = list(zip(*(apportioned(totals, end) for end in span), strict=True))
        pairs = zip(self._groups, spans, strict=True)
        return [lane for group, own in pairs for lane in self._lanes_of(group, shared, own)]

    def _plan(self, epoch: int, share: Share) -> _Plan:
        if share.world_size == share.workers == 1:
            return _Plan(self._lanes(epoch, None), [])
        (first, length), step, total = self.span(share), share.batch_size, sum(self.counts)
        start, batches = rank_span(-(-length // step), share.worker, share.workers, None)
        start, end = first + start * step, first + min((start + batches) * step, length)
        if start >= end:
            return _Plan([], [], 0)
        own_end = min(end, sum(rank_span(total, share.rank, share.world_size, None)))
        pads = self._lanes(epoch, (own_end % total, own_end % total + 1)) if own_end < end else []
        return _Plan(self._lanes(epoch, (start, own_end)), pads, end - start)

    def _can_seek(self) -> bool:
        files = (shard.source for shard in self.catalog.shards)
        return all(isinstance(f, Location) and f.size() and has_offsets(f) for f in files)

    def records(self, epoch: int, share: Share, done: int = 0) -> Generator[Record, None, None]:
        """Yields one reader's records of an epoch, without the first `done`.

        If the files allow seeking, those are not even read, unless they lie behind a record that is
        still in the shuffle buffer.
        """
        shards, records = self.catalog.shards, self._records(epoch, share, done)
        # The order depends on the records' stored sizes, so they are amended last.
        return amended(records, shards) if any(shard.is_amended for shard in shards) else records

    def _unread(
        self, plan: _Plan, done: int, first_kept: Callable[[Iterator[int]], int] | None
    ) -> Counter[int]:
        """Returns how many records at the start of each lane need not be read, by the lane's
        number.

        With a buffer, `first_kept` finds from the records' sizes the first that is still in it.
        """
        if not done or not self._can_seek():
            return Counter()
        if first_kept is None:  # Without a buffer, there is only one lane.
            return Counter({0: done})
        lanes = plan.lanes + plan.pads
        passed = first_kept(plan.arranged([lane.sizes() for lane in lanes]))
        return Counter(islice(plan.arranged(list(starmap(_numbered, enumerate(lanes)))), passed))

    def _records(self, epoch: int, share: Share, done: int) -> Generator[Record, None, None]:
        plan = self._plan(epoch, share)
        if done >= plan.length:
            return
        chance = partial(generator, self.seed, epoch, share.rank, share.worker)
        size = None if self._shuffle is True else self._shuffle
        has_buffer = self._shuffle and [group.mode for group in self._groups] != [
            ReadMode.BY_OFFSET
        ]
        first_kept = partial(first_undrawn, size=size, chance=chance(), drawn=done)
        unread = self._unread(plan, done, first_kept if has_buffer else None)
        with ExitStack() as stack:
            items: list[Iterator[Any]] = []
            for number, lane in enumerate(plan.lanes + plan.pads):
                read: Iterator[Record] = stack.enter_context(closing(lane.records(unread[number])))
                if number >= len(plan.lanes):
                    read = map(Repeat._make, read)
                items.append(
                    chain(islice(lane.sizes(), unread[number]), read) if has_buffer else read
                )
            if has_buffer:
                shuffled = buffered_shuffle(plan.arranged(items), size, _payload_size, chance())
                yield from islice(shuffled, done, None)
            else:
                yield from islice(plan.arranged(items), done - unread[0], None)
