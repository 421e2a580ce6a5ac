"""The ways in which a source's shards are read, each chosen for the shards that it suits."""

from __future__ import annotations

import time
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from .._catalog.from_manifests import ListedFiles
from .._catalog.shards import Catalog, Shard
from .._dataset.index import FRAMING, Offsets
from .._native import Decoder
from .._storage.location import Location
from .._threads import map_all, worker_count
from .open_files import OpenShards, descriptor_budget
from .order import RecordRange, without_first
from .record import Record, records_of
from .scan import count_quickly, has_offsets, record_offsets, scanning

AT_ONCE = 16  # files; not the number of cores, on which no order may depend

_RUN_BYTES = 2 << 20
_LONGEST_RUN = 256
# Announcing a record costs more than reading a small one from the cache. So it is done only for a
# while after reads that were slow enough to have waited for a disk.
_CACHED_READ, _ANNOUNCED_RUNS = 100e-6, 64  # seconds a record


class ReadMode(Enum):
    """How a group of shards is read. A state stores these values."""

    IN_TURN = "in turn"  # one file after another
    BY_OFFSET = "by offset"
    SIDE_BY_SIDE = "side by side"


class Group(NamedTuple):
    """The shards, by their numbers in the catalog, that are read in one way."""

    mode: ReadMode
    shards: list[int]


def _is_shuffled(catalog: Catalog, shard: Shard) -> bool:
    """Whether the shard's split is shuffled as a whole. What an append adds is not mixed in."""
    manifest, file = catalog.manifest, shard.source
    if shard.entry is None or not isinstance(file, Location):
        return False
    manifest = manifest or ListedFiles(file.parent, [file.name]).manifest_of(file.name)
    return bool(manifest and manifest.options.get("shuffle") and not manifest.totals)


def groups_for_shuffling(catalog: Catalog) -> list[Group]:
    """Sorts the shards into groups, so that reading them mixes the whole source.

    A dataset that was shuffled when it was written is read in turn. Of other shards, all local and
    uncompressed ones are read by offset, and each dataset's remaining ones side by side. Very many
    datasets count as one, since each group keeps files open.
    """
    shards, sources = catalog.shards, dict[object, list[int]]()
    for number, shard in enumerate(shards):
        file = shard.source
        folder = file.parent.absolute if isinstance(file, Location) else None
        sources.setdefault((id(shard.schema), folder), []).append(number)
    few = len(sources) <= AT_ONCE
    groups, by_offset, streamed = [], [], []
    for own in sources.values() if few else [list(range(len(shards)))]:
        if few and _is_shuffled(catalog, shards[own[0]]):
            groups.append(Group(ReadMode.IN_TURN, own))
            continue
        seeks = map_all(
            lambda n: shards[n].is_local_file() and shards[n].following(has_offsets),
            own,
            worker_count(None),
        )
        by_offset += [n for n, can in zip(own, seeks, strict=True) if can]
        streamed.append([n for n, can in zip(own, seeks, strict=True) if not can])
    groups += [Group(ReadMode.SIDE_BY_SIDE, own) for own in streamed if own]
    if by_offset:
        groups.append(Group(ReadMode.BY_OFFSET, by_offset))
    return groups


class Lane(Protocol):
    """Some records in a fixed order. Lanes are drawn from in proportion to their weights."""

    weight: int

    def sizes(self) -> Iterator[int]:
        """Yields the size of each payload, from the offsets alone."""

    def records(self, skipped: int) -> Generator[Record, None, None]:
        """Yields the records after the first `skipped`, which must be 0 for compressed files."""


@dataclass
class RangeLane:
    """Reads ranges of consecutive records, one range after another."""

    shards: Sequence[Shard]
    ranges: list[RecordRange]
    weight: int
    read_size: int | None

    def sizes(self) -> Iterator[int]:
        for shard, start, length in self.ranges:
            sizes = np.diff(record_offsets(self.shards[shard])) - FRAMING
            yield from sizes[start:][:length].tolist()

    def records(self, skipped: int) -> Generator[Record, None, None]:
        def count(shard: int) -> int:
            return count_quickly(self.shards[shard])

        for shard, start, length in without_first(self.ranges, count, skipped):
            opened = scanning(self.shards[shard], start=start, count=length)
            yield from records_of(opened, shard, self.read_size)


@dataclass
class OffsetLane:
    """Reads records in any order, by their offsets.

    `members` are the numbers of its shards, and `offsets` has those of each member's records.
    `positions` are the records to read, counted through all the members.
    """

    shards: Sequence[Shard]
    members: list[int]
    offsets: Sequence[Offsets]
    positions: NDArray[np.int64]
    weight: int

    def _runs(self, skipped: int, length: int) -> Iterator[tuple[list[int], list[int]]]:
        """Yields runs of up to `length` records, as their files and their numbers in those."""
        firsts = np.cumsum([0, *(len(each) - 1 for each in self.offsets)])
        for start in range(skipped, len(self.positions), length):
            positions = self.positions[start : start + length]
            files = np.searchsorted(firsts, positions, "right") - 1
            yield files.tolist(), (positions - firsts[files]).tolist()

    def sizes(self) -> Iterator[int]:
        for run in self._runs(0, _LONGEST_RUN):
            for file, number in zip(*run, strict=True):
                yield int(self.offsets[file][number + 1] - self.offsets[file][number]) - FRAMING

    def _run_length(self) -> int:
        """Returns how many records to read at once. A run keeps all its files open."""
        size = sum(int(each[-1]) for each in self.offsets)
        fitting = _RUN_BYTES * sum(len(each) - 1 for each in self.offsets) // size
        return max(1, min(fitting, _LONGEST_RUN, descriptor_budget()))

    def records(self, skipped: int) -> Generator[Record, None, None]:
        shards, members = [self.shards[member] for member in self.members], self.members
        paths, opened = [shard.path for shard in shards], OpenShards()
        opened._prepare(shards, self.offsets, Decoder())
        runs, announced = self._runs(skipped, self._run_length()), 0
        try:
            for files, numbers in runs:
                if announced:
                    opened._announce(files, numbers)
                    announced -= 1
                while files:
                    start = time.perf_counter()
                    payloads = opened._gather(files, numbers)
                    if time.perf_counter() - start > _CACHED_READ * len(payloads):
                        announced = _ANNOUNCED_RUNS
                    for payload, file, number in zip(payloads, files, numbers, strict=False):
                        yield Record(payload, paths[file], number, members[file])
                    files, numbers = files[len(payloads) :], numbers[len(payloads) :]
        finally:
            del opened  # or a traceback would keep its files open
