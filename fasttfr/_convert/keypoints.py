"""Moves an image's keypoints with its picture, and gives them as features."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._annotations.targets import Objects
from .._pixels.transform import Transform, oriented
from .._records.image_keys import (
    KEYPOINT_COUNT,
    KEYPOINT_TEXT,
    KEYPOINT_VISIBILITY,
    KEYPOINT_X,
    KEYPOINT_Y,
)

_UNDONE_BY = {6: 8, 8: 6}
_SLACK = 1  # pixels by which a point may miss the picture or the crop, and is put on its edge


def _moved(points: NDArray[np.float64], transform: Transform) -> NDArray[np.float64]:
    """Rows of y and x, each moved as a box without a size."""
    return transform.boxes(np.hstack([points, points]))[:, :2]


def _within(points: NDArray[np.float64], start: Any, size: Any) -> NDArray[np.bool_]:
    inside = (points >= np.subtract(start, _SLACK)) & (points <= np.add(start, size) + _SLACK)
    return np.asarray(inside.all(axis=1))


def keypoint_features(
    objects: Objects, rows: NDArray[np.int64], transform: Transform, described: int
) -> dict[str, Any]:
    """Of these objects, which describe the stored picture turned by the orientation `described`.

    A point that is not labelled, or is no longer in the picture, is at 0 with a visibility of 0.
    """
    assert objects.keypoints is not None
    stated, size = objects.keypoints[rows], oriented(transform.stored, described)
    points = stated[..., 1::-1].reshape(-1, 2) / (size if objects.in_pixels else 1)
    shown = (stated[..., 2].ravel() > 0) & _within(points * size, 0, size)
    back = Transform.fitting(size, _UNDONE_BY.get(described, described), None, "stretch")
    points = _moved(points, back)
    shown &= _within(points * transform.stored, transform.crop[:2], transform.crop[2:])
    y, x = (_moved(points, transform) * shown[:, None]).astype(np.float32).T
    visibility = stated[..., 2].astype(np.int64) * shown.reshape(stated.shape[:2])
    features = {
        KEYPOINT_X: x,
        KEYPOINT_Y: y,
        KEYPOINT_VISIBILITY: visibility.ravel(),
        KEYPOINT_COUNT: np.count_nonzero(visibility, axis=1),
    }
    if names := objects.keypoint_names:
        features[KEYPOINT_TEXT] = [text for n in objects.rows["class"][rows] for text in names[n]]
    return features
