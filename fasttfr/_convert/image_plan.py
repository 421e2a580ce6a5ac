"""Decides which images go into which shard. It writes nothing, and calls no user's function."""

from __future__ import annotations

import json
import posixpath
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._dataset.classes import ClassList
from .._dataset.cut import Cut
from .._dataset.folder import OutputFolder
from .._dataset.items import CONVERTED
from .._dataset.manifest import RELEASE, Manifest
from .._dataset.plan import Plan, SplitPlan, as_array, laid_out
from .._dataset.schema import Schema
from .._dataset.shard_source import digest
from .._dataset.split import Split, SplitState
from .._errors import DatasetError
from .._labels.numbering import Labels
from .._split_names import check_is_for_train
from .._storage.files import Indexes, even_sample
from .._system import fsdecode
from .image_cut import image_sides, name_hashes
from .image_records import PlannedImages
from .image_upgrade import digest_parts, is_cut_by_name
from .stored_items import StoredItems, first_names, is_nameless, items_of

_COMPARED = 32  # pictures of another split, to see whether it was made from this source


class ImagePlanner:
    """Plans the splits of write_images. `own` are those of them that the folder has already.

    Without overwrite, it keeps the plan that those have, as long as the images fit it.
    """

    def __init__(
        self, records: PlannedImages, folder: OutputFolder, own: dict[str, SplitState]
    ) -> None:
        self._records, self._folder, self._options = records, folder, records.options
        self._stored_options, names = records.options.stored(), records.images.names
        self._inputs = digest([names.data, names.offsets.data])
        self._own = own
        self._begun = {
            stem: state
            for stem, state in ({} if self._options.run.overwrite else own).items()
            if state.manifest and state.manifest.options == self._stored_options
        }

    def plan(self) -> Plan:
        stored = [state for state in self._own.values() if state.manifest]
        if not self._options.output.is_named:
            self._check_is_for_train()
        if self._options.run.append and stored and all(state.finished for state in stored):
            return Plan(self._records, self._appended(), stages=True, builds_on_stored=True)
        splits = self._stored_plan() or self._new_plan()
        for each in splits:
            each.job.digest = self._digest(each)
        stems, is_named = [each.split.stem for each in splits], self._options.output.is_named
        removed = self._folder.replaced_division(
            stems, self._stored_options, is_named, self._is_made_from_source
        )
        # Boxes and masks can be refused as late as they are packed, and nothing is published then.
        return Plan(self._records, splits, removed, stages=self._records.targets is not None)

    def _check_is_for_train(self) -> None:
        """Refuses a source such as data/val that would join or replace another "train"."""
        if self._cut is not None or self._records.labelling.splits is not None:
            return
        stored = None if self._options.output.file_name else self._folder.finished("train")
        if stored is None and not self._options.run.append:
            return
        images = self._records.images
        shared = posixpath.commonpath(images.names.folders()[0])
        try:
            check_is_for_train([images.root.name, *fsdecode(shared).split("/")])
        except DatasetError:
            is_same = stored is not None and self._is_made_from_source("train", stored)
            if self._options.run.append or not is_same:
                raise

    def _declared(self, rows: Indexes) -> dict[str, Indexes]:
        """Returns each split's share of these images, for a call without fractions."""
        if (declared := self._records.labelling.splits) is None:
            return {self._split_names[0]: rows}
        return {name: rows[members[rows]] for name, members in declared.items()}

    @cached_property
    def _cut(self) -> Cut | None:
        fractions = self._options.output.split
        return Cut(fractions) if isinstance(fractions, dict) else None

    def _members(self) -> dict[str, Indexes]:
        """Returns each split's images, in the order of the source."""
        records, cut, usable = self._records, self._cut, self._records.usable
        if cut is None:
            return self._declared(usable)
        finished = [s.manifest for s in self._begun.values() if s.finished and s.manifest]
        if is_cut_by_name(finished):
            labels = records.labelling.labels.positions[usable]
            sides = cut.sides(name_hashes(records, usable), labels)
        else:
            stored = StoredItems(records, self._folder.holding_sides(self._stored_options))
            records.find_contents(usable, stored)
            sides = image_sides(cut, records, usable, stored, appends=False)
            if not finished:
                has_groups, holds = records.labelling.groups is not None, bool(len(stored.sides))
                cut.check_none_is_empty(sides, "image", has_groups, holds)
        return {name: usable[part] for name, part in cut.parts(sides).items()}

    def _appended(self) -> list[SplitPlan]:
        from .append_plan import AppendPlanner
        from .image_append import Additions

        records = self._records
        stored_names = (each.manifest.split for each in self._own.values() if each.manifest)
        jobs = list(map(self._job, dict.fromkeys([*self._split_names, *stored_names])))
        planner = AppendPlanner(records, jobs, self._folder, self._options.output)
        additions = Additions(records, planner.stored)
        members = self._declared(additions.rows)
        if self._cut is not None:
            sides = image_sides(self._cut, records, additions.rows, additions.stored, appends=True)
            members = {name: additions.rows[part] for name, part in self._cut.parts(sides).items()}

        additions.number(members, self._cut is not None)

        def digest_of(plan: SplitPlan) -> str:
            """An extended split keeps its own `inputs`, so the new names are digested too."""
            if plan.extends is None:
                return self._digest(plan)
            keys = records.item_keys.take(plan.rows)
            return digest([self._digest(plan).encode(), keys.data, keys.offsets.data])

        # The specs of the user's features are known only once they are packed.
        splits = planner.splits(members, digest_of, self._options.labels.features is None)
        return [replace(each, lists=dict(additions.new_lists(each.split))) for each in splits]

    def _new_plan(self) -> list[SplitPlan]:
        """Plans anew. A repeated call keeps its shard counts, even if the estimate has moved."""
        splits = []
        for name, rows in self._members().items():
            split, job, count = self._folder.split(name), self._job(name), None
            state = self._begun.get(split.stem, SplitState())
            if (stored := state.manifest) is not None and stored.inputs == self._inputs:
                count = stored.shard_count
                job.release = stored.release if state.finished else RELEASE
            splits.append(laid_out(self._records, split, job, rows, self._options.output, count))
        return splits

    def _stored_plan(self) -> list[SplitPlan]:
        """Returns the plan of an earlier call, or no splits if a new one is to be made.

        That is so if the images do not fit it, if it has no shards to keep, or if a new plan is
        bound to be the same.
        """
        begun = {Split(self._folder.location, stem): state for stem, state in self._begun.items()}
        jobs = [state.manifest for state in begun.values() if state.manifest]
        if not any(state.finished for state in begun.values()) and (
            (all(job.inputs == self._inputs for job in jobs) and self._cut is None)
            or not self._has_shards(begun)
        ):
            return []
        if {job.split for job in jobs} != set(self._split_names):
            return []
        from .stored_plan import stored_plan

        splits = stored_plan(self._records, begun, self._job)
        return sorted(splits, key=lambda each: self._split_names.index(each.job.split))

    def _has_shards(self, begun: Mapping[Split, SplitState]) -> bool:
        present = self._folder.location.file_names()
        return any(
            s.manifest and split.own_files(s.manifest, present) for split, s in begun.items()
        )

    @property
    def _split_names(self) -> list[str]:
        declared = self._records.labelling.splits
        return self._options.output.split_names if declared is None else list(declared)

    def _job(self, name: str) -> Manifest:
        """Returns a split's manifest, as far as it is known before the shards are planned."""
        records, options, labelling = self._records, self._options, self._records.labelling
        labels, specs = labelling.labels, labelling.schema
        if name in labelling.unlabelled_splits:
            of_labels = options.keys.schema(True, True).keys() - options.keys.schema(False, False)
            labels = Labels(labels.positions, ClassList(offset=labels.classes.offset))
            specs = {key: spec for key, spec in specs.items() if key not in of_labels}
        schema = Schema(
            specs,
            classes=labels.classes,
            object_classes=None if records.objects is None else records.objects.classes,
            keys=options.keys.written(labels.ids is not None, labels.names is not None),
            mask_classes=options.mask_classes,
            keypoints={} if records.objects is None else records.objects.named_keypoints(),
        )
        return Manifest(
            name,
            options.output.template,
            single_file=options.output.file_name is not None,
            compression=options.output.compression,
            schema=schema,
            options=self._stored_options,
            inputs=self._inputs,
            features_digest=None if labelling.extras is None else labelling.extras.digest,
        )

    def _digest(self, plan: SplitPlan) -> str:
        records, job = self._records, plan.job
        extras = records.labelling.extras
        described = json.dumps([job.options, job.inputs, job.shard_count], sort_keys=True)
        parts: list[Any] = [
            described.encode(),
            as_array(plan.rows).astype(np.int64).data,
            records.labelling.labels.positions.data,
            records.label_entries.data,
            b"" if extras is None else extras.table_bytes,
        ]
        if (targets := records.targets) is not None and job.release < RELEASE:
            parts += digest_parts(targets)
        elif targets is not None:
            parts += [targets.hashes(len(records.images)).data, records.source_ids.tobytes()]
            parts += [each.files.names.data for each in targets.companions]
            parts.append(
                repr(job.schema.object_classes and job.schema.object_classes.ids_by_name).encode()
            )
        if job.schema.mask_classes:
            parts.append(ascii(job.schema.mask_classes).encode())
        return digest(parts)

    def _is_made_from_source(self, stem: str, stored: Manifest) -> bool:
        """Whether the source has most of a sample of that split's pictures."""
        if not stored.inputs or not stored.shards:
            return False
        found = self._sample_in_source(Split(self._folder.location, stem), stored)
        return 2 * int(np.count_nonzero(found)) > len(found)

    def _sample_in_source(self, split: Split, stored: Manifest) -> NDArray[np.bool_]:
        """Tells which of some stored pictures the source has. It is empty if none can be traced."""
        if "writer" in stored.options and stored.source_options is None:
            if stored.options["writer"] != "rewrite" or stored.cut is None:
                return np.zeros(0, np.bool_)
            # A rewrite has changed or merged these records, so only their names can tell.
            names = first_names(split, stored, _COMPARED)
            return (self._records.rows_of(names) >= 0) & ~is_nameless(names)
        if (items := items_of(split, stored, 0)) is None:
            return np.zeros(0, np.bool_)
        sample = even_sample(np.flatnonzero(items.rows["stored"]), _COMPARED)
        rows = self._records.rows_of(items.keys.take(sample))
        found = rows >= 0
        present, old = self._records.images.take(rows[found]), items.rows[sample[found]]
        same = present.content_hashes(self._options.recipe.max_file_size) == old["content"]
        found[rows >= 0] = same | ((old["version"] == CONVERTED) & ~is_nameless(present.names))
        return found
