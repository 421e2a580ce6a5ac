"""Files on web servers, which are only read, and whose URLs may be signed."""

from __future__ import annotations

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, NoReturn, cast

from .._url import Url
from .base import FileVersion
from .failures import naming
from .remote import RemotePath

_LARGEST_PAGE = 64 << 20


class WebPath(RemotePath):
    """A path is guessed if fasttfr made it up, as for an index beside the user's file."""

    _is_guessed = False

    def at(self, url: Url) -> WebPath:
        path = WebPath(url, self.back_end)
        path._is_guessed = self._is_guessed or len(url.path) < len(self.url.path)
        return path

    @contextmanager
    def _guessing(self) -> Iterator[None]:
        """Buckets refuse a name that they lack, and a signature is good for one name only."""
        try:
            yield
        except PermissionError as error:
            if self._is_guessed:
                raise FileNotFoundError(*error.args) from None
            raise

    def _ask(self, question: str) -> Any:
        system = self.back_end.system
        from . import web

        with self._guessing(), naming(self.shown):
            return self.back_end.run(getattr(web, question)(system, self.url.sent))

    def current_version(self) -> FileVersion:
        return cast(FileVersion, self._ask("web_version"))

    def can_seek(self) -> bool:
        return self._has_ranges

    @cached_property
    def _has_ranges(self) -> bool:
        size = self.version().size
        return size == 0 or (size > 0 and self._ask("has_ranges"))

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
        """A page of links gives no sizes."""
        return {name: (self / name).version() for name in super().versions()}

    def create(self, **options: Any) -> NoReturn:
        problem = "A web server is only read; write to a folder, or to a URL such as s3:// or gs://"
        raise OSError(errno.EROFS, problem, self.shown)
