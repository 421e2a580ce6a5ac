"""Writes the records of one shard, and works out its index."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from .._native import Output, Run, index_lines
from .._storage.local import write_error
from .._storage.location import Bytes, Location, PendingFile
from .manifest import ShardEntry

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer


class ShardFile:
    """A shard that nobody sees until its SplitTransaction publishes it. For one thread at a time.

    `target` is the file that it will be in the end, which errors name.
    """

    def __init__(
        self, pending: PendingFile, target: Location, compression: str | None, threads: int
    ) -> None:
        self.pending, self._target = pending, target
        self._deflater = None
        if compression:
            from .._storage.deflater import Deflater

            self._deflater = Deflater(self._store, compression, threads)
        self._output = Output(pending.descriptor)
        self._compressed_size = 0
        self.index: bytes | None = None  # of a finished, uncompressed shard
        self.items: list[Bytes] | None = None  # the parts of its item list, if it has one
        self.direct = self._output if pending.descriptor >= 0 and not compression else None

    @property
    def uncompressed_size(self) -> int:
        return self._output.size

    def _store(self, compressed: bytes) -> None:
        self._compressed_size += len(compressed)
        self.pending.write(compressed)

    def write(self, records: ReadableBuffer) -> None:
        self._output.count(records)
        (self._deflater or self.pending).write(records)

    def write_run(self, run: Run) -> None:
        if self.direct is None:
            self.write(run.take())
            return
        try:
            run.write_to(self.direct)
        except OSError as error:
            raise self.explain(error) from None
        self.pending.flush()

    def explain(self, error: OSError) -> OSError:
        """Returns the error of a native write to `direct`, with the shard's name."""
        return write_error(error, self._target)

    def finish(self, record_sizes: NDArray[np.int64]) -> ShardEntry:
        """Ends the file and returns its entry. A record size of 0 stands for a skipped item."""
        if self._deflater is None:
            self.index = index_lines(record_sizes, 0)
        else:
            self._deflater.finish()
        self.pending.finish()
        size = self._output.size if self._deflater is None else self._compressed_size
        records = int(np.count_nonzero(record_sizes))
        return ShardEntry(self._target.name, records, size, self._output.crc)

    def discard(self) -> None:
        if self._deflater is not None:
            self._deflater.stop()
        self.pending.discard()
