"""Reads Files that are objects in a store, or anything else that fsspec reads."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, cast

import numpy as np
from numpy.typing import NDArray

from .._errors import Error
from .._native import Strings, content_hash
from .._skips import MISSING, Skip
from .._system import fsdecode, fsencode, result_of
from .._threads import Pool, map_all
from .base import FileVersion
from .failures import cause_of, explaining_errors, status_of
from .files import (
    CONNECTIONS,
    DOWNLOADS_AT_ONCE,
    Access,
    Files,
    PythonFiles,
    Stamps,
    common_folder,
    too_large,
)

if TYPE_CHECKING:
    from concurrent.futures import Future

    from .readers import Fetched
    from .remote import RemotePath

_SAMPLE_BYTES = 128
_MOST_AHEAD, _BYTES_AHEAD = 512, 16 << 20  # so that the others go on while one file is slow
_THREADS = 8  # for back ends without an event loop, which may need a connection for each


def linked_files(links: Sequence[RemotePath]) -> Files:
    """Returns a list of URLs as Files, named below the folder that they share.

    Names leave out queries, and so get a number where only those differ, as in image#2.
    """
    first = links[0].url
    common = common_folder([link.url.path for link in links])
    root = first._replace(path=common.rstrip("/"))
    names, seen = [], dict[str, dict[str, int]]()
    for link in links:
        name = link.url._replace(path=link.url.path[len(common) :]).plain_path
        addresses = seen.setdefault(name, {})
        number = addresses.setdefault(link.address, len(addresses) + 1)
        names.append(fsencode(name + (f"#{number}" if number > 1 else "")))
    # One link's login and signature are not for the other hosts of a list.
    if first.is_web:
        root = root._replace(login="", rest="")
    pinned = [link.pinned() for link in links]
    return Files(links[0].at(root), Strings.of(names), UrlAccess(), links=pinned)


def _file(files: Files, index: int) -> RemotePath:
    return cast("RemotePath", files.location(index))


class UrlAccess(Access):
    """A stamp is an object's size and a digest of its ETag.

    A listing gives the versions. A link is asked for its own only if it is needed before the file
    is read, so that a picture costs one request.
    """

    def location(self, files: Files, index: int) -> RemotePath:
        size, mark, _, is_marked = cast(Stamps, files.details)[index].tolist()
        file = cast("RemotePath", files.root) / fsdecode(files.names[index])
        return file.pinned(FileVersion(size, mark, 0, bool(is_marked)))

    def argument(self, files: Files, index: int) -> str:
        return files.location(index).address

    def contents(self, files: Files, index: int, largest: int) -> bytes | Skip:
        data = _file(files, index).download()
        return data if len(data) <= largest else too_large(len(data), largest)

    def stamps(self, files: Files) -> Stamps:
        def stamp(link: RemotePath) -> tuple[int, int]:
            # Whether a link to the web is dead is decided when it is read.
            with suppress(OSError if link.back_end.is_web else FileNotFoundError):
                return link.size(), link.version().mark
            return -1, -1

        if files.details is not None:
            return files.details[:, :2].clip(0)
        links = cast("Sequence[RemotePath]", files.links)
        return np.array(map_all(stamp, links, CONNECTIONS), np.int64).reshape(-1, 2)

    def sample_hashes(self, files: Files) -> NDArray[np.uint64]:
        def sample(index: int) -> int:
            file = _file(files, index)
            # A failure is reported when the whole file is read.
            with suppress(OSError, Error), file.open_sparingly() as download:
                download.seek(file.size() // 2)
                return content_hash(download.read(_SAMPLE_BYTES))
            return 0

        return np.array(map_all(sample, range(len(files)), CONNECTIONS), np.uint64)

    def open(self, files: Files) -> PythonFiles:
        return _Downloader(files)


class _Downloader(PythonFiles):
    """Downloads ahead of the readers, who take each file once and in about the files' order."""

    remote = True

    def __init__(self, files: Files) -> None:
        self._files, self._pool, self._lock = files, Pool(_THREADS), threading.Lock()
        self.stamps = np.full((len(files), 2), -1) if files.links else files.stamps()
        # Each download that nobody has taken yet, with the bytes that it is thought to have.
        self._ahead: dict[int, tuple[Future[Fetched] | None, int]] = {}
        self._next = self._bytes_ahead = self._count = 0
        # The bytes so far give the mean size of a file. They start with a guess at one.
        self._bytes = _BYTES_AHEAD // DOWNLOADS_AT_ONCE

    def _start(self, index: int, largest: int) -> tuple[Future[Fetched] | None, int]:
        if (size := int(self.stamps[index, 0])) > largest:
            return None, 0
        size = self._bytes // (self._count + 1) if size < 0 else size
        return _file(self._files, index).fetch(largest, self._pool), size

    def _has_room(self) -> bool:
        return len(self._ahead) < _MOST_AHEAD and self._bytes_ahead < _BYTES_AHEAD

    def _take(self, index: int, largest: int) -> Future[Fetched] | None:
        with self._lock:
            while self._next < len(self._files) and (self._next <= index or self._has_room()):
                self._ahead[self._next] = started = self._start(self._next, largest)
                self._next, self._bytes_ahead = self._next + 1, self._bytes_ahead + started[1]
            download, size = self._ahead.pop(index)
            self._bytes_ahead -= size
            return download

    def _failure(self, index: int, error: Exception) -> Skip:
        """Returns the skip for a missing file or a dead link to the web, and else raises."""
        file, self.stamps[index] = _file(self._files, index), -1
        if file.back_end.is_web and status_of(error) not in (404, 410):
            from .web import is_dead_link

            if is_dead_link(error):
                return Skip.of("dead_link", cause=cause_of(error))
        with suppress(FileNotFoundError), explaining_errors(file.shown):
            raise error
        return Skip.of(MISSING)

    def _result(self, index: int, largest: int) -> bytes | Skip:
        if (download := self._take(index, largest)) is None:
            return too_large(self.stamps[index, 0], largest)
        try:
            data, version = result_of(download)
        except Exception as error:
            return self._failure(index, error)
        size = max(version.size, len(data))
        if version.is_marked or self.stamps[index, 0] != size:
            self.stamps[index] = size, version.mark
        self._bytes, self._count = self._bytes + len(data), self._count + 1
        return data if size <= largest else too_large(size, largest)

    def read(self, start: int, stop: int, largest: int) -> Iterator[bytes | Skip]:
        return iter([self._result(start, largest)])

    def close(self) -> None:
        with self._lock:
            while self._ahead:
                if (download := self._ahead.popitem()[1][0]) is not None:
                    download.cancel()
        self._pool.close(0)
