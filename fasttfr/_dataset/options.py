"""Checks the arguments that all resumable jobs share: which shards to write, and how to run."""

from __future__ import annotations

import math
import numbers
import tempfile
import time
from collections.abc import Mapping
from typing import Any

from .._messages import arg, arg_value
from .._options import bad_argument, byte_size, checked_int, flag, optional_flag, refuse, seed_of
from .._storage.compression import compression_of
from .._storage.local import LocalPath
from .._storage.location import Location, PathLike, StorageOptions, locate
from .._threads import worker_count
from .naming import (
    DEFAULT_TEMPLATE,
    check_template,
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


def _part(value: object) -> tuple[int, int] | None:
    if value is None:
        return None
    if not isinstance(value, tuple | list) or len(value) != 2:
        raise TypeError(bad_argument("part", "(i, n), such as (0, 4) for the first of four", value))
    parts = checked_int(f"{arg('part')}'s n", value[1])
    number = f"{arg('part')}'s i, which counts from 0,"
    return checked_int(number, value[0], 0, parts - 1), parts


def is_one_file(out: Location) -> bool:
    return names_one_file(out.name) and not out.is_folder()


class ShardOptions:
    """Which shards are written, under what names. `file_name` is set for one file."""

    def __init__(
        self,
        out: Location,
        *,
        shards: int | None,
        shard_size: int | str,
        shuffle: bool,
        seed: int,
        compression: str | None,
        name: str | None,
        default_name: str = DEFAULT_TEMPLATE,
    ) -> None:
        self.shards = None if shards is None else checked_int("shards", shards)
        self.shard_size = byte_size("shard_size", shard_size)
        self.shuffle, self.seed = flag("shuffle", shuffle), seed_of(seed)
        self.location, self._name = out, name
        self.file_name = out.name if is_one_file(out) else None
        self.folder = out.parent if self.file_name else out
        template = default_name if name is None else check_template(name)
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
        """No shard is empty, unless it is the only one, which lets a glob find the split."""
        count = max(min(wanted, records), 1)
        if count > 1 and "index" not in template_fields(self.template):
            refuse(f"{arg('name')} must hold {{index}} for {count} shards, got {self.template!r}")
        return count

    def stored(self) -> dict[str, Any]:
        """As a manifest's options hold them."""
        return {
            "name": self.template,
            "shards": self.shards,
            "shard_size": self.shard_size,
            "shuffle": self.shuffle,
            "seed": self.seed,
            "compression": self.compression,
        }


class JobOptions:
    """How a job runs. None of these changes a shard's bytes, so a repeated call may differ."""

    raises, dry_run = False, False
    max_skipped: int | float | None = None

    def __init__(
        self,
        *,
        workers: int | None,
        overwrite: bool,
        fsync: bool | None,
        progress: bool | Callback | None,
        executor: Any,
        part: tuple[int, int] | None,
        storage_options: StorageOptions,
        scratch: PathLike | None,
    ) -> None:
        self.started, self.workers = time.perf_counter(), worker_count(workers)
        self.overwrite, self.fsync = flag("overwrite", overwrite), optional_flag("fsync", fsync)
        if progress not in (None, True, False) and not callable(progress):
            raise TypeError(bad_argument("progress", "True, False or a function", progress))
        if executor is not None and not hasattr(executor, "submit"):
            raise TypeError(
                "executor must be a Dask Client or a concurrent.futures.Executor, got "
                + type(executor).__name__
            )
        self.progress, self.executor, self.part = progress, executor, _part(part)
        self.storage_options = storage_options
        folder = None if scratch is None else locate(scratch)
        if not isinstance(folder, LocalPath | None):
            raise ValueError(bad_argument("scratch", "a local folder", scratch))
        self.scratch = folder

    def spool_folder(self, out: Location | None) -> LocalPath:
        """`out` is the folder that the job writes, if it writes one."""
        if self.scratch is not None:
            return self.scratch
        return out / META_FOLDER if isinstance(out, LocalPath) else LocalPath(tempfile.gettempdir())
