"""What finding the images is told of a call, and what it finds."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from .._skips import Skip
from .._storage.archive_path import Archives
from .._storage.location import Location, StorageOptions
from .source import ImageSource

if TYPE_CHECKING:
    from .._tables.table import Table


@dataclass(frozen=True)
class Request:
    """`columns` are those of the source's own that the call uses; None stands for all.

    `expect_columns` is told, before any long work, whether the source has columns of its own.
    """

    out: Location
    workers: int
    storage_options: StorageOptions
    archives: Archives
    sidecars: bool
    image_column: str | None
    columns: list[str] | None
    expect_columns: Callable[[bool], None]
    takes_label_column: bool  # one that the source declares, as under labels="auto"
    names_split: bool
    keeps_png: bool  # otherwise, pixels in memory are not worth compressing


@dataclass(frozen=True)
class Found:
    """The images, and what their source says of them."""

    images: ImageSource
    table: Table | None = None  # with a row for each image, in their order
    label_column: str | None = None  # the one that the source's format declares to be the label
    class_names: Mapping[str, list[str]] = field(default_factory=dict)  # by column
    bad_rows: Mapping[int, Skip] = field(default_factory=dict)  # that could not be read
    archive_stems: frozenset[str] = frozenset()  # the names of folders that are archives
    ordered: bool = False  # the user has given the order, so a list of labels can follow it
    is_rows: bool = False  # The images' names are no paths in real folders.
