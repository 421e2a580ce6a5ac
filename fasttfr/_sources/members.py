"""Images that are parts of larger files: the members of archives, and rows in the spool."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath

import numpy as np

from .._native import Source
from .._skips import Skip
from .._storage.volumes import (
    BROKEN_LINK,
    DEFLATED,
    FILE,
    NO_BYTES,
    SPARSE,
    SPECIAL,
    Member,
    Members,
    Volumes,
)
from .._system import fsdecode
from .._threads import map_all
from .source import (
    DOWNLOADS_AT_ONCE,
    ImageReader,
    ImageSource,
    Indexes,
    NativeImages,
    Stamps,
    download_count,
    too_large,
)

_SKIPS = {
    SPECIAL: "special_file",
    SPARSE: "sparse_member",
    BROKEN_LINK: "broken_link",
    NO_BYTES: "no_bytes",
}


@dataclass(frozen=True)
class ImageMembers(ImageSource):
    """A stamp is a member's size, and its checksum mixed with its volume's mark.

    `root` only names them. Where each of several archives is a folder below it, `archives` has that
    file's own name.
    """

    members: Members
    volumes: Volumes
    archives: Mapping[bytes, bytes] = field(default_factory=dict)

    def place(self, index: int) -> str:
        name = folder = self.names[index]
        while self.archives and folder and folder not in self.archives:
            folder = folder.rpartition(b"/")[0]
        if folder in self.archives:
            name = self.archives[folder] + name[len(folder) :]
        return str(self.root / fsdecode(name))

    def exists(self, index: int) -> bool:
        return True

    def argument(self, index: int) -> PurePosixPath:
        return PurePosixPath(fsdecode(self.names[index]))

    def take(self, indexes: Indexes) -> ImageMembers:
        return replace(self, names=self.names.take(indexes), members=self.members[indexes])

    def stamps(self) -> Stamps:
        marks = self.volumes.marks()[self.members["volume"]]
        return np.column_stack([self.members["size"], marks ^ self.members["crc"]])

    def contents(self, index: int, largest: int) -> bytes | Skip:
        member = Member(*self.members[index].item())
        if member.kind != FILE:
            return Skip.of(_SKIPS[member.kind])
        if member.size > largest:
            return too_large(member.size, largest)
        return self.volumes.read(member, lambda: self.place(index))

    def open(self) -> _NativeMembers | _MemberReader:
        used = np.unique(self.members["volume"]).tolist()
        if any(map(self.volumes.is_remote, used)):
            return _MemberReader(self, used, remote=True)
        if 2 * np.count_nonzero(self.members["method"] == DEFLATED) > len(self):
            return _MemberReader(self, used, remote=False)
        return _NativeMembers(self, used)


class _NativeMembers(NativeImages):
    def __init__(self, images: ImageMembers, used: list[int]) -> None:
        self._images, self._used, self.stamps = images, used, images.stamps()
        volumes = images.volumes.for_core(used)
        self.source = Source.of_members(images.names, images.members, *volumes)

    def instead(self, index: int, error: int, largest: int) -> bytes | Skip:
        return self._images.contents(index, largest)

    def confirm(self) -> None:
        self._images.volumes.check_unchanged(self._used)


class _MemberReader(ImageReader):
    def __init__(self, images: ImageMembers, used: list[int], remote: bool) -> None:
        self._images, self._used, self.stamps, self.remote = images, used, images.stamps(), remote

    def read(self, start: int, stop: int, largest: int) -> Iterator[bytes | Skip]:
        if not self.remote:
            return iter([self._images.contents(start, largest)])
        indexes = range(start, start + download_count(self.stamps[start:stop, 0]))
        return iter(
            map_all(lambda i: self._images.contents(i, largest), indexes, DOWNLOADS_AT_ONCE)
        )

    def confirm(self) -> None:
        self._images.volumes.check_unchanged(self._used)
