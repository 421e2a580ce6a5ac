"""Tells which shards of a split still have to be written, and when all of them are there."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from itertools import chain

from .._messages import warn
from .._skips import Skip
from .._storage.location import Location
from .._threads import map_all
from .conflicts import refuse_other_records, refuse_replacing, split_title
from .manifest import Manifest, ShardEntry
from .options import JobOptions
from .plan import Records, SplitPlan
from .shard_source import Comparison, ShardSource
from .split import Receipt, WorkFolder
from .task import Predecessor, ShardTask
from .transaction import NeighbourCheck, SplitTransaction


class SplitJob:
    """One call's work on a split whose shards can be made again from their sources.

    `entries` holds the shards that need no more writing. A shard of an earlier call is among them
    if its file is whole and its sources are the same. The call answers for its `own` shards, which
    are all of them unless it is one part of several.
    """

    def __init__(
        self, plan: SplitPlan, records: Records, transaction: SplitTransaction, run: JobOptions
    ) -> None:
        self.plan, self.transaction, self._records, self._run = plan, transaction, records, run
        self._split, self._all = plan.split, range(plan.job.kept, plan.job.shard_count)
        first, step = run.part or (0, 1)
        self.own = self._all[first::step]
        self.entries: dict[int, ShardEntry] = {}
        self.reused: set[int] = set()
        self.finished = False
        # Each shard is compared once, since that may read files and call the user's function.
        self._comparisons: dict[tuple[int, bytes], Comparison] = {}
        self._stored: list[ShardEntry] = []  # of a finished split that must keep every record
        self._predecessors: dict[int, Predecessor] = {}

    def _source(self, index: int) -> ShardSource:
        """Returns a shard's source.

        That of a finished shard keeps its depth of check, since another could turn records into
        skips.
        """
        source = self._records.shard(self.plan, index)
        return source.checked_as(self._stored[index]) if self._stored else source

    def _comparison(self, index: int, receipt: Receipt) -> Comparison:
        entry = receipt.entry
        key = index, Receipt(entry, "", staged=receipt.staged).to_bytes()
        if key not in self._comparisons:
            source, items = self._source(index), self._split.items(index, entry, receipt.staged)
            comparison = source.compare(entry, items)
            is_named_alike = entry.name == self.plan.job.shard_name(index, entry.records)
            is_same = comparison.is_same and is_named_alike and source.is_checked(entry)
            self._comparisons[key] = comparison._replace(is_same=is_same)
        return self._comparisons[key]

    def _compared(self, receipts: Mapping[int, Receipt]) -> dict[int, Comparison]:
        pairs = list(receipts.items())
        found = map_all(lambda pair: self._comparison(*pair), pairs, self._run.workers)
        return dict(zip(receipts, found, strict=True))

    def _reusable(self, complete: Mapping[int, Receipt]) -> dict[int, Receipt]:
        return {i: complete[i] for i, each in self._compared(complete).items() if each.is_same}

    def _receipts(self, folder: WorkFolder, among: Collection[int]) -> dict[int, Receipt]:
        indexes = [index for index in folder.receipt_indexes() if index in among]
        receipts = map_all(folder.receipt, indexes, self._run.workers)
        return {index: each for index, each in zip(indexes, receipts, strict=True) if each}

    def _in_place(self, among: Collection[int]) -> dict[int, Receipt]:
        """Returns receipts for the shards under the split's names, from its manifest if it has
        one."""
        state = self.transaction.state()
        if state.manifest is None or not state.finished:
            return self._receipts(self._split.work, among)
        return _listed(state.manifest, among)

    def check_records_stay(self) -> None:
        """Without overwrite, raises if the sources are seen to differ from a finished split's.

        It changes nothing. Call it once the transaction's `check` has passed.
        """
        job, state = self.plan.job, self.transaction.state()
        if self.plan.extends is not None:
            return self.transaction.check_kept_are_whole(self.plan.extends)
        if self._run.overwrite or not state.finished or (stored := state.manifest) is None:
            return
        if stored.shard_count != job.shard_count:
            shard = stored.shards[0].name if stored.shards else self._split.manifest_file.name
            refuse_other_records(self._split, job, shard)
        for index, entry in enumerate(stored.shards):
            if entry.planned != len(self.plan.shard(index)):
                refuse_other_records(self._split, job, entry.name)
        self._stored = stored.shards
        # If the plan differs from the stored one, no other part need agree before this one commits.
        # So it compares all the shards, and not only its own.
        self._refuse_changes(
            _listed(stored, self.own if stored.digest == job.digest else self._all)
        )
        return None

    def _refuse_changes(self, stored: Mapping[int, Receipt]) -> None:
        for each in self._compared(stored).values():
            if each.change:
                history = f"written from other pictures, labels or features ({each.change})"
                refuse_replacing(self._split, self.plan.job, history)

    @cached_property
    def intact(self) -> Manifest | None:
        """The split's manifest, if this job has finished it and none of the own shards has
        changed."""
        job, state = self.plan.job, self.transaction.state()
        manifest = state.manifest
        if manifest is None or not state.finished or state.commit or manifest.digest != job.digest:
            return None
        if state.replacement and state.replacement.digest == job.digest:
            return None  # other parts may be waiting for this one
        complete = self.transaction.complete_shards(_listed(manifest, self.own))
        return manifest if len(self._reusable(complete)) == len(self.own) else None

    def adopt(self, manifest: Manifest) -> None:
        """Takes an intact split as it is, which needs no write access."""
        self.entries, self.finished = {index: manifest.shards[index] for index in self._all}, True
        self.transaction.tidy_finished()
        self._reuse(_listed(manifest, self.own), [self._split.manifest_file, self._split.skip_list])

    def claim(self, check: NeighbourCheck, sibling_splits: Collection[str]) -> None:
        """Claims the split, and takes over those of the own shards that are still right."""
        transaction, keys = self.transaction, self._records.item_keys
        planned = None if keys is None else lambda: keys.take(self.plan.rows)
        transaction.claim(planned, check, sibling_splits)
        seen = self._receipts(transaction.work, self.own)
        in_place = transaction.complete_shards(self._in_place(self.own))
        kept = self._reusable(in_place)
        if transaction.staged:
            others = {index: each for index, each in seen.items() if index not in kept}
            kept |= self._reusable(transaction.complete_shards(others))
        self._vouch_for(kept, seen)
        self.entries = {index: each.entry for index, each in kept.items()}
        self._reuse(kept, [])
        if not self._run.overwrite:
            self._predecessors = self._replaced(in_place)

    def _replaced(self, in_place: Mapping[int, Receipt]) -> dict[int, Predecessor]:
        """Returns the shards whose records must survive the writing of the missing ones."""
        if not self._stored:
            return {
                index: Predecessor(each.entry)
                for index, each in in_place.items()
                if each.job == self.plan.job.digest and self._source(index).is_checked(each.entry)
            }
        stored = {index: Receipt(self._stored[index], "") for index in self.missing}
        return {
            index: Predecessor(stored[index].entry, is_finished=True, is_whole=index in in_place)
            for index, each in self._compared(stored).items()
            if not each.is_same
        }

    def _vouch_for(self, kept: Mapping[int, Receipt], seen: Mapping[int, Receipt]) -> None:
        """Gives the kept shards receipts of this job, and marks the other receipts as outdated."""
        identity = self.plan.job.identity
        successors = {index: each._replace(outdated=True) for index, each in seen.items()}
        successors |= {i: Receipt(each.entry, *identity, each.staged) for i, each in kept.items()}
        changes = {i: (seen.get(i), each) for i, each in successors.items() if each != seen.get(i)}
        self.transaction.replace_receipts(changes, self._run.workers)

    def _reuse(self, shards: Mapping[int, Receipt], more: Iterable[Location]) -> None:
        """Notes the shards as reused, and syncs them and `more` files if the call syncs.

        Their inputs' new stamps are stored, so that the next call need not read those again.
        """
        self.reused = set(shards)
        for index, each in self._compared(shards).items():
            if each.restamped is not None and self._run.part is None:
                self.transaction.restamp(index, shards[index], each.restamped)
        if (stored := self.plan.extends) is not None:
            for index, items in self.plan.lists.items() if self._run.part is None else ():
                self.transaction.restamp(index, Receipt(stored.shards[index], ""), items)
            if self._run.fsync:
                shards = {**shards, **_listed(stored, range(len(stored.shards)))}
        files = (
            self._split.files_of(i, each.entry.name, each.staged) for i, each in shards.items()
        )
        self.transaction.store.sync(chain(more, *files))

    @property
    def missing(self) -> list[int]:
        return [index for index in self.own if index not in self.entries]

    def task(self, index: int) -> ShardTask:
        source = self._source(index)
        return ShardTask(self.transaction, index, source, self._predecessors.get(index))

    def add(self, index: int, entry: ShardEntry) -> None:
        """Notes a shard that its task has packed."""
        self.entries[index] = entry
        if index in self._predecessors and self._predecessors[index].stays_for(entry):
            self.reused.add(index)

    def skips_in(self, shards: Iterable[int]) -> list[tuple[int, Skip]]:
        """Returns the skips of these shards, each with its row."""
        return [
            (int(self.plan.shard(index)[item]), skip)
            for index in shards
            for item, skip in self.entries[index].skipped
        ]

    def collect(self) -> bool:
        """Adds the shards of the other parts, and says whether all shards are there.

        One that its part has not vouched for in this job counts only if its sources are the same.
        """
        transaction, job = self.transaction, self.plan.job
        others = set(self._all).difference(self.own)
        if self.finished or not others:
            return True
        if not transaction.staged and not self._may_be_complete(others):
            return False
        seen = self._receipts(transaction.work, others)
        complete = transaction.complete_shards(seen)
        found = {
            index: each
            for index, each in complete.items()
            if each.counts_for(job) and self._source(index).is_checked(each.entry)
        }
        # Read after the receipts, since a part that finishes the job removes those.
        in_place = transaction.complete_shards(self._in_place(others - found.keys()))
        if shards := transaction.finished_elsewhere(self.entries):
            self.entries = {index: shards[index] for index in self._all}
            return True
        if not others <= {*in_place, *complete}:
            return False
        if self._stored:
            # A finished shard of this job without skips cannot change, whatever its sources are.
            found |= {
                i: r for i, r in in_place.items() if r.job == job.digest and not r.entry.skipped
            }
            self._refuse_changes({i: r for i, r in in_place.items() if i not in found})
        for index in sorted(others - found.keys()):
            candidates = ({index: each[index]} for each in (complete, in_place) if index in each)
            if not (fitting := next(filter(None, map(self._reusable, candidates)), None)):
                if index in complete and complete[index].job == job.digest:
                    self._warn_of_other_features(complete[index])
                return False
            found |= fitting
        self._vouch_for(found, seen)
        self.entries |= {index: each.entry for index, each in found.items()}
        return True

    def _warn_of_other_features(self, receipt: Receipt) -> None:
        if receipt.features_digest != self.plan.job.features_digest:
            warn(
                f"{split_title(self._split, self.plan.job)} stays unfinished, because another part "
                f"wrote {receipt.entry.name} with other features; give every part the same values, "
                "and run that one again"
            )

    def _may_be_complete(self, others: set[int]) -> bool:
        """Whether the other shards may be done. It spares most parts from reading every receipt."""
        return (
            others <= set(self._split.work.receipt_indexes()) or self._split.manifest_file.exists()
        )

    def result(self) -> Manifest:
        job, stored = self.plan.job, self.plan.extends
        kept = enumerate(stored.shards if stored else ())
        shards = [replace(each, name=job.shard_name(index, each.records)) for index, each in kept]
        return replace(job, shards=shards + [self.entries[i] for i in sorted(self.entries)])

    def end(self, is_finished: bool) -> None:
        """Notes how the call has ended. An unfinished part reports only its own shards."""
        self.finished = is_finished
        if not is_finished:
            self.entries = {index: self.entries[index] for index in self.own}


def _listed(manifest: Manifest, among: Collection[int]) -> dict[int, Receipt]:
    return {
        i: Receipt(each, manifest.digest) for i, each in enumerate(manifest.shards) if i in among
    }
