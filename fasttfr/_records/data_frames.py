"""Splits a table or a data frame of any library into columns that keep their types."""

from __future__ import annotations

import datetime
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from .._errors import FeatureError, InvalidValue
from .._native.arrow_import import imported_arrow, offers_arrow
from .._options import require_pyarrow
from .._specs import RawFeature, Spec
from .nested import leaves
from .times import check_python_times

_ARROW_OBJECTS = (dict, datetime.date, datetime.time, datetime.timedelta)


def library_of(value: object) -> str:
    """Returns "pyarrow", "pandas" or "polars" for their objects, or "". It imports none of them."""
    kind: type = type(value)
    return _library_of_type(kind)


@lru_cache(maxsize=64)
def _library_of_type(kind: type) -> str:
    modules = {base.__module__.partition(".")[0] for base in kind.__mro__}
    return next((name for name in ("pyarrow", "pandas", "polars") if name in modules), "")


def is_pandas(frame: Any) -> bool:
    return hasattr(frame, "isna") and hasattr(frame, "columns")


def index_names(frame: Any) -> list[Any]:
    """Gives the names of a pandas index that no column has. Such an index may hold the ids."""
    return [name for name in frame.index.names if name is not None and name not in frame.columns]


def distinct_columns(batch: Any) -> dict[Any, Any]:
    return distinct(_named_columns(batch))


def distinct(named: Iterable[tuple[Any, Any]]) -> dict[Any, Any]:
    columns = {}
    for key, column in named:
        if key in columns:
            raise FeatureError(f"feature {key!r}: two columns have this name; rename one")
        columns[key] = column
    return columns


def _named_columns(batch: Any) -> list[tuple[Any, Any]]:
    """Returns each column with its name. pandas and Polars do not go through Arrow here, since
    their columns of objects have no Arrow type."""
    if isinstance(batch, Mapping):
        return list(batch.items())
    library = library_of(batch)
    if library == "pandas" and hasattr(batch, "columns"):
        names = index_names(batch)
        return [*batch.items(), *((name, batch.index.get_level_values(name)) for name in names)]
    if library == "polars" and hasattr(batch, "get_columns"):
        return [(series.name, series) for series in batch.get_columns()]
    if library == "pyarrow" and hasattr(batch, "column_names"):
        return list(zip(batch.column_names, batch.columns, strict=True))
    if offers_arrow(batch) and library != "pandas":
        try:
            rows = imported_arrow(batch)
        except InvalidValue as invalid:
            problem, advice = invalid.problem, invalid.advice
            raise FeatureError(f"{problem}{advice}") from None
        import pyarrow as pa

        if pa.types.is_struct(rows.type):
            return list(zip((field.name for field in rows.type), rows.flatten(), strict=True))
    hint = ""
    if isinstance(batch, Sequence):
        hint = "; call write() for each row"
    elif library == "polars" and hasattr(batch, "collect"):
        hint = "; call its collect() first"
    raise FeatureError(
        "expected a dict of columns, an Arrow table or a DataFrame, got "
        f"{type(batch).__name__}{hint}"
    )


def through_arrow(column: Any) -> Any:
    """Returns the column as pyarrow's if Arrow is how it declares its type, and else as it is."""
    library = library_of(column)
    if library == "pandas":
        # The others hold NumPy arrays or Python objects, and are read as such without pyarrow.
        if getattr(getattr(column, "dtype", None), "storage", None) == "pyarrow":
            return getattr(column, "array", column).__arrow_array__()
        return column
    if library == "pyarrow" or not offers_arrow(column):
        return column
    if library != "polars":
        return imported_arrow(column)
    if str(column.dtype) == "Object":  # Arrow would get the objects' addresses
        return column.to_list()
    try:
        return imported_arrow(column)
    except InvalidValue:  # pyarrow is not installed, or lacks the type, as it does Int128
        return column.to_list()


def _first_object(column: Any) -> object:
    """Returns the first item that is no blank, if the column holds Python objects."""
    if getattr(column, "dtype", None) is np.dtype(object) and np.ndim(column) == 1:
        column = column.dropna() if library_of(column) == "pandas" else column
    elif not isinstance(column, list | tuple):
        return None
    return next((item for item in column if item is not None), None)


def _objects_as_arrow(column: Any) -> Any:
    pyarrow = require_pyarrow("columns of Python's times and dicts")
    items = [None if type(item).__name__ == "NaTType" else item for item in column]
    try:
        array = pyarrow.array(items, from_pandas=library_of(column) == "pandas")
    except (pyarrow.ArrowException, OverflowError, TypeError) as error:
        raise InvalidValue(f"expected values of one type ({error})", "; convert them") from None
    check_python_times(items, array.type)
    return array


def feature_columns(key: str, column: Any, spec: Spec | None) -> list[tuple[str, Any]]:
    """Returns the column, or one for each field of its structs. Python's times become Arrow's."""
    if isinstance(spec, RawFeature) or hasattr(type(column), "columns"):
        return [(key, column)]
    try:
        arrow = through_arrow(column)
        if isinstance(_first_object(arrow), _ARROW_OBJECTS):
            arrow = _objects_as_arrow(arrow)
        if library_of(column) == "pandas" and column.dtype.kind == "f":
            return [(key, column)]  # its NaN may be a blank, which only pandas' type tells
        is_column = library_of(arrow) == "pyarrow" and not hasattr(arrow, "as_py")
        return leaves(key, arrow) if is_column else [(key, arrow)]
    except InvalidValue as invalid:
        raise invalid.located("", key) from None
