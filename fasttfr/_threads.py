"""How many threads to use, and ordered work on them."""

from __future__ import annotations

import atexit
import math
import os
import sys
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from ._options import checked_int
from ._system import after_fork, descriptor_limit, result_of

if TYPE_CHECKING:
    from concurrent.futures import Future

T = TypeVar("T")
R = TypeVar("R")

_SPARE_DESCRIPTORS = 32
_DESCRIPTORS_PER_WORKER = 5  # an image, and two shards that each hold the source folder
_LAST_SECONDS = 1.0  # how long an exiting process waits for work, whose server may hang


def _words(path: str) -> list[str]:
    try:
        with open(path) as file:
            return file.read().split()
    except OSError:
        return []


def cpu_quota(root: str = "/sys/fs/cgroup", membership: str = "/proc/self/cgroup") -> float:
    """The tightest CPU quota of this process's cgroup and its parents, in CPUs."""
    groups = {""}
    for line in _words(membership):
        parts = line.partition(":/")[2].split("/")
        groups.update("/".join(parts[: depth + 1]) for depth in range(len(parts)))
    quotas = [math.inf]
    for group in groups:
        limit = _words(f"{root}/{group}/cpu.max") or (
            _words(f"{root}/cpu/{group}/cpu.cfs_quota_us")
            + _words(f"{root}/cpu/{group}/cpu.cfs_period_us")
        )
        if len(limit) == 2 and limit[0].isdigit():
            quotas.append(int(limit[0]) / int(limit[1]))
    return min(quotas)


def usable_cpus() -> int:
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(1, math.ceil(min(count or 1, cpu_quota())))


def seconds_queued(thread_id: int) -> float | None:
    """Gives a thread's total wait for a core, or None once it has ended, and outside Linux."""
    words = _words(f"/proc/self/task/{thread_id}/schedstat")
    return int(words[1]) / 1e9 if len(words) > 1 else None


class CoreSlots:
    """Lets as many threads into a `with` block as there are cores.

    It is for computing that takes much memory, which more threads would not finish sooner.
    """

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._freed = threading.Condition(threading.Lock())
        self._inside: set[int] = set()
        self._slots = 0

    @property
    def taken(self) -> int:
        return len(self._inside)

    def __enter__(self) -> None:
        if threading.current_thread() is threading.main_thread():
            return  # Ctrl-C could come at a point where its slot would never be freed
        with self._freed:
            self._slots = self._slots or usable_cpus()
            self._freed.wait_for(lambda: self.taken < self._slots)
            self._inside.add(threading.get_ident())

    def __exit__(self, *error: object) -> None:
        with self._freed:
            self._inside.discard(threading.get_ident())
            self._freed.notify()

    def count_cores(self) -> None:
        """Follows a change in the process's affinity or quota."""
        self._slots = usable_cpus()


CORES = CoreSlots()
after_fork(CORES.reset)


def worker_count(workers: int | None) -> int:
    """Gives `workers` or the usable CPUs, but no more than there are file descriptors for."""
    wanted = usable_cpus() if workers is None else checked_int("workers", workers)
    affordable = (descriptor_limit() - _SPARE_DESCRIPTORS) // _DESCRIPTORS_PER_WORKER
    return max(1, min(wanted, affordable))


class Pool:
    """A ThreadPoolExecutor whose hanging threads do not keep the interpreter from exiting.

    One thread at a time submits work.
    """

    def __init__(self, workers: int) -> None:
        from queue import SimpleQueue

        self._workers, self._idle = workers, threading.Semaphore(0)
        self._work: SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None] = SimpleQueue()
        self._threads: list[threading.Thread] = []
        self._is_closed = False

    def submit(self, function: Callable[[], R]) -> Future[R]:
        from concurrent.futures import Future

        if self._is_closed:
            raise RuntimeError("cannot start work once the interpreter is exiting")
        future: Future[R] = Future()
        self._work.put((future, function))
        if not self._idle.acquire(blocking=False) and len(self._threads) < self._workers:
            thread = threading.Thread(target=self._serve, name="fasttfr", daemon=True)
            _pools.add(self)
            thread.start()
            self._threads.append(thread)
        return future

    def _serve(self) -> None:
        while (work := self._work.get()) is not None:
            self._do(*work)
            del work  # an idle thread must not keep a result alive
            self._idle.release()
        self._work.put(None)

    def _do(self, future: Future[R], function: Callable[[], R]) -> None:
        if self._is_closed:
            future.cancel()
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(function())
            except BaseException as error:
                future.set_exception(error)

    def close(self, seconds: float | None) -> None:
        """Drops the work that has not begun, and waits up to `seconds` for the rest."""
        self._is_closed = True
        self._work.put(None)
        deadline = time.monotonic() + (seconds or 0)
        for thread in () if sys.is_finalizing() else self._threads:
            if thread is not threading.current_thread():
                thread.join(None if seconds is None else max(0, deadline - time.monotonic()))


_pools: weakref.WeakSet[Pool] = weakref.WeakSet()


@atexit.register
def _close_pools() -> None:
    deadline = time.monotonic() + _LAST_SECONDS
    for pool in list(_pools):
        pool.close(max(0, deadline - time.monotonic()))


def clear_up(action: Callable[[], object]) -> None:
    """Runs an action that cleans up after a failure.

    After Ctrl-C it gets only a moment, and its errors are ignored.
    """
    if isinstance(sys.exc_info()[1], Exception | GeneratorExit | None):
        action()
        return
    pool = Pool(1)
    with suppress(Exception):
        pool.submit(action).result(_LAST_SECONDS)
    pool.close(0)


def map_ahead(
    function: Callable[[T], R], items: Iterable[T], workers: int, ahead: int
) -> Generator[R, None, None]:
    """Yields results in order, with at most `ahead` under way. Closing it stops the threads.

    If `items` fails, the results before the failure come first.
    """
    pool = Pool(workers)
    pending: deque[Future[R]] = deque()
    source = iter(items)
    failure, interrupted = None, False
    try:
        while True:
            try:
                pending.append(pool.submit(partial(function, next(source))))
            except StopIteration:
                break
            except Exception as error:
                failure = error
                break
            if len(pending) >= ahead:
                yield result_of(pending.popleft())
        while pending:
            yield result_of(pending.popleft())
        if failure is not None:
            raise failure
    except BaseException as error:
        interrupted = not isinstance(error, Exception | GeneratorExit)  # then do not wait
        raise
    finally:
        pool.close(0 if interrupted else None)


def map_all(function: Callable[[T], R], items: Sequence[T], workers: int) -> list[R]:
    if workers == 1 or len(items) < 2:
        return [function(item) for item in items]
    return list(map_ahead(function, items, workers, 16 * workers))
