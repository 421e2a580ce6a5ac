"""Judges what the shards of write_images hold before they are published, and sums it up."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .._annotations.attachments import CUT_BOXES, dropped_box
from .._dataset.folder import OutputFolder
from .._dataset.items import ITEM, Hashes
from .._dataset.manifest import Manifest
from .._dataset.plan import as_array
from .._dataset.resume import SplitJob
from .._dataset.split import Split
from .._dataset.task import skip_limit
from .._errors import DatasetError, ImageError
from .._messages import arg
from .._storage.files import Indexes
from .._threads import map_all
from . import presets
from .duplicates import count_copies
from .loss_warnings import count_losses, warn_of_outcome
from .report import Skipped

if TYPE_CHECKING:
    from .image_records import PlannedImages

Box = tuple[int, int, str]  # its image, its position among that image's objects, and why it went


class ImageOutcome:
    """What has become of the `records` in the shards that the `jobs` have so far."""

    def __init__(self, records: PlannedImages, jobs: Sequence[SplitJob]) -> None:
        self._records, self._jobs = records, jobs

    def _dropped_boxes(self) -> list[Box]:
        boxes = {
            (int(job.plan.shard(index)[item]), position, code)
            for job in self._jobs
            for index, entry in job.entries.items()
            for item, position, code in entry.dropped
        }
        return sorted(boxes)

    def _written(self) -> Indexes:
        written = np.zeros(len(self._records.item_keys), np.bool_)
        for job in self._jobs:
            for index in job.entries:
                written[job.plan.shard(index)] = True
            written[[row for row, _ in job.skips_in(job.entries)]] = False
        return np.flatnonzero(written)

    def approve(self, is_complete: bool) -> None:
        """Raises if too much was lost. A box that a crop cuts off is no fault of the input."""
        run = self._records.options.run
        for image, position, code in self._dropped_boxes() if run.raises else ():
            if self._records.objects is not None and code != "cropped":
                raise dropped_box(
                    self._records.place(image),
                    self._records.objects.why_dropped(image, position, code),
                )
        if is_complete:
            self._check_lost_boxes()
        if is_complete and run.max_skipped is None:
            self._check_none_is_emptied()

    def _check_lost_boxes(self) -> None:
        """Refuses many boxes that miss their pictures, since they must be others' or misread."""
        if (objects := self._records.objects) is None:
            return
        dropped = [box for box in self._dropped_boxes() if box[2] != "cropped"]
        cut, image = count_losses(self._jobs, CUT_BOXES)
        count, total = len(dropped) + cut, int(np.diff(objects.splits)[self._written()].sum())
        if count and count > skip_limit(total, self._records.options.run.max_skipped):
            example = (
                f"{self._records.place(image)}: a box loses over a tenth of a side to the edge"
            )
            if dropped:
                example = (
                    f"{self._records.place(dropped[0][0])}: {objects.why_dropped(*dropped[0])}"
                )
            raise DatasetError(
                f"{count:,} of {total:,} boxes are empty or do not fit their pictures, such as:",
                f"  {example}",
                "Check that they were drawn on these pictures, and the order and unit of their "
                f"numbers. To clip or drop them, pass {arg('max_skipped', count)}",
            )

    def _check_none_is_emptied(self) -> None:
        """Refuses if every image of a split or of a class was skipped."""
        records = self._records
        skips = dict(records.left_out)
        for job in self._jobs:
            skips.update(job.skips_in(job.entries))
        skipped = np.array(sorted(row for row in skips if row < len(records.images)), np.int64)
        if skips and (emptied := self._emptied_split(skipped) or self._emptied_class(skipped)):
            what, row = emptied
            raise ImageError(
                f"every image of {what} is unusable, such as:",
                f"  {records.place(row)}: {skips[row].message()}",
                f"Fix them, or repeat the call with {arg('max_skipped', len(skips))} to go on "
                "without them",
            )

    def _emptied_split(self, skipped: Indexes) -> tuple[str, int] | None:
        """Names a split that has only `skipped` rows, with one of those."""
        declared = self._records.labelling.splits or {}
        for job in self._jobs:
            name = job.plan.job.split
            own = skipped[declared[name][skipped]] if name in declared else job.plan.rows
            if len(own) and not job.result().records:
                return f"split {name!r}", int(own[0])
        return None

    def _emptied_class(self, skipped: Indexes) -> tuple[str, int] | None:
        """Names a class that has only `skipped` rows, with one of those."""
        labels = self._records.labelling.labels
        stored = [job.plan.extends for job in self._jobs if job.plan.extends]
        if stored and labels.classes is None:  # A manifest does not tell which ids it has.
            return None
        older = {name for manifest in stored for name in manifest.schema.classes.names}
        labelled = skipped[labels.positions[skipped] >= 0]
        kept = labels.counts(self._written())
        for label, count in labels.counts(labelled).items():
            if count and not kept[label] and label not in older:
                row = next(row for row in labelled if labels.counts(row[None])[label])
                return f"class {label!r}", int(row)
        return None

    def _copies(self, folder: OutputFolder) -> dict[str, int]:
        """Counts copies among the call's splits, and between those and the folder's others."""

        def listed(split: Split, manifest: Manifest | None) -> list[tuple[Hashes, Hashes]]:
            def columns(index: int) -> tuple[Hashes, Hashes]:
                items = manifest and split.items(index, manifest.shards[index], False)
                rows = items.rows if items else np.zeros(0, ITEM)
                return rows["content"][rows["stored"]], rows["label"][rows["stored"]]

            count = len(manifest.shards) if manifest else 0
            return map_all(columns, range(count), self._records.options.run.workers)

        if self._records.options.run.dry_run:
            planned = [as_array(job.plan.rows) for job in self._jobs]
            planned = [rows[rows < len(self._records.images)] for rows in planned]
            splits = [
                [
                    *listed(job.plan.split, job.plan.extends),
                    (self._records.contents[rows], self._records.label_hashes[rows]),
                ]
                for job, rows in zip(self._jobs, planned, strict=True)
            ]
        else:
            splits = [listed(job.plan.split, job.result()) for job in self._jobs if job.finished]
        own, stems = len(splits), [job.plan.split.stem for job in self._jobs]
        for stem, state in folder.states.items() if own else ():
            if stem not in stems and state.finished:
                splits.append(listed(Split(folder.location, stem), state.manifest))
        return count_copies(splits, own)

    def report_fields(self, folder: OutputFolder) -> dict[str, Any]:
        labels, objects, written = (
            self._records.labelling.labels,
            self._records.objects,
            self._written(),
        )
        finished = [job for job in self._jobs if job.finished]
        if self._records.options.preset == "tfds" and finished:
            presets.write_tfds_metadata(finished[0].transaction.store, max(labels.ids or [0]) + 1)
        boxes, dropped = self._dropped_boxes(), []
        classes, counts = labels.names, labels.counts(written)
        if objects is not None:
            dropped = [
                Skipped(self._records.place(box[0]), objects.why_dropped(*box)) for box in boxes
            ]
            if labels.ids is None:
                classes, counts = list(objects.classes.names), objects.counts(written, boxes)
        if not self._records.options.run.dry_run:
            faulty = [each for each, box in zip(dropped, boxes, strict=True) if box[2] != "cropped"]
            warn_of_outcome(self._jobs, self._records.options.recipe, self._records.place, faulty)
        entries = [entry for job in self._jobs for entry in job.entries.values()]
        return {
            "classes": classes and list(classes),  # it may be a cached manifest's
            "class_counts": counts,
            "converted": sum(entry.converted for entry in entries),
            "rotated": sum(entry.rotated for entry in entries),
            "unused_rows": self._records.labelling.unused_rows,
            "unannotated": len(self._records.labelling.unannotated)
            - self._records.labelling.of_other_splits,
            "clipped": sum(entry.clipped for entry in entries),
            "dropped": dropped,
            "known": self._records.known,
            "_of_images": True,
        } | self._copies(folder)
