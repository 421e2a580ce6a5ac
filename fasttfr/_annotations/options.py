"""The arguments of write_images that give objects, masks and extra pictures."""

from __future__ import annotations

import numbers
import os
import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from .._labels.options import is_lookup
from .._messages import arg
from .._options import bad_argument, checked_int, distinct_names
from .._records.image_keys import (
    CLASS_MASK,
    CLASS_MASK_FORMAT,
    INSTANCE_MASKS,
    KEYPOINT_KEYS,
    OBJECT_KEYS,
    picture_keys,
)
from .._storage.location import is_path, path_text

if TYPE_CHECKING:
    from .._pixels.masks import Colour, MaskValues

_VALUE = r"(?:[0-9]{1,5}|#[0-9a-fA-F]{6})"
_PAIRS = re.compile(rf"{_VALUE}=[0-9]+(?:,{_VALUE}=[0-9]+)*")  # as the command takes them
_TAKEN_NAMES = ("image", "label", "mask", "objects", "index", "window")  # as ImageLoader's targets


def _level_or_colour(key: Any) -> int | Colour:
    if isinstance(key, str) and re.fullmatch(_VALUE, key):
        return tuple(bytes.fromhex(key[1:])) if key[0] == "#" else int(key)
    if isinstance(key, numbers.Integral):
        return int(key)
    if isinstance(key, tuple) and len(key) == 3:
        return tuple(checked_int("a colour in mask_values", part, 0, 255) for part in key)
    rule = "a grey level, or a colour such as (255, 0, 0) or '#ff0000'"
    raise TypeError(bad_argument("a key of mask_values", rule, key))


def parsed_mask_values(values: Mapping[Any, Any]) -> MaskValues:
    """Checks a mapping that a call gives, or that a manifest stores."""
    return {
        _level_or_colour(key): checked_int(f"mask_values[{key!r}]", index, 0, 255)
        for key, index in values.items()
    }


def _mask_values(values: Any) -> Any:
    """Checks the argument, and gives a mapping, a legend's path, or None."""
    if isinstance(values, str) and _PAIRS.fullmatch(values):
        values = {pair.split("=")[0]: int(pair.split("=")[1]) for pair in values.split(",")}
    if values is None or is_path(values):
        return values
    if not isinstance(values, Mapping) or not values:
        rule = "a dict from grey levels or colours to class indexes, or a legend's path"
        raise TypeError(bad_argument("mask_values", rule, values))
    return parsed_mask_values(values)


def stored_mask_values(values: MaskValues | None) -> dict[str, int] | None:
    """Gives the mapping in a form that fits JSON, and that mask_values takes again."""
    texts = {
        str(key) if isinstance(key, int) else f"#{bytes(key).hex()}": index
        for key, index in (values or {}).items()
    }
    return dict(sorted(texts.items())) or None


def _extra_images(given: Any) -> dict[str, Any]:
    """Checks the argument, and sorts it, so that records do not depend on a dict's order."""
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        rule = "a dict from names to pictures, such as {'sharp': 'folder'}"
        raise TypeError(bad_argument("extra_images", rule, given))
    for name, pictures in given.items():
        if not (isinstance(name, str) and name and name.isprintable()):
            raise TypeError(bad_argument("a key of extra_images", "a name", name))
        if name in _TAKEN_NAMES or name.startswith("image/"):
            raise ValueError(
                f"{arg('extra_images')}: {name!r} has another meaning in a record or a batch; "
                f"choose another name, or for masks of classes pass {arg('masks')}"
            )
        if not (is_path(pictures) or is_lookup(pictures)):
            rule = "a folder, a glob, a column's name, a dict or a function"
            raise TypeError(bad_argument(f"extra_images[{name!r}]", rule, type(pictures)))
    return {name: given[name] for name in sorted(given)}


