"""Cuts a pool's records into splits and shards, writes those that are missing, and commits."""

from __future__ import annotations

import json
import math
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._annotations.label_map import write_label_map
from .._dataset.classes import class_conflict
from .._dataset.conflicts import warn_of_leftovers
from .._dataset.dispatch import Dispatcher
from .._dataset.job import run_held, shard_slice, sync_if_any_replaces, write_missing
from .._dataset.manifest import Commit, Manifest
from .._dataset.options import JobOptions, ShardOptions
from .._dataset.progress import showing_bytes
from .._dataset.resume import ResumableSplit
from .._dataset.schema import Schema
from .._dataset.source import digest
from .._dataset.split import META_FOLDER, Split, recent_states_in
from .._dataset.store import SplitStore
from .._dataset.task import SkipBudget
from .._dataset.transaction import Neighbours, SplitTransaction
from .._errors import CorruptRecordError, DatasetError
from .._native import permutation
from .._options import warn
from .._records.image_keys import OBJECT_LABEL
from .._storage.spool import Spool
from .copying import RecordShard
from .pool import Members, RecordPool, as_array
from .regrouping import regroup, window_for
from .report import Report


@dataclass(frozen=True)
class Call:
    """`own_options` are those beyond the shards' that a repeated call must share."""

    output: ShardOptions
    run: JobOptions
    own_options: dict[str, Any]
    started: float

    @property
    def options(self) -> dict[str, Any]:
        """As a manifest holds them."""
        return dict(json.loads(json.dumps(self.own_options | self.output.stored())))

    @property
    def dispatcher(self) -> Dispatcher:
        return Dispatcher(self.run, "records", heavy_tasks=True)

    def split(self, name: str) -> Split:
        return Split(self.output.folder, self.output.file_name or name)


@contextmanager
def new_pool(call: Call) -> Iterator[RecordPool]:
    """A failure leaves no empty folder behind."""
    folder = call.output.folder
    absent = [each for each in (folder / META_FOLDER, folder) if not each.exists()]
    try:
        shared = call.run.executor is not None
        with closing(Spool(call.run.spool_folder(folder), shared)) as spool:
            yield RecordPool(spool)
    except Exception:
        for each in absent if call.run.part is None else ():
            with suppress(OSError):
                each.remove_empty_folder()
        raise


def cut(members: Members, fractions: Mapping[str, float], seed: int) -> dict[str, Members]:
    """At random, and each part in the order of the source."""
    ends = np.rint(np.cumsum(list(fractions.values()))[:-1] * len(members)).astype(np.int64)
    # The complement of the seed, or a shuffle would repeat the draws.
    parts = np.split(permutation(len(members), seed ^ (2**64 - 1)), ends)
    numbers = as_array(members)
    return {name: numbers[np.sort(part)] for name, part in zip(fractions, parts, strict=True)}


def _shuffled(members: Members, seed: int, pool_size: int) -> Members:
    order: NDArray[Any] = permutation(len(members), seed)
    order = order.astype(np.uint32) if pool_size < 2**32 else order
    if not isinstance(members, range):
        return members.astype(order.dtype).take(order)
    order += members.start
    return order


class _SplitJob:
    def __init__(
        self, call: Call, pool: RecordPool, job: Manifest, members: Members, schema: Schema
    ) -> None:
        output, run = call.output, call.run
        self.size = pool.size_of(members)
        wanted = output.shards or math.ceil(self.size / output.shard_size)
        count = output.shard_count(wanted, max(len(members), 1))  # so that a glob finds a file
        options = schema.layout.options() | job.options
        self.job = replace(job, schema=schema, options=options, shard_count=count)
        self.job.job = digest([self.job.to_bytes()])
        self._pool, self._shapes = pool, schema.layout.shapes
        self.members = _shuffled(members, output.seed, len(pool)) if output.shuffle else members
        self.window = 0 if isinstance(self.members, range) else window_for(len(members), self.size)
        self.transaction = SplitTransaction(
            call.split(job.split),
            self.job,
            overwrite=run.overwrite,
            fsync=run.fsync,
            always_stages=True,
        )
        self.progress = ResumableSplit(self.transaction, self._source, call.dispatcher)

    def _shard(self, index: int) -> Members:
        return self.members[shard_slice(len(self.members), self.job.shard_count, index)]

    def shard_size(self, index: int) -> int:
        return len(self._shard(index))

    def _source(self, index: int, without: Sequence[int]) -> RecordShard:
        assert not without  # no record is ever skipped
        pool, fingerprint = self._pool, digest([f"{self.job.job} {index}".encode()])
        return RecordShard(
            pool.volumes, pool.extents, self._shard(index), fingerprint, self._shapes, self.window
        )

    def result(self) -> Manifest:
        return replace(self.job, shards=[e for _, e in sorted(self.progress.entries.items())])

    def check_classes(self, neighbours: Neighbours) -> None:
        for state in neighbours.values() if not self.job.single_file else ():
            if state.latest and (conflict := class_conflict([state.latest, self.job])):
                folder = str(self.transaction.split.folder)
                raise DatasetError(
                    f"{folder} has another split, and {conflict}; choose another folder, or "
                    "rewrite both in one call, which numbers their classes alike"
                )


