"""Which records each rank reads in an epoch, and in what order. Pure functions of counts."""

from __future__ import annotations

import heapq
import itertools
import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from operator import itemgetter
from typing import NamedTuple, TypeVar

T = TypeVar("T")

BUFFER_RECORDS = 10_000
BUFFER_BYTES = 256 << 20


class RecordRange(NamedTuple):
    """Consecutive records of one shard."""

    shard: int
    start: int = 0
    length: int | None = None  # None for the whole shard


def generator(*seeds: int) -> random.Random:
    """Returns a seeded generator. Use only random(), which no version of Python may change."""
    return random.Random(" ".join(map(str, seeds)))


def shard_order(count: int, chance: random.Random | None) -> list[int]:
    return sorted(range(count), key=lambda _: chance.random() if chance else 0)


def rank_span(total: int, rank: int, world_size: int, even: str | None) -> tuple[int, int]:
    """Returns a rank's first position and its length. Padding repeats the record after its last."""
    first = total * rank // world_size
    if even is None:
        return first, total * (rank + 1) // world_size - first
    return first, total // world_size if even == "drop" else -(-total // world_size)


def record_ranges(
    counts: Sequence[int], order: Sequence[int], first: int, length: int
) -> list[RecordRange]:
    """Returns `length` records from `first` on, when the shards are laid in a ring in this
    order."""
    found = []
    first = first % sum(counts) if length else 0
    for shard in [*order, *order]:
        taken = min(length, counts[shard] - first)
        if taken > 0:
            found.append(RecordRange(shard, first, None if taken == counts[shard] else taken))
            length -= taken
        first = max(0, first - counts[shard])
    return found


def buffered_shuffle(
    items: Iterable[T], size: int | None, weigh: Callable[[T], int], chance: random.Random
) -> Iterator[T]:
    """Shuffles the items through a buffer of `size`.

    A size of None holds BUFFER_RECORDS items, or fewer if their weights reach BUFFER_BYTES.
    """
    buffer: list[T] = []
    weight = 0

    def draw() -> T:
        chosen = int(chance.random() * len(buffer))
        buffer[chosen], buffer[-1] = buffer[-1], buffer[chosen]
        return buffer.pop()

    for item in items:
        buffer.append(item)
        weight += weigh(item)
        while len(buffer) >= (size or BUFFER_RECORDS) or (size is None and weight > BUFFER_BYTES):
            drawn = draw()
            weight -= weigh(drawn)
            yield drawn
    while buffer:
        yield draw()


def first_undrawn(
    weights: Iterable[int], size: int | None, chance: random.Random, drawn: int
) -> int:
    """Returns the position of the first item that buffered_shuffle has not given after `drawn`
    draws."""
    first, later = 0, set()
    shuffled = buffered_shuffle(enumerate(weights), size, itemgetter(1), chance)
    for position, _ in itertools.islice(shuffled, drawn):
        later.add(position)
        while first in later:
            later.remove(first)
            first += 1
    return first


def without_first(
    plan: list[RecordRange], count: Callable[[int], int], skipped: int
) -> list[RecordRange]:
    """Returns the ranges without their first `skipped` records. `count` gives a shard's length."""
    for at, part in enumerate(plan):
        if not skipped:
            return plan[at:]
        length = count(part.shard) if part.length is None else part.length
        if skipped < length:
            return [
                RecordRange(part.shard, part.start + skipped, length - skipped),
                *plan[at + 1 :],
            ]
        skipped -= length
    return []


def apportioned(totals: Sequence[int], position: int) -> list[int]:
    """Returns how many of the first `position` records come from each source, in an even mix.

    No source's number falls as the position rises, so consecutive spans never overlap.
    """
    parts, rest = [], sum(totals)
    for total in totals:
        parts.append(position * total // rest if total else 0)
        position, rest = position - parts[-1], rest - total
    return parts


def pieces_of(part: RecordRange, length: int, pieces: int) -> list[RecordRange]:
    if pieces < 2:
        return [part]
    spans = (rank_span(length, piece, pieces, None) for piece in range(pieces))
    return [RecordRange(part.shard, part.start + first, own) for first, own in spans]


def interleaved(lanes: Sequence[Iterator[T]], weights: Sequence[int]) -> Iterator[T]:
    """Takes from each lane at a steady rate, in proportion to its weight."""
    if len(lanes) == 1:
        return lanes[0]
    timed = (
        zip(itertools.count(0.5 / weight, 1 / weight), itertools.repeat(number), lane, strict=False)
        for number, (lane, weight) in enumerate(zip(lanes, weights, strict=True))
    )
    return map(itemgetter(2), heapq.merge(*timed))
