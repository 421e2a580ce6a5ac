"""What a batch gives beside its pictures: labels, masks or objects."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._errors import FeatureError
from .._pixels.masks import VOID
from .._pixels.transform import Transform
from .._ragged import Ragged
from .._records.image_keys import CLASS_MASK, OBJECT_LABEL
from .._skips import UnusableImage
from .objects import RecordObjects, bad_objects


def mask_of(objects: RecordObjects, transform: Transform) -> Any:
    if (mask := objects.class_mask(transform.stored)) is None:
        raise UnusableImage("no_mask", key=CLASS_MASK)
    return np.array(transform.mask(mask, VOID), order="C")


def objects_of(objects: RecordObjects, transform: Transform) -> Any:
    """Boxes are clipped to what is shown, and go if nothing is left of them."""
    boxes, labels = objects.sound_boxes(lenient=True), objects.labels()
    if labels is None and len(boxes):
        raise bad_objects(f"its boxes have no ids under {OBJECT_LABEL!r}")
    moved = transform.boxes(boxes.clip(0, 1)).astype(np.float32)
    kept = np.flatnonzero((moved[:, :2] < moved[:, 2:]).all(axis=1))
    return {"boxes": moved[kept], "labels": kept if labels is None else labels[kept]}


MOVED_TARGETS = {"mask": mask_of, "objects": objects_of}


def stacked_targets(targets: Sequence[Any], place: Callable[[int], str]) -> Any:
    first = targets[0]
    if isinstance(first, dict):
        splits = np.cumsum([0, *(len(each["labels"]) for each in targets)])
        return {key: Ragged(np.concatenate([t[key] for t in targets]), splits) for key in first}
    for number, target in enumerate(targets):
        if getattr(target, "shape", None) != getattr(first, "shape", None):
            raise FeatureError(
                f"{place(0)} and {place(number)} have labels of different lengths or kinds, which "
                "cannot share a batch; leave batch_size out"
            )
    return (
        None if first is None else np.array(targets, object if isinstance(first, bytes) else None)
    )
