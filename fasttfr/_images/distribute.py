"""Runs one task a shard on Dask or on any concurrent.futures executor."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import replace
from typing import Any

from .._shards.manifest import ShardEntry
from .schedule import Scheduler
from .task import ShardTask, SkipBudget

_POLL_SECONDS = 0.1


class WriteShard:
    """One opaque callable, so that Dask does not look inside. Running it twice is harmless."""

    __name__ = "fasttfr-write-shard"

    def __init__(self, task: ShardTask, budget: SkipBudget) -> None:
        self._task, self._budget = replace(task, images=task.images.portable()), budget

    def __call__(self) -> ShardEntry:
        return Scheduler([lambda: self._task], 1, self._budget.fresh()).run(lambda done: None)[0]


def distribute(
    executor: Any,
    tasks: Sequence[Callable[[], ShardTask]],
    at_once: int,
    budget: SkipBudget,
    report: Callable[[int], None],
) -> list[ShardEntry]:
    if hasattr(executor, "get_executor"):
        executor = executor.get_executor(pure=False)
    waiting = deque(enumerate(tasks))
    running: dict[Future[ShardEntry], tuple[int, ShardTask]] = {}
    entries, done = {}, 0
    try:
        while waiting or running:
            while waiting and len(running) < at_once:
                number, make_task = waiting.popleft()
                task = make_task()
                running[executor.submit(WriteShard(task, budget))] = (number, task)
            for future in wait(running, _POLL_SECONDS, FIRST_COMPLETED).done:
                number, task = running.pop(future)
                entries[number] = entry = future.result()
                done += len(task.images)
                for position, reason in entry.skipped:
                    budget.spend(task.images.found.location(position), reason)
            report(done)
    except BaseException as error:
        started = [future for future in running if not future.cancel()]
        if isinstance(error, Exception):
            wait(started)  # they still write into the split, so its lock must outlast them
        raise
    return [entries[number] for number in range(len(tasks))]
