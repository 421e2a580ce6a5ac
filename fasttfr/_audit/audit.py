"""fasttfr.audit: finds the splits, reads them once, and sums up."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from .._catalog.find import (
    Source,
    SplitChoice,
    find_parts,
    is_list_of_sources,
    with_unnamed_as_other,
)
from .._catalog.shards import Catalog, Shard
from .._dataset.disjoint_sets import DisjointSets
from .._dataset.progress import Callback, showing, shows_bar
from .._errors import DatasetError
from .._messages import counted
from .._options import bad_argument
from .._records.scan import count_quickly
from .._storage.location import StorageOptions
from .._threads import map_all
from .advice import AuditArguments, advice
from .findings import AuditedPicture, AuditReport, Damaged, Duplicates
from .groups import Groups
from .matching import join_copies
from .picture_table import KeyArguments, PictureTable

_QUANTILES = {"min": 0, "5%": 0.05, "median": 0.5, "95%": 0.95, "max": 1}


def _catalogs(source: Source, split: SplitChoice, options: StorageOptions) -> dict[str, Catalog]:
    """Returns each split's shards. A list of files keeps its splits too, since a shell turns out/*
    into such a list."""
    parts = with_unnamed_as_other(find_parts(source, split, options))
    return {name: Catalog.joined(each) for name, each in parts.items()}


def _record_count(shards: list[Shard], workers: int) -> int:
    """Returns the number of records, or 0 if counting would use them up, as it would a pipe's."""

    def count(shard: Shard) -> int:
        return count_quickly(shard) if shard.declared_records is None else shard.declared_records

    if not all(shard.declared_records is not None or shard.can_read_again() for shard in shards):
        return 0
    return sum(map_all(count, shards, workers))


def _read(
    table: PictureTable, catalogs: dict[str, Catalog], progress: bool | Callback | None
) -> None:
    shards = [shard for catalog in catalogs.values() for shard in catalog.shards]
    is_shown = callable(progress) or shows_bar(progress)
    total, done = _record_count(shards, table.workers) if is_shown else 0, 0
    with showing(progress if total else False, total, 0, "records") as report:

        def on_records(count: int) -> None:
            nonlocal done
            done += count
            report(done)

        for name, catalog in catalogs.items():
            table.read(name, catalog, on_records)
    place = shards[0].path if shards else "the source"
    if not len(table):
        raise DatasetError(f"{place} has no records, so there is nothing to audit")
    if len(table.damaged) == len(table):
        raise DatasetError(
            f"{place}: no picture can be read in {counted(len(table), 'record')}; in the first, "
            f"{table.damaged[0]}"
        )


def _copies(table: PictureTable) -> DisjointSets:
    """Groups the pictures that have equal bytes or nearly equal fingerprints."""
    copies = DisjointSets(len(table))
    rows = np.delete(np.arange(len(table)), [*table.damaged, *table.blank])
    copies.join_equal(rows, np.array(table.contents, np.uint64)[rows])
    join_copies(copies, table.fingerprints, rows[copies.leaders[rows] == rows])
    return copies


def _member(table: PictureTable, row: int) -> AuditedPicture:
    split, origin = table.split_of(row), table.origin(row)
    return AuditedPicture(split, table.indexes[row], table.names[row], table.labels[row], origin)


def _damaged(table: PictureTable) -> list[Damaged]:
    reasons = table.damaged.items()
    return [Damaged(**vars(_member(table, row)), reason=reason) for row, reason in reasons]


def _has_conflict(group: Duplicates) -> bool:
    """Whether the copies have different labels. A picture without a label contradicts none."""
    labels = {member.label for member in group} - {None}
    return len({frozenset(each) if isinstance(each, tuple) else each for each in labels}) > 1


def _class_counts(labels: Iterable[Any]) -> dict[str, int]:
    counts = Counter[str]()
    for label, count in Counter(filter(None, labels)).items():
        counts.update(dict.fromkeys(label if isinstance(label, tuple) else [label], count))
    return dict(sorted(counts.items()))


