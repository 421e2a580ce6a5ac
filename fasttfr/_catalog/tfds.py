"""What a folder of TensorFlow Datasets declares in dataset_info.json."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from .._dataset.schema import Schema
from .._storage.location import Location
from .shards import Problem, Shard
from .tfds_features import declared_schema

INFO_FILE = "dataset_info.json"

_DEFAULT_TEMPLATE = "{DATASET}-{SPLIT}.{FILEFORMAT}-{SHARD_X_OF_Y}"
_VARIABLE = re.compile(r"\{(\w+)\}")
_MALFORMED = (ValueError, KeyError, TypeError, AttributeError, RecursionError)
_MOST_SHARDS = 1_000_000


@dataclass
class TfdsInfo:
    """What TFDS declares about a folder. It has no splits if there is no usable metadata."""

    # Each split's files in reading order, with their numbers of records. Early versions have none.
    splits: dict[str, dict[str, int | None]] = field(default_factory=dict)
    schema: Schema = field(default_factory=Schema)
    problems: list[Problem] = field(default_factory=list)
    file_format: str = "tfrecord"

    def split_of(self, name: str) -> str:
        return next((split for split, names in self.splits.items() if name in names), "")

    def shard(self, file: Location, split: str, name: str) -> Shard:
        count = self.splits[split][name]
        return Shard(file, declared_records=count, declared_by=INFO_FILE, schema=self.schema)


def _counts(dataset: str, split: dict[str, Any]) -> dict[str, int | None]:
    """Returns the name and the number of records of each file of one split."""
    lengths: list[int | None] = [int(length) for length in split.get("shardLengths", ())]
    lengths = lengths or [None] * min(int(split.get("numShards", 0)), _MOST_SHARDS)
    template = split.get("filepathTemplate") or _DEFAULT_TEMPLATE
    total = f"{len(lengths):05d}"

    def name(index: int) -> str:
        number = f"{index:0{len(total)}d}"
        values = {
            "DATASET": dataset,
            "SPLIT": split["name"],
            "FILEFORMAT": "tfrecord",
            "SHARD_INDEX": number,
            "NUM_SHARDS": total,
            "SHARD_X_OF_Y": f"{number}-of-{total}",
        }
        return _VARIABLE.sub(lambda variable: values[variable[1]], template)

    counts = {name(index): length for index, length in enumerate(lengths)}
    if len(counts) < len(lengths):
        raise ValueError("several shards have one name")
    return counts


def _feature_keys(supervised: Any) -> Iterator[str]:
    """Yields the keys in `supervisedKeys`, however they are nested."""
    if isinstance(supervised, str):
        yield supervised
    elif isinstance(supervised, dict | list):
        for item in supervised.values() if isinstance(supervised, dict) else supervised:
            yield from _feature_keys(item)


def _unusable(file: Location, error: Exception) -> Problem:
    cause = f"no {error}" if isinstance(error, KeyError) else str(error)
    return Problem(str(file), f"is damaged ({cause}); restore it, or remove it to read by names")


@lru_cache(maxsize=2)
def _parsed(data: bytes) -> tuple[dict[str, Any], dict[str, dict[str, int | None]]]:
    """Returns the JSON and its splits. It is cached, since a program may open shards one by one."""
    info = json.loads(data)
    # Hugging Face gives its file the same name, and keeps its splits in a dict.
    if not isinstance(info, dict) or not isinstance(info.get("splits"), list):
        return {}, {}
    counts = {str(split["name"]): _counts(info["name"], split) for split in info["splits"]}
    return info, {name: files for name, files in counts.items() if files}


def tfds_info_of(folder: Location) -> TfdsInfo:
    data = (folder / INFO_FILE).read()
    if data is None or data.lstrip().startswith(b"<"):  # some web servers answer any URL
        return TfdsInfo()
    try:
        info, splits = _parsed(data)
    except _MALFORMED as error:
        return TfdsInfo(problems=[_unusable(folder / INFO_FILE, error)])
    if not info:
        return TfdsInfo()
    declaration = TfdsInfo(splits, file_format=str(info.get("fileFormat") or "tfrecord"))
    try:
        supervised = set(_feature_keys(info.get("supervisedKeys")))
        declaration.schema = declared_schema(folder, supervised, declaration.problems)
    except _MALFORMED as error:
        declaration.problems.append(_unusable(folder / "features.json", error))
    return declaration
