"""The options of write_images, rewrite and write_table.

A row gives an option's check, its flag, and what a manifest stores of it. The defaults are those
of the signatures. How options bear on one another is checked by the classes that take them.
"""

from __future__ import annotations

import inspect
import json
import numbers
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple, TypeVar

from .._dataset.naming import check_template, split_name
from .._dataset.options import checked_fractions, checked_part, checked_scratch
from .._options import (
    bad_argument,
    byte_size,
    checked_int,
    choice,
    distinct_names,
    flag,
    height_and_width,
    optional_flag,
)

T = TypeVar("T")
Check = Callable[[str, Any], Any]  # gets the option's name and value, and returns the value to use


@dataclass(frozen=True)
class OneOf:
    values: tuple[Any, ...]

    def __call__(self, name: str, value: object) -> object:
        return choice(name, value, self.values)


@dataclass(frozen=True)
class Integer:
    least: int = 1
    most: int = 2**63 - 1

    def __call__(self, name: str, value: object) -> int:
        return checked_int(name, value, self.least, self.most)


@dataclass(frozen=True)
class OrNone:
    check: Check

    def __call__(self, name: str, value: object) -> object:
        return None if value is None else self.check(name, value)


def _as_given(name: str, value: object) -> object:
    return value


def _skip_limit(name: str, value: object) -> int | float:
    if isinstance(value, numbers.Integral):
        return checked_int(name, value, 0)
    if not isinstance(value, float) or not 0 <= value <= 1:
        raise ValueError(bad_argument(name, "a count, or a fraction from 0 to 1", value))
    return float(value)


def _progress(name: str, value: object) -> object:
    if value not in (True, False) and not callable(value):
        raise TypeError(bad_argument(name, "True, False or a function", value))
    return value


def _executor(name: str, value: object) -> object:
    if not hasattr(value, "submit"):
        rule = "a Dask Client or a concurrent.futures.Executor"
        raise TypeError(bad_argument(name, rule, type(value).__name__))
    return value


def _function(name: str, value: object) -> object:
    if not callable(value):
        raise TypeError(bad_argument(name, "a function of a row", value))
    return value


def _groups(name: str, value: object) -> object:
    if not isinstance(value, str) and not callable(value):
        raise TypeError(bad_argument(name, "a feature's key or a function of a row", value))
    return value


def _name_or_fractions(name: str, value: object) -> object:
    return checked_fractions(value) if isinstance(value, Mapping) else split_name(value)


def _names_or_fractions(name: str, value: object) -> object:
    """Checks the fractions, if it has any. The catalog checks the names."""
    if isinstance(value, Mapping):
        return checked_fractions(value)
    return sorted(value) if isinstance(value, set | frozenset) else value


def _column_names(name: str, value: object) -> list[str]:
    return distinct_names(name, [value] if isinstance(value, str) else value)


def _is_given(value: object) -> bool:
    return value is not None


def _word_or_given(value: object) -> object:
    return value if isinstance(value, str | None) else "given"


class Stored(IntEnum):
    """When a manifest stores an option.

    A repeated call must share the stored options, so one that is new in a release is IF_USED.
    """

    NEVER = 0
    IF_USED = 1
    ALWAYS = 2
    SHAPING = 3  # it also shapes a record's bytes, once its picture and label are known


class Option(NamedTuple):
    """A row of the table.

    Without `help` the option has no flag. A manifest holds `form(value)` under `key` or the name.
    """

    name: str
    check: Check = _as_given
    help: str = ""
    metavar: str | None = None
    stored: Stored = Stored.NEVER
    key: str = ""
    form: Callable[[Any], Any] = lambda value: value


OptionTable = Mapping[str, Sequence[Option]]  # by the headings of a command's help

_, IF_USED, ALWAYS, SHAPING = Stored
_FRACTIONS = "or fractions: train=0.9,validation=0.1."
_BOX_FORMATS = [
    layout + unit for layout in ("xyxy", "xywh", "cxcywh") for unit in ("", "_fraction", "_percent")
]

