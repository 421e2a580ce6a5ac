"""Requests to web servers, which may lack ranges, sizes and versions, and may encode replies."""

from __future__ import annotations

import errno
import html
import inspect
import re
import time
import zlib
from collections.abc import Awaitable, Callable
from contextlib import suppress
from email.utils import parsedate_to_datetime
from functools import lru_cache, partial
from typing import Any
from urllib.parse import urljoin
from urllib.request import getproxies

import aiohttp
from yarl import URL

from .._url import Url, unquoted_path
from .base import FileVersion
from .failures import BadReply, cause_of, status_of
from .files import CONNECTIONS
from .ranges import Attempts, Ranges, Reply, etag

_CONNECT_SECONDS, _STALLED_SECONDS = 15, 30  # and there is no limit on a whole download
_GZIP_OR_ZLIB = 47  # as zlib's window bits
_CODINGS = ("gzip", "x-gzip", "deflate", "br", "zstd", "compress")
_PARTS = re.compile(r"([^/]*//)([^/?]*@|)([^/?]*)(.*)", re.DOTALL)
_WITH_FILE = (200, 203, 206)  # a 202 or 204 would be read as an empty file
_LINK = re.compile(r"""<a\s[^>]*?href=(?:"([^"]*)"|'([^']*)')""", re.IGNORECASE)
_OPTIONS = {"get_client", "auth", "cookies", "params", "timeout", "ssl", "verify_ssl", "proxy"}
_OPTIONS |= {"proxy_auth", "proxy_headers", "allow_redirects", "max_redirects", "middlewares"}
_EXHAUSTED = (errno.EMFILE, errno.ENFILE, errno.ENOMEM, errno.ENOBUFS, errno.ENETDOWN)


async def _client(**options: Any) -> Any:
    """Makes a session with no limit on connections, since each open file may keep one."""
    if "connector" not in options:
        options["connector"] = aiohttp.TCPConnector(limit=0)
    return aiohttp.ClientSession(**options)


def web_options(options: dict[str, Any]) -> dict[str, Any]:
    """Returns the options for fsspec's HTTP file system, of which only the session is used.

    A call's options may be meant for the bucket that it writes to, so only known ones are taken.
    """
    of_session = inspect.signature(aiohttp.ClientSession).parameters
    given = {k: v for k, v in (options.get("client_kwargs") or {}).items() if k in of_session}
    client = {
        "timeout": aiohttp.ClientTimeout(sock_connect=_CONNECT_SECONDS, sock_read=_STALLED_SECONDS),
        "requote_redirect_url": False,  # a redirect may be to a signed URL too
        # Looking for a proxy slows each request, so it is done only if one is set.
        "trust_env": bool({"http", "https"} & getproxies().keys()),
    }
    own = {
        "client_kwargs": client | given,
        "headers": dict(options.get("headers") or {}) | {"Accept-Encoding": "identity"},
    }
    known = {name: value for name, value in options.items() if name in _OPTIONS}
    return {"get_client": _client, "encoded": True} | known | own


def _pause_in(retry_after: str) -> float:
    if retry_after.isdecimal():
        return int(retry_after)
    with suppress(ValueError):
        return max(0, parsedate_to_datetime(retry_after).timestamp() - time.time())
    return 0


def _decoding(read: Callable[[int], Awaitable[bytes]]) -> Callable[[int], Awaitable[bytes]]:
    """Wraps `read` so that it inflates. aiohttp would take a stream that is cut short for whole."""
    stream = zlib.decompressobj(_GZIP_OR_ZLIB)

    async def read_decoded(size: int) -> bytes:
        nonlocal stream
        while True:
            left = stream.unused_data if stream.eof else stream.unconsumed_tail
            data = left or await read(size)
            if stream.eof and not data:
                return b""
            if stream.eof:  # Another gzip member follows.
                stream = zlib.decompressobj(_GZIP_OR_ZLIB)
            if piece := stream.decompress(data, size):
                return piece
            if not data:
                raise BadReply("a reply is cut short")

    return read_decoded


