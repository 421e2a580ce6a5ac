"""URLs, through fsspec."""

from __future__ import annotations

import errno
import time
from collections.abc import Callable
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
from .base import FileVersion, Location, PendingFile, temporary_name
from .failures import BadReply, FileChanged, naming, status_of
from .files import Files
from .ranges import Ranges, whole_file
from .transfers import BLOCK_SIZE, Copy, Download, Upload
from .transfers import RangeReader as RangeReader
from .url_files import UrlAccess, linked_files

if TYPE_CHECKING:
    from concurrent.futures import Future

Fetched = tuple[bytes, FileVersion]

_ATOMIC_UPLOADS = ("s3://", "s3a://", "gs://", "gcs://")
_REQUESTS_AT_ONCE = 16
_COPY_PAUSES = (0.1, 0.2, 0.5, 1, 2, 5, *[10] * 360)  # seconds


def _is_nameless_folder(details: dict[str, Any]) -> bool:
    """A bucket lists a/b//c as a prefix of a/b/. A marker object for a/b/ itself has a version."""
    kind = details.get("StorageClass") or details.get("storageClass")
    return kind == "DIRECTORY" and not tag_in(details)


class RemotePath(Location):
    """Only `address` holds the URL's password or signature."""

    _is_pinned = False
    _copy: Copy | None = None
    _pin: FileVersion | None = None
    _replaces: str | None = None  # the tag that a write must find there; empty for no file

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
        return type(self)(url, self.back_end)

    @property
    def parent(self) -> RemotePath:
        return self.at(self.url.parent)

    def __truediv__(self, name: str) -> RemotePath:
        return self.at(self.url / name)

    def pinned(self, version: FileVersion | None = None) -> RemotePath:
        """For a source that may be opened several times. It stays this version, or the first that
        is seen, and reading any other is an error."""
        path = copy(self)
        path._is_pinned, path._pin = True, version
        return path

    def call(self, method: str, *arguments: Any, **keywords: Any) -> Any:
        """A method of fsspec's, with this path first."""
        system, path = self.back_end.system, self.back_end.path_of(self.url)
        with naming(self.shown):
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
        """An object may have the name of a prefix, as the empty ones do that stand for folders."""
        details = self._details() or {}
        is_marker = details.get("size") == 0 or self.url.path.endswith("/")
        if details.get("type") == "file" and is_marker and self.url.protocol in OBJECT_STORES:
            with suppress(FileNotFoundError, PermissionError):
                return any(self._entries())
        return details.get("type") == "directory"

    def current_version(self) -> FileVersion:
        return version_in(self.call("info"))

    def version(self) -> FileVersion:
        version = self._pin or self.current_version()
        self._pin = version if self._is_pinned else None
        return version

    def size(self) -> int:
        return max(self.version().size, 0)

    def identity(self) -> object:
        return self.absolute.rstrip("/")

    def _entries(self) -> tuple[dict[str, FileVersion], set[str]]:
        """The folder's files and its folders."""
        own, files, folders = self.back_end.path_of(self.url).strip("/"), {}, set()
        for details in self.call("ls", detail=True):
            name = details["name"].rstrip("/").rpartition("/")[2]
            if details["name"].strip("/") == own:
                folders |= {""} if _is_nameless_folder(details) else set()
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

    def _read_and_check(self, file: Any, version: FileVersion, start: int, stop: int) -> bytes:
        """fsspec hides the reply, so a second request checks that the file has not changed."""
        with self.back_end.reading():
            file.seek(start)
            data = bytes(file.read(stop - start))
        system = self.back_end.system
        system.dircache.clear()
        if not version.is_still(version_in(system.info(self.back_end.path_of(self.url)))):
            raise FileChanged
        if len(data) != stop - start:
            raise BadReply(f"it gave {len(data):,} bytes for a range of {stop - start:,}")
        return data

    def open(self) -> BinaryIO:
        """In ranges if it can be, since a server may drop a stream that is read slowly."""
        back_end, version = self.back_end, self.version()
        if (request := back_end.request_for(self.url)) is None:
            with back_end.lock:  # a cache downloads the file here
                file = self.call("open", "rb", cache_type="none")
            read, close = partial(self._read_and_check, file, version), file.close
        else:
            ranges = Ranges(request, version)
            close = partial(back_end.system.loop.call_soon_threadsafe, ranges.close)

            def read(start: int, stop: int) -> bytes:  # type: ignore[misc]
                return back_end.run(ranges.read(start, stop))

        return cast(BinaryIO, Download(self.shown, version, read, close))

    def open_sparingly(self) -> BinaryIO:
        file = self.open()
        cast(Download, file).ahead_until = 0
        return file

    def open_repeatedly(self) -> BinaryIO:
        if self._copy is None:
            with self.open() as file:
                self._copy = Copy(cast(Download, file))
        return cast(BinaryIO, self._copy.open())

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_copy"}

    def head(self, size: int) -> bytes:
        with self.open_sparingly() as file:
            return file.read(size)

    def _fetch_through_fsspec(self) -> Fetched:
        system, path = self.back_end.system, self.back_end.path_of(self.url)
        version = self._pin or version_in(system.info(path))
        with self.back_end.reading():
            data = bytes(system.cat_file(path))
        if version.size not in (-1, len(data)):
            raise BadReply(f"it gave {len(data):,} of {version.size:,} bytes, or has changed")
        return data, version

    def fetch(self, largest: int, pool: Pool) -> Future[Fetched]:
        """Starts to download the file, and may stop once it is larger than `largest`.

        A failure comes as the back end raised it. `pool` is for one that has no event loop.
        """
        if (request := self.back_end.request_for(self.url)) is None:
            return pool.submit(self._fetch_through_fsspec)
        return self.back_end.start(self.back_end.when_free(request, largest))

    def download(self, largest: int = 2**62) -> bytes:
        """It may stop once the file is larger than `largest`."""
        request = self.back_end.request_for(self.url)
        with naming(self.shown):
            if request is None:
                return self._fetch_through_fsspec()[0]
            return self.back_end.run(whole_file(request, largest))[0]

    def read(self) -> bytes | None:
        try:
            return self.download()
        except FileNotFoundError:
            return None

    def _replacing(self, tag: str) -> RemotePath:
        path = copy(self)
        path._replaces = tag
        return path

    def if_absent(self) -> RemotePath:
        return self._replacing("") if self.back_end.library else self

    def if_unchanged(self) -> RemotePath:
        return self._replacing(tag_in(self._details() or {})) if self.back_end.library else self

    @property
    def condition(self) -> dict[str, Any]:
        """Of a write, as the library takes it."""
        tag = self._replaces
        if tag is None or not self.back_end.takes_conditions:
            return {}
        if self.back_end.library == "s3fs":
            return {"IfMatch": tag} if tag else {"IfNoneMatch": "*"}
        return {"if_generation_match": tag} if tag else {"mode": "create"}

    def store(self, write: Callable[[dict[str, Any]], object], size: int, crc: int) -> bool:
        """Writes under the condition. False if that fails, but the same bytes are there: another
        run of the job has stored them, or an earlier attempt whose reply was lost."""
        condition = self.condition
        with naming(self.shown):
            try:
                write(condition)
                return True
            except Exception as error:
                is_taken = any(
                    isinstance(each, FileExistsError) for each in (error, error.__cause__)
                )
                status = 412 if is_taken else status_of(error)
                if not condition or status not in (409, 412, 501):
                    raise
        if status == 501:
            self.back_end.takes_conditions = False
            return self.store(write, size, crc)
        with suppress(FileNotFoundError), self.open() as file:
            if cast(Download, file).version.size == size:
                stored = 0
                while block := file.read(min(size, BLOCK_SIZE)):
                    stored = crc32c(block, stored)
                if stored == crc:
                    return False
        raise FileExistsError(errno.EEXIST, "Another job has written it meanwhile", self.shown)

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
        self, data: bytes, *, fsync: bool | None = None, temporary: Location | None = None
    ) -> None:
        if self.url.start not in _ATOMIC_UPLOADS or len(data) > BLOCK_SIZE:
            return super().write(data, temporary=temporary)
        pipe = partial(self.back_end.system.pipe_file, self.back_end.path_of(self.url), data)
        self.store(lambda condition: pipe(**condition), len(data), crc32c(data))
        return None

    def remove(self) -> None:
        try:
            self.call("rm_file")
        except FileNotFoundError:
            pass
        except PermissionError:  # S3 refuses before it looks whether there is such a file
            if self.exists():
                raise

    def _wait_for_copy(self, target: Location) -> None:
        """Azure only starts a copy, and its target is empty until that has ended."""
        size = self.size()
        for pause in _COPY_PAUSES:
            if target.size() == size:
                return
            time.sleep(pause)
        raise StorageError(f"{target}: its copy from {self} has not ended; run it again later")

    def put_at(self, target: Location) -> bool:
        """Moves this file, or copies it where a move is a copy anyway. True if it was copied."""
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
