"""The file system behind a URL and everything below it, and what it can do."""

from __future__ import annotations

import os
import threading
from collections.abc import Coroutine
from contextlib import AbstractContextManager, nullcontext
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from .._system import result_of
from .._url import OBJECT_STORES, WEB, Url, is_url
from .base import FileVersion
from .failures import naming
from .files import CONNECTIONS
from .ranges import Request, etag, gcs_request, s3_request, whole_file

if TYPE_CHECKING:
    from concurrent.futures import Future

T = TypeVar("T")

_PACKAGES = {"s3": "s3fs", "s3a": "s3fs", "gs": "gcsfs", "gcs": "gcsfs", "az": "adlfs"}
_PACKAGES |= dict.fromkeys(WEB, "fsspec aiohttp requests") | {"sftp": "fsspec paramiko"}
_GCS_SWITCH = "GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT"
_TAGS = ("generation", "etag", "blob_id", "CRC", "mtime", "modify", "LastModified", "Last-Modified")


def tag_in(details: dict[str, Any]) -> str:
    """What changes with a file, among the details that fsspec gives. Empty if nothing does."""
    tag = etag(details.get("ETag")) or next(filter(None, map(details.get, _TAGS)), "")
    created = details.get("created") or ""  # memory:// gives a number in a listing
    return str(tag or (created.timestamp() if isinstance(created, datetime) else created))


def version_in(details: dict[str, Any]) -> FileVersion:
    """Cloud Storage decodes an object with a Content-Encoding, to a size that it does not know."""
    size = None if details.get("contentEncoding") == "gzip" else details.get("size")
    return FileVersion.tagged(-1 if size is None else int(size), tag_in(details))


def _with_defaults(protocol: str, options: dict[str, Any]) -> dict[str, Any]:
    """For one link of a chain. Some back ends fail on an option that they do not know."""
    if protocol in WEB:
        from .web import web_options

        return web_options(options)
    if protocol in ("s3", "s3a"):
        config = {"max_pool_connections": CONNECTIONS} | (options.get("config_kwargs") or {})
        options = options | {"config_kwargs": config}
    # Other processes write here too, so a cached listing would be wrong.
    return {"use_listings_cache": False} | options if protocol in OBJECT_STORES else options


def _chained_system(url: Url, options: dict[str, Any]) -> Any:
    from fsspec.core import url_to_fs

    text, last = str(url), url
    while is_url(last.inner):
        last = Url.of(last.inner)
    if not last.inner:  # otherwise the chain ends in a local archive
        link = last.start + last.sent.partition("://")[2].partition("::")[0]
        text = text.rstrip().removesuffix(str(last)) + link
        own = _with_defaults(last.protocol, options.get(last.protocol, {}))
        options = options | {last.protocol: own}
    # A cache that an earlier call has filled would give that call's files.
    return url_to_fs(text, **{"skip_instance_cache": True} | options)[0]


def _file_system(url: Url, options: dict[str, Any]) -> Any:
    from fsspec import get_filesystem_class

    shared = {name: value for name, value in options.items() if name not in (*WEB, *OBJECT_STORES)}
    options = _with_defaults(url.protocol, shared | options.get(url.protocol, {}))
    options.pop(url.protocol, None)
    kind = get_filesystem_class(url.protocol)
    # gcsfs's default class looks the bucket up over gRPC, which does not survive a fork.
    if kind.__module__.startswith("gcsfs.") and _GCS_SWITCH not in os.environ:
        from gcsfs.core import GCSFileSystem

        kind = GCSFileSystem
    return kind(**kind._get_kwargs_from_urls(url.sent) | options)


class BackEnd:
    """It pickles. Threads and forked processes may share it, and it connects when first used."""

    def __init__(self, url: Url, options: dict[str, Any]) -> None:
        self.url, self.options = url, options
        self.is_chain = "::" in url.start or bool(url.inner)
        self.is_web = url.is_web and not self.is_chain
        self.takes_conditions = True  # until the store has refused one
        self._systems: dict[tuple[int, int], Any] = {}  # by process, and by thread or 0
        self._gates: dict[int, Any] = {}
        self._locks: dict[int, threading.RLock] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_systems": {}, "_gates": {}, "_locks": {}}

    @property
    def lock(self) -> threading.RLock:
        return self._locks.setdefault(os.getpid(), threading.RLock())

    @property
    def system(self) -> Any:
        """Threads share it if it is asynchronous or an archive. For sftp:// each has its own."""
        shared, own = (os.getpid(), 0), (os.getpid(), threading.get_ident())
        if (system := self._systems.get(shared, self._systems.get(own))) is not None:
            return system
        try:
            with self.lock:
                if (system := self._systems.get(shared)) is None:
                    system = self._connect()
                    self._systems[shared if self.is_chain or system.async_impl else own] = system
                return system
        except ImportError as error:
            package = _PACKAGES.get(self.url.protocol, "fsspec")
            raise ImportError(
                f"{self.url.protocol}:// URLs need a back end: pip install {package} ({error})"
            ) from error

    def _connect(self) -> Any:
        import fsspec

        fsspec.get_filesystem_class(self.url.protocol)  # an unknown one is no failure of storage
        with naming(self.url.shown):
            return (_chained_system if self.is_chain else _file_system)(self.url, self.options)

    def path_of(self, url: Url) -> str:
        """As the file system takes it."""
        system = self.system
        return url.sent if url.is_web else str(system._strip_protocol(url.sent))

    @property
    def library(self) -> str:
        """s3fs or gcsfs, if one of them is spoken to directly."""
        packages = (kind.__module__.partition(".")[0] for kind in type(self.system).__mro__)
        return next((each for each in packages if each in ("s3fs", "gcsfs")), "")

    def request_for(self, url: Url) -> Request | None:
        """None where only fsspec's own methods can read, which show no reply."""
        system, path = self.system, self.path_of(url)
        if self.is_web:
            from .web import web_request

            return partial(web_request, system, path)
        request = {"s3fs": s3_request, "gcsfs": gcs_request}.get(self.library)
        return request and partial(request, system, path)

    async def when_free(self, request: Request, largest: int) -> tuple[bytes, FileVersion]:
        """Downloads a whole file once fewer than CONNECTIONS others are under way.

        The wait is not part of its time for retries. And a bucket's request takes milliseconds to
        sign, so hundreds at once would stall the event loop, and with it the uploads.
        """
        import asyncio

        if (gate := self._gates.get(os.getpid())) is None:
            gate = self._gates[os.getpid()] = asyncio.Semaphore(CONNECTIONS)
        async with gate:
            return await whole_file(request, largest)

    def reading(self) -> AbstractContextManager[object]:
        """The members of an archive share one open file."""
        return self.lock if self.url.inner else nullcontext()

    def start(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        import asyncio

        return asyncio.run_coroutine_threadsafe(work, self.system.loop)

    def run(self, work: Coroutine[Any, Any, T]) -> T:
        future = self.start(work)
        try:
            return result_of(future)
        finally:
            future.cancel()
