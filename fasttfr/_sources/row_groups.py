"""Reads the row groups of Parquet files once: pictures to the spool, and the rest to memory.

Each group's columns are read in the file's own order, so that a download never goes back.
"""

from __future__ import annotations

import threading
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._storage.local import LocalPath
from .._storage.spool import SpoolFile
from .._tables.parquet import ParquetFile, damaged_parquet, opened_parquet
from .._threads import map_all, usable_cpus
from .options import SourceOptions
from .rows import RowColumns, Spooled, spooled_members

_BATCH_BYTES, _BATCH_ROWS = 1 << 20, 1024
_TASK_BYTES = 16 << 20


class _Group(NamedTuple):
    number: int
    rows: int
    size: int  # of its pictures, or of their dictionary


class _Task(NamedTuple):
    """Row groups that are read through one open file."""

    file: ParquetFile
    groups: list[_Group]


class _Stopped(Exception):
    pass


def _tasks(file: ParquetFile, pictures: list[str]) -> Iterator[_Task]:
    """A remote file is one task, since each that opens it reads ahead."""
    leaves = {*pictures, *(f"{name}.bytes" for name in pictures)}
    groups: list[_Group] = []
    task_size = 0
    for number in range(file.footer.num_row_groups):
        group = file.footer.row_group(number)
        chunks = map(group.column, range(group.num_columns))
        size = sum(each.total_uncompressed_size for each in chunks if each.path_in_schema in leaves)
        if group.num_rows:
            groups.append(_Group(number, group.num_rows, size))
            task_size += size
        if task_size >= _TASK_BYTES and isinstance(file.location, LocalPath):
            yield _Task(file, groups)
            groups, task_size = [], 0
    if groups:
        yield _Task(file, groups)


def _spool_bytes(column: Any, file: SpoolFile) -> tuple[Any, Any]:
    """Writes an Arrow array in one piece. Gives each cell's start, and its size or -1."""
    if str(column.type) not in ("binary", "large_binary"):
        column = column.cast("large_binary")
    kind = np.dtype(np.int32 if str(column.type) == "binary" else np.int64)
    _, offset_bytes, data = column.buffers()
    offsets = np.frombuffer(offset_bytes, kind, len(column) + 1, kind.itemsize * column.offset)
    offsets = offsets.astype(np.int64)
    start = file.write(data[offsets[0] : offsets[-1]] if data else b"")
    sizes = offsets[1:] - offsets[:-1]
    if column.null_count:
        sizes[np.array(column.is_null().to_pylist())] = -1
    return offsets[:-1] + (start - offsets[0]), sizes


class _TaskReader:
    """`pictures` and `others` get a part for each row group, by column."""

    def __init__(
        self, task: _Task, used: RowColumns, spool: SpoolFile, volume: int, stop: threading.Event
    ) -> None:
        self._task, self._spool, self._volume, self._stop = task, spool, volume, stop
        self.pictures: dict[str, list[Spooled]] = {name: [] for name in used.pictures}
        stored = task.file.stored_names
        self.others: dict[str, list[Any]] = {name: [] for name in stored if name in used.others}

    def read(self) -> None:
        file = self._task.file
        with opened_parquet(file.location, file.footer, in_order=True) as opened:
            for group in self._task.groups:
                for name in file.stored_names:
                    if name in self.pictures:
                        self.pictures[name].append(self._pictures(opened, group, name))
                    elif name in self.others:
                        self.others[name] += self._cells(opened, group, name, name).chunks

    def _check_rows(self, group: _Group, rows: int) -> None:
        if rows != group.rows:
            problem = f"row group {group.number} is short of rows"
            raise damaged_parquet(self._task.file.name, problem)

    def _cells(self, opened: Any, group: _Group, name: str, leaf: str) -> Any:
        cells = opened.read_row_group(group.number, [leaf], use_threads=False).column(name)
        self._check_rows(group, len(cells))
        return cells

    def _pictures(self, opened: Any, group: _Group, name: str) -> Spooled:
        kind = self._task.file.schema.field(name).type
        paths: list[str | None] = [None] * group.rows
        if not kind.num_fields:
            return Spooled(self._members(opened, group, name, name), paths)
        for field in kind:
            if field.name == "bytes":
                members = self._members(opened, group, name, f"{name}.bytes")
            elif field.name == "path":
                (cells,) = self._cells(opened, group, name, f"{name}.path").flatten()
                paths = [path and str(path) for path in cells.to_pylist()]
        return Spooled(members, paths)

    def _members(self, opened: Any, group: _Group, name: str, leaf: str) -> Any:
        rows = max(1, min(_BATCH_BYTES * group.rows // max(group.size, 1), _BATCH_ROWS))
        places = []
        for batch in opened.iter_batches(rows, [group.number], [leaf], use_threads=False):
            if self._stop.is_set():
                raise _Stopped
            column = batch.column(name)
            places.append(
                _spool_bytes(column if leaf == name else column.flatten()[0], self._spool)
            )
        self._check_rows(group, sum(len(sizes) for _, sizes in places))
        starts, sizes = map(np.concatenate, zip(*places, strict=True))
        return spooled_members(starts, sizes, self._volume)


def spool_files(
    files: Sequence[ParquetFile], used: RowColumns, options: SourceOptions
) -> list[Spooled]:
    """Gives the columns of pictures, and leaves the others that are used loaded in the files."""
    import pyarrow

    spool, volumes = options.archives.spool, options.archives.volumes
    versions = map_all(lambda file: file.location.version(), files, options.workers)
    marks = {file: version.mark for file, version in zip(files, versions, strict=True)}
    tasks = [task for file in files for task in _tasks(file, used.pictures)]
    spool.check_room(sum(group.size for task in tasks for group in task.groups))
    own, stop = threading.local(), threading.Event()

    def read(task: _Task) -> _TaskReader:
        if not hasattr(own, "spool"):  # the kernel would serialise the writes to one file
            own.spool, own.volumes = spool.new_file(), {}
        if task.file not in own.volumes:
            own.volumes[task.file] = volumes.add_spool(own.spool, marks[task.file])
        reader = _TaskReader(task, used, own.spool, own.volumes[task.file], stop)
        reader.read()
        return reader

    try:
        readers = map_all(read, tasks, min(options.workers, usable_cpus()))
    finally:
        stop.set()

    chunks: dict[ParquetFile, dict[str, list[Any]]] = {file: {} for file in files}
    for task, reader in zip(tasks, readers, strict=True):
        for name, parts in reader.others.items():
            chunks[task.file].setdefault(name, []).extend(parts)
    for file, columns in chunks.items():
        if columns:
            file.loaded = pyarrow.table({n: pyarrow.chunked_array(c) for n, c in columns.items()})
    return [
        Spooled.join([part for reader in readers for part in reader.pictures[name]])
        for name in used.pictures
    ]
