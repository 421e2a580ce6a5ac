"""Adds the records of source files to a pool: where they lie if it can, and else by the spool."""

from __future__ import annotations

import threading
from array import array
from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from .._catalog.shards import Shard
from .._dataset.index import FRAMING
from .._dataset.plan import Rows
from .._dataset.shard_source import digest
from .._native import crc32c
from .._records.amending import amended
from .._records.record import records_of
from .._records.scan import (
    ANY_RECORD_SIZE,
    check_unchanged,
    compression_in,
    record_offsets,
    scanning,
)
from .._records.writer import Writer
from .._storage.local import LocalPath
from .._storage.location import Location
from .._threads import map_ahead
from .editing import Editor
from .pool import RecordPool, Span, chained


def identity_of(shard: Shard) -> str | None:
    """Returns a digest of a file's records that is the same on every machine, if it has one."""
    if shard.entry is not None:
        facts: object = shard.entry.records, shard.entry.size, shard.entry.crc32c
    elif isinstance(shard.source, Location):
        facts = shard.source.name, *shard.source.version()[:2]
    else:
        return None
    return digest([ascii(facts).encode()])[:16]


class _Gathered(NamedTuple):
    span: Span
    mark: object  # changes with the records that are kept
    kept: NDArray[np.int64] | None = None  # if not all are


class Gatherer:
    """Fills a pool from files. `marks` tell the gathered records from any others."""

    def __init__(self, pool: RecordPool, workers: int) -> None:
        self._pool, self._workers = pool, workers
        self._stopped = threading.Event()
        self.marks: list[object] = []

    def _in_place(self, shard: Shard) -> _Gathered | None:
        file = shard.source
        if (
            not isinstance(file, LocalPath)
            or not shard.following(lambda each: each.size())
            or compression_in(file)
        ):
            return None
        volume = self._pool.volumes.add(file)
        check_unchanged(shard, self._pool.volumes[volume].version)
        return _Gathered(Span(volume, record_offsets(shard)), identity_of(shard))

    def _spooled(self, shard: Shard) -> _Gathered:
        with scanning(shard, limit=ANY_RECORD_SIZE) as scanner:

            def pieces() -> Iterator[bytes]:
                while not self._stopped.is_set() and (frames := scanner.frames()):
                    yield frames

            span = self._pool.spooled(pieces())
        return _Gathered(span, (scanner.index, scanner.offset, scanner.crc))

    def _edited(self, shard: Shard, editor: Editor | None) -> _Gathered:
        records, changes = records_of(scanning(shard, limit=ANY_RECORD_SIZE)), shard.is_amended
        if editor and not changes and editor.keeps_bytes and (found := self._in_place(shard)):
            wanted = np.fromiter((editor.edited(each) is not None for each in records), np.bool_)
            return _Gathered(
                found.span, (found.mark, digest([wanted.data])), np.flatnonzero(wanted)
            )
        volume, file = self._pool.spool_file()
        start, sizes, crc = file.size, array("q"), 0
        with Writer(cast(Any, file)) as writer:
            for record in amended(records, [shard]) if changes else records:
                if (payload := editor.edited(record) if editor else record.payload) is not None:
                    writer.write(payload)
                    sizes.append(len(payload) + FRAMING)
                    crc = crc32c(payload, crc)
                if self._stopped.is_set():
                    break
        return _Gathered(Span.of_sizes(volume, start, [sizes]), (digest([sizes]), crc))

    def gather(self, shards: Sequence[Shard], editor: Editor | None) -> Rows:
        """Adds the files' records and returns their rows. An editor runs in order, on this
        thread."""

        def find(shard: Shard) -> _Gathered:
            if editor or shard.is_amended:
                return self._edited(shard, editor)
            return self._in_place(shard) or self._spooled(shard)

        workers, rows = self._workers, list[Rows]()
        results = (
            (find(t) for t in shards) if editor else map_ahead(find, shards, workers, 2 * workers)
        )
        with closing(results):
            try:
                for span, mark, kept in results:
                    numbers = self._pool.add(span)
                    rows.append(numbers if kept is None else kept + numbers.start)
                    self.marks.append(mark)
            except BaseException:
                self._stopped.set()
                raise
        return chained(rows)
