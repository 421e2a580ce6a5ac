"""The two ways to read a remote file: by requests whose replies are checked, or through fsspec."""

from __future__ import annotations

from abc import ABC, abstractmethod
from functools import partial
from typing import TYPE_CHECKING, Any

from .._url import Url
from .base import FileVersion
from .failures import BadReply, FileChanged
from .ranges import Ranges, Request

if TYPE_CHECKING:
    from concurrent.futures import Future

    from .._threads import Pool
    from .back_end import BackEnd

Fetched = tuple[bytes, FileVersion]


class RemoteReader(ABC):
    """Reads one remote file. Failures come as the back end raised them."""

    version: FileVersion | None  # the one that was given, or else that of the first read

    @abstractmethod
    def read(self, start: int, stop: int) -> bytes:
        """Returns fewer bytes only at the file's end. Raises FileChanged for another version."""

    @abstractmethod
    def read_whole(self, largest: int) -> Fetched:
        """Returns the file as it is now. It may stop once the file is larger than `largest`."""

    @abstractmethod
    def fetch(self, largest: int, pool: Pool) -> Future[Fetched]:
        """Starts `read_whole` in the background, on `pool` if the back end has no event loop."""

    @abstractmethod
    def close(self) -> None: ...


class RequestReader(RemoteReader):
    """Reads from S3, Cloud Storage or the web, where each reply states the file's version."""

    def __init__(self, back_end: BackEnd, request: Request, version: FileVersion | None) -> None:
        self._back_end, self._request, self.version = back_end, request, version
        self._ranges = Ranges(request, version)

    def read(self, start: int, stop: int) -> bytes:
        data = self._back_end.run(self._ranges.read(start, stop))
        self.version = self._ranges.version
        return data

    async def _whole(self, largest: int) -> Fetched:
        ranges = Ranges(self._request)
        data = await ranges.read_once(0, largest + 1, whole=True)
        assert ranges.version is not None
        return data, ranges.version

    def read_whole(self, largest: int) -> Fetched:
        return self._back_end.run(self._whole(largest))

    def fetch(self, largest: int, pool: Pool) -> Future[Fetched]:
        return self._back_end.downloads.submit(partial(self._whole, largest))

    def close(self) -> None:
        if self._ranges.is_open:
            self._back_end.system.loop.call_soon_threadsafe(self._ranges.close)


class FsspecReader(RemoteReader):
    """Reads from any other back end. fsspec hides the replies, so versions cost a request."""

    def __init__(self, back_end: BackEnd, url: Url, version: FileVersion | None) -> None:
        self._back_end, self._path, self.version = back_end, back_end.path_of(url), version
        self._file: Any = None

    def read(self, start: int, stop: int) -> bytes:
        back_end = self._back_end
        if self._file is None:
            with back_end.lock:  # A cache downloads the file here.
                self._file = back_end.system.open(self._path, "rb", cache_type="none")
        with back_end.reading():
            self._file.seek(start)
            data = bytes(self._file.read(stop - start))
        now = back_end.version_at(self._path)
        self.version = self.version or now
        if not self.version.is_still(now):
            raise FileChanged
        is_short = start + len(data) < (stop if now.size < 0 else min(stop, now.size))
        if is_short or len(data) > stop - start:
            raise BadReply(f"it gave {len(data):,} bytes for a range of {stop - start:,}")
        return data

    def read_whole(self, largest: int) -> Fetched:
        """A version from a listing is trusted, so that a small file costs one request."""
        version = self.version or self._back_end.version_at(self._path)
        with self._back_end.reading():
            data = bytes(self._back_end.system.cat_file(self._path))
        if version.size not in (-1, len(data)):
            raise BadReply(f"it gave {len(data):,} of {version.size:,} bytes, or has changed")
        return data, version

    def fetch(self, largest: int, pool: Pool) -> Future[Fetched]:
        return pool.submit(partial(self.read_whole, largest))

    def close(self) -> None:
        if self._file is not None:
            self._file.close()
