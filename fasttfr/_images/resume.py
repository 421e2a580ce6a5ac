"""Takes one split from whatever state it is in to finished, reusing what it can."""

from __future__ import annotations

import csv
import io
import os
from collections.abc import Iterable
from contextlib import closing
from dataclasses import replace

from .._errors import DatasetError
from .._options import printable
from .._records.schema import Usage, join_usages, schema_to_json
from .._shards.lock import SplitLock
from .._shards.manifest import Manifest, ShardEntry
from .._shards.split import Receipt, SplitState, index_of
from .._threads import map_all
from .inputs import INPUTS_FILE
from .pack import MISSING, ImagePacker
from .plan import SplitPlan

_FORMULA_STARTS = ("=", "+", "-", "@")
_REPLACE = "pass overwrite=True to replace it, or choose another folder or split"


def _cell(text: str) -> str:
    """Text that a spreadsheet will not run."""
    text = printable(text)
    return "'" + text if text.lstrip().startswith(_FORMULA_STARTS) else text


class SplitJob:
    """`left_out` are the images that never made it into the plan, which this split reports."""

    def __init__(self, plan: SplitPlan, left_out: dict[int, str]) -> None:
        self.plan, self.split, self.settings = plan, plan.split, plan.plan.settings
        self._left_out = left_out
        part, parts = self.settings.part or (0, 1)
        self.own_shards = range(part, plan.shard_count, parts)
        self.entries: dict[int, ShardEntry] = {}
        self.reused: set[int] = set()
        self.finished = False
        self._job = plan.job
        self._lock: SplitLock | None = None
        self._checked: dict[int, tuple[ShardEntry, bool]] = {}

    def _state(self) -> SplitState:
        return self.split.state(damaged_ok=self.settings.overwrite)

    def check(self) -> None:
        """Raises if the call must not touch what is there. Changes nothing."""
        split, job = self.split, self._job
        files = split.own_files(job, split.folder.file_names())  # before the state: see Split.state
        first = self.plan.shard_name(0, 1)
        for stem, other in split.neighbours().items():
            if other.names.matches(first):
                raise FileExistsError(
                    f"{split.folder / first} would take a name of split {stem!r}; put {{split}} in name"
                )
        state = self._state()
        older = state.manifest
        if self.settings.overwrite or (
            older and (older.options, older.inputs) == (job.options, job.inputs)
        ):
            return
        what = (
            str(split.folder / split.stem)
            if job.single_file
            else f"split {split.stem!r} of {split.folder}"
        )
        if older is None:
            if files:
                raise FileExistsError(f"{split.folder / files[0]} exists already; {_REPLACE}")
        elif state.finished or split.own_files(older, split.folder.file_names()):
            changed = [
                f"{name}={older.options.get(name)!r}, not {value!r}"
                for name, value in job.options.items()
                if older.options.get(name) != value
            ]
            how = f"with {' and '.join(changed[:3])}" if changed else "from another list of files"
            how = how if older.inputs else "by a ShardWriter"
            raise FileExistsError(
                f"{what} was {'written' if state.finished else 'begun'} {how}; {_REPLACE}"
            )

    def _reusable(self, candidates: dict[int, ShardEntry]) -> list[int]:
        sizes = self.split.folder.sizes() if candidates else {}
        indexes = set(self.split.meta.file_names()) if candidates else set()

        def is_reusable(index: int) -> bool:
            entry = candidates[index]
            if index in self._checked and self._checked[index][0] == entry:
                return self._checked[index][1] and sizes.get(entry.name) == entry.size
            reusable = (
                entry.name == self.plan.shard_name(index, entry.records)
                and sizes.get(entry.name) == entry.size
                and (bool(self._job.compression) or f"{entry.name}.idx" in indexes)
                and entry.fingerprint == self._fingerprint(index)
            )
            self._checked[index] = (entry, reusable)
            return reusable

        verdicts = map_all(is_reusable, list(candidates), self.settings.workers)
        return [index for index, reusable in zip(candidates, verdicts, strict=True) if reusable]

    def _fingerprint(self, index: int) -> str:
        plan = self.plan.plan
        with closing(ImagePacker(plan.images(self.plan.shard(index)), lambda *_: None)) as packer:
            packer.survey_sources()
        return packer.fingerprint(plan.record_options)

    def _is_finished_already(self) -> bool:
        state = self._state()
        older = state.manifest
        if (
            older is None
            or not state.finished
            or older.job != self._job.job
            or self.split.has_job()
        ):
            return False
        own = {index: older.shards[index] for index in self.own_shards}
        if len(self._reusable(own)) < len(own) or not self.split.skip_list.exists():
            return False
        self.entries, self.reused, self.finished = dict(enumerate(older.shards)), set(own), True
        return True

    def begin(self) -> None:
        """Afterwards `entries` has the shards that need no writing. Call `release` in the end."""
        if not self._is_finished_already():
            self._lock = self.split.lock()
            with self._lock.turn() as alone:
                self._take_over(alone)
            self._sort_receipts(self._lock)
        if self.settings.fsync:
            self._sync_reused()

    def _take_over(self, alone: bool | None) -> None:
        split, state = self.split, self._state()
        older = state.manifest
        same = older is not None and older.job == self._job.job
        if alone is False and not same:
            raise DatasetError(
                f"another job, with other images or options, is writing {split.stem!r} in "
                f"{split.folder}; wait for it or stop it, or choose another folder or split"
            )
        self.check()
        if alone:
            split.clear_temporaries()
        if older is not None:
            templates = {older.template, *older.replaced_templates} - {self._job.template}
            self._job = replace(self._job, replaced_templates=sorted(templates))
        if same and not state.finished:
            return
        if state.finished and alone is not False:
            split.clear_work()
        plan = self.plan.plan
        split.store_work(INPUTS_FILE, plan.inputs.to_bytes(plan.annotations.function_labels))
        split.begin(self._job)
        if older is not None:
            for index, entry in enumerate(older.shards):
                split.store_receipt(index, Receipt(older.job, entry))
        split.reopen()
        if not same:
            self._remove_unplanned()

    def _remove_unplanned(self) -> None:
        """Removes the shards of an older job that cannot be those of this one."""
        split, planned = self.split, set()
        for index in split.receipt_indexes():
            receipt = split.receipt(index)
            name = receipt and self.plan.shard_name(index, receipt.entry.records)
            if receipt and index < self.plan.shard_count and receipt.entry.name == name:
                planned.add(name)
            else:
                split.remove_receipt(index)
        self._remove_all_but(planned)

    def _remove_all_but(self, names: set[str]) -> None:
        if not self._job.single_file:  # an older file stays until the new one replaces it
            for name in self.split.own_files(
                self._job, set(self.split.folder.file_names()) - names
            ):
                self.split.remove_shard(name)

    def _receipts(self, indexes: list[int]) -> dict[int, Receipt]:
        receipts = map_all(self.split.receipt, indexes, self.settings.workers)
        return {index: each for index, each in zip(indexes, receipts, strict=True) if each}

    def _sort_receipts(self, lock: SplitLock) -> None:
        split = self.split
        receipts = self._receipts(
            [index for index in split.receipt_indexes() if index in self.own_shards]
        )
        for index in self._reusable({index: each.entry for index, each in receipts.items()}):
            receipt = receipts.pop(index)
            self.entries[index] = receipt.entry
            self.reused.add(index)
            if receipt.job != self._job.job:
                split.store_receipt(index, Receipt(self._job.job, receipt.entry))
        if receipts:
            with lock.turn() as alone:
                for index, stale in receipts.items():
                    # A twin of this job may be replacing it this very moment.
                    if split.receipt(index) == stale:
                        split.remove_receipt(index)
                        if alone is not False and not self._job.single_file:
                            split.remove_shard(stale.entry.name)

    def _sync_reused(self) -> None:
        """An earlier call may have written them without fsync."""
        split = self.split
        files = [split.folder / self.entries[index].name for index in self.reused]
        files += [] if self._job.compression else [index_of(file) for file in files]
        files += [split.manifest_file, split.skip_list] if self.finished else []
        for file in [*files, split.meta, split.folder] if files else ():
            file.sync()

    def skips(self, shards: Iterable[int] | None = None) -> list[tuple[int, str]]:
        """The skipped images of some shards, or else of the whole split, with the reasons."""
        skips = [] if shards is not None else list(self._left_out.items())
        for index in self.entries if shards is None else shards:
            images = self.plan.shard(index)
            skips += [(int(images[place]), reason) for place, reason in self.entries[index].skipped]
        return sorted(skips)

    def collect(self) -> bool:
        """Adds the shards that other parts have written, and says whether all are there."""
        job = self._job
        if len(self.entries) == job.shard_count:
            return True
        lacking = [index for index in self.split.receipt_indexes() if index not in self.entries]
        if len(self.entries) + len(lacking) >= job.shard_count:
            others = {
                i: each.entry for i, each in self._receipts(lacking).items() if each.job == job.job
            }
        else:
            others = {}
        state = self._state()  # after the receipts, which whoever finishes first removes
        if state.finished and state.manifest is not None and state.manifest.job == job.job:
            others = dict(enumerate(state.manifest.shards))
        sizes = self.split.folder.sizes()
        whole = {
            index: entry for index, entry in others.items() if sizes.get(entry.name) == entry.size
        }
        if len(whole | self.entries) < job.shard_count:
            return False
        self.entries = whole | self.entries
        return True

    def manifest(self) -> Manifest:
        shards = [self.entries[index] for index in range(self._job.shard_count)]
        usages: dict[str, Usage] = {}
        for shard in shards:
            join_usages(usages, shard.features)
        rows = len(self.plan.members)
        own = schema_to_json({key: usage.spec(key, rows) for key, usage in sorted(usages.items())})
        return replace(
            self._job, schema=(self._job.schema or {}) | own, shards=shards, replaced_templates=[]
        )

    def finish(self) -> None:
        """Writes the skip list and then the manifest. `collect` must have succeeded."""
        if self.finished or self._lock is None:
            return
        manifest, inputs = self.manifest(), self.plan.plan.inputs
        table = io.StringIO()
        rows = ((os.fsdecode(inputs.found.names[image]), reason) for image, reason in self.skips())
        csv.writer(table).writerows([("path", "reason"), *(map(_cell, row) for row in rows)])
        with self._lock.turn() as alone:
            self._remove_all_but({shard.name for shard in manifest.shards})
            self.split.store(self.split.skip_list, table.getvalue().encode())
            # With the list, repeating the call still recognises a job that lost files.
            lost = any(reason == MISSING for _, reason in self.skips())
            self.split.finish(manifest, keep=[INPUTS_FILE] if lost else [])
            if alone:
                self.split.clear_temporaries()
        self.finished = True

    def release(self) -> None:
        if self._lock is not None:
            self._lock.release()
