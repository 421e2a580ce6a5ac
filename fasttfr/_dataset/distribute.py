"""Runs one task a shard on Dask or on any concurrent.futures executor."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError, Future, wait
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue
from typing import Any

from .manifest import ShardEntry
from .schedule import Scheduler
from .task import ShardTask, SkipBudget
from .transaction import SplitTransaction

_POLL_SECONDS = 0.1


class WriteShard:
    """One shard's task as one opaque callable, so that Dask does not look inside.

    It may run twice, or outlive the call that sent it. So it joins the transaction itself,
    and publishes nothing once another job has taken the split over.
    """

    __name__ = "fasttfr-write-shard"

    def __init__(self, task: ShardTask, budget: SkipBudget) -> None:
        self._ticket, self._budget = task.transaction.ticket(), budget
        self._number, self._predecessor = task.number, task.predecessor
        self._source = task.source.portable()

    def __call__(self) -> ShardEntry:
        transaction = SplitTransaction.from_ticket(self._ticket)
        try:
            if finished := transaction.join():
                entry = finished[self._number]
                items = transaction.split.items(self._number, entry, staged=False)
                if not self._source.compare(entry, items).is_same:
                    raise transaction.taken_over()
                return entry
            task = ShardTask(transaction, self._number, self._source, self._predecessor)
            return Scheduler([lambda: task], 1, self._budget.fresh()).run(lambda done: None)[0]
        finally:
            transaction.release()


@contextmanager
def _explaining_losses() -> Iterator[None]:
    """Turns the executors' own exceptions for a dead worker or scheduler into an OSError."""
    try:
        yield
    except Exception as error:
        of_dask = type(error).__module__.startswith("distributed.")
        if not of_dask and not isinstance(error, BrokenExecutor | CancelledError):
            raise
        raise OSError(
            f"the executor lost a shard's task ({str(error) or type(error).__name__}); finished "
            "shards are kept, so check its workers and run it again"
        ) from error


def distribute(
    executor: Any,
    tasks: Sequence[Callable[[], ShardTask]],
    at_once: int,
    budget: SkipBudget,
    report: Callable[[int], None],
) -> list[ShardEntry]:
    is_dask = hasattr(executor, "get_executor")
    if is_dask:
        executor = executor.get_executor(pure=False)
    waiting = deque(enumerate(tasks))
    running: dict[Future[ShardEntry], tuple[int, ShardTask]] = {}
    ended: SimpleQueue[Future[ShardEntry]] = SimpleQueue()
    entries, done = {}, 0
    try:
        while waiting or running:
            if waiting and len(running) < at_once and ended.empty():
                number, make_task = waiting.popleft()
                task = make_task()
                work = WriteShard(task, budget)
                with _explaining_losses():
                    future = executor.submit(work)
                running[future] = (number, task)
                future.add_done_callback(ended.put)
                continue
            try:
                future = ended.get(timeout=_POLL_SECONDS)
            except Empty:
                continue
            number, task = running.pop(future)
            with _explaining_losses():
                entries[number] = entry = future.result()
            for item, skip in entry.skipped:
                budget.spend(task.source.place(item), skip)
            done += len(task.source)
            report(done)
    except BaseException as error:
        if is_dask:
            with suppress(Exception):  # the scheduler may be what failed
                executor.shutdown(wait=False)  # cancels our tasks in one message, and no others
        else:
            started = [future for future in running if not future.cancel()]
            if isinstance(error, Exception):
                wait(started)  # so that the caller finds the split free
        raise
    return [entries[number] for number in range(len(tasks))]
