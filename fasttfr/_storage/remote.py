"""URLs, through fsspec."""

from __future__ import annotations

import errno
import os
import re
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from datetime import datetime
from typing import Any, BinaryIO, cast

import numpy as np

from .._errors import DatasetError, StorageError
from .._messages import without_secrets
from .._native import Strings, crc32c
from .._system import fsdecode, fsencode
from .._threads import map_all
from .failures import naming
from .files import DOWNLOADS_AT_ONCE, Files, Stamps
from .location import FileVersion, Location, PendingFile, temporary_name
from .transfers import Download, Upload, no_ranges
from .url import Url
from .url_files import UrlAccess

_BACK_ENDS = {"s3": "s3fs", "s3a": "s3fs", "gs": "gcsfs", "gcs": "gcsfs", "az": "adlfs"}
_BACK_ENDS |= dict.fromkeys(["http", "https"], "fsspec aiohttp requests")
_S3_STARTS = ("s3://", "s3a://")
_ATOMIC_UPLOADS = ("s3", "s3a", "gs", "gcs")
_OBJECT_STORES = (*_ATOMIC_UPLOADS, "az", "abfs", "abfss", "oss")
_GCS_SWITCH = "GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT"
_QUERY = re.compile(r"(^|https?://[^?]*)\?.*", re.DOTALL)
_VERSION_FIELDS = ("ETag", "etag", "generation", "mtime", "LastModified", "created")

Stamp = tuple[int, int]


def _stamp(details: dict[str, Any]) -> Stamp:
    field = next((field for field in _VERSION_FIELDS if details.get(field)), "")
    version = details.get(field, "")
    if field == "created" and isinstance(version, datetime):
        version = version.timestamp()  # memory:// gives a number in a listing, and else a datetime
    return int(details.get("size") or 0), crc32c(str(version).encode())


def _is_nameless_folder(details: dict[str, Any]) -> bool:
    """S3 lists a/b//c as a prefix of a/b/. A marker object for a/b/ itself has an ETag."""
    return details.get("StorageClass") == "DIRECTORY" and "ETag" not in details


def _file_system(url: Url, options: dict[str, Any]) -> tuple[Any, str]:
    """fsspec caches file systems by process, so this is safe after a fork."""
    from fsspec import get_filesystem_class
    from fsspec.core import url_to_fs

    # Other processes write here too, so a cached listing would be wrong.
    options = {"use_listings_cache": False, **options}
    # gcsfs's default class looks the bucket up over gRPC, which does not survive a fork.
    if (
        url.start in ("gs://", "gcs://")
        and _GCS_SWITCH not in os.environ
        and get_filesystem_class(url.protocol).__module__.startswith("gcsfs.")
    ):
        from gcsfs.core import GCSFileSystem

        system = GCSFileSystem(**GCSFileSystem._get_kwargs_from_urls(str(url)) | options)
        return system, system._strip_protocol(str(url))
    return cast("tuple[Any, str]", url_to_fs(str(url), **options))


