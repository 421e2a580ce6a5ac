"""The mean and the standard deviation of one split's pictures, each of which counts equally."""

from __future__ import annotations

import heapq
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._loader.records import PendingPicture
from .._pixels.decode import DecodeOptions
from .._threads import map_all
from .fingerprints import Floats

_SAMPLED_PICTURES, _SAMPLED_PIXELS = 64, 8192
_DIGITS = 4


class _Sampled(NamedTuple):
    """A picture with a random `lot`. Those with the smallest lots form the sample."""

    lot: float
    number: int
    picture: PendingPicture
    variance: Floats  # of its thumbnail


def _lost_variance(sampled: _Sampled) -> NDArray[np.float64]:
    """Returns how much more variance each channel has in the picture than in its thumbnail."""
    pixels, _ = sampled.picture.parsed().decoded(DecodeOptions(3, deep=True))
    levels = pixels.reshape(-1, 3)
    if len(levels) > _SAMPLED_PIXELS:
        chosen = np.random.default_rng(sampled.number).integers(len(levels), size=_SAMPLED_PIXELS)
        levels = levels.take(chosen, axis=0)
    variance = np.ascontiguousarray(levels.T).var(axis=1) / np.iinfo(pixels.dtype).max ** 2
    return np.asarray(variance - sampled.variance)


class MeanAndStd:
    """Sums up the mean and the variance of pictures from their thumbnails.

    Thumbnails keep a picture's mean, but lose the variance of its fine detail. A random sample of
    pictures is decoded whole, to measure how much that is.
    """

    def __init__(self) -> None:
        self.count, self._sums, self._squares = 0, np.zeros(3), np.zeros(3)
        self._sample: list[_Sampled] = []
        self._chance = np.random.default_rng(0)
        self._is_grey = True

    def add(self, thumbnails: Floats, pictures: list[PendingPicture]) -> None:
        means, variances = thumbnails.mean(axis=(2, 3)), thumbnails.var(axis=(2, 3))
        self._sums += means.sum(axis=0)
        self._squares += (variances + means**2).sum(axis=0)
        self._is_grey = self._is_grey and bool((thumbnails == thumbnails[:, :1]).all())
        lots = self._chance.random(len(pictures)).tolist()
        numbers = range(self.count, self.count + len(pictures))
        new = map(_Sampled, lots, numbers, pictures, variances)
        self._sample = heapq.nsmallest(_SAMPLED_PICTURES, [*self._sample, *new])
        self.count += len(pictures)

    def mean_and_std(self, workers: int) -> tuple[tuple[float, ...], tuple[float, ...]]:
        """Returns both for red, green and blue, or one value of each if all pictures are grey."""
        mean = self._sums / self.count
        lost = np.mean(map_all(_lost_variance, self._sample, workers), axis=0)
        std = np.sqrt(np.maximum(self._squares / self.count - mean**2 + lost, 0))
        means, stds = np.round([mean, std], _DIGITS)[:, : 1 if self._is_grey else 3].tolist()
        return tuple(means), tuple(stds)
