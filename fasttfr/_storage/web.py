"""Files on web servers, which may lack ranges and sizes, and whose URLs may be signed."""

from __future__ import annotations

import errno
from functools import cached_property
from typing import Any, BinaryIO, NoReturn, cast

from .failures import naming
from .location import FileVersion
from .remote import RemotePath
from .transfers import Download
from .url import Url

_STALLED_SECONDS = 300


class WebPath(RemotePath):
    """A `guessed` one is ours, such as an index beside a file, and not one that the user named."""

    def __init__(self, url: Url, options: dict[str, Any], guessed: bool = False) -> None:
        super().__init__(url, options)
        self._guessed = guessed

    @property
    def parent(self) -> WebPath:
        return WebPath(self.url.parent, self._options, guessed=True)

    def __truediv__(self, name: str) -> WebPath:
        return WebPath(self.url / name, self._options, self._guessed)

    def call(self, method: str, *arguments: Any, **keywords: Any) -> Any:
        """Buckets refuse a name that they lack, and a signature is good for one name only."""
        try:
            return super().call(method, *arguments, **keywords)
        except PermissionError as error:
            if self._guessed:
                raise FileNotFoundError(*error.args) from None
            raise

    def create(self, **options: Any) -> NoReturn:
        problem = "A web server is only read; write to a folder, or to a URL such as s3:// or gs://"
        raise OSError(errno.EROFS, problem, self.shown)

    def versions(self) -> dict[str, FileVersion]:
        """A page of links gives no sizes."""
        return {name: (self / name).version() for name in super().versions()}

    @cached_property
    def _has_ranges(self) -> bool:
        with self.call("open", "rb", cache_type="none") as file, naming(self.shown):
            try:
                file.seek(1)
                file.read(1)
            except ValueError:
                return file.size is not None and file.size < 2
        return True

    def can_seek(self) -> bool:
        return self._has_ranges

    def open(self) -> BinaryIO:
        """In ranges if it can be, since a server may drop a stream that is read slowly."""
        if self._has_ranges and self.size():
            return super().open()
        from aiohttp import ClientTimeout

        client = {"timeout": ClientTimeout(sock_read=_STALLED_SECONDS)}  # and none for the whole
        options = self._options | {"client_kwargs": client | self._options.get("client_kwargs", {})}
        file = WebPath(self.url, options, self._guessed).call("open", "rb", block_size=0)
        return cast(BinaryIO, Download(file.fs, file, self.shown, None))

    def head(self, size: int) -> bytes:
        with self.open_sparingly() as file:
            return file.read(size)
