"""How far a pass has come, as a small state that is refused for other data or options."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from .._catalog.contents import Shard
from .._options import checked_int
from .._storage.location import Location
from .._threads import map_all, worker_count

_VERSION = 1
_SAMPLED_BYTES = 1 << 16


@dataclass
class Position:
    epoch: int
    done: int = 0  # records or pictures


def digest_of(shards: list[Shard]) -> str:
    """It stays the same when files are moved or copied. Without a manifest, it is of their sizes
    and of the start of the first."""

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


def state_of(position: Position, data: str, options: dict[str, Any]) -> dict[str, Any]:
    """`options` are as JSON gives them back."""
    return {"version": _VERSION, **vars(position), "data": data, "options": options}


def position_in(state: Mapping[str, Any], data: str, options: dict[str, Any]) -> Position:
    expected = state_of(Position(0), data, options)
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
        if state["options"][name] != value:
            raise ValueError(
                f"the state was taken with {name}={state['options'][name]!r}, but here that is "
                f"{value!r}; use the same options, and give each rank its own state. To start "
                "the epoch again instead, call set_epoch(state['epoch'])"
            )
    if state["data"] != data:
        raise ValueError(
            "the state was taken on other records; open the same dataset, or start the epoch "
            "again with set_epoch(state['epoch'])"
        )
    return Position(*(checked_int(name, state[name], 0) for name in ("epoch", "done")))
