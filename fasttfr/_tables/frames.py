"""Reads tables that are in memory or are streamed: frames, dicts of columns and Arrow streams."""

from __future__ import annotations

import datetime
import decimal
import uuid
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from .._dataset.schema import Specs
from .._errors import DatasetError, InvalidValue
from .._native.arrow_import import offers_arrow
from .._options import require_pyarrow
from .._records.frames import index_names, is_pandas
from .._records.times import check_python_times
from .table import (
    DEEPEST_NESTING,
    Chooser,
    Table,
    TableReader,
    check_distinct,
    is_too_deep,
    rows_from,
    too_deep,
)

_BATCH_BYTES, _MOST_ROWS = 2 << 20, 1 << 16
_NAME = "the table"
_CONVERTED = (datetime.date, datetime.time, decimal.Decimal, uuid.UUID, list, dict)


def storable(cell: Any, depth: int = 0) -> Any:
    """Turns times and UUIDs into text and decimals into numbers, at any depth, for a feature."""
    if isinstance(cell, list | dict) and depth > DEEPEST_NESTING:
        raise too_deep(_NAME)
    if isinstance(cell, list):
        is_plain = {int, float, str}.issuperset(map(type, cell))
        return list(cell) if is_plain else [storable(item, depth + 1) for item in cell]
    if isinstance(cell, dict):
        return {key: storable(item, depth + 1) for key, item in cell.items()}
    if isinstance(cell, datetime.date | datetime.time):
        return cell.isoformat()
    if isinstance(cell, decimal.Decimal):
        # Databases give their wide integers as decimals without a fraction.
        return int(cell) if cell.as_tuple().exponent == 0 else float(cell)
    return str(cell) if isinstance(cell, uuid.UUID) else cell


def arrow_cells(table: str, name: str, column: Any) -> list[Any]:
    from pyarrow import types

    kind = column.type
    while hasattr(kind, "value_type"):
        kind = kind.value_type
    try:
        cells: list[Any] = column.to_pylist()
    except (OverflowError, ValueError) as error:
        raise DatasetError(
            f"{table}, column {name!r}: Python cannot hold its values ({error}); cast it"
        ) from error
    as_stored = types.is_integer(kind) or types.is_floating(kind) or types.is_string(kind)
    return cells if as_stored else list(map(storable, cells))


def python_batch(batch: Table) -> Table:
    """Turns the batch's Arrow arrays into lists, in place."""
    batch.columns = {n: arrow_cells(batch.name, n, array) for n, array in batch.columns.items()}
    return batch


def common_type(types: list[Any]) -> Any:
    """Gives the narrowest Arrow type that holds them all, or None."""
    import pyarrow as pa

    schemas = [pa.schema({"": kind}) for kind in types]
    try:
        return pa.unify_schemas(schemas, promote_options="permissive").field(0).type
    except pa.ArrowException:
        return None


def check_depth(table: str, field: Any) -> None:
    level = [field.type]
    for _ in range(DEEPEST_NESTING + 1):
        level = [kind.field(n).type for kind in level for n in range(kind.num_fields)]
    if level:
        raise too_deep(f"{table}, column {field.name!r}")