class RemotePath(Location):
    """Only `address` holds the URL's password or signature."""

    def __init__(self, url: Url, options: dict[str, Any]) -> None:
        self.url, self._options = url, options
        rest = _QUERY.sub(r"\1", url.rest)
        self.shown = self.absolute = without_secrets(url.start + url.path + rest)
        self._is_atomic = url.start.removesuffix("://") in _ATOMIC_UPLOADS

    @property
    def address(self) -> str:
        return str(self.url)

    key = address

    @property
    def name(self) -> str:
        return without_secrets(self.url.start + self.url.path).rstrip("/").rpartition("/")[2]

    def _resolve(self) -> tuple[Any, str]:
        try:
            # An archive is opened here, so this too can fail in storage.
            with naming(self.shown) if self.url.rest.startswith("::") else nullcontext():
                return _file_system(self.url, self._options)
        except ImportError as error:
            package = _BACK_ENDS.get(self.url.protocol, "fsspec")
            raise ImportError(
                f"{self.url.protocol}:// URLs need a back end: pip install {package} ({error})"
            ) from error

    def call(self, method: str, *arguments: Any, **keywords: Any) -> Any:
        """A method of fsspec's, with this path first."""
        system, path = self._resolve()
        with naming(self.shown):
            return getattr(system, method)(path, *arguments, **keywords)

    @property
    def parent(self) -> RemotePath:
        return RemotePath(self.url.parent, self._options)

    def __truediv__(self, name: str) -> RemotePath:
        return RemotePath(self.url / name, self._options)

    def _details(self) -> dict[str, Any] | None:
        try:
            return cast("dict[str, Any]", self.call("info"))
        except FileNotFoundError:
            return None

    def exists(self) -> bool:
        return self._details() is not None

    def is_folder(self) -> bool:
        return (self._details() or {}).get("type") == "directory"

    def size(self) -> int:
        return int(self.call("size") or 0)

    def stamp(self) -> Stamp:
        details = self._details()
        return (-1, -1) if details is None else _stamp(details)

    def identity(self) -> object:
        return self.absolute.rstrip("/")

    def _entries(self) -> dict[bytes, Stamp | None]:
        """The folder's files with their stamps, and its folders with None, sorted."""
        own = self._resolve()[1].strip("/")
        found = {}
        for details in self.call("ls", detail=True):
            if details["name"].strip("/") != own:
                name = fsencode(details["name"].rstrip("/").rpartition("/")[2])
                found[name] = None if details["type"] == "directory" else _stamp(details)
            elif _is_nameless_folder(details):
                found[b""] = None
        return dict(sorted(found.items()))

    def list(self, hidden: bool = False) -> tuple[Strings, Strings]:
        files, folders = self.listing(hidden)
        return files.names, folders

    def listing(self, hidden: bool) -> tuple[Files, Strings]:
        entries = self._entries()
        if b"" in entries:
            raise DatasetError(
                f"there are keys that start with {self.shown.rstrip('/') + '//'!r}, which no "
                "folder or glob can reach; move them to keys without '//', or remove them"
            )
        names = [name for name in entries if hidden or not name.startswith(b".")]
        files = [name for name in names if entries[name] is not None]
        folders = [name for name in names if entries[name] is None]
        stamps = np.array([entries[name] for name in files], np.int64).reshape(-1, 2)
        return Files(self, Strings.of(files), UrlAccess(), stamps), Strings.of(folders)

    def files(self, names: Strings) -> Files:
        return Files(self, names, UrlAccess(), stamps_of([self / fsdecode(name) for name in names]))

    def alone(self) -> Files:
        from .listed import linked_files

        return linked_files([self], self._options)

    def version(self) -> FileVersion:
        return FileVersion(*_stamp(self.call("info")))

    def versions(self) -> dict[str, FileVersion]:
        try:
            entries = self._entries()
        except FileNotFoundError:
            return {}
        return {fsdecode(name): FileVersion(*stamp) for name, stamp in entries.items() if stamp}

    def open(self) -> BinaryIO:
        system, path = self._resolve()
        with naming(self.shown):
            file = system.open(path, "rb", cache_type="none")
        size = getattr(file, "size", None)
        size = size if isinstance(size, int) else self.size()
        return cast(BinaryIO, Download(system, file, self.shown, size))

    def open_sparingly(self) -> BinaryIO:
        file = self.open()
        cast(Download, file).ahead_until = 0
        return file

    def read(self) -> bytes | None:
        try:
            return cast(bytes, self.call("cat_file"))
        except FileNotFoundError:
            return None

    def head(self, size: int) -> bytes:
        size = min(size, self.version().size)  # an empty file refuses a range
        return cast(bytes, self.call("cat_file", start=0, end=size)) if size else b""

    def read_many(self, names: Sequence[str]) -> Sequence[bytes | None]:
        """Downloads files of this folder at once. A missing one gives None."""
        system, folder = self._resolve()
        paths = [f"{folder.rstrip('/')}/{name}" if folder else name for name in names]
        # Without a range, s3fs asks for each file's size first. An empty file refuses a range.
        start = 0 if self.url.start in _S3_STARTS else None
        with naming(self.shown):
            results = system.cat_ranges(paths, start, None, on_error="return")
        for position, result in enumerate(results):
            if isinstance(result, OSError) and result.errno == errno.EINVAL:
                results[position] = (self / names[position]).read()
        for name, result in zip(names, results, strict=True):
            if isinstance(result, Exception) and not isinstance(result, FileNotFoundError):
                with naming(str(self / name)):
                    raise result
        return [None if isinstance(result, Exception) else result for result in results]

    def create(
        self,
        *,
        fsync: bool | None = None,
        temporary: Location | None = None,
        renamable: bool = False,
    ) -> PendingFile:
        if self._is_atomic and not renamable:
            return Upload(self, None)
        staging = temporary or self.parent / temporary_name(self.name)
        return Upload(self, cast(RemotePath, staging))

    def write(
        self, data: bytes, *, fsync: bool | None = None, temporary: Location | None = None
    ) -> None:
        if self._is_atomic:
            self.call("pipe_file", data)
        else:
            super().write(data, temporary=temporary)

    def remove(self) -> None:
        try:
            self.call("rm_file")
        except FileNotFoundError:
            pass
        except PermissionError:  # S3 refuses before it looks whether there is such a file
            if self.exists():
                raise

    def put_at(self, target: Location) -> bool:
        """Moves this file, or copies it where a move is a copy anyway. True if it was copied."""
        from fsspec import AbstractFileSystem

        system, path = cast(RemotePath, target)._resolve()
        # A move by copying reads brackets in a name as a pattern.
        copies = getattr(system.mv, "__func__", None) is AbstractFileSystem.mv
        copies = copies or self.url.protocol in _ATOMIC_UPLOADS
        self.call("cp_file" if copies else "mv", path)
        return copies

    def move(self, target: Location) -> None:
        if self.put_at(target):
            self.remove()

    def make_folder(self, fsync: bool = False) -> None:
        # Object stores have no folders, and their makedirs would create a mistyped bucket.
        if self.url.protocol not in _OBJECT_STORES:
            self.call("makedirs", exist_ok=True)

    def remove_empty_folder(self) -> None:
        if self.url.protocol not in _OBJECT_STORES:
            with suppress(OSError):
                self.call("rmdir")

    def sync(self) -> None:
        """A finished upload is as durable as the store makes it."""


