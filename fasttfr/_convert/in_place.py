"""The rules for a rewrite whose sources lie in its own output folder, and go when it commits."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import NamedTuple

from .._catalog.shards import Catalog, Shard
from .._catalog.tfds import INFO_FILE
from .._dataset.folder import OutputFolder
from .._dataset.manifest import Manifest
from .._dataset.naming import literal
from .._dataset.options import ShardOptions
from .._dataset.plan import Plan
from .._dataset.split import META_FOLDER, recent_states_in
from .._errors import DatasetError
from .._messages import arg, listed, safe_text
from .._records.record import records_of
from .._records.scan import ANY_RECORD_SIZE, scanning
from .._storage.local import LocalPath
from .._storage.location import Location
from .gathering import identity_of
from .report import Report


class _Inside(NamedTuple):
    """A source in the folder. `file` is another than the shard's own if that is a link."""

    shard: Shard
    file: Location
    manifest: Manifest | None


def _are_of_one_call(one: Manifest, other: Manifest) -> bool:
    return one.merged is not None and (one.inputs, one.merged) == (other.inputs, other.merged)


def _places_of(shard: Shard) -> Iterator[Location]:
    """Yields the file as it was named, and then where it leads if it is a link."""
    if isinstance(file := shard.source, Location):
        yield file
    if isinstance(file, LocalPath) and (target := file.resolved()) is not file:
        yield LocalPath(target.absolute)


