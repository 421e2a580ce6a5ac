"""Counts and describes records."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from .._catalog.find import Source, SplitChoice, find_splits
from .._catalog.shards import Catalog, Shard
from .._messages import counted, printable, size_text
from .._native import Survey, Tally
from .._storage.location import Location, StorageOptions
from .._threads import map_all, worker_count
from .amending import amending
from .renumbering import joint_classes
from .scan import count_checked, scanning


@dataclass(frozen=True)
class FeatureInfo:
    """One key: its ``kind``, its lengths, and in how many records it is ``present``.

    The kind is ``"int64"``, ``"float32"`` or ``"string"``, several of them joined by ``|``
    if records disagree, or ``None`` if it is always kind-less.
    """

    kind: str | None
    min_length: int
    max_length: int
    present: int


@dataclass(frozen=True)
class Info:
    """What :func:`info` found. A feature list's lengths are its numbers of steps."""

    records: int
    files: int
    bytes: int
    splits: dict[str, int]
    classes: list[str] | None
    features: dict[str, FeatureInfo]
    feature_lists: dict[str, FeatureInfo]
    other_records: int  # neither Example nor SequenceExample

    def __str__(self) -> str:
        lines = [
            f"{counted(self.records, 'record')} in {counted(self.files, 'file')}, "
            + size_text(self.bytes)
        ]
        lines += [f"  {printable(name)}: {counted(n, 'record')}" for name, n in self.splits.items()]
        if self.other_records:
            lines.append(f"{self.other_records:,} of them are not Examples")
        for title, features in (("feature", self.features), ("feature list", self.feature_lists)):
            if features:
                width = max(len(title), *(len(printable(key)) for key in features))
                lines += ["", f"{title:<{width}}  {'kind':<8} {'length':<12} present"]
                lines += [self._line(key, found, width) for key, found in features.items()]
        return "\n".join(lines)

    def _line(self, key: str, found: FeatureInfo, width: int) -> str:
        length = str(found.min_length)
        if found.max_length != found.min_length:
            length += f" to {found.max_length}"
        present = "always" if found.present == self.records else f"{found.present:,}"
        return f"{printable(key):<{width}}  {found.kind or 'none':<8} {length:<12} {present}"


def summarise(
    tallies: dict[tuple[str, int], Tally], of_lists: bool = False
) -> dict[str, FeatureInfo]:
    """Sums up the tallies of each key. A kind-less feature counts as absent, but a feature list
    without values as present."""
    by_key: dict[str, list[Tally]] = {}
    for (key, _), tally in sorted(tallies.items()):
        kinds = by_key.setdefault(key, [])
        if tally.dtype or of_lists:
            kinds.append(tally)
    return {
        key: FeatureInfo(
            "|".join(tally.dtype for tally in kinds if tally.dtype) or None,
            min((tally.fewest for tally in kinds), default=0),
            max((tally.most for tally in kinds), default=0),
            sum(tally.present for tally in kinds),
        )
        for key, kinds in by_key.items()
    }


def describe(splits: dict[str, Catalog], *visitors: Callable[[bytes], None]) -> Info:
    """Reads every record, and shows each to the visitors too."""
    survey, counts, size = Survey(), dict.fromkeys(splits, 0), 0
    for name, catalog in splits.items():
        for shard in catalog.checked().shards:
            with amending(scanning(shard), shard) as scanner:
                while visitors and (records := scanner.records()):
                    for record in records:
                        survey.add(record)
                        for visit in visitors:
                            visit(record)
                survey.add_all(scanner)
            counts[name] += scanner.index
            size += shard.source.size() if isinstance(shard.source, Location) else scanner.offset
    schemas = (each for own in splits.values() for each in own.schemas.values() if each)
    return Info(
        sum(counts.values()),
        sum(len(catalog.shards) for catalog in splits.values()),
        size,
        {name: records for name, records in counts.items() if name},
        list(joint_classes(schemas)[0].names) or None,
        summarise(survey.features),
        summarise(survey.feature_lists, of_lists=True),
        survey.others,
    )


def info(
    source: Source, *, split: SplitChoice = None, storage_options: StorageOptions = None
) -> Info:
    """Read a source, all splits unless some are named, and describe it.

    The result prints as a table, and has ``records``, ``files``, ``bytes``, ``splits``,
    ``classes``, ``features``, ``feature_lists`` and ``other_records``. Each feature has
    ``kind``, ``min_length``, ``max_length`` and ``present``.

    Example::

        print(fasttfr.info("members.tfrecord").features["likes"].max_length)
    """
    return describe(find_splits(source, split, storage_options))


def count_split(catalog: Catalog) -> int:
    def count_shard(shard: Shard) -> int:
        return count_checked(shard) if shard.entry is None else shard.entry.records

    return sum(map_all(count_shard, catalog.checked().shards, worker_count(None)))


def count(
    source: Source, *, split: SplitChoice = None, storage_options: StorageOptions = None
) -> int:
    """Return the number of records, in all splits unless some are named.

    Shards that a manifest lists are counted from it. Others are read and checked.

    Example::

        print(fasttfr.count("out"))
    """
    return sum(map(count_split, find_splits(source, split, storage_options).values()))
