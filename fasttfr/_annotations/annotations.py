"""What every reader of boxes gives: the objects as their files state them, in columns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._errors import DatasetError
from .._messages import Place
from .._native import OBJECT, Strings

_WIDEST_FRACTION = 2  # boxes may stick out, but not by the whole picture
_ONE_PIXEL = 1.05
_LARGEST_SIDE = 2**31


def malformed(place: str, problem: str) -> DatasetError:
    return DatasetError(f"{place}: {problem}")


def unread_format(place: str, name: str, export: str = "COCO, Pascal VOC or YOLO") -> DatasetError:
    return malformed(place, f"it is {name}, which is not read; export the set as {export}")


def is_turned(angle: object) -> bool:
    """Whether this rotation, in degrees, changes what a box covers. Words are no rotation."""
    try:
        return float(str(angle)) % 180 > 0
    except ValueError:
        return False


def rotated_box(place: str, marker: str) -> DatasetError:
    """Makes the refusal of a rotated box. `marker` is what states the rotation in the file."""
    return malformed(
        place,
        f"the box is rotated by {marker}, and records hold only upright boxes; give the upright "
        "box around the object, and remove the rotation",
    )


def object_rows(boxes: ArrayLike, classes: ArrayLike) -> NDArray[np.void]:
    """Makes OBJECT rows without an area. `boxes` are xmin, ymin, xmax and ymax, as in files."""
    rows = np.zeros(np.size(classes), OBJECT)
    rows["box"] = np.reshape(boxes, (-1, 4))[:, [1, 0, 3, 2]]
    rows["class"], rows["area"] = classes, -1
    return rows


def stated_sizes(sides: ArrayLike) -> NDArray[np.uint32]:
    """Checks pairs of height and width, and gives zeros for one that no picture can have."""
    pairs = np.asarray(sides, np.float64).reshape(-1, 2)
    possible = ((pairs >= 1) & (pairs < _LARGEST_SIDE)).all(axis=1, keepdims=True)
    return np.where(possible, pairs, 0).round().astype(np.uint32)


@dataclass(kw_only=True)
class Annotations:
    """Object i is on images[owners[i]], and its class is a position in `names`."""

    title: str
    images: Sequence[str]  # their ids, which a Matcher takes
    owners: NDArray[np.int64]  # -1 for an image that is not among them
    objects: NDArray[np.void]  # of the type OBJECT
    place: Place  # of an object
    image_place: Place
    in_pixels: bool
    names: list[str]
    ids: list[int] | None = None  # of the names, if the files declare any
    by_position: bool = False  # the files only number their classes, from 0
    may_count_from_1: bool = False  # the numbers might start at 1 instead
    sizes: NDArray[np.uint32] | None = None
    source_ids: NDArray[np.int64] | None = None
    has_difficult: bool = False
    outlines: Strings | None = None  # COCO's `segmentation` as JSON, empty where there is none
    keypoints: NDArray[np.float64] | None = None  # [object, point], with x, y and a visibility
    keypoint_names: dict[str, list[str]] = field(default_factory=dict)  # by the class's name
    covers_all: bool = False  # an image that is not mentioned has no objects

    def take(self, rows: NDArray[np.int64]) -> Annotations:
        """Keeps only these objects."""
        return replace(
            self,
            owners=self.owners[rows],
            objects=self.objects.take(rows),
            place=lambda index: self.place(int(rows[index])),
            outlines=None if self.outlines is None else self.outlines.take(rows),
            keypoints=None if self.keypoints is None else self.keypoints[rows],
        )

    def check_keypoints(self) -> None:
        if (points := self.keypoints) is None:
            return
        is_odd = ~np.isin(points[..., 2], (0, 1, 2)) | ~np.isfinite(points).all(axis=2)
        reach = np.where(points[..., 2:] > 0, np.abs(points[..., :2]), 0)
        is_odd |= (reach > _WIDEST_FRACTION).any(axis=2) & (not self.in_pixels)
        if is_odd.any():
            index, point = np.argwhere(is_odd)[0].tolist()
            raise malformed(
                self.place(index),
                f"its keypoint {point} is {points[index, point].tolist()}, where x and y in the "
                "box's unit and a visibility of 0, 1 or 2 belong; correct it",
            )

    def check_units(self, advice: str) -> None:
        """Refuses boxes that seem to be in the other unit. `advice` says how to convert them."""
        boxes = self.objects["box"]
        if not np.isfinite(boxes).all():
            first = int(np.argmin(np.isfinite(boxes).all(axis=1)))
            raise malformed(self.place(first), "a coordinate is blank or infinite; correct it")
        reach = np.abs(boxes).max(axis=1, initial=0)
        if self.in_pixels:
            suspects = (reach <= _ONE_PIXEL) & (boxes % 1 != 0).any(axis=1)
            if suspects.any():  # one speck among real boxes is only a bad box
                suspects &= ~np.isin(self.owners, self.owners[reach > _ONE_PIXEL])
            problem = "is in fractions, where pixels belong"
        else:
            suspects = reach > _WIDEST_FRACTION
            problem = "is in pixels, where fractions of the sides belong"
        if suspects.any():
            first = int(np.argmax(suspects))
            ymin, xmin, ymax, xmax = boxes[first].tolist()
            box = f"from ({xmin:g}, {ymin:g}) to ({xmax:g}, {ymax:g})"
            raise malformed(self.place(first), f"the box {box} {problem}; {advice}")
