"""Recovers the plan of write_images from the splits that an earlier call began or finished."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from itertools import accumulate, pairwise

import numpy as np

from .._dataset.items import Items, name_of, read_keys
from .._dataset.manifest import Manifest
from .._dataset.plan import SplitPlan, as_array, even_bounds
from .._dataset.split import PLAN_FILE, Split, SplitState
from .._skips import MISSING
from .image_records import PlannedImages
from .stored_items import items_of


def _shards(
    split: Split, stored: Manifest, finished: bool, inputs: str | None
) -> list[Items] | None:
    """Returns each shard's items, or None if any are unknown. An unfinished job has only keys."""
    if finished:
        skips = (skip for each in stored.shards for _, skip in each.skipped)
        # A split without lists is planned anew, unless files vanished while it was written: then
        # only its records tell the plan.
        reads = stored.inputs != inputs and any(skip.code == MISSING for skip in skips)
        lists = [
            items_of(split, stored, index) if reads else split.items(index, entry, False)
            for index, entry in enumerate(stored.shards)
        ]
        return None if None in lists else list(filter(None, lists))
    if (planned := read_keys(split.work / PLAN_FILE)) is None:
        return None
    bounds = pairwise(even_bounds(len(planned[0]), stored.shard_count))
    return [Items.of_keys(planned[0].take(np.arange(*each))) for each in bounds]


def _is_divided_as_asked(records: PlannedImages, splits: list[SplitPlan]) -> bool:
    """Whether the splits, the groups and the order that the source declares are kept."""
    labelling, groups = records.labelling, []
    for each in splits:
        rows = as_array(each.rows)
        rows = rows[rows < len(records.images)]
        if labelling.splits is not None and not labelling.splits[each.job.split][rows].all():
            return False
        if not (records.options.output.shuffle or each.job.totals) and (np.diff(rows) < 0).any():
            return False
        groups.append(np.unique(labelling.groups[1][rows] if labelling.groups else rows[:0]))
    return len(np.unique(np.concatenate(groups))) == sum(map(len, groups))


def stored_plan(
    records: PlannedImages, begun: Mapping[Split, SplitState], job_of: Callable[[str], Manifest]
) -> list[SplitPlan]:
    """Returns the plan of the `begun` splits, or no splits if the source no longer fits it.

    It fits if the plan lists every usable image, and if no file that has left the source has a
    finished record. `job_of` gives the call's manifest for a split's name.
    """
    jobs, layouts = [], []
    for split, state in begun.items():
        assert state.manifest is not None
        stored, job = state.manifest, job_of(state.manifest.split)
        if (layout := _shards(split, stored, state.finished, job.inputs)) is None:
            return []
        job.inputs, job.shard_count = stored.inputs, stored.shard_count
        job.release, job.totals = stored.release, stored.totals
        jobs.append(job)
        layouts.append(layout)
    items = Items.joined([shard for layout in layouts for shard in layout])
    rows = records.rows_of(items.keys)
    gone = np.flatnonzero(rows < 0)
    if (
        not np.array_equal(np.sort(rows[rows >= 0]), records.usable)
        or items.rows["stored"][gone].any()
        or not all(records.images.has_lost(name_of(key)) for key in items.keys.take(gone))
    ):
        return []
    rows[gone] = records.add_gone(items.keys.take(gone))
    splits, rest = [], rows
    for split, job, layout in zip(begun, jobs, layouts, strict=True):
        bounds = [0, *accumulate(len(shard.keys) for shard in layout)]
        splits.append(SplitPlan(split, job, rest[: bounds[-1]], bounds))
        rest = rest[bounds[-1] :]
    if not _is_divided_as_asked(records, splits):
        return []
    if any(job.totals for job in jobs):  # An append may have numbered its records anew.
        is_stored = items.rows["stored"]
        records.source_ids[rows[is_stored]] = items.rows["source_id"][is_stored]
    return splits
