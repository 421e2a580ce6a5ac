"""Reads Files that are parts of larger files: the members of archives, and rows in the spool."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath
from typing import cast

import numpy as np

from .._native import Source
from .._skips import Skip
from .._system import fsdecode
from .._threads import map_all
from .files import (
    DOWNLOADS_AT_ONCE,
    Access,
    Files,
    NativeFiles,
    OpenFiles,
    PythonFiles,
    Stamps,
    too_large,
)
from .local import LocalPath
from .volumes import (
    BROKEN_LINK,
    FILE,
    NO_BYTES,
    SPARSE,
    SPECIAL,
    Member,
    MemberArray,
    Volumes,
    check_members,
)

_BYTES_AT_ONCE = 8 << 20  # of the remote members that are downloaded together
_SKIPS = {
    SPECIAL: "special_file",
    SPARSE: "sparse_member",
    BROKEN_LINK: "broken_link",
    NO_BYTES: "no_bytes",
}


def _members(files: Files) -> MemberArray:
    return cast(MemberArray, files.details)


@dataclass(frozen=True)
class MemberAccess(Access):
    """A stamp is a member's size, and its checksum mixed with its volume's mark.

    Where each of several archives is a folder below the root, `archives` gives each such folder's
    file. `row_place` names a spooled row by its number.
    """

    volumes: Volumes
    archives: Mapping[bytes, bytes] = field(default_factory=dict)
    row_place: Callable[[int], str] = str

    can_vanish = False

    def prepared(self, files: Files) -> Files:
        files = replace(files, root=LocalPath(files.root.shown, files.root.absolute))
        check_members(_members(files), files.place)
        return files

    def place(self, files: Files, index: int) -> str:
        if files.rows is not None:
            return self.row_place(int(files.rows[index]))
        name = folder = files.names[index]
        while self.archives and folder and folder not in self.archives:
            folder = folder.rpartition(b"/")[0]
        if folder in self.archives:
            name = self.archives[folder] + name[len(folder) :]
        return str(files.root / fsdecode(name))

    def argument(self, files: Files, index: int) -> PurePosixPath:
        return PurePosixPath(fsdecode(files.names[index]))

    def stamps(self, files: Files) -> Stamps:
        members = _members(files)
        marks = self.volumes.marks()[members["volume"]]
        return np.column_stack([members["size"], marks ^ members["crc"]])

    def contents(self, files: Files, index: int, largest: int) -> bytes | Skip:
        member = Member(*_members(files)[index].item())
        if member.kind != FILE:
            return Skip.of(_SKIPS[member.kind])
        if member.size > largest:
            return too_large(member.size, largest)
        return self.volumes.read(member, lambda: files.place(index))

    def open(self, files: Files) -> NativeFiles | PythonFiles:
        members = _members(files)
        used = np.unique(members["volume"]).tolist()
        if any(map(self.volumes.is_remote, used)):
            return _RemoteMembers(files, self.volumes, used)
        return _NativeMembers(files, self.volumes, used)


class _OpenMembers(OpenFiles):
    """`used` are the numbers of the volumes that hold the members."""

    def __init__(self, files: Files, volumes: Volumes, used: list[int]) -> None:
        self._files, self._volumes, self._used, self.stamps = files, volumes, used, files.stamps()

    def confirm(self) -> None:
        self._volumes.check_unchanged(self._used)


class _NativeMembers(_OpenMembers, NativeFiles):
    def __init__(self, files: Files, volumes: Volumes, used: list[int]) -> None:
        super().__init__(files, volumes, used)
        self.source = Source.of_members(files.names, _members(files), *volumes.for_core(used))

    def read_failed_file(self, index: int, error: int, largest: int) -> bytes | Skip:
        """Python reads the member again, and decides whether it is damaged or only odd."""
        return self._files.contents(index, largest)


class _RemoteMembers(_OpenMembers, PythonFiles):
    remote = True

    def read(self, start: int, stop: int, largest: int) -> Iterator[bytes | Skip]:
        sizes = self.stamps[start:stop, 0][:DOWNLOADS_AT_ONCE]
        count = max(1, int(np.searchsorted(np.cumsum(sizes), _BYTES_AT_ONCE)))
        indexes = range(start, start + count)
        return iter(map_all(lambda i: self._files.contents(i, largest), indexes, DOWNLOADS_AT_ONCE))
