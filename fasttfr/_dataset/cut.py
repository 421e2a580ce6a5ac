"""Cuts rows into splits by fractions. Their hashes decide, so a new row moves few others.

A side is a split's position among the fractions, and FREE stands for none.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._errors import DatasetError
from .._messages import arg, counted
from .disjoint_sets import DisjointSets
from .items import Hashes, positions_among

Integers = NDArray[np.integer[Any]]
FREE = -1


class Marks(NamedTuple):
    """The hashes by which a row is recognized in a stored split. A hash of 0 is unknown.

    `groups` is None if the call has no groups, and `names` is None if rows have no names.
    """

    contents: Hashes
    groups: Hashes | None = None
    names: Hashes | None = None


def joined_by_content(groups: Hashes, contents: Hashes) -> Hashes:
    """Merges the groups that have a known content in common, and returns each row's group.

    A merged group takes the lowest of its hashes.
    """
    distinct, numbers = np.unique(groups, return_inverse=True)
    sets, is_known = DisjointSets(len(distinct)), contents != 0
    sets.join_equal(numbers[is_known], contents[is_known])
    return distinct[sets.leaders[numbers]]


def _is_among(hashes: Hashes, others: Hashes) -> NDArray[np.bool_]:
    return np.isin(hashes, others[others != 0])


def _commonest_classes(groups: Integers, classes: Integers) -> Integers:
    """Returns the class that most rows of each group have. The lowest one wins a tie."""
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
        """Returns each group's side. A group with rows on several sides gets the largest split."""
        groups, sides = groups[sides != FREE], sides[sides != FREE]
        agreed = np.full(count, FREE, np.int32)
        agreed[groups] = sides
        agreed[groups[agreed[groups] != sides]] = self.largest
        return agreed

    def _looked_up(self, hashes: Hashes, stored: Hashes, sides: Integers) -> Integers:
        """Returns the side on which each hash is among the `stored` ones, or FREE."""
        distinct, groups = np.unique(stored[stored != 0], return_inverse=True)
        agreed = self._agreed(groups, sides[stored != 0], len(distinct))
        return np.append(agreed, np.int32(FREE))[positions_among(distinct, hashes)]

    def held(self, new: Marks, stored: Marks, sides: Integers, appends: bool) -> Integers | None:
        """Returns the side to which the `stored` rows bind each new row, or None without any.

        A row follows the stored row with its content, or else that with its name, and also the
        stored rows of its group. If those disagree, it goes to the largest split.
        """
        if not len(sides):
            return None
        held = self._looked_up(new.contents, stored.contents, sides)
        is_replaced = _is_among(stored.contents, new.contents)
        if new.names is not None and stored.names is not None:
            by_name = self._looked_up(new.names, stored.names[~is_replaced], sides[~is_replaced])
            held = np.where(held == FREE, by_name, held)
            is_replaced |= _is_among(stored.names, new.names)
        if new.groups is None or stored.groups is None:
            return held
        # Under overwrite, a row that comes again takes the group that it has now. Under append,
        # every stored row stays in the group that it had.
        binds = np.s_[:] if appends else ~is_replaced
        by_group = self._looked_up(new.groups, stored.groups[binds], sides[binds])
        disagree = (held != by_group) & (held != FREE) & (by_group != FREE)
        return np.where(disagree, self.largest, np.maximum(held, by_group))

    def counts(self, classes: Integers, sides: Integers, count: int) -> NDArray[np.int64]:
        """Counts the rows that each of `count` classes has on each side."""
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
        """Returns each row's side, so that every class comes close to the fractions.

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
        """Returns the sides of free groups, whose `hashes` are sorted.

        The groups of a class are lined up, and each side takes a stretch as long as what it lacks
        of its share, given the rows that are `present` there.
        """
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
        """Returns each split's positions among the rows."""
        return {name: np.flatnonzero(sides == side) for side, name in enumerate(self.fractions)}

    def check_none_is_empty(
        self, sides: Integers, unit: str, has_groups: bool, holds: bool
    ) -> None:
        """Refuses a cut that leaves a split empty.

        The advice depends on `holds`, which says that stored rows have kept their sides.
        """
        sizes = np.bincount(sides, minlength=len(self.fractions))
        if not len(sides) or sizes.all():
            return
        name = list(self.fractions)[int(sizes.argmin())]
        groups = f", make the groups of {arg('group_by')} smaller," if has_groups else ""
        advice = f"give it a larger fraction{groups} or leave it out of {arg('split')}"
        if holds:
            advice = f"what is stored keeps its split, so pass another {arg('seed')} to cut afresh"
        raise DatasetError(
            f"the cut leaves split {name!r} with none of {counted(len(sides), unit)}, since too "
            f"few of them may go there; {advice}"
        )
