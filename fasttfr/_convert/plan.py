"""Decides which images go into which shard: a pure function of the inputs and the options."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._annotations.targets import Targets
from .._dataset.classes import ClassList
from .._dataset.job import shard_slice
from .._dataset.manifest import Manifest
from .._dataset.schema import Schema
from .._dataset.source import digest
from .._dataset.split import Split
from .._labels.classes import Labels
from .._labels.features import Entries
from .._labels.labeller import Labelling
from .._native import Strings, permutation
from .._sources.inputs import Inputs
from .._sources.source import Indexes
from .image_packer import ImageShard
from .options import Options


def stratified(
    images: Indexes,
    classes: NDArray[np.int32],
    hashes: NDArray[np.uint64],
    fractions: dict[str, float],
    weights: NDArray[np.int64] | None = None,
) -> dict[str, Indexes]:
    """Cuts each class, ordered by hash, at the fractions, so that new images move few others.

    With `weights`, each item stands for so many images.
    """
    order = np.lexsort((hashes[images], classes[images]))
    _, firsts, sizes = np.unique(classes[images][order], return_index=True, return_counts=True)
    own = np.ones(len(images), np.int64) if weights is None else weights[images][order]
    before = np.concatenate([[0], np.cumsum(own)])
    # Each class rounds at a point of its own, or small splits would miss all small classes.
    rounding = (hashes[images][order][firsts] % 1021 + 0.5) / 1021
    ranks = before[:-1] - np.repeat(before[firsts], sizes)
    totals = np.repeat(before[firsts + sizes] - before[firsts], sizes)
    places = (ranks + np.repeat(rounding, sizes) * own) / totals
    chosen = np.searchsorted(np.cumsum(list(fractions.values()))[:-1], places, "right")
    return {name: np.sort(images[order][chosen == n]) for n, name in enumerate(fractions)}


def by_groups(
    images: Indexes, labelling: Labelling, seed: int, fractions: dict[str, float]
) -> dict[str, Indexes]:
    """Cuts whole groups. Each counts as the class that most of its images have."""
    assert labelling.groups is not None
    names, groups = labelling.groups[0], labelling.groups[1][images]
    pairs = np.column_stack([groups, labelling.labels.positions[images]])
    pairs, counts = np.unique(pairs, axis=0, return_counts=True)
    pairs = pairs[np.lexsort((-counts, pairs[:, 0]))]
    present, firsts = np.unique(pairs[:, 0], return_index=True)
    classes = np.zeros(len(names), np.int32)
    classes[present] = pairs[firsts, 1]
    weights = np.bincount(groups, minlength=len(names))
    cut = stratified(present, classes, names.hashes(seed), fractions, weights)
    return {name: images[np.isin(groups, chosen)] for name, chosen in cut.items()}


class Plan:
    """The order of the images, and their splits. It opens no file and calls no user's function."""

    def __init__(
        self, inputs: Inputs, labelling: Labelling, options: Options, targets: Targets | None
    ) -> None:
        self.targets, self.objects = targets, None if targets is None else targets.objects
        self.inputs, self.labelling, self.options = inputs, labelling, options
        labels = labelling.labels
        self.label_entries = options.keys.label_entries(labels.ids, labels.classes, labels.sets)
        if labelling.unlabelled_splits:
            self.label_entries = Strings.of([*self.label_entries, b""])
        self._options_digest = digest([json.dumps(options.of_records(), sort_keys=True).encode()])
        usable = np.ones(len(inputs.source), np.bool_)
        usable[list(labelling.left_out)] = usable[labelling.unannotated] = False
        self.usable = np.flatnonzero(usable)

    def _members(self) -> dict[str, Indexes]:
        """Each split's images, in the order of writing."""
        output, usable = self.options.output, self.usable
        if self.labelling.splits is not None:
            members = {name: usable[rows[usable]] for name, rows in self.labelling.splits.items()}
        elif isinstance(output.split, dict) and self.labelling.groups is not None:
            members = by_groups(usable, self.labelling, output.seed, output.split)
        elif isinstance(output.split, dict):
            hashes = self.inputs.source.names.hashes(output.seed)
            members = stratified(usable, self.labelling.labels.positions, hashes, output.split)
        else:
            members = {output.split_names[0]: usable}
        if not output.shuffle:
            return members
        return {name: each[permutation(len(each), output.seed)] for name, each in members.items()}

    def splits(self, begun: Mapping[str, int], record_size: Callable[[], float]) -> list[SplitPlan]:
        """`begun` has the shard counts of earlier calls. `record_size` is asked only if a split's
        count is neither there nor given."""
        output, splits = self.options.output, []
        for name, members in self._members().items():
            split = Split(output.folder, output.file_name or name)
            wanted = (
                output.shards
                or begun.get(split.stem)
                or math.ceil(len(members) * record_size() / output.shard_size)
            )
            count = output.shard_count(wanted, len(members))
            splits.append(SplitPlan(self, split, name, members, count))
        return splits

    def shard_of(self, chosen: Indexes) -> ImageShard:
        extras = self.labelling.extras

        def entries(start: int, stop: int) -> Entries:
            assert extras is not None
            return extras.entries(chosen[start:stop])

        return ImageShard(
            self.inputs.source.take(chosen),
            self.label_entries,
            self.labelling.labels.positions[chosen],
            None if extras is None else entries,
            extras is not None and extras.calls_user,
            self.options.recipe,
            self.options.keys,
            self._options_digest,
            None if self.targets is None else self.targets.take(chosen),
        )


@dataclass(frozen=True)
class SplitPlan:
    """One split's images in order, cut into shards of nearly equal counts."""

    plan: Plan
    split: Split
    name: str
    members: Indexes
    shard_count: int

    @cached_property
    def job(self) -> Manifest:
        """The manifest, as far as it is known in advance."""
        plan, options = self.plan, self.plan.options
        labels, extras, stored = plan.labelling.labels, plan.labelling.extras, options.stored()
        described = json.dumps([stored, plan.inputs.digest, self.shard_count], sort_keys=True)
        identity: list[Any] = [
            described.encode(),
            self.members.data,
            labels.positions.data,
            plan.label_entries.data,
            b"" if extras is None else extras.table_bytes,
            *(() if plan.targets is None else plan.targets.described()),
        ]
        specs = plan.labelling.schema
        if self.name in plan.labelling.unlabelled_splits:
            of_labels = options.keys.schema(True, True).keys() - options.keys.schema(False, False)
            labels = Labels(labels.positions)
            specs = {key: spec for key, spec in specs.items() if key not in of_labels}
        schema = Schema(
            specs,
            classes=ClassList.counted(labels.classes or (), options.labels.label_offset),
            object_classes=None if plan.objects is None else ClassList.of(plan.objects.classes),
            keys=options.keys.written(labels.ids is not None, labels.classes is not None),
        )
        return Manifest(
            self.name,
            options.output.template,
            single_file=options.output.file_name is not None,
            compression=options.output.compression,
            schema=schema,
            options=stored,
            inputs=plan.inputs.digest,
            job=digest(identity),
            shard_count=self.shard_count,
            features_digest=None if extras is None else extras.digest,
        )

    def shard(self, index: int) -> Indexes:
        return self.members[shard_slice(len(self.members), self.shard_count, index)]

    def source(self, index: int, without: Sequence[int] = ()) -> ImageShard:
        images = self.shard(index)
        return self.plan.shard_of(np.delete(images, without) if without else images)
