"""Reads Parquet files as one table, a piece at a time."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from .._dataset.schema import Specs
from .._declarations import declare_one
from .._errors import DatasetError, StorageError
from .._options import require_pyarrow
from .._storage.local import LocalPath
from .._storage.location import Location
from .._storage.transfers import Download
from .._threads import map_all
from .arrow_batches import (
    are_widened_integers,
    as_integers,
    batch_rows,
    check_depth,
    common_type,
    metadata_of,
    named_ranges,
    pandas_floats,
    pieces,
    python_batch,
)
from .files import TableFile, partition_columns
from .table import Chooser, Table, TableReader, check_distinct, rows_from

_READ_BYTES = 1 << 20
_LOCAL_READ_BYTES = 1 << 16  # What pyarrow has read ahead of a large page is copied once more.


def damaged_parquet(name: str, error: object) -> DatasetError:
    return DatasetError(f"{name} is damaged ({str(error).strip()}); copy it again")


@contextmanager
def opened_parquet(file: Location, metadata: Any = None, in_order: bool = False) -> Iterator[Any]:
    """Opens the file with pyarrow. A remote one is downloaded ahead only if read `in_order`."""
    import pyarrow
    from pyarrow import parquet

    if isinstance(file, LocalPath):
        opened = pyarrow.OSFile(file.native)
    else:
        opened = file.open() if file.can_seek() else file.open_repeatedly()
    with opened as stream:
        if isinstance(stream, Download):
            stream.ahead_until = stream.version.size - metadata.serialized_size if in_order else 0
        try:
            yield parquet.ParquetFile(
                stream,
                metadata=metadata,
                buffer_size=_LOCAL_READ_BYTES if isinstance(file, LocalPath) else _READ_BYTES,
                pre_buffer=False,
                page_checksum_verification=True,
            )
        except (pyarrow.ArrowException, OSError) as error:
            is_explained = isinstance(error, StorageError | PermissionError | MemoryError)
            if is_explained or getattr(error, "errno", None):
                raise
            raise damaged_parquet(str(file), error) from error


class ParquetFile:
    """Its `schema` includes the columns that only its folders or pandas' metadata give it.

    If `loaded` is set to an Arrow table of stored columns, they are not read from the file again.
    """

    def __init__(self, file: TableFile, partitions: dict[str, Any]) -> None:
        import pyarrow as pa

        self.name, self.location = str(file), file.location
        with opened_parquet(file.location) as opened:
            self.footer, stored = opened.metadata, opened.schema_arrow
        check_distinct(self.name, stored.names)
        self.stored_names: list[str] = stored.names
        self.loaded: Any = None
        self.pandas_floats = pandas_floats(stored)
        ranges = named_ranges(stored).items()
        self._ranges = {name: ids for name, ids in ranges if len(ids) == self.footer.num_rows}
        own = {*stored.names, *self._ranges}
        self.shared = {key: cell for key, cell in partitions.items() if key not in own}
        added = [pa.field(name, pa.int64()) for name in self._ranges]
        added += [pa.field(key, cell.type) for key, cell in self.shared.items()]
        self.schema = pa.schema([*stored, *added], metadata_of(stored))

    def _stored_batches(self, names: list[str]) -> Iterator[Any]:
        if self.loaded is not None:
            yield from self.loaded.select(names).to_batches()
            return
        footer = self.footer
        sizes = [footer.row_group(n).total_byte_size for n in range(footer.num_row_groups)]
        step = batch_rows(sum(sizes), footer.num_rows)
        # Small row groups of a remote file come from one download, which spares a request for each
        # column of each. Large ones are read a piece of each column at a time, and so out of order.
        is_whole = names == self.stored_names and not isinstance(self.location, LocalPath)
        in_order = is_whole and max(sizes, default=0) <= _READ_BYTES
        with opened_parquet(self.location, footer, in_order) as opened:
            for groups in ([n] for n in range(len(sizes))) if in_order else [None]:
                yield from opened.iter_batches(step, groups, names, use_threads=not in_order)

    def batches(self, is_chosen: Chooser) -> Iterator[Table]:
        import pyarrow as pa

        names, footer, done = list(filter(is_chosen, self.schema.names)), self.footer, 0
        stored = [name for name in names if name in self.stored_names]
        for batch in self._stored_batches(stored):
            for piece in pieces(batch) if stored else [batch]:
                size, columns = len(piece), {name: piece.column(name) for name in stored}
                for name in filter(is_chosen, self._ranges):
                    columns[name] = pa.array(self._ranges[name][done : done + size], pa.int64())
                for name in filter(is_chosen, self.shared):
                    columns[name] = pa.repeat(self.shared[name], size)
                yield Table(self.name, columns, size, rows_from(self.name, done))
                done += size
        if done != footer.num_rows:
            raise damaged_parquet(self.name, "it is short of rows")


def _conformed(batch: Table, field: Any) -> Any:
    import pyarrow as pa

    if (column := batch.columns.get(field.name)) is None:
        return pa.nulls(batch.size, field.type)
    try:
        return column if field.type in (column.type, pa.null()) else column.cast(field.type)
    except pa.ArrowException as error:
        raise DatasetError(
            f"{batch.name}, column {field.name!r}: its values do not fit {field.type}, which the "
            f"other files need ({error}); give it one type in all"
        ) from None


class ParquetReader(TableReader):
    """Files that were written over time may lack a column, or have a narrower type for it."""

    def __init__(self, files: list[TableFile], workers: int = 1) -> None:
        pa = require_pyarrow("Parquet files")
        partitions = {key: pa.array(cells) for key, cells in partition_columns(files).items()}

        def opened(number: int) -> ParquetFile:
            return ParquetFile(files[number], {k: cells[number] for k, cells in partitions.items()})

        self.name, self.files = str(files[0]), map_all(opened, range(len(files)), workers)
        self._fields: dict[str, dict[str, Any]] = {}  # by column, and then by file
        for file in self.files:
            for field in file.schema:
                self._fields.setdefault(field.name, {})[file.name] = field
        for key in self.files[0].shared:  # The partitions come last.
            self._fields[key] = self._fields.pop(key)

    def names(self) -> list[str]:
        return list(self._fields)

    def may_hold_ids(self, name: str) -> bool:
        return not any(field.type.num_fields for field in self._fields[name].values())

    def _widened_integers(self, is_chosen: Chooser) -> set[str]:
        def parts(name: str) -> Iterator[Any]:
            for file in self.files:
                if name in file.pandas_floats:
                    yield from (batch.columns[name] for batch in file.batches(name.__eq__))

        floats = {name for file in self.files for name in file.pandas_floats if is_chosen(name)}
        for file in self.files:  # A file without blanks has the same column as integers.
            others = (each for each in file.schema if each.name not in file.pandas_floats)
            floats -= {each.name for each in others if not str(each.type).startswith("int")}
        return {name for name in floats if are_widened_integers(parts(name))}

    def _batches(self, is_chosen: Chooser, whole: set[str]) -> Iterator[Table]:
        for file in self.files:
            for batch in file.batches(is_chosen):
                for name in whole & file.pandas_floats:
                    batch.columns[name] = as_integers(batch.columns[name])
                yield batch

    def batches(self, is_chosen: Chooser) -> Iterator[Table]:
        return map(python_batch, self._batches(is_chosen, self._widened_integers(is_chosen)))

    def _common_field(self, name: str, is_declared: bool) -> Any:
        import pyarrow as pa

        fields = self._fields[name]
        (first, field), *others = fields.items()
        check_depth(first, field)
        for file, other in others:
            if other.type == field.type:
                continue
            if is_declared:
                return pa.field(name, pa.null())
            check_depth(file, other)
            if (kind := common_type([field.type, other.type])) is None:
                raise DatasetError(
                    f"column {name!r} is {field.type} in {first} but {other.type} in {file}; cast "
                    f"it, or pass {declare_one(name, 'string', True, 'schema')}"
                )
            field = field.with_type(kind)
        is_sparse = len(fields) < len(self.files) or any(each.nullable for each in fields.values())
        return field.with_nullable(is_sparse)

    def typed(self, is_chosen: Chooser, specs: Specs) -> tuple[Any, Iterator[Table]]:
        import pyarrow as pa

        whole = self._widened_integers(lambda name: is_chosen(name) and name not in specs)
        fields = [
            pa.field(name, pa.int64()) if name in whole else self._common_field(name, name in specs)
            for name in filter(is_chosen, self._fields)
        ]

        def batches() -> Iterator[Table]:
            for batch in self._batches(is_chosen, whole):
                batch.columns = {field.name: _conformed(batch, field) for field in fields}
                yield batch

        first = self.files[0].schema
        is_uniform = all(file.schema.equals(first) for file in self.files)
        return pa.schema(fields, first.metadata if is_uniform else None), batches()
