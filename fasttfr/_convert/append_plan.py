"""Plans the shards that an append of images or of a table adds after the stored ones."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import replace

from .._dataset.appending import check_appendable, check_specs_fit, refuse_append
from .._dataset.conflicts import split_title
from .._dataset.folder import OutputFolder
from .._dataset.manifest import Manifest
from .._dataset.naming import template_fields
from .._dataset.options import ShardOptions
from .._dataset.plan import Records, Rows, SplitPlan, even_bounds, laid_out, shuffled
from .._dataset.schema import Schema, joint_names
from .._dataset.shard_source import digest
from .._dataset.split import Split
from .._dataset.upgrade import with_stored_doubles
from .._messages import arg, safe_text
from .._records.merging import merged_table


def _joined_schema(split: Split, stored: Manifest, new: Schema, is_whole: bool) -> Schema:
    """Returns the stored schema with any new classes and categories, if the `new` one fits it."""
    old = stored.schema
    if not stored.records and not old.keys:
        return new
    check_specs_fit(split, stored, new.specs or {}, is_whole)
    if new.keys != old.keys:
        role = next(iter(new.keys.items() ^ old.keys.items()))[0]
        history = f"written {'with' if role in old.keys else 'without'} {role!r}"
        refuse_append(split, stored, history, "give the new records the stored features")
    for before, now in zip(old.class_lists, new.class_lists, strict=True):
        for name, id_ in zip(before.names, before.ids, strict=True):
            if now.names_by_id.get(id_) != name and now.id_of(name) != id_:
                history = f"written with the class {name!r} as id {id_}"
                refuse_append(split, stored, history, f"begin {arg('classes')} with those it has")
    if old.table and new.table:
        new = replace(new, table=with_stored_doubles(new.table, old.table))
    table = merged_table({"the stored split": old, "the new rows": new})
    names = joint_names({split_title(split, stored): old, "the new records": new})
    old = replace(old, mask_classes=names.mask_classes, keypoints=names.keypoints)
    return replace(old, table=table, classes=new.classes, object_classes=new.object_classes)


class AppendPlanner:
    """Checks at once that the call's `jobs`, one for each split, have the stored options.

    `stored` has the manifest of each job's split, or None if the append begins that split.
    """

    def __init__(
        self, records: Records, jobs: list[Manifest], folder: OutputFolder, output: ShardOptions
    ) -> None:
        self._records, self._output = records, output
        self._jobs = {folder.split(job.split): job for job in jobs}
        self.stored = {split: folder.finished(job.split) for split, job in self._jobs.items()}
        for split, manifest in self.stored.items():
            if manifest is not None:
                check_appendable(split, self._jobs[split], manifest)

    def splits(
        self,
        members: Mapping[str, Rows],
        digest_of: Callable[[SplitPlan], str],
        has_whole_specs: bool = True,
    ) -> list[SplitPlan]:
        """Plans each split's new rows, and leaves out a new split that would get none.

        `digest_of` identifies the new shards of a plan. Without `has_whole_specs`, the records get
        further features when they are packed.
        """
        plans = []
        for split, job in self._jobs.items():
            stored, rows = self.stored[split], members.get(job.split, range(0))
            if stored is not None:
                new_specs = job.schema.specs or {}
                job.schema = _joined_schema(split, stored, job.schema, has_whole_specs)
                plan = replace(self._extended(split, job, rows, stored), new_specs=new_specs)
                job.digest = stored.digest
                if len(rows) or job.schema.class_lists != stored.schema.class_lists:
                    job.digest = digest([stored.digest.encode(), digest_of(plan).encode()])
                plans.append(plan)
            elif len(rows):
                plans.append(laid_out(self._records, split, job, rows, self._output))
                job.digest = digest_of(plans[-1])
        return plans

    def _shard_count(self, rows: Rows, stored: Manifest) -> int:
        """Counts the new shards. With `shards` among the options, they are as long as the old."""
        wanted = self._records.size(rows) / self._output.shard_size
        if self._output.shards:
            wanted = min(
                self._output.shards, len(stored.shards) * len(rows) / (stored.records or 1)
            )
        return min(max(math.ceil(wanted), 1), len(rows))

    def _extended(self, split: Split, job: Manifest, rows: Rows, stored: Manifest) -> SplitPlan:
        """Lays the rows out after the stored shards, and makes `job` describe old and new ones."""
        kept, count = len(stored.shards), self._shard_count(rows, stored) if len(rows) else 0
        if count and (stored.single_file or "index" not in template_fields(stored.template)):
            shape = "is one file" if stored.single_file else "has no {index} in its shard's name"
            raise ValueError(
                safe_text(
                    f"{split_title(split, stored)} {shape}, and {arg('append', True)} only adds "
                    "shards; first rewrite it into a folder of numbered shards"
                )
            )
        # A rewrite may have given the shards other names and another compression than the call's.
        job.template, job.compression = stored.template, stored.compression
        job.inputs, job.options, job.release = stored.inputs, stored.options, stored.release
        job.source_options, job.source_division = stored.source_options, stored.source_division
        job.source_inputs = stored.source_inputs
        job.merged = stored.merged
        job.kept, job.shard_count = kept, kept + count
        # TensorFlow Datasets works the names out from the count, so its shards are renamed.
        if stored.options.get("preset") != "tfds":
            job.totals = [*(stored.totals or [kept]), kept + count] if count else stored.totals
        rows = shuffled(rows, self._output.seed) if self._output.shuffle else rows
        return SplitPlan(split, job, rows, [0] * kept + even_bounds(len(rows), count), stored)
