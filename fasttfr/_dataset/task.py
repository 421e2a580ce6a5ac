"""One shard's work, and the limit on how much a job may skip."""

from __future__ import annotations

import math
import threading
from fractions import Fraction
from typing import Any, NamedTuple, NoReturn

from .._errors import ImageError
from .._messages import arg
from .._options import counted
from .._skips import MISSING, Skip
from .conflicts import refuse, refuse_other_records
from .manifest import Manifest, ShardEntry
from .shard_file import ShardFile, Unstored
from .source import ShardSource
from .split import Split
from .transaction import SplitTransaction

_DEFAULT_COUNT, _DEFAULT_FRACTION = 10, 10
_EXAMPLES = 5


def _refuse_loss(split: Split, job: Manifest, file: str, skip: Skip) -> NoReturn:
    """For a repeated call that would skip an item whose record the split has."""
    history = (
        f"written from files that can no longer be used, such as {file} "
        f"({skip.message(advising=False)})"
    )
    refuse(split, job, history)


class ShardTask(NamedTuple):
    """Writing shard `number` of a claimed split.

    If it takes the place of an unfinished job's good shard, `may_skip` has the items which that one
    skipped. Skipping any other item would lose a record, and is allowed only if its file is gone.
    """

    transaction: SplitTransaction
    number: int
    source: ShardSource
    may_skip: frozenset[int] | None = None

    def create(self, threads: int) -> ShardFile:
        return self.transaction.create_shard(self.number, len(self.source), threads)

    def publish(self, file: ShardFile, entry: ShardEntry) -> None:
        transaction = self.transaction
        for item, skip in entry.skipped:
            if self.may_skip is not None and item not in self.may_skip and skip.code != MISSING:
                _refuse_loss(transaction.split, transaction.job, self.source.place(item), skip)
        entry.name = transaction.job.shard_name(self.number, entry.records)
        transaction.publish(self.number, file, entry)


class Comparison(NamedTuple):
    """Packing a shard without storing it, to see that it has the records of a `stored` one.

    It passes with more records too. Those of the stored items must then be compared by themselves.
    """

    split: Split
    job: Manifest
    source: ShardSource
    stored: ShardEntry

    def create(self, threads: int) -> ShardFile:
        return ShardFile(Unstored(), self.split.folder / self.stored.name, None, threads)

    def publish(self, file: ShardFile, entry: ShardEntry) -> None:
        skipped = dict(self.stored.skipped)
        for item, skip in entry.skipped:
            if item not in skipped:
                _refuse_loss(self.split, self.job, self.source.place(item), skip)
        if entry.records <= self.stored.records and entry.content != self.stored.content:
            refuse_other_records(self.split, self.job, self.stored.name)


Task = ShardTask | Comparison


class SkipBudget:
    """Counts skips across threads, and ends the job at the first one too many."""

    def __init__(self, total: int, max_skipped: int | float | None, raises: bool) -> None:
        self._arguments = (total, max_skipped, raises)
        self._total, self._raises = total, raises
        if max_skipped is None:
            self._limit = min(total - 1, max(_DEFAULT_COUNT, total // _DEFAULT_FRACTION))
        elif isinstance(max_skipped, float):
            self._limit = math.floor(Fraction(repr(max_skipped)) * total)
        else:
            self._limit = max_skipped
        self._count = 0
        self._examples: list[str] = []
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return SkipBudget, self._arguments

    def fresh(self) -> SkipBudget:
        return SkipBudget(*self._arguments)

    def spend(self, path: str, skip: Skip) -> None:
        if self._raises:
            raise ImageError(
                f"{path}: {skip.message()} ({arg('on_error', 'skip')} leaves such files out)"
            )
        with self._lock:
            self._count += 1
            if len(self._examples) < _EXAMPLES:
                self._examples.append(f"  {path}: {skip.message()}")
            if self._count <= self._limit:
                return
        if self._count >= self._total:
            raise ImageError(
                "every image is unusable, such as:",
                *self._examples,
                "Fix them, or check the source",
            )
        raise ImageError(
            f"over {self._limit:,} of {counted(self._total, 'image')} are unusable, such as:",
            *self._examples,
            f"Fix them, or repeat the call with a higher {arg('max_skipped')} (1.0 allows any "
            "number) to go on without them",
        )