async def _transient(step: Awaitable[Any]) -> Any:
    """Awaits the step, and turns a failure that is worth another attempt into BadReply."""
    try:
        return await step
    except (aiohttp.ClientConnectionError, aiohttp.ClientPayloadError) as error:
        if isinstance(error, aiohttp.ClientSSLError):
            raise
        raise BadReply(cause_of(error)) from error


@lru_cache(maxsize=1024)
def _encoded_host(scheme: str, host: str) -> str:
    """Returns the host in IDNA. yarl is not shown the login, since its errors quote their input."""
    return str(URL(scheme + host)).removeprefix(scheme).rstrip("/")


def _has_spare_connections(session: aiohttp.ClientSession) -> bool:
    """Whether too many are idle. aiohttp keeps them all, so many hosts use up the descriptors."""
    idle = getattr(session.connector, "_conns", {})
    return len(idle) > CONNECTIONS or sum(map(len, idle.values())) > CONNECTIONS


async def web_request(system: Any, path: str, wanted: str | None, method: str = "GET") -> Reply:
    scheme, login, host, target = _PARTS.findall(path)[0]
    url = URL(scheme + login + _encoded_host(scheme, host) + target, encoded=True)
    session = await system.set_session()
    sent = system.kwargs["headers"] | ({"Range": wanted} if wanted else {})
    if _has_spare_connections(session):
        sent["Connection"] = "close"
    options = system.kwargs | {"auto_decompress": False, "headers": sent}
    answer = await _transient(session.request(method, url, **options))
    headers, status = answer.headers, answer.status
    coding = headers.get("content-encoding", "").lower()
    if status not in _WITH_FILE or (status == 206 and "content-range" not in headers):
        answer.release()
        if status < 400:
            raise BadReply(f"a reply of status {status} does not say what it holds", status)
        raise BadReply(answer.reason or "", status, _pause_in(headers.get("retry-after", "")))

    async def read(size: int) -> bytes:
        return bytes(await _transient(answer.content.read(size)))

    tag = etag(headers.get("etag")) or headers.get("last-modified", "")
    is_encoded = coding in _CODINGS
    return Reply(headers, tag, _decoding(read) if is_encoded else read, answer.release, is_encoded)


async def _probe(system: Any, path: str) -> Ranges:
    ranges = Ranges(partial(web_request, system, path))
    await ranges.read_once(0, 1)
    return ranges


async def web_version(system: Any, path: str) -> FileVersion:
    """Asks with HEAD, and else for one byte, since signed URLs and some servers refuse HEAD."""
    try:
        reply = await web_request(system, path, None, "HEAD")
        reply.close()
        if (size := int(reply.headers.get("content-length", 0))) or reply.is_encoded:
            return FileVersion.tagged(-1 if reply.is_encoded else size, reply.tag)
    except BadReply as error:
        if error.pause or isinstance(error.__cause__, aiohttp.ServerTimeoutError):
            await Attempts().wait_after(error)
    return (await _probe(system, path)).version or FileVersion.tagged(-1, "")


async def has_ranges(system: Any, path: str) -> bool:
    """Whether the server sends ranges. It asks twice, since a cache may ignore the first range."""
    return (await _probe(system, path)).is_ranged or (await _probe(system, path)).is_ranged


def linked_from(folder: Url, page: bytes) -> tuple[set[str], set[str]]:
    """Returns the files and the folders in `folder` that its page links to."""
    own, names = folder.shown.rstrip("/") + "/", set()
    for quoted in _LINK.findall(page.decode(errors="replace")):
        with suppress(ValueError):
            link = Url.of(urljoin(own, html.unescape("".join(quoted)))).shown
            if link.startswith(own) and re.fullmatch("[^/]+/?", link[len(own) :]):
                names.add(unquoted_path(link[len(own) :]))
    return {n for n in names if n[-1] != "/"}, {n[:-1] for n in names if n[-1] == "/"}


def is_dead_link(error: BaseException) -> bool:
    """Whether the link or its server is to blame, and not this machine, its proxy or an option."""
    cause = error.__cause__ or error
    if isinstance(cause, aiohttp.ClientProxyConnectionError) or status_of(error) == 407:
        return False
    is_own = isinstance(error, TypeError | MemoryError | ImportError)
    return not is_own and getattr(cause, "errno", None) not in _EXHAUSTED
