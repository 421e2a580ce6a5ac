"""Runs many downloads on an event loop, a limited number at once."""

from __future__ import annotations

import asyncio
import threading
from collections import deque
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from typing import Any, TypeVar

T = TypeVar("T")

_Entry = tuple[Future[Any], Callable[[], Awaitable[Any]]]


class DownloadQueue:
    """Any thread may submit. Up to `width` tasks each take one download after another.

    A task for each download behind a semaphore would cost more of the loop's time, and
    leave each connection idle for a turn of the loop between its requests.
    """

    def __init__(self, loop: asyncio.AbstractEventLoop, width: int) -> None:
        self._loop, self._spare_tasks, self._lock = loop, width, threading.Lock()
        self._waiting: deque[_Entry] = deque()
        self._running: dict[Future[Any], asyncio.Task[Any] | None] = {}  # used only on the loop

    def submit(self, download: Callable[[], Awaitable[T]]) -> Future[T]:
        """Cancelling the future also ends a download that is under way."""
        future: Future[T] = Future()
        future.add_done_callback(self._on_done)
        with self._lock:
            self._waiting.append((future, download))
            if self._spare_tasks:
                self._spare_tasks -= 1
                self._start_task()
        return future

    def _start_task(self) -> None:
        asyncio.run_coroutine_threadsafe(self._serve(), self._loop)

    def _on_done(self, future: Future[Any]) -> None:
        if future.cancelled():
            self._loop.call_soon_threadsafe(self._interrupt, future)

    def _interrupt(self, future: Future[Any]) -> None:
        if task := self._running.get(future):
            task.cancel()

    def _next_entry(self) -> _Entry | None:
        """Returns None if nothing waits, and the calling task must then end."""
        with self._lock:
            if self._waiting:
                return self._waiting.popleft()
            self._spare_tasks += 1
            return None

    async def _serve(self) -> None:
        while entry := self._next_entry():
            future, download = entry
            if future.cancelled():
                continue
            self._running[future] = asyncio.current_task()
            try:
                result = await download()
            except asyncio.CancelledError:
                future.cancel()
                self._start_task()  # It takes this one's place.
                raise
            except Exception as error:
                if future.set_running_or_notify_cancel():
                    future.set_exception(error)
            else:
                if future.set_running_or_notify_cancel():
                    future.set_result(result)
            finally:
                del self._running[future]
