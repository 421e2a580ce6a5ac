"""Tells which shards of a split still have to be written, and when all of them are there."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain

from .._options import warn
from .._storage.location import Location
from .._threads import map_all
from .conflicts import described, refuse_other_records
from .dispatch import Dispatcher
from .manifest import Commit, Manifest, ShardEntry
from .source import ShardSource
from .split import Receipt, WorkFolder
from .task import Comparison, ShardTask, SkipBudget
from .transaction import NeighbourCheck, SplitTransaction


class ResumableSplit:
    """One call's work on a split whose shards can be made again from their sources.

    `entries` holds the shards that need no more writing. A shard of an earlier call is among them
    if its file is whole, and its sources still have its fingerprint or give its records. The call
    answers for its `own` shards, which are all of them unless it is one part of several.

    `source_of` gives a shard's items, without those at some positions.
    """

    def __init__(
        self,
        transaction: SplitTransaction,
        source_of: Callable[[int, Sequence[int]], ShardSource],
        dispatcher: Dispatcher,
    ) -> None:
        self.transaction, self._source_of, self._dispatcher = transaction, source_of, dispatcher
        self._split, self._count = transaction.split, transaction.job.shard_count
        self._workers = dispatcher.run.workers
        first, step = dispatcher.run.part or (0, 1)
        self.own = range(first, self._count, step)
        self.entries: dict[int, ShardEntry] = {}
        self.reused: set[int] = set()
        self.finished = False
        # Each shard is surveyed once, since that may call the user's function.
        self._fingerprints: dict[int, str] = {}
        self._stored: list[ShardEntry] = []  # of a finished split that must keep every record
        self._equal: dict[int, ShardEntry] = {}  # those whose changed sources gave the same records
        self._may_skip: dict[int, frozenset[int]] = {}

    def _source(self, index: int) -> ShardSource:
        """Stored records keep their depth of check, since another could turn them into skips."""
        source = self._source_of(index, ())
        return source.checked_as(self._stored[index]) if self._stored else source

    def _survey(self, indexes: Collection[int]) -> None:
        new = [index for index in indexes if index not in self._fingerprints]
        found = map_all(lambda index: self._source(index).survey(), new, self._workers)
        self._fingerprints.update(zip(new, found, strict=True))

    def _is_unchanged(self, index: int, entry: ShardEntry) -> bool:
        return self._fingerprints[index] == entry.fingerprint or self._equal.get(index) == entry

    def _may_stay(self, index: int, entry: ShardEntry) -> bool:
        if entry.name != self.transaction.job.shard_name(index, entry.records):
            return False
        source = self._source(index)
        return source.is_checked(entry) and not any(source.would_retry(s) for _, s in entry.skipped)

    def _reusable(self, complete: Mapping[int, Receipt]) -> dict[int, Receipt]:
        fitting = {i: each for i, each in complete.items() if self._may_stay(i, each.entry)}
        self._survey(fitting)
        return {i: each for i, each in fitting.items() if self._is_unchanged(i, each.entry)}

    def _receipts(self, folder: WorkFolder, among: Collection[int]) -> dict[int, Receipt]:
        indexes = [index for index in folder.receipt_indexes() if index in among]
        receipts = map_all(folder.receipt, indexes, self._workers)
        return {index: each for index, each in zip(indexes, receipts, strict=True) if each}

    def _in_place(self, among: Collection[int]) -> dict[int, Receipt]:
        """What the manifest, or else the receipts, say of the shards under the split's names."""
        state = self.transaction.state()
        if state.manifest is None or not state.finished:
            return self._receipts(self._split.work, among)
        shards = dict(enumerate(state.manifest.shards))
        shards |= self._equal if state.manifest.shards == self._stored else {}
        return {i: Receipt(entry, state.manifest.job) for i, entry in shards.items() if i in among}

    def check_records_stay(self) -> None:
        """Without overwrite, raises unless the sources still give a finished split's records.

        It changes nothing. Call it once the transaction's `check` has passed.
        """
        job, state = self.transaction.job, self.transaction.state()
        if self.transaction.overwrite or not state.finished or state.manifest is None:
            return
        stored = state.manifest
        if stored.shard_count != self._count:
            shard = stored.shards[0].name if stored.shards else self._split.manifest_file.name
            refuse_other_records(self._split, job, shard)
        self._stored = stored.shards
        # A part with another plan could finish the split alone, so it answers for all shards.
        self._compare(self.own if stored.job == job.job else range(self._count))

    def _compare(self, indexes: Sequence[int]) -> None:
        """Packs those of the stored shards whose fingerprints no longer fit."""
        self._survey(indexes)
        stored = self._stored
        changed = [index for index in indexes if not self._is_unchanged(index, stored[index])]
        mended = []
        for index, entry in zip(changed, self._packed(changed, False), strict=True):
            if entry.records > stored[index].records:
                mended.append(index)
            elif self._dispatcher.run.part is None:  # so that the next call need not pack it
                self._equal[index] = replace(entry, size=stored[index].size)
            else:
                self._equal[index] = stored[index]
        self._packed(mended, True)

    def _packed(self, indexes: Sequence[int], only_stored_items: bool) -> list[ShardEntry]:
        tasks = [partial(self._comparison, index, only_stored_items) for index in indexes]
        items = sum(self._stored[i].records + len(self._stored[i].skipped) for i in indexes)
        budget = SkipBudget(items, 1.0, False)
        return self._dispatcher.entries_of(tasks, budget, items, items) if tasks else []

    def _comparison(self, index: int, only_stored_items: bool) -> Comparison:
        job, stored = self.transaction.ticket().job, self._stored[index]
        source = self._source(index)
        if len(source) != stored.records + len(stored.skipped):
            refuse_other_records(self._split, job, stored.name)
        if only_stored_items:
            source = self._source_of(index, [item for item, _ in stored.skipped])
            stored = replace(stored, skipped=[])
            source = source.checked_as(stored)
        return Comparison(self._split, job, source, stored)

    @cached_property
    def _intact(self) -> tuple[Manifest, dict[int, Receipt]] | None:
        job, state = self.transaction.job, self.transaction.state()
        manifest = state.manifest
        if manifest is None or not state.finished or state.commit or manifest.job != job.job:
            return None
        if state.replacement and state.replacement.job == job.job:
            return None  # other parts may be waiting for this one
        own = {i: Receipt(each, job.job) for i, each in enumerate(manifest.shards) if i in self.own}
        reusable = self._reusable(self.transaction.complete_shards(own))
        return (manifest, reusable) if len(reusable) == len(self.own) else None

    def is_intact(self) -> bool:
        """Whether the split was finished when first asked, and needs none of the own shards."""
        return self._intact is not None

    @property
    def intact_shards(self) -> list[ShardEntry]:
        return [] if self._intact is None else self._intact[0].shards

    def adopt_finished(self, more: Collection[Location] = ()) -> bool:
        """Takes the split as it is, if it is intact.

        That takes no write access. `more` are the split's further files.
        """
        if self._intact is None:
            return False
        manifest, reusable = self._intact
        self.entries, self.reused = dict(enumerate(manifest.shards)), set(reusable)
        self.finished = True
        self.transaction.tidy_finished()
        self._sync(reusable, [self._split.manifest_file, *more])
        return True

    def claim(
        self, inputs: bytes | None, check: NeighbourCheck, companions: Collection[str]
    ) -> None:
        """Claims the split, and takes over those of the own shards that are still right."""
        transaction = self.transaction
        transaction.claim(inputs, check, companions)
        seen = self._receipts(transaction.work, self.own)
        in_place = transaction.complete_shards(self._in_place(self.own))
        kept = self._reusable(in_place)
        if transaction.staged:
            others = {index: each for index, each in seen.items() if index not in kept}
            kept |= self._reusable(transaction.complete_shards(others))
        self._vouch_for(kept, seen)
        self.entries, self.reused = {i: each.entry for i, each in kept.items()}, set(kept)
        if not transaction.overwrite and not transaction.staged:
            self._may_skip = {
                index: frozenset(dict(each.entry.skipped))
                for index, each in in_place.items()
                if each.job == transaction.job.job and self._source(index).is_checked(each.entry)
            }
        self._sync(kept, [])

    def _vouch_for(self, kept: Mapping[int, Receipt], seen: Mapping[int, Receipt]) -> None:
        """Gives the kept shards receipts of this job, and marks the other receipts as outdated."""
        job = self.transaction.job
        successors = {index: each._replace(outdated=True) for index, each in seen.items()}
        successors |= {
            i: Receipt(each.entry, *job.identity, each.staged) for i, each in kept.items()
        }
        changes = {i: (seen.get(i), each) for i, each in successors.items() if each != seen.get(i)}
        self.transaction.replace_receipts(changes, self._workers)

    def _sync(self, reused: Mapping[int, Receipt], more: list[Location]) -> None:
        pairs = (
            self._split.files_of(i, each.entry.name, each.staged) for i, each in reused.items()
        )
        self.transaction.store.sync(chain(more, *pairs))

    @property
    def missing(self) -> list[int]:
        return [index for index in self.own if index not in self.entries]

    def task(self, index: int) -> ShardTask:
        return ShardTask(self.transaction, index, self._source(index), self._may_skip.get(index))

    def collect(self) -> bool:
        """Adds the shards of the other parts, and says whether all shards are there.

        One that its part has not vouched for in this job counts only if its sources fit.
        """
        transaction, job = self.transaction, self.transaction.job
        others = set(range(self._count)).difference(self.own)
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
        unvouched = sorted(others - found.keys())
        if shards := transaction.finished_elsewhere(self.entries):
            self.entries = dict(enumerate(shards))
            return True
        if not all(index in in_place or index in complete for index in unvouched):
            return False
        if self._stored:
            # A finished shard without skips cannot change, so its fingerprint does not matter.
            found |= {i: each for i, each in in_place.items() if not each.entry.skipped}
            unvouched = [index for index in unvouched if index not in found]
            self._compare(unvouched)
        for index in unvouched:
            candidates = ({index: each[index]} for each in (complete, in_place) if index in each)
            if not (fitting := next(filter(None, map(self._reusable, candidates)), None)):
                if index in complete and complete[index].job == job.job:
                    self._warn_of_other_features(complete[index])
                return False
            found |= fitting
        self._vouch_for(found, seen)
        self.entries |= {index: each.entry for index, each in found.items()}
        return True

    def _warn_of_other_features(self, receipt: Receipt) -> None:
        if receipt.features_digest != self.transaction.job.features_digest:
            split = described(self._split, self.transaction.job)
            warn(
                f"{split} stays unfinished, because another part wrote {receipt.entry.name} with "
                "other features; give every part the same values, and run that one again"
            )

    def _may_be_complete(self, others: set[int]) -> bool:
        """Spares most parts of a job array from reading every receipt."""
        return (
            others <= set(self._split.work.receipt_indexes()) or self._split.manifest_file.exists()
        )

    def commit(self, commit: Commit) -> None:
        """Follows `collect`. If another part has begun a shard anew since, that part commits."""
        self.finished = self.transaction.commit(commit, self.own, self._workers)
        if not self.finished:
            self.entries = {index: self.entries[index] for index in self.own}
