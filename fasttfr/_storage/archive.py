"""An archive as the tree of files that unpacking it would give."""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._errors import DatasetError
from .._file_names import ARCHIVE_ENDINGS, archive_stem
from .._native import Strings
from .._system import fsdecode
from .unpacking import MOST_NESTING, ArchiveEntries, Unpacker
from .volumes import (
    BARE,
    BROKEN_LINK,
    FILE,
    FOLDER,
    HARD_LINK,
    SYMBOLIC_LINK,
    Member,
    MemberArray,
    check_members,
)
from .webdataset_keys import distinct_samples

_MOST_LINKS, _LONGEST_TARGET = 40, 4096  # as Linux has them


def _accept_utf8_names(entries: ArchiveEntries) -> None:
    """Clears the marks of names in a code page, if all those names are valid UTF-8.

    Some tools on Windows write UTF-8 without its flag. One short name may be valid by chance.
    """
    marks = entries.members["dos_name"]
    with suppress(UnicodeDecodeError):
        for name in entries.names.take(np.flatnonzero(marks)):
            name.decode()
        marks[:] = False


class Node(NamedTuple):
    """A file or folder of an archive, whose `name` has no link in it. A folder has no `member`."""

    archive: Archive
    name: bytes
    member: Member | None = None


class Archive:
    """The files and folders of one archive.

    Of entries with one name, the last counts, unless they are of different samples. Links lead to
    its own members or nowhere. An archive inside it is a folder named by its stem, unless something
    else has that name.
    """

    def __init__(self, unpacker: Unpacker, member: Member, place: str, depth: int = 1) -> None:
        self.unpacker, self.place, self._depth = unpacker, place, depth
        entries = unpacker.list(member, place)
        _accept_utf8_names(entries)
        order, self._targets = entries.names.order(), entries.targets
        self._names, self._members = entries.names.take(order), entries.members.take(order)
        del entries
        self._follow_hard_links(order)
        if unpacker.holds_samples:
            self._rename_samples(order)
        kept = ~self._names.repeats() & (self._members["kind"] != FOLDER)
        kept &= np.diff(self._names.offsets) > 0
        if not kept.all():
            self._names, self._members = self._names.take(np.flatnonzero(kept)), self._members[kept]
        self._index_folders()
        self._inner: dict[bytes, Archive] = {}
        self._stems: dict[bytes, dict[bytes, bytes]] = {}

    @property
    def root(self) -> Node:
        return Node(self, b"")

    def _follow_hard_links(self, order: NDArray[np.int64]) -> None:
        """Gives each hard link the bytes that its target had at that point of the tar."""
        names, members = self._names, self._members
        links = np.flatnonzero(members["kind"] == HARD_LINK)
        for link in links[np.argsort(order[links])].tolist():
            target = self._targets[members["offset"][link]]
            first = bisect_left(names, target)
            last = bisect_left(names, target + b"\0", first)
            earlier = bisect_left(order, order[link], first, last) - 1
            if earlier >= first:
                members[link] = members[earlier]
            else:
                members["kind"][link] = BROKEN_LINK

    def _rename_samples(self, order: NDArray[np.int64]) -> None:
        are_files = self._members["kind"] != FOLDER
        repeated = set(self._names.take(np.flatnonzero(self._names.repeats() & are_files)))
        if not repeated:
            return
        as_packed = np.argsort(order)
        as_packed = as_packed[are_files[as_packed]]
        names = distinct_samples(list(self._names.take(as_packed)), repeated, self.place)
        renamed = Strings.of(names)
        by_name = renamed.order()
        self._names, self._members = renamed.take(by_name), self._members[as_packed[by_name]]

    def _index_folders(self) -> None:
        folders, positions = self._names.folders()
        groups = np.split(np.argsort(positions, kind="stable"), np.cumsum(np.bincount(positions)))
        self._files: dict[bytes, NDArray[np.intp]] = dict(zip(folders, groups, strict=False))
        self._subfolders: dict[bytes, set[bytes]] = defaultdict(set)
        for folder in folders:
            while folder:
                folder, _, name = folder.rpartition(b"/")
                if name in self._subfolders[folder]:
                    break
                self._subfolders[folder].add(name)

    def _member(self, name: bytes) -> Member | None:
        at = bisect_left(self._names, name)
        is_there = at < len(self._names) and self._names[at] == name
        return Member(*self._members[at].item()) if is_there else None

    def _place_of(self, name: bytes) -> str:
        return f"{self.place}/{fsdecode(name)}"

    def _check_member(self, name: bytes, member: Member) -> None:
        check_members(
            np.array([tuple(member)], self._members.dtype), lambda _: self._place_of(name)
        )

    def read(self, name: bytes, member: Member) -> bytes:
        self._check_member(name, member)
        return self.unpacker.volumes.read(member, lambda: self._place_of(name))

    def _target(self, name: bytes, link: Member) -> bytes:
        if link.method == BARE:
            return self._targets[link.offset]
        return self.read(name, link) if link.size <= _LONGEST_TARGET else b""

    def find(self, path: bytes) -> Node | None:
        """Returns what is at the path. It follows links, but enters no archive inside this one."""
        folder, waiting, links = b"", path.split(b"/")[::-1], 0
        while waiting:
            part = waiting.pop()
            name = folder + b"/" + part if folder else part
            if part == b"..":
                if not folder:
                    return None
                folder = folder.rpartition(b"/")[0]
            elif part in self._subfolders.get(folder, ()):
                folder = name
            elif part not in (b"", b"."):
                member = self._member(name)
                if member is None or member.kind != SYMBOLIC_LINK:
                    return None if waiting or member is None else Node(self, name, member)
                target, links = self._target(name, member), links + 1
                if not target or target.startswith(b"/") or links > _MOST_LINKS:
                    return None
                waiting += target.split(b"/")[::-1]
        return Node(self, folder)

    def child(self, folder: bytes, name: bytes) -> Node | None:
        """Returns a folder's entry. An inner archive's name or stem gives that archive's root."""
        path = folder + b"/" + name
        node = self.find(path)
        if node is None and (found := self._archives_in(folder).get(name)):
            path = folder + b"/" + found
            node = self.find(path)
        if node and node.member and node.member.kind == FILE and archive_stem(path):
            return self._opened(node.name, node.member).root
        return node

    def _archives_in(self, folder: bytes, files: Strings | None = None) -> dict[bytes, bytes]:
        """Returns the names of the archives among a folder's files, by their stems."""
        if folder not in self._stems:
            names = self._base_names(folder) if files is None else files
            archives = list(names.take(np.flatnonzero(names.ends_with(ARCHIVE_ENDINGS, True))))
            stems = self._stems[folder] = dict[bytes, bytes]()
            for name in archives:
                stem = archive_stem(name)
                if (
                    stem
                    and not self.find(folder + b"/" + stem)
                    and stems.setdefault(stem, name) != name
                ):
                    raise one_stem(self._place_of(folder).rstrip("/"), stems[stem], name)
        return self._stems[folder]

    def _opened(self, name: bytes, member: Member) -> Archive:
        if name not in self._inner:
            place = self._place_of(name)
            if self._depth == MOST_NESTING:
                raise DatasetError(
                    f"{place} is inside {MOST_NESTING} other archives, which is too deep; unpack "
                    "some"
                )
            self._check_member(name, member)
            if member.method == BARE:  # links can make one archive count many times
                self.unpacker.expand(member.size, place)
            self.unpacker.inner_stems.add(fsdecode(archive_stem(name.rpartition(b"/")[2]) or b""))
            self._inner[name] = Archive(self.unpacker, member, place, self._depth + 1)
        return self._inner[name]

    def _base_names(self, folder: bytes) -> Strings:
        start = len(folder) + 1 if folder else 0
        return self._names.take(self._files.get(folder, [])).tails(start)

    def _members_in(self, folder: bytes) -> MemberArray:
        """Returns the members of a folder's files, without a copy if they lie in one piece."""
        files = self._files.get(folder, np.zeros(0, np.intp))
        in_one_piece = len(files) and files[-1] - files[0] == len(files) - 1
        return self._members[files[0] : files[-1] + 1] if in_one_piece else self._members[files]

    def list(self, folder: bytes) -> tuple[Strings, Strings, MemberArray]:
        """Returns the sorted names of a folder's files and folders, and the files' members."""
        files, members = self._base_names(folder), self._members_in(folder)
        folders, archives = set(self._subfolders.get(folder, ())), self._archives_in(folder, files)
        are_files = np.ones(len(files), np.bool_)
        links = np.flatnonzero(members["kind"] == SYMBOLIC_LINK).tolist()
        members = members.copy() if links else members
        for index in links:
            node = self.find(folder + b"/" + files[index])
            if node is None:
                members["kind"][index] = BROKEN_LINK
            elif node.member is not None:
                members[index] = tuple(node.member)
            else:
                folders.add(files[index])
                are_files[index] = False
        for stem, name in archives.items():
            if members["kind"][index := bisect_left(files, name)] == FILE:
                folders.add(stem)
                are_files[index] = False
        if not are_files.all():
            files, members = files.take(np.flatnonzero(are_files)), members[are_files]
        return files, Strings.of(sorted(folders)), members


def one_stem(folder: str, first: bytes, second: bytes) -> DatasetError:
    return DatasetError(
        f"{fsdecode(first)!r} and {fsdecode(second)!r} in {folder} would be one folder; name only "
        "one of them"
    )
