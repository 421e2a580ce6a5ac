"""Times as features hold them: microseconds since 1970 UTC, since midnight, or of a duration."""

from __future__ import annotations

import datetime
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._errors import InvalidValue
from .nested import is_list


def microseconds(times: NDArray[Any]) -> NDArray[np.int64]:
    """Converts datetime64 or timedelta64. The result is meaningless where they are NaT."""
    too_far = "expected a time within 290,000 years of 1970"
    try:
        converted = times.astype(f"{times.dtype.kind}8[us]")
    except OverflowError:
        raise InvalidValue(too_far, "; cast the column to integers") from None
    changed = (converted.astype(times.dtype) != times) & ~np.isnat(times)
    if changed.any():
        position = int(changed.argmax())
        if np.can_cast(times.dtype, converted.dtype):
            raise InvalidValue(too_far, "; cast the column to integers", position=position)
        raise InvalidValue(
            "expected a time in whole microseconds, got one with nanoseconds",
            "; round the column to microseconds, or cast it to int64 to keep every digit",
            position=position,
        )
    return converted.view(np.int64)


def is_time(kind: Any) -> bool:
    """Whether an Arrow type is a timestamp, a date, a time of day or a duration."""
    from pyarrow import types

    return bool(types.is_temporal(kind) and not types.is_interval(kind))


def _has_times(kind: Any) -> bool:
    return is_time(kind) or any(_has_times(kind.field(n).type) for n in range(kind.num_fields))


def _lost(value: Any, kind: Any) -> str | None:
    """Returns the problem, if Arrow drops or makes up anything in giving a Python object this
    type."""
    if isinstance(value, dict):
        losses = (_lost(value.get(field.name), field.type) for field in kind)
        return next(filter(None, losses), None)
    if is_list(kind) and isinstance(value, list | tuple | np.ndarray):
        return next(filter(None, (_lost(item, kind.value_type) for item in value)), None)
    if not is_time(kind) or type(value).__name__ == "NaTType":
        return None
    if isinstance(value, int):
        return "expected values of one type, got a number among times"
    if isinstance(value, datetime.datetime) and str(kind).startswith("date"):
        return "expected values of one type, got a datetime among dates"
    if isinstance(value, datetime.time) and value.tzinfo is not None:
        return "expected a time of day without a zone, got one with a zone"
    if getattr(value, "nanosecond", 0) or getattr(value, "nanoseconds", 0):
        return "expected a time in whole microseconds, got one with nanoseconds"
    return None


def check_python_times(objects: Iterable[Any], kind: Any) -> None:
    """Raises if the type `kind`, which Arrow has inferred, changes a time among these objects."""
    if not _has_times(kind):
        return
    for row, value in enumerate(objects):
        if problem := _lost(value, kind):
            raise InvalidValue(problem, "; convert it", position=row)


def _numpy_type(kind: Any) -> str:
    return f"m8[{getattr(kind, 'unit', 'D' if kind.bit_width == 32 else 'ms')}]"


def arrow_microseconds(array: Any) -> NDArray[np.int64]:
    """Converts an Arrow array of times. Nulls give 0."""
    ticks = array.view(f"int{array.type.bit_width}").fill_null(0).to_numpy()
    return microseconds(ticks.astype(np.int64, copy=False).view(_numpy_type(array.type)))


def arrow_times(stored: Any, kind: Any) -> Any:
    import pyarrow as pa

    ticks = stored.to_numpy().view("m8[us]").astype(_numpy_type(kind)).view(np.int64)
    return pa.array(ticks).cast(f"int{kind.bit_width}").view(kind)
