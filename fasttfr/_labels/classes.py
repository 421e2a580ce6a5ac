"""Chooses a call's list of classes, for single labels, sets of labels and objects alike."""

from __future__ import annotations

import unicodedata
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .._dataset.classes import ClassList, class_conflict
from .._dataset.manifest import Manifest
from .._dataset.split import SplitState
from .._errors import DatasetError
from .._messages import arg, listed, suggestion


def in_default_order(names: Collection[str]) -> list[str]:
    numerals = all(name.removeprefix("-").isdecimal() for name in names)
    return sorted(names, key=(lambda name: (int(name), name)) if numerals else None)


def _check_spellings(old: Sequence[str], new: Sequence[str]) -> None:
    """Refuses a new name that may be another's spelling. The letters A and a are two classes."""
    seen: dict[str, str] = {}
    for position, name in enumerate([*old, *new]):
        plain = " ".join(unicodedata.normalize("NFKC", name).casefold().split()).rstrip(".")
        if not plain.isprintable():  # It has a NUL, a zero-width space or the like.
            plain = "".join(filter(str.isprintable, plain))
        similar = seen.setdefault(plain, name) if len(name) > 1 else name
        if similar != name and position >= len(old):
            raise DatasetError(
                f"{similar!r} and {name!r} could be one class or two; spell them alike, or list "
                f"both in {arg('classes', ...)}"
            )


def check_chosen(given: Sequence[str], present: Collection[str], title: str) -> None:
    """Refuses `classes` that look misspelt, since dropping the others would lose a whole class."""
    lacking = [name for name in given if name not in present]
    others = {name.casefold() for name in present if name not in given}
    for name in lacking:
        if len(lacking) == len(given) or name.casefold() in others:
            raise DatasetError(
                f"{title} has no class {name!r}{suggestion(name, present)}, but "
                f"{listed(sorted(filter(None, present)))}; correct {arg('classes')}"
            )


@dataclass(frozen=True)
class StoredSplits:
    """The splits in `out` whose classes bear on a call."""

    own: list[Manifest]  # those that the call writes
    others: Mapping[str, Manifest]
    single_file: bool
    overwrite: bool
    is_repeat: bool  # The call can only accept finished splits, or be refused.

    @classmethod
    def of(
        cls,
        own: Collection[SplitState],
        others: Mapping[str, Manifest],
        options: Mapping[str, Any],
        single_file: bool,
        overwrite: bool,
    ) -> StoredSplits:
        """Takes the finished `own` splits, or else a job that began with these `options`."""
        finished = [each.manifest for each in own if each.finished and each.manifest]
        begun = [job for each in own for job in each.manifests if job.options == options]
        manifests = finished or begun
        is_repeat = bool(finished) and not overwrite
        if not is_repeat:  # What is written anew has to fit the other splits.
            manifests = [
                each
                for each in manifests
                if not any(class_conflict([each, other]) for other in others.values())
            ]
        return cls(manifests, others, single_file, overwrite, is_repeat)


class ClassChoice:
    """Chooses the list of classes, from the call's arguments and the splits that are stored.

    `given` and `offset` are the arguments, and None where the call leaves them out. `list_of` gives
    a split's classes of this kind, or None if its records have no such ids.
    """

    def __init__(
        self,
        given: Sequence[str] | None,
        offset: int | None,
        default_offset: int,
        stored: StoredSplits,
        list_of: Callable[[Manifest], ClassList | None],
    ) -> None:
        self.given, self._offset, self._default_offset = given, offset, default_offset
        self.stored = stored
        own = (each for each in map(list_of, stored.own) if each is not None)
        self._own = max(own, key=len, default=None)
        lists = {stem: list_of(manifest) for stem, manifest in stored.others.items()}
        self._others = {stem: each for stem, each in lists.items() if each is not None}

    @property
    def siblings(self) -> dict[str, ClassList]:
        """The lists of the other splits of one dataset. Single files may be unrelated."""
        stored = self.stored
        return {
            stem: each
            for stem, each in self._others.items()
            if not (stored.single_file or stored.others[stem].single_file)
        }

    @property
    def names_of_others(self) -> list[str]:
        alike = (
            each
            for stem, each in self._others.items()
            if self.stored.others[stem].single_file == self.stored.single_file
        )
        return list(dict.fromkeys(name for each in alike for name in each.names))

    @property
    def known(self) -> Sequence[str]:
        """The names that are classes beyond doubt, whatever they look like."""
        own = () if self._own is None else self._own.names
        if self._own is not None and self.stored.is_repeat:
            return self.given or own
        return self.given or [*own, *self.names_of_others]

    def _other_list(self, names: Collection[str]) -> ClassList | None:
        """Gives the list of the related split that has most of the names, and then most classes."""
        siblings = self.siblings
        related = (
            each for stem, each in self._others.items() if stem in siblings or each.count_of(names)
        )
        return max(related, key=lambda each: (each.count_of(names), len(each)), default=None)

    def _offset_after(self, stored: ClassList | None) -> int:
        if self._offset is not None:
            return self._offset
        return self._default_offset if stored is None else stored.offset

    def choose(
        self, used: Collection[str], declared: ClassList | None, unused: Collection[str] = ()
    ) -> ClassList:
        """Gives the list of classes for the `used` names.

        It is the first of these that exists: the given list, that of the call's own splits, that of
        another split, the one that the source declares, or the names in their default order.

        Only the call's own list grows, so the result may lack a name. Labels without names get an
        empty list, which holds their offset. `unused` names, of images that the call does not
        write, join only a list that is new or grows.
        """
        names = self.given or used or (declared.names if declared else unused)
        own, other = self._own, self._other_list(names)
        kept = None if self.stored.overwrite else own
        if self.given or not names:
            return ClassList.numbered(names, self._offset_after(other if kept is None else kept))
        if kept and kept.count_of(used) == len(used):
            return kept.with_offset(self._offset_after(kept))
        if own and (own.count_of(names) or self.stored.is_repeat):
            base = own.joined(other or ClassList()).with_offset(self._offset_after(own))
        elif other:
            return other.with_offset(self._offset_after(other))
        else:
            base = ClassList(offset=self._offset_after(other))
        if declared:
            declared = declared.with_offset(base.offset)
            return base.joined(declared) if base else declared
        new = in_default_order([name for name in {*used, *unused} if base.id_of(name) is None])
        _check_spellings(base.names, new)
        return base.extended(new)

    def unknown(self, place: str, name: str, classes: ClassList) -> DatasetError:
        """Makes the refusal of a name that the chosen `classes` lack."""
        stems = [stem for stem, each in self._others.items() if each.names == classes.names]
        whose = f" of split {stems[0]!r}" if stems and not self.given else ""
        return DatasetError(
            f"{place}: the class {name!r} is not among the classes{whose}: "
            f"{listed(classes.names)}{suggestion(name, classes.names)}. Fix it, or write every "
            f"split with the full list as {arg('classes', ...)}"
        )
