"""The files that hold members, such as archives and the spool, and reading a member from them."""

from __future__ import annotations

import os
import threading
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._errors import DatasetError
from .._messages import arg, safe_text
from .._native import Strings, read_up_to, zip_data_offset
from .._system import descriptor_limit, fsencode, native, open_file
from .base import FileVersion, Location
from .failures import changed
from .local import version_of
from .remote import RangeReader, RemotePath
from .spool import SpoolFile

MemberArray = NDArray[np.void]  # of the type MEMBER
Place = Callable[[], str]  # names a member, if there is an error

# The kinds of C's ftr_member, and two more for members that have no bytes.
FILE, FOLDER, HARD_LINK, SYMBOLIC_LINK, SPECIAL, SPARSE, BROKEN_LINK, NO_BYTES = range(8)
STORED, DEFLATED, ENCRYPTED, BARE = 0, 8, 0xFFFE, 0xFFFF

_METHOD_NAMES = {9: "Deflate64", 12: "bzip2", 14: "LZMA", 93: "Zstandard", 95: "xz", 98: "PPMd"}
_USUAL_HEADER = 512  # bytes of a zip's local header, which states its own size
_SHARE_OF_DESCRIPTORS = 4  # the rest are for the workers, and for the user's program


class Member(NamedTuple):
    """One row of MemberArray."""

    offset: int
    packed_size: int
    size: int
    crc: int
    volume: int
    method: int
    kind: int
    dos_name: bool  # The name is in a code page that the zip does not state.

    @property
    def is_file(self) -> bool:
        return self.kind == FILE


def damaged(place: object, problem: str, offset: int) -> DatasetError:
    return DatasetError(
        f"{place} is damaged or incomplete: {problem}, at offset {offset}; copy or download it "
        "again"
    )


def check_members(members: MemberArray, place: Callable[[int], str]) -> None:
    """Raises for a zip's member whose name or bytes cannot be read."""
    if members["dos_name"].any():
        raise DatasetError(
            f"{place(int(np.argmax(members['dos_name'])))} is named in a code page that its zip "
            "does not state; unpack the zip on the system that made it, or with `unzip -O "
            "CODEPAGE`, and pass the folder"
        )
    odd = (members["method"] != BARE) & (members["method"] != STORED)
    odd = np.flatnonzero(odd & (members["method"] != DEFLATED))
    if not len(odd):
        return
    method = int(members["method"][odd[0]])
    member = place(int(odd[0]))
    if method == ENCRYPTED:
        raise DatasetError(
            f"{member} is encrypted; unpack the zip with its password, and pass the folder"
        )
    name = _METHOD_NAMES.get(method, f"method {method}")
    raise DatasetError(
        f"{member} is compressed with {name}, and only stored and deflated members are read; "
        "unpack the zip, as with `7z x`, and pass the folder"
    )


@dataclass
class Volume:
    """A file that holds members. `mark` changes whenever the bytes of its members may have.

    A spool's `location` is None if only this process can read it.
    """

    location: Location | None
    version: FileVersion
    mark: int
    is_spool: bool = False

    def check(self, now: FileVersion) -> None:
        if not self.version._replace(inode=0).is_still(now):
            raise self.changed()

    def changed(self) -> OSError:
        return changed(str(self.location or "the spool"))


def _close_all(descriptors: dict[int, int]) -> None:
    while descriptors:
        os.close(descriptors.popitem()[1])


