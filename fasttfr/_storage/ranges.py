"""The one ranged read of S3, Cloud Storage and the web. It checks each reply, and tries again."""

from __future__ import annotations

import random
import re
import time
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, NamedTuple

from .base import FileVersion
from .failures import BadReply, FileChanged, status_of

_ATTEMPTS, _FIRST_PAUSE = 5, 0.25  # the pauses double
_PATIENCE, _LONGEST_PAUSE = 45, 120  # seconds for attempts that bring nothing, and for Retry-After
_TRANSIENT = (None, 408, 425, 429, 500, 502, 503, 504)
_PIECE = 8 << 20
_CONTENT_RANGE = re.compile(r"bytes[ =](\d+)-(\d+)/(\d+|\*)")


class Reply(NamedTuple):
    """`read` gives up to so many bytes, and none at the end. `tag` changes with the file.

    The headers of an encoded reply count the encoded bytes, and `read` gives the decoded ones.
    """

    headers: Mapping[str, str]
    tag: str
    read: Callable[[int], Awaitable[bytes]]
    close: Callable[[], object] = tuple
    is_encoded: bool = False


# Takes a Range header or None. It raises BadReply where another attempt may do better.
Request = Callable[[str | None], Awaitable[Reply]]


class Attempts:
    """Pauses between attempts that fail in a row."""

    def __init__(self) -> None:
        self._failures, self._deadline = 0, time.monotonic() + _PATIENCE

    async def wait_after(self, error: BadReply) -> None:
        """Raises the error once it is not worth another attempt."""
        import asyncio  # not at the top, since local readers load this module too

        self._failures += 1
        is_over = self._failures == _ATTEMPTS or time.monotonic() > self._deadline
        if is_over or error.status not in _TRANSIENT or error.pause > _LONGEST_PAUSE:
            raise error
        self._deadline += error.pause
        backoff = _FIRST_PAUSE * 2 ** (self._failures - 1) * random.uniform(0.5, 1)
        await asyncio.sleep(error.pause + backoff)


def _extent(reply: Reply) -> tuple[int, int, int]:
    """Where its bytes start and end in the file, and the file's size. -1 is unknown."""
    length = -1 if reply.is_encoded else int(reply.headers.get("content-length", -1))
    if (stated := reply.headers.get("content-range")) is None:
        return 0, length, length
    if (match := _CONTENT_RANGE.fullmatch(stated)) is None:
        raise BadReply("a reply has a Content-Range that cannot be read")
    start, end = int(match[1]), int(match[2]) + 1
    if length not in (-1, end - start):
        raise BadReply(f"a reply has {length:,} bytes for a range of {end - start:,}")
    return start, end, -1 if match[3] == "*" else int(match[3])


