"""Spools the pictures of Parquet files, several row groups at a time."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from .._errors import DatasetError
from .._file_names import PARQUET_ENDINGS
from .._options import require_pyarrow
from .._storage.find import Form, Match
from .._storage.location import Location
from .._system import fsdecode
from .._tables.files import HIDDEN, parts_of
from .._tables.parquet import ParquetReader, damaged_parquet, opened_parquet
from .._threads import map_all, usable_cpus
from .options import SourceImages, SourceOptions
from .rows import (
    Origins,
    RowColumns,
    Spooled,
    arrow_columns,
    holds_bytes,
    images_of_rows,
    read_columns,
    spool_column,
)

_BATCH_BYTES = 1 << 20


class _Group(NamedTuple):
    file: int
    number: int
    rows: int
    size: int  # of its pictures, or of their dictionary


def _groups(file: int, metadata: Any, columns: list[str]) -> Iterator[_Group]:
    leaves = {*columns, *(f"{column}.bytes" for column in columns)}
    for number in range(metadata.num_row_groups):
        group = metadata.row_group(number)
        chunks = map(group.column, range(group.num_columns))
        own = (each for each in chunks if each.path_in_schema in leaves)
        yield _Group(
            file, number, group.num_rows, sum(each.total_uncompressed_size for each in own)
        )


def _common_columns(
    files: list[Location], schemas: list[Any], options: SourceOptions
) -> RowColumns:
    of_files = [
        arrow_columns(str(file), each, options) for file, each in zip(files, schemas, strict=True)
    ]
    for file, used in zip(files, of_files, strict=True):
        if used != of_files[0]:
            raise DatasetError(
                f"{file} has other columns or class names than {files[0]}; convert each with its "
                "own call"
            )
    return of_files[0]


def may_hold_pictures(file: Location) -> bool:
    """True also for a file that cannot be looked into."""
    try:
        require_pyarrow("Parquet files")
        with opened_parquet(file) as opened:
            return any(holds_bytes(field.type) for field in opened.schema_arrow)
    except (ImportError, DatasetError):
        return True


def _as_table(source: Location | list[str], match: Match, options: SourceOptions) -> Match:
    """A folder or a glob is searched again, as that of any table is."""
    if match.form is Form.NAMED:
        return match
    try:
        again = options.find(source, PARQUET_ENDINGS, hidden=HIDDEN)
    except FileNotFoundError:
        again = Match(match.form, match.files.take(np.arange(0)))
    if not len(files := again.files.ending_with(PARQUET_ENDINGS)):
        raise FileNotFoundError(
            f"{files.root} has Parquet files only under names that begin with _, such as "
            f"{fsdecode(match.files.names[0])!r}; if they are data, pass a list of them"
        )
    return again._replace(files=files)


def parquet_rows(
    source: Location | list[str], match: Match, options: SourceOptions
) -> SourceImages:
    """A row without a path is named by its number, after its file's stem if there are several."""
    match = _as_table(source, match, options)
    reader = ParquetReader(parts_of(match, options.names_split), options.workers)
    files, footers = [each.location for each in reader.files], [f.footer for f in reader.files]
    marks = map_all(lambda file: file.version().mark, files, options.workers)
    used = _common_columns(files, [each.schema for each in reader.files], options)
    groups = [group for n, each in enumerate(footers) for group in _groups(n, each, used.pictures)]
    spool, volumes, own = options.archives.spool, options.archives.volumes, threading.local()
    spool.check_room(sum(group.size for group in groups))
    stopped = threading.Event()

    def spool_group(group: _Group) -> list[Spooled]:
        if not hasattr(own, "file"):  # the kernel would serialise the writes to one file
            own.file, own.volumes = spool.new_file(), {}
        if group.file not in own.volumes:
            own.volumes[group.file] = volumes.add_spool(own.file, marks[group.file])
        parts: dict[str, list[Spooled]] = {name: [] for name in used.pictures}
        rows = max(1, min(_BATCH_BYTES * group.rows // max(group.size, 1), 1024))
        with opened_parquet(files[group.file], footers[group.file]) as opened:
            for batch in opened.iter_batches(rows, [group.number], list(parts), use_threads=False):
                if stopped.is_set():
                    break
                for name, part in parts.items():
                    part.append(spool_column(batch.column(name), own.file, own.volumes[group.file]))
        spooled = list(map(Spooled.join, parts.values()))
        if len(spooled[0].paths) != group.rows and not stopped.is_set():
            raise damaged_parquet(
                str(files[group.file]), f"row group {group.number} is short of rows"
            )
        return spooled

    try:
        parts = map_all(spool_group, groups, min(options.workers, usable_cpus()))
    finally:
        stopped.set()

    pictures = [Spooled.join([part[n] for part in parts]) for n in range(len(used.pictures))]
    starts = [0, *accumulate(each.num_rows for each in footers)][:-1]
    stems = [fsdecode(name).rpartition(".")[0] + "/" for name in match.files.names]
    origins = Origins(list(map(str, files)), starts, "row", stems if len(files) > 1 else [""])
    columns = read_columns(reader, used.others, len(pictures[0].paths))
    return images_of_rows(pictures, columns, used, origins, options)
