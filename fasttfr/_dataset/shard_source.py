"""What the scheduler and the executors pack into a shard, whatever its records are made from."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from .._native import Output, Run
from .._skips import Skip
from .items import Items
from .manifest import ShardEntry

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer


def digest(parts: Iterable[ReadableBuffer]) -> str:
    hashed = hashlib.sha256()
    for part in parts:
        hashed.update(memoryview(part).nbytes.to_bytes(8, "little"))
        hashed.update(part)
    return hashed.hexdigest()[:32]


class Comparison(NamedTuple):
    """How a stored shard relates to the one that would be packed now."""

    is_same: bool
    restamped: Items | None = None  # its item list, if nothing changed but the inputs' stamps
    change: str | None = None  # says which input would no longer give its stored record


class ShardPacker(Protocol):
    """Turns a source's items into records. Threads share it, each with its own Run and items."""

    is_native: bool  # most items need no Python, so long runs pay
    short_run: int  # otherwise, how many items are worth a run when threads share the shard
    least_run: int  # fewer items than this cost more each

    @property
    def record_sizes(self) -> NDArray[np.int64]:
        """The size of each item's record, which is 0 until it is packed, and if it is skipped."""

    def begin_run(self, run: Run, start: int, stop: int) -> None:
        """Is called before `pack`, for the items from `start` to `stop`."""

    def pack(self, run: Run, start: int, stop: int, output: Output | None, limit: int) -> int:
        """Packs some items, up to about `limit` bytes in `run`, and returns the next item.

        With an `output`, it may write the run there as it goes.
        """

    def describe(self, entry: ShardEntry) -> Items | None:
        """Adds the skips and whatever else is known once all is packed. Returns the item list."""

    def cancel(self) -> None:
        """Makes `pack` return soon, on every thread."""

    def close(self) -> None: ...


class ShardSource(Protocol):
    """The items of one shard in order, each of which gives one record or is skipped."""

    def __len__(self) -> int:
        """How many items there are to pack."""

    def place(self, item: int) -> str:
        """Names the item at a position in the shard's plan."""

    def compare(self, entry: ShardEntry, items: Items | None) -> Comparison:
        """Compares the items with a stored shard and its item list, without packing any."""

    def is_checked(self, entry: ShardEntry) -> bool:
        """Whether that shard's items were checked at least as deeply as these would be."""

    def checked_as(self, entry: ShardEntry) -> ShardSource:
        """Returns the same items, to be checked as deeply as that shard's were."""

    def portable(self) -> ShardSource:
        """Returns a copy that pickles, and holds only what this shard needs."""

    def open(self, on_skip: Callable[[str, Skip], None]) -> ShardPacker:
        """Returns the packer. `on_skip` gets each skip's place and reason, and may end the job."""
