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

from .._annotations.attachments import Attachments
from .._dataset.folder import OutputFolder
from .._dataset.items import Hashes, keys_of, name_of, positions_among
from .._dataset.plan import Records, Rows, SplitPlan, as_array
from .._dataset.resume import SplitJob
from .._dataset.shard_source import digest
from .._labels.labeller import Labelling
from .._native import Run, Strings
from .._storage.files import Files, Indexes
from .._system import fsdecode
from .._threads import map_all, usable_cpus
from .duplicates import contents_of
from .estimate import record_size
from .image_outcome import ImageOutcome
from .image_shard import ImageShard
from .option_table import Stored
from .options import ImageOptions
from .stored_items import StoredItems

if TYPE_CHECKING:
    from .._labels.features import Entries


class PlannedImages(Records):
    """The images of a call, one to a row, with all that their records get.

    The rows past those of `images` stand for files that are gone since their job began.
    """

    unit = "image"
    item_keys: Strings

    def __init__(
        self,
        images: Files,
        labelling: Labelling,
        options: ImageOptions,
        targets: Attachments | None,
    ) -> None:
        self.images, self.labelling, self.options = images, labelling, options
        self.targets, self.objects = targets, None if targets is None else targets.objects
        self.item_keys, self.left_out = keys_of(images.names), labelling.left_out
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
        """The hash of each image's group, or 0 without groups."""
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
        return self.item_keys.hashes(0)[: len(self.images)]

    def rows_of(self, keys: Strings) -> Indexes:
        """Returns the row of each key, or -1 if the source lacks it."""
        return positions_among(self._key_hashes, keys.hashes(0))

    def find_contents(self, rows: Indexes, stored: StoredItems) -> None:
        """Hashes those of the images that could be copies of each other, or of stored pictures."""
        namesakes = np.full(len(self.images) + 1, -1, np.int64)  # the last is for row -1
        namesakes[stored.rows] = np.arange(len(stored.rows))
        limits = self.options.recipe.max_file_size, self.options.run.workers
        items = stored.items.rows
        self.contents[rows] = contents_of(self.images, rows, items, namesakes[rows], *limits)

    def trial(self, rows: Indexes, **changes: Any) -> NDArray[np.int64]:
        """Packs these images for nothing, without their features, and returns the records' sizes.

        The size of a skipped one is 0.
        """
        if not len(rows):
            return np.zeros(0, np.int64)
        shard = replace(self.shard_of(rows), features=None, **changes)
        with closing(shard.open(lambda place, skip: None)) as packer:
            workers = min(self.options.run.workers, usable_cpus())  # each thread keeps freed memory
            map_all(lambda i: packer.pack(Run(), i, i + 1, None, 1), range(len(rows)), workers)
        return packer.record_sizes

    def add_gone(self, keys: Strings) -> Indexes:
        """Adds rows for files that have left the source, and returns them."""
        first = len(self.item_keys)
        self.item_keys = Strings.join([(b"", self.item_keys), (b"", keys)])
        return np.arange(first, len(self.item_keys))

    def place(self, row: int) -> str:
        if row < len(self.images):
            return self.images.place(row)
        return str(self.images.root / fsdecode(name_of(self.item_keys[row])))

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
            images.names if self.item_keys is self.images.names else self.item_keys.take(rows),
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

    def approve(self, jobs: Sequence[SplitJob], is_complete: bool) -> None:
        ImageOutcome(self, jobs).approve(is_complete)

    def report_fields(self, jobs: Sequence[SplitJob], folder: OutputFolder) -> dict[str, Any]:
        return ImageOutcome(self, jobs).report_fields(folder)
