"""rewrite: finds the records, works out what they mean, gathers them and writes new shards."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .._annotations.label_map import check_copied_classes
from .._catalog.find import Source, find_parts, is_list_of_sources
from .._catalog.shards import Catalog
from .._dataset.folder import OutputFolder
from .._dataset.naming import split_name
from .._dataset.plan import Rows
from .._dataset.progress import showing_bytes
from .._dataset.schema import OBJECT_LABEL, Schema
from .._errors import DatasetError
from .._messages import arg, listed
from .._records.inference import schema_of
from .._records.renumbering import with_joint_classes
from .._storage.location import PathLike, StorageOptions
from .editing import Editor
from .gathering import Gatherer
from .in_place import InPlace
from .option_table import REWRITE
from .origins import Origin, origin_of
from .record_plan import RecordPlanner, inputs_digest, new_pool, record_job
from .report import Report, make_report
from .run import run, store_label_map

Groups = dict[str, list[Catalog]]


def _pooled(groups: Groups, is_list: bool) -> Groups:
    """Joins the sources into one split. Only a list, which names each, may mix several."""
    if len(groups) > 1 and not is_list:
        raise DatasetError(
            f"the source has several splits ({listed(groups)}), which would be mixed; choose the "
            "files of one by a glob, or name all that you mean in a list"
        )
    name = next(iter(groups)) if len(groups) == 1 else ""
    return {name: [part for parts in groups.values() for part in parts]}


def _named(groups: Groups) -> Groups:
    if "" in groups and len(groups) > 1:
        splits, file = list(filter(None, groups)), groups[""][0].shards[0].path
        raise DatasetError(
            f"{file} belongs to no split, and the other sources have {listed(splits)}; say which "
            f"to merge it with, as in {arg('split', splits[0])}"
        )
    return {split_name(name.replace("/", "-") or "train"): parts for name, parts in groups.items()}


def rewrite(
    source: Source,
    out: PathLike,
    *,
    split: str | Sequence[str] | Mapping[str, float] | None = None,
    shards: int | None = None,
    shard_size: int | str = "150MB",
    shuffle: bool = False,
    seed: int = 0,
    compression: str | None = None,
    name: str | None = None,
    where: Callable[[dict[str, Any]], object] | None = None,
    transform: Callable[[dict[str, Any]], Mapping[str, Any]] | None = None,
    workers: int | None = None,
    overwrite: bool = False,
    fsync: bool | None = None,
    progress: bool | Callable[[int, int], object] | None = None,
    executor: Any = None,
    part: tuple[int, int] | None = None,
    storage_options: StorageOptions = None,
    scratch: PathLike | None = None,
    group_by: str | Callable[[dict[str, Any]], object] | None = None,
) -> Report:
    """Reshard, shuffle, merge, filter or recompress any TFRecords.

    Records keep their bytes, and the schema, the classes and the image keys carry over. Sources
    with different class lists are renumbered by name. ``out`` changes only once all the new shards
    are complete, and after any interruption the same call finishes the job.

    Args:
        source: A file, glob, dataset folder, URL or binary file object, or a list of sources to
            merge.
        out: A folder, which may be the source's own, or one file if the name ends in ``.tfrecord``.
        split: By default every split is rewritten. A name or a list chooses some, or names a
            source without splits. Fractions such as ``{"train": 0.9, "test": 0.1}`` cut it.
        shards: The number of shards of each split, instead of ``shard_size``.
        shard_size: The size to aim at, before compression.
        shuffle: Shuffle each split uniformly across all its shards.
        seed: Fixes the shuffle and the cut.
        compression: ``"gzip"`` or ``"zlib"``; by default none, whatever the source has.
        name: A template for shard names, with ``{split}``, ``{index}``, ``{total}``, ``{count}``.
        where: Keeps the records for which it is true. It gets rows as ``Reader(source, "auto")``
            gives them.
        transform: Gets each row that is kept, and returns the dict to write.
        workers: Threads; by default the usable CPUs. Slow storage can use more.
        overwrite: Replace a split that ``out`` has, such as the source itself.
        fsync: Make the result survive a power cut. By default only if it replaces stored data.
        progress: A bar (by default on a terminal or in a notebook), or ``callback(done, total)``.
        executor: A Dask ``Client`` or a ``concurrent.futures.Executor`` to write the shards.
        part: ``(i, n)`` writes every n-th shard from the i-th, for job arrays.
        storage_options: Passed to fsspec for URLs.
        scratch: The folder for a copy of compressed, remote or changed records; by default in
            ``out``.
        group_by: A feature's key or a function of a row that names each record's group. No group
            is divided between the fractions of ``split``.

    Example::

        print(fasttfr.rewrite("out", "shuffled", shards=4, shuffle=True, seed=1))
    """
    job, output, options = record_job("rewrite", REWRITE, out, locals())
    choice, is_list = job.options["split"], is_list_of_sources(source)
    is_cut, edits = isinstance(choice, dict), where is not None or transform is not None
    folder = OutputFolder(output, options)
    groups = find_parts(source, None if is_cut else choice, storage_options)
    in_place = InPlace(folder, output, [part for each in groups.values() for part in each], edits)
    if earlier := in_place.earlier_result(job):
        store_label_map(folder, earlier, options.fsync)
        count = sum(each.shard_count for each in earlier)
        return in_place.ended(
            make_report(folder, options, earlier, True, resumed=count), earlier[0]
        )
    groups = _named(_pooled(groups, is_list) if is_cut or output.file_name else groups)
    if len(groups) > 1:
        output.check_several_splits()
    in_place.check(choice if is_cut else groups, options.overwrite)
    job.merged = in_place.merged()

    numbered = with_joint_classes([Catalog.joined(each).shards for each in groups.values()])
    with new_pool(output, options) as pool:
        gatherer = Gatherer(pool, options.workers)
        splits: dict[str, tuple[Rows, Schema]] = {}
        origins: dict[str, Origin] = {}
        with showing_bytes(options.progress) as pool.spool.on_bytes:
            for (each, own_parts), files in zip(groups.items(), numbered, strict=True):
                surveys = edits or (is_list and len(own_parts) > 1)
                schema = schema_of(files, surveys, options.workers)
                editor = Editor(schema, where, transform) if edits else None
                rows = gatherer.gather(files, editor)
                if not len(rows):
                    in_place.check_may_be_emptied(each, own_parts)
                splits[each] = rows, editor.schema() if editor else schema
                chooses, changes = is_cut or where is not None, transform is not None
                origin = origin_of(own_parts, files, chooses, changes, options.workers)
                origins |= dict.fromkeys(choice if is_cut else [each], origin)
        for _, schema in splits.values():
            if schema.object_classes and OBJECT_LABEL in schema.keys:
                check_copied_classes(folder.location, schema.object_classes)
        job.inputs, is_named = inputs_digest(gatherer.marks), split is not None and not is_cut
        planner = RecordPlanner(pool, job, folder, output, options, origins)
        plan = planner.plan(splits, is_named, group_by)
        with in_place.marked(job, options.fsync):
            report = run(in_place.adapted(plan), folder, options)
    return in_place.ended(report, job)
