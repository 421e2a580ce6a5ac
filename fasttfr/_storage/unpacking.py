"""Brings an archive to where its members can be read in any order, and lists them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from .._errors import DatasetError
from .._messages import size_text, warn
from .._native import Strings, is_tar_header, list_archive
from .decompression import decompressing
from .location import Location
from .pieces import PieceReader
from .spool import Spool, SpoolFile
from .volumes import BARE, FILE, Member, MemberArray, Volumes, damaged

MOST_NESTING = 4
# Everything that is spooled, or walked again as an archive inside an archive, counts.
_FREE_EXPANSION, _EXPANSION_RATIO = 256 << 20, 100

_STEP = 4 << 20
_HEAD = 512
_COMPRESSED = re.compile(rb"(?P<gz>\x1f\x8b\x08)|(?P<bz2>BZh[1-9]1AY&SY)|(?P<xz>\xfd7zXZ\0)")


class ArchiveEntries(NamedTuple):
    """An archive's entries, in its own order."""

    members: MemberArray
    names: Strings
    targets: Strings  # of a tar's links


def _decompressed(pieces: Iterator[bytes], codec: str, place: str) -> Iterator[bytes]:
    source = PieceReader(pieces)
    try:
        with decompressing(source, codec) as file:
            yield from iter(partial(file.read, _STEP), b"")
    except (EOFError, OSError) as error:
        if error is source.failure:  # The storage has failed, and not the archive.
            raise
        cut = isinstance(error, EOFError)
        problem = "it is cut short" if cut else f"it cannot be decompressed ({error})"
        raise damaged(place, problem, source.offset) from None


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
        """Returns the file as one member. It is spooled if its server sends no ranges."""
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
        """Counts bytes towards the limit, and raises once they pass it."""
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

    def list(self, member: Member, place: str) -> ArchiveEntries:
        """Lists an archive. Its content, and not its name, says which kind it is."""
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
            raise damaged(place, f"{problem} once it is decompressed" if codec else problem, at)
        if at:
            warn(
                f"{place} seems to end at offset {at}, but goes on, as tars do that were joined or "
                "padded; all members that follow are read. If it should not, some are missing: "
                "download it again"
            )
        members = members.copy()
        members["volume"] = member.volume
        return ArchiveEntries(members, names, targets)


def _is_tar(head: bytes) -> bool:
    is_empty_tar = head[:_HEAD] == bytes(_HEAD)
    return is_tar_header(head) or is_empty_tar
