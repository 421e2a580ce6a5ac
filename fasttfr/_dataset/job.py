"""The steps that resumable jobs share, whatever their records are made from."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from .dispatch import Dispatcher
from .options import JobOptions
from .resume import ResumableSplit
from .task import SkipBudget
from .transaction import SplitTransaction

SizedSplit = tuple[ResumableSplit, Callable[[int], int]]  # with each shard's number of items


def shard_slice(items: int, shards: int, index: int) -> slice:
    """A shard's part of its split's items. The parts differ by at most one item."""
    return slice(items * index // shards, items * (index + 1) // shards)


def sync_if_any_replaces(splits: Sequence[ResumableSplit]) -> None:
    """Records may move between the splits of a call, so a new one is synced too."""
    pending = [split.transaction for split in splits if not split.is_intact()]
    if len(pending) > 1 and any(transaction.replaces_data() for transaction in pending):
        for transaction in pending:
            transaction.sync_by_default()


def run_held(
    transactions: Sequence[SplitTransaction],
    work: Callable[[], None],
    run: JobOptions,
    final: tuple[type[Exception], ...] = (),
) -> None:
    """Releases the splits however `work` ends. After a `final` error nothing is kept to resume."""

    def release() -> None:
        for transaction in transactions:
            transaction.release()

    try:
        try:
            work()
        except BaseException as error:
            # Parts on other nodes may be using the job, and no lock would show them.
            for transaction in transactions if run.part is None else ():
                transaction.abandon(resumable=not isinstance(error, final))
            raise
        finally:
            release()
    finally:
        release()  # again, in case an interrupt cut the first one short


def write_missing(splits: Sequence[SizedSplit], dispatcher: Dispatcher, budget: SkipBudget) -> None:
    """Fills in the splits' entries."""
    missing = [(split, index) for split, _ in splits for index in split.missing]
    total = sum(size(index) for split, size in splits for index in split.own)
    left = sum(size(index) for split, size in splits for index in split.missing)
    tasks = [partial(split.task, index) for split, index in missing]
    entries = dispatcher.entries_of(tasks, budget, left, total)
    for (split, index), entry in zip(missing, entries, strict=True):
        split.entries[index] = entry