class InPlace:
    """Checks and adapts a rewrite. It does nothing unless some sources lie in the output folder.

    With `edits`, the user's functions choose or change the records.
    """

    def __init__(
        self, folder: OutputFolder, output: ShardOptions, parts: Sequence[Catalog], edits: bool
    ) -> None:
        self._folder, self._output, self._edits = folder, output, edits
        self._all = [shard for part in parts for shard in part.shards]
        self._inside: list[_Inside] = []
        own = output.folder.identity() if output.folder.is_folder() else None
        parents = dict[str, object]()
        for part in parts if own else ():
            for shard in part.shards:
                for file in _places_of(shard):
                    if file.parent.absolute not in parents:
                        parents[file.parent.absolute] = file.parent.identity()
                    if parents[file.parent.absolute] == own:
                        manifest = part.manifest if file is shard.source else None
                        self._inside.append(_Inside(shard, file, manifest))
                        break

    def _made_here(self) -> dict[int, Manifest]:
        """Maps the `id` of each source that an earlier rewrite in place has made to its
        manifest."""
        return {id(shard): each for shard, _, each in self._inside if each and each.merged}

    def _held(self) -> set[str]:
        """Returns the identities of the files that earlier calls have merged into the sources."""
        manifests = {id(each): each for each in self._made_here().values()}
        return {identity for each in manifests.values() for identity in each.merged or ()}

    def merged(self) -> list[str] | None:
        """Returns the identities of the merged files, by which later calls know them."""
        own = set(filter(None, map(identity_of, self._all)))
        return sorted(own if self._edits else own | self._held()) if self._inside else None

    def earlier_result(self, job: Manifest) -> list[Manifest]:
        """Returns the splits that this very call has written before, or none if it has work to do.

        The call is a repeat if its sources are only those splits and files that were merged into
        them.

        Functions cannot be compared, so they are applied again once a call has returned.
        """
        made = {
            key: each
            for key, each in self._made_here().items()
            # A split with `totals` has had an append since.
            if job.options.items() <= each.options.items() and not each.totals
        }
        if not made:
            return []
        first = next(iter(made.values()))
        others = {identity_of(shard) for shard in self._all if id(shard) not in made}
        is_one_call = all(_are_of_one_call(first, each) for each in made.values())
        if not is_one_call or not others <= set(first.merged or ()):
            return []
        if self._edits and not self._marker(first).exists():
            return []
        finished = (each.manifest for each in self._folder.states.values() if each.finished)
        return [each for each in finished if each and _are_of_one_call(first, each)]

    def _marker(self, job: Manifest) -> Location:
        return self._output.folder / META_FOLDER / f"{job.inputs}.applying"

    @contextmanager
    def marked(self, job: Manifest, fsync: bool | None) -> Iterator[None]:
        """Marks a call with functions as under way, so that repeating it applies them only once."""
        if not (self._edits and self._inside):
            yield
            return
        marker = self._marker(job)
        marker.parent.make_folder()
        marker.write(b"", fsync=fsync is not False)
        try:
            yield
        except Exception:
            with suppress(OSError, DatasetError):
                states = recent_states_in(self._output.folder, damaged_ok=True).values()
                if not any(each.inputs == job.inputs for s in states for each in s.manifests):
                    marker.remove()
            raise

    def ended(self, report: Report, job: Manifest) -> Report:
        """Removes the marker of a finished call. This must be the call's very last step."""
        if self._edits and self._inside and report.finished:
            self._marker(job).remove()
        return report

    def _read_splits(self, but: Collection[str]) -> dict[str, Manifest]:
        read = (each.manifest for each in self._inside)
        own = {each.split: each for each in read if each and each.digest and not each.single_file}
        return {} if self._output.file_name else {n: m for n, m in own.items() if n not in but}

    def _foreign_files(self) -> list[str]:
        """Returns the names of the sources in the folder that no manifest lists."""
        foreign = (each for each in self._inside if not (each.manifest and each.manifest.digest))
        names = [each.file.name for each in foreign if each.file is each.shard.source]
        return [] if self._output.file_name else names

    def check(self, written: Collection[str], overwrite: bool) -> None:
        """Raises if writing these splits would lose records, or store some twice."""
        folder, held, made = self._output.folder, self._held(), self._made_here()
        others = (each for each in self._all if held and id(each) not in made)
        filled = (each for each in others if each.entry is None or each.entry.records)
        if again := [each.path for each in filled if identity_of(each) in held]:
            raise DatasetError(
                f"an earlier call merged {listed(again, 3)} into {folder}, so those records would "
                "be stored twice; leave out of the sources what has been merged"
            )
        if not self._inside or self._output.file_name:
            return
        if (folder / INFO_FILE).exists():
            raise DatasetError(
                f"{folder / INFO_FILE} would not describe the new shards; write to another folder"
            )
        self._check_all_are_read([*written, *self._read_splits(written)])
        if (foreign := self._foreign_files()) and not overwrite:
            raise FileExistsError(
                safe_text(
                    f"{folder} would hold the records of {listed(foreign, 3)} twice; pass "
                    f"{arg('overwrite', True)} to replace those files, or choose another folder"
                )
            )

    def _check_all_are_read(self, splits: Collection[str]) -> None:
        """Refuses a call that would replace its sources and also a file that it does not read."""
        output = self._output
        present, replaced = output.folder.file_names(), set[str]()
        for name in splits:
            split = self._folder.split(name)
            older = [each.template for each in split.state(damaged_ok=True).manifests]
            job = Manifest(name, output.template, replaced_templates=older)
            replaced.update(split.own_files(job, present))
        read = {each.file.name for each in self._inside}
        if replaced & read and (lost := sorted(replaced - read)):
            raise DatasetError(
                f"the new shards would also replace {listed(lost, 3)} in {output.folder}, which "
                "the call does not read, so those records would be lost; add them to the source, "
                "or write to another folder"
            )

    def adapted(self, plan: Plan) -> Plan:
        """Returns a plan that removes exactly the files and splits that the call has read."""
        if not self._inside:
            return plan
        jobs, foreign = [each.job for each in plan.splits], set(self._foreign_files())
        for job in jobs:
            foreign.difference_update(job.names.among(foreign))
        jobs[0].replaced_templates = sorted(map(literal, foreign))
        removed = self._read_splits([job.split for job in jobs])
        return replace(plan, removed=removed, builds_on_stored=True)

    def check_may_be_emptied(self, split: str, parts: Sequence[Catalog]) -> None:
        """Refuses to empty a split in place. The call keeps none of the records of these parts."""
        output, own = self._output, {id(shard) for part in parts for shard in part.shards}
        for shard, file, _ in self._inside:
            in_place = id(shard) in own and output.file_name in (None, file.name)
            if in_place and next(records_of(scanning(shard, limit=ANY_RECORD_SIZE)), None):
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