class Volumes:
    """A call's volumes, by number.

    Threads may share it, and it pickles. It keeps some files open for as long as it lives.
    """

    def __init__(self, volumes: list[Volume] | None = None) -> None:
        self._volumes = volumes or []
        self._spools: dict[int, SpoolFile] = {}
        self._held: dict[int, int] = {}  # descriptors
        self._lock = threading.Lock()
        self._most_held = descriptor_limit() // _SHARE_OF_DESCRIPTORS
        weakref.finalize(self, _close_all, self._held)

    def __reduce__(self) -> tuple[Any, ...]:
        return Volumes, (self._current(),)

    def close(self) -> None:
        """Lets go of the files, which may have been deleted meanwhile."""
        _close_all(self._held)

    def take(self, numbers: list[int]) -> Volumes:
        """Returns these volumes, numbered from 0, for another process. Any spool must be shared."""
        current = self._current()
        return Volumes([current[number] for number in numbers])

    def add(self, location: Location) -> int:
        version = location.version()
        with self._lock:
            self._volumes.append(Volume(location, version, version.mark))
            return len(self._volumes) - 1

    def add_spool(self, file: SpoolFile, mark: int) -> int:
        """Returns the new volume's number. A file is added once for each mark of its members."""
        with self._lock:
            self._volumes.append(Volume(file.path, file.version(), mark, is_spool=True))
            self._spools[len(self._volumes) - 1] = file
            return len(self._volumes) - 1

    def __len__(self) -> int:
        return len(self._volumes)

    def __getitem__(self, number: int) -> Volume:
        return self._volumes[number]

    def _current(self) -> list[Volume]:
        """Returns the volumes with fresh versions, since a spool may have grown."""
        versions = {file: file.version() for file in set(self._spools.values())}
        for number, file in self._spools.items():
            self._volumes[number].version = versions[file]
        return self._volumes

    def marks(self) -> NDArray[np.int64]:
        return np.array([volume.mark for volume in self._volumes], np.int64)

    def is_remote(self, number: int) -> bool:
        return isinstance(self._volumes[number].location, RemotePath)

    def _open(self, number: int) -> int:
        volume = self._volumes[number]
        assert volume.location is not None
        try:
            descriptor = open_file(native(volume.location.absolute), os.O_RDONLY)
        except FileNotFoundError:
            if not volume.is_spool:
                raise
            raise FileNotFoundError(
                safe_text(
                    f"{volume.location} is not there; for {arg('scratch')}, name a folder that all "
                    "workers share"
                )
            ) from None
        try:
            volume.check(version_of(os.fstat(descriptor)))
        except BaseException:
            os.close(descriptor)
            raise
        return descriptor

    def descriptor(self, number: int) -> int:
        """Returns a local volume's descriptor, or -1 if too many are open already."""
        if number not in self._held:
            with self._lock:
                if number in self._spools:
                    return self._spools[number].file.fileno()
                if number not in self._held and len(self._held) < self._most_held:
                    self._held[number] = self._open(number)
        return self._held.get(number, -1)

    def for_core(self, numbers: list[int]) -> tuple[Strings, NDArray[np.int64]]:
        """Returns each volume's path, and its size, time and descriptor. Only `numbers` are set."""
        paths, rows = [b""] * len(self._volumes), np.full((len(self._volumes), 3), -1, np.int64)
        for number in numbers:
            volume = self._volumes[number]
            paths[number] = fsencode(native(volume.location.absolute) if volume.location else "")
            rows[number] = (*volume.version[:2], self.descriptor(number))
        return Strings.of(paths), rows

    def check_unchanged(self, numbers: list[int]) -> None:
        """Raises if one of these volumes has been written to while it was held open."""
        for number in numbers:
            if number in self._held:
                self._volumes[number].check(version_of(os.fstat(self._held[number])))

    def read_up_to(self, number: int, offset: int, size: int) -> bytes:
        volume = self._volumes[number]
        if isinstance(volume.location, RemotePath):
            end = min(offset + size, volume.version.size)
            return RangeReader(volume.location, volume.check)(offset, end) if offset < end else b""
        if (descriptor := self.descriptor(number)) >= 0:
            return read_up_to(descriptor, offset, size)
        with open(self._open(number), "rb", buffering=0) as file:
            return read_up_to(file.fileno(), offset, size)

    def read_at(self, number: int, offset: int, size: int) -> bytes:
        data = self.read_up_to(number, offset, size)
        if len(data) < size:
            raise self._volumes[number].changed()
        return data

    def pieces(self, member: Member, place: Place, step: int) -> Iterator[bytes]:
        """Yields a member's bytes, up to `step` at a time. A zip's checksum is compared last."""
        if member.method == BARE:
            for done in range(0, member.size, step):
                yield self.read_at(
                    member.volume, member.offset + done, min(step, member.size - done)
                )
            return
        from isal import igzip_lib, isal_zlib

        size = crc = 0
        packed = self._packed(member, place, step)
        try:
            for piece in packed if member.method == STORED else _inflated(packed, step):
                size, crc = size + len(piece), isal_zlib.crc32(piece, crc)
                if size > member.size:
                    break
                yield bytes(piece)
        except igzip_lib.IsalError:  # type: ignore[misc,unused-ignore]
            size = -1
        if (size, crc) != (member.size, member.crc):
            raise self._damaged(member, place, "its bytes fail their checksum")

    def _damaged(self, member: Member, place: Place, problem: str) -> DatasetError:
        self.check_unchanged([member.volume])
        return damaged(place(), problem, member.offset)

    def _packed(self, member: Member, place: Place, step: int) -> Iterator[memoryview]:
        """Yields the bytes as stored. Its first read takes the header too, to spare a request."""
        wanted = _USUAL_HEADER + min(step, member.packed_size)
        first = self.read_up_to(member.volume, member.offset, wanted)
        if not (start := zip_data_offset(first)):
            raise self._damaged(member, place, "its header is missing")
        end = start + member.packed_size
        yield memoryview(first)[start:end]
        for at in range(max(start, len(first)), end, step):
            yield memoryview(
                self.read_up_to(member.volume, member.offset + at, min(step, end - at))
            )

    def read(self, member: Member, place: Place) -> bytes:
        step = min(max(member.size, member.packed_size) + 1, 1 << 30)
        return b"".join(self.pieces(member, place, step))


def _inflated(packed: Iterator[memoryview], step: int) -> Iterator[bytes]:
    from isal import igzip_lib

    inflater = igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_DEFLATE)
    for piece in packed:
        while not inflater.eof and (piece or not inflater.needs_input):
            yield inflater.decompress(piece, step)
            piece = piece[:0]
