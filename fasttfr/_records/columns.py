"""Brings NumPy, Ragged, Arrow and pandas columns into the forms that the encoder takes."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._dataset.schema import Specs
from .._errors import FeatureError, InvalidValue, UnevenLists
from .._native import Strings
from .._native.arrow_import import offers_arrow
from .._ragged import Ragged
from .._specs import RawFeature, Spec
from .data_frames import distinct, distinct_columns, feature_columns, library_of, through_arrow
from .nested import is_list, is_text
from .rounding import amounts_of
from .times import arrow_microseconds, is_time, microseconds


class FlatColumn(NamedTuple):
    """A column's flat values: `width` to a row, or as `row_splits` shares them out."""

    values: NDArray[Any] | Strings | list[Any]
    width: int = 1
    row_splits: NDArray[np.int64] | None = None
    present: NDArray[np.bool_] | None = None
    scalar: bool = False


Column = FlatColumn | list[Any]


def batch_columns(batch: Any, schema: Specs | None) -> tuple[dict[str, Column], int]:
    """Returns the columns of a dict or a table, and their one number of rows."""
    columns: dict[str, Column] = {}
    lengths = {}
    specs = schema or {}
    parts = (
        part
        for key, given in distinct_columns(batch).items()
        for part in feature_columns(key, given, specs.get(key))
    )
    for key, given in distinct(parts).items():
        columns[key], lengths[key] = as_column(key, given, specs.get(key))
    first, rows = next(iter(lengths.items()), ("", 0))
    for key, length in lengths.items():
        if length != rows:
            raise FeatureError(
                f"feature {key!r}: expected {rows} rows, as {first!r} has, got {length}"
            )
    if not isinstance(batch, Mapping):
        for key in columns:
            if key not in specs:
                _check_amounts(key, columns[key])
    return columns, rows


def _check_amounts(key: str, column: Column) -> None:
    """Refuses a frame's column of amounts whose cents float32 would change, as write_table does."""
    if isinstance(column, FlatColumn) and column.scalar:
        values = column.values
        if isinstance(values, np.ndarray) and values.dtype == np.float64:
            amounts_of(values, key, "schema", "row {} of the batch".format).check()


def as_column(
    key: str, given: Any, spec: Spec | None, place: str = "row {} of the batch"
) -> tuple[Column, int]:
    """Returns the column and its number of rows. `place` names a row in an error."""
    if hasattr(type(given), "columns") and (library_of(given) or offers_arrow(given)):
        raise FeatureError(
            f"feature {key!r}: expected one column, got a {type(given).__name__}; pass its columns "
            "one by one, or as one array"
        )
    if _holds_integers_as_floats(given, spec):
        given = given.to_numpy(np.float64, na_value=np.nan)
        given = np.ma.masked_array(given, np.isnan(given))
    try:
        given = through_arrow(given)
    except InvalidValue as invalid:
        raise invalid.located("", key) from None
    library = library_of(given)
    if not library and hasattr(given, "__array__"):
        given = np.asanyarray(given)
    listed = isinstance(given, Sequence | Ragged) or getattr(given, "ndim", library) not in (0, "")
    listed = listed and not hasattr(given, "as_py")  # an Arrow scalar
    if not listed or not hasattr(given, "__len__") or isinstance(given, str | bytes | bytearray):
        raise FeatureError(
            f"feature {key!r}: expected a list or array with one item a row, got "
            f"{type(given).__name__}"
        )
    try:
        column = _raw(given, spec) if isinstance(spec, RawFeature) else _plain(given, library, spec)
    except InvalidValue as invalid:
        raise invalid.located(place.format(invalid.row), key) from None
    if isinstance(column, FlatColumn) and column.present is not None and not column.present.any():
        column = FlatColumn([], 0, present=column.present)  # nulls alone say nothing of the kind
    return column, len(given)


def _holds_integers_as_floats(given: Any, spec: Spec | None) -> bool:
    """Whether a nullable float column of pandas is declared as integers.

    NaN is then a blank, although such a column tells it from a null.
    """
    if spec is None or library_of(given) != "pandas" or spec._rule().dtype != "int64":
        return False
    return hasattr(getattr(given, "dtype", None), "numpy_dtype") and given.dtype.kind == "f"


