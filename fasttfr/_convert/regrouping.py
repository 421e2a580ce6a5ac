"""Shuffles small records with large reads, since a read for each would cost more than all else.

Each chunk of the source is copied to the spool with its records in their new order. Any window of
the new order is then a short span of every chunk. The shards are the same without this step.
"""

from __future__ import annotations

import math
import threading
from collections.abc import Sequence
from contextlib import closing
from copy import copy
from itertools import pairwise
from typing import Any

from numpy.typing import NDArray

from .._native import Run, group_by_chunk
from .._threads import map_ahead, usable_cpus
from .pool import RecordPool, Span
from .record_shard import copier_of, gather

_SMALL_RECORD = 2048
_GOOD_READ = 64 << 10
_LEAST_WINDOW, _MOST_WINDOW = 4 << 20, 32 << 20


def window_for(records: int, size: int) -> int:
    """Returns how many records to read together: a power of two, or 0 for large ones."""
    if not records or size > records * _SMALL_RECORD:
        return 0
    window = min(max(math.isqrt(size * _GOOD_READ), _LEAST_WINDOW), _MOST_WINDOW)
    return 1 << int(math.log2(max(window * records / size, 1)))


def regroup(pool: RecordPool, orders: Sequence[NDArray[Any]], window: int, workers: int) -> None:
    """Copies the records to the spool, in chunks that are sorted by these `orders`.

    The pool keeps only those records, and their numbers are changed in place.
    """
    old, own = copy(pool), threading.local()
    copier = copier_of(pool.volumes)
    pool.forget()

    def spooled(rows: NDArray[Any]) -> Span:
        run = vars(own).setdefault("run", Run())
        volume, file = pool.spool_file()
        start, extents, done = file.size, old.extents(rows), 0
        while done < len(rows):
            done += gather(copier, old.volumes, run, rows[done:], extents[done:])
            file.write_run(run)
        return Span.of_sizes(volume, start, [extents[:, 2]])

    workers = min(workers, usable_cpus())
    for order in orders:
        grouped, starts = group_by_chunk(order, window.bit_length() - 1, len(pool))
        chunks = [grouped[start:stop] for start, stop in pairwise(starts) if start < stop]
        with closing(map_ahead(spooled, chunks, workers, 2 * workers)) as spans:
            for span in spans:
                pool.add(span)