def _regroup_if_worthwhile(call: Call, pool: RecordPool, jobs: list[_SplitJob]) -> None:
    """It takes all the records, so it pays only if this process writes most of the shards."""
    run, size = call.run, sum(each.size for each in jobs)
    window = window_for(sum(len(each.members) for each in jobs), size)
    if (
        not call.output.shuffle
        or run.executor is not None
        or not 0 < 4 * window < len(pool) < 2**32
    ):
        return
    missing = sum(len(each.progress.missing) for each in jobs)
    has_most = 2 * missing > sum(each.job.shard_count for each in jobs)
    if has_most and pool.spool.room() > 3 * size:  # for the copy and the shards, and to spare
        with showing_bytes(run.progress) as pool.spool.on_bytes:
            regroup(pool, [as_array(each.members) for each in jobs], window, run.workers)


def write_splits(
    call: Call,
    pool: RecordPool,
    splits: Mapping[str, tuple[Members, Schema]],
    marks: object,
    merged: list[str] | None = None,
    read_splits: Collection[str] = (),
) -> Report:
    """Shards are staged, and no split changes until all are complete, so `out` may hold the pool's
    files. `marks` tell these records from any others. `read_splits` are the splits in `out` that
    the records come from."""
    output, run = call.output, call.run
    job = Manifest(
        "",
        output.template,
        single_file=output.file_name is not None,
        compression=output.compression,
        options=call.options,
        inputs=digest([json.dumps(marks).encode()]),
        merged=merged,
    )
    jobs = [_SplitJob(call, pool, replace(job, split=n), *each) for n, each in splits.items()]
    stems = [each.transaction.split.stem for each in jobs]
    states = recent_states_in(output.folder, damaged_ok=True)
    others = [(stem, m) for stem, s in states.items() if stem not in stems for m in s.manifests]
    for each in jobs:
        planned = zip(stems, jobs, strict=True)
        each.transaction.check([*others, *((s, j.job) for s, j in planned if j is not each)])
        each.progress.check_records_stay()
    for name in (name for name, (members, _) in splits.items() if not len(members)):
        warn(f"split {name!r} gets no record")
    if isinstance(call.own_options["split"], dict):
        warn_of_leftovers(output.folder, states, stems, read_splits)

    def carry_out() -> None:
        sync_if_any_replaces([each.progress for each in jobs])
        for each in jobs:
            if not each.progress.adopt_finished():
                each.progress.claim(None, each.check_classes, stems)
        _regroup_if_worthwhile(call, pool, jobs)
        sized = [(each.progress, each.shard_size) for each in jobs]
        write_missing(sized, call.dispatcher, SkipBudget(0, 0, True))
        unfinished = [each for each in jobs if not each.progress.finished]
        if all(each.progress.collect() for each in unfinished):
            for each in unfinished:
                each.progress.commit(Commit(each.result()))

    run_held([each.transaction for each in jobs], carry_out, run, final=(CorruptRecordError,))
    resumed = sum(len(each.progress.reused) for each in jobs)
    finished = all(each.progress.finished for each in jobs)
    return concluded(call, [each.result() for each in jobs], resumed, finished)


def concluded(call: Call, manifests: Sequence[Manifest], resumed: int, finished: bool) -> Report:
    """Writes what lies beside finished splits, and sums the call up."""
    for each in manifests if finished else ():
        if (objects := each.schema.object_classes) and OBJECT_LABEL in each.schema.keys:
            write_label_map(SplitStore(call.split(each.split), call.run.fsync), objects.ids_by_name)
            break
    folder, entries = call.output.folder, [entry for each in manifests for entry in each.shards]
    names = (list(own.names) for each in manifests for own in each.schema.class_lists)
    return Report(
        records=sum(entry.records for entry in entries),
        shards=[str(folder / entry.name) for entry in entries],
        splits={each.split: each.records for each in manifests},
        classes=next(filter(None, names), None),
        class_counts={},
        skipped=[],
        converted=0,
        rotated=0,
        unused_rows=0,
        unannotated=0,
        clipped=0,
        dropped=[],
        resumed=resumed,
        bytes=sum(entry.size for entry in entries),
        seconds=time.perf_counter() - call.started,
        finished=finished,
        _out=str(folder),
        _dry_run=False,
        _storage_options=None,
        _of_images=False,
    )
