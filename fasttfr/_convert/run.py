"""Carries a plan out: claims its splits, writes the shards that are missing, and commits."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

from .._annotations.label_map import write_label_map
from .._dataset.appending import check_specs_fit
from .._dataset.dispatch import run_tasks
from .._dataset.folder import OutputFolder
from .._dataset.manifest import Commit, Manifest, ShardEntry
from .._dataset.options import JobOptions
from .._dataset.plan import Plan, SplitPlan
from .._dataset.resume import SplitJob
from .._dataset.schema import OBJECT_LABEL
from .._dataset.store import SplitStore
from .._dataset.task import SkipBudget
from .._dataset.transaction import Ending, SplitTransaction, commit_together
from .._errors import CorruptRecordError
from .._messages import counted, warn
from .._records.schema import Usage, join_usages
from .._skips import Skip
from .report import Report, Skipped, SkipWarning, make_report
from .skip_list import is_whole, skip_list

_FINAL = (CorruptRecordError, FileExistsError)  # the same call would meet them again


def run(plan: Plan, folder: OutputFolder, options: JobOptions) -> Report:
    """Carries a plan out and reports. It is the last step of all three writing functions."""
    call = _Call(plan, folder, options)
    if options.dry_run:
        call.rehearse()
    else:
        call.check()
        call.carry_out()
    return call.report()


def store_label_map(folder: OutputFolder, finished: Iterable[Manifest], fsync: bool | None) -> None:
    """Writes the folder's label map, if one of the call's finished splits has boxes."""
    for each in finished:
        if (classes := each.schema.object_classes) is not None and OBJECT_LABEL in each.schema.keys:
            store = SplitStore(folder.split(each.split), fsync)
            write_label_map(store, classes, folder.latest_but([store.split.stem]))
            return


class _Call:
    """The splits of one call, which share its workers, its limit on skips and its commit."""

    def __init__(self, plan: Plan, folder: OutputFolder, options: JobOptions) -> None:
        self._plan, self._records, self._folder, self._options = plan, plan.records, folder, options
        self._splits = [
            SplitJob(each, plan.records, self._transaction(each), options) for each in plan.splits
        ]
        self._stems = [*(each.split.stem for each in plan.splits), *plan.removed]
        total = sum(len(each.rows) for each in plan.splits) + len(plan.records.left_out)
        self._budget = SkipBudget(total, options.max_skipped, options.raises)
        self._spend(plan.records.left_out.items())

    def _transaction(self, plan: SplitPlan) -> SplitTransaction:
        options, stored = self._options, self._folder.finished(plan.job.split)
        base = (stored.shards if stored else []) if self._plan.builds_on_stored else None
        return SplitTransaction(
            plan.split, plan.job, overwrite=options.overwrite, fsync=options.fsync, base=base
        )

    def _spend(self, skips: Iterable[tuple[int, Skip]]) -> None:
        for row, skip in skips:
            self._budget.spend(self._records.place(row), skip)

    def _left_out(self, split: SplitJob) -> list[tuple[int, Skip]]:
        """Returns the skips of rows that belong to no split, which are listed with the first."""
        return list(self._records.left_out.items()) if split is self._splits[0] else []

    def _skips(self, split: SplitJob) -> list[tuple[int, Skip]]:
        skips = [*self._left_out(split), *split.skips_in(split.entries)]
        return sorted(skips, key=lambda pair: pair[0])

    def check(self) -> None:
        """Raises if the job may not run, and changes nothing."""
        states = {stem: s for stem, s in self._folder.states.items() if stem not in self._stems}
        others = [(stem, each) for stem, state in states.items() for each in state.manifests]
        others += self._plan.removed.items()
        for split in self._splits:
            planned = (each.plan for each in self._splits if each is not split)
            split.transaction.check([*others, *((each.split.stem, each.job) for each in planned)])
            split.check_records_stay()
        pending = [split for split in self._splits if split.intact is None]
        if pending and self._plan.removed and not self._options.overwrite:
            self._folder.refuse_removing(self._plan.removed)
        for split in pending:
            self._folder.check_classes(split.plan.job, states)

    def rehearse(self) -> None:
        """Fills in a dry run's shards as they are planned, and writes nothing."""
        try:
            self.check()
        except FileExistsError as error:
            warn(f"the real call would fail: {error}")
        for split in self._splits:
            for index in split.own:
                rows = split.plan.shard(index)
                name, size = split.plan.job.shard_name(index, len(rows)), self._records.size(rows)
                split.entries[index] = ShardEntry(name, len(rows), round(size), 0)

    def carry_out(self) -> None:
        """Claims, writes and commits the splits, and releases them however it ends."""
        try:
            try:
                self._claim()
                self._write_missing()
                self._commit()
            except BaseException as error:
                # Parts on other nodes may be using the job, and no lock would show them.
                if (is_final := isinstance(error, _FINAL)) or self._options.part is None:
                    for split in self._splits:
                        split.transaction.abandon(resumable=not is_final)
                raise
            finally:
                self._release()
        finally:
            self._release()  # again, in case an interrupt cut the first one short

    def _release(self) -> None:
        for split in self._splits:
            split.transaction.release()

    def _intact(self, split: SplitJob) -> Manifest | None:
        """Returns the stored split, if the call has nothing to do for it."""
        if (stored := split.intact) is None or (self._plan.removed and self._options.overwrite):
            return None
        if self._records.item_keys is None or split.plan.extends:
            return stored
        skips = len(self._left_out(split)) + sum(len(each.skipped) for each in stored.shards)
        return stored if is_whole(split.plan.split.skip_list.read() or b"", skips) else None

    def _claim(self) -> None:
        """Claims the splits. Records may move between them, so all are staged and synced alike."""
        intact = {split: self._intact(split) for split in self._splits}
        pending = [split.transaction for split in self._splits if intact[split] is None]
        staging = [each for each in pending if self._plan.stages or each.would_stage()]
        removes = bool(self._plan.removed)
        replaces = removes or any(each.split.is_replaced_by(each.job) for each in staging)
        for transaction in pending:
            transaction.always_stages = removes or bool(staging)
            if replaces:
                transaction.sync_by_default()
        for split, stored in intact.items():
            if stored is None:
                split.claim(partial(self._folder.check_classes, split.plan.job), self._stems)
            else:
                split.adopt(stored)
            self._spend(split.skips_in(split.entries))

    def _write_missing(self) -> None:
        self._records.prepare(self._splits)
        missing = [(split, index) for split in self._splits for index in split.missing]
        total = sum(len(split.plan.shard(index)) for split in self._splits for index in split.own)
        left = sum(len(split.plan.shard(index)) for split, index in missing)
        tasks = [partial(split.task, index) for split, index in missing]
        entries = run_tasks(tasks, self._records, self._options, self._budget, left, total)
        for (split, index), entry in zip(missing, entries, strict=True):
            split.add(index, entry)

    def _commit(self) -> None:
        pending = [split for split in self._splits if not split.finished]
        is_complete = bool(pending) and all(map(self._collect, pending))
        self._records.approve(self._splits, is_complete)
        if is_complete:
            endings = [Ending(each.transaction, self._outcome(each), each.own) for each in pending]
            is_complete = commit_together(endings, self._options.workers, self._plan.removed)
        for split in pending:
            split.end(is_complete)

    def _collect(self, split: SplitJob) -> bool:
        known = set(split.entries)
        if not split.collect():
            return False
        self._spend(split.skips_in(split.entries.keys() - known))
        return True

    def _outcome(self, split: SplitJob) -> Commit:
        """Returns the split's commit. The schema gains the user's features, which packing shows."""
        manifest, keys, plan = split.result(), self._records.item_keys, split.plan
        written = manifest.shards[manifest.kept :]
        usages: dict[str, Usage] = {}
        for shard in written:
            join_usages(usages, shard.features)
        rows = sum(shard.planned for shard in written)
        found = {key: usage.spec(key, rows) for key, usage in sorted(usages.items())}
        if plan.extends is not None and plan.extends.records:
            if rows:
                check_specs_fit(plan.split, plan.extends, plan.new_specs | found)
        elif found:
            manifest.schema = replace(manifest.schema, specs=(manifest.schema.specs or {}) | found)
        listed = None if keys is None else skip_list(split.plan, keys, self._skips(split))
        return Commit(manifest, skip_list=listed)

    def _added(self, split: SplitJob) -> int:
        stored = self._folder.finished(split.plan.job.split)
        is_replaced = self._options.overwrite and split.intact is None
        return max(split.result().records - (0 if is_replaced or not stored else stored.records), 0)

    def _replaced(self) -> int:
        """Counts the stored records that give way to the call's."""
        if not self._options.overwrite:
            return 0
        written = (each.plan.job.split for each in self._splits if each.intact is None)
        older = [*map(self._folder.finished, written), *self._plan.removed.values()]
        return sum(each.records for each in older if each)

    def report(self) -> Report:
        splits, place = self._splits, self._records.place
        skips = dict(skip for split in splits for skip in self._skips(split))
        manifests, finished = [each.result() for each in splits], all(s.finished for s in splits)
        if finished:
            store_label_map(self._folder, manifests, self._options.fsync)
        report = make_report(
            self._folder,
            self._options,
            manifests,
            added=sum(map(self._added, splits)),
            _replaced=self._replaced(),
            _appends=any(split.plan.extends for split in splits),
            resumed=sum(len(split.reused) for split in splits),
            finished=finished,
            skipped=[Skipped(place(row), skips[row].message()) for row in sorted(skips)],
            **self._records.report_fields(splits, self._folder),
        )
        if report.skipped and not self._options.dry_run:
            listing = [each for each in splits if each.finished and self._skips(each)]
            lists = ["report.skipped", *(str(each.plan.split.skip_list) for each in listing)]
            warn(
                f"skipped {counted(len(skips), self._records.unit)}, such as {report.skipped[0]}. "
                f"See {' and '.join(lists)}",
                SkipWarning,
            )
        return report