def batch_rows(size: int, rows: int) -> int:
    return max(1, min(_MOST_ROWS, _BATCH_BYTES * rows // max(size, 1)))


def pieces(batch: Any) -> Iterator[Any]:
    """Cuts an Arrow batch into slices of a bounded size."""
    import pyarrow as pa

    try:
        size = batch.nbytes
    except pa.ArrowTypeError:  # Older pyarrow cannot measure views, which Polars' strings are.
        size = batch.get_total_buffer_size()
    step = batch_rows(size, batch.num_rows)
    return (batch.slice(start, step) for start in range(0, batch.num_rows, step))


def pandas_floats(schema: Any) -> set[str]:
    """Gives the columns that pandas held as NumPy's float64, which has no blank integer."""
    described = (schema.pandas_metadata or {}).get("columns", ())
    names = {each.get("field_name") for each in described if each.get("numpy_type") == "float64"}
    return {field.name for field in schema if field.name in names and field.type == "float64"}


def are_widened_integers(parts: Iterable[Any]) -> bool:
    """Whether a column of floats, given in parts, has only whole ones beside some blanks."""
    has_blanks = has_numbers = False
    for part in map(np.asarray, parts):
        numbers = part[~np.isnan(part)]
        if not ((numbers == np.floor(numbers)) & (abs(numbers) < 2**53)).all():
            return False
        has_blanks |= len(numbers) < len(part)
        has_numbers |= len(numbers) > 0
    return has_blanks and has_numbers


def as_integers(array: Any) -> Any:
    import pyarrow as pa

    floats = np.asarray(array, np.float64)
    return pa.array(np.nan_to_num(floats).astype(np.int64), mask=np.isnan(floats))


def named_ranges(schema: Any) -> dict[str, range]:
    """pandas keeps an index of evenly spaced integers, such as ids, only in the metadata."""
    return {
        str(each["name"]): range(each["start"], each["stop"], each["step"])
        for each in (schema.pandas_metadata or {}).get("index_columns", ())
        if isinstance(each, dict) and each.get("name") not in (None, *schema.names)
    }


def metadata_of(schema: Any) -> Any:
    """The metadata to store. None if it has a named range, which shuffled rows would not fit."""
    return None if named_ranges(schema) else schema.metadata


def _holds_objects(column: Any) -> bool:
    return isinstance(column, list | tuple) or getattr(column, "dtype", None) is np.dtype(object)


def _check_objects(name: object, column: Any, kind: Any) -> None:
    if _holds_objects(column):
        try:
            check_python_times(column, kind)
        except InvalidValue as invalid:
            place, invalid.position = f"{_NAME}, row {invalid.position}", None
            raise invalid.located(place, str(name), "column") from None


def _check_first_depth(name: object, column: Any) -> None:
    """Arrow recurses into Python's values before their type can be checked."""
    cells = column if _holds_objects(column) else ()
    if is_too_deep(next((cell for cell in cells if cell is not None), None)):
        raise too_deep(f"{_NAME}, column {name!r}")


def _array_of(column: Any) -> Any:
    import pyarrow as pa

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


def _table_of_dict(source: Mapping[str, Any]) -> Any:
    import pyarrow as pa

    arrays = {}
    for name, column in source.items():
        _check_first_depth(name, column)
        try:
            arrays[name] = _array_of(column)
        except (pa.ArrowException, OverflowError, TypeError) as error:
            invalid = InvalidValue(f"Arrow cannot read it ({error})", "; convert it or drop it")
            raise invalid.located(_NAME, name, "column") from None
        _check_objects(name, column, arrays[name].type)
    return pa.table(arrays)


def _unreadable(source: Any, error: Exception) -> DatasetError:
    return DatasetError(
        f"Arrow cannot read this {type(source).__name__} ({'; '.join(map(str, error.args))}); pass "
        "a frame of named columns, and cast or drop any column of a type that Arrow lacks"
    )


def is_frame(source: Any) -> bool:
    return is_pandas(source) or offers_arrow(source) or isinstance(source, Mapping)


def _arrow_of(source: Any) -> Any:
    """Gives an Arrow table, or a stream of batches."""
    if type(source).__module__.startswith("polars.") and hasattr(source, "columns"):
        for name, dtype in source.schema.items():
            if str(dtype) == "Object":  # Polars would hand Arrow the objects' addresses.
                raise DatasetError(
                    f"{_NAME}, column {name!r}: it holds Python objects; convert or drop it"
                )
    pa = require_pyarrow(f"tables of type {type(source).__name__}")
    if isinstance(source, pa.Table | pa.RecordBatchReader):
        return source
    try:
        if isinstance(source, Mapping):
            return _table_of_dict(source)
        if isinstance(source, pa.RecordBatch) or not hasattr(source, "__arrow_c_stream__"):
            return pa.table(source)
        return pa.RecordBatchReader.from_stream(source)
    except (pa.ArrowException, OverflowError) as error:
        raise _unreadable(source, error) from error


def collected(frame: Any) -> Any:
    """Gives a pandas frame or an Arrow table. Both can be read again, which a stream cannot."""
    if is_pandas(frame):
        return frame
    arrow = _arrow_of(frame)
    return arrow.read_all() if hasattr(arrow, "read_all") else arrow


class ArrowReader(TableReader):
    name = _NAME

    def __init__(self, source: Any) -> None:
        self._source = source

    @cached_property
    def _arrow(self) -> Any:
        return _arrow_of(self._source)

    def names(self) -> list[str]:
        return list(self._source if isinstance(self._source, Mapping) else self._arrow.schema.names)

    def may_hold_ids(self, name: str) -> bool:
        return not self._arrow.schema.field(name).type.num_fields

    def batches(self, is_chosen: Chooser) -> Iterator[Table]:
        return map(python_batch, self.typed(is_chosen, {})[1])

    def typed(self, is_chosen: Chooser, specs: Specs) -> tuple[Any, Iterator[Table]]:
        pa = require_pyarrow("tables")
        check_distinct(_NAME, self.names())
        names = list(filter(is_chosen, self.names()))
        if isinstance(self._source, Mapping):  # The other columns may hold what Arrow refuses.
            arrow = _arrow_of({name: self._source[name] for name in names})
        else:
            arrow = self._arrow
        is_table, whole = isinstance(arrow, pa.Table), set[str]()
        if is_table:
            floats = pandas_floats(arrow.schema).intersection(names).difference(specs)
            whole = {name for name in floats if are_widened_integers(arrow[name].chunks)}
        fields = [arrow.schema.field(name) for name in names]
        fields = [each.with_type(pa.int64()) if each.name in whole else each for each in fields]
        for field in fields:
            check_depth(_NAME, field)

        def batches() -> Iterator[Table]:
            done = 0
            for batch in arrow.to_reader() if is_table else arrow:
                for piece in pieces(batch.select(names)):
                    columns = dict(zip(names, piece.columns, strict=True))
                    columns |= {name: as_integers(columns[name]) for name in whole}
                    yield Table(_NAME, columns, len(piece), rows_from(_NAME, done))
                    done += len(piece)

        return pa.schema(fields, metadata_of(arrow.schema)), batches()


def _pandas_cells(name: str, series: Any) -> list[Any]:
    """Does without Arrow, which pandas does not require and which refuses mixed objects."""
    if hasattr(series.dtype, "pyarrow_dtype"):
        return arrow_cells(_NAME, name, series.array.__arrow_array__())
    if str(series.dtype) == "float64" and are_widened_integers([series]):
        series = series.astype("Int64")
    cells = series.astype(object).where(series.notna(), None).tolist()
    if any(issubclass(kind, _CONVERTED) for kind in set(map(type, cells))):
        return list(map(storable, cells))
    return list(cells)


class PandasReader(TableReader):
    """An index that has a name or holds text may hold the ids, so it is a column too."""

    name = _NAME

    def __init__(self, frame: Any) -> None:
        check_distinct(_NAME, list(map(str, frame.columns)))
        is_text = frame.index.names == [None] and frame.index.inferred_type == "string"
        self._frame, self._has_index = frame, is_text or bool(index_names(frame))

    @cached_property
    def _flat(self) -> Any:
        return self._frame.reset_index() if self._has_index else self._frame

    def names(self) -> list[str]:
        return list(map(str, self._flat.columns))

    def batches(self, is_chosen: Chooser) -> Iterator[Table]:
        named = ((str(key), series) for key, series in self._flat.items())
        columns = {name: _pandas_cells(name, series) for name, series in named if is_chosen(name)}
        yield Table(_NAME, columns, len(self._flat), rows_from(_NAME, 0))

    def typed(self, is_chosen: Chooser, specs: Specs) -> tuple[Any, Iterator[Table]]:
        import pyarrow as pa

        # The other columns may hold what Arrow refuses.
        frame = self._frame.loc[:, [is_chosen(str(key)) for key in self._frame.columns]]
        for name, column in frame.items():
            _check_first_depth(name, column)
        try:
            table = pa.Table.from_pandas(frame, preserve_index=self._has_index)
        except (pa.ArrowException, OverflowError) as error:
            raise _unreadable(frame, error) from error
        for (name, column), kind in zip(frame.items(), table.schema.types, strict=False):
            _check_objects(name, column, kind)
        return ArrowReader(table).typed(is_chosen, specs)