def _sizes(table: PictureTable) -> dict[str, dict[str, float]]:
    heights, widths = np.delete([table.heights, table.widths], list(table.damaged), axis=1)
    sizes = {}
    for name, values in (("height", heights), ("width", widths), ("aspect", widths / heights)):
        quantiles = np.quantile(values, list(_QUANTILES.values()), method="nearest").round(2)
        sizes[name] = dict(zip(_QUANTILES, quantiles.tolist(), strict=True))
    return sizes


def audit(
    source: Source,
    *,
    split: SplitChoice = None,
    workers: int | None = None,
    progress: bool | Callable[[int, int], object] | None = None,
    image_key: str | None = None,
    label_key: str | None = None,
    shape: tuple[int, ...] | None = None,
    storage_options: StorageOptions = None,
) -> AuditReport:
    """Find leaks between splits, copies, conflicting labels and statistics, in one pass.

    A copy may have been saved again, resized, converted or mirrored. Cropped and turned ones are
    not found. Print the result for a summary; a notebook also shows the groups side by side.

    Args:
        source: A dataset folder, file, glob, list or URL of image records, written by any tool.
        split: A name or a list of them; by default every split.
        workers: Threads; by default the usable CPUs.
        progress: A bar (by default on a terminal or in a notebook), or ``callback(done, total)``.
        image_key: The feature with the picture, where it is not clear.
        label_key: The feature with the label, where it is not clear.
        shape: Of raw pixels that carry none, as for :func:`read_images`.
        storage_options: Passed to fsspec for a URL.

    Returns:
        An object with these fields.

        * ``duplicates``: groups of copies. Each member has ``split``, ``index``, ``filename``
          and ``label``.
        * ``leaks``, ``conflicts``: those groups that span splits, and those with different labels.
        * ``groups``: for ``group_by`` of :func:`write_images` or :func:`rewrite`. It maps every
          file name to its group, and a picture that is added later is a group by itself. Where
          stored names repeat, the split or the class is put before them as a folder.
        * ``damaged``, ``blank``: pictures that fail the check, each with its ``reason``, and those
          of nearly one colour. Neither are matched.
        * ``mean``, ``std``: for each channel of the largest split, from 0 to 1.
        * ``classes``: counts by split and class.
        * ``sizes``: quantiles of height, width, and aspect (width over height).

    Example::

        found = fasttfr.audit("out")
        print(found)
    """
    if not (progress is None or isinstance(progress, bool) or callable(progress)):
        raise TypeError(bad_argument("progress", "True, False or a function", progress))
    given: Any = source
    source = list(given) if is_list_of_sources(source) else source
    keys = KeyArguments(image_key, label_key, shape)
    table = PictureTable(keys, workers)
    catalogs = _catalogs(source, split, storage_options)
    _read(table, catalogs, progress)

    copies = _copies(table)
    duplicates = [[_member(table, row) for row in rows.tolist()] for rows in copies.groups()]
    leaks = [group for group in duplicates if group[0].split != group[-1].split]
    counts = {name: len(rows) for name, rows in table.splits.items()}
    classes = {
        name: _class_counts(table.labels[rows.start : rows.stop])
        for name, rows in table.splits.items()
    }
    unlabelled = [name for name in counts if not classes[name]] if any(classes.values()) else []
    call = AuditArguments(source, split, keys, has_storage_options=bool(storage_options))
    mean, std = table.levels.mean_and_std(table.workers)
    return AuditReport(
        duplicates=duplicates,
        leaks=leaks,
        conflicts=list(filter(_has_conflict, duplicates)),
        groups=Groups(table, copies),
        damaged=_damaged(table),
        blank=[_member(table, row) for row in table.blank],
        mean=mean,
        std=std,
        classes=classes,
        sizes=_sizes(table),
        _counts=counts,
        _largest=table.largest,
        _advice=advice(call, catalogs.values(), counts, leaks, unlabelled) if leaks else [],
    )
