"""URLs, through fsspec."""

from __future__ import annotations

import errno
import io
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from typing import TYPE_CHECKING, Any, BinaryIO, cast

import numpy as np
from numpy.typing import NDArray

from .._messages import Message, located
from .._native import Strings, crc32c
from .._options import warn
from .location import FileVersion, Location, PendingFile, temporary_name

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer, WriteableBuffer

_BLOCK_SIZE = 8 << 20
_PARTS_PER_BLOCK_SIZE = 2000  # S3 takes 10,000 parts, so the parts of a huge file must grow
_BACK_ENDS = {"s3": "s3fs", "s3a": "s3fs", "gs": "gcsfs", "gcs": "gcsfs", "az": "adlfs"}
_S3 = ("s3", "s3a")
_ATOMIC_UPLOADS = (*_S3, "gs", "gcs")
_VERSION_FIELDS = ("ETag", "etag", "generation", "mtime", "LastModified", "created")

Stamp = tuple[int, int]


@contextmanager
def _naming(url: str) -> Iterator[None]:
    """Back ends raise their own exceptions; users get an OSError with the URL."""
    try:
        yield
    except FileNotFoundError as error:
        detail = "" if str(error) in url else f" ({error})"
        raise FileNotFoundError(errno.ENOENT, f"No such file or bucket{detail}", url) from error
    except (ImportError, MemoryError):
        raise
    except Exception as error:
        kind = PermissionError if isinstance(error, PermissionError) else OSError
        problem = Message(
            "storage_failed",
            "{cause}; check the connection, the credentials and storage_options, then run it again",
            cause=str(error) or type(error).__name__,
        )
        raise kind(located(url, problem)) from error


def _stamp(details: dict[str, Any]) -> Stamp:
    field = next((field for field in _VERSION_FIELDS if details.get(field)), "")
    version = details.get(field, "")
    if field == "created" and isinstance(version, datetime):
        version = version.timestamp()  # memory:// gives a number in a listing, and else a datetime
    return int(details.get("size") or 0), crc32c(str(version).encode())


def _is_nameless_folder(details: dict[str, Any]) -> bool:
    """S3 lists a/b//c as a prefix of a/b/. A marker object for a/b/ itself has an ETag."""
    return details.get("StorageClass") == "DIRECTORY" and "ETag" not in details


