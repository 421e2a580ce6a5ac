"""Cuts rows into splits by fractions. Their hashes decide, so a new row moves few others.

A side is a split's position among the fractions, and FREE stands for none.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._errors import DatasetError
from .._messages import arg
from .._options import counted
from .items import Hashes, positions_among

Integers = NDArray[np.integer[Any]]
FREE = -1


def joined_by_content(groups: Hashes, contents: Hashes) -> Hashes:
    """Makes one group, under its lowest hash, of all that have a known content in common."""
    order = np.argsort(contents, kind="stable")
    own, content = groups[order], contents[order]
    links = np.flatnonzero(
        (content[1:] == content[:-1]) & (content[1:] != 0) & (own[1:] != own[:-1])
    )
    lower: dict[int, int] = {}

    def lowest(group: int) -> int:
        while (parent := lower.get(group, group)) != group:
            lower[group] = group = lower.get(parent, parent)
        return group

    for first, second in zip(own[links].tolist(), own[links + 1].tolist(), strict=True):
        low, high = sorted((lowest(first), lowest(second)))
        lower[high] = low
    joined = np.array([(group, lowest(group)) for group in list(lower)], np.uint64).reshape(-1, 2)
    found = positions_among(joined[:, 0], groups)
    return np.where(found < 0, groups, joined[found, 1]) if len(joined) else groups


def _commonest_classes(groups: Integers, classes: Integers) -> Integers:
    """Of each group. The lowest one wins a tie."""
    count = int(classes.max(initial=0)) + 1
    pairs, sizes = np.unique(groups * count + classes, return_counts=True)
    pairs = pairs[np.lexsort((-sizes, pairs // count))]
    return pairs[np.unique(pairs // count, return_index=True)[1]] % count


@dataclass(frozen=True)
class Cut:
    fractions: Mapping[str, float]

    @cached_property
    def largest(self) -> int:
        names = list(self.fractions)
        return names.index(max(names, key=lambda name: (self.fractions[name], name == "train")))

    def _agreed(self, groups: Integers, sides: Integers, count: int) -> Integers:
        """Each group's side. A group that has rows on several sides gets the largest split."""
        groups, sides = groups[sides != FREE], sides[sides != FREE]
        agreed = np.full(count, FREE, np.int32)
        agreed[groups] = sides
        agreed[groups[agreed[groups] != sides]] = self.largest
        return agreed

    def held(self, hashes: Hashes, stored: Hashes, sides: Integers) -> Integers:
        """The side on which each hash is among the `stored` ones. A hash of 0 is on none."""
        distinct, groups = np.unique(stored[stored != 0], return_inverse=True)
        agreed = self._agreed(groups, sides[stored != 0], len(distinct))
        return np.append(agreed, FREE)[positions_among(distinct, hashes)]

    def either(self, first: Integers, second: Integers) -> Integers:
        """Merges two sides of each row. FREE yields, and a disagreement gives the largest split."""
        differ = (first != second) & (np.minimum(first, second) != FREE)
        return np.where(differ, self.largest, np.maximum(first, second))

    def counts(self, classes: Integers, sides: Integers, count: int) -> NDArray[np.int64]:
        """How many rows each of `count` classes has on each side."""
        cells = classes.astype(np.int64) * len(self.fractions) + sides
        cells = cells[(classes >= 0) & (sides != FREE)]
        return np.bincount(cells, minlength=count * len(self.fractions)).reshape(count, -1)

    def sides(
        self,
        hashes: Hashes,
        classes: Integers | None = None,
        held: Integers | None = None,
        kept: NDArray[np.int64] | None = None,
        members: tuple[Integers, Integers] | None = None,
    ) -> Integers:
        """Each row's side, so that every class comes close to the fractions.

        Rows with equal hashes are a group, which stays together and counts as its commonest class.
        It stays on the side on which a row of it is `held`. `kept` are the `counts` of further rows
        that the splits have. `members` pairs rows with their classes, of which a row may have
        several and the largest split must have all.
        """
        distinct, groups, sizes = np.unique(hashes, return_inverse=True, return_counts=True)
        own = (
            np.zeros(len(distinct), np.int8)
            if classes is None
            else _commonest_classes(groups, classes)
        )
        sides = np.full(len(distinct), FREE, np.int32)
        count = int(own.max(initial=0)) + 1 if kept is None else len(kept)
        present = np.zeros((count, len(self.fractions)), np.int64) if kept is None else kept
        if held is not None:
            sides[:] = self._agreed(groups, held, len(distinct))
            present = present + self.counts(own[groups], sides[groups], count)
        free = sides == FREE
        sides[free] = self._placed(distinct[free], own[free], sizes[free], present)
        if members is not None:
            shown = self._showing_every_class(sides, free, groups[members[0]], members[1])
            # If each class has one row, the rule would leave the other splits nothing.
            if kept is not None or len(np.unique(shown)) >= len(np.unique(sides)):
                return shown[groups]
        return sides[groups]

    def _placed(
        self, hashes: Hashes, classes: Integers, sizes: Integers, present: NDArray[np.int64]
    ) -> Integers:
        """Cuts each class's groups, in the order of their sorted hashes, by what the sides lack."""
        order = np.argsort(classes, kind="stable")
        own, firsts, counts = np.unique(classes[order], return_index=True, return_counts=True)
        before = np.concatenate([[0], np.cumsum(sizes[order])])
        totals = before[firsts + counts] - before[firsts]
        # Each class rounds at a point of its own, or small splits would miss all small classes.
        rounding = (hashes[order[firsts]] % 1021 + 0.5) / 1021
        places = np.repeat(rounding, counts) * sizes[order]
        places += before[:-1] - np.repeat(before[firsts], counts)
        places /= np.repeat(totals, counts)
        shares, present = np.array(list(self.fractions.values())), present[own]
        had = present.sum(axis=1, keepdims=True)
        lacking = np.maximum(shares * (had + totals[:, None]) - present, 0)
        ends = np.where(had, lacking / lacking.sum(axis=1, keepdims=True), shares).cumsum(axis=1)
        sides = np.zeros(len(order), np.int32)
        for end in ends.T[:-1]:
            sides[order] += places >= np.repeat(end, counts)
        return sides

    def _showing_every_class(
        self, sides: Integers, free: NDArray[np.bool_], groups: Integers, classes: Integers
    ) -> Integers:
        """Moves the first free group of each class that the largest split lacks into it."""
        lacking = ~np.isin(classes, classes[sides[groups] == self.largest]) & free[groups]
        groups, classes, sides = groups[lacking], classes[lacking], sides.copy()
        order = np.argsort(groups, kind="stable")
        sides[groups[order][np.unique(classes[order], return_index=True)[1]]] = self.largest
        return sides

    def parts(self, sides: Integers) -> dict[str, NDArray[np.int64]]:
        """Each split's positions among the rows."""
        return {name: np.flatnonzero(sides == side) for side, name in enumerate(self.fractions)}

    def check_none_is_empty(
        self, sides: Integers, unit: str, has_groups: bool, holds: bool
    ) -> None:
        """`holds` says that stored rows have kept their sides."""
        sizes = np.bincount(sides, minlength=len(self.fractions))
        for name in np.array(list(self.fractions))[sizes == 0].tolist() if len(sides) else ():
            groups = f", make the groups of {arg('group_by')} smaller," if has_groups else ""
            advice = f"give it a larger fraction{groups} or leave it out of {arg('split')}"
            if holds:
                advice = (
                    f"what is stored keeps its split, so pass another {arg('seed')} to cut afresh"
                )
            raise DatasetError(
                f"the cut leaves split {name!r} with none of {counted(len(sides), unit)}, since "
                f"too few of them may go there; {advice}"
            )
