"""Carries a plan out: claims its splits, writes the shards that are missing, and commits."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache, partial

from .._annotations.joining import dropped_box
from .._annotations.label_map import write_label_map
from .._dataset.dispatch import Dispatcher
from .._dataset.job import run_held, sync_if_any_replaces, write_missing
from .._dataset.manifest import Commit, ShardEntry
from .._dataset.resume import ResumableSplit
from .._dataset.task import SkipBudget
from .._dataset.transaction import SplitTransaction
from .._options import warn
from .._records.schema import Usage, join_usages
from .._skips import MISSING, Skip
from . import presets
from .folder import OutputFolder
from .plan import Plan, SplitPlan
from .skip_list import is_whole, skip_list


class SplitJob:
    """One split's plan, and how far it has got.

    `left_out` are the images that never made it into any plan, which this split reports.
    """

    def __init__(self, plan: SplitPlan, left_out: dict[int, Skip], dispatcher: Dispatcher) -> None:
        run = plan.plan.options.run
        self.plan, self._left_out = plan, left_out
        self.transaction = SplitTransaction(
            plan.split, plan.job, overwrite=run.overwrite, fsync=run.fsync
        )
        self.progress = ResumableSplit(self.transaction, plan.source, dispatcher)

    def shard_size(self, index: int) -> int:
        return len(self.plan.shard(index))

    def images_skipped(self, entries: Mapping[int, ShardEntry]) -> list[tuple[int, Skip]]:
        return [
            (int(self.plan.shard(index)[place]), skip)
            for index, entry in entries.items()
            for place, skip in entry.skipped
        ]

    def skips_in(self, shards: Iterable[int]) -> list[tuple[int, Skip]]:
        return self.images_skipped({index: self.progress.entries[index] for index in shards})

    def dropped_boxes(self) -> list[tuple[int, int, str]]:
        """Each one's image, its position among that image's objects, and why."""
        return [
            (int(self.plan.shard(index)[place]), position, code)
            for index, entry in self.progress.entries.items()
            for place, position, code in entry.dropped
        ]

    def skips(self) -> list[tuple[int, Skip]]:
        skips = [*self._left_out.items(), *self.skips_in(self.progress.entries)]
        return sorted(skips, key=lambda pair: pair[0])

    def adopt_finished(self) -> bool:
        file = self.plan.split.skip_list
        skips = len(self._left_out) + sum(len(each.skipped) for each in self.progress.intact_shards)
        has_list = self.progress.is_intact() and is_whole(file.read() or b"", skips)
        return has_list and self.progress.adopt_finished([file])

    def commit(self) -> None:
        job, inputs, skips = self.plan.job, self.plan.plan.inputs, self.skips()
        shards = [self.progress.entries[index] for index in range(job.shard_count)]
        usages: dict[str, Usage] = {}
        for shard in shards:
            join_usages(usages, shard.features)
        rows = len(self.plan.members)
        own = {key: usage.spec(key, rows) for key, usage in sorted(usages.items())}
        schema = replace(job.schema, specs=(job.schema.specs or {}) | own)
        absent = {*inputs.vanished, *(image for image, skip in skips if skip.code == MISSING)}
        self.progress.commit(
            Commit(
                replace(job, schema=schema, shards=shards),
                skip_list=skip_list(inputs.source.names, skips),
                absent=sorted(absent),
            )
        )


class Job:
    """The splits of one call, which share its workers and its limit on skips."""

    def __init__(self, plan: Plan, splits: list[SplitPlan], folder: OutputFolder) -> None:
        self._plan, self._folder, self._run = plan, folder, plan.options.run
        left_out = plan.labelling.left_out
        extras = plan.labelling.extras
        # A task carries its images' features, which may be large.
        self._dispatcher = Dispatcher(self._run, "images", extras is not None and extras.calls_user)
        self.splits = [
            SplitJob(each, {} if n else left_out, self._dispatcher) for n, each in enumerate(splits)
        ]
        self._budget = SkipBudget(
            len(plan.usable) + len(left_out), self._run.max_skipped, self._run.raises
        )
        self._spend(left_out.items())

    def _spend(self, skips: Iterable[tuple[int, Skip]]) -> None:
        for image, skip in skips:
            self._budget.spend(self._plan.inputs.source.place(image), skip)

    def _check(self, job: SplitJob) -> None:
        planned = [(each.plan.split.stem, each.plan.job) for each in self.splits if each is not job]
        job.transaction.check([*self._folder.manifests_but(job.plan.split.stem), *planned])
        job.progress.check_records_stay()

    def rehearse(self, record_size: float) -> None:
        """For a dry run: fills in the shards as they are planned, and writes nothing."""
        for job in self.splits:
            try:
                self._check(job)
            except FileExistsError as error:
                warn(f"the real call would fail: {error}")
            for index in job.progress.own:
                records = job.shard_size(index)
                name, size = job.plan.job.shard_name(index, records), round(records * record_size)
                job.progress.entries[index] = ShardEntry(name, records, size, 0)

    def check(self) -> None:
        """Raises if the job may not run, and changes nothing."""
        for job in self.splits:
            self._check(job)

    def run(self) -> None:
        run_held([job.transaction for job in self.splits], self._carry_out, self._run)

    def _carry_out(self) -> None:
        self._claim()
        splits = [(job.progress, job.shard_size) for job in self.splits]
        write_missing(splits, self._dispatcher, self._budget)
        self._commit()

    def _claim(self) -> None:
        inputs, labels = self._plan.inputs, self._plan.labelling.function_labels
        listed = cache(partial(inputs.to_bytes, labels))
        stems = [job.plan.split.stem for job in self.splits]
        sync_if_any_replaces([job.progress for job in self.splits])
        for job in self.splits:
            if not job.adopt_finished():
                check = partial(self._folder.check_classes, job.plan.job)
                job.progress.claim(listed(), check, stems)
            self._spend(job.skips_in(job.progress.entries))

    def _refuse_dropped_boxes(self) -> None:
        """A box that a crop cuts off is no fault of the annotations."""
        objects, source = self._plan.objects, self._plan.inputs.source
        for image, position, code in (box for job in self.splits for box in job.dropped_boxes()):
            if objects is not None and code != "cropped":
                raise dropped_box(source.place(image), objects.why_dropped(image, position, code))

    def _commit(self) -> None:
        """Every split is checked before any is replaced."""
        complete = []
        for job in self.splits:
            known = set(job.progress.entries)
            if not job.progress.finished and job.progress.collect():
                self._spend(job.skips_in(job.progress.entries.keys() - known))
                complete.append(job)
        if self._run.raises:
            self._refuse_dropped_boxes()
        for job in complete:
            job.commit()
        finished = [job for job in self.splits if job.progress.finished]
        if self._plan.objects is not None and finished:
            write_label_map(finished[0].transaction.store, self._plan.objects.classes)
        if self._plan.options.preset == "tfds" and finished:
            classes = max(self._plan.labelling.labels.ids or [0]) + 1
            presets.write_tfds_metadata(finished[0].transaction.store, classes)
