"""Reads Files that are parts of larger files: the members of archives, and rows in the spool."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath
from typing import Any, cast

import numpy as np

from .._native import Source, zip_data_offset
from .._skips import Skip
from .._system import fsdecode
from .._threads import map_all
from .files import DOWNLOADS_AT_ONCE, Access, Files, NativeFiles, PythonFiles, Stamps, too_large
from .local import LocalPath
from .url_files import download_count
from .volumes import (
    BROKEN_LINK,
    DEFLATED,
    FILE,
    NO_BYTES,
    SPARSE,
    SPECIAL,
    Member,
    MemberArray,
    Volumes,
    check_members,
)

_RUN_MEMBERS, _RUN_BYTES = 64, 1 << 20
_USUAL_HEADER = 512  # bytes of a member's local header, at most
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
        remote = any(map(self.volumes.is_remote, used))
        if remote:
            return _RemoteMembers(files, self.volumes, used)
        if 2 * np.count_nonzero(members["method"] == DEFLATED) > len(files):
            return _DeflatedMembers(files, self.volumes, used)
        return _NativeMembers(files, self.volumes, used)


class _NativeMembers(NativeFiles):
    def __init__(self, files: Files, volumes: Volumes, used: list[int]) -> None:
        self._files, self._volumes, self._used, self.stamps = files, volumes, used, files.stamps()
        self.source = Source.of_members(files.names, _members(files), *volumes.for_core(used))

    def instead(self, index: int, error: int, largest: int) -> bytes | Skip:
        return self._files.contents(index, largest)

    def confirm(self) -> None:
        self._volumes.check_unchanged(self._used)


class _PythonMembers(PythonFiles):
    def __init__(self, files: Files, volumes: Volumes, used: list[int]) -> None:
        self._files, self._volumes, self._used, self.stamps = files, volumes, used, files.stamps()

    def confirm(self) -> None:
        self._volumes.check_unchanged(self._used)


class _RemoteMembers(_PythonMembers):
    remote = True

    def read(self, start: int, stop: int, largest: int) -> Iterator[bytes | Skip]:
        indexes = range(start, start + download_count(self.stamps[start:stop, 0]))
        return iter(map_all(lambda i: self._files.contents(i, largest), indexes, DOWNLOADS_AT_ONCE))


class _DeflatedMembers(_PythonMembers):
    """The core has no inflater, so each member is inflated here and then packed."""

    def read(self, start: int, stop: int, largest: int) -> Iterator[bytes | Skip]:
        from isal import igzip_lib

        run = _members(self._files)[start : min(stop, start + _RUN_MEMBERS)].tolist()
        room = _RUN_BYTES
        for index, member in enumerate(map(Member._make, run), start):
            data = self._at_once(member, igzip_lib) if member.size <= largest else None
            yield self._files.contents(index, largest) if data is None else data
            if (room := room - member.size) <= 0:
                return

    def _at_once(self, member: Member, igzip_lib: Any) -> bytes | None:
        """One read, and one call that inflates and sums. None if the member is odd or damaged."""
        if (member.kind, member.method) != (FILE, DEFLATED) or member.packed_size > _RUN_BYTES:
            return None
        wanted = _USUAL_HEADER + member.packed_size
        packed = self._volumes.read_up_to(member.volume, member.offset, wanted)
        if not (start := zip_data_offset(packed)):
            return None
        inflater = igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_GZIP_NO_HDR)
        try:
            stream = memoryview(packed)[start : start + member.packed_size]
            data: bytes = inflater.decompress(stream, member.size + 1)
        except igzip_lib.IsalError:
            return None
        return data if (len(data), inflater.crc) == (member.size, member.crc) else None
