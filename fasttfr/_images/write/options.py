"""Checks the arguments of write_images before any work, and lists those that a manifest stores."""

from __future__ import annotations

import json
import math
import numbers
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NoReturn, cast

from ..._messages import Message
from ..._options import bad_argument, byte_size, checked_int, choice, flag, seed_of
from ..._shards.naming import (
    DEFAULT_TEMPLATE,
    check_template,
    literal,
    names_one_file,
    split_name,
    template_fields,
    with_compression,
)
from ..._shards.progress import Callback
from ..._shards.split import Split
from ..._storage.compression import compression_of
from ..._storage.local import LocalPath
from ..._storage.location import Location, PathLike, StorageOptions, locate
from ..._tables.column import tidy
from ..._tables.declarations import type_text
from ..._threads import worker_count
from ..keys import RecordKeys
from ..labels.options import LabelOptions
from ..objects.options import ObjectOptions
from . import presets
from .recipe import Recipe


def _refuse(code: str, template: str, **fields: Any) -> NoReturn:
    raise ValueError(Message(code, template, **fields))


def _fractions(split: Mapping[Any, Any]) -> dict[str, float]:
    shares = list(split.values())
    numeric = all(isinstance(each, numbers.Real) and not isinstance(each, bool) for each in shares)
    if (
        not numeric
        or not all(each > 0 for each in shares)
        or not math.isclose(sum(shares), 1, abs_tol=1e-6)
    ):
        _refuse(
            "bad_fractions",
            "{@split}'s fractions must be positive and add up to 1, as in {@=example}; "
            "got {given!r}",
            example={"train": 0.9, "validation": 0.1},
            given=dict(split),
        )
    return {name: float(split[name]) for name in sorted(map(split_name, split))}


def _skip_limit(value: object) -> int | float | None:
    if value is None or isinstance(value, numbers.Integral):
        return value if value is None else checked_int("max_skipped", value, 0)
    if not isinstance(value, float) or not 0 <= value <= 1:
        raise ValueError(bad_argument("max_skipped", "a count, or a fraction from 0 to 1", value))
    return float(value)


def _part(value: object) -> tuple[int, int] | None:
    if value is None:
        return None
    if not isinstance(value, tuple | list) or len(value) != 2:
        raise TypeError(bad_argument("part", "(i, n), such as (0, 4) for the first of four", value))
    parts = checked_int(Message("part", "{@part}'s n"), value[1])
    number = Message("part", "{@part}'s i, which counts from 0,")
    return checked_int(number, value[0], 0, parts - 1), parts


class OutputOptions:
    """Which splits and shards are written, under what names. `file_name` is set for one file."""

    def __init__(
        self,
        out: Location,
        *,
        split: str | Mapping[str, float] | None,
        split_column: str | None,
        shards: int | None,
        shard_size: int | str,
        shuffle: bool,
        seed: int,
        compression: str | None,
        name: str | None,
        preset: str | None,
        split_folders: list[str] | None = None,
    ) -> None:
        """`split_folders` are the source's top folders, if they name the splits."""
        self.split_folders = split_folders
        self.split: str | dict[str, float] | list[str] = split_folders or "train"
        if split is not None:
            self.split = _fractions(split) if isinstance(split, Mapping) else split_name(split)
        if split_column is not None and self.split != "train":
            _refuse("two_splits", "{@split_column} names the splits, so leave {@split} out")
        self.shards = None if shards is None else checked_int("shards", shards)
        self.shard_size = byte_size("shard_size", shard_size)
        self.shuffle, self.seed = flag("shuffle", shuffle), seed_of(seed)
        self.location = out
        self.file_name = out.name if names_one_file(out.name) and not out.is_folder() else None
        self.folder = out.parent if self.file_name else out

        several = split_column is not None or len(self.split_names) > 1
        if self.file_name:
            if several or self.shards not in (None, 1) or name is not None or preset == "tfds":
                _refuse(
                    "one_file",
                    "{out!r} names one file, which has one shard and one split; for {@shards}, "
                    "{@name}, several splits or {@preset='tfds'}, give a folder",
                    out=str(out),
                )
            template, self.shards = literal(self.file_name), 1
        elif preset == "tfds":
            if name is not None or compression:
                _refuse(
                    "against_preset",
                    "{@preset='tfds'} fixes the file names and is uncompressed; drop {@name} and "
                    "{@compression}",
                )
            for each in self.split_names:
                presets.check_tfds_split(each)
            template = presets.tfds_template(self.folder)
        else:
            default = presets.IMAGENET_TEMPLATE if preset == "imagenet" else DEFAULT_TEMPLATE
            template = default if name is None else check_template(name)
            if several and "split" not in template_fields(template):
                rule = "{@name} must hold {{split}} for several splits, got {given!r}"
                _refuse("bad_template", rule, given=name)
        self.compression = compression_of(compression, template)
        self.template = template if self.file_name else with_compression(template, self.compression)

    @property
    def split_names(self) -> list[str]:
        return [self.split] if isinstance(self.split, str) else list(self.split)


