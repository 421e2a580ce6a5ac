"""Records that know where they come from, for errors that name the place."""

from __future__ import annotations

from collections.abc import Generator
from contextlib import AbstractContextManager
from typing import NamedTuple

from .._native import Scanner

_NUMBER_BITS = 40


def place_of(path: str, index: int) -> str:
    return f"{path}: record {index}"


class Record(NamedTuple):
    payload: bytes
    path: str
    number: int
    shard: int = 0

    @property
    def key(self) -> int:
        """A number that tells the record from the others of its source, wherever the files are."""
        return self.shard << _NUMBER_BITS | self.number

    def place(self) -> str:
        return place_of(self.path, self.number)


def shard_and_number(key: int) -> tuple[int, int]:
    """Takes a `Record.key` apart."""
    return divmod(key, 1 << _NUMBER_BITS)


def records_of(
    opened: AbstractContextManager[Scanner], shard: int = 0, read_size: int | None = None
) -> Generator[Record, None, None]:
    with opened as scanner:
        scanner.read_size = read_size or scanner.read_size
        while payloads := scanner.records():
            for number, payload in enumerate(payloads, scanner.index - len(payloads)):
                yield Record(payload, scanner.path, number, shard)
