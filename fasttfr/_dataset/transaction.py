"""The one way in which a split changes: claim it, publish shards, commit.

docs/architecture.md has the states, and what holds in each.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from .._errors import DatasetError
from .._native import Strings
from .._storage.local import LocalPath
from .._storage.location import Bytes, Location, temporary_prefix
from .._storage.lock import TURN_FILE, SplitLock
from .._threads import clear_up, map_all
from .appending import refuse_incomplete
from .commit import Ending as Ending
from .commit import carry_out_stored, stored_commit
from .commit import commit_together as commit_together
from .conflicts import (
    check_names,
    check_replacing,
    refuse_other_records,
    split_title,
)
from .inspection import is_torn, losing_records
from .items import Items, file_parts
from .manifest import Commit, Manifest, ShardEntry, read_manifest
from .naming import template_fields
from .schema import Schema
from .shard_file import ShardFile
from .split import (
    COMMIT_FILE,
    JOB_FILE,
    PLAN_FILE,
    Receipt,
    ShardFiles,
    Split,
    SplitState,
    WorkFolder,
)
from .store import SplitStore

Neighbours = Mapping[str, SplitState]
NeighbourCheck = Callable[[Neighbours], None]
PlannedKeys = Callable[[], Strings]


class Ticket(NamedTuple):
    """Lets another process publish shards of a claimed split. It pickles, and is small."""

    split: Split
    job: Manifest
    staged: bool
    fsync: bool | None


class SplitTransaction:
    """One job's hold on one split, for every writer of shards alike.

    Where nothing can be lost, shards appear under their names as they are published. Otherwise
    they are staged, and what was there stays untouched until one file, the commit, is stored.
    From then on readers get the new shards, and any writer can carry the commit out.

    Calls with the same `job.identity` share the work. Any other is refused while a lock shows
    this one alive; without locks it takes over, and this one fails at its next step. Threads may
    publish at once. Whatever happens, call `release` in the end.

    In a bucket a request may land long after its job has been taken over. So each write there
    names the version that it replaces, as seen before the job was last found to be current.

    A job that was planned on what the split held has those shards as its `base`, and is refused
    once the split has others.
    """

    def __init__(
        self,
        split: Split,
        job: Manifest,
        *,
        overwrite: bool = False,
        fsync: bool | None = None,
        base: list[ShardEntry] | None = None,
    ) -> None:
        self.always_stages, self._base = False, base
        self.split, self.job, self.overwrite = split, job, overwrite
        self.staged = self._has_claimed = False
        self.store = SplitStore(split, fsync)
        self.lock = SplitLock(split.meta, split.stem)
        self._published: list[str] = []

    @property
    def work(self) -> WorkFolder:
        return self.split.staging if self.staged else self.split.work

    def state(self) -> SplitState:
        """Reads the split's state, and lets a damaged one pass for repair.

        The torn commit of a replacement can be repaired only with overwrite.
        """
        state = self.split.state(damaged_ok=True)
        if state.damaged and not self.overwrite and self.split.has_sound_manifest():
            return self.split.state()
        return state

    def would_stage(self) -> bool:
        present = self.split.folder.file_names()
        return self._must_stage(self.state(), present)

    def sync_by_default(self) -> None:
        """Syncs all further writes, unless the user has turned syncing off."""
        self.store.fsync = self.store.fsync is not False

    def check(self, others: Iterable[tuple[str, Manifest]]) -> None:
        """Raises what `claim` would raise beside these other splits, and changes nothing."""
        check_names(self.split, self.job, others)
        if not self.overwrite:
            present = self.split.folder.file_names()
            check_replacing(self.split, self.job, self.state(), present)

    def claim(
        self,
        keys: PlannedKeys | None = None,
        check: NeighbourCheck | None = None,
        sibling_splits: Collection[str] = (),
    ) -> None:
        """Begins the job or joins it. `check` may object to the splits that are there by now.

        `sibling_splits` are the other splits of the same call, which the caller has checked.
        """
        self.split.meta.make_folder(bool(self.store.fsync))
        self.lock.in_turn(lambda: self._claim(keys, check, sibling_splits))

    def _claim(
        self,
        keys: PlannedKeys | None,
        check: NeighbourCheck | None,
        sibling_splits: Collection[str],
    ) -> None:
        split, alone = self.split, self.lock.alone()
        carry_out_stored(self.store)
        present, state = split.folder.file_names(), self.state()
        if alone is False and not self._may_share(state):
            raise self._in_use()
        self._check_base(state)
        if not self.overwrite:
            check_replacing(split, self.job, state, present)
        self._has_claimed = True
        self.store.temporaries.remove_orphans(alone)
        if older := state.manifest:
            templates = {older.template, *older.replaced_templates, *self.job.replaced_templates}
            self.job = replace(self.job, replaced_templates=sorted(templates - {self.job.template}))
        self.staged = self._must_stage(state, present)
        if self.staged and split.is_replaced_by(self.job):
            self.sync_by_default()
        job_file, earlier = (self.work / JOB_FILE).if_unchanged(), self.work.job()
        if earlier is None or earlier.identity != self.job.identity:
            self._store_job(job_file, keys)
        # The other splits are checked after the job is stored. Then, of two that begin together
        # without locks, at least one sees the other.
        try:
            # A damaged split's names and classes are unknown, so only a repair may go on beside it.
            repairs = state.damaged or bool(state.manifest and self.job.repeats(state.manifest))
            neighbours = split.neighbours(but=sibling_splits, damaged_ok=repairs)
            others = [(stem, each) for stem in neighbours for each in neighbours[stem].manifests]
            check_names(split, self.job, others)
            if check is not None:
                check(neighbours)
        except Exception:
            if earlier is None:
                self.store.clear(self.work)
            raise
        if not self.staged and state.replacement:
            self.store.clear(split.staging)

    def _in_use(self) -> DatasetError:
        return DatasetError(
            "another job, with other data or options, is writing "
            f"{split_title(self.split, self.job)}; wait for it or stop it, or choose another "
            "folder or split"
        )

    def _check_base(self, state: SplitState) -> None:
        stored = state.manifest if state.finished else None
        if self._base is None or (stored is not None and stored.digest == self.job.digest):
            return
        shards = [] if stored is None else stored.shards
        if [each.content for each in shards] != [each.content for each in self._base]:
            raise DatasetError(
                f"another call has changed {split_title(self.split, self.job)} since this one read "
                "it, and that change would be lost; repeat this call"
            )

    def _may_share(self, state: SplitState) -> bool:
        """Whether a writer that is alive at the split runs this very job, or has just ended it."""
        if not self.job.inputs:  # a ShardWriter's rows come only once
            return False
        if state.finished and not state.replacement:
            return state.manifest is not None and state.manifest.digest == self.job.digest
        return state.latest is not None and state.latest.identity == self.job.identity

    def _must_stage(self, state: SplitState, present: Collection[str]) -> bool:
        joins = state.replacement and state.replacement.identity == self.job.identity
        if joins or state.finished or self.always_stages:
            return True
        if state.manifest and self.job.repeats(state.manifest):
            return False
        unreadable = (self.split.manifest_file, self.split.staging / COMMIT_FILE)
        return any(file.exists() for file in unreadable) or bool(
            self.split.own_files(self.job, present)
        )

    def _store_job(self, file: Location, keys: PlannedKeys | None) -> None:
        """Stores the job, and the planned keys with which it can go on if some inputs vanish."""
        self.work.path.make_folder(bool(self.store.fsync))
        if keys is not None and not self.staged:
            self.store.write_work(self.work / PLAN_FILE, *file_parts(keys(), {}))
        try:
            self.store.write_work(file, self.job.to_bytes())
        except FileExistsError:
            if (winner := self.work.job()) is None or winner.identity != self.job.identity:
                raise self._in_use() from None

    def ticket(self) -> Ticket:
        options = {"writer": self.job.options.get("writer")}
        job = replace(self.job, schema=Schema(), options=options)
        return Ticket(self.split, job, self.staged, self.store.fsync)

    @classmethod
    def from_ticket(cls, ticket: Ticket) -> SplitTransaction:
        """Returns the transaction for another process, which calls `join` and not `claim`."""
        transaction = cls(ticket.split, ticket.job, fsync=ticket.fsync)
        transaction.staged = ticket.staged
        return transaction

    def join(self) -> list[ShardEntry] | None:
        """Holds the split for a job claimed elsewhere. Returns its shards if it is finished."""
        with suppress(FileNotFoundError):  # a missing folder is explained next
            self.lock.in_turn(self.lock.alone)
        if not self._is_current() and self.state().latest is None:
            raise DatasetError(
                f"a worker finds no job in {self.split.folder.absolute}; every worker must see the "
                "source and the output under the same paths, or else use URLs"
            )
        return self.finished_elsewhere({})

    def finished_elsewhere(self, entries: Mapping[int, ShardEntry]) -> list[ShardEntry] | None:
        """Returns None while the job goes on, or all shards if another call has finished it alike.

        Raises if another job has taken the split over.
        """
        if self._is_current():
            return None
        shards = self._finished_shards()
        if shards is None or any(shards[index] != entry for index, entry in entries.items()):
            raise self.taken_over()
        return shards

    def _finished_shards(self) -> list[ShardEntry] | None:
        """Returns the split's shards if a run of this job has finished it, and else None."""
        state = self.state()
        manifest = state.manifest if state.finished else None
        return (
            manifest.shards if manifest is not None and manifest.digest == self.job.digest else None
        )

    def _is_current(self) -> bool:
        """Whether the job goes on: no other call has finished it, and no other job taken over."""
        split, job = self.split, self.work.job()
        if job is None or job.identity != self.job.identity or stored_commit(split):
            return False
        return self.staged or not (
            (split.staging / JOB_FILE).exists() or split.manifest_file.exists()
        )

    def taken_over(self) -> DatasetError:
        return DatasetError(
            f"another job has taken over {split_title(self.split, self.job)}, with other data, "
            "features or options; once it has ended, repeat the call that should count"
        )

    def create_shard(self, index: int, records: int, threads: int) -> ShardFile:
        """Opens a shard's file for so many planned `records`, with `threads` for compression."""
        target = self.split.folder / self.job.shard_name(index, records)
        file = self.split.staged_files(index).shard if self.staged else target
        pending = file.if_unchanged().create(
            fsync=bool(self.store.fsync),
            temporary=self.store.temporaries.new(),
            renamable=not self.staged and "count" in template_fields(self.job.template),
        )
        return ShardFile(pending, target, self.job.compression, threads)

    def publish(self, index: int, file: ShardFile, entry: ShardEntry) -> None:
        """Stores a finished shard, its index, its item list and its receipt."""
        self._record(
            index, file, Receipt(entry, *self.job.identity, self.staged), self._store_shard
        )

    def keep(self, index: int, file: ShardFile, entry: ShardEntry) -> None:
        """As `publish`, but the stored shard has the same records, and stays."""
        self._record(index, file, Receipt(entry, *self.job.identity), lambda *_: file.discard())

    def _record(
        self,
        index: int,
        file: ShardFile,
        receipt: Receipt,
        store: Callable[[ShardFile, ShardFiles], None],
    ) -> None:
        entry = receipt.entry

        def in_turn() -> None:
            if self.finished_elsewhere({index: entry}) is not None:
                return file.discard()
            # An equal receipt stays, since a second run of this job may be committing, unlocked.
            other = self.work.receipt(index)
            if other is not None and other != receipt:
                if other.counts_for(self.job) and other.entry != entry:
                    raise self.taken_over()
                self.work.receipt_file(index).remove()
            files = self.split.files_of(index, entry.name, receipt.staged)
            store(file, files)
            if file.items is not None:
                self._write(files.items, *file.items)
            return self._write(self.work.receipt_file(index), receipt.to_bytes())

        try:
            self.lock.in_turn(in_turn)
        except FileExistsError:
            if self.finished_elsewhere({index: entry}) is None:
                raise DatasetError(
                    f"another job has written {self.split.folder / entry.name} while this one "
                    "did; once it has ended, repeat the call that should count"
                ) from None
            file.discard()
        except FileNotFoundError:
            # Without locks, a second run of this job may have finished and cleared up meanwhile.
            if self.finished_elsewhere({index: entry}) is None:
                raise
            file.discard()

    def _write(self, file: Location, *parts: Bytes) -> None:
        """Writes a file, or raises FileExistsError if it is that of a job that has taken over."""
        write = self.store.write_work if file.parent.key == self.work.path.key else self.store.write
        try:
            write(file.if_absent(), *parts)
        except FileExistsError:
            file = file.if_unchanged()
            if not self._is_current():
                raise
            write(file, *parts)

    def _store_shard(self, file: ShardFile, files: ShardFiles) -> None:
        """Stores a shard and its index, so that no shard ever lies beside the index of another."""
        if file.index is None or (files.shard.exists() and files.offsets.read() != file.index):
            if files.offsets.exists() and self._is_current():
                files.offsets.remove()
            file.pending.publish(files.shard)
            if file.index is not None:
                self._write(files.offsets, file.index)
        else:
            self._write(files.offsets, file.index)
            file.pending.publish(files.shard)
        self._published.append(files.shard.name)

    def restamp(self, index: int, receipt: Receipt, items: Items) -> None:
        """Stores a newer item list of a shard, if the shard is still there and that is allowed."""
        entry = receipt.entry
        files = self.split.files_of(index, entry.name, receipt.staged)

        def in_turn() -> None:
            if files.shard.size() == entry.size:
                self.store.write(files.items, *items.file_parts(entry))

        with suppress(OSError):
            self.lock.in_turn(in_turn)

    def _store_receipt(self, index: int, receipt: Receipt) -> None:
        self.store.write_work(self.work.receipt_file(index), receipt.to_bytes())

    def replace_receipts(
        self, changes: Mapping[int, tuple[Receipt | None, Receipt]], workers: int
    ) -> None:
        """Replaces each receipt that was seen by its successor, unless it has changed since."""

        def change(index: int) -> None:
            if self.work.receipt(index) == changes[index][0]:
                self._store_receipt(index, changes[index][1])

        if changes:
            self.lock.in_turn(
                lambda: self._is_current() and map_all(change, list(changes), workers)
            )

    def complete_shards(self, receipts: Mapping[int, Receipt]) -> dict[int, Receipt]:
        """Returns those of the receipts whose files are there, with the right sizes and ends."""
        if not receipts:
            return {}
        split = self.split
        sizes, indexes = split.folder.sizes(), set(split.meta.file_names())
        staged = split.staging.path.sizes() if self.staged else {}

        def is_complete(index: int, receipt: Receipt) -> bool:
            entry = receipt.entry
            shard, index_file, _ = split.files_of(index, entry.name, receipt.staged)
            size = (staged if receipt.staged else sizes).get(shard.name)
            indexed = index_file.name in (staged if receipt.staged else indexes)
            if size != entry.size or not (indexed or self.job.compression):
                return False
            return not isinstance(shard, LocalPath) or not is_torn(
                shard, None if self.job.compression else index_file, entry.size
            )

        return {index: each for index, each in receipts.items() if is_complete(index, each)}

    def check_kept_are_whole(self, stored: Manifest) -> None:
        """Refuses an append to that split if one of its shards is missing or torn."""
        listed = {index: Receipt(entry, stored.digest) for index, entry in enumerate(stored.shards)}
        if lacking := listed.keys() - self.complete_shards(listed).keys():
            refuse_incomplete(self.split.folder / stored.shards[min(lacking)].name)

    def take_over_shards(self) -> list[ShardEntry]:
        """Returns the job's whole shards up to the first gap, and drops the receipts after it."""
        receipts = {index: self.work.receipt(index) for index in self.work.receipt_indexes()}
        own = {i: each for i, each in receipts.items() if each and each.counts_for(self.job)}
        complete = self.complete_shards(own)
        count = next(index for index in itertools.count() if index not in complete)
        for index in sorted(receipts.keys() - range(count), reverse=True):
            self.work.receipt_file(index).remove()
        return [complete[index].entry for index in range(count)]

    def prepare_commit(self, commit: Commit, own: Collection[int], workers: int) -> Commit | bool:
        """Returns the commit to store, or else whether the split is finished already."""
        shards = commit.manifest.shards
        written = range(self.job.kept, len(shards))
        found = map_all(self.work.receipt, written, workers)
        receipts = self.complete_shards(
            {
                index: receipt
                for index, receipt in zip(written, found, strict=True)
                if receipt and receipt.counts_for(self.job) and receipt.entry == shards[index]
            }
        )
        # Checked after the receipts were read, since a call that finishes the job removes them.
        finished = self.finished_elsewhere({index: shards[index] for index in own}) is not None
        # Without locks, a job can be stored just as a second run of it finishes and clears up.
        if finished or (len(receipts) < len(written) and self._finished_shards() == shards):
            return True
        if lost := sorted(set(own) - receipts.keys()):
            file = self.split.folder / shards[lost[0]].name
            raise DatasetError(
                f"{file} was changed or removed before its split was finished, perhaps by another "
                "job; repeat the call"
            )
        if len(receipts) < len(written):
            return False
        if self._base is not None:
            self._check_base(self.state())
        manifest = replace(commit.manifest, replaced_templates=self.job.replaced_templates)
        staged = [index for index, receipt in receipts.items() if receipt.staged]
        kept = zip(shards[: self.job.kept], self._base or (), strict=False)
        renamed = {new.name: old.name for new, old in kept if new.name != old.name}
        commit = replace(commit, manifest=manifest, staged=staged, renamed=renamed)
        if self.staged and not self.overwrite:
            self._check_nothing_is_lost(commit)
        return commit

    def _check_nothing_is_lost(self, commit: Commit) -> None:
        if file := losing_records(self.split, commit, self.state().manifest):
            self.store.clear(self.work, keep=[COMMIT_FILE])
            refuse_other_records(self.split, self.job, file.name)

    def finish_new(self, commit: Commit) -> None:
        try:
            self.store.carry_out(commit, is_new=True)
        except FileExistsError:
            if self._finished_shards() != commit.manifest.shards:
                raise self.taken_over() from None

    def confirm(self, commit: Commit) -> None:
        """Takes a commit back that has reached a bucket only after another job took over."""
        if not self.staged or isinstance(self.split.folder, LocalPath):
            return
        if (job := self.work.job()) is not None and job.identity == self.job.identity:
            return
        stored = read_manifest(self.split.manifest_file)
        if stored is None or stored.shards != commit.manifest.shards:
            late = stored_commit(self.split)
            if late is not None and late.manifest.digest == self.job.digest:
                (self.split.staging / COMMIT_FILE).remove()
            raise self.taken_over()

    def tidy(self) -> None:
        """Ends a finished split's commit, and removes what nobody needs any more."""
        carry_out_stored(self.store)
        self.store.clear_finished_work()
        if not (self.split.staging / JOB_FILE).exists():
            self.store.clear(self.split.staging)
        self.store.temporaries.remove_orphans(self.lock.alone())

    def tidy_finished(self) -> None:
        """Clears up after a writer that died once the split was finished, if that is allowed."""
        split, prefixes = self.split, (temporary_prefix(self.split.stem), TURN_FILE)
        if any(name.startswith(prefixes) for name in split.meta.file_names(hidden=True)) or any(
            folder.path.exists() for folder in (split.work, split.staging)
        ):
            with suppress(OSError):
                self.lock.in_turn(self.tidy)

    def abandon(self, resumable: bool) -> None:
        """Gives up. Shards under their names always stay, and so does a stored commit.

        A `resumable` job also keeps what it has staged, for the same call to go on with.
        """

        def withdraw() -> None:
            with suppress(OSError, DatasetError):
                self.store.temporaries.remove_own()
                self.lock.in_turn(lambda: self._withdraw(resumable))

        if isinstance(self.split.folder, LocalPath):
            withdraw()
        else:
            clear_up(withdraw)

    def _remove_late_shards(self) -> None:
        """Removes this job's shards that landed after another job had taken over and finished."""
        state = self.state()
        if self._published and not self.staged and state.finished and state.manifest is not None:
            late = set(self._published) - {each.name for each in state.manifest.shards}
            for name in () if state.replacement or state.commit else self.split.unclaimed(late):
                for file in self.split.named_files(name):
                    file.remove()

    def _withdraw(self, resumable: bool) -> None:
        if not self._has_claimed:
            return
        if not self._is_current():
            self._remove_late_shards()
            return
        if not resumable:
            present = self.split.folder.file_names()
            unused = self.staged or not self.split.own_files(self.job, present)
        else:
            staged = any(name.endswith(".shard") for name in self.work.path.file_names())
            unused = self.staged and not staged and bool(self.lock.alone())
        if unused:
            self.store.clear(self.work, keep=[COMMIT_FILE])  # a damaged one still warns readers

    def release(self) -> None:
        """Releases the split's lock. It may be called again."""
        self.lock.release()
