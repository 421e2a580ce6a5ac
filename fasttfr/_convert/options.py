"""Checks the arguments of write_images before any work, and lists those that a manifest stores."""

from __future__ import annotations

import json
import numbers
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from .._annotations.options import ObjectOptions
from .._dataset.naming import (
    DEFAULT_TEMPLATE,
    split_name,
)
from .._dataset.options import JobOptions, ShardOptions, checked_fractions, is_one_file
from .._declarations import type_text
from .._labels.options import LabelOptions
from .._messages import arg
from .._options import bad_argument, checked_int, choice, flag, refuse
from .._records.image_keys import RecordKeys
from .._storage.local import LocalPath
from .._storage.location import Location
from .._text import tidy
from . import presets
from .recipe import Recipe


def _skip_limit(value: object) -> int | float | None:
    if value is None or isinstance(value, numbers.Integral):
        return value if value is None else checked_int("max_skipped", value, 0)
    if not isinstance(value, float) or not 0 <= value <= 1:
        raise ValueError(bad_argument("max_skipped", "a count, or a fraction from 0 to 1", value))
    return float(value)


class OutputOptions(ShardOptions):
    """Which splits and shards are written, under what names."""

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
    ) -> None:
        self.split_folders: list[str] | None = None
        self.split: str | dict[str, float] | list[str] = "train"
        self.is_named, self._for_tfds = isinstance(split, str), preset == "tfds"
        if split is not None:
            self.split = (
                checked_fractions(split) if isinstance(split, Mapping) else split_name(split)
            )
        if split_column is not None and self.split != "train":
            refuse(f"{arg('split_column')} names the splits, so leave {arg('split')} out")
        several = split_column is not None or len(self.split_names) > 1
        template = presets.IMAGENET_TEMPLATE if preset == "imagenet" else DEFAULT_TEMPLATE
        if preset == "tfds":
            self._check_for_tfds(out, name, compression)
            template = presets.tfds_template(out)
        super().__init__(
            out,
            shards=shards,
            shard_size=shard_size,
            shuffle=shuffle,
            seed=seed,
            compression=compression,
            name=name,
            default_name=template,
        )
        if several:
            self.check_several_splits()

    def take_splits(self, names: list[str]) -> None:
        """For a source that has splits of its own, such as its top folders."""
        self.split = self.split_folders = names
        for each in names if self._for_tfds else ():
            presets.check_tfds_split(each)
        if len(names) > 1:
            self.check_several_splits()

    def _check_for_tfds(self, out: Location, name: str | None, compression: str | None) -> None:
        if is_one_file(out):
            refuse(f"{str(out)!r} names one file; for {arg('preset', 'tfds')}, give a folder")
        if name is not None or compression:
            refuse(
                f"{arg('preset', 'tfds')} fixes the file names and is uncompressed; drop "
                f"{arg('name')} and {arg('compression')}"
            )
        for each in self.split_names:
            presets.check_tfds_split(each)

    @property
    def split_names(self) -> list[str]:
        return [self.split] if isinstance(self.split, str) else list(self.split)


class RunOptions(JobOptions):
    """How the job runs, and what it does about bad images."""

    def __init__(
        self, *, on_error: str, max_skipped: int | float | None, dry_run: bool, **others: Any
    ) -> None:
        super().__init__(**others)
        self.raises = choice("on_error", on_error, ("skip", "raise")) == "raise"
        self.max_skipped = _skip_limit(max_skipped)
        self.dry_run = flag("dry_run", dry_run)
        if self.dry_run:  # whose spool no worker may see
            self.executor = None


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
    earlier: dict[str, Any] = field(default_factory=dict)  # see upgrade.earlier_options

    def __post_init__(self) -> None:
        if self.labels.group_by is not None and not isinstance(self.output.split, dict):
            example = {"train": 0.9, "validation": 0.1}
            refuse(
                f"{arg('group_by')} keeps groups within the fractions of {arg('split')}; pass "
                f"those too, as in {arg('split', example)}"
            )

    def spool_folder(self) -> LocalPath:
        return self.run.spool_folder(None if self.run.dry_run else self.output.folder)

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
            "max_file_size": recipe.max_file_size,
            "keeps_cmyk": recipe.keeps_cmyk,
            "keys": self.keys.stored,
            "preset": self.preset,
            "compression": self.output.compression,
        } | self.earlier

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