def _plain(given: Any, library: str, spec: Spec | None) -> Column:
    if library:
        return _arrow(given, spec) if library == "pyarrow" else _pandas(given)
    if isinstance(given, Ragged):
        width = math.prod(given.values.shape[1:])
        return FlatColumn(given.values, row_splits=given.row_splits * width)
    return _array(given) if isinstance(given, np.ndarray) else list(given)


def _array(array: NDArray[Any]) -> Column:
    width = math.prod(array.shape[1:])
    if array.dtype.kind in "mM":
        times = np.ma.filled(array, array.dtype.type("NaT", np.datetime_data(array.dtype)))
        try:
            array = np.ma.masked_array(microseconds(times), np.isnat(times))
        except InvalidValue as invalid:
            invalid.row, invalid.position = (invalid.position or 0) // width, None
            raise
    present = None
    if isinstance(array, np.ma.MaskedArray):
        mask = np.ma.getmaskarray(array).reshape(len(array), width)
        present = np.asarray(~mask.any(axis=1))
        partly = ~present & ~mask.all(axis=1)
        if partly.any():
            raise InvalidValue(
                "expected a row masked wholly or not at all", row=int(partly.argmax())
            )
        if array.dtype.kind not in "biuf":
            rows = zip(array.data.tolist(), present, strict=True)
            return [row if kept else None for row, kept in rows]
        array = array.filled(0)
    if array.dtype == object:
        return list(array.tolist())
    return FlatColumn(array, width, present=present, scalar=array.ndim == 1)


def _rectangular(array: Any) -> NDArray[Any] | None:
    """Returns an Arrow column as one array, or None if it has nulls or lists of unequal lengths."""
    import pyarrow as pa

    array = _arrow_plain(array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array)
    shape = [len(array)]
    while is_list(array.type) and len(array) and not array.null_count:
        lengths = array.value_lengths().to_numpy()
        if (lengths != lengths[0]).any():
            return None
        shape.append(int(lengths[0]))
        array = _arrow_plain(array.flatten())
    if array.null_count or not pa.types.is_primitive(array.type):
        return None
    return np.asarray(array.to_numpy(zero_copy_only=False)).reshape(shape)


