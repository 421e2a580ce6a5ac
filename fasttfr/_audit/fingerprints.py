"""Sums a picture up in its lowest cosine terms, which survive saving again and resizing.

A fingerprint is a row of int8: 16 x 16 terms of brightness, and 4 x 4 of each of two colour
differences. Mirroring a picture only turns the sign of every second term.
"""

from __future__ import annotations

import functools

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Fingerprints = NDArray[np.int8]

SIDE = 32  # of the thumbnails that fingerprints are taken from
HASH_BITS = 256
_TERMS, _COLOUR_TERMS = 16, 4  # along each axis
_SHAPE = _TERMS**2
LENGTH = _SHAPE + 2 * _COLOUR_TERMS**2

# Copies of photographs correlate by 0.99 or more, and different ones by under 0.6. Different pages
# of text in one layout come to 0.9.
_LEAST_CORRELATION = 0.95
# Colours agree if they differ by at most this share of the stronger one, plus the noise.
_COLOUR_SHARE, _COLOUR_NOISE = 0.3, 4
_BLANK_RANGE = 4.5 / 255
_AT_ONCE = 4096

_YCBCR = np.array([[0.299, 0.587, 0.114], [-0.169, -0.331, 0.5], [0.5, -0.419, -0.081]], np.float32)
_MIRROR = np.resize(np.array([1, -1], np.float32), LENGTH)


@functools.cache
def _cosines() -> Floats:
    """Returns the cosine basis in the shape [terms, SIDE], scaled so that the first term is the
    mean."""
    rows: Floats = np.cos(np.pi * np.outer(range(_TERMS), np.arange(SIDE) + 0.5) / SIDE)
    rows[1:] *= np.sqrt(2)
    return (rows / SIDE).astype(np.float32)


def fingerprints_of(thumbnails: Floats) -> Fingerprints:
    """Takes thumbnails of the shape [count, 3, SIDE, SIDE], with values from 0 to 1."""
    count, cosines = len(thumbnails), _cosines()
    planes = (_YCBCR @ thumbnails.reshape(count, 3, -1)).reshape(thumbnails.shape)
    terms = cosines @ planes @ cosines.T
    # A photograph's terms fall with their frequency, so this gives all an equal say.
    frequencies = np.hypot(*np.indices((_TERMS, _TERMS), np.float32))
    shape = (terms[:, 0] * frequencies).reshape(count, -1)
    shape *= 127 / np.maximum(np.abs(shape).max(axis=1, keepdims=True), 1e-9)
    colour = terms[:, 1:, :_COLOUR_TERMS, :_COLOUR_TERMS].reshape(count, -1) * 254
    return np.asarray(np.hstack([shape, colour]).round().clip(-127, 127), np.int8)


def are_blank(thumbnails: Floats) -> NDArray[np.bool_]:
    """Returns for each thumbnail whether it is of nearly one colour."""
    ranges = np.ptp(thumbnails, axis=(2, 3)).max(axis=1)
    blank: NDArray[np.bool_] = ranges < _BLANK_RANGE
    # A picture of 16 bits may use few of its levels and yet show much.
    levels = thumbnails[blank] * 255
    is_deep = (np.abs(levels - levels.round()) > 1e-3).any(axis=(1, 2, 3))
    blank[blank] = ~is_deep | (ranges[blank] < _BLANK_RANGE / 257)
    return blank


def hashes_of(fingerprints: Fingerprints) -> NDArray[np.uint8]:
    """Returns a hash of 256 bits for each fingerprint, as bytes.

    Each bit tells on which side of a random plane a picture lies, so the better two pictures
    correlate, the more bits they share. Mirroring a picture swaps its hash's halves.
    """
    planes = np.random.default_rng(0).standard_normal((_SHAPE, HASH_BITS // 2), np.float32)
    planes = np.hstack([planes, planes * _MIRROR[:_SHAPE, None]])
    hashes = np.empty((len(fingerprints), HASH_BITS // 8), np.uint8)
    for start in range(0, len(hashes), _AT_ONCE):
        shapes = fingerprints[start : start + _AT_ONCE, :_SHAPE].astype(np.float32)
        hashes[start : start + _AT_ONCE] = np.packbits(shapes @ planes > 0, axis=1)
    return hashes


def _dots(first: Floats, second: Floats) -> Floats:
    products: Floats = np.einsum("ij,ij->i", first, second)
    return products


def _lengths(rows: Floats) -> Floats:
    return np.sqrt(_dots(rows, rows))


def _agree(first: Floats, second: Floats) -> NDArray[np.bool_]:
    """Returns for each pair of rows whether their shapes correlate and their colours are alike."""
    (shape, colour), (other_shape, other_colour) = (np.hsplit(x, [_SHAPE]) for x in (first, second))
    least = _LEAST_CORRELATION * _lengths(shape) * _lengths(other_shape)
    weaker, stronger = np.sort([_lengths(colour), _lengths(other_colour)], axis=0)
    is_grey = weaker < 1
    same_colours = _lengths(colour - other_colour) <= _COLOUR_SHARE * stronger + _COLOUR_NOISE
    return np.asarray((_dots(shape, other_shape) > least) & (same_colours | is_grey))


def are_copies(first: Fingerprints, second: Fingerprints) -> NDArray[np.bool_]:
    """Returns for each pair of rows whether they show one picture, as it is or mirrored."""
    one, other = first.astype(np.float32), second.astype(np.float32)
    return _agree(one, other) | _agree(one, other * _MIRROR)
