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
from .buckets import gcs_request, s3_request
from .failures import explaining_errors
from .files import CONNECTIONS
from .ranges import etag
from .readers import FsspecReader, RemoteReader, RequestReader

if TYPE_CHECKING:
    from .download_queue import DownloadQueue

T = TypeVar("T")

_PACKAGES = {"s3": "s3fs", "s3a": "s3fs", "gs": "gcsfs", "gcs": "gcsfs", "az": "adlfs"}
_PACKAGES |= dict.fromkeys(WEB, "fsspec aiohttp requests") | {"sftp": "fsspec paramiko"}
_BUCKET_REQUESTS = {"s3fs": s3_request, "gcsfs": gcs_request}
_GCS_SWITCH = "GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT"
_TAGS = ("generation", "etag", "blob_id", "CRC", "mtime", "modify", "LastModified", "Last-Modified")


def tag_in(details: dict[str, Any]) -> str:
    """Returns the one of fsspec's details that changes with the file, or "" if there is none."""
    tag = etag(details.get("ETag")) or next(filter(None, map(details.get, _TAGS)), "")
    created = details.get("created") or ""  # memory:// gives a number in a listing
    return str(tag or (created.timestamp() if isinstance(created, datetime) else created))


def version_in(details: dict[str, Any]) -> FileVersion:
    # Cloud Storage decodes an object with a Content-Encoding, to a size that it does not know.
    size = None if details.get("contentEncoding") == "gzip" else details.get("size")
    return FileVersion.tagged(-1 if size is None else int(size), tag_in(details))


def _with_defaults(protocol: str, options: dict[str, Any]) -> dict[str, Any]:
    """Adds the defaults of this protocol only, since some back ends fail on unknown options."""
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
    """An fsspec file system that connects when it is first used.

    It pickles, and threads and forked processes may share it.
    """

    def __init__(self, url: Url, options: dict[str, Any]) -> None:
        self.url, self.options = url, options
        self.is_chain = "::" in url.start or bool(url.inner)
        self.is_web = url.is_web and not self.is_chain
        self.takes_conditions = True  # until the store has refused one
        self._systems: dict[tuple[int, int], Any] = {}  # by process, and by thread or 0
        self._queues: dict[int, DownloadQueue] = {}  # by process
        self._locks: dict[int, threading.RLock] = {}  # by process

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_systems": {}, "_queues": {}, "_locks": {}}

    @property
    def lock(self) -> threading.RLock:
        return self._locks.setdefault(os.getpid(), threading.RLock())

    @property
    def system(self) -> Any:
        """The file system. Threads share one that is asynchronous or a chain, and each thread has
        its own of any other, such as sftp://."""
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
        with explaining_errors(self.url.shown):
            return (_chained_system if self.is_chain else _file_system)(self.url, self.options)

    def path_of(self, url: Url) -> str:
        """Returns the URL in the form that the file system takes."""
        system = self.system
        return url.sent if url.is_web else str(system._strip_protocol(url.sent))

    @property
    def library(self) -> str:
        """The name s3fs or gcsfs if the file system is that library's own, or else empty."""
        packages = (kind.__module__.partition(".")[0] for kind in type(self.system).__mro__)
        return next((each for each in packages if each in _BUCKET_REQUESTS), "")

    def version_at(self, path: str) -> FileVersion:
        self.system.dircache.clear()  # Other processes write here too.
        return version_in(self.system.info(path))

    def reader(self, url: Url, version: FileVersion | None) -> RemoteReader:
        """Returns a reader of that version of the file, or of the first version that it meets."""
        system, path = self.system, self.path_of(url)
        if self.is_web:
            from .web import web_request

            return RequestReader(self, partial(web_request, system, path), version)
        if request := _BUCKET_REQUESTS.get(self.library):
            return RequestReader(self, partial(request, system, path), version)
        return FsspecReader(self, url, version)

    @property
    def downloads(self) -> DownloadQueue:
        """This process's queue, which runs CONNECTIONS downloads at once.

        A bucket's request takes milliseconds to sign, so hundreds at once would stall the event
        loop, and with it the uploads.
        """
        if (queue := self._queues.get(os.getpid())) is None:
            from .download_queue import DownloadQueue

            queue = DownloadQueue(self.system.loop, CONNECTIONS)
            queue = self._queues.setdefault(os.getpid(), queue)
        return queue

    def reading(self) -> AbstractContextManager[object]:
        """Returns the lock to hold while reading, since an archive's members share an open file."""
        return self.lock if self.url.inner else nullcontext()

    def run(self, work: Coroutine[Any, Any, T]) -> T:
        """Runs the work on the file system's event loop, and waits. Ctrl-C cancels the work."""
        import asyncio

        future = asyncio.run_coroutine_threadsafe(work, self.system.loop)
        try:
            return result_of(future)
        finally:
            future.cancel()
