"""Files on web servers, which are only read, and whose URLs may be signed."""

from __future__ import annotations

import errno
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, NoReturn, TypeVar

from .._url import Url
from .base import FileVersion
from .failures import explaining_errors
from .remote import RemotePath

T = TypeVar("T")

_LARGEST_PAGE = 64 << 20


class WebPath(RemotePath):
    # Whether fasttfr made the path up, as for an index beside the user's file.
    _is_guessed = False

    def at(self, url: Url) -> WebPath:
        path = WebPath(url, self.back_end)
        path._is_guessed = self._is_guessed or len(url.path) < len(self.url.path)
        return path

    @contextmanager
    def _guessing(self) -> Iterator[None]:
        """Takes a refusal of a guessed path for its absence.

        Buckets refuse a name that they lack, and a signature is good for one name only.
        """
        try:
            yield
        except PermissionError as error:
            if self._is_guessed:
                raise FileNotFoundError(*error.args) from None
            raise

    def _run(self, requests: Coroutine[Any, Any, T]) -> T:
        with self._guessing(), explaining_errors(self.shown):
            return self.back_end.run(requests)

    def current_version(self) -> FileVersion:
        system = self.back_end.system  # This comes first, since it says which package is missing.
        from .web import web_version

        return self._run(web_version(system, self.url.sent))

    def can_seek(self) -> bool:
        return self._has_ranges

    @cached_property
    def _has_ranges(self) -> bool:
        if (size := self.version().size) <= 0:
            return size == 0
        system = self.back_end.system
        from .web import has_ranges

        return self._run(has_ranges(system, self.url.sent))

    def exists(self) -> bool:
        try:
            self.current_version()
        except FileNotFoundError:
            return False
        return True

    def is_folder(self) -> bool:
        return False

    def download(self, largest: int = 2**62) -> bytes:
        with self._guessing():
            return super().download(largest)

    def _entries(self) -> tuple[dict[str, FileVersion], set[str]]:
        page = (self / "").download(_LARGEST_PAGE)
        from .web import linked_from

        files, folders = linked_from(self.url, page)
        return dict.fromkeys(files, FileVersion.tagged(-1, "")), folders

    def versions(self) -> dict[str, FileVersion]:
        """Asks for each file's version, since a page of links gives none."""
        return {name: (self / name).version() for name in super().versions()}

    def create(self, **options: Any) -> NoReturn:
        problem = "A web server is only read; write to a folder, or to a URL such as s3:// or gs://"
        raise OSError(errno.EROFS, problem, self.shown)
