"""The objects and further pictures of some images, in the images' order: what the packer stores."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from .._dataset.classes import ClassList
from .._dataset.items import Hashes, mixed
from .._errors import DatasetError
from .._messages import arg
from .._native import Strings, content_hash
from .._storage.files import Files, Indexes
from .label_map import class_bytes

if TYPE_CHECKING:
    from .._pixels.masks import MaskReading

LARGEST_FILE = 1 << 30  # of annotations or a mask
# What became of a box, numbered as in C's ftr_object_outcome. Manifests store the words.
CLIPPED, MUCH_CLIPPED = 1, 5
CUT_BOXES = "cut_boxes"  # those that are much clipped, among a shard's losses
DROPPED = {2: "empty", 3: "outside", 4: "cropped"}
WHY_DROPPED = {
    "empty": "is empty or inverted",
    "outside": "lies outside the picture",
    "cropped": "lies outside the crop",
}


def dropped_box(place: str, reason: str) -> DatasetError:
    return DatasetError(
        f"{place}: {reason}; correct it ({arg('on_error', 'skip')} drops such boxes)"
    )


@dataclass(frozen=True)
class Objects:
    """Image i has rows[splits[i]:splits[i + 1]], whose classes are positions in `classes`."""

    images: NDArray[np.void]  # of the type ANNOTATED_IMAGE
    splits: NDArray[np.int64]
    rows: NDArray[np.void]  # of the type OBJECT
    in_pixels: bool
    classes: ClassList
    outlines: Strings | None
    keypoints: NDArray[np.float64] | None = None  # [row, point], with x, y and a visibility
    keypoint_names: list[list[bytes]] | None = None  # for each class, one for each point

    @property
    def class_names(self) -> Strings:
        return Strings.of(list(map(class_bytes, self.classes.names)))

    def named_keypoints(self) -> dict[str, list[str]]:
        """Returns the names of the keypoints of each class that has any, without the padding."""
        named = {}
        for name, own in zip(self.classes.names, self.keypoint_names or (), strict=False):
            if any(own):
                named[name] = b"\0".join(own).rstrip(b"\0").decode().split("\0")
        return named

    def rows_of(self, images: Indexes) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Returns the rows that these images have, and where each image's begin among them."""
        counts = self.splits[images + 1] - self.splits[images]
        splits = np.concatenate([np.zeros(1, np.int64), np.cumsum(counts)])
        return np.repeat(self.splits[images] - splits[:-1], counts) + np.arange(splits[-1]), splits

    def take(self, images: Indexes) -> Objects:
        rows, splits = self.rows_of(images)
        outlines = None if self.outlines is None else self.outlines.take(rows)
        return replace(
            self,
            images=self.images.take(images),
            splits=splits,
            rows=self.rows.take(rows),
            outlines=outlines,
            keypoints=None if self.keypoints is None else self.keypoints[rows],
        )

    def hashes(self) -> Hashes:
        """Hashes each image's objects. A stored record is reused while its hash stays the same, so
        every field that shapes a record counts here, except for the image's id.

        The classes that an image lacks do not count, so that new ones can be added.
        """
        ids = np.array(list(self.classes.ids), np.int64).view(np.uint64)
        classes = mixed(self.class_names.hashes(0), ids)
        if self.keypoint_names is not None:
            names = Strings.of([b"\0".join(own) for own in self.keypoint_names])
            classes = mixed(classes, names.hashes(0))
        boxes = self.rows.copy()
        boxes["class"] = 0
        sizes = np.ascontiguousarray(self.images["size"]).view(np.uint64)[:, 0]
        hashes = mixed(sizes, int(self.in_pixels))
        for array in (boxes, classes[self.rows["class"]], self.keypoints):
            if array is not None:
                row_size = array.itemsize * math.prod(array.shape[1:])
                hashes = mixed(hashes, Strings(array.tobytes(), self.splits * row_size).hashes(0))
        if (outlines := self.outlines) is not None:
            hashes = mixed(hashes, Strings(outlines.data, outlines.offsets[self.splits]).hashes(0))
        return hashes

    def counts(self, images: Indexes, dropped: list[tuple[int, int, str]]) -> dict[str, int]:
        """Counts each class's objects on these images, without those that were dropped."""
        lost = [self.splits[image] + position for image, position, _ in dropped]
        kept = np.setdiff1d(self.rows_of(images)[0], lost, assume_unique=True)
        counts = np.bincount(self.rows["class"][kept], minlength=len(self.classes))
        return dict(zip(self.classes.names, counts.tolist(), strict=True))

    def why_dropped(self, image: int, position: int, code: str) -> str:
        name = self.classes.names[self.rows["class"][self.splits[image] + position]]
        return f"the box of object {position} ({name!r}) {WHY_DROPPED[code]}"


@dataclass(frozen=True)
class Companion:
    """A further picture for each image, stored as `name`. One with a `mask_reading` is a mask of
    classes, and the others are extra pictures."""

    name: str
    files: Files
    mask_reading: MaskReading | None = None


@dataclass(frozen=True)
class Attachments:
    """The objects and the further pictures of some images. A mask is the first companion."""

    objects: Objects | None
    companions: tuple[Companion, ...] = ()

    @property
    def has_pictures(self) -> bool:
        return bool(self.companions) or (
            self.objects is not None and self.objects.outlines is not None
        )

    @property
    def needs_python(self) -> bool:
        """Whether there are masks or keypoints, since C moves only boxes and extra pictures."""
        objects = self.objects
        if objects is not None and (objects.outlines is not None or objects.keypoints is not None):
            return True
        return any(each.mask_reading is not None for each in self.companions)

    def take(self, images: Indexes) -> Attachments:
        objects = None if self.objects is None else self.objects.take(images)
        taken = (replace(each, files=each.files.take(images)) for each in self.companions)
        return Attachments(objects, tuple(taken))

    def hashes(self, count: int) -> Hashes:
        """Hashes what each of the `count` images gets from its targets.

        It leaves out the companions' files and the image's id, which an item has by themselves.
        """
        hashes = np.zeros(count, np.uint64) if self.objects is None else self.objects.hashes()
        for each in self.companions:
            if each.mask_reading is not None and each.mask_reading.values:
                meaning = sorted(map(repr, each.mask_reading.values.items()))
                hashes = mixed(hashes, content_hash(repr(meaning).encode()))
        return hashes
