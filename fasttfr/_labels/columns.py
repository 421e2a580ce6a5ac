"""Joins the user's mappings and functions to the images, as columns with a row for each image."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .._skips import Skip
from .._storage.files import Files

if TYPE_CHECKING:
    from .matching import Matcher
    from .options import Lookup


class PartialGroups(dict[str, str]):
    """A mapping for `group_by` under which an image that it does not name is a group by itself."""


def call_for_image(function: Callable[[Any], Any], source: Files, index: int) -> Any:
    """Calls the user's function with the image's Path or URL, which an exception then names."""
    try:
        return function(source.argument(index))
    except Exception as error:
        name = getattr(function, "__name__", "the function")
        note = f"raised by {name} for {source.place(index)}"
        error.__notes__ = [*getattr(error, "__notes__", ()), note]  # type: ignore[attr-defined,unused-ignore]
        raise


class ImageRows:
    """The images that columns are joined to, and which of them lack a value that they need.

    An image that is not `chosen` needs no value, and is no skip.
    """

    def __init__(self, images: Files, chosen: NDArray[np.bool_]) -> None:
        self.images, self.chosen, self.usable = images, chosen.copy(), chosen.copy()
        self.left_out: dict[int, Skip] = {}
        self.unused_rows = 0  # the most that a table or a mapping has

    @cached_property
    def matcher(self) -> Matcher:
        from .matching import Matcher

        return Matcher(self.images)

    def leave_out(self, images: NDArray[np.bool_], skip: Skip) -> None:
        """Skips these images. One that is skipped already keeps its first reason."""
        self.left_out |= dict.fromkeys(np.flatnonzero(images & self.usable).tolist(), skip)
        self.usable &= ~images

    def drop(self, images: NDArray[np.bool_]) -> None:
        """Leaves out images that the call does not want, which are no skips."""
        self.chosen &= ~(images & self.usable)
        self.usable &= ~images

    def column(
        self, lookup: Lookup, name: str, copy: Callable[[Any, int], Any] | None = None
    ) -> list[Any]:
        """Gives each image's value, or None. A function is called only for the usable images.

        `copy` gets each of its results and the image's index, since the function may fill one
        buffer again and again.
        """
        if isinstance(lookup, Mapping):
            values, unused = self.matcher.join_mapping(lookup, name)
            self.unused_rows = max(self.unused_rows, unused)
            return values
        values = [None] * len(self.images)
        for index in np.flatnonzero(self.usable).tolist():
            value = call_for_image(lookup, self.images, index)
            values[index] = value if copy is None else copy(value, index)
        return values
