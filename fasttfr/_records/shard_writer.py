"""Writes rows into a folder of shards with a manifest."""

from __future__ import annotations

import errno
import os
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from .._dataset.appending import check_appendable, check_specs_fit
from .._dataset.commit import finish_commit
from .._dataset.manifest import Commit, Manifest, ShardEntry
from .._dataset.naming import names_one_file, split_name, with_compression
from .._dataset.options import check_one_mode
from .._dataset.schema import Schema, Specs
from .._dataset.shard_file import ShardFile
from .._dataset.split import Split
from .._dataset.transaction import Ending, SplitTransaction, commit_together
from .._native import walk_frames
from .._options import byte_size, checked_int, flag, optional_flag
from .._storage.compression import compression_of
from .._storage.location import PathLike, StorageOptions, locate
from .._threads import usable_cpus
from .merging import merged_specs
from .schema import SchemaLike, checked_schema, usages_of
from .writer import NO_RENAMING, BaseWriter, deflate_threads

_TEMPLATE = "{split}-{index}.tfrecord"


class ShardWriter(BaseWriter):
    """Write records into numbered shards in a folder, with the methods of :class:`Writer`.

    Each shard appears when it is full, and the manifest on :meth:`close`. With
    ``overwrite=True``, the shards are staged instead, and the older split stays whole until
    ``close`` replaces it. So are those of an append to a finished split.

    Args:
        out: A folder or URL, created if need be.
        schema: Specs that values must fit. The manifest adds those of the other keys.
        split: The name of this set within ``out``.
        shard_size: A shard ends with the record that brings it to this size, uncompressed.
        records_per_shard: End shards at this many records instead.
        compression: ``"gzip"``, ``"zlib"`` or ``None``.
        overwrite: Replace this split if ``out`` has it already.
        fsync: Make the dataset survive a power cut once ``close`` has returned. By default
            only if it replaces stored data.
        storage_options: Passed to fsspec for a URL.
        append: Keep the shards that the split has, also if its writer never finished it, and
            add to them. :attr:`existing` is the number of their records.

    Example::

        with fasttfr.ShardWriter("rows", records_per_shard=1000) as writer:
            writer.write_batch({"id": np.arange(2500)})
    """

    __module__ = "fasttfr"

    def __init__(
        self,
        out: PathLike,
        schema: SchemaLike = None,
        *,
        split: str = "train",
        shard_size: int | str = "150MB",
        records_per_shard: int | None = None,
        compression: str | None = None,
        overwrite: bool = False,
        fsync: bool | None = None,
        storage_options: StorageOptions = None,
        append: bool = False,
    ) -> None:
        schema, folder = checked_schema(schema), locate(out, storage_options)
        if names_one_file(folder.name):
            raise ValueError(f"out must be a folder, got {str(folder)!r}; Writer writes one file")
        self._shard_size = byte_size("shard_size", shard_size)
        self._per_shard = None
        if records_per_shard is not None:
            self._per_shard = checked_int("records_per_shard", records_per_shard)
        compression = compression_of(compression)
        job = Manifest(
            split_name(split),
            with_compression(_TEMPLATE, compression),
            compression=compression,
            options={"shard_size": self._shard_size, "records_per_shard": self._per_shard},
            digest=os.urandom(16).hex(),
        )
        overwrite, fsync = flag("overwrite", overwrite), optional_flag("fsync", fsync)
        check_one_mode(flag("append", append), overwrite)
        own = Split(folder, split)
        self._entries: list[ShardEntry] = []
        self._stored: Manifest | None = None  # the finished split that this writer extends
        if append:
            job = self._continuing(own, job, fsync)
        if self._stored is not None and self._stored.schema.specs is not None:
            check_specs_fit(own, self._stored, schema or {}, is_whole=False)
            schema = self._stored.schema.specs | (schema or {})
        self._first = len(self._entries)  # of this writer's own shards
        base = list(self._entries) if self._stored else None
        self._transaction = SplitTransaction(own, job, overwrite=overwrite, fsync=fsync, base=base)
        self._shard: ShardFile | None = None
        self._sizes: list[NDArray[np.int64]] = []
        self._records, self._is_kept = 0, False
        try:
            self._transaction.claim()
            if self._stored is not None:
                self._transaction.check_kept_are_whole(self._stored)
            elif append:
                self._entries = self._transaction.take_over_shards()
                self._first = len(self._entries)
            self._start(schema)
        except BaseException:
            self._stop()
            self._discard()
            raise

    def _continuing(self, split: Split, job: Manifest, fsync: bool | None) -> Manifest:
        """Returns the job of an append. After a crash, that is the job that was cut short."""
        if split.state().commit:
            finish_commit(split, fsync)
        state = split.state()
        if (stored := state.manifest) is None:
            return job
        check_appendable(split, job, stored)
        if not state.finished:
            return stored
        self._stored, self._entries = stored, list(stored.shards)
        return replace(job, kept=len(stored.shards), release=stored.release)

    @property
    def existing(self) -> int:
        """The number of records that an append has found in the split, and keeps.

        Example::

            with fasttfr.ShardWriter("steps", append=True) as writer:
                for step in range(writer.existing, 100):
                    writer.write({"step": step})
        """
        return sum(entry.records for entry in self._entries[: self._first])

    def _emit(self, records: memoryview) -> None:
        if self._stored is not None:
            check_specs_fit(self._transaction.split, self._stored, self._specs() or {}, False)
        sizes = walk_frames(records)[0]
        while len(sizes):
            shard = self._shard or self._next_shard()
            ends = np.cumsum(sizes)
            if self._per_shard is not None:
                fitting = self._per_shard - self._records
            else:
                fitting = 1 + int(ends.searchsorted(self._shard_size - shard.uncompressed_size))
            taken = min(fitting, len(sizes))
            shard.write(records[: ends[taken - 1]])
            self._sizes.append(sizes[:taken].astype(np.min_scalar_type(int(sizes.max()))))
            self._records += taken
            records, sizes = records[ends[taken - 1] :], sizes[taken:]
            if taken == fitting:
                self._end_shard(shard)

    def _next_shard(self) -> ShardFile:
        self._shard = self._transaction.create_shard(len(self._entries), 0, deflate_threads())
        return self._shard

    def _finish_shard(self, shard: ShardFile) -> ShardEntry:
        return shard.finish(np.concatenate([np.zeros(0, np.int64), *self._sizes]))

    def _end_shard(self, shard: ShardFile) -> None:
        entry = self._finish_shard(shard)
        self._transaction.publish(len(self._entries), shard, entry)
        self._entries.append(entry)
        self._shard, self._sizes, self._records = None, [], 0

    def _specs(self) -> Specs | None:
        lists = self._encoder.list_keys()  # a stored schema describes only the context
        schema = {key: spec for key, spec in (self._schema or {}).items() if key not in lists}
        if not self._opaque:
            for key, usage in usages_of(self._encoder.tallies()).items():
                schema.setdefault(key, usage.spec(key, self._encoder.rows))
        return schema if schema or not self._opaque else None

    def _final_specs(self) -> Specs | None:
        """Returns the specs of the whole split. Shards from before a crash are read for theirs."""
        if self._stored is not None and self._stored.records:
            return self._stored.schema.specs
        specs, folder = self._specs(), self._transaction.split.folder
        if not self._first or (specs is None and self._encoder.rows):
            return specs
        from .._catalog.shards import Shard
        from .inference import schema_of

        older = [Shard(folder / entry.name) for entry in self._entries[: self._first]]
        found = schema_of(older, True, usable_cpus())
        if found.specs is None or not self._encoder.rows:
            return (
                None if found.specs is None and not specs else (found.specs or {}) | (specs or {})
            )
        return merged_specs({"its shards": found, "the new rows": Schema(specs)}, ["its shards"])

    def _publish(self) -> None:
        """Commits. If the system refuses, the shards are kept, since rows come only once."""
        try:
            self._commit()
        except OSError as error:
            if not isinstance(error, PermissionError) and error.errno not in NO_RENAMING:
                raise
            self._is_kept = True
            problem = f"{error.strerror or error}. What was written stays in {self._kept_places()}"
            raise OSError(error.errno or errno.EACCES, problem, error.filename) from None

    def _commit(self) -> None:
        if self._shard or not self._entries:  # a glob should match an empty split's shard too
            self._end_shard(self._shard or self._next_shard())
        transaction, count = self._transaction, len(self._entries)
        if self._stored is not None and count == self._first:
            return self._discard()
        schema = Schema(self._final_specs())
        manifest = replace(transaction.job, schema=schema, shard_count=count, shards=self._entries)
        own = range(manifest.kept, count)
        commit_together([Ending(transaction, Commit(manifest), own)], usable_cpus())
        return transaction.release()

    def _discard(self) -> None:
        if not self._is_kept:
            if self._shard is not None:
                self._shard.discard()
            self._transaction.abandon(resumable=False)
        self._transaction.release()

    def _kept_places(self) -> str:
        transaction = self._transaction
        folder = transaction.work.path if transaction.staged else transaction.split.folder
        last = self._shard and self._shard.pending.keep()
        return f"{folder} (unfinished)" + (f", {last}" if last else "")

    def _keep(self) -> str | None:
        try:
            if self._shard is not None:
                self._finish_shard(self._shard)
            return self._kept_places()
        finally:
            self._transaction.release()