def stamps_of(files: Sequence[RemotePath]) -> Stamps:
    return np.array(map_all(lambda file: file.stamp(), files, DOWNLOADS_AT_ONCE), np.int64)


class RangeReader:
    """Reads parts of one version of a file. Threads and forked processes may share it.

    `check` is shown the file's version whenever that may have changed, and raises if it has.
    """

    def __init__(self, file: RemotePath, check: Callable[[FileVersion], None]) -> None:
        self._file, self._check = file, check
        self._idle: dict[int, list[Any]] = {}  # open files, by the process that opened them

    def __call__(self, start: int, end: int) -> bytes:
        file = self._file
        if file.url.start in _S3_STARTS:
            return self._read_if_unchanged(start, end)
        if not file.can_seek():
            raise StorageError(no_ranges(file.shown))
        data = file.call("cat_file", start=start, end=end)
        self._check(file.version())
        return cast(bytes, data)

    def _read_if_unchanged(self, start: int, end: int) -> bytes:
        """An open file of s3fs sends its ETag with each request, which spares a second one."""
        idle = self._idle.setdefault(os.getpid(), [])
        try:
            opened = idle.pop()
        except IndexError:
            opened = self._file.call("open", "rb", cache_type="none")
            self._check(FileVersion(*_stamp(opened.details)))
        try:
            with naming(self._file.shown):
                opened.seek(start)
                data = opened.read(end - start)
        except OSError:
            self._check(self._file.version())
            raise
        idle.append(opened)
        return cast(bytes, data)
