"""Moves an image's keypoints with its picture, and gives them as features."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._annotations.attachments import Objects
from .._pixels.transform import Transform, oriented
from .._records.image_keys import (
    KEYPOINT_COUNT,
    KEYPOINT_TEXT,
    KEYPOINT_VISIBILITY,
    KEYPOINT_X,
    KEYPOINT_Y,
)

_SLACK = 1  # pixels by which a point may miss the picture or the crop, and is put on its edge


def keypoint_features(
    objects: Objects, rows: NDArray[np.int64], transform: Transform, described: int
) -> dict[str, Any]:
    """Returns the features for the keypoints of the objects in `rows`.

    Their coordinates are those of the stored picture once it is turned by the EXIF orientation
    `described`.

    A point that is not labelled, or is no longer in the picture, is at 0 with a visibility of 0.
    """
    assert objects.keypoints is not None
    stated, size = objects.keypoints[rows], oriented(transform.stored, described)
    points = stated[..., 1::-1].reshape(-1, 2) / (size if objects.in_pixels else 1)
    points, is_in_picture = Transform.undoing(size, described).points(points, _SLACK)
    points, is_in_crop = transform.points(points, _SLACK)
    shown = (stated[..., 2].ravel() > 0) & is_in_picture & is_in_crop
    y, x = (points * shown[:, None]).astype(np.float32).T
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
