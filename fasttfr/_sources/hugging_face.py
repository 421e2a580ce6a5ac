"""Reads what Hugging Face's `datasets` declares of its columns, and the rows of its objects."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import Any

from .._messages import arg
from .._tables.table import DEEPEST_NESTING
from .._text import tidy

_BATCH_ROWS = 32


def declared_features(schema: Any) -> dict[str, Any]:
    """What is declared of each column of an Arrow schema."""
    try:
        return dict(json.loads((schema.metadata or {})[b"huggingface"])["info"]["features"])
    except (KeyError, ValueError, TypeError, RecursionError):
        return {}


def is_image(feature: Any) -> bool:
    return isinstance(feature, dict) and feature.get("_type") == "Image"


def _class_labels(path: str, feature: Any, depth: int) -> Iterator[tuple[str, list[str]]]:
    """Yields the path and the names of each ClassLabel within a feature.

    A list is declared as [item], or with its item under "feature". A struct has no type.
    """
    if isinstance(feature, list) and feature:
        feature = {"_type": "List", "feature": feature[0]}
    if not isinstance(feature, dict) or depth > DEEPEST_NESTING:
        return
    if not isinstance(kind := feature.get("_type"), str):
        for name, field in feature.items():
            yield from _class_labels(f"{path}/{name}", field, depth + 1)
    elif kind != "ClassLabel":
        yield from _class_labels(path, feature.get("feature"), depth + 1)
    elif isinstance(names := feature.get("names"), list) and names:
        yield path, list(map(str, names))


def class_names(features: Mapping[str, Any]) -> dict[str, list[str]]:
    """The names of each ClassLabel, also in a list, by column or by `column/field` in a struct."""
    return {
        path: names
        for column, feature in features.items()
        for path, names in _class_labels(tidy(column), feature, 0)
    }


def _is_a(source: Any, *classes: str) -> bool:
    module = sys.modules.get("datasets")
    return any(isinstance(source, getattr(module, name, ())) for name in classes)


def refuse_dataset_dict(source: Any) -> None:
    if _is_a(source, "DatasetDict", "IterableDatasetDict"):
        name = str(next(iter(source), "train"))
        raise TypeError(
            f"the source holds a dataset for each split; pass each by itself, as source[{name!r}] "
            f"with {arg('split', name)}"
        )


def has_stored_rows(source: Any) -> bool:
    """Whether it is a dataset with Arrow rows. One with a transform or no features gives dicts."""
    if not _is_a(source, "Dataset", "IterableDataset") or source.features is None:
        return False
    return getattr(source, "format", {}).get("type") != "custom"


def stored_rows(source: Any) -> tuple[Any, Iterator[Any]]:
    """An Arrow schema, and tables of the rows in the dataset's order, with pictures undecoded.

    A picture that the dataset holds as a path is read from there.
    """
    library = import_module("datasets.table")
    schema = source.features.arrow_schema
    tables = source.with_format("arrow").iter(_BATCH_ROWS)
    return schema, (
        library.embed_table_storage(library.table_cast(table, schema)) for table in tables
    )
