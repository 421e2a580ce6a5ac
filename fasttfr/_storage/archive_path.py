"""Paths that go on through an archive, as in kaggle.zip/train/1.jpg."""

from __future__ import annotations

import errno
import io
import os
from functools import cached_property
from typing import Any, BinaryIO, NoReturn

import numpy as np

from .._native import Strings
from .._options import listed
from .._system import fsdecode, fsencode
from .archive import Archive, Node, archive_stem
from .location import Location
from .spool import Spool
from .unpacking import Unpacker
from .volumes import FILE, Member, Members


class ArchivePath(Location):
    """It can be listed and read, but not written or pickled.

    The archive itself is a folder, whose `name` is its stem.
    """

    def __init__(self, archives: Archives, shown: str, absolute: str, above: Location) -> None:
        self._archives, self.shown, self.absolute, self._above = archives, shown, absolute, above

    @property
    def address(self) -> str:
        above = self._above
        while isinstance(above, ArchivePath):
            above = above._above
        inner = self.shown[len(above.shown) + 1 :]
        return (above / inner).address if inner else above.address

    @property
    def _own_name(self) -> bytes:
        return fsencode(self.shown.rstrip("/").rpartition("/")[2])

    @cached_property
    def _node(self) -> Node | None:
        above = self._above
        if not isinstance(above, ArchivePath):
            return Node(self._archives.opened(above), b"")
        if above._node is None or above._node.member is not None:
            return None
        return above._node.archive.child(above._node.name, self._own_name)

    def not_found(self) -> FileNotFoundError:
        folder: Location = self.parent
        while not folder.is_folder():
            folder = folder.parent
        files, folders = folder.names()
        there = listed([f"{name}/" for name in folders] + [*files[:8]], 8)
        return FileNotFoundError(
            f"no folder or file {self.shown!r}; {folder.shown!r} holds {there}"
        )

    def _existing(self, folder: bool) -> Node:
        node = self._node
        if node is None or (node.member is not None and node.member.kind != FILE):
            raise self.not_found()
        if folder != (node.member is None):
            number = errno.ENOTDIR if folder else errno.EISDIR
            raise OSError(number, os.strerror(number), self.shown)
        return node

    @property
    def parent(self) -> Location:
        return self._above if isinstance(self._above, ArchivePath) else self._above.parent

    def __truediv__(self, name: str) -> ArchivePath:
        path = self
        for part in filter(None, name.split("/")):
            unpacked = fsdecode(archive_stem(fsencode(part)) or fsencode(part))
            shown, absolute = f"{path.shown}/{part}", f"{path.absolute}/{unpacked}"
            path = ArchivePath(self._archives, shown, absolute, path)
        return path

    def exists(self) -> bool:
        return self._node is not None

    def is_folder(self) -> bool:
        return self._node is not None and self._node.member is None

    def identity(self) -> object:
        return self._existing(folder=True)[:2]

    def list(self, hidden: bool = False) -> tuple[Strings, Strings]:
        return self.detailed_list(hidden)[:2]

    def detailed_list(self, hidden: bool) -> tuple[Strings, Strings, Members]:
        """With each file's member."""
        node = self._existing(folder=True)
        files, folders, members = node.archive.list(node.name)
        if not hidden:
            if not (visible := _visible(files)).all():
                files, members = files.take(np.flatnonzero(visible)), members[visible]
            folders = folders.take(np.flatnonzero(_visible(folders)))
        return files, folders, members

    def member(self) -> Member:
        member = self._existing(folder=False).member
        assert member is not None
        return member

    def size(self) -> int:
        return self.member().size

    def open(self) -> BinaryIO:
        (archive, name, _), member = self._existing(folder=False), self.member()
        archive.unpacker.expand(member.size, self.shown)
        return io.BytesIO(archive.read(name, member))

    def _refuse(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise OSError(errno.EROFS, "An archive is only listed and read", self.shown)

    version = versions = create = remove = move = _refuse
    make_folder = remove_empty_folder = sync = _refuse


def _visible(names: Strings) -> Any:
    return np.frombuffer(names.data, np.uint8)[names.offsets[:-1]] != ord(".")


class Archives:
    """Opens each archive of a call once."""

    def __init__(self, spool: Spool) -> None:
        self._unpacker = Unpacker(spool)
        self.spool, self.volumes = spool, self._unpacker.volumes
        self.inner_stems = self._unpacker.inner_stems
        self._opened: dict[str, Archive] = {}

    def opened(self, file: Location) -> Archive:
        if file.key not in self._opened:
            member = self._unpacker.whole_file(file)
            self._opened[file.key] = Archive(self._unpacker, member, file.shown)
        return self._opened[file.key]

    def forget(self) -> None:
        """Frees the lists of members. What has been taken from them can still be read."""
        self._opened.clear()

    def root_of(self, file: Location) -> ArchivePath:
        stem = archive_stem(fsencode(file.absolute)) or fsencode(file.absolute)
        return ArchivePath(self, file.shown, fsdecode(stem), file)

    def through(self, location: Location) -> Location:
        """The path within an archive if it goes on through one, and else the location itself."""
        inner, outer = [location.name], location.parent
        while any(archive_stem(fsencode(part)) for part in outer.absolute.split("/")):
            if archive_stem(fsencode(outer.name)) and outer.exists():
                return location if outer.is_folder() else self.root_of(outer) / "/".join(inner)
            if outer.absolute == outer.parent.absolute:
                break
            inner, outer = [outer.name, *inner], outer.parent
        return location
