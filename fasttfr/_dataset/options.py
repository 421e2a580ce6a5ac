"""The options that all resumable jobs share: which shards to write, and how to run."""

from __future__ import annotations

import math
import numbers
import tempfile
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from .._messages import arg, arg_value
from .._options import bad_argument, checked_int, refuse
from .._storage.compression import compression_of
from .._storage.local import LocalPath
from .._storage.location import Location, PathLike, StorageOptions, locate
from .._threads import worker_count
from .naming import (
    DEFAULT_TEMPLATE,
    literal,
    names_one_file,
    split_name,
    template_fields,
    with_compression,
)
from .progress import Callback
from .split import META_FOLDER


def checked_fractions(split: Mapping[Any, Any]) -> dict[str, float]:
    shares = list(split.values())
    numeric = all(isinstance(each, numbers.Real) and not isinstance(each, bool) for each in shares)
    if (
        not numeric
        or not all(each > 0 for each in shares)
        or not math.isclose(sum(shares), 1, abs_tol=1e-6)
    ):
        example = {"train": 0.9, "validation": 0.1}
        refuse(
            f"{arg('split')}'s fractions must be positive and add up to 1, as in "
            f"{arg_value(example)}; got {dict(split)!r}"
        )
    return {name: float(split[name]) for name in sorted(map(split_name, split))}


def checked_part(name: str, value: object) -> tuple[int, int]:
    if not isinstance(value, tuple | list) or len(value) != 2:
        raise TypeError(bad_argument(name, "(i, n), such as (0, 4) for the first of four", value))
    parts = checked_int(f"{arg(name)}'s n", value[1])
    number = f"{arg(name)}'s i, which counts from 0,"
    return checked_int(number, value[0], 0, parts - 1), parts


def checked_scratch(name: str, value: PathLike) -> LocalPath:
    if not isinstance(folder := locate(value), LocalPath):
        raise ValueError(bad_argument(name, "a local folder", value))
    return folder


def check_one_mode(append: bool, overwrite: bool) -> None:
    if append and overwrite:
        refuse(
            f"{arg('append', True)} keeps what is stored and {arg('overwrite', True)} replaces it; "
            "pass one of them"
        )


def check_groups_are_cut(group_by: object, split: object) -> None:
    if group_by is not None and not isinstance(split, dict):
        example = {"train": 0.9, "validation": 0.1}
        refuse(
            f"{arg('group_by')} keeps groups within the fractions of {arg('split')}; pass those "
            f"too, as in {arg('split', example)}"
        )


def is_one_file(out: Location) -> bool:
    return names_one_file(out.name) and not out.is_folder()


class ShardOptions:
    """Which shards are written, under what names. `file_name` is set for one file."""

    def __init__(
        self,
        out: Location,
        *,
        shards: int | None,
        shard_size: int,
        shuffle: bool,
        seed: int,
        compression: str | None,
        name: str | None,
        default_name: str = DEFAULT_TEMPLATE,
    ) -> None:
        self.shards, self.shard_size, self.shuffle, self.seed = shards, shard_size, shuffle, seed
        self.location, self._name = out, name
        self.file_name = out.name if is_one_file(out) else None
        self.folder = out.parent if self.file_name else out
        template = name or default_name
        if self.file_name:
            if self.shards not in (None, 1) or name is not None:
                self._refuse_one_file()
            template, self.shards = literal(self.file_name), 1
        self.compression = compression_of(compression, template)
        self.template = template if self.file_name else with_compression(template, self.compression)

    def _refuse_one_file(self) -> None:
        refuse(
            f"{str(self.location)!r} names one file, which has one shard and one split; for "
            f"{arg('shards')}, {arg('name')} or several splits, give a folder"
        )

    def check_several_splits(self) -> None:
        if self.file_name:
            self._refuse_one_file()
        if "split" not in template_fields(self.template):
            refuse(f"{arg('name')} must hold {{split}} for several splits, got {self._name!r}")

    def shard_count(self, wanted: int, records: int) -> int:
        """Returns the number of shards to write.

        No shard is empty, unless it is the only one, which lets a glob find the split.
        """
        count = max(min(wanted, records), 1)
        if count > 1 and "index" not in template_fields(self.template):
            refuse(f"{arg('name')} must hold {{index}} for {count} shards, got {self.template!r}")
        return count

    def settled(self) -> dict[str, Any]:
        """Returns the values of the options that depend on others."""
        return {"name": self.template, "shards": self.shards, "compression": self.compression}


@dataclass
class JobOptions:
    """How a job runs. None of these changes a shard's bytes, so a repeated call may differ."""

    workers: int
    overwrite: bool
    fsync: bool | None
    progress: bool | Callback | None
    executor: Any
    part: tuple[int, int] | None
    storage_options: StorageOptions
    scratch: LocalPath | None
    on_error: str = "skip"
    max_skipped: int | float | None = None
    dry_run: bool = False
    append: bool = False
    started: float = field(default_factory=time.perf_counter)

    def __post_init__(self) -> None:
        self.workers = worker_count(self.workers)
        check_one_mode(self.append, self.overwrite)
        if self.dry_run:  # whose spool no worker may see
            self.executor = None

    @property
    def raises(self) -> bool:
        return self.on_error == "raise"

    def spool_folder(self, out: Location | None) -> LocalPath:
        """Returns the folder for the spool. `out` is the folder that the job writes, if any."""
        if self.scratch is not None:
            return self.scratch
        return out / META_FOLDER if isinstance(out, LocalPath) else LocalPath(tempfile.gettempdir())
