"""Finds the pictures that have the same bytes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._dataset.items import Hashes, mixed
from .._native import Strings
from .._storage.files import Files, Indexes
from .._threads import map_all

_AT_ONCE = 256  # files for a worker
_NO_LABEL = Strings.of([b""]).hashes(0)[0]


def _in_parts(rows: Indexes) -> list[Indexes]:
    return [rows[start : start + _AT_ONCE] for start in range(0, len(rows), _AT_ONCE)]


def _repeats(values: NDArray[Any]) -> NDArray[np.bool_]:
    distinct, counts = np.unique(values, return_counts=True)
    return np.asarray(counts[distinct.searchsorted(values)] > 1)


def contents_of(
    images: Files,
    rows: Indexes,
    stored: NDArray[np.void],
    namesakes: Indexes,
    largest: int,
    workers: int,
) -> Hashes:
    """Returns the content hash of each row's file if another may equal it, and otherwise 0.

    The others are those of the `rows` and the `stored` items. A file is not read if it has the
    stamp of its namesake among these, which is -1 for none.
    """
    parts = map_all(lambda part: images.take(part).stamps(), _in_parts(rows), workers)
    sizes, versions = np.concatenate([np.zeros((0, 2), np.int64), *parts]).T
    contents, named = np.zeros(len(rows), np.uint64), np.flatnonzero(namesakes >= 0)
    for column, own in (("size", sizes), ("version", versions)):
        named = named[stored[column][namesakes[named]] == own[named]]
    contents[named] = stored["content"][namesakes[named]]
    # A web server need not tell a size, which is then below 0.
    unread = np.flatnonzero(
        _repeats(np.append(sizes, stored["size"]))[: len(rows)] & (contents == 0)
    )
    if images.is_remote:
        chosen = _in_parts(rows[unread])
        sampled = map_all(lambda part: images.take(part).sample_hashes(), chosen, workers)
        samples = np.concatenate([np.zeros(0, np.uint64), *sampled])
        unsampled = np.append(stored["size"], sizes[unread][samples == 0])
        are_alike = _repeats(mixed(sizes[unread].view(np.uint64), samples))
        unread = unread[are_alike | np.isin(sizes[unread], unsampled)]

    def read(part: Indexes) -> None:
        contents[part] = images.take(rows[part]).content_hashes(largest)

    map_all(read, _in_parts(unread), workers)
    return contents


def count_copies(splits: Sequence[Sequence[tuple[Hashes, Hashes]]], own: int) -> dict[str, int]:
    """Counts copies, conflicts and leaks, from the contents and labels of each split's shards.

    The first `own` splits are the call's. Copies that lie wholly among the others are left out.
    """
    shards = [(side, *shard) for side, split in enumerate(splits) for shard in split]
    contents = np.concatenate([np.zeros(0, np.uint64), *(each for _, each, _ in shards)])
    rows = np.argsort(contents)[np.count_nonzero(contents == 0) :]
    ordered = contents[rows]
    starts = np.flatnonzero(np.append(True, ordered[1:] != ordered[:-1]))
    if len(starts) >= len(rows):
        return {}
    labels = np.concatenate([each for _, _, each in shards])
    sides = np.repeat([side for side, _, _ in shards], [len(each) for _, each, _ in shards])
    firsts = np.minimum.reduceat(rows, starts).repeat(np.diff(starts, append=len(rows)))
    copies = (rows != firsts) & (sides[firsts] < own)
    are_labelled = (labels[rows] != _NO_LABEL) & (labels[firsts] != _NO_LABEL)
    return {
        "copies": int(copies.sum()),
        "conflicts": int((copies & are_labelled & (labels[rows] != labels[firsts])).sum()),
        "leaks": int((copies & (sides[rows] != sides[firsts])).sum()),
    }
