"""Takes the boxes and masks from a record, whoever wrote it, and finds what is wrong with them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._dataset.schema import TFDS_OBJECT_LABEL, Schema
from .._pixels.formats import Size, open_image
from .._pixels.masks import BadMask, Indexes, checked_indexes, decode_mask
from .._records.image_keys import (
    AREA,
    CLASS_MASK,
    CLASS_MASK_FORMAT,
    CORNERS,
    CROWD,
    DIFFICULT,
    INSTANCE_MASKS,
    KEYPOINT_KEYS,
    KEYPOINT_X,
    OBJECT_LABEL,
    OBJECT_TEXT,
)
from .._skips import UnusableImage
from .fields import ImageFields, Row, decoded_texts

_TFDS_BOXES = "objects/bbox"
_PARALLEL = (OBJECT_LABEL, OBJECT_TEXT, AREA, CROWD, DIFFICULT)
_TFDS_CROWD = "objects/is_crowd"
_ROUNDING, _OVERSHOOT = 1e-6, 0.1

BOX_KEYS = (*CORNERS, *_PARALLEL, _TFDS_BOXES, TFDS_OBJECT_LABEL, _TFDS_CROWD)


class Keypoints(NamedTuple):
    """The keypoints of all the objects of a record, one object after another."""

    points: NDArray[np.float64]  # rows of y, x and visibility
    counts: list[int]  # for each object
    names: list[bytes]  # for each point, or none


def bad_objects(problem: str) -> UnusableImage:
    return UnusableImage("bad_objects", problem=problem)


def may_have_boxes(schema: Schema) -> bool:
    keys = {_TFDS_BOXES, schema.keys.get(CORNERS[0], CORNERS[0])}
    return not schema.specs or not keys.isdisjoint(schema.specs)


class RecordObjects(NamedTuple):
    """The boxes, keypoints and masks of a record. Its methods raise UnusableImage for bad ones."""

    row: Row
    fields: ImageFields

    def _key(self, role: str) -> str:
        return self.fields.keys.get(role, role)

    def _values(self, role: str) -> Any:
        values = self.row.get(self._key(role))
        return () if values is None else values

    def labels(self) -> NDArray[np.int64] | None:
        for values in (self._values(OBJECT_LABEL), self._values(TFDS_OBJECT_LABEL)):
            if isinstance(values, np.ndarray) and values.dtype == np.int64 and len(values):
                return values
        return None

    def names(self) -> list[str]:
        """Returns each object's class name, or else its id as text. It is empty if neither is
        stored."""
        if isinstance(texts := self._values(OBJECT_TEXT), list) and texts:
            return decoded_texts(texts)
        ids, names = self.labels(), self.fields.class_lists[1].names_by_id
        return [] if ids is None else [names.get(id_, str(id_)) for id_ in ids.tolist()]

    def _columns(self) -> dict[str, Any]:
        """Returns the lists that have a value for each box, with the four corners first."""
        flat = self._values(_TFDS_BOXES)
        if isinstance(flat, np.ndarray):
            columns = {f"{_TFDS_BOXES}[{n}::4]": flat[n::4] for n in range(4)}
            others: tuple[str, ...] = (TFDS_OBJECT_LABEL, _TFDS_CROWD)
        elif any(self._key(role) in self.row for role in CORNERS):
            columns = {self._key(role): self._values(role) for role in CORNERS}
            has_mask_files = isinstance(self._values(INSTANCE_MASKS), list)
            others = (*_PARALLEL, INSTANCE_MASKS) if has_mask_files else _PARALLEL
        else:
            return {}
        return columns | {self._key(r): self._values(r) for r in others if len(self._values(r))}

    def boxes(self) -> NDArray[np.float64]:
        """Returns rows of ymin, xmin, ymax and xmax, without checking their values."""
        columns = self._columns()
        if len(set(map(len, columns.values()))) > 1:
            lengths = ", ".join(f"{len(values)} in {key!r}" for key, values in columns.items())
            raise bad_objects(f"its objects' lists have unequal lengths: {lengths}")
        corners = list(columns.items())[:4]
        for key, values in corners:
            if len(values) and getattr(values, "dtype", None) != np.float32:
                raise bad_objects(f"{key!r} holds no floats, as boxes must")
        return np.array([values for _, values in corners], np.float64).reshape(4, -1).T

    def sound_boxes(self, lenient: bool = False) -> NDArray[np.float64]:
        """Returns the checked boxes. With `lenient`, they may be empty or stick out a little."""
        boxes, slack = self.boxes(), _OVERSHOOT if lenient else _ROUNDING
        within = (boxes >= -slack) & (boxes <= 1 + slack)
        in_order = np.less_equal if lenient else np.less
        sound = within.all(axis=1) & in_order(boxes[:, :2], boxes[:, 2:]).all(axis=1)
        if not sound.all():
            first = int(np.argmin(sound))
            ymin, xmin, ymax, xmax = boxes[first].tolist()
            box = f"box {first} (x from {xmin:g} to {xmax:g}, y from {ymin:g} to {ymax:g})"
            if all(within[first]):
                raise bad_objects(f"{box} is empty or inverted")
            raise bad_objects(f"{box} is out of range, which is 0 to 1")
        return boxes

    def crowds(self, boxes: int) -> NDArray[np.bool_]:
        """Returns for each of this many boxes whether it surrounds a crowd."""
        for values in (self._values(CROWD), self._values(_TFDS_CROWD)):
            if isinstance(values, np.ndarray) and len(values) == boxes:
                return np.asarray(values != 0)
        return np.zeros(boxes, bool)

    def has_keypoints(self) -> bool:
        return len(self._values(KEYPOINT_X)) > 0

    def keypoints(self) -> Keypoints:
        """Returns the keypoints, shared out among the boxes.

        The stored counts are the objects' numbers of keypoints only if they add up to all.
        Otherwise they count the labelled ones, as in COCO, and all objects have equally many. If no
        visibilities are stored, every point that is a number is visible.
        """
        boxes = len(self.boxes())
        x, y, visibility, counts, names = map(self._values, KEYPOINT_KEYS)
        if any(isinstance(each, list) and each for each in (y, x, visibility, counts)):
            raise bad_objects("its keypoints are text, not numbers")
        counts = list(map(int, counts))
        if not counts or sum(counts) != len(y):
            counts = [len(y) // max(boxes, 1)] * boxes
        visibility = visibility if len(visibility) else np.full(len(y), 2)
        is_whole = len(counts) == boxes and min(counts, default=0) >= 0
        if not is_whole or not sum(counts) == len(y) == len(x) == len(visibility):
            raise bad_objects(
                f"its keypoints do not fit its {boxes} boxes: it has {len(y)} y, {len(x)} x and "
                f"{len(visibility)} visibilities"
            )
        points = np.array([y, x, visibility], np.float64).T
        points[~np.isfinite(points).all(axis=1)] = 0
        if (abs(points[points[:, 2] > 0, :2] - 0.5) > 2).any():
            raise bad_objects("its keypoints are far out of range, which is 0 to 1")
        is_named = isinstance(names, list) and len(names) == len(y)
        return Keypoints(points, counts, names if is_named else [])

    def mask_files(self) -> tuple[bytes | None, list[bytes]]:
        """Returns the class mask and the instance masks, as far as they are encoded pictures."""
        masks, instances = self._values(CLASS_MASK), self._values(INSTANCE_MASKS)
        is_file = isinstance(masks, list) and any(masks) and not self._is_raw_mask()
        is_own = self._key(CLASS_MASK) == self.fields.picture_key
        files = instances if isinstance(instances, list) else []
        return masks[0] if is_file and not is_own else None, files

    def _is_raw_mask(self) -> bool:
        """Whether the mask holds raw panoptic ids, as in DeepLab2. Those are no classes."""
        formats = self._values(CLASS_MASK_FORMAT)
        return isinstance(formats, list) and formats[:1] == [b"raw"]

    def class_mask(self, size: Size) -> Indexes | None:
        data = self.mask_files()[0]
        return None if data is None else _decoded_mask("its mask", data, size)

    def instance_masks(self, size: Size) -> Iterator[Indexes]:
        if isinstance(values := self._values(INSTANCE_MASKS), np.ndarray) and len(values):
            if len(values) % (size[0] * size[1]):
                raise bad_objects(
                    f"its {len(values):,} mask values do not fill masks of {size[1]} x {size[0]}"
                )
            yield from map(checked_indexes, values.reshape(-1, *size) > 0)
        for number, data in enumerate(self.mask_files()[1]):
            yield _decoded_mask(f"the mask of object {number}", data, size)

    def check(self, size: Size) -> None:
        """Raises unless the boxes are sound and the masks fit a picture of this size."""
        self.sound_boxes()
        self.class_mask(size)
        for _ in self.instance_masks(size):
            pass


def _decoded_mask(which: str, data: bytes, size: Size) -> Indexes:
    try:
        image = open_image(data)
        if (image.height, image.width) == size:
            return decode_mask(image, data)[0]
    except (BadMask, UnusableImage) as problem:
        reason = str(problem) if isinstance(problem, BadMask) else problem.skip.message(False)
        raise bad_objects(f"{which} cannot be used: {reason}") from None
    mask = f"{image.width} x {image.height}"
    picture = f"{size[1]} x {size[0]}"
    raise bad_objects(f"{which} has {mask} pixels, but the picture has {picture}")
