"""The file operations that change a split, each of which is safe to repeat after a crash."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

from .._storage.local import LocalPath
from .._storage.location import Bytes, Location
from .._storage.temporary import Temporaries
from .._threads import map_all
from .manifest import Commit, Manifest
from .split import COMMIT_FILE, INDEX_ENDING, ITEMS_ENDING, JOB_FILE, Split, WorkFolder

T = TypeVar("T")

_ATTEMPTS = 5


def _move(source: Location, target: Location) -> None:
    """Moves a file, unless an earlier attempt or another part has done so."""
    try:
        source.move(target)
    except OSError:
        if source.exists():
            raise


class SplitStore:
    """One writer's access to a split's files. SplitTransaction decides when to use it.

    `fsync` is the argument of that name. For a job that replaces data, the transaction has turned
    None into True.
    """

    def __init__(self, split: Split, fsync: bool | None) -> None:
        self.split, self.fsync = split, fsync
        self.temporaries = Temporaries(split.meta, split.stem)

    def for_split(self, split: Split, fsync: bool | None) -> SplitStore:
        """Returns a store for another split of the commit, which shares the temporary files."""
        store = SplitStore(split, fsync)
        store.temporaries = self.temporaries
        return store

    def write(self, file: Location, *parts: Bytes) -> None:
        file.write(*parts, fsync=bool(self.fsync), temporary=self.temporaries.new())

    def write_beside(self, file: Location, data: bytes) -> None:
        """Writes a file that describes the whole folder, and may replace an earlier call's."""
        file.write(data, fsync=self.fsync, temporary=self.temporaries.new())

    def sync(self, files: Iterable[Location]) -> None:
        """Syncs those of the files that are there, and the split's folders.

        An earlier call may have made any of them without syncing.
        """
        split = self.split
        if not self.fsync or not isinstance(split.folder, LocalPath):
            return
        for file in [*files, split.staging.path, split.meta, split.folder]:
            with suppress(FileNotFoundError):
                file.sync()
        with suppress(PermissionError):
            split.folder.parent.sync()

    def sync_commit(self, commit: Commit) -> None:
        """Syncs the commit's shards, wherever they are, but for those that an append keeps."""
        shards = commit.manifest.shards[commit.manifest.kept :]
        staged = [file for index in commit.staged for file in self.split.staged_files(index)]
        named = [file for each in shards for file in self.split.named_files(each.name)]
        self.sync([*staged, *named, self.split.staging / COMMIT_FILE])

    def write_work(self, file: Location, *parts: Bytes) -> None:
        """Writes a file of an unfinished job, and makes its folder if need be.

        Without locks, another part may remove that folder at any moment.
        """
        for _ in range(_ATTEMPTS - 1):
            with suppress(FileNotFoundError):
                return self.write(file, *parts)
            with suppress(FileExistsError, NotADirectoryError):
                file.parent.make_folder(bool(self.fsync))
        return self.write(file, *parts)

    def _for_each(self, action: Callable[[T], None], items: Sequence[T]) -> None:
        map_all(action, items, self.split.folder.requests_at_once)

    def clear(self, folder: WorkFolder, keep: Collection[str] = ()) -> None:
        """Removes a work folder.

        The job and the commit go last, so that a crash leaves nothing unexplained.
        """
        names, last = set(folder.path.file_names()).difference(keep), (JOB_FILE, COMMIT_FILE)
        self._for_each(lambda name: (folder / name).remove(), sorted(names.difference(last)))
        for name in filter(names.__contains__, last):
            (folder / name).remove()
        folder.path.remove_empty_folder()

    def clear_finished_work(self) -> None:
        """Removes the work folder if that is allowed. Beside a manifest, its files mean nothing."""
        with suppress(PermissionError):
            self.clear(self.split.work)

    def carry_out(self, commit: Commit, is_new: bool = False) -> None:
        """Makes the files what the commit says. The manifest comes last.

        In a bucket it raises FileExistsError if another job has stored a manifest meanwhile, or at
        any time if the split `is_new`.
        """
        split, manifest = self.split, commit.manifest
        manifest_file = split.manifest_file
        manifest_file = manifest_file.if_absent() if is_new else manifest_file.if_unchanged()
        for new, old in commit.renamed.items():
            for source, target in zip(split.named_files(old), split.named_files(new), strict=True):
                _move(source, target)
        self._for_each(lambda index: self._move_into_place(index, manifest), commit.staged)
        self._remove_unlisted(manifest)
        if commit.skip_list is None:
            split.skip_list.remove()
        else:
            self.write(split.skip_list, commit.skip_list.encode())
        if commit.removes:
            split.manifest_file.remove()
        if self.fsync:  # otherwise a power cut could keep the manifest, yet undo the steps above
            split.folder.sync()
            split.meta.sync()
        if not commit.removes:
            finished = replace(manifest, replaced_templates=[], features_digest=None, kept=0)
            self.write(manifest_file, finished.to_bytes())
        self.clear_finished_work()

    def _move_into_place(self, index: int, manifest: Manifest) -> None:
        entry = manifest.shards[index]
        staged, named = self.split.staged_files(index), self.split.named_files(entry.name)
        for source, target, is_there in (
            (staged.offsets, named.offsets, not manifest.compression),
            (staged.items, named.items, entry.has_items),
            (staged.shard, named.shard, True),
        ):
            if is_there:
                _move(source, target)
            else:
                target.remove()

    def _remove_unlisted(self, manifest: Manifest) -> None:
        """Removes what older jobs left under the split's names, each shard's own file last."""
        if manifest.single_file:
            return
        split, beside = self.split, set(self.split.meta.file_names())
        endings = (INDEX_ENDING, ITEMS_ENDING)
        described = (name.rpartition(".")[0] for name in beside if name.endswith(endings))
        unlisted = {*split.folder.file_names(), *described} - {
            each.name for each in manifest.shards
        }

        def remove(name: str) -> None:
            shard, *others = split.named_files(name)
            for file in [*(each for each in others if each.name in beside), shard]:
                file.remove()

        self._for_each(remove, split.own_files(manifest, unlisted))