class RemotePath(Location):
    def __init__(self, url: str, options: dict[str, Any]) -> None:
        self.shown = self.absolute = url
        self._options = options
        self._protocol = url.partition("://")[0]

    def _resolve(self) -> tuple[Any, str]:
        """fsspec caches file systems by process, so this is safe after a fork."""
        try:
            from fsspec.core import url_to_fs

            # Other processes write here too, so a cached listing would be wrong.
            system, path = url_to_fs(
                self.absolute, **{"use_listings_cache": False, **self._options}
            )
        except ImportError as error:
            package = _BACK_ENDS.get(self._protocol, "fsspec")
            raise ImportError(
                f"{self._protocol}:// URLs need a back end: pip install {package} ({error})"
            ) from error
        return system, path

    def _call(self, method: str, *arguments: Any, **keywords: Any) -> Any:
        system, path = self._resolve()
        with _naming(self.shown):
            return getattr(system, method)(path, *arguments, **keywords)

    @property
    def parent(self) -> RemotePath:
        protocol, _, path = self.absolute.partition("://")
        return RemotePath(f"{protocol}://{path.rstrip('/').rpartition('/')[0]}", self._options)

    def __truediv__(self, name: str) -> RemotePath:
        separator = "" if self.absolute.endswith("/") else "/"
        return RemotePath(self.absolute + separator + name, self._options)

    def _details(self) -> dict[str, Any] | None:
        try:
            return cast("dict[str, Any]", self._call("info"))
        except FileNotFoundError:
            return None

    def exists(self) -> bool:
        return self._details() is not None

    def is_folder(self) -> bool:
        return (self._details() or {}).get("type") == "directory"

    def size(self) -> int:
        return int(self._call("size"))

    def stamp(self) -> Stamp:
        details = self._details()
        return (-1, -1) if details is None else _stamp(details)

    def identity(self) -> object:
        return self.absolute.rstrip("/")

    def entries(self) -> dict[bytes, Stamp | None]:
        """The folder's files with their stamps, and its folders with None, sorted."""
        own = self._resolve()[1].strip("/")
        found = {}
        for details in self._call("ls", detail=True):
            if details["name"].strip("/") != own:
                name = os.fsencode(details["name"].rstrip("/").rpartition("/")[2])
                found[name] = None if details["type"] == "directory" else _stamp(details)
            elif _is_nameless_folder(details):
                template = (
                    "the keys that start with {prefix!r} are left out, since no path can name a "
                    "folder without a name; copy them to keys without '//'"
                )
                warn(Message("double_slash", template, prefix=self.shown.rstrip("/") + "//"))
        return dict(sorted(found.items()))

    def list(self, hidden: bool = False) -> tuple[Strings, Strings]:
        return self.detailed_list(hidden)[:2]

    def detailed_list(self, hidden: bool) -> tuple[Strings, Strings, NDArray[np.int64]]:
        """With each file's stamp."""
        entries = self.entries()
        names = [name for name in entries if hidden or not name.startswith(b".")]
        files = [name for name in names if entries[name] is not None]
        folders = [name for name in names if entries[name] is None]
        stamps = np.array([entries[name] for name in files], np.int64).reshape(-1, 2)
        return Strings.of(files), Strings.of(folders), stamps

    def version(self) -> FileVersion:
        return FileVersion(*_stamp(self._call("info")))

    def versions(self) -> dict[str, FileVersion]:
        try:
            entries = self.entries()
        except FileNotFoundError:
            return {}
        return {os.fsdecode(name): FileVersion(*stamp) for name, stamp in entries.items() if stamp}

    def open(self) -> BinaryIO:
        return cast(BinaryIO, _Download(self._call("open", "rb", block_size=_BLOCK_SIZE), self))

    def read(self) -> bytes | None:
        try:
            return cast(bytes, self._call("cat_file"))
        except FileNotFoundError:
            return None

    def head(self, size: int) -> bytes:
        size = min(size, self.version().size)  # an empty file refuses a range
        return cast(bytes, self._call("cat_file", start=0, end=size)) if size else b""

    def read_many(self, names: Sequence[str]) -> Sequence[bytes | None]:
        """Downloads files of this folder at once. A missing one gives None."""
        system, folder = self._resolve()
        paths = [f"{folder.rstrip('/')}/{name}" for name in names]
        # Without a range, s3fs asks for each file's size first. An empty file refuses a range.
        start = 0 if self._protocol in _S3 else None
        with _naming(self.shown):
            results = system.cat_ranges(paths, start, None, on_error="return")
        for position, result in enumerate(results):
            if isinstance(result, OSError) and result.errno == errno.EINVAL:
                results[position] = (self / names[position]).read()
        for name, result in zip(names, results, strict=True):
            if isinstance(result, Exception) and not isinstance(result, FileNotFoundError):
                with _naming(str(self / name)):
                    raise result
        return [None if isinstance(result, Exception) else result for result in results]

    def create(
        self, *, fsync: bool = False, temporary: Location | None = None, renamable: bool = False
    ) -> PendingFile:
        if self._protocol in _ATOMIC_UPLOADS and not renamable:
            return _Upload(self, None)
        staging = temporary or self.parent / temporary_name(self.name)
        return _Upload(self, cast(RemotePath, staging))

    def write(self, data: bytes, *, fsync: bool = False, temporary: Location | None = None) -> None:
        if self._protocol in _ATOMIC_UPLOADS:
            self._call("pipe_file", data)
        else:
            super().write(data, temporary=temporary)

    def remove(self) -> None:
        with suppress(FileNotFoundError):
            self._call("rm_file")

    def move(self, target: Location) -> None:
        path = cast(RemotePath, target)._resolve()[1]
        if self._protocol in _ATOMIC_UPLOADS:
            # Their mv is a copy too, but reads brackets in a name as a pattern.
            self._call("cp_file", path)
            self.remove()
        else:
            self._call("mv", path)

    def make_folder(self, fsync: bool = False) -> None:
        # Object stores have no folders, and their makedirs would create a mistyped bucket.
        if self._protocol not in _ATOMIC_UPLOADS:
            self._call("makedirs", exist_ok=True)

    def remove_empty_folder(self) -> None:
        if self._protocol not in _ATOMIC_UPLOADS:
            with suppress(OSError):
                self._call("rmdir")

    def sync(self) -> None:
        """A finished upload is as durable as the store makes it."""


