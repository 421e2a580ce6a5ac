"""Rows of differing lengths."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


class Ragged:
    """A column whose row ``i`` is ``values[row_splits[i]:row_splits[i + 1]]``.

    Example::

        likes = fasttfr.Ragged([3, 7, 9], [0, 2, 2, 3])
        assert likes.to_list() == [[3, 7], [], [9]]
    """

    __module__ = "fasttfr"

    values: NDArray[Any]
    row_splits: NDArray[np.int64]

    def __init__(self, values: ArrayLike, row_splits: ArrayLike) -> None:
        # NumPy's own string types would drop trailing zero bytes and turn numbers into text.
        self.values = np.asarray(values)
        if np.ma.is_masked(values):
            raise ValueError("values has masked items; fill them, or leave them out")
        if not isinstance(values, np.ndarray) and self.values.dtype.kind not in "bi":
            exact = np.array(values, object)
            floats = self.values.dtype.kind == "f" and any(
                isinstance(item, float | np.floating) for item in exact.flat
            )
            self.values = self.values if floats else exact
        splits = np.asarray(row_splits)
        if not self.values.ndim:
            raise ValueError("values must be a list or an array, not a scalar")
        if splits.ndim != 1 or not len(splits) or splits.dtype.kind not in "iu":
            raise ValueError("row_splits must be a flat list of integers, one more than the rows")
        if splits[0] != 0 or splits[-1] != len(self.values) or (splits[1:] < splits[:-1]).any():
            raise ValueError(
                f"row_splits must rise from 0 to the number of values, {len(self.values)}; "
                f"got {np.array2string(splits, threshold=8)}"
            )
        self.row_splits = splits.astype(np.int64, copy=False)

    def __len__(self) -> int:
        return len(self.row_splits) - 1

    def __getitem__(self, row: int) -> NDArray[Any]:
        row = range(len(self))[row]
        return self.values[self.row_splits[row] : self.row_splits[row + 1]]

    def __iter__(self) -> Iterator[NDArray[Any]]:
        return (self[row] for row in range(len(self)))

    def to_list(self) -> list[list[Any]]:
        """Return the rows as Python lists."""
        return [row.tolist() for row in self]

    def __repr__(self) -> str:
        return f"Ragged(values={self.values!r}, row_splits={self.row_splits!r})"
