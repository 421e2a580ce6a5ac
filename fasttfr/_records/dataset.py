"""Reads records by number."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import Any, Literal

from .._catalog.contents import Shard
from .._catalog.find import Source, SplitChoice, find_one
from .._dataset.index import Offsets
from .._dataset.schema import Specs
from .._native import Decoder, Descriptor, RandomAccess
from .._options import counted
from .._storage.local import version_of
from .._storage.location import Location, StorageOptions
from .._storage.remote import RangeReader, RemotePath
from .._system import native
from .._threads import map_all, worker_count
from .amending import amender_of
from .inference import is_automatic, specs_for
from .open_files import keep_open, open_for_reading
from .position import digest_of
from .renumbering import join_classes
from .scan import check_unchanged, record_offsets
from .schema import SchemaLike


def checked_transform(transform: object) -> Callable[[dict[str, Any]], Any] | None:
    if transform is not None and not callable(transform):
        raise TypeError(f"transform must be a function of one row, got {type(transform).__name__}")
    return transform


def _pinned_offsets(shard: Shard) -> Offsets:
    """Offsets fit one version of a file, so from here on it must stay that one."""
    if shard.version is None and isinstance(shard.source, Location):
        shard.version = shard.source.version().lasting()
    return record_offsets(shard)


def _remote_reader(shard: Shard) -> Callable[[int, int], bytes]:
    reader = cache(lambda file: RangeReader(file, partial(check_unchanged, shard)))
    return lambda start, end: shard.following(lambda file: reader(file)(start, end))


class Dataset(RandomAccess):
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
        self._shards = catalog.shards
        self._prepare(map_all(_pinned_offsets, self._shards, worker_count(None)))

    def _prepare(self, offsets: Sequence[Offsets]) -> None:
        paths = [shard.path for shard in self._shards]
        decoder = Decoder(self._schema, self._gives_lists)
        self._load(paths, offsets, decoder, list(map(amender_of, self._shards)))

    def _open(self, number: int) -> Descriptor | Callable[[int, int], bytes]:
        shard = self._shards[number]
        if isinstance(shard.source, RemotePath):
            reader = self._open_files[number] = _remote_reader(shard)
            return reader
        handle = shard.following(lambda file: open_for_reading(native(file.absolute)))
        descriptor = Descriptor(handle)
        check_unchanged(shard, version_of(os.fstat(handle)))
        keep_open(self, number, descriptor)
        return descriptor

    def __repr__(self) -> str:
        """The same in every process, since Grain compares it when it restores a checkpoint."""
        return f"<fasttfr.Dataset of {counted(len(self), 'record')}, {digest_of(self._shards)}>"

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
    dataset._shards, dataset._schema, dataset._gives_lists = reading
    dataset._prepare(offsets)
    return dataset