def _is_yolo_dataset(source: Any) -> bool:
    if not is_path(source):
        return False
    text = path_text(source)
    return text.lower().endswith((".yaml", ".yml")) and not os.path.isdir(text)


class ObjectOptions:
    """The arguments about boxes and further pictures, checked against each other.

    If there are boxes, `classes` and `label_offset` apply to them, and not to the images' labels.
    """

    def __init__(
        self,
        source: object,
        *,
        annotations: Any,
        masks: Any,
        classes: Sequence[str] | None,
        label_offset: int | None,
        preset: str | None,
        box_format: str | None,
        mask_values: Any,
        other_classes: str,
        extra_images: Any,
    ) -> None:
        self.is_dataset = _is_yolo_dataset(source)
        self.has_boxes = self.is_dataset or annotations is not None
        self.instance_masks = masks is True
        self.class_masks = None if masks is None or isinstance(masks, bool) else masks
        self.annotations, self.extra_images = annotations, _extra_images(extra_images)
        self.box_format, self.other_classes = box_format, other_classes
        self.mask_values = _mask_values(mask_values)
        if annotations is not None and not is_path(annotations):
            from .._tables.frames import collected, is_frame

            if not is_frame(annotations) or isinstance(annotations, Mapping):
                rule = (
                    "the path of a file or a dataset's folder, a column's name, or a table of boxes"
                )
                raise TypeError(bad_argument("annotations", rule, type(annotations)))
            self.annotations = collected(annotations)
        if not (self.class_masks is None or is_path(masks) or is_lookup(masks)):
            raise TypeError(bad_argument("masks", "a folder, a dict, a function or True", masks))
        self.label_offset = label_offset if self.has_boxes else None
        self.classes = None
        if self.has_boxes and classes is not None:
            self.classes = distinct_names("classes", classes)

        if self.is_dataset and annotations is not None:
            raise ValueError(
                f"a YOLO dataset has its own labels, so leave {arg('annotations')} out"
            )
        if box_format is not None and annotations is None:
            raise ValueError(
                f"{arg('box_format')} describes a table of boxes; pass one as {arg('annotations')}"
            )
        if mask_values is not None and self.class_masks is None:
            raise ValueError(
                f"{arg('mask_values')} describes masks of classes; pass those as {arg('masks')}"
            )
        if other_classes == "drop" and classes is None:
            raise ValueError(
                f"{arg('other_classes', 'drop')} keeps only some classes; pass those as "
                f"{arg('classes', ...)}"
            )
        if self.instance_masks and not self.has_boxes:
            raise ValueError(
                f"{arg('masks', True)} stores the outlines in {arg('annotations')}; pass those too"
            )
        if preset is not None and self.extra_images:
            raise ValueError(
                f"{arg('preset', preset)} has no keys for {arg('extra_images')}; leave it out"
            )
        if preset is not None and self.any:
            raise ValueError(
                f"{arg('preset', preset)} has no keys for {arg('annotations')} or {arg('masks')}; "
                "leave it out"
            )

    @property
    def any(self) -> bool:
        return self.has_boxes or self.class_masks is not None or bool(self.extra_images)

    @property
    def names_numbers(self) -> bool:
        """Whether `classes` overrules the names that files give to numbered classes."""
        return bool(self.classes) and self.other_classes != "drop"

    @property
    def columns(self) -> list[str]:
        """The arguments that may name columns of the source."""
        given = self.annotations, self.class_masks, *self.extra_images.values()
        return [each for each in given if isinstance(each, str)]

    @property
    def keys(self) -> list[str]:
        """The keys that the records may get."""
        keys = [*OBJECT_KEYS, *KEYPOINT_KEYS] if self.has_boxes else []
        if self.instance_masks:
            keys.append(INSTANCE_MASKS)
        keys += [key for name in self.extra_images for key in picture_keys(name).values()]
        if self.class_masks is not None:
            keys += [CLASS_MASK, CLASS_MASK_FORMAT]
        return keys
