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

from .._url import Url, decoded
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
    """It has no limit on connections, since open files may hold any number for any time."""
    if "connector" not in options:
        options["connector"] = aiohttp.TCPConnector(limit=0)
    return aiohttp.ClientSession(**options)


def web_options(options: dict[str, Any]) -> dict[str, Any]:
    """The options of fsspec's back end, of which only the session is used.

    A call's options may be meant for the bucket that it writes to, so only known ones are taken.
    """
    of_session = inspect.signature(aiohttp.ClientSession).parameters
    given = {k: v for k, v in (options.get("client_kwargs") or {}).items() if k in of_session}
    client = {
        "timeout": aiohttp.ClientTimeout(sock_connect=_CONNECT_SECONDS, sock_read=_STALLED_SECONDS),
        "requote_redirect_url": False,  # a redirect may be to a signed URL too
        "trust_env": bool({"http", "https"} & getproxies().keys()),  # it slows each request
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
    """aiohttp could do this, but takes a gzip stream that is cut short for whole."""
    stream = zlib.decompressobj(_GZIP_OR_ZLIB)

    async def read_decoded(size: int) -> bytes:
        nonlocal stream
        while True:
            left = stream.unused_data if stream.eof else stream.unconsumed_tail
            data = left or await read(size)
            if stream.eof and not data:
                return b""
            stream = zlib.decompressobj(_GZIP_OR_ZLIB) if stream.eof else stream
            if piece := stream.decompress(data, size):
                return piece
            if not data:
                raise BadReply("a reply is cut short")

    return read_decoded


async def _transient(step: Awaitable[Any]) -> Any:
    try:
        return await step
    except (aiohttp.ClientConnectionError, aiohttp.ClientPayloadError) as error:
        if isinstance(error, aiohttp.ClientSSLError):
            raise
        raise BadReply(cause_of(error)) from error


@lru_cache(maxsize=1024)
def _encoded_host(scheme: str, host: str) -> str:
    """IDNA, for which yarl must not see the login, since its errors quote what they were given."""
    return str(URL(scheme + host)).removeprefix(scheme).rstrip("/")


def _has_spare_connections(session: aiohttp.ClientSession) -> bool:
    """aiohttp has no limit on idle ones, so a list of many hosts would use up the descriptors."""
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
    """A URL that is signed for GET refuses HEAD, and so do some servers."""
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
    """A cache may ignore the range of a request that it has to pass on, so it is asked twice."""
    return (await _probe(system, path)).is_ranged or (await _probe(system, path)).is_ranged


def linked_from(folder: Url, page: bytes) -> tuple[set[str], set[str]]:
    """The files and the folders in a folder, as far as the server's page for it links to them."""
    own, names = folder.shown.rstrip("/") + "/", set()
    for quoted in _LINK.findall(page.decode(errors="replace")):
        with suppress(ValueError):
            link = Url.of(urljoin(own, html.unescape("".join(quoted)))).shown
            if link.startswith(own) and re.fullmatch("[^/]+/?", link[len(own) :]):
                names.add(decoded(link[len(own) :]))
    return {n for n in names if n[-1] != "/"}, {n[:-1] for n in names if n[-1] == "/"}


def is_dead_link(error: BaseException) -> bool:
    """Whether the link or its server is to blame, and not this machine, its proxy or an option."""
    cause = error.__cause__ or error
    if isinstance(cause, aiohttp.ClientProxyConnectionError) or status_of(error) == 407:
        return False
    is_own = isinstance(error, TypeError | MemoryError | ImportError)
    return not is_own and getattr(cause, "errno", None) not in _EXHAUSTED