def _raw(given: Any, spec: RawFeature) -> Column:
    if library_of(given) == "pyarrow":
        array = _rectangular(given)
        given = given.to_pylist() if array is None else array
    if library_of(given) == "pandas":
        # Beside a missing value, to_numpy() would make floats of nullable integers.
        has_nulls = not isinstance(given.dtype, np.dtype) and given.isna().any()
        given = given.to_numpy(object, na_value=None) if has_nulls else given.to_numpy()
    if not isinstance(given, np.ndarray) or given.dtype == object:
        return list(given)
    try:
        data = spec._cast(given, (len(given), *spec.shape) if given.ndim > 2 else given.shape)
        if len(given):
            spec._check_size(len(data) // len(given))
    except InvalidValue as invalid:
        if invalid.position is not None:
            invalid.row, invalid.position = divmod(invalid.position, math.prod(given.shape[1:]))
        raise
    rows = Strings(data.data, np.arange(len(given) + 1) * spec._bytes)
    return FlatColumn(rows, scalar=True)


def _pandas(series: Any) -> Column:
    missing = np.asarray(series.isna())
    dtype = getattr(series.dtype, "numpy_dtype", series.dtype)
    if dtype.kind in "mM":
        return _array(series.to_numpy(dtype.base))
    if isinstance(dtype, np.dtype) and dtype.kind in "biuf":
        values = series.to_numpy(dtype, na_value=dtype.type(0)) if missing.any() else series
        return FlatColumn(np.asarray(values, dtype), present=~missing, scalar=True)
    return list(np.where(missing, None, np.asarray(series.astype(object))).tolist())  # type: ignore[call-overload]


def _arrow(array: Any, spec: Spec | None) -> Column:
    import pyarrow as pa

    if isinstance(array, pa.ChunkedArray):
        array = array.chunk(0) if array.num_chunks == 1 else _arrow_joined(array)
    array = _arrow_plain(array)
    if pa.types.is_null(array.type):
        return [None] * len(array)
    present = array.is_valid().to_numpy(zero_copy_only=False) if array.null_count else None
    splits = None
    while is_list(array.type):
        lengths = array.value_lengths().fill_null(0).to_numpy()
        if spec is None and splits is not None and (uneven := lengths != lengths[:1]).any():
            row = int(np.searchsorted(splits, uneven.argmax(), "right")) - 1
            raise UnevenLists(lengths[0], lengths[uneven][0], row)
        ends = np.cumsum(lengths, dtype=np.int64)
        bounds = np.concatenate([[0], ends])
        splits = bounds if splits is None else bounds[splits]
        array = _arrow_plain(array.flatten())
        if array.null_count:
            first = array.is_null().index(True).as_py()
            row = int(np.searchsorted(splits, first, "right")) - 1
            raise InvalidValue(
                "expected a value, got a null", row=row, position=first - splits[row]
            )
    try:
        is_decimal = pa.types.is_decimal(array.type)
        values = _decimals(array, spec) if is_decimal else _arrow_values(array)
    except InvalidValue as invalid:
        item, invalid.position = invalid.position or 0, None
        invalid.row = item if splits is None else int(np.searchsorted(splits, item, "right")) - 1
        raise
    return FlatColumn(values, 1, splits, present, scalar=splits is None)


def _decimals(array: Any, spec: Spec | None) -> NDArray[Any] | Strings | list[Any]:
    """Converts decimals as their spec says. Without one, those with no fraction are integers, as
    DuckDB's sums are, and others are refused."""
    import pyarrow as pa

    dtype = spec.dtype if spec else "int64" if array.type.scale == 0 else None
    if dtype == "float32":
        return _arrow_values(array.cast(pa.float64()))
    if dtype == "string":
        return _arrow_values(array.cast(pa.string()))
    if dtype != "int64":
        raise InvalidValue(
            f"expected numbers, text, bytes or lists of them, got Arrow's {array.type}; cast it",
            " to text to keep every digit, or declare the key as 'float32' or 'string' in the "
            "schema",
        )
    try:
        return _arrow_values(array.cast(pa.int64()))
    except pa.ArrowInvalid:  # the encoder says which value does not fit
        numbers = (number or 0 for number in array.to_pylist())
        return [int(number) if number == int(number) else number for number in numbers]


def _arrow_joined(chunks: Any) -> Any:
    import pyarrow as pa

    if pa.types.is_dictionary(chunks.type) and chunks.num_chunks:
        chunks = pa.chunked_array([_arrow_plain(chunk) for chunk in chunks.chunks])
    if pa.types.is_string(chunks.type) or pa.types.is_binary(chunks.type):
        chunks = chunks.cast(pa.large_binary())  # joined, they may pass 32-bit offsets
    return chunks.combine_chunks()


def _arrow_plain(array: Any) -> Any:
    """Returns the array without an extension type or a dictionary."""
    import pyarrow as pa

    if isinstance(array, pa.ExtensionArray):
        order = getattr(array.type, "permutation", None) or []
        if order != sorted(order):
            raise InvalidValue("expected row-major tensors; pass the column's to_numpy_ndarray()")
        array = array.storage
    if not pa.types.is_dictionary(array.type):
        return array
    values = array.dictionary
    if is_text(values.type):  # Arrow cannot take from views, which Polars' categories are
        values = values.cast(pa.large_binary())
    return values.take(array.indices)


def _arrow_values(array: Any) -> NDArray[Any] | Strings | list[Any]:
    import pyarrow as pa

    kind = array.type
    if pa.types.is_null(kind):
        return []
    if is_time(kind):
        return arrow_microseconds(array)
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind):
        values = array.drop_null().to_numpy(zero_copy_only=False)
        if not array.null_count:
            return np.asarray(values)
        filled = np.zeros(len(array), values.dtype)
        filled[array.is_valid().to_numpy(zero_copy_only=False)] = values
        return filled
    if not is_text(kind):
        raise InvalidValue(
            f"expected numbers, text, bytes or lists of them, got Arrow's {kind}; cast it"
        )
    if not len(array):
        return Strings.of([])
    array = array.cast(pa.large_binary())
    _, offsets, data = array.buffers()
    bounds = np.frombuffer(offsets, np.int64)[array.offset : array.offset + len(array) + 1]
    return Strings(b"" if data is None else data, bounds)
