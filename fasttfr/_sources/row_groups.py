"""Reads the row groups of Parquet files once, so that pictures can then be read in any order.

A picture stays where it is if its bytes lie whole in a local file, and otherwise goes to the spool.
The other columns go to memory. Columns are read in the file's own order, so that a download never
goes back.
"""

from __future__ import annotations

import threading
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._native import MEMBER
from .._storage.archive_path import Archives
from .._storage.local import LocalPath
from .._storage.spool import SpoolFile
from .._storage.volumes import MemberArray, Volumes
from .._tables.parquet import ParquetFile, damaged_parquet, opened_parquet
from .._threads import map_all, usable_cpus
from .options import SourceOptions
from .rows import RowColumns, RowPictures, row_members

_BATCH_BYTES, _BATCH_ROWS = 1 << 20, 1024
_TASK_BYTES = 16 << 20
_LENGTH_BYTES = 4  # Parquet's plain encoding puts its length before each value.
_SOUGHT_BYTES = 64  # of a picture, to find it behind a page's header
_HEADER_BYTES = 1 << 16  # allowed for the page headers among a batch of pictures


class _Chunk(NamedTuple):
    """One column's pictures in one row group."""

    size: int  # uncompressed; of the dictionary, if there is one
    start: int | None  # in the file, if that is local and the chunk is not compressed


class _Group(NamedTuple):
    number: int
    rows: int
    chunks: dict[str, _Chunk]  # by the path of the Parquet column, such as image.bytes


class _Task(NamedTuple):
    """Row groups that are read through one open file."""

    file: ParquetFile
    groups: list[_Group]


class _Stopped(Exception):
    pass


def _chunk(column: Any, is_local: bool) -> _Chunk:
    is_plain = is_local and column.compression == "UNCOMPRESSED"
    start = column.dictionary_page_offset or column.data_page_offset
    return _Chunk(column.total_uncompressed_size, start if is_plain and start > 0 else None)


def _tasks(file: ParquetFile, pictures: list[str]) -> Iterator[_Task]:
    """A remote file is one task, since each task that opens it would download ahead."""
    leaves = {*pictures, *(f"{name}.bytes" for name in pictures)}
    is_local = isinstance(file.location, LocalPath)
    groups: list[_Group] = []
    task_size = 0
    for number in range(file.footer.num_row_groups):
        group = file.footer.row_group(number)
        columns = map(group.column, range(group.num_columns))
        chunks = {
            each.path_in_schema: _chunk(each, is_local)
            for each in columns
            if each.path_in_schema in leaves
        }
        if group.num_rows:
            groups.append(_Group(number, group.num_rows, chunks))
            task_size += sum(chunk.size for chunk in chunks.values())
        if task_size >= _TASK_BYTES and is_local:
            yield _Task(file, groups)
            groups, task_size = [], 0
    if groups:
        yield _Task(file, groups)


class _Batch(NamedTuple):
    """Some pictures, one after another in `data`. A null has the size -1."""

    data: memoryview
    starts: Any
    sizes: Any

    @staticmethod
    def of(column: Any) -> _Batch:
        """Shares the bytes of an Arrow array."""
        if str(column.type) not in ("binary", "large_binary"):
            column = column.cast("large_binary")
        kind = np.dtype(np.int32 if str(column.type) == "binary" else np.int64)
        _, offset_bytes, data = column.buffers()
        offsets = np.frombuffer(offset_bytes, kind, len(column) + 1, kind.itemsize * column.offset)
        offsets = offsets.astype(np.int64)
        sizes = np.diff(offsets)
        if column.null_count:
            sizes[np.array(column.is_null().to_pylist())] = -1
        used = memoryview(data or b"")[offsets[0] : offsets[-1]]
        return _Batch(used, offsets[:-1] - offsets[0], sizes)


def _find_in_file(
    batch: _Batch, volumes: Volumes, volume: int, offset: int
) -> tuple[MemberArray, int] | None:
    """Gives the pictures as members of the file, and their end, if they follow `offset` there.

    Every byte is compared with what pyarrow has read, so a layout that is not the expected one,
    such as a dictionary that holds a repeated picture once, can only give None.
    """
    wanted = len(batch.data) + _LENGTH_BYTES * len(batch.sizes) + _HEADER_BYTES
    stored = volumes.read_up_to(volume, offset, wanted)
    starts, end = [], 0
    for start, size in zip(batch.starts.tolist(), batch.sizes.tolist(), strict=True):
        found = end + _LENGTH_BYTES
        if size > 0:
            picture = batch.data[start : start + size]
            if not stored.startswith(picture, found):
                head = size.to_bytes(_LENGTH_BYTES, "little") + picture[:_SOUGHT_BYTES]
                found = stored.find(head, end, end + _HEADER_BYTES) + _LENGTH_BYTES
                if found < _LENGTH_BYTES or not stored.startswith(picture, found):
                    return None
            end = found + size
        starts.append(offset + found)
    return row_members(starts, batch.sizes, volume), offset + end


