"""What a call finds in its output folder, and which other splits it replaces or must fit."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from typing import Any

from .._errors import DatasetError
from .._messages import arg, listed, safe_text
from .._split_names import may_mix
from .classes import class_conflict
from .commit import finish_commit
from .manifest import RELEASE, Manifest, cut_of
from .options import JobOptions, ShardOptions
from .schema import joint_names
from .split import Split, SplitState, recent_states_in
from .transaction import Neighbours


class ClassesTaken(DatasetError):
    """Another split has numbered the classes since the call began."""


def _class_lists(state: SplitState | None) -> object:
    latest = state and state.latest
    return latest and latest.schema.class_lists


def mixes_splits(split: object, output: ShardOptions, run: JobOptions) -> bool:
    """Tells whether a call's `split` may mix the splits of its source.

    Under releases 1 and 2 any `split` did, so a call that repeats one of theirs still may.
    """
    if not isinstance(split, str) or may_mix(split) or run.overwrite or run.append:
        return may_mix(split)
    state = Split(output.folder, output.file_name or split).state(damaged_ok=True)
    return state.finished and state.manifest is not None and state.manifest.release < RELEASE


class OutputFolder:
    """A call's output folder, with the `states` that its splits had when the call began.

    Commits that were cut short are carried out first.
    """

    def __init__(self, output: ShardOptions, run: JobOptions) -> None:
        self.location, self._file_name = output.folder, output.file_name
        self.states = recent_states_in(self.location, damaged_ok=True)
        committing = [stem for stem, state in self.states.items() if state.commit]
        if committing and not run.dry_run:
            for stem in committing:
                finish_commit(Split(self.location, stem), run.fsync)
            self.states = recent_states_in(self.location, damaged_ok=True)

    def split(self, name: str) -> Split:
        return Split(self.location, self._file_name or name)

    def finished(self, name: str) -> Manifest | None:
        state = self.states.get(self.split(name).stem)
        return state.manifest if state and state.finished else None

    def holding_sides(self, options: Mapping[str, Any]) -> dict[Split, Manifest | None]:
        """Maps each split of a call's fractions to its manifest, if its records must keep their
        side.

        That is so if a cut with the same fractions and seed made it. The other splits map to None.
        """
        stored = {self.split(name): self.finished(name) for name in options["split"]}
        return {s: m if m and m.cut == cut_of(options) else None for s, m in stored.items()}

    def latest_but(self, stems: Collection[str]) -> dict[str, Manifest]:
        """Returns the manifests of the other splits. One that is being replaced gives its new
        one."""
        others = {stem: state.latest for stem, state in self.states.items() if stem not in stems}
        return {stem: manifest for stem, manifest in others.items() if manifest is not None}

    def replaced_division(
        self,
        written: Collection[str],
        options: Mapping[str, Any],
        is_named: bool,
        shares_source: Callable[[str, Manifest], bool],
    ) -> dict[str, Manifest]:
        """Returns the other splits that the call removes.

        They are those that share records with the `written` ones, and those left over from the
        division that the call replaces.

        `is_named` says that the call names its splits, so that it means no others.
        """
        replaced, cuts = {}, cut_of(options) is not None
        divides = len(written) > 1 or bool(options.get("split_column"))
        for stem, state in self.states.items():
            stored = state.manifest
            if stem in written or stored is None or stored.single_file or self._file_name:
                continue
            siblings = self._division_of(stored).intersection(written)
            if stored.cut:
                goes = bool(siblings) and not is_named
                may_share = bool(siblings) or not is_named
            else:
                # If the source has only one of its splits left, the call writes just that one. The
                # others go if its pictures show that it is the same source.
                older = ((name, self.finished(name)) for name in siblings)
                is_same = (each and shares_source(name, each) for name, each in older)
                goes = bool(siblings) and not (is_named or cuts) and (divides or any(is_same))
                may_share = cuts
            if goes or (may_share and shares_source(stem, stored)):
                replaced[stem] = stored
        return replaced

    def _division_of(self, stored: Manifest) -> set[str]:
        """Returns the splits among which the call that wrote this one divided its source."""
        if (division := stored.division) is None:
            return set()
        states = self.states.items()
        alike = {s for s, each in states if each.manifest and each.manifest.division == division}
        # A rewrite may have copied this split into a folder whose other splits are unrelated.
        return alike if stored.source_division or "split" not in division else {*division["split"]}

    def refuse_removing(self, stems: Collection[str]) -> None:
        raise FileExistsError(
            safe_text(
                f"{self.location} has {listed(stems)} of an earlier division, which may share "
                f"records with the new splits; pass {arg('overwrite', True)} to replace that "
                "division, or choose another folder"
            )
        )

    def check_classes(self, job: Manifest, neighbours: Neighbours) -> None:
        """Raises if the job numbers its classes, masks or keypoints unlike these splits."""
        for stem, state in neighbours.items():
            if state.latest and not (job.single_file or state.latest.single_file):
                other = f"split {stem!r} of {self.location}"
                joint_names({other: state.latest.schema, f"the new {job.split!r}": job.schema})
            if state.latest is None or not (conflict := class_conflict([state.latest, job])):
                continue
            if _class_lists(state) != _class_lists(self.states.get(stem)):
                raise ClassesTaken(
                    f"another split of {self.location} began at the same time, and {conflict}; "
                    "repeat the call"
                )
            remedy = (
                "rewrite both in one call, which numbers their classes alike"
                if "writer" in job.options
                else f"write every split with the same {arg('classes')} and {arg('label_offset')}"
            )
            raise DatasetError(
                f"{self.location} has another split, and {conflict}; choose another folder, or "
                f"{remedy}"
            )
