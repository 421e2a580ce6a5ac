"""The warning for a whole number, such as an id or a time, that float32 changes."""

from __future__ import annotations

import numpy as np

from .._messages import arg
from .._options import warn


def warn_of_rounding(
    key: str,
    value: float,
    advice: str = "",
    to_accept: str = "float32 values",
) -> None:
    """`value` is a Tally's `rounded`. `advice` follows "To keep every digit,"."""
    advice = advice or (
        f"pass a {arg('schema')} that declares the key as VarLenFeature('int64'), "
        "FixedLenFeature([], 'int64') or RawFeature([], 'float64')"
    )
    warn(
        f"feature {key!r}: {int(value)} is stored as {int(np.float32(float(value)))}, since "
        "float32 keeps about seven digits, and other values of this key may change too. To keep "
        f"every digit, {advice}; to accept the rounding, pass {to_accept}"
    )


def warn_of_rounding_in_example(key: str) -> None:
    """Leaves the value out, so that Python shows a loop's warnings only once for each key."""
    warn(
        f"feature {key!r}: a whole number changes, since float32 keeps about seven digits. To keep "
        f"every digit, pass only ints under this key in {arg('features')}; to accept the rounding, "
        "pass float32 values"
    )
