"""Takes the columns of a data frame or a Parquet file, with the types and text that they have."""

from __future__ import annotations

import datetime
import decimal
import io
import uuid
from typing import Any

from .._errors import DatasetError
from .._messages import arg
from .._options import require_pyarrow
from .numerals import is_whole_float

NamedColumns = list[tuple[Any, list[Any]]]

_CONVERTED = (datetime.date, datetime.time, decimal.Decimal, uuid.UUID)


def is_pandas(frame: Any) -> bool:
    return hasattr(frame, "isna") and hasattr(frame, "columns")


def _storable(cell: Any) -> Any:
    """What a Feature can hold of a value that is none of its three kinds."""
    if isinstance(cell, list):
        return list(map(_storable, cell))
    if isinstance(cell, datetime.date | datetime.time):
        return cell.isoformat()
    if isinstance(cell, decimal.Decimal):
        # Databases give their wide integers as decimals without a fraction.
        return int(cell) if cell.as_tuple().exponent == 0 else float(cell)
    return str(cell) if isinstance(cell, uuid.UUID) else cell


def _unwidened(cells: list[Any]) -> list[Any]:
    """NumPy has no blank integer, so pandas holds integers beside a blank as float64."""
    filled = [cell for cell in cells if cell is not None]
    if len(filled) < len(cells) and all(map(is_whole_float, filled)):
        return [None if cell is None else int(cell) for cell in cells]
    return cells


def _arrow_columns(table: Any) -> NamedColumns:
    """A table that pandas made says which of its columns were NumPy's."""
    described = (table.schema.pandas_metadata or {}).get("columns", ())
    widened = {each.get("field_name") for each in described if each.get("numpy_type") == "float64"}
    columns = []
    for name, column in zip(table.column_names, table.columns, strict=True):
        try:
            cells = arrow_cells(column)
        except (OverflowError, ValueError) as error:
            raise DatasetError(
                f"{arg('table')}, column {name!r}: Python cannot hold its values ({error}); cast it"
            ) from error
        columns.append((name, _unwidened(cells) if name in widened else cells))
    return columns


def arrow_cells(column: Any) -> list[Any]:
    from pyarrow import types

    kind = column.type
    while hasattr(kind, "value_type"):
        kind = kind.value_type
    cells: list[Any] = column.to_pylist()
    as_stored = types.is_integer(kind) or types.is_floating(kind) or types.is_string(kind)
    return cells if as_stored else list(map(_storable, cells))


def _pandas_cells(series: Any) -> list[Any]:
    """Without Arrow, which pandas does not require and which refuses objects of mixed types."""
    if hasattr(series.dtype, "pyarrow_dtype"):
        return arrow_cells(series.array.__arrow_array__())
    cells = series.astype(object).where(series.notna(), None).tolist()
    if any(issubclass(kind, _CONVERTED) for kind in set(map(type, cells))):
        return list(map(_storable, cells))
    return _unwidened(cells) if str(series.dtype) == "float64" else list(cells)


def has_telling_index(frame: Any) -> bool:
    """Whether a pandas index has a name or holds text, so that it may hold the ids."""
    named = any(level is not None and level not in frame.columns for level in frame.index.names)
    return named or (frame.index.names == [None] and frame.index.inferred_type == "string")


def _pandas_columns(frame: Any) -> NamedColumns:
    if has_telling_index(frame):
        frame = frame.reset_index()
    return [(key, _pandas_cells(series)) for key, series in frame.items()]


def refuse_polars_objects(frame: Any, subject: object) -> None:
    """Polars hands Arrow the addresses of Python objects in place of their values."""
    if type(frame).__module__.startswith("polars.") and hasattr(frame, "columns"):
        for name, dtype in frame.schema.items():
            if str(dtype) == "Object":
                raise DatasetError(
                    f"{subject}, column {name!r}: it holds Python objects; convert or drop it"
                )


def collected(frame: Any) -> Any:
    """A pandas frame or an Arrow table. Both can be read again, which a stream cannot."""
    if is_pandas(frame):
        return frame
    kind = type(frame).__name__
    if not hasattr(frame, "__arrow_c_stream__") and not hasattr(frame, "__arrow_c_array__"):
        hint = "; call its collect() first" if hasattr(frame, "collect") else ""
        raise TypeError(
            f"{arg('table')} must be a path, a DataFrame or an Arrow table, got {kind}{hint}"
        )
    refuse_polars_objects(frame, arg("table"))
    pyarrow = require_pyarrow(f"tables of type {kind}")
    try:
        return (
            frame
            if isinstance(frame, pyarrow.Table | pyarrow.RecordBatch)
            else pyarrow.table(frame)
        )
    except pyarrow.ArrowException as error:
        raise DatasetError(
            f"{arg('table')}: Arrow cannot read this {kind} ({error}); pass a frame of named "
            "columns, and cast or drop any column of a type that Arrow lacks"
        ) from error


def frame_columns(frame: Any) -> NamedColumns:
    """Each column's name and its Python values, with None for blanks."""
    frame = collected(frame)
    if is_pandas(frame):
        return _pandas_columns(frame)
    return _arrow_columns(frame)


def damaged_parquet(name: str, error: object) -> DatasetError:
    return DatasetError(f"{name} is damaged ({str(error).strip()}); copy it again")


def parquet_columns(name: str, data: bytes) -> NamedColumns:
    require_pyarrow("Parquet tables")
    from pyarrow import parquet

    try:
        table = parquet.ParquetFile(io.BytesIO(data)).read()
    except (OSError, ValueError) as error:
        raise damaged_parquet(name, error) from error
    return _arrow_columns(table)
