"""Plans the shards of rewrite and write_table, whose records wait in a pool."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from .._dataset.cut import Cut, Integers
from .._dataset.folder import OutputFolder
from .._dataset.manifest import RELEASE, Manifest
from .._dataset.options import JobOptions, ShardOptions, check_groups_are_cut
from .._dataset.plan import Plan, Rows, SplitPlan, as_array, laid_out
from .._dataset.schema import Schema
from .._dataset.shard_source import digest
from .._dataset.split import META_FOLDER
from .._dataset.upgrade import cut_by_position
from .._messages import warn
from .._storage.location import PathLike, locate
from .._storage.spool import Spool
from .append_plan import AppendPlanner
from .copied_records import CopiedRecords
from .option_table import OptionTable, built, checked, stored
from .pool import RecordPool
from .record_cut import GroupBy, record_sides
from .stored_tables import StoredTables, TablePart

if TYPE_CHECKING:
    from .origins import Origin

Splits = Mapping[str, tuple[Rows, Schema]]


@contextmanager
def new_pool(output: ShardOptions, run: JobOptions) -> Iterator[RecordPool]:
    """Opens a pool and its spool. If the call fails, it removes the empty folders that it made."""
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
    writer: str, table: OptionTable, out: PathLike, arguments: Mapping[str, Any]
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
    """Digests the marks that tell a call's records from any others."""
    return digest([json.dumps(marks).encode()])


class RecordPlanner:
    """Plans splits whose manifests start from `job`, and that may have `origins` by their names.

    `tables` are the files or the frame from which write_table has filled the pool.

    Their shards are staged, since the output folder may hold the very files of the pool.
    """

    def __init__(
        self,
        pool: RecordPool,
        job: Manifest,
        folder: OutputFolder,
        output: ShardOptions,
        run: JobOptions,
        origins: Mapping[str, Origin] | None = None,
        tables: Sequence[TablePart] = (),
    ) -> None:
        self._origins, self._tables = origins or {}, tables
        self._records, self._job = CopiedRecords(pool, output, run), job
        self._folder, self._output, self._run = folder, output, run
        fractions = job.options["split"]
        self._cut = Cut(fractions) if isinstance(fractions, dict) else None

    def plan(self, splits: Splits, is_named: bool, group_by: GroupBy) -> Plan:
        """Plans the `splits`, or those into which fractions cut their one entry.

        `is_named` says that the call has named its splits, and so means no others.
        """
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
        entries = [part.entry() for part in self._tables]
        for plan in plans:  # This follows the digests, so that a renamed file gives the same job.
            plan.job.tables = plan.job.tables or entries
        removed = self._folder.replaced_division(
            names, self._job.options, is_named, self._is_made_from_source
        )
        return Plan(self._records, plans, removed, stages=True)

    def _is_made_from_source(self, stem: str, stored: Manifest) -> bool:
        return self._job.inputs in (stored.inputs, *stored.source_inputs)

    def _earlier(self, name: str) -> Manifest | None:
        """Returns the split if an earlier release finished it with these options, and it stays."""
        older = None if self._run.overwrite else self._folder.finished(name)
        if older is None or older.release >= RELEASE:
            return None
        return older if self._job.options.items() <= older.options.items() else None

    def _sides(
        self, cut: Cut, rows: Rows, schema: Schema, group_by: GroupBy, appends: bool
    ) -> Integers:
        holding, seed = self._folder.holding_sides(self._job.options), self._output.seed
        return record_sides(cut, self._records, rows, schema, group_by, seed, holding, appends)

    def _job_of(self, name: str, schema: Schema) -> Manifest:
        options = schema.layout.options() | self._job.options
        return replace(self._job, split=name, schema=schema, options=options)

    def _digest(self, plan: SplitPlan) -> str:
        """Identifies a split's plan. The stored splits affect a cut, so its rows are included."""
        return digest([plan.job.to_bytes(), as_array(plan.rows).data if self._cut else b""])

    def _new_split(self, name: str, rows: Rows, schema: Schema) -> SplitPlan:
        if not len(rows):
            warn(f"split {name!r} gets no record")
        job = self._job_of(name, schema)
        plan = laid_out(self._records, self._folder.split(name), job, rows, self._output)
        if (origin := self._origins.get(name)) is not None:
            job.source_division = None if self._cut else origin.division
            job.source_inputs, job.source_options = origin.inputs, origin.options
            job.tables = list(origin.tables)
            if origin.items is not None and len(rows):
                shards = (as_array(plan.shard(i)).astype(np.int64) for i in range(job.shard_count))
                lists = (origin.items.take(shard - int(rows[0])) for shard in shards)
                plan = replace(plan, lists=dict(enumerate(lists)))
        job.digest = self._digest(plan)
        if older := self._earlier(name):
            job.release = older.release
            job.digest = older.digest if older.inputs == job.inputs else job.digest
        return plan

    def _appended(
        self,
        rows: Rows,
        schema: Schema,
        names: list[str],
        stored: Mapping[str, Manifest],
        group_by: GroupBy,
    ) -> list[SplitPlan]:
        records = self._records
        # A table without rows need not tell its types.
        schemas = {} if len(rows) else {name: each.schema for name, each in stored.items()}
        jobs = [self._job_of(name, schemas.get(name, schema)) for name in names]
        planner = AppendPlanner(records, jobs, self._folder, self._output)
        tables = StoredTables(records, {self._folder.split(n): each for n, each in stored.items()})
        new = tables.add(self._tables)
        for job in jobs:
            job.tables = tables.listed
        if not new:
            return planner.splits({}, self._digest)
        if len(new) < len(self._tables):
            rows = np.concatenate([as_array(part.rows) for part in new])
        members: Mapping[str, Rows] = dict.fromkeys(names, rows)
        if self._cut is not None:
            sides = self._sides(self._cut, rows, schema, group_by, appends=True)
            members = {name: as_array(rows)[part] for name, part in self._cut.parts(sides).items()}
        inputs = str(self._job.inputs).encode()  # An extended split keeps its own as `inputs`.
        return planner.splits(members, lambda plan: digest([self._digest(plan).encode(), inputs]))