class RunOptions:
    """How the job runs. None of these changes a shard's bytes, so a repeated call may differ."""

    def __init__(
        self,
        *,
        workers: int | None,
        on_error: str,
        max_skipped: int | float | None,
        overwrite: bool,
        fsync: bool,
        dry_run: bool,
        progress: bool | Callback | None,
        executor: Any,
        part: tuple[int, int] | None,
        storage_options: StorageOptions,
        scratch: PathLike | None,
    ) -> None:
        self.workers = worker_count(workers)
        self.raises = choice("on_error", on_error, ("skip", "raise")) == "raise"
        self.max_skipped = _skip_limit(max_skipped)
        self.overwrite, self.fsync = flag("overwrite", overwrite), flag("fsync", fsync)
        self.dry_run = flag("dry_run", dry_run)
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


@dataclass(frozen=True)
class Options:
    """All the arguments of write_images but the source.

    What a manifest stores of them is listed by hand below. A call must match that list to reuse
    a split, so a new option joins it only when it is not at its default.
    """

    preset: str | None
    recipe: Recipe
    keys: RecordKeys
    labels: LabelOptions
    objects: ObjectOptions
    output: OutputOptions
    run: RunOptions
    sidecars: bool
    image_column: str | None

    def __post_init__(self) -> None:
        if self.labels.group_by is not None and not isinstance(self.output.split, dict):
            _refuse(
                "needs_fractions",
                "{@group_by} keeps groups within the fractions of {@split}; pass those too, as in "
                "{@split=example}",
                example={"train": 0.9, "validation": 0.1},
            )

    def spool_folder(self) -> LocalPath:
        folder = Split(self.output.folder, "").meta
        if self.run.scratch is None and (self.run.dry_run or not isinstance(folder, LocalPath)):
            return LocalPath(tempfile.gettempdir())
        return self.run.scratch or cast(LocalPath, folder)

    def of_records(self) -> dict[str, Any]:
        """The options that shape a shard's bytes, once its images and labels are known."""
        recipe, decoding = self.recipe, self.recipe.decoding
        return {
            "channels": decoding.channels,
            "size": decoding.size,
            "fit": decoding.fit,
            "upright": decoding.upright,
            "max_pixels": decoding.max_pixels,
            "encoding": recipe.encoding,
            "quality": recipe.quality,
            "check": recipe.check,
            "max_file_size": recipe.max_file_size,
            "keeps_cmyk": recipe.keeps_cmyk,
            "keys": self.keys.stored,
            "preset": self.preset,
            "compression": self.output.compression,
        }

    def _stored_columns(self) -> object:
        """The names alone, unless a type is declared."""
        names, specs = self.labels.columns, self.labels.column_specs
        types = {name: type_text(spec) for name, spec in specs.items()}
        return {name: types.get(tidy(name)) for name in names} if types else names

    def stored(self) -> dict[str, Any]:
        """The options that a repeated call must share, as a manifest holds them."""
        labels, output = self.labels, self.output
        options = self.of_records() | {
            "labels": labels.labels if isinstance(labels.labels, str | None) else "given",
            "features": labels.features is not None,
            "table": labels.table is not None,
            "name": output.template,
            "split": output.split,
            "shards": output.shards,
            "shard_size": output.shard_size,
            "shuffle": output.shuffle,
            "seed": output.seed,
            "classes": labels.classes,
            "label_offset": labels.label_offset,
            "id_column": labels.id_column,
            "columns": self._stored_columns(),
            "split_column": labels.split_column,
        }
        added = {
            "sidecars": self.sidecars,
            "image_column": self.image_column,
            "label_separator": labels.label_separator,
            "group_by": labels.group_by is not None and (labels.group_column or "given"),
        }
        options |= self.objects.stored()
        options |= {name: value for name, value in added.items() if value}
        return dict(json.loads(json.dumps(options)))
