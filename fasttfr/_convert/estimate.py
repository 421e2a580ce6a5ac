"""Estimates the size of a record from a sample of the images, which it has to look at."""

from __future__ import annotations

from contextlib import closing
from dataclasses import replace

from .._native import Run
from .._sources.matches import EXTENSIONS
from .._sources.source import spread
from .._threads import map_all, usable_cpus
from .plan import Plan

_SIZES_SAMPLED = 256
_FEWEST_CONVERTED, _MOST_CONVERTED = 4, 32
_RECORD_OVERHEAD = 200
_OBJECT_KEYS, _OBJECT = 350, 32  # bytes
_MANY = 0.25


def record_size(plan: Plan) -> float:
    """The mean bytes of a record, before compression."""
    recipe, extras = plan.options.recipe, plan.labelling.extras
    size, channels = recipe.decoding.size, recipe.decoding.channels
    if not len(plan.usable):
        return 1
    further = _RECORD_OVERHEAD
    if extras is not None:
        sample = spread(plan.usable, _MOST_CONVERTED)
        further += len(extras.entries(sample).encoded.data) // len(sample)
    if plan.targets is not None and plan.targets.has_masks:
        return _converted_size(plan, with_targets=True) + further
    if plan.objects is not None:
        further += _OBJECT_KEYS + _OBJECT * len(plan.objects.rows) // len(plan.usable)
    if size and recipe.encoding == "raw" and recipe.decoding.fit not in ("shorter", "longer"):
        return size[0] * size[1] * (channels or 3) + further
    return (_converted_size(plan) if _converts_many(plan) else _file_size(plan)) + further


def _converts_many(plan: Plan) -> bool:
    """Whether the options or the extensions make file sizes a poor guide to the records'."""
    recipe = plan.options.recipe
    if not recipe.keeps_most:
        return True
    names = plan.inputs.source.names.take(spread(plan.usable, _SIZES_SAMPLED))
    kept = (b".jpg", b".jpeg", b".png") if recipe.native.png else (b".jpg", b".jpeg")
    converted = names.ends_with(EXTENSIONS, True) & ~names.ends_with(kept, True)
    return bool(converted.mean() > _MANY)


def _file_size(plan: Plan) -> float:
    sizes = plan.inputs.source.take(spread(plan.usable, _SIZES_SAMPLED)).stamps()[:, 0]
    sizes = sizes[(sizes > 0) & (sizes <= plan.options.recipe.max_file_size)]
    return int(sizes.sum()) / max(len(sizes), 1)


def _converted_size(plan: Plan, with_targets: bool = False) -> float:
    count = min(max(len(plan.usable) // 100, _FEWEST_CONVERTED), _MOST_CONVERTED)
    # The shard count must not depend on `check`, which is no part of a job's identity.
    recipe = replace(plan.options.recipe, check="structure")
    sample = replace(plan.shard_of(spread(plan.usable, count)), extras=None, recipe=recipe)
    sample = sample if with_targets else replace(sample, targets=None)
    with closing(sample.open(lambda place, skip: None)) as packer:
        workers = min(plan.options.run.workers, usable_cpus())  # each thread keeps freed memory
        map_all(lambda i: packer.pack(Run(), i, i + 1, None, 1), range(len(sample)), workers)
    sizes = packer.record_sizes[packer.record_sizes > 0]
    return int(sizes.sum()) / len(sizes) - _RECORD_OVERHEAD if len(sizes) else _file_size(plan)
