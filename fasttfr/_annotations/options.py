"""The arguments of write_images that give objects and masks."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any

from .._labels.options import is_lookup
from .._messages import arg
from .._options import bad_argument, checked_int, distinct_names
from .._records.image_keys import CLASS_MASK, CLASS_MASK_FORMAT, INSTANCE_MASKS, OBJECT_KEYS
from .._storage.location import is_path, path_text


def _is_yolo_dataset(source: Any) -> bool:
    if not is_path(source):
        return False
    text = path_text(source)
    return text.lower().endswith((".yaml", ".yml")) and not os.path.isdir(text)


class ObjectOptions:
    """If there are boxes, `classes` and `label_offset` are theirs, and not the images' labels'."""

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
    ) -> None:
        self.is_dataset = _is_yolo_dataset(source)
        self.has_boxes = self.is_dataset or annotations is not None
        self.instance_masks = masks is True
        self.class_masks = None if masks is None or isinstance(masks, bool) else masks
        self.annotations = annotations
        self.box_format = box_format
        if annotations is not None and not is_path(annotations):
            from .._tables.frames import collected, is_frame

            if not is_frame(annotations) or isinstance(annotations, Mapping):
                rule = "the path of a COCO file, a folder of VOC or YOLO files, or a table of boxes"
                raise TypeError(bad_argument("annotations", rule, type(annotations)))
            self.annotations = collected(annotations)
        if not (self.class_masks is None or is_path(masks) or is_lookup(masks)):
            raise TypeError(bad_argument("masks", "a folder, a dict, a function or True", masks))
        self.classes = self.label_offset = None
        if self.has_boxes and classes is not None:
            self.classes = distinct_names("classes", classes)
        if self.has_boxes and label_offset is not None:
            self.label_offset = checked_int("label_offset", label_offset, -(2**31), 2**31)

        if self.is_dataset and annotations is not None:
            raise ValueError(
                f"a YOLO dataset has its own labels, so leave {arg('annotations')} out"
            )
        if box_format is not None and annotations is None:
            raise ValueError(
                f"{arg('box_format')} describes a table of boxes; pass one as {arg('annotations')}"
            )
        if self.instance_masks and not self.has_boxes:
            raise ValueError(
                f"{arg('masks', True)} stores the outlines in {arg('annotations')}; pass those too"
            )
        if preset is not None and self.any:
            raise ValueError(
                f"{arg('preset', preset)} has no keys for {arg('annotations')} or {arg('masks')}; "
                "leave it out"
            )

    @property
    def any(self) -> bool:
        return self.has_boxes or self.class_masks is not None

    @property
    def keys(self) -> list[str]:
        """Those that the records get."""
        keys = [*OBJECT_KEYS] * self.has_boxes + [INSTANCE_MASKS] * self.instance_masks
        return keys + [CLASS_MASK, CLASS_MASK_FORMAT] * (self.class_masks is not None)
