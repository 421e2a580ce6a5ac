"""Runs a call's tasks where its options say, and shows their progress."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from .manifest import ShardEntry
from .options import JobOptions
from .plan import Records
from .progress import showing
from .schedule import Scheduler
from .task import ShardTask, SkipBudget


def run_tasks(
    tasks: Sequence[Callable[[], ShardTask]],
    records: Records,
    run: JobOptions,
    budget: SkipBudget,
    left: int,
    total: int,
) -> list[ShardEntry]:
    """Writes the tasks' shards, and returns their entries.

    The tasks have `left` items between them, of the `total` that the progress shows.
    """
    with showing(run.progress, total, total - left, f"{records.unit}s") as report:
        if run.executor is None:
            return Scheduler(tasks, min(run.workers, max(left, 1)), budget).run(report)
        from .distribute import distribute

        at_once = 4 * run.workers if records.has_heavy_tasks else len(tasks)
        return distribute(run.executor, tasks, at_once, budget, report)
