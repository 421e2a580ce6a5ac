"""What the readers of frames, Parquet and JSON all do with Arrow's batches, types and cells."""

from __future__ import annotations

import datetime
import decimal
import uuid
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from .._errors import DatasetError
from .table import DEEPEST_NESTING, Table, too_deep

# The types of cells that `storable` may change.
CONVERTED_TYPES = (datetime.date, datetime.time, decimal.Decimal, uuid.UUID, list, dict)

_BATCH_BYTES, _MOST_ROWS = 2 << 20, 1 << 16


def storable(cell: Any, depth: int = 0) -> Any:
    """Turns times and UUIDs into text and decimals into numbers, at any depth, for a feature."""
    if isinstance(cell, list | dict) and depth > DEEPEST_NESTING:
        raise too_deep("the table")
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
    """Gives the named indexes of evenly spaced integers, which pandas keeps only in metadata."""
    return {
        str(each["name"]): range(each["start"], each["stop"], each["step"])
        for each in (schema.pandas_metadata or {}).get("index_columns", ())
        if isinstance(each, dict) and each.get("name") not in (None, *schema.names)
    }


def metadata_of(schema: Any) -> Any:
    """The metadata to store. None if it has a named range, which shuffled rows would not fit."""
    return None if named_ranges(schema) else schema.metadata
