"""RemotePath: the Location of a URL, which is reached through fsspec."""

from __future__ import annotations

import time
from contextlib import suppress
from copy import copy
from functools import partial
from typing import TYPE_CHECKING, Any, BinaryIO, cast

import numpy as np

from .._errors import DatasetError, StorageError
from .._native import Strings, crc32c
from .._system import fsdecode, fsencode
from .._threads import Pool
from .._url import OBJECT_STORES, Url
from .back_end import BackEnd, tag_in, version_in
from .base import Bytes, FileVersion, Location, PendingFile, temporary_name
from .failures import explaining_errors
from .files import Files
from .readers import Fetched
from .transfers import BLOCK_SIZE, CachedDownload, Download
from .transfers import RangeReader as RangeReader
from .upload import Upload, write_on_condition
from .url_files import UrlAccess, linked_files

if TYPE_CHECKING:
    from concurrent.futures import Future

_ATOMIC_UPLOADS = ("s3://", "s3a://", "gs://", "gcs://")
_REQUESTS_AT_ONCE = 16
_COPY_PAUSES = (0.1, 0.2, 0.5, 1, 2, 5, *[10] * 360)  # seconds


def _is_nameless_folder(details: dict[str, Any]) -> bool:
    """Whether an entry with its folder's own name stands for keys such as a/b//c.

    A marker object for a/b/ itself is listed alike, but has a version.
    """
    kind = details.get("StorageClass") or details.get("storageClass")
    return kind == "DIRECTORY" and not tag_in(details)


