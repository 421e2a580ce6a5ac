"""Tells masks that lie among the pictures of a source by their names, as in a_mask.png."""

from __future__ import annotations

import re

import numpy as np
from numpy.typing import NDArray

from .._errors import DatasetError
from .._messages import arg, counted
from .._storage.files import Files
from .._system import fsdecode

_WORDS = ("mask", "seg", "segmentation", "label", "gt")
_ENDINGS = tuple(
    f"{word}.{extension}".encode()
    for word in _WORDS
    for extension in ("png", "tif", "tiff", "bmp", "gif", "jpg")
)
_SUFFIX = re.compile(rf"[-_.](?:{'|'.join(_WORDS)})$", re.I)
_MASK_FOLDER = re.compile(
    r"(?:^|/)(?:\w+[-_])?(?:masks?|labels?|annotations?|gt|ground_?truth|trimaps?|segmentation\w*)"
    r"(?:/|$)",
    re.I,
)
_PICTURE_FOLDER = re.compile(r"(?:image|img|photo|picture|frame|rgb)s?(?:/|$)", re.I)


def without_mask_suffix(stem: str) -> str:
    return _SUFFIX.sub("", stem)


def _in_folders(files: Files, pattern: re.Pattern[str]) -> NDArray[np.bool_]:
    folders, positions = files.names.folders()
    return np.array([bool(pattern.search(fsdecode(name))) for name in folders])[positions]


def _with_suffix(files: Files) -> NDArray[np.bool_]:
    found = files.names.ends_with(_ENDINGS, True)
    if found.any():
        found[found] = [bool(_SUFFIX.search(stem)) for stem in files.where(found).stems()]
    return found


def named_like_masks(files: Files) -> NDArray[np.bool_]:
    return _with_suffix(files) | _in_folders(files, _MASK_FOLDER)


def _twins_by_suffix(files: Files) -> NDArray[np.bool_]:
    """Finds files such as a_mask.png, if at least half of the other pictures have one."""
    found = _with_suffix(files)
    if found.any():
        others = set(files.where(~found).stems())
        twins = sum(without_mask_suffix(stem) in others for stem in files.where(found).stems())
        found &= 2 * twins >= max(len(others), 1)
    return found


def _twins_by_folder(files: Files) -> NDArray[np.bool_]:
    """Finds files in a folder of masks that are named as those in a folder of images are.

    Any other folder does not count, since mask/1.jpg beside no_mask/1.jpg are classes.
    """

    def names(chosen: NDArray[np.bool_]) -> list[str]:
        stems = files.where(chosen).stems()
        return [without_mask_suffix(stem.rpartition("/")[2]) for stem in stems]

    found = _in_folders(files, _MASK_FOLDER)
    if found.any():
        pictures = _in_folders(files, _PICTURE_FOLDER)
        found &= ~pictures
        others, own = set(names(pictures)), names(found)
        found &= 2 * sum(name in others for name in own) > len(own)
    return found


def mask_twins(files: Files) -> NDArray[np.bool_]:
    """Tells which files are named like the masks of others among them."""
    return _twins_by_suffix(files) | _twins_by_folder(files)


def check_no_mask_twins(images: Files, folders_are_classes: bool) -> None:
    twins = _twins_by_suffix(images) if folders_are_classes else mask_twins(images)
    if twins.any():
        raise DatasetError(
            f"the source has {counted(int(twins.sum()), 'file')} named like the masks of its other "
            f"pictures, such as {images.place(int(np.argmax(twins)))!r}. To store them as masks, "
            f"pass {arg('masks', str(images.root))}. Otherwise choose the pictures with a glob, "
            "or pass a list of all the files if these are pictures too"
        )