_SHARDS = [
    Option("shards", OrNone(Integer()), "How many, instead of --shard-size.", stored=ALWAYS),
    Option("shard_size", byte_size, "The size to aim at.", "SIZE", ALWAYS),
    Option("shuffle", flag, "Shuffle across all shards.", stored=ALWAYS),
    Option("seed", Integer(0, 2**64 - 1), "Fixes the shuffle and the split.", stored=ALWAYS),
    Option("compression", _as_given, "Saves little on JPEG or PNG.", "gzip|zlib", SHAPING),
    Option(
        "name",
        OrNone(lambda name, value: check_template(value)),
        "Shard names, with {split} {index} {total} {count}.",
        "TEMPLATE",
        ALWAYS,
    ),
]
_OVERWRITE = Option("overwrite", flag, "Replace a split written from other files or options.")
_WORKERS = Option("workers", OrNone(Integer()), "Threads; by default the usable CPUs.")
_RUNNING = [
    Option("part", OrNone(checked_part), "Write every N-th shard from the I-th, from 0.", "I/N"),
    Option(
        "scratch", OrNone(checked_scratch), "For a copy of what is read only in order.", "FOLDER"
    ),
    Option("fsync", optional_flag, "Survive a power cut; by default if stored data is replaced."),
    Option("progress", OrNone(_progress), "Show a bar; by default on a terminal."),
    Option("executor", OrNone(_executor)),
    Option("storage_options"),
]
_APPEND = Option("append", flag, "Add what is new to a stored dataset, and change no record.")
_GROUP_BY = Option(
    "group_by",
    OrNone(_groups),
    "A column whose groups each stay in one split.",
    "NAME",
    IF_USED,
    form=_word_or_given,
)
_SPLIT = Option(
    "split", OrNone(_name_or_fractions), f"This set's name, {_FRACTIONS}", "NAME", ALWAYS
)