class _Spooler(threading.local):
    """Gives each thread a spool file, since the kernel would serialise the writes to one."""

    def __init__(self, archives: Archives) -> None:
        self._archives = archives
        self._file: SpoolFile | None = None
        self._volume_by_mark: dict[int, int] = {}

    def count(self, size: int) -> None:
        """Shows progress for bytes that need no spooling."""
        self._archives.spool.count(size)

    def write(self, batch: _Batch, mark: int) -> MemberArray:
        """`mark` is that of the Parquet file's version."""
        self._file = self._file or self._archives.spool.new_file()
        if mark not in self._volume_by_mark:
            self._volume_by_mark[mark] = self._archives.volumes.add_spool(self._file, mark)
        starts = batch.starts + self._file.write(batch.data)
        return row_members(starts, batch.sizes, self._volume_by_mark[mark])


class _TaskReader:
    """`pictures` and `others` get a part for each row group, by column.

    `volume` is the number of the task's file among `volumes`.
    """

    def __init__(
        self,
        task: _Task,
        used: RowColumns,
        volumes: Volumes,
        volume: int,
        spooler: _Spooler,
        stop: threading.Event,
    ) -> None:
        self._task, self._volumes, self._volume = task, volumes, volume
        self._spooler, self._stop = spooler, stop
        self.pictures: dict[str, list[RowPictures]] = {name: [] for name in used.pictures}
        stored = task.file.stored_names
        self.others: dict[str, list[Any]] = {name: [] for name in stored if name in used.others}

    def read(self) -> None:
        file = self._task.file
        try:
            with opened_parquet(file.location, file.footer, in_order=True) as opened:
                for group in self._task.groups:
                    self._read_group(opened, group)
        finally:  # A file that is being rewritten may also look damaged.
            if isinstance(file.location, LocalPath):
                self._volumes[self._volume].check(file.location.version())

    def _read_group(self, opened: Any, group: _Group) -> None:
        for name in self._task.file.stored_names:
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

    def _pictures(self, opened: Any, group: _Group, name: str) -> RowPictures:
        kind = self._task.file.schema.field(name).type
        paths: list[str | None] = [None] * group.rows
        if not kind.num_fields:
            return RowPictures(self._members(opened, group, name, name), paths)
        for field in kind:
            if field.name == "bytes":
                members = self._members(opened, group, name, f"{name}.bytes")
            elif field.name == "path":
                (cells,) = self._cells(opened, group, name, f"{name}.path").flatten()
                paths = [path and str(path) for path in cells.to_pylist()]
        return RowPictures(members, paths)

    def _members(self, opened: Any, group: _Group, name: str, leaf: str) -> MemberArray:
        size, offset = group.chunks[leaf]
        rows = max(1, min(_BATCH_BYTES * group.rows // max(size, 1), _BATCH_ROWS))
        parts = []
        for columns in opened.iter_batches(rows, [group.number], [leaf], use_threads=False):
            if self._stop.is_set():
                raise _Stopped
            column = columns.column(name)
            batch = _Batch.of(column if leaf == name else column.flatten()[0])
            if offset and (found := _find_in_file(batch, self._volumes, self._volume, offset)):
                members, offset = found
                self._spooler.count(len(batch.data))
            else:
                members, offset = self._spooler.write(batch, self._volumes[self._volume].mark), None
            parts.append(members)
        self._check_rows(group, sum(map(len, parts)))
        return np.concatenate(parts, dtype=MEMBER)


def read_pictures(
    files: Sequence[ParquetFile], used: RowColumns, options: SourceOptions
) -> list[RowPictures]:
    """Gives the columns of pictures, and sets each file's `loaded` to the other `used` columns."""
    import pyarrow

    volumes = options.archives.volumes
    added = map_all(lambda file: volumes.add(file.location), files, options.workers)
    volume_of = dict(zip(files, added, strict=True))
    tasks = [task for file in files for task in _tasks(file, used.pictures)]
    stored = (chunk for task in tasks for group in task.groups for chunk in group.chunks.values())
    if room := sum(chunk.size for chunk in stored if chunk.start is None):
        options.archives.spool.check_room(room)
    spooler, stop = _Spooler(options.archives), threading.Event()

    def read(task: _Task) -> _TaskReader:
        reader = _TaskReader(task, used, volumes, volume_of[task.file], spooler, stop)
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
        RowPictures.join([part for reader in readers for part in reader.pictures[name]])
        for name in used.pictures
    ]
