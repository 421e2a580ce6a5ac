"""Joins rows into groups: a union-find that works on whole arrays."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.intp]


class DisjointSets:
    """Rows that are joined into groups. `leaders` has the lowest row of each row's group."""

    def __init__(self, count: int) -> None:
        self.leaders: Rows = np.arange(count)

    def join(self, first: Rows, second: Rows) -> None:
        """Joins the group of each row in `first` with that of its partner in `second`."""
        while (apart := self.leaders[first] != self.leaders[second]).any():
            first, second = self.leaders[first[apart]], self.leaders[second[apart]]
            np.minimum.at(self.leaders, np.maximum(first, second), np.minimum(first, second))
            while not np.array_equal(above := self.leaders[self.leaders], self.leaders):
                self.leaders = above

    def join_equal(self, rows: Rows, values: NDArray[np.generic]) -> None:
        """Joins those of the rows whose values are equal."""
        _, firsts, places = np.unique(values, return_index=True, return_inverse=True)
        self.join(rows, rows[firsts[places]])

    def groups(self) -> list[Rows]:
        """Returns the groups that have several rows, in the order of their leaders."""
        rows = np.flatnonzero(np.bincount(self.leaders)[self.leaders] > 1)
        rows = rows[np.argsort(self.leaders[rows], kind="stable")]
        return np.split(rows, np.flatnonzero(np.diff(self.leaders[rows])) + 1) if len(rows) else []
