"""Decides once for a whole set what the values of its masks mean.

The masks that the output holds already count first, and then a sample of the call's own. The
reading that results refuses any later mask that contradicts it.
"""

from __future__ import annotations

from collections import Counter
from contextlib import suppress

import numpy as np

from .._errors import DatasetError
from .._messages import arg, listed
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
from .._storage.files import Files, Indexes, even_sample
from .._threads import map_all, usable_cpus
from .attachments import LARGEST_FILE
from .legend import Legend
from .stored_masks import StoredMasks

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
        """Gives None for a mask that cannot be used, which the packer reports."""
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
        """The pixels of each level in grey and palette files, and in RGB files if all are grey."""
        in_rgb = {} if self.has_colours else {red: n for (red, _, _), n in self.colours.items()}
        return self.levels + Counter(in_rgb)

    @property
    def place_of_255(self) -> str:
        return self.places.get(VOID) or self.places[VOID, VOID, VOID]

    @property
    def is_open(self) -> bool:
        """Whether more masks could change the reading: all were empty, or palettes differ."""
        is_empty = not (self.has_colours or any(self.greys))
        return is_empty or len(self.palettes) > 1


def _survey(masks: Files) -> _Survey:
    survey, everything = _Survey(masks), np.arange(len(masks))
    sample = even_sample(everything, _SAMPLE)
    survey.add(sample)
    rest = np.setdiff1d(everything, sample)
    for start in range(0, len(rest), _SAMPLE):
        if not survey.is_open:
            break
        survey.add(rest[start : start + _SAMPLE])
    return survey


def _check_void(survey: _Survey) -> None:
    """Refuses a 255 that may be a class.

    It is void only if it is the lesser part of what is marked, and the other levels are not spread
    evenly up to it.
    """
    greys = survey.greys
    others = sorted(greys.keys() - {0, VOID})
    steps = np.linspace(0, VOID, len(others) + 2)[1:-1]
    is_spread = len(others) < VOID // 2 and bool((np.abs(others - steps) <= 1).all())
    if is_spread or greys[VOID] > sum(greys[level] for level in others):
        example = {level: index for index, level in enumerate([0, *others[:3], VOID])}
        raise DatasetError(
            f"the masks hold the levels {listed(sorted(greys), 8)}, and 255, as in "
            f"{survey.place_of_255}, could be a class or "
            f"void. Give each level its class index, as in {arg('mask_values', example)}; the "
            "index 255 is void"
        )


def _is_void_as_stored(survey: _Survey, stored: StoredMasks) -> bool:
    """Tells whether splits that were written from class indexes settle that 255 is void.

    If they have classes and no void, it refuses masks of only 0 and 255.
    """
    if not stored.splits or stored.values is not None:
        return False
    if stored.are_own and not stored.run.append:  # A repeated call reads its masks as before.
        return True
    indexes = stored.sampled_indexes()
    if VOID not in indexes and any(indexes) and survey.greys.keys() <= _BINARY.keys():
        if stored.are_own:  # An append has the options of its split.
            as_class = "save the masks with its index"
        else:
            as_class = f"give its index, as in {arg('mask_values', _BINARY)}"
        raise DatasetError(
            f"the masks of {stored.output.folder} were class indexes, so 255, as in "
            f"{survey.place_of_255}, could be a class or void. If it is void, pass "
            f"{arg('mask_values', {0: 0, VOID: VOID})}; if it is a class, {as_class}"
        )
    return VOID in indexes


def _inferred(survey: _Survey, stored: StoredMasks) -> MaskReading:
    greys = survey.greys
    if survey.has_colours:
        return MaskReading(is_voc=True, palette={n: c for c, n in voc_indexes().items()})
    if greys[VOID] and not _is_void_as_stored(survey, stored):
        if greys.keys() <= _BINARY.keys():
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


def _applies(values: MaskValues, survey: _Survey) -> bool:
    """Tells whether a mapping is for these masks. One of colours is not for grey indexes."""
    is_of_colours = all(isinstance(value, tuple) for value in values)
    is_grey = not survey.colours and not survey.by_index
    return not (is_of_colours and is_grey) or all((n, n, n) in values for n in survey.levels)


def _given_reading(values: MaskValues, stored: StoredMasks) -> MaskReading:
    """Reads masks by `values`. Levels that map to themselves fit a split of class indexes."""
    is_of_indexes = stored.are_own and stored.splits and stored.values is None
    if is_of_indexes and all(value == index for value, index in values.items()):
        return MaskReading()
    return MaskReading(values)


def reading_of(
    masks: Files, legend: Legend | None, is_given: bool, stored: StoredMasks
) -> tuple[MaskReading, dict[int, str]]:
    """Gives the reading of a call's masks, and the names of its classes as far as they are known.

    `is_given` says that the `legend` is the call's mask_values, and not one beside the masks.
    """
    survey = _Survey(masks) if is_given else _survey(masks)
    if legend is not None and (is_given or _applies(legend.values, survey)):
        stored.check_names(legend)
        reading = _given_reading(legend.values, stored)
        is_as_stored = reading.values == stored.values and (stored.are_own or not legend.names)
        return reading, stored.names if is_as_stored else legend.names
    if (values := stored.values) is not None and _applies(values, survey):
        return MaskReading(values, is_inferred=values == _BINARY), stored.names
    return _inferred(survey, stored), {}
