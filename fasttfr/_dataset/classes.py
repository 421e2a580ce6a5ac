"""Class names with their ids, and the rule that the splits of a folder number them alike."""

from __future__ import annotations

import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .manifest import Manifest

# A class is known by its composed name, and by how many classes before it have that name too.
# ImageNet has two called "crane".
_Identity = tuple[str, int]


def composed(name: str) -> str:
    """Returns the spelling by which names are compared, since macOS decomposes accents."""
    return unicodedata.normalize("NFC", name)


def _identities(names: Iterable[str]) -> Iterator[_Identity]:
    seen = Counter[str]()
    for name in map(composed, names):
        yield name, seen[name]
        seen[name] += 1


@dataclass(frozen=True)
class ClassList:
    """Class `names[i]` has the id `ids[i]`. Ids may have gaps, as COCO's do.

    `offset` is where counting starts. An empty list keeps it for labels that have no names.
    """

    names: tuple[str, ...] = ()
    ids: tuple[int, ...] = ()
    offset: int = 0

    @classmethod
    def numbered(cls, names: Iterable[str], offset: int = 0) -> ClassList:
        names = tuple(names)
        return cls(names, tuple(range(offset, offset + len(names))), offset)

    @classmethod
    def of(cls, ids_by_name: Mapping[str, int]) -> ClassList:
        return cls(tuple(ids_by_name), tuple(ids_by_name.values()))

    @cached_property
    def _ids(self) -> dict[_Identity, int]:
        return dict(zip(_identities(self.names), self.ids, strict=True))

    @cached_property
    def names_by_id(self) -> dict[int, str]:
        return dict(zip(self.ids, self.names, strict=True))

    @property
    def ids_by_name(self) -> dict[str, int]:
        """The ids by the names as they are spelled here. `id_of` takes any spelling."""
        return dict(zip(self.names, self.ids, strict=True))

    def __len__(self) -> int:
        return len(self.names)

    def id_of(self, name: str) -> int | None:
        return self._ids.get((composed(name), 0))

    def count_of(self, names: Iterable[str]) -> int:
        """Counts those of the names that are classes."""
        return sum(self.id_of(name) is not None for name in names)

    def ids_in(self, other: ClassList) -> list[int | None]:
        """Returns the id that `other` gives each of these classes."""
        return list(map(other._ids.get, self._ids))

    def with_offset(self, offset: int) -> ClassList:
        """Returns the list with every id moved by as much as the offset is."""
        return ClassList(self.names, tuple(id_ + offset - self.offset for id_ in self.ids), offset)

    def extended(self, names: Collection[str]) -> ClassList:
        """Returns the list with the new names added, whose ids follow the highest one."""
        pairs = zip(names, _identities(names), strict=True)
        new = [name for name, identity in pairs if identity not in self._ids]
        added = ClassList.numbered(new, max(self.ids, default=self.offset - 1) + 1)
        return replace(self, names=self.names + added.names, ids=self.ids + added.ids)

    def joined(self, other: ClassList) -> ClassList:
        """Returns the list with the other's new classes, which keep their own ids where those are
        free.
        """
        names, highest = dict(self.names_by_id), max(self.ids, default=0)
        for name, (identity, id_) in zip(other.names, other._ids.items(), strict=True):
            if identity not in self._ids:
                id_ = highest + 1 if id_ in names else id_
                names[id_], highest = name, max(highest, id_)
        return replace(self, names=tuple(names.values()), ids=tuple(names))

    def renumbering(self, target: ClassList) -> dict[int, int]:
        """Maps each id to the one that `target` gives its class, or returns {} if none changes."""
        ids = {id_: target._ids[identity] for identity, id_ in self._ids.items()}
        return ids if any(old != new for old, new in ids.items()) else {}


def index_conflict(one: Mapping[int, str], other: Mapping[int, str]) -> tuple[int, int] | None:
    """Returns an index of each if they give one index two names, or one name two indexes."""
    old, new = ({n: composed(v).casefold() for n, v in each.items() if v} for each in (one, other))
    indexes = {name: index for index, name in old.items()}
    for index, name in new.items():
        if old.get(index, name) != name:
            return index, index
        if index not in old and name in indexes:
            return indexes[name], index
    return None


def class_conflict(manifests: Collection[Manifest]) -> str | None:
    """Says how these splits of one folder number their classes differently, if they do.

    Datasets of one file may be unrelated, so they only have to agree on the names they share.
    """
    of_labels = ((each, each.schema.classes) for each in manifests)
    of_objects = ((each, each.schema.object_classes or ClassList()) for each in manifests)
    return _conflict(of_labels) or _conflict(of_objects)


def _conflict(lists: Iterable[tuple[Manifest, ClassList]]) -> str | None:
    by_class: dict[_Identity, tuple[int, str]] = {}
    by_id: dict[int, tuple[str, str]] = {}
    for manifest, classes in lists:
        split = manifest.shard_name(0, 0) if manifest.single_file else manifest.split
        for identity, id_ in classes._ids.items():
            name = identity[0]
            other_id, other = by_class.setdefault(identity, (id_, split))
            if other_id != id_:
                return f"class {name!r} is {id_} in {split!r} but {other_id} in {other!r}"
            if not manifest.single_file:
                other_name, other = by_id.setdefault(id_, (name, split))
                if other_name != name:
                    return f"label {id_} is {name!r} in {split!r} but {other_name!r} in {other!r}"
    return None
