"""Reads tables that are in memory or are streamed: frames, dicts of columns and Arrow streams."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from .._dataset.schema import Specs
from .._errors import DatasetError, InvalidValue
from .._native.arrow_import import offers_arrow
from .._options import require_pyarrow
from .._records.data_frames import index_names, is_pandas, library_of
from .._records.times import check_python_times
from .arrow_batches import (
    CONVERTED_TYPES,
    are_widened_integers,
    arrow_cells,
    as_integers,
    check_depth,
    metadata_of,
    pandas_floats,
    pieces,
    python_batch,
    storable,
)
from .table import (
    Chooser,
    Table,
    TableReader,
    are_too_deep,
    check_distinct,
    rows_from,
    too_deep,
)

_NAME = "the table"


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
    """Checks the first cell's nesting, since Arrow recurses before a type can be checked."""
    cells = column if _holds_objects(column) else ()
    if are_too_deep([next((cell for cell in cells if cell is not None), None)]):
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


def polars_object_columns(source: Any) -> list[str]:
    """Names a Polars frame's columns of Python objects, of which Arrow would get the addresses."""
    if library_of(source) != "polars" or not hasattr(source, "get_columns"):
        return []
    return [name for name, dtype in source.schema.items() if str(dtype) == "Object"]


def _arrow_of(source: Any) -> Any:
    """Gives an Arrow table, or a stream of batches."""
    if objects := polars_object_columns(source):
        raise DatasetError(
            f"{_NAME}, column {objects[0]!r}: it holds Python objects; convert or drop it"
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
    """Gives the cells without Arrow, which may not be installed, and refuses mixed objects."""
    if hasattr(series.dtype, "pyarrow_dtype"):
        return arrow_cells(_NAME, name, series.array.__arrow_array__())
    if str(series.dtype) == "float64" and are_widened_integers([series]):
        series = series.astype("Int64")
    cells = series.astype(object).where(series.notna(), None).tolist()
    if any(issubclass(kind, CONVERTED_TYPES) for kind in set(map(type, cells))):
        return list(map(storable, cells))
    return list(cells)


class PandasReader(TableReader):
    """Reads a pandas frame. An index with a name or of text may hold ids, so it is a column."""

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
