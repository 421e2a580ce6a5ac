"""Decides once for a whole set what the values of its masks mean.

A sample decides. The reading that it gives refuses any later mask that contradicts it.
"""

from __future__ import annotations

from collections import Counter
from contextlib import suppress

import numpy as np

from .._errors import DatasetError
from .._messages import arg
from .._options import listed
from .._pixels.formats import open_image
from .._pixels.masks import (
    VOID,
    BadMask,
    Colour,
    MaskPixels,
    MaskReading,
    MaskValues,
    mask_pixels,
    voc_indexes,
)
from .._skips import Skip, UnusableImage
from .._storage.files import Files, Indexes, spread
from .._threads import map_all, usable_cpus
from .targets import LARGEST_FILE

_SAMPLE = 64
_BINARY: MaskValues = {0: 0, VOID: 1}


class _Survey:
    """What the masks that have been read hold."""

    def __init__(self, masks: Files) -> None:
        self._masks = masks
        self.levels, self.colours = Counter[int](), Counter[Colour]()  # in pixels
        self.by_index: dict[int, Colour] = {}  # of the palettes' entries that are used
        self.palettes: set[tuple[Colour, ...]] = set()
        self.places: dict[int | Colour, str] = {}  # where each value was first seen

    def _pixels(self, index: int) -> MaskPixels | None:
        """The packer reports a mask that cannot be used."""
        with suppress(BadMask, UnusableImage, FileNotFoundError):
            if not isinstance(data := self._masks.contents(index, LARGEST_FILE), Skip):
                return mask_pixels(open_image(data), data).summary()
        return None

    def add(self, indexes: Indexes) -> None:
        found = map_all(self._pixels, indexes.tolist(), usable_cpus())
        for index, pixels in zip(indexes.tolist(), found, strict=True):
            if pixels is None:
                continue
            if pixels.palette is not None:
                self.palettes.add(pixels.palette)
            for value, count in pixels.counts.items():
                self.places.setdefault(value, self._masks.place(index))
                if isinstance(value, tuple):
                    self.colours[value] += count
                    continue
                self.levels[value] += count
                if pixels.palette is not None:
                    self.by_index.setdefault(value, pixels.palette[value])

    @property
    def has_colours(self) -> bool:
        return any(len(set(colour)) > 1 for colour in self.colours)

    @property
    def greys(self) -> Counter[int]:
        """Of grey and palette files, and of RGB files if those are all grey."""
        in_rgb = {} if self.has_colours else {red: n for (red, _, _), n in self.colours.items()}
        return self.levels + Counter(in_rgb)

    @property
    def is_open(self) -> bool:
        """Whether more masks could change the reading: all were empty, or palettes differ."""
        is_empty = not (self.has_colours or any(self.greys))
        return is_empty or len(self.palettes) > 1


def _survey(masks: Files) -> _Survey:
    survey, everything = _Survey(masks), np.arange(len(masks))
    sample = spread(everything, _SAMPLE)
    survey.add(sample)
    rest = np.setdiff1d(everything, sample)
    for start in range(0, len(rest), _SAMPLE):
        if not survey.is_open:
            break
        survey.add(rest[start : start + _SAMPLE])
    return survey


def _check_void(survey: _Survey) -> None:
    """255 is void only as the lesser part of what is marked, and beside small indexes."""
    greys = survey.greys
    others = sorted(greys.keys() - {0, VOID})
    steps = np.linspace(0, VOID, len(others) + 2)[1:-1]
    is_spread = len(others) < VOID // 2 and bool((np.abs(others - steps) <= 1).all())
    if greys[VOID] and (is_spread or greys[VOID] > sum(greys[level] for level in others)):
        example = {level: index for index, level in enumerate([0, *others[:3], VOID])}
        raise DatasetError(
            f"the masks hold the levels {listed(sorted(greys), 8)}, and 255, as in "
            f"{survey.places.get(VOID) or survey.places[VOID, VOID, VOID]}, could be a class or "
            f"void. Give each level its class index, as in {arg('mask_values', example)}; the "
            "index 255 is void"
        )


def _inferred(survey: _Survey) -> MaskReading:
    greys = survey.greys
    if survey.has_colours:
        return MaskReading(is_voc=True, palette={n: c for c, n in voc_indexes().items()})
    if greys[VOID] and greys.keys() <= _BINARY.keys():
        return MaskReading(_BINARY, is_inferred=True)
    _check_void(survey)
    if any(map(any, survey.colours)) and survey.colours.keys() <= voc_indexes().keys():
        colour = max(survey.colours)
        choices = ({0: 0, colour[0]: index} for index in (1, voc_indexes()[colour]))
        raise DatasetError(
            f"{survey.places[colour]}: its colour {colour} could be a grey level, or Pascal VOC's "
            f"class {voc_indexes()[colour]}; give each level its class index, as in "
            + " or ".join(arg("mask_values", each) for each in choices)
        )
    if len(survey.palettes) == 1:
        return MaskReading(palette=dict(enumerate(min(survey.palettes))))
    return MaskReading(palette=survey.by_index or None, has_few_entries=True)


def reading_of(masks: Files, legend: MaskValues | None) -> MaskReading:
    """For a call without mask_values. `legend` is one that lies beside the masks."""
    survey = _survey(masks)
    if legend is None:
        return _inferred(survey)
    # A legend of colours says nothing of grey masks, unless it has their levels.
    is_of_colours = all(isinstance(value, tuple) for value in legend)
    is_grey = not survey.colours and not survey.by_index
    if is_of_colours and is_grey and not all((n, n, n) in legend for n in survey.levels):
        return _inferred(survey)
    return MaskReading(legend)
