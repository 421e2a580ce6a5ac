"""Finds the groups of copies among fingerprints, without comparing all with all.

Each round sorts the pictures by a band, which is a few bytes of their hashes, and compares each
only with the next few. So the time is that of sorting, however many copies one picture has.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from .._dataset.disjoint_sets import DisjointSets
from .fingerprints import HASH_BITS, Fingerprints, are_copies, hashes_of

Rows = NDArray[np.intp]

# Among a million pictures, the faintest copies meet in one round of ten, and plain ones in most.
_ROUNDS = 40
_BAND_BYTES, _NEIGHBOURS = 5, 4
_MOST_DIFFERENT_BITS = 56  # The faintest copies differ by 26 on average, and strangers by 128.
_PAIRS_AT_ONCE = 8192
_HALF = HASH_BITS // 16  # in bytes


def _band(hashes: NDArray[np.uint8], places: Rows) -> NDArray[np.uint64]:
    """Packs each hash's bytes at these places into the highest bytes of one number."""
    band = np.zeros((len(hashes), 8), np.uint8)
    for number, place in enumerate(places):
        band[:, 7 - number] = hashes[:, place]
    return band.view("<u8").reshape(-1)


def _neighbours(hashes: NDArray[np.uint8], places: Rows) -> Iterator[tuple[Rows, Rows]]:
    """Sorts the hashes by one band, and yields the pairs of rows that come to lie close together.

    A pair counts only if its bands share more leading bits than neighbours do by chance.
    """
    row_bits = np.uint64(len(hashes).bit_length())
    mirrored = (places + _HALF) % (2 * _HALF)
    bands = np.minimum(_band(hashes, places), _band(hashes, mirrored))
    # With the row in its lowest bits, a plain sort does the work of the much slower argsort.
    bands = bands >> row_bits << row_bits | np.arange(len(hashes), dtype=np.uint64)
    bands.sort()
    rows = (bands & np.uint64(2 ** int(row_bits) - 1)).astype(np.intp)
    starts = bands >> (np.uint64(62) - row_bits)
    for step in range(1, _NEIGHBOURS + 1):
        alike = np.flatnonzero(starts[:-step] == starts[step:])
        yield rows[alike], rows[alike + step]


def _bit_counts(rows: NDArray[np.uint8]) -> NDArray[np.integer]:
    if hasattr(np, "bitwise_count"):  # from NumPy 2.0
        return np.asarray(np.einsum("ij->i", np.bitwise_count(rows.view(np.uint64)), dtype=int))
    return np.asarray(np.unpackbits(rows, axis=1).sum(axis=1))


def _are_near(first: NDArray[np.uint8], second: NDArray[np.uint8]) -> NDArray[np.bool_]:
    mirrored = np.roll(second, _HALF, axis=1)
    bits = np.minimum(_bit_counts(first ^ second), _bit_counts(first ^ mirrored))
    return np.asarray(bits <= _MOST_DIFFERENT_BITS)


def join_copies(sets: DisjointSets, fingerprints: Fingerprints, rows: Rows) -> None:
    """Joins the copies among these rows of the fingerprints."""
    hashes, chance = hashes_of(fingerprints)[rows], np.random.default_rng(0)

    def confirmed(first: Rows, second: Rows) -> Iterator[NDArray[np.intp]]:
        for start in range(0, len(first), _PAIRS_AT_ONCE):
            pairs = np.array([each[start : start + _PAIRS_AT_ONCE] for each in (first, second)])
            pairs = rows[pairs[:, _are_near(*hashes.take(pairs, axis=0))]]
            pairs = pairs[:, np.not_equal(*sets.leaders[pairs])]
            yield pairs[:, are_copies(*fingerprints[pairs])]

    for _ in range(_ROUNDS):
        # A symmetric picture's halves are equal, so a band takes each byte from only one of them.
        places = chance.permutation(_HALF)[:_BAND_BYTES] + _HALF * chance.integers(
            2, size=_BAND_BYTES
        )
        for first, second in _neighbours(hashes, places):
            if len(first):
                sets.join(*np.hstack(list(confirmed(first, second))))
