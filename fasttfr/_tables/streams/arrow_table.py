"""Reads tables that declare their types: Parquet files, data frames and Arrow streams."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from ..._errors import DatasetError, InvalidValue
from ..._native.arrow_import import offers_arrow
from ..._records.times import check_python_times
from ..declarations import declare_one
from ..delimited import check_distinct
from ..frames import has_telling_index, is_pandas, refuse_polars_objects
from ..parquet import opened_parquet
from .files import TableFile
from .rows import Request, Rows, TableStream, common_type, rows_from

_BATCH_BYTES, _MOST_ROWS = 2 << 20, 1 << 16
_NAME = "the table"


def _batch_rows(size: int, rows: int) -> int:
    return max(1, min(_MOST_ROWS, _BATCH_BYTES * rows // max(size, 1)))


def _pieces(batch: Any) -> Iterator[Any]:
    try:
        size = batch.nbytes
    except pa.ArrowTypeError:  # older pyarrow cannot measure views, which Polars' strings are
        size = batch.get_total_buffer_size()
    step = _batch_rows(size, batch.num_rows)
    return (batch.slice(start, step) for start in range(0, batch.num_rows, step))


def _unreadable(source: Any, error: Exception) -> DatasetError:
    return DatasetError(
        f"Arrow cannot read this {type(source).__name__} ({'; '.join(map(str, error.args))}); cast "
        "or drop the column that it names"
    )


def _check_objects(name: object, column: Any, kind: Any) -> None:
    if isinstance(column, list | tuple) or getattr(column, "dtype", None) is np.dtype(object):
        try:
            check_python_times(column, kind)
        except InvalidValue as invalid:
            place, invalid.position = f"{_NAME}, row {invalid.position}", None
            raise invalid.located(place, str(name), "column") from None


def _array_of(column: Any) -> Any:
    if isinstance(column, str | bytes | Mapping):
        raise TypeError(f"expected one item a row, got {type(column).__name__}")
    if isinstance(column, np.ndarray) and column.ndim > 1:
        rows, size, *rest = column.shape
        if not size:
            raise TypeError(f"its rows are empty, in the shape {column.shape}")
        array = np.asarray(column) if isinstance(column, np.matrix) else column  # it stays 2-D
        items = _array_of(array.reshape(rows * size, *rest))
        return pa.FixedSizeListArray.from_arrays(items, size)
    if isinstance(column, np.ndarray) and column.dtype.kind in "SU":  # Arrow would stop at a NUL
        return pa.array(column.tolist(), pa.binary() if column.dtype.kind == "S" else pa.string())
    return pa.array(column) if isinstance(column, np.ndarray) else pa.table([column], [""])[0]


def _table_of_dict(source: Mapping[str, Any], columns: list[str] | None) -> Any:
    arrays = {}
    for name in columns if columns and set(columns) <= set(source) else source:
        try:
            arrays[name] = _array_of(source[name])
        except (pa.ArrowException, OverflowError, TypeError) as error:
            invalid = InvalidValue(f"Arrow cannot read it ({error})", "; convert it or drop it")
            raise invalid.located(_NAME, name, "column") from None
        _check_objects(name, source[name], arrays[name].type)
    return pa.table(arrays)


def _named_range(schema: Any) -> dict[str, range]:
    """pandas keeps an index of evenly spaced integers, such as ids, only in the metadata."""
    return {
        str(each["name"]): range(each["start"], each["stop"], each["step"])
        for each in (schema.pandas_metadata or {}).get("index_columns", ())
        if isinstance(each, dict) and each.get("name") not in (None, *schema.names)
    }


def _metadata_of(schema: Any) -> Any:
    """A range would give the rows other ids once they are shuffled."""
    return None if _named_range(schema) else schema.metadata


def _stream_of(source: Any, columns: list[str] | None) -> Any:
    if is_pandas(source):
        check_distinct(_NAME, list(map(str, source.columns)))
        if columns is not None and set(columns) <= set(source.columns):
            source = source[columns]  # the others may hold what Arrow refuses
        table = pa.Table.from_pandas(source, preserve_index=has_telling_index(source))
        for (name, column), kind in zip(source.items(), table.schema.types, strict=False):
            _check_objects(name, column, kind)
        return table.to_reader()
    refuse_polars_objects(source, _NAME)
    if isinstance(source, Mapping) or not hasattr(source, "__arrow_c_stream__"):
        source = pa.table(source) if offers_arrow(source) else _table_of_dict(source, columns)
    if isinstance(source, pa.RecordBatchReader):
        return source
    return pa.RecordBatchReader.from_stream(source)


def frame_table(source: Any, request: Request) -> TableStream:
    try:
        stream = _stream_of(source, request.columns)
    except (pa.ArrowException, OverflowError) as error:
        raise _unreadable(source, error) from error
    check_distinct(_NAME, stream.schema.names)
    names = request.chosen(_NAME, stream.schema.names)

    def batches() -> Iterator[Rows]:
        done = 0
        for batch in stream:
            for piece in _pieces(batch.select(names)):
                columns = dict(zip(names, piece.columns, strict=True))
                yield Rows(columns, len(piece), rows_from(_NAME, done))
                done += len(piece)

    return TableStream(
        pa.schema(map(stream.schema.field, names), _metadata_of(stream.schema)), batches()
    )


def _common_field(name: str, schemas: dict[str, Any], request: Request) -> Any:
    """Files that were written over time may lack a column, or have a narrower type for it."""
    fields = {file: each.field(name) for file, each in schemas.items() if name in each.names}
    (first, field), *others = fields.items()
    for file, other in others:
        if other.type != field.type and name in request.specs:
            return pa.field(name, pa.null())
        try:
            field = field.with_type(common_type([field.type, other.type]))
        except pa.ArrowException:
            declaration = declare_one(name, "string", True, "schema")
            raise DatasetError(
                f"column {name!r} is {field.type} in {first} but {other.type} in {file}; cast it, "
                f"or pass {declaration}"
            ) from None
    is_sparse = len(fields) < len(schemas) or any(each.nullable for each in fields.values())
    return field.with_nullable(is_sparse)


def _conformed(batch: Any, field: Any, file: TableFile) -> Any:
    if field.name not in batch.schema.names:
        return pa.nulls(len(batch), field.type)
    column = batch.column(field.name)
    try:
        return column if field.type in (column.type, pa.null()) else column.cast(field.type)
    except pa.ArrowException as error:
        raise DatasetError(
            f"{file}, column {field.name!r}: its values do not fit {field.type}, which the other "
            f"files need ({error}); give it one type in all"
        ) from None


def parquet_table(files: list[TableFile], request: Request) -> TableStream:
    schemas, indexes = {}, {}
    for file in files:
        with opened_parquet(file.location) as opened:
            schema, rows = opened.schema_arrow, opened.metadata.num_rows
        indexes[str(file)] = {n: ids for n, ids in _named_range(schema).items() if len(ids) == rows}
        added = [pa.field(name, pa.int64()) for name in indexes[str(file)]]
        schemas[str(file)] = pa.schema([*schema, *added], _metadata_of(schema))
        check_distinct(str(file), schemas[str(file)].names)
    known = dict.fromkeys(name for each in schemas.values() for name in each.names)
    fields = [_common_field(n, schemas, request) for n in request.chosen(str(files[0]), [*known])]

    def batches() -> Iterator[Rows]:
        for file in files:
            index = indexes[str(file)]
            stored = set(schemas[str(file)].names).difference(index)
            own = [field.name for field in fields if field.name in stored]
            with opened_parquet(file.location) as opened:
                done, footer = 0, opened.metadata
                groups = map(footer.row_group, range(footer.num_row_groups))
                step = _batch_rows(sum(group.total_byte_size for group in groups), footer.num_rows)
                for batch in opened.iter_batches(step, columns=own):
                    for piece in _pieces(batch) if own else [batch]:
                        columns = {field.name: _conformed(piece, field, file) for field in fields}
                        for field in (each for each in fields if each.name in index):
                            ids = pa.array(index[field.name][done : done + len(piece)], pa.int64())
                            named = pa.record_batch([ids], [field.name])
                            columns[field.name] = _conformed(named, field, file)
                        yield Rows(columns, len(piece), rows_from(file, done), file)
                        done += len(piece)

    first = schemas[str(files[0])]
    is_uniform = all(each.equals(first) for each in schemas.values())
    return TableStream(pa.schema(fields, first.metadata if is_uniform else None), batches())
