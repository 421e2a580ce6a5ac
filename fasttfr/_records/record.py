"""Records that know where they come from, for errors that name the place."""

from __future__ import annotations

from collections.abc import Generator
from contextlib import AbstractContextManager
from typing import NamedTuple

from .._native import Scanner


def place_of(path: str, index: int) -> str:
    return f"{path}: record {index}"


class Record(NamedTuple):
    payload: bytes
    path: str
    number: int
    shard: int = 0

    @property
    def key(self) -> int:
        """Tells it from the other records of its dataset, wherever the files are."""
        return self.shard << 40 | self.number

    def place(self) -> str:
        return place_of(self.path, self.number)


def records_of(
    opened: AbstractContextManager[Scanner], shard: int = 0, read_size: int | None = None
) -> Generator[Record, None, None]:
    with opened as scanner:
        scanner.read_size = read_size or scanner.read_size
        while payloads := scanner.records():
            for number, payload in enumerate(payloads, scanner.index - len(payloads)):
                yield Record(payload, scanner.path, number, shard)
