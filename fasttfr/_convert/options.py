"""How the options of write_images bear on one another, and what a manifest stores of them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from .._annotations.options import ObjectOptions, stored_mask_values
from .._dataset.naming import DEFAULT_TEMPLATE
from .._dataset.options import JobOptions, ShardOptions, check_groups_are_cut, is_one_file
from .._labels.options import LabelOptions
from .._messages import arg
from .._options import refuse
from .._records.image_keys import RecordKeys
from .._storage.local import LocalPath
from .._storage.location import Location, PathLike, locate
from .._text import tidy
from . import presets
from .option_table import IMAGES, Stored, built, checked, stored
from .recipe import Recipe

if TYPE_CHECKING:
    from .._annotations.joining import JoinedAnnotations


def _default_name(out: Location, values: Mapping[str, Any]) -> str:
    if values["preset"] != "tfds":
        return presets.IMAGENET_TEMPLATE if values["preset"] == "imagenet" else DEFAULT_TEMPLATE
    if is_one_file(out):
        refuse(f"{str(out)!r} names one file; for {arg('preset', 'tfds')}, give a folder")
    if values["name"] is not None or values["compression"]:
        refuse(
            f"{arg('preset', 'tfds')} fixes the file names and is uncompressed; drop "
            f"{arg('name')} and {arg('compression')}"
        )
    return presets.tfds_template(out)


class OutputOptions(ShardOptions):
    """Which splits and shards are written, under what names."""

    def __init__(self, out: Location, values: Mapping[str, Any]) -> None:
        built(super().__init__, values, out, default_name=_default_name(out, values))
        self.split: str | dict[str, float] | list[str] = values["split"] or "train"
        self.is_named = isinstance(values["split"], str)
        self._for_tfds = values["preset"] == "tfds"
        if values["split_column"] is not None:
            if self.split != "train":
                refuse(f"{arg('split_column')} names the splits, so leave {arg('split')} out")
            self.check_several_splits()
        self._check_splits()

    def take_splits(self, names: list[str]) -> None:
        """Adopts the splits that the source has of its own, such as its top folders."""
        self.split = names
        self._check_splits()

    def _check_splits(self) -> None:
        for each in self.split_names if self._for_tfds else ():
            presets.check_tfds_split(each)
        if len(self.split_names) > 1:
            self.check_several_splits()

    @property
    def split_names(self) -> list[str]:
        return [self.split] if isinstance(self.split, str) else list(self.split)


@dataclass(frozen=True)
class ImageOptions:
    """All the arguments of write_images but the source. `values` has each as it was checked."""

    values: Mapping[str, Any]
    preset: str | None
    recipe: Recipe
    keys: RecordKeys
    labels: LabelOptions
    objects: ObjectOptions
    output: OutputOptions
    run: JobOptions
    sidecars: bool
    image_column: str | None
    earlier: dict[str, Any] = field(default_factory=dict)  # see upgrade.earlier_options
    mask_values: dict[str, int] | None = None  # as the call, a legend or the masks settle them
    mask_classes: dict[int, str] = field(default_factory=dict)  # a legend's name for each index

    @classmethod
    def of(cls, source: object, out: PathLike, arguments: Mapping[str, Any]) -> ImageOptions:
        values = checked(IMAGES, arguments)
        objects, preset = built(ObjectOptions, values, source), values["preset"]
        if values["orientation"] is None:
            keeps_bytes = not (values["resize"] or values["encoding"] != "original" or objects.any)
            values["orientation"] = "stored" if preset == "imagenet" and keeps_bytes else "upright"
        return cls(
            values,
            preset,
            built(Recipe.of, values),
            RecordKeys.of(preset, values["keys"], objects.keys),
            built(LabelOptions, values, has_boxes=objects.has_boxes, has_masks=objects.any),
            objects,
            OutputOptions(locate(out, values["storage_options"]), values),
            built(JobOptions, values),
            values["sidecars"],
            values["image_column"],
        )

    def __post_init__(self) -> None:
        check_groups_are_cut(self.labels.group_by, self.output.split)

    def settled_by(self, joined: JoinedAnnotations | None) -> ImageOptions:
        """Returns the options with what only the annotations and the masks themselves tell."""
        if joined is None:
            return self
        values = stored_mask_values(joined.mask_reading.values if joined.mask_reading else None)
        keys = self.keys.without(*joined.absent_keys)
        return replace(self, keys=keys, mask_values=values, mask_classes=joined.mask_classes)

    def spool_folder(self) -> LocalPath:
        return self.run.spool_folder(None if self.run.dry_run else self.output.folder)

    def _stored_columns(self) -> object:
        """Returns the columns' names, with their types if any is declared."""
        names, specs = self.labels.columns, self.labels.column_specs
        if not specs:
            return names
        from .._declarations import type_text

        types = {name: type_text(spec) for name, spec in specs.items()}
        return {name: types.get(tidy(name)) for name in names}

    def stored(self, least: Stored = Stored.IF_USED) -> dict[str, Any]:
        """Returns the options that a repeated call must share, as others have settled them."""
        labels, objects = self.labels, self.objects
        numbering = objects if objects.has_boxes else labels
        settled = self.output.settled() | {
            "split": self.output.split,
            "encoding": self.recipe.encoding,
            "channels": self.recipe.decoding.channels,
            "keys": self.keys.stored,
            "labels": labels.labels,
            "columns": self._stored_columns(),
            "classes": numbering.classes,
            "label_offset": numbering.label_offset,
            "annotations": objects.has_boxes,
            "masks": objects.instance_masks or (objects.class_masks is not None and "given"),
            "mask_values": self.mask_values,
            "extra_images": list(objects.extra_images),
        }
        options = stored(IMAGES, {**self.values, **settled}, least)
        return options | {"keeps_cmyk": self.recipe.keeps_cmyk} | self.earlier
