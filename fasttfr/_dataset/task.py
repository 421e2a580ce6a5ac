"""One shard's work, and the limit on how much a job may skip."""

from __future__ import annotations

import math
import threading
from fractions import Fraction
from typing import Any, NamedTuple

from .._errors import ImageError
from .._messages import arg, counted
from .._skips import MISSING, Skip
from .conflicts import refuse_other_records, refuse_replacing
from .manifest import ShardEntry
from .shard_file import ShardFile
from .shard_source import ShardSource
from .transaction import SplitTransaction

_DEFAULT_COUNT, _DEFAULT_FRACTION = 10, 10
_EXAMPLES = 5


class Predecessor(NamedTuple):
    """A shard that is packed again without overwrite. `is_whole` says that its files are."""

    entry: ShardEntry
    is_finished: bool = False
    is_whole: bool = False

    def stays_for(self, successor: ShardEntry) -> bool:
        return self.is_whole and successor.content == self.entry.content


class ShardTask(NamedTuple):
    """Writing shard `number` of a claimed split."""

    transaction: SplitTransaction
    number: int
    source: ShardSource
    predecessor: Predecessor | None = None

    def create(self, threads: int) -> ShardFile:
        return self.transaction.create_shard(self.number, len(self.source), threads)

    def publish(self, file: ShardFile, entry: ShardEntry) -> None:
        """Publishes the shard, unless a stored one has the same records and can stay."""
        entry.name = self.transaction.job.shard_name(self.number, entry.records)
        if (before := self.predecessor) is not None:
            self._check_nothing_is_lost(before, entry)
            if before.stays_for(entry):
                entry.size = before.entry.size
                return self.transaction.keep(self.number, file, entry)
        return self.transaction.publish(self.number, file, entry)

    def _check_nothing_is_lost(self, before: Predecessor, entry: ShardEntry) -> None:
        """Refuses a shard that lacks a record of its predecessor.

        Only an unfinished job may lose those of the files that are gone.
        """
        split, job, skipped = (
            self.transaction.split,
            self.transaction.job,
            dict(before.entry.skipped),
        )
        for item, skip in entry.skipped:
            if item not in skipped and (before.is_finished or skip.code != MISSING):
                file = f"{self.source.place(item)} ({skip.message(advising=False)})"
                refuse_replacing(
                    split, job, f"written from files that can no longer be used, such as {file}"
                )
        has_more = entry.records > before.entry.records  # the commit looks for the others in it
        if before.is_finished and not has_more and entry.content != before.entry.content:
            refuse_other_records(split, job, before.entry.name)


def skip_limit(total: int, max_skipped: int | float | None) -> int:
    """Returns how many of `total` things a call may go without."""
    if max_skipped is None:
        return min(total - 1, max(_DEFAULT_COUNT, total // _DEFAULT_FRACTION))
    if isinstance(max_skipped, float):
        return math.floor(Fraction(repr(max_skipped)) * total)
    return max_skipped


class SkipBudget:
    """Counts skips across threads, and ends the job at the first one too many."""

    def __init__(self, total: int, max_skipped: int | float | None, raises: bool) -> None:
        self._arguments = (total, max_skipped, raises)
        self._total, self._raises = total, raises
        self.limit = skip_limit(total, max_skipped)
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
            if self._count <= self.limit:
                return
        if self._count >= self._total:
            raise ImageError(
                "every image is unusable, such as:",
                *self._examples,
                "Fix them, or check the source",
            )
        raise ImageError(
            f"over {self.limit:,} of {counted(self._total, 'image')} are unusable, such as:",
            *self._examples,
            f"Fix them, or repeat the call with a higher {arg('max_skipped')} (1.0 allows any "
            "number) to go on without them",
        )
