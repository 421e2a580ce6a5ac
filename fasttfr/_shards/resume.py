"""Tells which shards of a split still have to be written, and when all of them are there."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from functools import cached_property

from .._messages import Message
from .._options import warn
from .._storage.location import Location
from .._threads import map_all
from .conflicts import described, refuse
from .manifest import Commit, Manifest, ShardEntry
from .source import ShardSource, SourceState
from .split import Receipt, WorkFolder
from .task import Predecessor, ShardTask
from .transaction import NeighbourCheck, SplitTransaction


class ResumableSplit:
    """One call's work on a split whose shards can be made again from their sources.

    `entries` holds the shards that need no more writing. A shard of an earlier call is among them
    if its file is whole and its sources still have its fingerprint. The call answers for its
    `own` shards, which are all of them unless it is one part of several.
    """

    def __init__(
        self,
        transaction: SplitTransaction,
        source_of: Callable[[int], ShardSource],
        part: tuple[int, int] | None,
        workers: int,
    ) -> None:
        self.transaction, self._source_of, self._workers = transaction, source_of, workers
        self._split, self._count = transaction.split, transaction.job.shard_count
        first, step = part or (0, 1)
        self.own = range(first, self._count, step)
        self.entries: dict[int, ShardEntry] = {}
        self.reused: set[int] = set()
        self.finished = False
        # Whether shards that an earlier release made differently stay. None may then be written.
        self.keeps_earlier = False
        # Each shard is surveyed once, since that may call the user's function.
        self._surveys: dict[int, SourceState] = {}
        self._predecessors: dict[int, Predecessor] = {}
        self.repeated: Manifest | None = None  # a finished split that must lose no record

    def _survey(self, indexes: Collection[int]) -> None:
        new = [index for index in indexes if index not in self._surveys]
        surveys = map_all(lambda index: self._source_of(index).survey(), new, self._workers)
        self._surveys.update(zip(new, surveys, strict=True))

    def _is_unchanged(self, index: int, receipt: Receipt) -> bool:
        return self._surveys[index].fingerprint == receipt.entry.fingerprint

    def _may_stay(self, index: int, entry: ShardEntry) -> bool:
        if entry.name != self.transaction.job.shard_name(index, entry.records):
            return False
        skips = [skip for _, skip in entry.skipped]
        return not (skips and any(map(self._source_of(index).would_retry, skips)))

    def _reusable(self, complete: Mapping[int, Receipt]) -> dict[int, Receipt]:
        fitting = {i: each for i, each in complete.items() if self._may_stay(i, each.entry)}
        self._survey(fitting)
        return {i: each for i, each in fitting.items() if self._is_unchanged(i, each)}

    def _earlier(self, shards: Mapping[int, ShardEntry]) -> list[int]:
        """The shards whose records this release would make differently."""
        return [
            i for i, entry in sorted(shards.items()) if not self._source_of(i).is_current(entry)
        ]

    def _receipts(self, folder: WorkFolder, among: Collection[int]) -> dict[int, Receipt]:
        indexes = [index for index in folder.receipt_indexes() if index in among]
        receipts = map_all(folder.receipt, indexes, self._workers)
        return {index: each for index, each in zip(indexes, receipts, strict=True) if each}

    def _in_place(self, among: Collection[int]) -> dict[int, Receipt]:
        """What the manifest, or else the receipts, say of the shards under the split's names."""
        state = self.transaction.state()
        if state.manifest is None or not state.finished:
            return self._receipts(self._split.work, among)
        shards = enumerate(state.manifest.shards)
        return {i: Receipt(entry, state.manifest.job) for i, entry in shards if i in among}

    def check_sources_are_there(self) -> None:
        """A list of paths stays the same when its files go, and leaves only their records."""
        job, state = self.transaction.job, self.transaction.state()
        if self.transaction.overwrite or not state.finished or state.manifest is None:
            return
        if job.repeats(state.manifest):
            self.repeated = state.manifest
        if state.manifest.job != job.job:
            return
        self._survey(self.own)
        for index in self.own:
            skipped = dict(state.manifest.shards[index].skipped)
            if lost := [item for item in self._surveys[index].absent if item not in skipped]:
                template = "written from files that are gone, such as {file!p}"
                file = self._source_of(index).place(lost[0])
                refuse(self._split, job, Message("sources_gone", template, file=file))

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

    def adopt_finished(self, needs: Collection[Location] = ()) -> bool:
        """Takes the split as it is, if it is intact.

        That takes no write access. `needs` are further files that the split must have.
        """
        if self._intact is None or not all(file.exists() for file in needs):
            return False
        manifest, reusable = self._intact
        if not self.keeps_earlier and self._earlier({i: r.entry for i, r in reusable.items()}):
            return False
        self.entries, self.reused = dict(enumerate(manifest.shards)), set(reusable)
        self.finished = True
        self.transaction.tidy_finished()
        self._sync(reusable, [self._split.manifest_file, *needs])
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
        if not self.keeps_earlier:
            for index in self._earlier({i: each.entry for i, each in kept.items()}):
                del kept[index]
        self._vouch_for(kept, seen)
        self.entries, self.reused = {i: each.entry for i, each in kept.items()}, set(kept)
        if not transaction.overwrite:
            self._protect(in_place)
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

    def _protect(self, in_place: Mapping[int, Receipt]) -> None:
        job = self.transaction.job
        self._predecessors = {
            index: Predecessor(frozenset(dict(each.entry.skipped)), self.repeated is not None)
            for index, each in in_place.items()
            if each.job == job.job
        }
        self._survey(in_place)
        unchanged = (self._is_unchanged(index, each) for index, each in in_place.items())
        if self.repeated is not None and in_place and not any(unchanged):
            warn(
                Message(
                    "replacing_all",
                    "replacing every shard{scope} of {split}, because the files, their times, the "
                    "labels or the features differ from those that it was written from. If the "
                    "source is the wrong one, stop now: the split stays as it is until the new "
                    "shards are complete. {@overwrite=True} silences this",
                    scope="" if len(self.own) == self._count else " of this part",
                    split=described(self._split, job),
                )
            )

    def _sync(self, reused: Mapping[int, Receipt], more: list[Location]) -> None:
        split = self._split
        shards = (
            split.staged_files(index)[0] if each.staged else split.folder / each.entry.name
            for index, each in reused.items()
        )
        self.transaction.store.sync(shards, more)

    @property
    def missing(self) -> list[int]:
        return [index for index in self.own if index not in self.entries]

    def task(self, index: int) -> ShardTask:
        return ShardTask(
            self.transaction, index, self._source_of(index), self._predecessors.get(index)
        )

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
        found = {index: each for index, each in complete.items() if each.counts_for(job)}
        # Read after the receipts, since a part that finishes the job removes those.
        in_place = transaction.complete_shards(self._in_place(others - found.keys()))
        unvouched = sorted(others - found.keys())
        if shards := transaction.finished_elsewhere(self.entries):
            self.entries = dict(enumerate(shards))
            return True
        if not all(index in in_place or index in complete for index in unvouched):
            return False
        for index in unvouched:
            candidates = ({index: each[index]} for each in (complete, in_place) if index in each)
            if not (fitting := next(filter(None, map(self._reusable, candidates)), None)):
                if index in complete and complete[index].job == job.job:
                    self._warn_of_other_features(complete[index])
                return False
            found |= fitting
        entries = self.entries | {index: each.entry for index, each in found.items()}
        mixes = not self.keeps_earlier or any(each.staged for each in found.values())
        if mixes and (earlier := self._earlier(entries)):
            self._warn_of_earlier_release(entries[earlier[0]])
            return False
        self._vouch_for(found, seen)
        self.entries = entries
        return True

    def _warn_of_other_features(self, receipt: Receipt) -> None:
        if receipt.features_digest != self.transaction.job.features_digest:
            warn(
                Message(
                    "parts_differ",
                    "{split} stays unfinished, because another part wrote {shard} with other "
                    "features; give every part the same values, and run that one again",
                    split=described(self._split, self.transaction.job),
                    shard=receipt.entry.name,
                )
            )

    def _warn_of_earlier_release(self, entry: ShardEntry) -> None:
        warn(
            Message(
                "parts_of_two_releases",
                "{split} stays unfinished, because an earlier release of fasttfr wrote {shard}, "
                "and resized its pictures slightly differently; run that part again",
                split=described(self._split, self.transaction.job),
                shard=entry.name,
            )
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
