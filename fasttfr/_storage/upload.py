"""Writes one remote file, on a condition where the store can check one."""

from __future__ import annotations

import errno
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, cast

from .._messages import warn
from .._native import crc32c
from .._threads import clear_up
from .base import Location, PendingFile
from .failures import explaining_errors, status_of
from .transfers import BLOCK_SIZE, Download

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

    from .remote import RemotePath

# Cloudflare R2 wants equal parts. But S3 takes 10,000, so past 70 GiB they have to grow.
_EQUAL_PARTS, _PARTS_PER_DOUBLING, _LARGEST_PART = 9000, 100, 4 << 30
_CONFLICT, _CONDITION_FAILED, _NOT_IMPLEMENTED = 409, 412, 501


def _condition(target: RemotePath) -> dict[str, Any]:
    """Returns the keywords that make s3fs or gcsfs write only over the expected file."""
    tag = target.expected_tag
    if tag is None or not target.back_end.takes_conditions:
        return {}
    if target.back_end.library == "s3fs":
        return {"IfMatch": tag} if tag else {"IfNoneMatch": "*"}
    return {"if_generation_match": tag} if tag else {"mode": "create"}


def _holds(target: RemotePath, size: int, crc: int) -> bool:
    with suppress(FileNotFoundError), target.open() as file:
        if cast(Download, file).version.size == size:
            stored = 0
            while block := file.read(min(size, BLOCK_SIZE)):
                stored = crc32c(block, stored)
            return stored == crc
    return False


def write_on_condition(
    target: RemotePath, write: Callable[[dict[str, Any]], object], size: int, crc: int
) -> bool:
    """Calls `write` with the keywords of the target's condition, and returns whether it wrote.

    A failed condition raises FileExistsError, unless the target has this size and CRC already:
    another run of the job has stored it, or an earlier attempt whose reply was lost.
    """
    condition = _condition(target)
    with explaining_errors(target.shown):
        try:
            write(condition)
            return True
        except Exception as error:
            is_taken = any(isinstance(each, FileExistsError) for each in (error, error.__cause__))
            status = _CONDITION_FAILED if is_taken else status_of(error)
            if not condition or status not in (_CONFLICT, _CONDITION_FAILED, _NOT_IMPLEMENTED):
                raise
    if status == _NOT_IMPLEMENTED:
        target.back_end.takes_conditions = False
        return write_on_condition(target, write, size, crc)
    if _holds(target, size, crc):
        return False
    raise FileExistsError(errno.EEXIST, "Another job has written it meanwhile", target.shown)


class Upload(PendingFile):
    """Without `staging`, this is a multipart upload, and completing it publishes the file.

    Otherwise the file is written at `staging`, and moved to publish it.
    """

    def __init__(self, target: RemotePath, staging: RemotePath | None) -> None:
        self._target, self._staging = target, staging
        self._is_s3 = target.back_end.library == "s3fs"
        self._part_size = self._room = BLOCK_SIZE
        self._parts = self._size = self._crc = 0
        # Cloud Storage takes its condition at the start, and checks it at the end.
        condition = {} if staging or self._is_s3 else _condition(target)
        mode = "xb" if condition.pop("mode", None) else "wb"
        self._file = (staging or target).call(
            "open", mode, block_size=BLOCK_SIZE, autocommit=staging is not None, **condition
        )

    def write(self, data: ReadableBuffer) -> None:
        # fsspec sends its whole buffer once that is full, so equal parts need exact filling.
        view = memoryview(data).cast("B")
        self._size, self._crc = self._size + len(view), crc32c(view, self._crc)
        while view:
            piece, view = view[: self._room], view[self._room :]
            with explaining_errors(self._target.shown):
                self._file.write(piece)
            self._room -= len(piece)
            if not self._room:
                self._parts += 1
                if self._parts >= _EQUAL_PARTS and self._parts % _PARTS_PER_DOUBLING == 0:
                    self._file.blocksize = self._part_size = min(2 * self._part_size, _LARGEST_PART)
                self._room = self._part_size

    def finish(self) -> None:
        with explaining_errors(self._target.shown):
            self._file.close()

    def _commit(self, condition: dict[str, Any]) -> None:
        if self._is_s3:
            self._file.s3_additional_kwargs = self._file.fs.s3_additional_kwargs | condition
        self._file.commit()

    def publish(self, target: Location | None = None) -> None:
        if self._staging is None:
            if not write_on_condition(self._target, self._commit, self._size, self._crc):
                self.discard()
        elif self._staging.put_at(target or self._target):
            try:
                self._staging.remove()
            except PermissionError:
                warn(
                    f"{self._staging} is a copy that may not be removed from here; delete it later"
                )

    def _discard(self) -> None:
        with suppress(Exception):
            (self._file.close if self._staging else self._file.discard)()
        if self._staging is not None:
            with suppress(OSError):
                self._staging.remove()

    def discard(self) -> None:
        if self._staging is None:
            self._file.closed = True  # Closing, as the garbage collector does, uploads the buffer.
        clear_up(self._discard)
