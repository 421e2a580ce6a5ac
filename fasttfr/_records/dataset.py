"""Reads records by number."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal

from .._catalog.find import Source, SplitChoice, find_one
from .._catalog.shards import Shard
from .._dataset.index import Offsets
from .._dataset.schema import Specs
from .._messages import counted
from .._native import Decoder
from .._storage.location import StorageOptions
from .._threads import map_all, worker_count
from .inference import is_automatic, specs_for
from .open_files import OpenShards, pinned_offsets
from .position import shards_digest
from .renumbering import join_classes
from .schema import SchemaLike


def checked_transform(transform: object) -> Callable[[dict[str, Any]], Any] | None:
    if transform is not None and not callable(transform):
        raise TypeError(f"transform must be a function of one row, got {type(transform).__name__}")
    return transform


class Dataset(OpenShards):
    """Random access to uncompressed files: ``len(ds)`` and ``ds[i]``.

    It uses stored indexes, else scans the record headers, and never writes. It pickles, and
    threads and forked processes may share it, so PyTorch's DataLoader takes it as it is. It
    never mixes two versions of its files: one that has been replaced raises ``DatasetError``.

    Args:
        source: A file, glob, list, dataset folder or URL.
        schema: A dict of specs, or ``"auto"`` for the one in the manifest.
        split: Which split of a folder that has several, or a list of them.
        transform: Applied to each row.
        storage_options: Passed to fsspec for a URL.

    Example::

        dataset = fasttfr.Dataset("out", "auto")
        print(len(dataset), dataset[-1]["image/filename"])
    """

    __module__ = "fasttfr"

    def __init__(
        self,
        source: Source,
        schema: SchemaLike | Literal["auto"] = None,
        *,
        split: SplitChoice = None,
        transform: Callable[[dict[str, Any]], Any] | None = None,
        storage_options: StorageOptions = None,
    ) -> None:
        self._transform = checked_transform(transform)
        catalog = find_one(source, split, storage_options)
        self._schema, self._gives_lists = specs_for(schema, catalog), is_automatic(schema)
        join_classes(catalog, self._schema)
        offsets = map_all(pinned_offsets, catalog.shards, worker_count(None))
        self._prepare(catalog.shards, offsets, Decoder(self._schema, self._gives_lists))

    def __repr__(self) -> str:
        """The same in every process, since Grain compares it when it restores a checkpoint."""
        return f"<fasttfr.Dataset of {counted(len(self), 'record')}, {shards_digest(self._shards)}>"

    def __iter__(self) -> Iterator[Any]:
        return (self[index] for index in range(len(self)))

    def __reduce__(self) -> tuple[Any, ...]:
        # Attributes go in the state, where they may refer to the dataset, as its methods do.
        reading = self._shards, self._schema, self._gives_lists
        return _restore, (type(self), reading, self._record_offsets), vars(self)


def _restore(
    kind: type[Dataset], reading: tuple[list[Shard], Specs | None, bool], offsets: Sequence[Offsets]
) -> Dataset:
    dataset = kind.__new__(kind)
    shards, dataset._schema, dataset._gives_lists = reading
    dataset._prepare(shards, offsets, Decoder(*reading[1:]))
    return dataset
