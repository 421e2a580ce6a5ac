"""Reads tables that declare their types: Parquet files, data frames and Arrow streams."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import pyarrow as pa

from ..._errors import DatasetError
from ..._messages import Message
from ..._native.arrow_import import offers_arrow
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
    step = _batch_rows(batch.nbytes, batch.num_rows)
    return (batch.slice(start, step) for start in range(0, batch.num_rows, step))


def _unreadable(source: Any, error: Exception) -> DatasetError:
    template = "Arrow cannot read this {kind} ({error}); cast or drop the column that it names"
    fields = {"kind": type(source).__name__, "error": "; ".join(map(str, error.args))}
    return DatasetError(Message("not_arrow", template, **fields))


def _stream_of(source: Any, columns: list[str] | None) -> Any:
    if is_pandas(source):
        check_distinct(_NAME, list(map(str, source.columns)))
        if columns is not None and set(columns) <= set(source.columns):
            source = source[columns]  # the others may hold what Arrow refuses
        return pa.Table.from_pandas(source, preserve_index=has_telling_index(source)).to_reader()
    refuse_polars_objects(source, _NAME)
    if isinstance(source, Mapping) or not hasattr(source, "__arrow_c_stream__"):
        source = pa.table(source if offers_arrow(source) else dict(source))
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
        pa.schema(map(stream.schema.field, names), stream.schema.metadata), batches()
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
            template = (
                "column {name!r} is {here!p} in {first!p} but {there!p} in {file!p}; cast it, or "
                "pass {declaration}"
            )
            declaration = declare_one(name, "string", True, "schema")
            facts = {"first": first, "here": field.type, "file": file, "there": other.type}
            raise DatasetError(
                Message("changed_type", template, name=name, declaration=declaration, **facts)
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
        template = (
            "{file!p}, column {name!r}: its values do not fit {type!p}, which the other files "
            "need ({error}); give it one type in all"
        )
        facts = {"file": str(file), "name": field.name, "type": field.type, "error": str(error)}
        raise DatasetError(Message("changed_type", template, **facts)) from None


def parquet_table(files: list[TableFile], request: Request) -> TableStream:
    schemas = {}
    for file in files:
        with opened_parquet(file.location) as opened:
            schemas[str(file)] = opened.schema_arrow
        check_distinct(str(file), schemas[str(file)].names)
    known = dict.fromkeys(name for each in schemas.values() for name in each.names)
    fields = [_common_field(n, schemas, request) for n in request.chosen(str(files[0]), [*known])]

    def batches() -> Iterator[Rows]:
        for file in files:
            own = [field.name for field in fields if field.name in schemas[str(file)].names]
            with opened_parquet(file.location) as opened:
                done, footer = 0, opened.metadata
                groups = map(footer.row_group, range(footer.num_row_groups))
                step = _batch_rows(sum(group.total_byte_size for group in groups), footer.num_rows)
                for batch in opened.iter_batches(step, columns=own):
                    for piece in _pieces(batch) if own else [batch]:
                        columns = {field.name: _conformed(piece, field, file) for field in fields}
                        yield Rows(columns, len(piece), rows_from(file, done), file)
                        done += len(piece)

    first = schemas[str(files[0])]
    is_uniform = all(each.equals(first) for each in schemas.values())
    return TableStream(pa.schema(fields, first.metadata if is_uniform else None), batches())
