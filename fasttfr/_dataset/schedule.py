"""Writes shards on threads.

The kernel serialises writes to one file, so workers take different shards. When too few
remain they share one: each packs a short run of items, and the runs land in order.
Workers beyond the number of cores only get in each other's way unless storage is slow, so
they start when the cores are not kept busy and the workers are seen to wait for storage. A low
share of the cores is not enough, since other programs cause that too.
"""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Callable, Sequence

from .._native import Run, uninterrupted
from .._threads import CORES, seconds_queued, usable_cpus
from .manifest import ShardEntry
from .task import ShardTask, SkipBudget

_LONG_RUN, _SHORT_RUN = 24 << 20, 512 << 10  # bytes, for items that are copied natively
_LONG_ITEMS = 32  # for those that Python looks at, and until a record's size is known
_ITEMS_MEASURED = 256
_WRITE_SIZE = 256 << 10
_BUFFER_LIMIT = 2 << 20  # at which a run waits for its turn
_LARGEST_ROTATED = 1 << 30  # rotating delays publishing, which a kill would make costly
_BUSY = 0.75  # of the cores' time
_POLL_SECONDS = 0.1
_STOP_SECONDS = 0.5


class _Stopped(Exception):
    pass


class _Shard:
    """A shard being written. The scheduler's lock guards the counters and `parked`."""

    def __init__(self, number: int, task: ShardTask, budget: SkipBudget, threads: int) -> None:
        self.number, self.task, self.size = number, task, len(task.source)
        self.claimed = self.committed = 0
        self.workers = 1
        self.parked: dict[int, tuple[int, Run]] = {}  # finished runs by their start
        self.packer = task.source.open(budget.spend)
        try:
            self.file = task.create(threads)
        except BaseException:
            self.packer.close()
            raise

    def rotates(self, record_size: float) -> bool:
        return self.packer.is_native and self.size * record_size <= _LARGEST_ROTATED

    def need(self) -> tuple[bool, float]:
        """Ranks the open shards by how much they need one more worker."""
        return not self.workers, (self.size - self.claimed) / (self.workers + 1)

    def run_length(self, record_size: float) -> int:
        shared = self.workers > 1
        if self.packer.is_native and record_size:
            return max(1, int((_SHORT_RUN if shared else _LONG_RUN) / record_size))
        return self.packer.short_run if shared else _LONG_ITEMS

    def publish(self) -> ShardEntry:
        entry = self.file.finish(self.packer.record_sizes)
        if (items := self.packer.describe(entry)) is not None:
            entry.has_items, self.file.items = True, items.file_parts(entry)
        self.task.publish(self.file, entry)
        self.packer.close()
        return entry

    def discard(self) -> None:
        self.file.discard()
        self.packer.close()


