"""Checks every byte of a source, and reports instead of raising."""

from __future__ import annotations

from dataclasses import dataclass

from .._catalog.find import Source, SplitChoice, find_splits
from .._catalog.shards import Problem, Shard
from .._dataset.classes import class_conflict
from .._errors import DatasetError
from .._messages import counted, safe_text
from .._storage.location import StorageOptions
from .._threads import map_all, worker_count
from .scan import ANY_RECORD_SIZE, CodecProblem, LostRange, scanning


@dataclass(frozen=True)
class Verification:
    """What :func:`verify` found. It is true if all is well."""

    records: int
    files: int
    problems: list[Problem]

    @property
    def ok(self) -> bool:
        return not self.problems

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        verdict = "OK" if self.ok else counted(len(self.problems), "problem")
        totals = (
            f"{verdict}: {counted(self.records, 'good record')} in {counted(self.files, 'file')}"
        )
        return "\n".join([*map(str, self.problems), totals])


def _verify_shard(shard: Shard) -> tuple[int, list[Problem]]:
    problems: list[Problem] = []

    def lose(lost: LostRange) -> None:
        if isinstance(lost.reason, CodecProblem):
            problems.append(Problem(lost.path, str(lost.reason)))
            return
        extent = "the rest" if lost.end is None else counted(lost.end - lost.start, "byte")
        problems.append(Problem(lost.path, f"{lost.reason}; {extent} lost", lost.start))

    records = 0
    try:
        with scanning(shard, limit=ANY_RECORD_SIZE, on_lost=lose) as scanner:
            while good := scanner.skip():
                records += good
    except (DatasetError, OSError) as error:
        reason = str(error).removeprefix(safe_text(shard.path)).lstrip(": ")
        problems.append(Problem(shard.path, reason))
    return records, problems


def verify(
    source: Source,
    *,
    split: SplitChoice = None,
    workers: int | None = None,
    storage_options: StorageOptions = None,
) -> Verification:
    """Check every checksum, and every shard against its manifest or TFDS's counts, on threads.

    The result has ``ok``, ``records`` (the good ones), ``files`` and ``problems``, each with
    ``path``, ``reason`` and ``offset``. All splits are checked unless some are named.

    Example::

        result = fasttfr.verify("out")
        assert result.ok, result.problems
    """
    splits = find_splits(source, split, storage_options)
    catalogs = splits.values()
    problems = [problem for each in catalogs for problem in each.problems]
    # A name such as "cats/train" is a split of another dataset, which has its own classes.
    manifests = [
        each.manifest for name, each in splits.items() if each.manifest and "/" not in name
    ]
    if conflict := class_conflict(manifests):
        advice = "write every split with the same classes and label_offset"
        problems.append(Problem(str(source), f"{conflict}; {advice}"))
    shards = [shard for catalog in catalogs for shard in catalog.shards]
    results = map_all(_verify_shard, shards, worker_count(workers))
    problems += [problem for _, found in results for problem in found]
    return Verification(sum(records for records, _ in results), len(shards), problems)
