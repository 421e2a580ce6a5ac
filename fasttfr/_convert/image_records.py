"""The records of write_images: a row for each image, with its label, features and targets."""

from __future__ import annotations

import json
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .._annotations.targets import CUT_BOXES, Targets, dropped_box
from .._dataset.folder import OutputFolder
from .._dataset.items import ITEM, Hashes, keys_of, name_of, positions_among
from .._dataset.manifest import Manifest
from .._dataset.plan import Records, Rows, SplitPlan, as_array
from .._dataset.resume import SplitJob
from .._dataset.source import digest
from .._dataset.split import Split
from .._dataset.task import SkipBudget
from .._errors import DatasetError, ImageError
from .._labels.labeller import Labelling
from .._messages import arg
from .._native import Run, Strings
from .._storage.files import Files, Indexes
from .._system import fsdecode
from .._threads import map_all, usable_cpus
from . import presets
from .copies import contents_of, count_copies
from .estimate import record_size
from .image_shard import ImageShard
from .option_table import Stored
from .options import Options
from .report import Skipped
from .stored_items import StoredItems
from .summary import losses_of, warn_of_outcome

if TYPE_CHECKING:
    from .._labels.features import Entries

Box = tuple[int, int, str]  # its image, its position among that image's objects, and why it went


class ImageRecords(Records):
    """The rows past those of `images` stand for files that are gone since their job began."""

    unit = "image"
    keys: Strings

    def __init__(
        self, images: Files, labelling: Labelling, options: Options, targets: Targets | None
    ) -> None:
        self.images, self.labelling, self.options = images, labelling, options
        self.targets, self.objects = targets, None if targets is None else targets.objects
        self.keys, self.left_out = keys_of(images.names), labelling.left_out
        # A task carries its images' features, which may be large.
        self.has_heavy_tasks = labelling.extras is not None and labelling.extras.calls_user
        labels = labelling.labels
        self.label_entries = options.keys.label_entries(labels.ids, labels.names, labels.sets)
        if labelling.unlabelled_splits:
            self.label_entries = Strings.of([*self.label_entries, b""])
        self._options_digest = digest(
            [json.dumps(options.stored(Stored.SHAPING), sort_keys=True).encode()]
        )
        usable = np.ones(len(images), np.bool_)
        usable[list(labelling.left_out)] = usable[labelling.unannotated] = False
        self.usable = np.flatnonzero(usable)
        self.contents = np.zeros(len(images), np.uint64)  # as far as planning has hashed them
        self.known = 0  # the images that an append passes over

    @cached_property
    def label_hashes(self) -> Hashes:
        return self.label_entries.hashes(0)[self.labelling.labels.positions]

    @cached_property
    def group_hashes(self) -> Hashes:
        """All are 0 without groups."""
        if (groups := self.labelling.groups) is None:
            return np.zeros(len(self.images), np.uint64)
        return groups[0].hashes(0)[groups[1]]

    @cached_property
    def source_ids(self) -> NDArray[np.int64]:
        """The id that each record gets, which a planner may change. All are 0 without boxes."""
        if self.objects is None:
            return np.zeros(len(self.images), np.int64)
        return self.objects.images["source_id"]

    @cached_property
    def _key_hashes(self) -> Hashes:
        return self.keys.hashes(0)[: len(self.images)]

    def rows_of(self, keys: Strings) -> Indexes:
        """-1 for a key that the source lacks."""
        return positions_among(self._key_hashes, keys.hashes(0))

    def find_contents(self, rows: Indexes, stored: StoredItems) -> None:
        """Hashes those of the images that could be copies of each other, or of stored pictures."""
        namesakes = np.full(len(self.images) + 1, -1, np.int64)  # the last is for row -1
        namesakes[stored.rows] = np.arange(len(stored.rows))
        limits = self.options.recipe.max_file_size, self.options.run.workers
        items = stored.items.rows
        self.contents[rows] = contents_of(self.images, rows, items, namesakes[rows], *limits)

    def trial(self, rows: Indexes, **changes: Any) -> NDArray[np.int64]:
        """The sizes of these images' records without their features, and 0 for those skipped."""
        if not len(rows):
            return np.zeros(0, np.int64)
        shard = replace(self.shard_of(rows), extras=None, **changes)
        with closing(shard.open(lambda place, skip: None)) as packer:
            workers = min(self.options.run.workers, usable_cpus())  # each thread keeps freed memory
            map_all(lambda i: packer.pack(Run(), i, i + 1, None, 1), range(len(rows)), workers)
        return packer.record_sizes

    def add_gone(self, keys: Strings) -> Indexes:
        """Returns their rows."""
        first = len(self.keys)
        self.keys = Strings.join([(b"", self.keys), (b"", keys)])
        return np.arange(first, len(self.keys))

    def place(self, row: int) -> str:
        if row < len(self.images):
            return self.images.place(row)
        return str(self.images.root / fsdecode(name_of(self.keys[row])))

    @cached_property
    def _record_size(self) -> float:
        return record_size(self)

    def size(self, rows: Rows) -> float:
        return len(rows) * self._record_size

    def shard(self, plan: SplitPlan, index: int) -> ImageShard:
        return self.shard_of(as_array(plan.shard(index)).astype(np.int64))

    def shard_of(self, rows: Indexes) -> ImageShard:
        extras, chosen = self.labelling.extras, rows[rows < len(self.images)]

        def entries(start: int, stop: int) -> Entries:
            assert extras is not None
            return extras.entries(chosen[start:stop])

        gone = np.flatnonzero(rows >= len(self.images)).tolist()
        images = self.images.take(chosen)
        return ImageShard(
            images,
            images.names if self.keys is self.images.names else self.keys.take(rows),
            self.label_entries,
            self.labelling.labels.positions[chosen],
            None if extras is None else entries,
            self.has_heavy_tasks,
            self.options.recipe,
            self.options.keys,
            self._options_digest,
            None if self.targets is None else self.targets.take(chosen),
            self.group_hashes[chosen],
            {item: self.place(rows[item]) for item in gone},
        )

    def dropped_boxes(self, jobs: Sequence[SplitJob]) -> list[Box]:
        boxes = {
            (int(job.plan.shard(index)[item]), position, code)
            for job in jobs
            for index, entry in job.entries.items()
            for item, position, code in entry.dropped
        }
        return sorted(boxes)

    def _written(self, jobs: Sequence[SplitJob]) -> Indexes:
        written = np.zeros(len(self.keys), np.bool_)
        for job in jobs:
            for index in job.entries:
                written[job.plan.shard(index)] = True
            written[[row for row, _ in job.skips_in(job.entries)]] = False
        return np.flatnonzero(written)

    def approve(self, jobs: Sequence[SplitJob], is_complete: bool) -> None:
        """A box that a crop cuts off is no fault of the annotations."""
        run = self.options.run
        for image, position, code in self.dropped_boxes(jobs) if run.raises else ():
            if self.objects is not None and code != "cropped":
                raise dropped_box(
                    self.place(image), self.objects.why_dropped(image, position, code)
                )
        if is_complete:
            self._check_lost_boxes(jobs)
        if is_complete and run.max_skipped is None:
            self._check_none_is_emptied(jobs)

    def _check_lost_boxes(self, jobs: Sequence[SplitJob]) -> None:
        """Many boxes that miss their pictures were drawn on others, or are read wrongly."""
        if (objects := self.objects) is None:
            return
        dropped = [box for box in self.dropped_boxes(jobs) if box[2] != "cropped"]
        cut, image = losses_of(jobs, CUT_BOXES)
        count, total = len(dropped) + cut, int(np.diff(objects.splits)[self._written(jobs)].sum())
        if count and count > SkipBudget(total, self.options.run.max_skipped, False).limit:
            example = f"{self.place(image)}: a box loses over a tenth of a side to the edge"
            if dropped:
                example = f"{self.place(dropped[0][0])}: {objects.why_dropped(*dropped[0])}"
            raise DatasetError(
                f"{count:,} of {total:,} boxes are empty or do not fit their pictures, such as:",
                f"  {example}",
                "Check that they were drawn on these pictures, and the order and unit of their "
                f"numbers. To clip or drop them, pass {arg('max_skipped', count)}",
            )

    def _check_none_is_emptied(self, jobs: Sequence[SplitJob]) -> None:
        labels, declared = self.labelling.labels, self.labelling.splits or {}
        skips = dict(self.left_out) | {r: s for job in jobs for r, s in job.skips_in(job.entries)}
        if not skips:
            return
        skipped = np.array(sorted(row for row in skips if row < len(self.images)), np.int64)
        emptied: list[tuple[str, NDArray[Any]]] = []
        for job in jobs:
            if not job.result().records:
                name = job.plan.job.split
                own = skipped[declared[name][skipped]] if name in declared else job.plan.rows
                emptied.append((f"split {name!r}", as_array(own)))
        labelled = skipped[labels.positions[skipped] >= 0]
        kept, lost = labels.counts(self._written(jobs)), labels.counts(labelled)
        older = {name for job in jobs if (m := job.plan.extends) for name in m.schema.classes.names}
        is_named = labels.classes is not None or not any(job.plan.extends for job in jobs)
        for label in [each for each in lost if lost[each] and not kept[each] and each not in older][
            :is_named
        ]:
            row = next(row for row in labelled if labels.counts(row[None])[label])
            emptied.append((f"class {label!r}", row[None]))
        for what, rows in emptied:
            for row in rows[:1].tolist():
                raise ImageError(
                    f"every image of {what} is unusable, such as:",
                    f"  {self.place(row)}: {skips[row].message()}",
                    f"Fix them, or repeat the call with {arg('max_skipped', len(skips))} to go on "
                    "without them",
                )

    def _copies(self, jobs: Sequence[SplitJob], folder: OutputFolder) -> dict[str, int]:
        """Among the call's splits, and between those and the others in the folder."""

        def listed(split: Split, manifest: Manifest | None) -> list[tuple[Hashes, Hashes]]:
            def columns(index: int) -> tuple[Hashes, Hashes]:
                items = manifest and split.items(index, manifest.shards[index], False)
                rows = items.rows[items.rows["stored"]] if items else np.zeros(0, ITEM)
                return rows["content"].copy(), rows["label"].copy()

            count = len(manifest.shards) if manifest else 0
            return map_all(columns, range(count), self.options.run.workers)

        if self.options.run.dry_run:
            planned = [as_array(job.plan.rows) for job in jobs]
            planned = [rows[rows < len(self.images)] for rows in planned]
            splits = [
                [
                    *listed(job.plan.split, job.plan.extends),
                    (self.contents[rows], self.label_hashes[rows]),
                ]
                for job, rows in zip(jobs, planned, strict=True)
            ]
        else:
            splits = [listed(job.plan.split, job.result()) for job in jobs if job.finished]
        own, stems = len(splits), [job.plan.split.stem for job in jobs]
        for stem, state in folder.states.items() if own else ():
            if stem not in stems and state.finished:
                splits.append(listed(Split(folder.location, stem), state.manifest))
        return count_copies(splits, own)

    def conclude(self, jobs: Sequence[SplitJob], folder: OutputFolder) -> dict[str, Any]:
        labels, objects, written = self.labelling.labels, self.objects, self._written(jobs)
        finished = [job for job in jobs if job.finished]
        if self.options.preset == "tfds" and finished:
            presets.write_tfds_metadata(finished[0].transaction.store, max(labels.ids or [0]) + 1)
        boxes, dropped = self.dropped_boxes(jobs), []
        classes, counts = labels.names, labels.counts(written)
        if objects is not None:
            dropped = [Skipped(self.place(box[0]), objects.why_dropped(*box)) for box in boxes]
            if labels.ids is None:
                classes, counts = list(objects.classes.names), objects.counts(written, boxes)
        if not self.options.run.dry_run:
            faulty = [each for each, box in zip(dropped, boxes, strict=True) if box[2] != "cropped"]
            warn_of_outcome(jobs, self.options.recipe, self.place, faulty)
        entries = [entry for job in jobs for entry in job.entries.values()]
        return {
            "classes": classes and list(classes),  # it may be a cached manifest's
            "class_counts": counts,
            "converted": sum(entry.converted for entry in entries),
            "rotated": sum(entry.rotated for entry in entries),
            "unused_rows": self.labelling.unused_rows,
            "unannotated": len(self.labelling.unannotated),
            "clipped": sum(entry.clipped for entry in entries),
            "dropped": dropped,
            "known": self.known,
            "_of_images": True,
        } | self._copies(jobs, folder)
