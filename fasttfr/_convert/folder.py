"""What write_images finds in its output folder, and what that means for the plan."""

from __future__ import annotations

from dataclasses import replace

from .._dataset.classes import class_conflict
from .._dataset.conflicts import warn_of_leftovers
from .._dataset.manifest import Manifest
from .._dataset.split import Split, SplitState, recent_states_in
from .._dataset.transaction import Neighbours, finish_commit
from .._dataset.upgrade import earlier_options
from .._errors import DatasetError
from .._messages import arg
from .._sources.inputs import Inputs, with_vanished
from .options import Options


class ClassesTaken(DatasetError):
    """Another split has numbered the classes since the plan was made, so it must be made again."""


def _numbering(state: SplitState | None) -> object:
    latest = state and state.latest
    return latest and latest.schema.class_lists


class OutputFolder:
    """The splits in the folder when the call begins: its own ones, and its neighbours.

    `options` are the call's, as its finished splits of an earlier release would store them.
    """

    def __init__(self, options: Options) -> None:
        self.options, self._folder = options, options.output.folder
        self._states = recent_states_in(self._folder, damaged_ok=True)
        self._own = {stem: s for stem, s in self._states.items() if self._is_own(stem, s)}
        if not options.run.overwrite:
            finished = (s.manifest for s in self._own.values() if s.finished and s.manifest)
            self.options = replace(options, earlier=earlier_options(finished))

    def _is_own(self, stem: str, state: SplitState) -> bool:
        """A table's splits are known by their options."""
        output = self.options.output
        if self.options.labels.split_column is not None:
            return any(each.options.get("split_column") for each in state.manifests)
        return stem == output.file_name if output.file_name else stem in output.split_names

    def finish_commits(self) -> None:
        for stem, state in self._states.items():
            if state.commit is not None:
                finish_commit(Split(self._folder, stem), self.options.run.fsync)

    @property
    def neighbours(self) -> dict[str, Manifest]:
        """A split that is being replaced counts as what it will be."""
        others = {stem: s.latest for stem, s in self._states.items() if stem not in self._own}
        return {stem: manifest for stem, manifest in others.items() if manifest is not None}

    def manifests_but(self, stem: str) -> list[tuple[str, Manifest]]:
        states = self._states.items()
        return [
            (other, each) for other, state in states if other != stem for each in state.manifests
        ]

    def restore_vanished(self, inputs: Inputs) -> Inputs:
        if self.options.run.overwrite:
            return inputs
        own = {Split(self._folder, stem): state for stem, state in self._own.items()}
        return with_vanished(inputs, own, self.options.stored())

    def shard_counts(self, inputs: Inputs) -> dict[str, int]:
        """A resume keeps these, even if changed files would move the estimate."""
        call = (inputs.digest, self.options.stored())
        return {
            stem: job.shard_count
            for stem, state in self._own.items()
            for job in ([] if self.options.run.overwrite else reversed(state.manifests))
            if (job.inputs, job.options) == call
        }

    def check_classes(self, job: Manifest, neighbours: Neighbours) -> None:
        """Planning took the classes of the splits that were there. Others may have come since."""
        for stem, state in neighbours.items():
            is_new = _numbering(state) != _numbering(self._states.get(stem))
            if is_new and state.latest and (conflict := class_conflict([state.latest, job])):
                raise ClassesTaken(
                    f"another split of {self._folder} began at the same time, and {conflict}; "
                    f"repeat the call, or write every split with the same {arg('classes', ...)}"
                )

    def warn_of_leftovers(self, written: set[str]) -> None:
        warn_of_leftovers(self._folder, self._states, written, self._own)
