"""The records of rewrite and write_table, which are copied from a pool into their shards."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

from .._dataset.options import JobOptions, ShardOptions
from .._dataset.plan import Records, Rows, SplitPlan, as_array
from .._dataset.progress import showing_bytes
from .._dataset.resume import SplitJob
from .._dataset.shard_source import digest
from .._native import Copier, Run, Strings
from .._threads import map_all, usable_cpus
from .pool import RecordPool, unframed
from .record_shard import RecordShard, copier_of, gather
from .regrouping import regroup, window_for

T = TypeVar("T")

_READ_AT_ONCE = 4 << 20  # bytes
_SAMPLED = 1 << 16  # records


class CopiedRecords(Records):
    unit, has_heavy_tasks = "record", True

    def __init__(self, pool: RecordPool, output: ShardOptions, run: JobOptions) -> None:
        self._pool, self._shuffles, self._run = pool, output.shuffle, run
        self.workers = min(run.workers, usable_cpus())
        self._copier: Copier | None = None
        self._windows: dict[str, int] = {}

    def size(self, rows: Rows) -> int:
        return self._pool.size_of(rows)

    def _estimated_size(self, rows: Rows) -> int:
        sample = rows[:: len(rows) // _SAMPLED + 1]
        return self.size(sample) * len(rows) // max(len(sample), 1)

    def each_run(self, rows: Rows, function: Callable[[Strings], T], workers: int) -> list[T]:
        """Reads the records, and gives the function some at a time and without their framing."""
        pool, copier = self._pool, copier_of(self._pool.volumes)
        step = max(_READ_AT_ONCE * len(rows) // max(self.size(rows), 1), 1)

        def read(start: int) -> list[T]:
            run, stop, results = Run(), min(start + step, len(rows)), []
            while start < stop:
                extents = pool.extents(rows[start:stop])
                count = gather(copier, pool.volumes, run, as_array(rows[start:stop]), extents)
                results.append(function(unframed(run.take(), extents[:count, 2])))
                start += count
            return results

        return [each for some in map_all(read, range(0, len(rows), step), workers) for each in some]

    def shard(self, plan: SplitPlan, index: int) -> RecordShard:
        return RecordShard(
            self._pool.volumes,
            self._pool.extents,
            plan.shard(index),
            digest([f"{plan.job.digest} {index}".encode()]),
            plan.job.schema.layout.shapes,
            self._windows.get(plan.job.split, 0),
            self._copier,
            plan.lists.get(index),
        )

    def prepare(self, jobs: Sequence[SplitJob]) -> None:
        if self._run.executor is not None or not any(job.missing for job in jobs):
            return
        scattered = [job for job in jobs if not isinstance(job.plan.rows, range)]
        sizes = [self._estimated_size(job.plan.rows) for job in scattered]
        for job, size in zip(scattered, sizes, strict=True):
            self._windows[job.plan.job.split] = window_for(len(job.plan.rows), size)
        if self._shuffles:
            self._regroup_if_worthwhile(jobs, sum(sizes))
        self._copier = copier_of(self._pool.volumes)

    def _regroup_if_worthwhile(self, jobs: Sequence[SplitJob], size: int) -> None:
        """Regroups small records if this process writes most of the shards, since it copies all."""
        pool, orders = self._pool, [as_array(job.plan.rows) for job in jobs]
        window = window_for(sum(map(len, orders)), size)
        missing = sum(len(job.missing) for job in jobs)
        has_most = 2 * missing > sum(job.plan.job.shard_count for job in jobs)
        # The room is for the copy and the shards, and to spare.
        if 0 < 4 * window < len(pool) < 2**32 and has_most and pool.spool.room() > 3 * size:
            with showing_bytes(self._run.progress) as pool.spool.on_bytes:
                regroup(pool, orders, window, self._run.workers)