class Ranges:
    """Reads parts of one version of a file: that of the first reply, unless it is given.

    A reply that goes on past a read stays open for the next, so a server that sends only whole
    files sends each once. Everything runs on the file system's event loop.
    """

    def __init__(self, request: Request, version: FileVersion | None = None) -> None:
        self.version, self._request = version, request
        self.is_ranged = False  # whether the last reply was
        self._asks_ranges = version is None or version.size >= 0
        self._reply: Reply | None = None
        self._at = self._end = 0  # of what the reply has still to give

    @property
    def _size(self) -> int:
        return self.version.size if self.version else -1

    def close(self) -> None:
        reply, self._reply = self._reply, None
        if reply is not None:
            reply.close()

    async def _open(self, start: int, end: int | None) -> None:
        wanted = f"bytes={start}-{'' if end is None else end - 1}"
        asks = self._asks_ranges and (start, end) != (0, None)
        try:
            self._reply = reply = await self._request(wanted if asks else None)
        except Exception as error:
            if not asks or status_of(error) != 416:  # the range is past the end, perhaps if encoded
                raise
        self.is_ranged = self._reply is not None and "content-range" in reply.headers
        if self._reply is None or (asks and self.is_ranged and reply.is_encoded):
            self.close()  # A part of an encoded file cannot be decoded.
            self._asks_ranges = False
            return await self._open(start, end)
        self._at, self._end, size = _extent(reply)
        version = FileVersion.tagged(size, reply.tag)
        if self.version is not None and not self.version.is_still(version):
            raise FileChanged
        if self.is_ranged and not self._at <= start < self._end:
            raise BadReply("a reply has another range than was asked for")
        if start and not self.is_ranged and size < 0 and not reply.tag:
            # Such a file may be made anew for each request, and two would be spliced.
            raise BadReply("a reply broke off, and nothing tells whether the next is of that file")
        self.version = self.version or version

    async def _piece(self, start: int, stop: int, end: int | None) -> bytes:
        """Some bytes from `start` on, or none at the file's end. A new request goes to `end`."""
        if self._at != start:
            self.close()
        if self._reply is None and not 0 <= self._size <= start:
            await self._open(start, end)
        if (reply := self._reply) is None or 0 <= (size := self._size) <= start:
            return b""
        while True:
            is_early = self._at < start
            piece = await reply.read(min((start if is_early else stop) - self._at, _PIECE))
            self._at += len(piece)
            if self._end >= 0 and (
                self._at > self._end or (self._at == self._end and await reply.read(1))
            ):
                raise ValueError("a reply is longer than it says")
            if 0 <= size < self._at:
                raise FileChanged
            if not piece and self._at < max(self._end, size):
                raise BadReply("a reply is cut short")
            if not piece or self._at == self._end:
                self.close()
                if not piece and self.version is not None:
                    self.version = self.version._replace(size=self._at)
                return b"" if is_early else piece
            if not is_early:
                return piece

    async def read(self, start: int, stop: int, whole: bool = False) -> bytes:
        """Gives fewer bytes only at the file's end.

        With `whole` it asks for no range, and gives up on a file that reaches `stop`.
        """
        pieces: list[bytes] = []
        at = furthest = start
        attempts = Attempts()
        while at < stop and not (whole and self._size >= stop):
            try:
                piece = await self._piece(at, stop, None if whole else stop)
            except BadReply as error:
                self.close()
                attempts, furthest = (Attempts(), at) if at > furthest else (attempts, furthest)
                await attempts.wait_after(error)
                if whole or not (self.version and self.version.is_marked):
                    pieces, at = [], start  # the next reply could be of another file
                    self.version = None if whole else self.version
                continue
            except BaseException:
                self.close()
                raise
            if not piece:
                break
            pieces.append(piece)
            at += len(piece)
        return b"".join(pieces)

    async def read_once(self, start: int, stop: int, whole: bool = False) -> bytes:
        try:
            return await self.read(start, stop, whole)
        finally:
            self.close()


async def whole_file(request: Request, largest: int) -> tuple[bytes, FileVersion]:
    data = await (ranges := Ranges(request)).read_once(0, largest + 1, whole=True)
    assert ranges.version is not None
    return data, ranges.version


def etag(text: Any) -> str:
    """One spelling, since a server may weaken or quote it in some replies only."""
    return '"' + str(text).removeprefix("W/").strip('"') + '"' if text else ""


async def s3_request(system: Any, path: str, wanted: str | None) -> Reply:
    """s3fs repeats a request that fails, and leaves the bytes as they are stored."""
    bucket, key, version = system.split_path(path)
    fields = {"Bucket": bucket, "Key": key, "Range": wanted, "VersionId": version}
    fields = {name: value for name, value in fields.items() if value} | system.req_kw
    answer = await system._call_s3("get_object", **fields)

    async def read(size: int) -> bytes:
        try:
            return bytes(await answer["Body"].read(size))
        except Exception as error:
            raise BadReply("a reply is cut short") from error

    headers = answer["ResponseMetadata"]["HTTPHeaders"]
    return Reply(headers, etag(answer.get("ETag")), read, answer["Body"].close)


async def gcs_request(system: Any, path: str, wanted: str | None) -> Reply:
    """gcsfs repeats a request until it has the whole reply, which it decodes."""
    sent = {"Accept-Encoding": "identity"} | ({"Range": wanted} if wanted else {})
    headers, data = await system._call("GET", system.url(path), headers=sent)
    at = 0

    async def read(size: int) -> bytes:
        nonlocal at
        at += size
        return bytes(data[at - size : at])

    codings = headers.get("content-encoding"), headers.get("x-goog-stored-content-encoding")
    return Reply(headers, headers.get("x-goog-generation", ""), read, is_encoded="gzip" in codings)
