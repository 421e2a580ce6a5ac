"""Cuts rows into splits by fractions. Their hashes decide, so a new row moves few others."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from .._errors import DatasetError
from .._messages import arg
from .._options import counted
from .items import Hashes

Integers = NDArray[np.integer]


def _commonest_classes(groups: Integers, classes: Integers) -> Integers:
    """Of each group. The lowest one wins a tie."""
    count = int(classes.max(initial=0)) + 1
    pairs, sizes = np.unique(groups * count + classes, return_counts=True)
    pairs = pairs[np.lexsort((-sizes, pairs // count))]
    return pairs[np.unique(pairs // count, return_index=True)[1]] % count


def _sides(hashes: Hashes, classes: Integers, sizes: Integers, shares: list[float]) -> Integers:
    """Cuts each class, ordered by hash, at the shares. The hashes are sorted, one for a group."""
    order = np.argsort(classes, kind="stable")
    _, firsts, counts = np.unique(classes[order], return_index=True, return_counts=True)
    before = np.concatenate([[0], np.cumsum(sizes[order])])
    # Each class rounds at a point of its own, or small splits would miss all small classes.
    rounding = (hashes[order[firsts]] % 1021 + 0.5) / 1021
    places = np.repeat(rounding, counts) * sizes[order]
    places += before[:-1] - np.repeat(before[firsts], counts)
    places /= np.repeat(before[firsts + counts] - before[firsts], counts)
    sides = np.empty(len(order), np.int32)
    sides[order] = np.searchsorted(np.cumsum(shares)[:-1], places, "right")
    return sides


def cut(
    hashes: Hashes, fractions: Mapping[str, float], classes: Integers | None = None
) -> dict[str, NDArray[np.int64]]:
    """Each split's positions among the hashes, with about its fraction of every class.

    Rows with equal hashes are a group, which stays together and counts as its commonest class.
    """
    distinct, groups, sizes = np.unique(hashes, return_inverse=True, return_counts=True)
    if classes is None:
        of_groups: Integers = np.zeros(len(distinct), np.int8)
    else:
        of_groups = _commonest_classes(groups, classes)
    sides = _sides(distinct, of_groups, sizes, list(fractions.values()))[groups]
    return {name: np.flatnonzero(sides == side) for side, name in enumerate(fractions)}


def check_none_is_empty(sizes: Mapping[str, int], unit: str, remedy: str = "") -> None:
    """`remedy` is a further way out, which begins with a comma."""
    for name, size in sizes.items():
        if not size and (total := sum(sizes.values())):
            raise DatasetError(
                f"the cut leaves split {name!r} with none of {counted(total, unit)}, since there "
                f"are too few that may be parted; give it a larger fraction or leave it out of "
                f"{arg('split')}{remedy}"
            )
