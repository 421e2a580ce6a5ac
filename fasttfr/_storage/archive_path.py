"""Paths that go on through an archive, as in kaggle.zip/train/1.jpg."""

from __future__ import annotations

import errno
import io
import os
from functools import cached_property
from typing import TYPE_CHECKING, Any, BinaryIO, NoReturn

import numpy as np

from .._file_names import archive_stem
from .._messages import listed
from .._native import MEMBER, Strings
from .._system import fsdecode, fsencode
from .files import Files
from .location import Location
from .walk import starting_with

# Every call of write_images has its Archives, but few open one, so what reads them loads late.
if TYPE_CHECKING:
    from .archive import Archive, Node
    from .spool import Spool
    from .unpacking import Unpacker
    from .volumes import Member, MemberArray, Volumes


class ArchivePath(Location):
    """A file or folder in an archive. It can be listed and read, but not written or pickled.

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
            return self._archives.opened(above).root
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
        if node is None or (node.member is not None and not node.member.is_file):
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

    def _files(self, names: Strings, members: MemberArray) -> Files:
        from .member_files import MemberAccess

        return Files(self, names, MemberAccess(self._archives.volumes), members)

    def listing(self, hidden: bool) -> tuple[Files, Strings]:
        node = self._existing(folder=True)
        names, folders, members = node.archive.list(node.name)
        files = self._files(names, members)
        if hidden:
            return files, folders
        visible_folders = folders.take(np.flatnonzero(~starting_with(folders, ".")))
        return files.where(~starting_with(names, ".")), visible_folders

    def files(self, names: Strings) -> Files:
        members = [tuple((self / fsdecode(name)).member()) for name in names]
        return self._files(names, np.array(members, MEMBER))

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


class Archives:
    """Opens each archive of a call once. If they hold WebDataset's samples, names may recur."""

    def __init__(self, spool: Spool, holds_samples: bool = False) -> None:
        self.spool, self.holds_samples = spool, holds_samples
        self.inner_stems: set[str] = set()  # of the archives opened inside others
        self._opened: dict[str, Archive] = {}

    @cached_property
    def _unpacker(self) -> Unpacker:
        from .unpacking import Unpacker

        return Unpacker(self.spool, self.inner_stems, self.holds_samples)

    @property
    def volumes(self) -> Volumes:
        return self._unpacker.volumes

    def opened(self, file: Location) -> Archive:
        from .archive import Archive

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
        """Returns an ArchivePath if the path goes on through an archive, or else the location."""
        inner, outer = [location.name], location.parent
        while any(archive_stem(fsencode(part)) for part in outer.absolute.split("/")):
            if archive_stem(fsencode(outer.name)) and outer.exists():
                return location if outer.is_folder() else self.root_of(outer) / "/".join(inner)
            if outer.absolute == outer.parent.absolute:
                break
            inner, outer = [outer.name, *inner], outer.parent
        return location
