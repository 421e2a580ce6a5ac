"""Brings an archive to where its members can be read in any order, and lists them."""

from __future__ import annotations

import io
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from .._errors import DatasetError
from .._native import Strings, is_tar_header, list_archive
from .._options import size_text, warn
from .location import Location
from .spool import Spool, SpoolFile
from .volumes import BARE, FILE, Member, MemberArray, Volumes, damaged

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

MOST_NESTING = 4
# Everything that is spooled, or walked again as an archive inside an archive, counts.
_FREE_EXPANSION, _EXPANSION_RATIO = 256 << 20, 100

_STEP, _INPUT_STEP = 4 << 20, 8 << 10
_HEAD = 512
_COMPRESSED = re.compile(rb"(?P<gzip>\x1f\x8b\x08)|(?P<bz2>BZh[1-9]1AY&SY)|(?P<xz>\xfd7zXZ\0)")


class Entries(NamedTuple):
    """An archive's entries as they come."""

    members: MemberArray
    names: Strings
    targets: Strings  # of a tar's links


class _Stream(io.RawIOBase):
    def __init__(self, pieces: Iterator[bytes]) -> None:
        self._pieces, self._rest = pieces, memoryview(b"")
        self.offset = 0
        self.failure: BaseException | None = None

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: WriteableBuffer) -> int:
        try:
            self._rest = self._rest or memoryview(next(filter(None, self._pieces), b""))
        except BaseException as error:
            self.failure = error
            raise
        target = memoryview(buffer)
        size = min(len(target), len(self._rest))
        target[:size], self._rest = self._rest[:size], self._rest[size:]
        self.offset += size
        return size


def _streams(file: _Stream, new_decompressor: Callable[[], Any]) -> Iterator[bytes]:
    """Zeros may follow each stream. bz2.open and lzma.open would also pass over a damaged one."""
    data = b""
    while data := data or file.read(_INPUT_STEP):
        if not (data := data.lstrip(b"\0")):
            continue
        decompressor = new_decompressor()
        while not decompressor.eof:
            if decompressor.needs_input and not (data := data or file.read(_INPUT_STEP)):
                raise EOFError
            yield decompressor.decompress(data, _STEP)
            data = b""
        data = decompressor.unused_data


def _decompressed(pieces: Iterator[bytes], codec: str, place: str) -> Iterator[bytes]:
    import bz2
    import lzma

    from isal import igzip, igzip_lib

    stream = _Stream(pieces)
    openers: dict[str, Callable[[Any], Any]] = {
        "gzip": igzip.open,
        "bz2": lambda raw: io.BufferedReader(_Stream(_streams(raw, bz2.BZ2Decompressor))),
        "xz": lambda raw: io.BufferedReader(_Stream(_streams(raw, lzma.LZMADecompressor))),
    }
    try:
        with openers[codec](stream) as file:
            yield from iter(partial(file.read, _STEP), b"")
    except (EOFError, OSError, lzma.LZMAError, igzip_lib.IsalError) as error:  # type: ignore[misc,unused-ignore]
        if error is stream.failure:
            raise
        cut = isinstance(error, EOFError)
        problem = "it is cut short" if cut else f"it cannot be decompressed ({error})"
        raise damaged(place, problem, stream.offset) from None


def _not_an_archive(place: str, head: bytes) -> DatasetError:
    start = repr(head[:16]) if head else "nothing"
    return DatasetError(
        f"{place} is neither a zip nor a tar, plain or under gzip, bzip2 or xz (at offset 0 it has "
        f"{start}); copy or download it again, or unpack it and pass the folder"
    )


class Unpacker:
    """Holds the volumes of one call's archives, and the limit on what they may expand to."""

    def __init__(self, spool: Spool, inner_stems: set[str], holds_samples: bool) -> None:
        self.volumes, self._spool, self.holds_samples = Volumes(), spool, holds_samples
        self.inner_stems = inner_stems  # It gets those of the archives opened inside others.
        self._spool_file: SpoolFile | None = None
        self._allowed, self._expanded = _FREE_EXPANSION, 0

    def whole_file(self, location: Location) -> Member:
        volume = self.volumes.add(location)
        size = self.volumes[volume].version.size
        if not location.can_seek():
            volume = self._downloaded(location, self.volumes[volume].mark)
            size = self.volumes[volume].version.size
        self._allowed += _EXPANSION_RATIO * size
        return Member(0, size, size, 0, volume, BARE, FILE, False)

    def _downloaded(self, location: Location, mark: int) -> int:
        file = self._spool.new_file()
        with location.open() as stream:
            while piece := stream.read(_STEP):
                file.write(piece)
        return self.volumes.add_spool(file, mark)

    def expand(self, size: int, place: str) -> None:
        self._expanded += size
        if self._expanded > self._allowed:
            raise DatasetError(
                f"{place} expands to more than {size_text(self._allowed)}, which is "
                f"{_EXPANSION_RATIO} times the size of the archives and "
                f"{size_text(_FREE_EXPANSION)} more; if that is right, unpack it and pass the "
                "folder"
            )

    def _spooled(self, member: Member, place: str, codec: str | None = None) -> Member:
        if codec is None:
            self.expand(member.size, place)
        self._spool.check_room(member.size)  # if it is compressed, that is the least it takes
        file = self._spool_file = self._spool_file or self._spool.new_file()
        start, pieces = file.size, self.volumes.pieces(member, lambda: place, _STEP)
        for piece in pieces if codec is None else _decompressed(pieces, codec, place):
            if codec is not None:
                if file.size == start and not _is_tar(piece):
                    raise _not_an_archive(place, piece)
                self.expand(len(piece), place)
            file.write(piece)
        volume = self.volumes.add_spool(file, self.volumes[member.volume].mark)
        return Member(start, file.size - start, file.size - start, 0, volume, BARE, FILE, False)

    def list(self, member: Member, place: str) -> Entries:
        """The content says which kind of archive it is, whatever the name does."""
        volumes = self.volumes
        if member.method != BARE:
            member = self._spooled(member, place)
        head = volumes.read_at(member.volume, member.offset, min(member.size, _HEAD))
        codec = None if _is_tar(head) else _COMPRESSED.match(head)
        # A zip that unpacks itself starts with a program.
        is_zip = not _is_tar(head) and not codec
        if is_zip and not head.startswith((b"PK", b"MZ", b"#!")):
            raise _not_an_archive(place, head)
        if codec or (not is_zip and volumes.is_remote(member.volume)):
            member = self._spooled(member, place, codec.lastgroup if codec else None)

        descriptor = -1 if volumes.is_remote(member.volume) else volumes.descriptor(member.volume)
        source = descriptor if descriptor >= 0 else partial(volumes.read_at, member.volume)
        try:
            members, names, targets, problem, at = list_archive(
                is_zip, source, member.offset, member.size
            )
        except OSError as error:
            volumes.check_unchanged([member.volume])
            if error.errno and not error.filename:
                error.filename = place
            raise
        if problem:
            raise damaged(place, problem + " once it is decompressed" * bool(codec), at)
        if at:
            warn(
                f"{place} seems to end at offset {at}, but goes on, as tars do that were joined or "
                "padded; all members that follow are read. If it should not, some are missing: "
                "download it again"
            )
        members = members.copy()
        members["volume"] = member.volume
        return Entries(members, names, targets)


def _is_tar(head: bytes) -> bool:
    """An empty tar is all zeros."""
    return is_tar_header(head) or head[:_HEAD] == bytes(_HEAD)