class RemotePath(Location):
    """A URL's password or signature is in `address` and `key`, and never in `shown`."""

    _is_pinned = False
    _copy: CachedDownload | None = None
    _pin: FileVersion | None = None
    # A write must find the file with this tag, or no file if it is empty. None sets no condition.
    expected_tag: str | None = None

    def __init__(self, url: Url, back_end: BackEnd) -> None:
        self.url, self.back_end = url, back_end
        self.shown = self.absolute = url.shown

    @property
    def address(self) -> str:
        return str(self.url)

    key = address

    @property
    def name(self) -> str:
        return self.url.plain_path.rstrip("/").rpartition("/")[2]

    @property
    def requests_at_once(self) -> int:  # type: ignore[override]
        return _REQUESTS_AT_ONCE if self.url.protocol in OBJECT_STORES else 1

    def at(self, url: Url) -> RemotePath:
        """Returns the path of another URL on the same back end."""
        return type(self)(url, self.back_end)

    @property
    def parent(self) -> RemotePath:
        return self.at(self.url.parent)

    def __truediv__(self, name: str) -> RemotePath:
        return self.at(self.url / name)

    def pinned(self, version: FileVersion | None = None) -> RemotePath:
        """Returns a path that stays at this version, or else at the first that it sees.

        It is for a source that is opened several times, and its streams refuse any other version.
        """
        path = self.at(self.url)
        path._is_pinned, path._pin = True, version
        return path

    def call(self, method: str, *arguments: Any, **keywords: Any) -> Any:
        """Calls a method of the fsspec file system, with this path as its first argument."""
        system, path = self.back_end.system, self.back_end.path_of(self.url)
        with explaining_errors(self.shown):
            if method in ("info", "ls") and self.url.protocol not in OBJECT_STORES:
                system.dircache.clear()  # other processes write here too
            return getattr(system, method)(path, *arguments, **keywords)

    def _details(self) -> dict[str, Any] | None:
        try:
            return cast("dict[str, Any]", self.call("info"))
        except FileNotFoundError:
            return None

    def exists(self) -> bool:
        return self._details() is not None

    def is_folder(self) -> bool:
        details = self._details() or {}
        # Some tools make an empty object that stands for the folder of the same name.
        is_marker = details.get("size") == 0 or self.url.path.endswith("/")
        if details.get("type") == "file" and is_marker and self.url.protocol in OBJECT_STORES:
            with suppress(FileNotFoundError, PermissionError):
                return any(self._entries())
        return details.get("type") == "directory"

    def current_version(self) -> FileVersion:
        return version_in(self.call("info"))

    def version(self) -> FileVersion:
        version = self._pin or self.current_version()
        if self._is_pinned:
            self._pin = version
        return version

    def size(self) -> int:
        return max(self.version().size, 0)

    def identity(self) -> object:
        return self.absolute.rstrip("/")

    def _entries(self) -> tuple[dict[str, FileVersion], set[str]]:
        """Returns the folder's files with their versions, and the names of its folders."""
        own, files, folders = self.back_end.path_of(self.url).strip("/"), {}, set()
        for details in self.call("ls", detail=True):
            name = details["name"].rstrip("/").rpartition("/")[2]
            if details["name"].strip("/") == own:
                if _is_nameless_folder(details):
                    folders.add("")
            elif details["type"] == "directory":
                folders.add(name)
            else:
                files[name] = version_in(details)
        return {n: each for n, each in files.items() if each.size or n not in folders}, folders

    def listing(self, hidden: bool) -> tuple[Files, Strings]:
        versions, inner = self._entries()
        if "" in inner:
            raise DatasetError(
                f"there are keys that start with {self.shown.rstrip('/') + '//'!r}, which no "
                "folder or glob can reach; move them to keys without '//', or pass a list of them"
            )
        files, folders = (
            sorted(fsencode(name) for name in names if hidden or not name.startswith("."))
            for names in (versions, inner)
        )
        details = np.array([versions[fsdecode(name)] for name in files], np.int64).reshape(-1, 4)
        return Files(self, Strings.of(files), UrlAccess(), details), Strings.of(folders)

    def files(self, names: Strings) -> Files:
        links = [(self / fsdecode(name)).pinned() for name in names]
        return Files(self, names, UrlAccess(), links=links)

    def alone(self) -> Files:
        return linked_files([self])

    def versions(self) -> dict[str, FileVersion]:
        try:
            return self._entries()[0]
        except FileNotFoundError:
            return {}

    def can_seek(self) -> bool:
        return self.back_end.library != "gcsfs" or self.version().size >= 0

    def open(self) -> BinaryIO:
        """Reads in ranges where it can, since a server may drop a stream that is read slowly."""
        version = self.version()
        reader = self.back_end.reader(self.url, version)
        return cast(BinaryIO, Download(self.shown, version, reader.read, reader.close))

    def open_sparingly(self) -> BinaryIO:
        file = self.open()
        cast(Download, file).ahead_until = 0
        return file

    def open_repeatedly(self) -> BinaryIO:
        if self._copy is None:
            with self.open() as file:
                self._copy = CachedDownload(cast(Download, file))
        return cast(BinaryIO, self._copy.open())

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_copy"}

    def fetch(self, largest: int, pool: Pool) -> Future[Fetched]:
        """Starts RemoteReader.fetch, whose failure is not yet explained."""
        return self.back_end.reader(self.url, self._pin).fetch(largest, pool)

    def download(self, largest: int = 2**62) -> bytes:
        """Returns the whole file, but may stop once it is larger than `largest`."""
        reader = self.back_end.reader(self.url, self._pin)
        with explaining_errors(self.shown):
            return reader.read_whole(largest)[0]

    def head(self, size: int) -> bytes:
        """A size of 0 may only mean that the server does not tell it, so it is not looked at."""
        with self.open_sparingly() as file:
            return file.read(size)

    def read(self) -> bytes | None:
        try:
            return self.download()
        except FileNotFoundError:
            return None

    def _replacing(self, tag: str) -> RemotePath:
        path = copy(self)
        path.expected_tag = tag
        return path

    def if_absent(self) -> RemotePath:
        return self._replacing("") if self.back_end.library else self

    def if_unchanged(self) -> RemotePath:
        return self._replacing(tag_in(self._details() or {})) if self.back_end.library else self

    def create(
        self,
        *,
        fsync: bool | None = None,
        temporary: Location | None = None,
        renamable: bool = False,
    ) -> PendingFile:
        if self.url.start in _ATOMIC_UPLOADS and not renamable:
            return Upload(self, None)
        staging = temporary or self.parent / temporary_name(self.name)
        return Upload(self, cast(RemotePath, staging))

    def write(
        self, *parts: Bytes, fsync: bool | None = None, temporary: Location | None = None
    ) -> None:
        if self.url.start not in _ATOMIC_UPLOADS or sum(map(len, parts)) > BLOCK_SIZE:
            super().write(*parts, temporary=temporary)
            return
        data = b"".join(parts)
        pipe = partial(self.back_end.system.pipe_file, self.back_end.path_of(self.url), data)
        write_on_condition(self, lambda condition: pipe(**condition), len(data), crc32c(data))

    def remove(self) -> None:
        try:
            self.call("rm_file")
        except FileNotFoundError:
            pass
        except PermissionError:  # S3 refuses before it looks whether there is such a file
            if self.exists():
                raise

    def _wait_for_copy(self, target: Location) -> None:
        """Waits until the target has this file's size, since Azure only starts a copy."""
        size = self.size()
        for pause in _COPY_PAUSES:
            if target.size() == size:
                return
            time.sleep(pause)
        raise StorageError(f"{target}: its copy from {self} has not ended; run it again later")

    def put_at(self, target: Location) -> bool:
        """Moves this file, or copies it where a move is a copy anyway. Returns True for a copy."""
        from fsspec import AbstractFileSystem

        # A move by copying reads brackets in a name as a pattern.
        copies = getattr(self.back_end.system.mv, "__func__", None) is AbstractFileSystem.mv
        copies = copies or self.url.protocol in OBJECT_STORES
        self.call(
            "cp_file" if copies else "mv", self.back_end.path_of(cast(RemotePath, target).url)
        )
        if copies and not self.back_end.library:
            self._wait_for_copy(target)
        return copies

    def move(self, target: Location) -> None:
        if self.put_at(target):
            self.remove()

    def make_folder(self, fsync: bool = False) -> None:
        # Object stores have no folders, and their makedirs would create a mistyped bucket.
        if self.url.protocol not in OBJECT_STORES:
            self.call("makedirs", exist_ok=True)

    def remove_empty_folder(self) -> None:
        if self.url.protocol not in OBJECT_STORES:
            with suppress(OSError):
                self.call("rmdir")

    def sync(self) -> None:
        """A finished upload is as durable as the store makes it."""
