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
_PAST_THE_END = 416
_PIECE = 8 << 20
_CONTENT_RANGE = re.compile(r"bytes[ =](\d+)-(\d+)/(\d+|\*)")


class Reply(NamedTuple):
    """A server's reply, whose body is still to be read.

    `read` returns up to so many bytes, and none at the end. `tag` changes when the file does. If
    the reply `is_encoded`, its headers count the encoded bytes, and `read` returns decoded ones.
    """

    headers: Mapping[str, str]
    tag: str
    read: Callable[[int], Awaitable[bytes]]
    close: Callable[[], object] = tuple
    is_encoded: bool = False


# A Request asks for one file, with a Range header or None. It raises BadReply where another
# attempt may do better.
Request = Callable[[str | None], Awaitable[Reply]]


class Attempts:
    """Pauses between attempts that fail in a row."""

    def __init__(self) -> None:
        self._failures, self._deadline = 0, time.monotonic() + _PATIENCE

    async def wait_after(self, error: BadReply) -> None:
        """Sleeps until the next attempt, or raises the error if it is not worth one."""
        import asyncio  # not at the top, since local readers load this module too

        self._failures += 1
        is_over = self._failures == _ATTEMPTS or time.monotonic() > self._deadline
        if is_over or error.status not in _TRANSIENT or error.pause > _LONGEST_PAUSE:
            raise error
        self._deadline += error.pause
        backoff = _FIRST_PAUSE * 2 ** (self._failures - 1) * random.uniform(0.5, 1)
        await asyncio.sleep(error.pause + backoff)


def _extent(reply: Reply) -> tuple[int, int, int]:
    """Returns where the reply starts and ends in the file, and the file's size. -1 is unknown."""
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

    A request for a range may bring four kinds of reply:

    - A ranged one must hold the first byte that was asked for.
    - A whole one is read from its start, and the bytes before the range are dropped.
    - An encoded one can only be decoded whole, so from then on no ranges are asked for.
    - One that is cut short is continued by a new request, or begun again if it has no tag.

    A reply that goes on past a read stays open for the next, so a server that sends only whole
    files sends each once. Everything runs on the file system's event loop.
    """

    def __init__(self, request: Request, version: FileVersion | None = None) -> None:
        self.version, self._request = version, request
        self.is_ranged = False  # whether the last reply was
        self._asks_ranges = version is None or version.size >= 0
        self._reply: Reply | None = None
        self._at = self._end = 0  # the offsets in the file of the open reply's unread bytes

    @property
    def _size(self) -> int:
        return self.version.size if self.version else -1

    @property
    def is_open(self) -> bool:
        return self._reply is not None

    def close(self) -> None:
        reply, self._reply = self._reply, None
        if reply is not None:
            reply.close()

    async def _reply_for(self, start: int, end: int | None) -> Reply:
        """Asks for the range, or for the whole file where a range is of no use."""
        if self._asks_ranges and (start, end) != (0, None):
            try:
                reply = await self._request(f"bytes={start}-{'' if end is None else end - 1}")
            except Exception as error:
                if status_of(error) != _PAST_THE_END:  # An encoded file may be that much shorter.
                    raise
            else:
                if not (reply.is_encoded and "content-range" in reply.headers):
                    return reply
                reply.close()
            self._asks_ranges = False
        return await self._request(None)

    async def _open(self, start: int, end: int | None) -> None:
        """Opens a reply that holds the byte at `start`, and checks that it is of this version."""
        self._reply = reply = await self._reply_for(start, end)
        self.is_ranged = "content-range" in reply.headers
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
        """Returns some of the bytes from `start` to `stop`, or none at the file's end.

        If no reply is open at `start`, it asks for the bytes up to `end`.
        """
        if self._at != start:
            self.close()
        if self._reply is None and not 0 <= self._size <= start:
            await self._open(start, end)
        reply = self._reply
        if reply is None or 0 <= self._size <= start:
            return b""
        while self._at < start:
            if not await self._next_bytes(reply, start) or not self.is_open:
                return b""
        return await self._next_bytes(reply, stop)

    async def _next_bytes(self, reply: Reply, stop: int) -> bytes:
        """Reads on towards `stop`. At the reply's end, it checks its length and closes it."""
        piece = await reply.read(min(stop - self._at, _PIECE))
        self._at += len(piece)
        if 0 <= self._end < self._at or (self._at == self._end and await reply.read(1)):
            raise ValueError("a reply is longer than it says")
        if 0 <= self._size < self._at:
            raise FileChanged
        if not piece and self._at < max(self._end, self._size):
            raise BadReply("a reply is cut short")
        if not piece or self._at == self._end:
            self.close()
        if not piece and self.version is not None:
            self.version = self.version._replace(size=self._at)
        return piece

    async def read(self, start: int, stop: int, whole: bool = False) -> bytes:
        """Returns fewer bytes only at the file's end.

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
                if at > furthest:  # Only attempts that bring nothing new are counted.
                    attempts, furthest = Attempts(), at
                await attempts.wait_after(error)
                if whole or not (self.version and self.version.is_marked):
                    pieces, at = [], start  # the next reply could be of another file
                if whole:
                    self.version = None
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


def etag(text: Any) -> str:
    """Returns an ETag in one spelling, since a server may weaken or quote it only at times."""
    return '"' + str(text).removeprefix("W/").strip('"') + '"' if text else ""
