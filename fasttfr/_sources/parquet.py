"""Spools the pictures of Parquet files, several row groups at a time."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from itertools import accumulate
from typing import Any, NamedTuple

from .._errors import DatasetError
from .._options import require_pyarrow
from .._storage.location import Location
from .._storage.search import FileList
from .._storage.volumes import Members
from .._system import fsdecode
from .._tables.frames import damaged_parquet, frame_columns
from .._tables.parquet import opened_parquet
from .._threads import map_all, usable_cpus
from .request import Found, Request
from .rows import Layout, Origins, arrow_layout, found_rows, spool_column

_BATCH_BYTES = 1 << 20


class _Group(NamedTuple):
    file: int
    number: int
    rows: int
    size: int  # of its pictures, or of their dictionary


class _Part(NamedTuple):
    members: list[Members]
    paths: list[str | None]
    others: list[Any]  # batches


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


def parquet_rows(named: FileList, request: Request) -> Found:
    """A row without a path is named by its number, after its file's stem if there are several."""
    require_pyarrow("Parquet files")
    files = [named.location(index) for index in range(len(named.names))]

    def footer(file: Location) -> tuple[int, Any, Any]:
        mark = file.version().mark
        with opened_parquet(file) as opened:
            return mark, opened.metadata, opened.schema_arrow

    marks, footers, schemas = zip(*map_all(footer, files, request.workers), strict=True)
    layout = _common_layout(files, list(schemas), request)
    groups = [group for n, each in enumerate(footers) for group in _groups(n, each, layout.image)]
    spool, volumes, own = request.archives.spool, request.archives.volumes, threading.local()
    spool.check_room(sum(group.size for group in groups))
    stopped = threading.Event()

    def spool_group(group: _Group) -> _Part:
        if not hasattr(own, "file"):  # the kernel would serialise the writes to one file
            own.file, own.volumes = spool.new_file(), {}
        if group.file not in own.volumes:
            own.volumes[group.file] = volumes.add_spool(own.file, marks[group.file])
        part = _Part([], [], [])
        rows = max(1, min(_BATCH_BYTES * group.rows // max(group.size, 1), 1024))
        with opened_parquet(files[group.file], footers[group.file]) as opened:
            columns = [layout.image, *layout.others]
            for batch in opened.iter_batches(rows, [group.number], columns, use_threads=False):
                if stopped.is_set():
                    break
                members, paths = spool_column(
                    batch.column(layout.image), own.file, own.volumes[group.file]
                )
                part.members.append(members)
                part.paths.extend(paths)
                part.others.append(batch.select(layout.others))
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
    cells: dict[str, list[Any]] = {name: [] for name in layout.others}
    for group, part in zip(groups, parts, strict=True):
        stem = fsdecode(named.names[group.file]).rpartition(".")[0] + "/" if len(files) > 1 else ""
        first = len(names) - starts[group.file]
        names += [path or f"{stem}{row}" for row, path in enumerate(part.paths, first)]
        for batch in part.others if layout.others else ():
            for name, column in frame_columns(batch):
                cells[name] += column
    members = [each for part in parts for each in part.members]
    origins = Origins([str(file) for file in files], starts)
    return found_rows(members, names, list(cells.items()), layout, origins, request)
