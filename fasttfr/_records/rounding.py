"""Finds the amounts whose cents float32 would change, and words the advice for rounded numbers."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._declarations import declare_list, declare_one
from .._errors import FeatureError, RoundedValue
from .._messages import arg, in_command
from .._specs import RawFeature

_CENTS_KEPT_BELOW = 2**17  # Below this, float32's steps are under a cent.
_SAMPLE = 64


def rounding_advice(key: str, option: str, is_scalar: bool) -> str:
    """Returns the end of the error's message. `option` is the argument that declares types."""

    def declared(dtype: str) -> str:
        if is_scalar:
            return declare_one(key, dtype, True, option)
        return declare_list(key, dtype, option)

    exact = f"{declared('string')} for text"
    if is_scalar and not in_command():
        exact += f", or {arg(option, {key: RawFeature([], 'float64')})} if none is blank"
    return (
        f"; to keep every digit, pass {declared('int64')} if all are whole, or {exact}; to accept "
        f"the rounding, pass {declared('float32')}"
    )


class Amounts(NamedTuple):
    """Whether a column's floats have at most two decimals, and the first that would lose some."""

    in_cents: bool = True
    loss: FeatureError | None = None

    def followed_by(self, later: Amounts) -> Amounts:
        return Amounts(self.in_cents and later.in_cents, self.loss or later.loss)

    def check(self) -> None:
        """Raises if cents would be lost. Call it for as much of the column as is known, since one
        value with more decimals shows that they are measurements."""
        if self.in_cents and self.loss is not None:
            raise self.loss


def _are_in_cents(values: NDArray[np.float64]) -> bool:
    return bool(((values.round(2) == values) | ~np.isfinite(values)).all())


def amounts_of(values: NDArray[np.float64], key: str, option: str, place: Any) -> Amounts:
    """Examines a column with one float a row, and NaN or 0 for a blank. `place` names a row."""
    with np.errstate(over="ignore"):
        if not _are_in_cents(values[:_SAMPLE]) or not _are_in_cents(values):
            return Amounts(False)
    rows = np.flatnonzero((abs(values) >= _CENTS_KEPT_BELOW) & (abs(values) <= 2**24))
    stored = values[rows].astype(np.float32).astype(np.float64)
    changed = stored.round(2) != values[rows]
    if not changed.any():
        return Amounts()
    row = int(rows[changed][0])
    invalid = RoundedValue(values[row], stored[changed][0])
    invalid.advice = rounding_advice(key, option, True)
    return Amounts(True, invalid.located(place(row), key, "column"))
