"""Runs a call's tasks where its options say, and shows their progress."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from .manifest import ShardEntry
from .options import JobOptions
from .progress import showing
from .schedule import Scheduler
from .task import SkipBudget, Task


class Dispatcher(NamedTuple):
    """`unit` names the items. An executor gets `heavy_tasks` a few at a time."""

    run: JobOptions
    unit: str
    heavy_tasks: bool

    def entries_of(
        self, tasks: Sequence[Callable[[], Task]], budget: SkipBudget, left: int, total: int
    ) -> list[ShardEntry]:
        """The tasks have `left` items between them, of the `total` that the progress shows."""
        run = self.run
        with showing(run.progress, total, total - left, self.unit) as report:
            if run.executor is None:
                return Scheduler(tasks, min(run.workers, max(left, 1)), budget).run(report)
            from .distribute import distribute

            at_once = 4 * run.workers if self.heavy_tasks else len(tasks)
            return distribute(run.executor, tasks, at_once, budget, report)
