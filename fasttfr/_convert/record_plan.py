"""Plans the shards of rewrite and write_table, whose records wait in a pool."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from typing import Any

from .._dataset.cut import check_none_is_empty, cut
from .._dataset.folder import OutputFolder
from .._dataset.items import mixed
from .._dataset.manifest import RELEASE, Manifest
from .._dataset.options import JobOptions, ShardOptions
from .._dataset.plan import Plan, Rows, as_array, laid_out
from .._dataset.schema import Schema
from .._dataset.source import digest
from .._dataset.split import META_FOLDER
from .._dataset.upgrade import cut_by_position
from .._options import warn
from .._storage.location import PathLike, locate
from .._storage.spool import Spool
from .copied_records import CopiedRecords
from .option_table import Options, built, checked, stored
from .pool import RecordPool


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


def plan_records(
    pool: RecordPool,
    splits: Mapping[str, tuple[Rows, Schema]],
    job: Manifest,
    folder: OutputFolder,
    output: ShardOptions,
    run: JobOptions,
    is_named: bool,
) -> Plan:
    """If the job's `split` is fractions, they cut the one entry of `splits`.

    Shards are staged, so the folder may hold the pool's files.
    """
    records, fractions = CopiedRecords(pool, output, run), job.options["split"]

    def earlier(name: str) -> Manifest | None:
        """The split, if an earlier release finished it with these options and it has to stay."""
        older = None if run.overwrite else folder.finished(name)
        if older is None or older.release >= RELEASE:
            return None
        return older if job.options.items() <= older.options.items() else None

    if isinstance(fractions, dict):
        ((rows, schema),) = splits.values()
        if any(map(earlier, fractions)):
            parts = cut_by_position(len(rows), fractions, output.seed)
        else:
            parts = cut(mixed(records.hashes(rows), output.seed), fractions)
            check_none_is_empty({name: len(part) for name, part in parts.items()}, "record")
        splits = {name: (as_array(rows)[part], schema) for name, part in parts.items()}
    plans = []
    for name, (rows, schema) in splits.items():
        if not len(rows):
            warn(f"split {name!r} gets no record")
        options = schema.layout.options() | job.options
        own = replace(job, split=name, schema=schema, options=options)
        plans.append(laid_out(records, folder.split(name), own, rows, output))
        own.job = digest([own.to_bytes()])
        if older := earlier(name):
            own.release = older.release
            own.job = older.job if older.inputs == job.inputs else own.job
    removed = folder.replaced_division(
        splits, job.options, is_named, lambda stem, older: older.inputs == job.inputs
    )
    return Plan(records, plans, removed, stages=True)
