"""Times as features hold them: microseconds since 1970 UTC, since midnight, or of a duration."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._errors import InvalidValue


def microseconds(times: NDArray[Any]) -> NDArray[np.int64]:
    """From datetime64 or timedelta64. The result is meaningless where they are NaT."""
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
    """Of an Arrow type: a timestamp, a date, a time of day or a duration."""
    from pyarrow import types

    return bool(types.is_temporal(kind) and not types.is_interval(kind))


def _numpy_type(kind: Any) -> str:
    return f"m8[{getattr(kind, 'unit', 'D' if kind.bit_width == 32 else 'ms')}]"


def arrow_microseconds(array: Any) -> NDArray[np.int64]:
    """Nulls give 0."""
    ticks = array.view(f"int{array.type.bit_width}").fill_null(0).to_numpy()
    return microseconds(ticks.astype(np.int64, copy=False).view(_numpy_type(array.type)))


def arrow_times(stored: Any, kind: Any) -> Any:
    import pyarrow as pa

    ticks = stored.to_numpy().view("m8[us]").astype(_numpy_type(kind)).view(np.int64)
    return pa.array(ticks).cast(f"int{kind.bit_width}").view(kind)
