"""Plans the shards of rewrite and write_table, whose records wait in a pool."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from itertools import chain
from typing import Any

from .._dataset.conflicts import check_appendable
from .._dataset.cut import Cut, Integers
from .._dataset.folder import OutputFolder
from .._dataset.manifest import RELEASE, Manifest
from .._dataset.options import JobOptions, ShardOptions, check_groups_are_cut
from .._dataset.plan import Plan, Rows, SplitPlan, appended, as_array, laid_out
from .._dataset.schema import Schema
from .._dataset.source import digest
from .._dataset.split import META_FOLDER
from .._dataset.upgrade import cut_by_position
from .._native import Strings
from .._options import warn
from .._records.appending import appended_schema
from .._storage.location import PathLike, locate
from .._storage.spool import Spool
from .copied_records import CopiedRecords
from .option_table import Options, built, checked, stored
from .pool import RecordPool
from .record_cut import GroupBy, sides_of, stored_records

Splits = Mapping[str, tuple[Rows, Schema]]


@contextmanager
def new_pool(output: ShardOptions, run: JobOptions) -> Iterator[RecordPool]:
    """A failure leaves no empty folder behind."""
    absent = [each for each in (output.folder / META_FOLDER, output.folder) if not each.exists()]
    try:
        with closing(Spool(run.spool_folder(output.folder), run.executor is not None)) as spool:
            pool = RecordPool(spool)
            with closing(pool.volumes):
                yield pool
    except Exception:
        for each in absent if run.part is None else ():
            with suppress(OSError):
                each.remove_empty_folder()
        raise


def record_job(
    writer: str, table: Options, out: PathLike, arguments: Mapping[str, Any]
) -> tuple[Manifest, ShardOptions, JobOptions]:
    """Checks a call's options. The manifest has what those of all its splits share."""
    values = checked(table, arguments)
    check_groups_are_cut(values["group_by"], values["split"])
    output = built(ShardOptions, values, locate(out, values["storage_options"]))
    if isinstance(values["split"], dict) and len(values["split"]) > 1:
        output.check_several_splits()
    job = Manifest(
        "",
        output.template,
        single_file=output.file_name is not None,
        compression=output.compression,
        options={"writer": writer} | stored(table, values | output.settled()),
    )
    return job, output, built(JobOptions, values)


def inputs_digest(marks: object) -> str:
    """`marks` tell a call's records from any others."""
    return digest([json.dumps(marks).encode()])


def _sum_of_hashes(runs: Iterable[int]) -> str:
    """Names a set of records in any order, from the sums that `_summed` gives."""
    return f"{sum(runs) % 2**64:016x}"


def _summed(records: Strings) -> int:
    return int(records.content_hashes().sum())


