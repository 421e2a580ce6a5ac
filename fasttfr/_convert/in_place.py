"""Resumes a rewrite of a folder into itself, whose sources are gone once it begins to commit."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from .._catalog.contents import Catalog, Shard
from .._catalog.tfds import INFO_FILE
from .._dataset.job import run_held
from .._dataset.manifest import Commit, Manifest
from .._dataset.split import Split, recent_states_in
from .._dataset.transaction import SplitTransaction, finish_commit
from .._errors import DatasetError
from .._messages import arg
from .._options import listed, warn
from .._records.record import records_of
from .._records.scan import NO_LIMIT, scanning
from .._storage.local import LocalPath
from .._storage.location import Location
from .gathering import identity_of
from .record_job import Call


def _commit_staged(call: Call, split: Split, job: Manifest, stems: list[str]) -> None:
    receipts = [split.staging.receipt(index) for index in range(job.shard_count)]
    shards = [each.entry for each in receipts if each is not None and each.counts_for(job)]
    if len(shards) < job.shard_count:
        return
    transaction = SplitTransaction(
        split, job, overwrite=True, fsync=call.run.fsync, always_stages=True
    )

    def commit() -> None:
        transaction.claim(companions=stems)
        transaction.commit(Commit(replace(job, shards=shards)), range(job.shard_count))

    run_held([transaction], commit, call.run)


def _are_of_one_call(one: Manifest, other: Manifest) -> bool:
    return one.merged is not None and (one.inputs, one.merged) == (other.inputs, other.merged)


def finish_interrupted(call: Call) -> set[str | None]:
    """Commits the other splits of a call that has committed one. Returns such calls' inputs."""
    folder = call.output.folder
    states = recent_states_in(folder, damaged_ok=True)
    committed = [each.manifest for each in states.values() if each.finished and each.manifest]
    interrupted = set()
    for stem, state in states.items():
        if state.commit is not None:
            finish_commit(Split(folder, stem), call.run.fsync)
            interrupted.add(state.commit.manifest.inputs)
        elif (job := state.replacement) and any(_are_of_one_call(job, m) for m in committed):
            _commit_staged(call, Split(folder, stem), job, list(states))
            interrupted.add(job.inputs)
    return interrupted


def _places_of(shard: Shard) -> Iterator[Location]:
    """The file as it was named, and then where it leads if it is a link."""
    if isinstance(file := shard.source, Location):
        yield file
    if isinstance(file, LocalPath) and (target := file.resolved()) is not file:
        yield LocalPath(target.absolute)


class Sources:
    """The source files of a call, some of which may lie in its output folder."""

    def __init__(self, call: Call, parts: Sequence[Catalog]) -> None:
        self._call, folder = call, call.output.folder
        self._all = [shard for part in parts for shard in part.shards]
        self._inside: list[tuple[Shard, Location, Manifest | None]] = []
        own, parents = folder.identity() if folder.is_folder() else None, dict[str, object]()
        for part in parts if own else ():
            for shard in part.shards:
                for file in _places_of(shard):
                    if file.parent.absolute not in parents:
                        parents[file.parent.absolute] = file.parent.identity()
                    if parents[file.parent.absolute] == own:
                        manifest = part.manifest if file is shard.source else None
                        self._inside.append((shard, file, manifest))
                        break

    def to_store(self) -> list[str] | None:
        """What lets a repeated call see that these files have been merged."""
        return sorted(set(filter(None, map(identity_of, self._all)))) if self._inside else None

    def earlier_result(self) -> list[Manifest]:
        """The splits of this very call, if the sources are only those and files that they hold."""
        options = self._call.options.items()
        made = {
            id(shard): manifest
            for shard, _, manifest in self._inside
            if manifest and manifest.merged is not None and options <= manifest.options.items()
        }
        if not made:
            return []
        first = next(iter(made.values()))
        others = {identity_of(shard) for shard in self._all if id(shard) not in made}
        is_one_call = all(_are_of_one_call(first, each) for each in made.values())
        if not is_one_call or not others <= set(first.merged or ()):
            return []
        states = recent_states_in(self._call.output.folder, damaged_ok=True).values()
        finished = (each.manifest for each in states if each.finished and each.manifest)
        return [each for each in finished if _are_of_one_call(first, each)]

    @property
    def own_splits(self) -> set[str]:
        """The splits of the output folder that are read."""
        return {each.split for _, _, each in self._inside if each and not each.single_file}

    def check_none_is_lost(self, written: Iterable[str]) -> None:
        """A call that replaces its own sources may replace no file that it does not read."""
        output = self._call.output
        if not self._inside or output.file_name:
            return
        present, replaced = output.folder.file_names(), set[str]()
        for name in written:
            split = self._call.split(name)
            older = [each.template for each in split.state(damaged_ok=True).manifests]
            job = Manifest(name, output.template, replaced_templates=older)
            replaced.update(split.own_files(job, present))
        read = {file.name for _, file, _ in self._inside}
        if replaced & read and (lost := sorted(replaced - read)):
            raise DatasetError(
                f"the new shards would also replace {listed(lost, 3)} in {output.folder}, which "
                "the call does not read, so those records would be lost; add them to the source, "
                "or write to another folder"
            )

    def check_may_be_emptied(self, split: str, parts: Sequence[Catalog]) -> None:
        """For a split that keeps none of the records of these parts."""
        output, own = self._call.output, {id(shard) for part in parts for shard in part.shards}
        for shard, file, _ in self._inside:
            in_place = id(shard) in own and output.file_name in (None, file.name)
            if in_place and next(records_of(scanning(shard, limit=NO_LIMIT)), None):
                what = f"split {split!r} of {output.folder}"
                advice = "check the function, which gets text as bytes, or write to another folder"
                if output.file_name:
                    what = str(output.location)
                elif len(own) < len(self._all):
                    advice += f", or choose the other splits with {arg('split')}"
                raise DatasetError(
                    f"{arg('where')} keeps no record of {what}, so rewriting it in place would "
                    f"empty it; {advice}"
                )

    def warn_of_repeats(self) -> None:
        """For a call that is not the earlier one, but names some of its files again."""
        made = {id(shard): each.merged for shard, _, each in self._inside if each and each.merged}
        held = set[str]().union(*{id(each): each for each in made.values()}.values())
        others = (each for each in self._all if held and id(each) not in made)
        filled = (each for each in others if each.entry is None or each.entry.records)
        if again := [each.path for each in filled if identity_of(each) in held]:
            folder = str(self._call.output.folder)
            warn(
                f"an earlier call merged {listed(again, 3)} into {folder}, so those records are "
                "added a second time; leave out of the sources what has been merged"
            )

    def warn_of_leftovers(self, written: Sequence[str]) -> None:
        """Another tool's files are replaced only if they bear the names of the new shards."""
        folder, new = self._call.output.folder, set(written)
        if self._inside and (folder / INFO_FILE).exists():
            warn(
                f"{folder / INFO_FILE} does not describe the new shards; delete it, or move it away"
            )
        names = [file.name for _, file, manifest in self._inside if not (manifest and manifest.job)]
        left = [
            name for name in names if str(folder / name) not in new and (folder / name).exists()
        ]
        if left and not self._call.output.file_name:
            warn(
                f"{folder} still has {listed(left, 3)}, whose records are in the new shards too; "
                "delete them or move them away"
            )