class Scheduler:
    """Writes and publishes shards on threads, to the same bytes for any number of them.

    `tasks` make each shard's task when a worker gets to it. The first failure stops them all.
    """

    def __init__(
        self, tasks: Sequence[Callable[[], ShardTask]], workers: int, budget: SkipBudget
    ) -> None:
        self._waiting = deque(enumerate(tasks))
        self._workers, self._most_workers, self._budget = 0, workers if tasks else 0, budget
        self._cores = min(workers, usable_cpus())
        self._deflate_threads = -(-self._cores // max(len(tasks), 1))
        self._changed = threading.Condition(threading.Lock())
        self._open: list[_Shard] = []
        self._spare: list[Run] = []
        self._opening = self._running = self._done = 0
        self._measured, self._record_size = 0, 0.0  # the first records' bytes, and their mean
        self._failure: BaseException | None = None
        self._entries: dict[int, ShardEntry] = {}
        self._finished = False
        self._unfinished = threading.Lock()  # released by the last worker, to wake the caller
        self._unfinished.acquire()
        self._queued: dict[int, float] = {}  # each worker's seconds in line for a core, so far
        self._held_up = 0  # the workers that wait for another one

    def run(self, report: Callable[[int], None]) -> list[ShardEntry]:
        """Calls `report`, on this thread, with the number of items done so far."""
        count = len(self._waiting)
        CORES.count_cores()
        # An interrupt inside Thread.start or a Condition would leave their locks in disorder.
        try:
            uninterrupted(self._start)
            self._supervise(report)
        except BaseException as error:
            uninterrupted(self._fail, error)
            if self._workers:
                # A worker stuck in slow storage or in the user's function clears up when it can.
                self._has_finished(_STOP_SECONDS)
            raise
        if self._failure is not None:
            raise self._failure
        return [self._entries[number] for number in range(count)]

    def _start(self) -> None:
        self._running = 1  # this thread counts, so that no quick worker is taken for the last
        try:
            self._start_workers(self._cores)
        finally:
            self._leave()

    def _has_finished(self, within_seconds: float) -> bool:
        return self._finished or self._unfinished.acquire(timeout=within_seconds)

    def _supervise(self, report: Callable[[int], None]) -> None:
        while True:
            wall, cpu = time.perf_counter(), time.process_time()
            if self._has_finished(_POLL_SECONDS):
                return
            if self._workers < self._most_workers:
                seconds = time.perf_counter() - wall
                self._add_workers((time.process_time() - cpu) / seconds, self._queueing() / seconds)
            report(self._done)

    def _queueing(self) -> float:
        """Returns the seconds that workers have waited for a core since the last call."""
        total = 0.0
        for thread, before in self._queued.copy().items():
            self._queued[thread] = seconds_queued(thread) or before
            total += self._queued[thread] - before
        return total

    def _add_workers(self, computing: float, queueing: float) -> None:
        """Starts further workers if the present ones wait for storage.

        The arguments are the mean numbers of workers that had a core, and that waited for one.
        """
        busy = computing / self._cores
        if busy >= _BUSY or CORES.taken >= self._cores:
            return
        in_storage = self._running - self._held_up - max(computing + queueing, CORES.taken)
        if in_storage > queueing:
            uninterrupted(self._start_workers, round(self._workers / max(busy, 1 / 8)))

    def _start_workers(self, total: int) -> None:
        before, self._workers = self._workers, min(total, self._most_workers)
        for _ in range(before, self._workers):
            with self._changed:
                if not self._running:
                    return
                self._running += 1
            try:
                thread = threading.Thread(target=self._work, name="fasttfr", daemon=True)
                thread.start()
            except RuntimeError:
                self._leave()
                raise
            self._queued[thread.native_id or 0] = 0.0

    def _fail(self, error: BaseException) -> None:
        with self._changed:
            if self._failure is None:
                self._failure = error
            for shard in self._open:
                shard.packer.cancel()
            self._changed.notify_all()

    def _leave(self) -> None:
        with self._changed:
            self._running -= 1
            if self._running:
                return
        for shard in self._open:
            shard.discard()
        self._finished = True
        self._unfinished.release()

    def _work(self) -> None:
        try:
            run = Run()
            while (shard := self._next_shard()) is not None:
                while (claim := self._claim(shard)) is not None:
                    run = self._commit(shard, self._pack(shard, run, *claim), *claim)
                    # Workers move between the last shards, so that all end together. Otherwise
                    # they would crowd into the very last one, whose writes cannot overlap.
                    if len(self._waiting) < self._workers and shard.rotates(self._record_size):
                        break
                with self._changed:
                    shard.workers -= 1
        except _Stopped:
            pass
        except BaseException as error:
            self._fail(error)
        finally:
            self._leave()

    def _wait_for(self, condition: Callable[[], object]) -> None:
        """Waits until the condition holds, or raises if the job has failed. Hold the lock."""
        self._held_up += 1
        self._changed.wait_for(lambda: self._failure is not None or condition())
        self._held_up -= 1
        if self._failure is not None:
            raise _Stopped

    def _next_shard(self) -> _Shard | None:
        with self._changed:
            self._wait_for(lambda: self._waiting or not self._opening)
            if not self._waiting:
                unclaimed = [shard for shard in self._open if shard.claimed < shard.size]
                if not unclaimed:
                    return None
                shard = max(unclaimed, key=_Shard.need)
                shard.workers += 1
                return shard
            number, make_task = self._waiting.popleft()
            self._opening += 1
        shard = _Shard(number, make_task(), self._budget, self._deflate_threads)
        with self._changed:
            self._open.append(shard)
            self._opening -= 1
            self._changed.notify_all()
        if not shard.size:
            self._publish(shard)
        return shard

    def _claim(self, shard: _Shard) -> tuple[int, int] | None:
        with self._changed:
            if self._failure is not None:
                raise _Stopped
            start = shard.claimed
            # Near the end, leave something for the workers that are about to be idle.
            share = shard.size if self._waiting else -(-(shard.size - start) // (2 * self._workers))
            length = max(min(shard.run_length(self._record_size), share), shard.packer.least_run)
            shard.claimed = min(shard.size, start + length)
            return (start, shard.claimed) if start < shard.size else None

    def _pack(self, shard: _Shard, run: Run, start: int, stop: int) -> Run:
        shard.packer.begin_run(run, start, stop)
        at = start
        while at < stop:
            if self._failure is not None:
                raise _Stopped
            if len(run) >= _BUFFER_LIMIT:
                with self._changed:
                    self._wait_for(lambda: shard.committed == start)
            if shard.committed != start:
                at = shard.packer.pack(run, at, stop, None, _BUFFER_LIMIT)
                continue
            if len(run) >= _WRITE_SIZE:
                shard.file.write_run(run)
            try:
                at = shard.packer.pack(run, at, stop, shard.file.direct, _WRITE_SIZE)
            except OSError as error:
                if error.errno and not error.filename:  # only a native write names no file
                    raise shard.file.explain(error) from None
                raise
        return run

    def _commit(self, shard: _Shard, run: Run, start: int, stop: int) -> Run:
        """Writes the run, or parks it for whoever writes the one before. Returns an empty one."""
        with self._changed:
            if self._done < _ITEMS_MEASURED:
                self._measured += int(shard.packer.record_sizes[start:stop].sum())
                self._record_size = self._measured / (self._done + stop - start)
            self._done += stop - start
            if shard.committed != start:
                self._wait_for(
                    lambda: shard.committed == start or len(shard.parked) < shard.workers
                )
                if shard.committed != start:
                    shard.parked[start] = (stop, run)
                    return self._spare.pop() if self._spare else Run()
        while True:
            shard.file.write_run(run)
            with self._changed:
                shard.committed = stop
                following = shard.parked.pop(stop, None)
                if shard.workers > 1:
                    self._changed.notify_all()
                if following is None:
                    break
                self._spare.append(run)
            stop, run = following
        if stop == shard.size:
            self._publish(shard)
        return run

    def _publish(self, shard: _Shard) -> None:
        if self._failure is not None:
            raise _Stopped
        self._entries[shard.number] = shard.publish()
        with self._changed:
            self._open.remove(shard)
