"""Spools the pictures of Parquet files, several row groups at a time."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from itertools import accumulate
from typing import Any, NamedTuple

from .._errors import DatasetError
from .._storage.location import Location
from .._storage.volumes import Members
from .._tables.files import TableFile
from .._tables.parquet import ParquetReader, damaged_parquet, opened_parquet
from .._threads import map_all, usable_cpus
from .request import Found, Request
from .rows import Layout, Origins, arrow_layout, found_rows, read_columns, spool_column

_BATCH_BYTES = 1 << 20


class _Group(NamedTuple):
    file: int
    number: int
    rows: int
    size: int  # of its pictures, or of their dictionary


class _Part(NamedTuple):
    members: list[Members]
    paths: list[str | None]


def _groups(file: int, metadata: Any, column: str) -> Iterator[_Group]:
    for number in range(metadata.num_row_groups):
        group = metadata.row_group(number)
        chunks = map(group.column, range(group.num_columns))
        own = (each for each in chunks if each.path_in_schema in (column, f"{column}.bytes"))
        yield _Group(
            file, number, group.num_rows, sum(each.total_uncompressed_size for each in own)
        )


def _common_layout(files: list[Location], schemas: list[Any], request: Request) -> Layout:
    layouts = [
        arrow_layout(str(file), each, request) for file, each in zip(files, schemas, strict=True)
    ]
    for file, layout in zip(files, layouts, strict=True):
        if layout != layouts[0]:
            raise DatasetError(
                f"{file} has other columns or class names than {files[0]}; convert each with its "
                "own call"
            )
    return layouts[0]


def parquet_rows(named: list[tuple[str, TableFile]], request: Request) -> Found:
    """Takes each file with its name below the source's root.

    A row without a path is named by its number, after its file's stem if there are several.
    """
    reader = ParquetReader([file for _, file in named], request.workers)
    files, footers = [each.location for each in reader.files], [f.footer for f in reader.files]
    marks = map_all(lambda file: file.version().mark, files, request.workers)
    layout = _common_layout(files, [each.schema for each in reader.files], request)
    groups = [group for n, each in enumerate(footers) for group in _groups(n, each, layout.image)]
    spool, volumes, own = request.archives.spool, request.archives.volumes, threading.local()
    spool.check_room(sum(group.size for group in groups))
    stopped = threading.Event()

    def spool_group(group: _Group) -> _Part:
        if not hasattr(own, "file"):  # the kernel would serialise the writes to one file
            own.file, own.volumes = spool.new_file(), {}
        if group.file not in own.volumes:
            own.volumes[group.file] = volumes.add_spool(own.file, marks[group.file])
        part = _Part([], [])
        rows = max(1, min(_BATCH_BYTES * group.rows // max(group.size, 1), 1024))
        with opened_parquet(files[group.file], footers[group.file]) as opened:
            columns = [layout.image]
            for batch in opened.iter_batches(rows, [group.number], columns, use_threads=False):
                if stopped.is_set():
                    break
                members, paths = spool_column(
                    batch.column(layout.image), own.file, own.volumes[group.file]
                )
                part.members.append(members)
                part.paths.extend(paths)
        if len(part.paths) != group.rows and not stopped.is_set():
            raise damaged_parquet(
                str(files[group.file]), f"row group {group.number} is short of rows"
            )
        return part

    try:
        parts = map_all(spool_group, groups, min(request.workers, usable_cpus()))
    finally:
        stopped.set()

    names: list[str] = []
    starts = [0, *accumulate(each.num_rows for each in footers)][:-1]
    for group, part in zip(groups, parts, strict=True):
        stem = named[group.file][0].rpartition(".")[0] + "/" if len(files) > 1 else ""
        first = len(names) - starts[group.file]
        names += [path or f"{stem}{row}" for row, path in enumerate(part.paths, first)]
    members = [each for part in parts for each in part.members]
    origins = Origins([str(file) for file in files], starts)
    columns = read_columns(reader, layout.others, len(names))
    return found_rows(members, names, columns, layout, origins, request)
