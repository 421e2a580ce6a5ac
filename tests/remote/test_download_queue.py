"""The queue that limits how many downloads run at once."""

import asyncio
import threading
from functools import partial

import pytest

from fasttfr._storage.download_queue import DownloadQueue

PATIENCE = 60  # only so that a fault cannot hang the suite


@pytest.fixture
def loop():
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    yield loop
    loop.call_soon_threadsafe(loop.stop)
    thread.join()
    loop.close()


def test_no_more_than_its_width_run_at_once(loop):
    queue, gate, running, counts = DownloadQueue(loop, 3), asyncio.Event(), set(), []

    async def download(number):
        running.add(number)
        counts.append(len(running))
        await gate.wait()
        running.remove(number)
        return 12 // number

    futures = [queue.submit(partial(download, number)) for number in range(7)]
    loop.call_soon_threadsafe(loop.call_soon, gate.set)
    assert isinstance(futures[0].exception(PATIENCE), ZeroDivisionError)
    assert [future.result(PATIENCE) for future in futures[1:]] == [12, 6, 4, 3, 2, 2]
    assert max(counts) == 3


def test_a_cancelled_download_ends_and_frees_its_place(loop):
    queue, started, events = DownloadQueue(loop, 1), threading.Event(), []

    async def hang():
        events.append("begun")
        started.set()
        try:
            await asyncio.Event().wait()
        finally:
            events.append("ended")

    running, waiting = queue.submit(hang), queue.submit(hang)
    last = queue.submit(partial(asyncio.sleep, 0, "done"))
    assert started.wait(PATIENCE) and waiting.cancel() and running.cancel()
    assert last.result(PATIENCE) == "done"
    assert events == ["begun", "ended"]
