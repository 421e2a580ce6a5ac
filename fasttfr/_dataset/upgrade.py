"""Lets the call that wrote a finished split with release 1 or 2 accept it under today's defaults.

Those releases stored `check` among the options, by default left pictures unturned, and cut records
by their positions.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .._native import permutation

if TYPE_CHECKING:
    from .manifest import Manifest


def fill_in_checks(manifest: Manifest) -> None:
    for shard in manifest.shards:
        shard.check = shard.check or manifest.options.get("check")


def earlier_options(finished: Iterable[Manifest]) -> dict[str, Any]:
    """Returns what a call must count among its options for its digests to be these splits'.

    The orientation makes no difference to splits that hold no picture with a turning tag.
    """
    earlier = [manifest for manifest in finished if "check" in manifest.record_options]
    if not earlier:
        return {}
    options = earlier[0].record_options
    if options["upright"] or any(shard.rotated for each in earlier for shard in each.shards):
        return {"check": options["check"]}
    return {"check": options["check"], "upright": False}


def with_stored_doubles(table: dict[str, Any], stored: dict[str, Any]) -> dict[str, Any]:
    """Gives an appended table's columns the `stored` types that differ only in their name.

    Release 2 called a column double although it stored the values as float32.
    """
    wide = {
        (each["name"], each["type"].replace("double", "float")): each
        for each in stored["columns"]
        if "double" in each["type"]
    }
    columns = [wide.get((each["name"], each["type"]), each) for each in table["columns"]]
    return table | {"columns": columns}


def cut_by_position(
    count: int, fractions: Mapping[str, float], seed: int
) -> dict[str, NDArray[np.int64]]:
    """Returns each split's positions among the records, as rewrite and write_table cut them."""
    ends = np.rint(np.cumsum(list(fractions.values()))[:-1] * count).astype(np.int64)
    parts = np.split(permutation(count, seed ^ (2**64 - 1)), ends)
    return {name: np.sort(part) for name, part in zip(fractions, parts, strict=True)}