REWRITE: OptionTable = {
    "Records": [
        _SPLIT._replace(check=_names_or_fractions, help=f"One split instead of all, {_FRACTIONS}"),
        _GROUP_BY._replace(help="A feature whose groups each stay in one split."),
        Option("where", OrNone(_function), stored=ALWAYS, form=_is_given),
        Option("transform", OrNone(_function), stored=ALWAYS, form=_is_given),
    ],
    "Shards": _SHARDS,
    "Running": [_OVERWRITE, _WORKERS, *_RUNNING],
}
TABLE: OptionTable = {
    "Rows": [
        Option("schema", _as_given, "Declares types: 'zip:string,box:float32[]'.", "A:TYPE"),
        Option("columns", OrNone(_column_names), "Only these, in this order.", "A,B", ALWAYS),
        _SPLIT,
        _GROUP_BY,
    ],
    "Shards": _SHARDS,
    "Running": [_APPEND, _OVERWRITE, _WORKERS, *_RUNNING],
}
IMAGES: OptionTable = {
    "Most used": [
        Option(
            "labels",
            help="auto, folder, none, a column, or one-hot columns as A,B,C.",
            metavar="FROM",
            stored=ALWAYS,
            form=_word_or_given,
        ),
        _SPLIT,
        Option(
            "resize",
            OrNone(height_and_width),
            "One side, or height x width.",
            "HxW",
            SHAPING,
            key="size",
        ),
        Option(
            "fit",
            OneOf(("stretch", "crop", "pad", "shorter", "longer")),
            "How --resize treats the aspect.",
            stored=SHAPING,
        ),
        _APPEND,
        _OVERWRITE,
        _WORKERS,
    ],
    "Labels": [
        Option("classes", _as_given, "Class names in id order.", "A,B,C", ALWAYS),
        Option("label_offset", OrNone(Integer(-(2**31), 2**31)), "Added to ids.", None, ALWAYS),
        Option(
            "other_classes",
            OneOf(("error", "drop")),
            "For objects or pictures that are not of --classes.",
            stored=IF_USED,
            form=lambda value: None if value == "error" else value,
        ),
        Option("label_separator", _as_given, "Divides a cell into labels.", "TEXT", IF_USED),
        Option("features", stored=ALWAYS, form=_is_given),
    ],
    "Splits": [
        Option("split_column", _as_given, "The column with each image's split.", "NAME", ALWAYS),
        _GROUP_BY._replace(check=_as_given),
    ],
    "Tables": [
        Option(
            "table",
            help="A CSV, JSON or Parquet file with a row an image.",
            metavar="FILE",
            stored=ALWAYS,
            form=_is_given,
        ),
        Option("id_column", _as_given, "The column that names the images.", "NAME", ALWAYS),
        Option(
            "columns",
            help="Columns to store, or all. A type may follow: 'age:int64,x:float32[]'.",
            metavar="A,B",
            stored=ALWAYS,
        ),
    ],
    "Boxes and masks": [
        Option(
            "annotations",
            help="Boxes: a COCO file, a table, a column, or a dataset's folder.",
            metavar="PATH",
            stored=IF_USED,
        ),
        Option(
            "box_format",
            OneOf((None, *_BOX_FORMATS)),
            "Of a table's boxes: xyxy, xywh or cxcywh, then _fraction or _percent if not pixels.",
            "FORMAT",
            IF_USED,
        ),
        Option(
            "masks",
            help="A folder of class masks; or alone, a mask for each outline in --annotations.",
            metavar="[FOLDER]",
            stored=IF_USED,
        ),
        Option(
            "mask_values",
            help="The masks' classes: a legend's file, or pairs as in 0=0,255=1,#ff0000=2.",
            metavar="VALUES",
            stored=IF_USED,
        ),
        Option(
            "extra_images",
            help="Further pictures of each image, given as masks are: sharp=FOLDER,depth=FOLDER.",
            metavar="NAME=PATH",
            stored=IF_USED,
        ),
    ],
    "Sources": [
        Option("sidecars", flag, "Take files with an image's stem as its columns.", None, IF_USED),
        Option("image_column", _as_given, "The column that holds the pictures.", "NAME", IF_USED),
    ],
    "Pictures": [
        Option(
            "encoding",
            OneOf(("original", "jpeg", "png", "raw")),
            "How pictures are stored.",
            stored=SHAPING,
        ),
        Option("quality", Integer(1, 100), "Of JPEGs that are encoded anew.", stored=SHAPING),
        Option(
            "channels",
            OneOf((None, 1, 3, 4)),
            "By default each image's own, or 3 for raw pixels.",
            stored=SHAPING,
        ),
        Option(
            "orientation",
            OneOf((None, "stored", "upright")),
            "Whether to apply EXIF rotation; by default upright.",
            stored=SHAPING,
            key="upright",
            form=lambda value: value == "upright",
        ),
    ],
    "Shards": [
        *_SHARDS,
        Option("keys", _as_given, "Rename a feature; OLD= drops it.", "OLD=NEW", SHAPING),
        Option(
            "preset",
            OneOf((None, "imagenet", "tfds")),
            "That layout's keys and names.",
            stored=SHAPING,
        ),
    ],
    "Bad files": [
        Option("check", OneOf(("structure", "decode")), "How deeply to check each image."),
        Option("on_error", OneOf(("skip", "raise")), "For a bad image."),
        Option("max_skipped", OrNone(_skip_limit), "Fail past this count or fraction.", "N"),
        Option("max_pixels", Integer(), "Skip larger pictures.", stored=SHAPING),
        Option(
            "max_file_size",
            lambda name, value: byte_size(name, value, 2**31 - 1),
            "Skip larger files.",
            "SIZE",
            SHAPING,
        ),
    ],
    "Running": [Option("dry_run", flag, "Show the plan and write nothing."), *_RUNNING],
}


def _rows(options: OptionTable) -> list[Option]:
    return [option for topic in options.values() for option in topic]


def checked(options: OptionTable, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Checks each option in the `locals()` with which a call begins, and returns their values."""
    return {each.name: each.check(each.name, arguments[each.name]) for each in _rows(options)}


def built(kind: Callable[..., T], values: Mapping[str, Any], *first: Any, **more: Any) -> T:
    """Calls `kind` with those of the values that its parameters name."""
    names = inspect.signature(kind).parameters
    return kind(*first, **{name: value for name, value in values.items() if name in names} | more)


def stored(
    options: OptionTable, values: Mapping[str, Any], least: Stored = Stored.IF_USED
) -> dict[str, Any]:
    """Returns the options as a manifest holds them."""
    rows = (each for each in _rows(options) if each.stored >= least)
    forms = ((each, each.form(values[each.name])) for each in rows)
    used = {each.key or each.name: form for each, form in forms if form or each.stored > IF_USED}
    return dict(json.loads(json.dumps(used)))
