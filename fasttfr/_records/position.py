"""Which epoch a pass reads and how far it has come, and that as a small state."""

from __future__ import annotations

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass
from typing import Any

from .._catalog.shards import Shard
from .._options import checked_int
from .._storage.location import Location
from .._threads import map_all, worker_count

_VERSION = 1
_SAMPLED_BYTES = 1 << 16


@dataclass
class Position:
    epoch: int
    done: int = 0  # records or pictures


def shards_digest(shards: list[Shard]) -> str:
    """Returns a digest of the shards that stays the same when they are moved or copied.

    Without a manifest, it covers only the files' sizes and the start of the first.
    """

    def described(shard: Shard) -> object:
        if shard.entry is not None:
            return shard.entry.records, shard.entry.crc32c
        if not isinstance(shard.source, Location):
            return shard.path
        size = shard.following(lambda file: file.size())
        if shard is not shards[0] or not size:  # a pipe has no size, and must not be read
            return size
        with shard.open(sparingly=True) as file:
            return size, file.read(_SAMPLED_BYTES)

    descriptions = map_all(described, shards, worker_count(None))
    return hashlib.sha256(repr(descriptions).encode()).hexdigest()[:16]


def _state_of(position: Position, data: str, options: dict[str, Any]) -> dict[str, Any]:
    """Returns the state to save. `options` must be as JSON gives them back."""
    return {"version": _VERSION, **vars(position), "data": data, "options": options}


def _position_in(state: Mapping[str, Any], data: str, options: dict[str, Any]) -> Position:
    """Returns a state's position, or raises if it was taken on other data or with other options."""
    expected = _state_of(Position(0), data, options)
    if (
        not isinstance(state, Mapping)
        or state.get("version") != _VERSION
        or expected.keys() - state
        or not isinstance(state["options"], Mapping)
    ):
        raise ValueError("this is not what state_dict() of this release gives; pass that whole")
    if state["options"].keys() != options.keys():
        raise ValueError("the state is from another kind of stream or loader; load it into that")
    for name, value in options.items():
        # All ranks step together, and a framework may save the state of only one.
        if name != "rank" and state["options"][name] != value:
            raise ValueError(
                f"the state was taken with {name}={state['options'][name]!r}, but here that is "
                f"{value!r}; use the same options. To start the epoch again instead, call "
                "set_epoch(state['epoch'])"
            )
    if state["data"] != data:
        raise ValueError(
            "the state was taken on other records; open the same dataset, or start the epoch "
            "again with set_epoch(state['epoch'])"
        )
    return Position(*(checked_int(name, state[name], 0) for name in ("epoch", "done")))


class Resumable(ABC):
    """A reader of which each pass is the next epoch, and which can go on from a saved place."""

    def __init__(self) -> None:
        self._next = self._latest = Position(0)  # of the next pass, and what a state tells
        self._waiting: Position | None = None  # of a pass that nothing has been read from yet

    @abstractmethod
    def _identity(self) -> tuple[str, dict[str, Any]]:
        """Returns a digest of the data, and the options that a state must share."""

    def _aim(self, position: Position) -> None:
        """Makes the next pass start at this position, or a pass that has not read anything yet."""
        # Lightning makes a pass's iterator first, and says only then which epoch it is for.
        if self._waiting is not None:
            self._waiting.epoch, self._waiting.done = position.epoch, position.done
        self._next = self._latest = copy(position)

    def _new_pass(self) -> Position:
        self._latest = self._waiting = copy(self._next)
        self._next = Position(self._next.epoch + 1)
        return self._latest

    def _begin(self, position: Position) -> None:
        """Call this just before the pass's first record is read."""
        if self._waiting is position:
            self._waiting, self._next = None, Position(position.epoch + 1)

    def _advance(self, position: Position, count: int) -> None:
        position.done += count
        self._latest = position  # also after set_epoch, or a look at another pass

    def _end(self, position: Position) -> None:
        if self._latest is position:
            self._latest = self._next

    def set_epoch(self, epoch: int) -> None:
        """Choose the epoch of the next pass, with the same number on every rank.

        A loaded state of that epoch stays in force.
        """
        epoch = checked_int("epoch", epoch, 0)
        known = (each for each in (self._waiting, self._next) if each and each.epoch == epoch)
        self._aim(next(known, Position(epoch)))

    def state_dict(self) -> dict[str, Any]:
        """Return where the latest pass is, as a small dict that JSON can hold."""
        return _state_of(self._latest, *self._identity())

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Make the next pass go on from there. The state may be that of any rank.

        Other data or options raise ``ValueError``.
        """
        self._aim(_position_in(state, *self._identity()))
