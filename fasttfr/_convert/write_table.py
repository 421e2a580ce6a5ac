"""write_table: encodes a table into the spool, and writes its records as shards."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

import numpy as np

from .._dataset.folder import OutputFolder, mixes_splits
from .._dataset.items import Hashes
from .._dataset.manifest import Manifest
from .._dataset.progress import showing_bytes
from .._dataset.schema import Schema, Specs
from .._native import crc32c
from .._options import require_pyarrow
from .._records.schema import SchemaLike, example_schema
from .._split_names import check_is_for_train
from .._storage.location import PathLike, StorageOptions, is_path, path_text
from .._threads import map_ahead, usable_cpus
from .option_table import TABLE
from .pool import RecordPool, Span, unframed
from .record_plan import RecordPlanner, inputs_digest, new_pool, record_job
from .report import Report
from .run import run
from .stored_tables import TablePart

if TYPE_CHECKING:
    from .._tables.encoding import BatchStats, TableEncoder
    from .._tables.table import Table, TableReader


def _encoder(
    reader: TableReader, names: list[str] | None, specs: Specs, stored: Manifest | None
) -> TableEncoder:
    """Returns the table's encoder. `stored` is the split to which the rows are appended, if any."""
    from .._tables.encoding import TableEncoder

    if stored is None or stored.schema.table is None or not stored.records:
        return TableEncoder(reader, names, specs)
    from .appended_table import AppendedTable

    appended = AppendedTable(reader, stored.schema.table)
    return TableEncoder(appended, names, appended.text_specs(names) | specs)


def _last_steps(path: str) -> tuple[str, ...]:
    """Returns the names of a file and its folder, or that of a folder alone."""
    steps = PurePath(path.partition("?")[0] if "://" in path else path).parts[-2:]
    return steps if "." in "".join(steps[-1:]) else steps[-1:]


def _fill(
    pool: RecordPool, encoder: TableEncoder, workers: int, has_files: bool
) -> tuple[list[object], list[TablePart]]:
    """Encodes the table into the pool.

    Returns marks that tell its records from any others, and the rows of each file that has any.
    """

    def spooled(rows: Table) -> tuple[str, Span, Hashes, object, BatchStats]:
        records, findings = encoder.encode(rows)
        span, mark = pool.spooled([records]), (len(records), crc32c(records))
        hashes = unframed(records, np.diff(span.offsets)).content_hashes()
        return rows.name, span, hashes, mark, findings

    marks, parts = [], list[TablePart]()
    with closing(map_ahead(spooled, encoder.batches(), workers, 2 * workers)) as results:
        for place, span, hashes, mark, findings in results:
            if added := pool.add(span):
                if not parts or parts[-1].place != place:
                    name = "".join(_last_steps(place)[-1:]) if has_files else None
                    parts.append(TablePart(place, name, added[:0]))
                parts[-1] = parts[-1].extended(hashes)
            encoder.note(findings)
            marks.append(mark)
    return marks, parts


def write_table(
    source: Any,
    out: PathLike,
    *,
    schema: SchemaLike = None,
    columns: str | Sequence[str] | None = None,
    split: str | Mapping[str, float] | None = None,
    shards: int | None = None,
    shard_size: int | str = "150MB",
    shuffle: bool = False,
    seed: int = 0,
    compression: str | None = None,
    name: str | None = None,
    workers: int | None = None,
    overwrite: bool = False,
    fsync: bool | None = None,
    progress: bool | Callable[[int, int], object] | None = None,
    executor: Any = None,
    part: tuple[int, int] | None = None,
    storage_options: StorageOptions = None,
    scratch: PathLike | None = None,
    group_by: str | Callable[[dict[str, Any]], object] | None = None,
    append: bool = False,
) -> Report:
    """Write each row of a table as an Example, into shards.

    Times become int64 microseconds since 1970 UTC, floats become float32, and a struct's fields
    are the features ``a/b``. The manifest keeps each column's Arrow type for :func:`read_table`.
    The arguments that are not listed here are those of :func:`rewrite`.

    Args:
        source: CSV, TSV, JSON rows or Parquet, as a file, a glob, a folder or a list of them; a
            dict of columns; or any object that gives an Arrow stream, such as a data frame.
        out: A folder, or one file if the name ends in ``.tfrecord`` or the like.
        schema: Specs that declare the types of some columns. The others keep their own.
        columns: Write only these, in this order.
        split: This set's name, by default ``"train"``, or fractions that cut it.
        append: Add the rows to those that ``out`` has, but no file or frame that it has already.

    Example::

        print(fasttfr.write_table("labels.csv", "rows"))
    """
    arguments = locals() | {"split": "train" if split is None else split}
    job, output, options = record_job("write_table", TABLE, out, arguments)
    require_pyarrow("tables")
    from .._tables.opening import open_table

    names, specs = job.options["columns"], example_schema(schema) or {}
    used = {*(names or ()), *specs}
    is_list = isinstance(source, list | tuple)
    may_mix = (is_list and split is not None) or mixes_splits(split, output, options)
    reader = open_table(source, used, may_mix=may_mix, storage_options=storage_options)
    paths = filter(is_path, source if is_list else [source]) if split is None else ()
    steps = [step for path in paths for step in _last_steps(path_text(path))]
    if append:
        check_is_for_train(steps)
    folder = OutputFolder(output, options)
    only = split if isinstance(split, str) else "train"
    stored = map(folder.finished, split if isinstance(split, Mapping) else [only]) if append else ()
    encoder = _encoder(reader, names, specs, next(filter(None, stored), None))
    with new_pool(output, options) as pool:
        with showing_bytes(options.progress) as pool.spool.on_bytes:
            workers = min(options.workers, usable_cpus())
            marks, tables = _fill(pool, encoder, workers, is_list or is_path(source))
        job.inputs = inputs_digest(marks)
        older = None if output.file_name else folder.finished("train")
        if older is not None and older.inputs != job.inputs:
            check_is_for_train(steps)
        splits = {only: (range(len(pool)), Schema(encoder.schema(), encoder.types()))}
        plan = RecordPlanner(pool, job, folder, output, options, tables=tables).plan(
            splits, isinstance(split, str), group_by
        )
        return run(plan, folder, options)