class RangeReader:
    """Reads parts of one version of a file. Threads and forked processes may share it.

    `check` is shown the file's version whenever that may have changed, and raises if it has.
    """

    def __init__(self, file: RemotePath, check: Callable[[FileVersion], None]) -> None:
        self._file, self._check = file, check
        self._idle: dict[int, list[Any]] = {}  # open files, by the process that opened them

    def __call__(self, start: int, end: int) -> bytes:
        file = self._file
        if file._protocol in _S3:
            return self._read_if_unchanged(start, end)
        data = file._call("cat_file", start=start, end=end)
        self._check(file.version())
        return cast(bytes, data)

    def _read_if_unchanged(self, start: int, end: int) -> bytes:
        """An open file of s3fs sends its ETag with each request, which spares a second one."""
        idle = self._idle.setdefault(os.getpid(), [])
        try:
            opened = idle.pop()
        except IndexError:
            opened = self._file._call("open", "rb", cache_type="none")
            self._check(FileVersion(*_stamp(opened.details)))
        try:
            with _naming(self._file.shown):
                opened.seek(start)
                data = opened.read(end - start)
        except OSError:
            self._check(self._file.version())
            raise
        idle.append(opened)
        return cast(bytes, data)


class _Download(io.RawIOBase):
    def __init__(self, file: Any, source: RemotePath) -> None:
        self._file, self._url = file, source.shown

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return bool(self._file.seekable())

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return int(self._file.seek(offset, whence))

    def readinto(self, buffer: WriteableBuffer) -> int:
        if self.closed:
            raise ValueError("I/O operation on closed file")
        with _naming(self._url):
            return int(self._file.readinto(buffer))

    def close(self) -> None:
        super().close()
        self._file.close()


class _Upload(PendingFile):
    """A multipart upload that is completed to publish it, or else a file that is moved."""

    def __init__(self, target: RemotePath, staging: RemotePath | None) -> None:
        self._target, self._staging, self._written = target, staging, 0
        self._file = (staging or target)._call(
            "open", "wb", block_size=_BLOCK_SIZE, autocommit=staging is not None
        )

    def write(self, data: ReadableBuffer) -> None:
        view = memoryview(data)
        with _naming(self._target.shown):
            for start in range(0, len(view), _BLOCK_SIZE):
                self._file.write(view[start : start + _BLOCK_SIZE])
        self._written += len(view)
        if self._written > _PARTS_PER_BLOCK_SIZE * getattr(self._file, "blocksize", self._written):
            self._file.blocksize *= 4

    def finish(self) -> None:
        with _naming(self._target.shown):
            self._file.close()

    def publish(self, target: Location | None = None) -> None:
        destination = cast(RemotePath, target or self._target)
        if self._staging is None:
            with _naming(destination.shown):
                self._file.commit()
        else:
            self._staging.move(destination)

    def discard(self) -> None:
        with suppress(Exception):
            if self._staging is None:
                # Closing, which the garbage collector would do, uploads what is buffered.
                self._file.closed = True
                self._file.discard()
            else:
                self._file.close()
        if self._staging is not None:
            with suppress(OSError):
                self._staging.remove()
