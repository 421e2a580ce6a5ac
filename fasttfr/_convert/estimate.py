"""Estimates the size of a record from a sample of the images, which it has to look at."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from .._file_names import PICTURE_ENDINGS
from .._storage.files import even_sample

if TYPE_CHECKING:
    from .image_records import PlannedImages

_SIZES_SAMPLED = 256
_FEWEST_CONVERTED, _MOST_CONVERTED = 4, 32
_RECORD_OVERHEAD = 200
_OBJECT_KEYS, _OBJECT = 350, 32  # bytes
_MANY = 0.25


def record_size(records: PlannedImages) -> float:
    """Estimates the mean bytes of a record, before compression."""
    recipe, extras = records.options.recipe, records.labelling.extras
    size, channels = recipe.decoding.size, recipe.decoding.channels
    if not len(records.usable):
        return 1
    further = _RECORD_OVERHEAD
    if extras is not None:
        sample = even_sample(records.usable, _MOST_CONVERTED)
        further += len(extras.entries(sample).encoded.data) // len(sample)
    if records.targets is not None and records.targets.has_pictures:
        return _converted_size(records, with_targets=True) + further
    if records.objects is not None:
        further += _OBJECT_KEYS + _OBJECT * len(records.objects.rows) // len(records.usable)
    if size and recipe.encoding == "raw" and recipe.decoding.fit not in ("shorter", "longer"):
        return size[0] * size[1] * (channels or 3) + further
    return (_converted_size(records) if _converts_many(records) else _file_size(records)) + further


def _converts_many(records: PlannedImages) -> bool:
    """Whether the options or the extensions make file sizes a poor guide to the records'."""
    recipe = records.options.recipe
    if not recipe.keeps_most:
        return True
    names = records.images.names.take(even_sample(records.usable, _SIZES_SAMPLED))
    kept = (b".jpg", b".jpeg", b".png") if recipe.native.png else (b".jpg", b".jpeg")
    converted = names.ends_with(PICTURE_ENDINGS, True) & ~names.ends_with(kept, True)
    return bool(converted.mean() > _MANY)


def _file_size(records: PlannedImages) -> float:
    sizes = records.images.take(even_sample(records.usable, _SIZES_SAMPLED)).stamps()[:, 0]
    sizes = sizes[(sizes > 0) & (sizes <= records.options.recipe.max_file_size)]
    return int(sizes.sum()) / max(len(sizes), 1)


def _converted_size(records: PlannedImages, with_targets: bool = False) -> float:
    count = min(max(len(records.usable) // 100, _FEWEST_CONVERTED), _MOST_CONVERTED)
    # The shard count must not depend on `check`, which is no part of a job's identity.
    recipe = replace(records.options.recipe, check="structure")
    changes = {"recipe": recipe} | ({} if with_targets else {"targets": None})
    sizes = records.trial(even_sample(records.usable, count), **changes)
    sizes = sizes[sizes > 0]
    return int(sizes.sum()) / len(sizes) - _RECORD_OVERHEAD if len(sizes) else _file_size(records)
