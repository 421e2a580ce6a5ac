"""What a call is to write: its records, and the rows of each shard of each split."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._native import Strings, permutation
from .._skips import Skip
from .items import Items
from .manifest import Manifest
from .options import ShardOptions
from .schema import Specs
from .shard_source import ShardSource
from .split import Split

if TYPE_CHECKING:
    from .folder import OutputFolder
    from .resume import SplitJob

Rows: TypeAlias = "range | NDArray[np.integer[Any]]"  # numbers of a call's records


def as_array(rows: Rows) -> NDArray[np.integer[Any]]:
    return np.arange(rows.start, rows.stop) if isinstance(rows, range) else rows


def shuffled(rows: Rows, seed: int) -> Rows:
    """Shuffles rising rows, into four bytes each if they fit."""
    order: NDArray[Any] = permutation(len(rows), seed)
    order = order.astype(np.uint32) if not len(rows) or rows[-1] < 2**32 else order
    if not isinstance(rows, range):
        return rows.astype(order.dtype).take(order)
    order += rows.start
    return order


def even_bounds(rows: int, shards: int) -> list[int]:
    """Returns where each shard starts and the last ends. Sizes differ by at most one row."""
    return [rows * index // max(shards, 1) for index in range(shards + 1)]


@dataclass(frozen=True)
class SplitPlan:
    """Shard i has rows[bounds[i]:bounds[i + 1]]. `job` is the manifest, as far as it is known.

    An append plans no rows for the shards of the split that it `extends`. Its job has the stored
    schema, and `new_specs` are those that the new records are known to have before they are packed.

    `lists` are item lists by shard: an append's newer ones for stored shards, or those that a
    rewrite hands on.
    """

    split: Split
    job: Manifest
    rows: Rows
    bounds: Sequence[int]
    extends: Manifest | None = None
    lists: Mapping[int, Items] = field(default_factory=dict)
    new_specs: Specs = field(default_factory=dict)

    def shard(self, index: int) -> Rows:
        return self.rows[self.bounds[index] : self.bounds[index + 1]]


class Records(ABC):
    """The records that a call may write, one to a row, and the way in which they are packed."""

    unit: str  # what users call one
    has_heavy_tasks = False  # so an executor gets them a few at a time
    item_keys: Strings | None = None  # if each row is an input with a name, and can be skipped
    left_out: Mapping[int, Skip] = {}  # the rows that are skipped before they reach a plan

    @abstractmethod
    def shard(self, plan: SplitPlan, index: int) -> ShardSource: ...

    @abstractmethod
    def size(self, rows: Rows) -> float:
        """Returns or estimates the size of these records in bytes, before compression."""

    def place(self, row: int) -> str:
        """Names a row for the user."""
        return f"{self.unit} {row}"

    def prepare(self, jobs: Sequence[SplitJob]) -> None:  # noqa: B027
        """Is called once the splits are claimed, and before their missing shards are written."""

    def approve(self, jobs: Sequence[SplitJob], is_complete: bool) -> None:  # noqa: B027
        """Raises if what was written is not to be published. A complete job commits next."""

    def report_fields(self, jobs: Sequence[SplitJob], folder: OutputFolder) -> dict[str, Any]:
        """Is called last, and returns further fields of the report."""
        return {}


def laid_out(
    records: Records,
    split: Split,
    job: Manifest,
    rows: Rows,
    output: ShardOptions,
    shards: int | None = None,
) -> SplitPlan:
    """Orders a split's rows, cuts them into shards, and sets the job's `shard_count`."""
    if shards is None:
        wanted = output.shards or math.ceil(records.size(rows) / output.shard_size)
        shards = output.shard_count(wanted, len(rows))
    job.shard_count = shards
    rows = shuffled(rows, output.seed) if output.shuffle else rows
    return SplitPlan(split, job, rows, even_bounds(len(rows), shards))


@dataclass(frozen=True)
class Plan:
    """All its splits change in one commit, in which those that are `removed` go too.

    With `stages`, not even a new split shows a shard before that. With `builds_on_stored`, the
    commit is refused if another call has changed one of the splits since this one began.
    """

    records: Records
    splits: list[SplitPlan]
    removed: Mapping[str, Manifest] = field(default_factory=dict)
    stages: bool = False
    builds_on_stored: bool = False