class RecordPlanner:
    """Shards are staged, so the folder may hold the pool's files. The splits share `job`."""

    def __init__(
        self,
        pool: RecordPool,
        job: Manifest,
        folder: OutputFolder,
        output: ShardOptions,
        run: JobOptions,
    ) -> None:
        self._records, self._job = CopiedRecords(pool, output, run), job
        self._folder, self._output, self._run = folder, output, run
        fractions = job.options["split"]
        self._cut = Cut(fractions) if isinstance(fractions, dict) else None

    def plan(self, splits: Splits, is_named: bool, group_by: GroupBy) -> Plan:
        """Fractions cut the one entry of `splits`. `is_named` says that the call names them."""
        names = list(self._cut.fractions if self._cut else splits)
        finished = {name: each for name in names if (each := self._folder.finished(name))}
        if self._run.append and finished:
            plans = self._appended(*next(iter(splits.values())), names, finished, group_by)
            return Plan(self._records, plans, stages=True, builds_on_stored=True)
        if self._cut is not None:
            ((rows, schema),) = splits.values()
            if any(map(self._earlier, names)):
                parts = cut_by_position(len(rows), self._cut.fractions, self._output.seed)
            else:
                sides = self._sides(self._cut, rows, schema, group_by, appends=False)
                holds = any(self._folder.holding_sides(self._job.options).values())
                self._cut.check_none_is_empty(sides, "record", group_by is not None, holds)
                parts = self._cut.parts(sides)
            splits = {name: (as_array(rows)[part], schema) for name, part in parts.items()}
        plans = [self._new_split(name, rows, schema) for name, (rows, schema) in splits.items()]
        removed = self._folder.replaced_division(
            names, self._job.options, is_named, lambda stem, each: each.inputs == self._job.inputs
        )
        return Plan(self._records, plans, removed, stages=True)

    def _earlier(self, name: str) -> Manifest | None:
        """The split, if an earlier release finished it with these options and it has to stay."""
        older = None if self._run.overwrite else self._folder.finished(name)
        if older is None or older.release >= RELEASE:
            return None
        return older if self._job.options.items() <= older.options.items() else None

    def _sides(
        self, cut: Cut, rows: Rows, schema: Schema, group_by: GroupBy, appends: bool
    ) -> Integers:
        holding, seed = self._folder.holding_sides(self._job.options), self._output.seed
        return sides_of(cut, self._records, rows, schema, group_by, seed, holding, appends)

    def _job_of(self, name: str, schema: Schema) -> Manifest:
        options = schema.layout.options() | self._job.options
        return replace(self._job, split=name, schema=schema, options=options)

    def _identify(self, plan: SplitPlan, *more: bytes) -> None:
        """Sets the job's digest. That of a cut includes its rows, which stored splits affect."""
        rows = as_array(plan.rows).data if self._cut else b""
        plan.job.digest = digest([plan.job.to_bytes(), rows, *more])

    def _new_split(self, name: str, rows: Rows, schema: Schema) -> SplitPlan:
        if not len(rows):
            warn(f"split {name!r} gets no record")
        job = self._job_of(name, schema)
        plan = laid_out(self._records, self._folder.split(name), job, rows, self._output)
        self._identify(plan)
        if older := self._earlier(name):
            job.release = older.release
            job.digest = older.digest if older.inputs == job.inputs else job.digest
        return plan

    def _is_stored(self, table: str, count: int, stored: Mapping[str, Manifest]) -> bool:
        """A manifest lists the digests of appended tables. That of the first is computed."""
        if any(table in (each.merged or ()) for each in stored.values()):
            return True
        firsts = {name: (each.totals or [each.shard_count])[0] for name, each in stored.items()}
        if count != sum(e.records for n, first in firsts.items() for e in stored[n].shards[:first]):
            return False
        runs = (
            stored_records(self._folder.split(n), stored[n], first) for n, first in firsts.items()
        )
        return table == _sum_of_hashes(map(_summed, chain.from_iterable(runs)))

    def _appended(
        self,
        rows: Rows,
        schema: Schema,
        names: list[str],
        stored: Mapping[str, Manifest],
        group_by: GroupBy,
    ) -> list[SplitPlan]:
        folder, records, jobs = self._folder, self._records, {}
        for name, older in stored.items():
            jobs[name] = self._job_of(name, schema)
            check_appendable(folder.split(name), jobs[name], older)
            jobs[name].schema = (
                appended_schema(folder.split(name), older, schema) if len(rows) else older.schema
            )
        table = _sum_of_hashes(records.each_run(rows, _summed, records.workers))
        rows = range(0) if self._is_stored(table, len(rows), stored) else rows
        parts: Mapping[str, Rows] = dict.fromkeys(names, rows)
        if self._cut is not None and len(rows):
            sides = self._sides(self._cut, rows, schema, group_by, appends=True)
            parts = {name: as_array(rows)[part] for name, part in self._cut.parts(sides).items()}
        plans = []
        for name, own in parts.items():
            if name not in stored:
                plans.append(self._new_split(name, own, schema))
                plans[-1].job.totals, plans[-1].job.merged = [0, plans[-1].job.shard_count], [table]
                continue
            older, job = stored[name], jobs[name]
            plans.append(appended(records, folder.split(name), job, own, self._output, older))
            job.merged = [*(older.merged or ()), table]
            self._identify(plans[-1], older.digest.encode(), str(self._job.inputs).encode())
            job.digest = job.digest if len(own) else older.digest
        return plans
