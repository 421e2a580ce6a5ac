"""Tells which files of an appended table the splits hold already, by their records' hashes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate, chain
from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.typing import NDArray

from .._dataset.appending import refuse_append
from .._dataset.items import Hashes
from .._dataset.manifest import Manifest, StoredTable
from .._dataset.shard_source import digest
from .._dataset.split import Split
from .._native import Strings
from .copied_records import CopiedRecords
from .record_cut import stored_records

_MODULUS = 2**64
_SAMPLE_ROWS = 8
_SAMPLED = np.dtype("<u4")  # what a manifest keeps of a sampled hash


class TablePart(NamedTuple):
    """The rows that one file, or a frame, has put into the pool. A frame has no `name`.

    `content` is the sum of the records' hashes, which identifies them whatever their order.
    The `smallest` hashes are a sample of the rows, which an edit of a few leaves mostly the same.
    """

    place: str
    name: str | None
    rows: range
    content: int = 0
    smallest: tuple[int, ...] = ()

    def extended(self, hashes: Hashes) -> TablePart:
        """Returns the part with the pool's next rows, whose records have these hashes."""
        few = np.partition(hashes, min(_SAMPLE_ROWS, len(hashes)) - 1)[:_SAMPLE_ROWS].tolist()
        return self._replace(
            rows=range(self.rows.start, self.rows.stop + len(hashes)),
            content=self.content + int(hashes.sum()),
            smallest=tuple(sorted([*self.smallest, *few])[:_SAMPLE_ROWS]),
        )

    def entry(self) -> StoredTable:
        name = self.name and digest([ascii(self.name).encode()])[:16]
        sample = np.unique(np.array(self.smallest if name else (), np.uint64)).astype(_SAMPLED)
        content = f"{self.content % _MODULUS:016x}"
        return StoredTable(content, len(self.rows), name, sample.tobytes().hex())


def _are_among(ordered: NDArray[Any], values: NDArray[Any]) -> NDArray[np.bool_]:
    return np.asarray(ordered.searchsorted(values, "right") > ordered.searchsorted(values))


def _total(tables: Iterable[StoredTable]) -> int:
    return sum(int(each.content, 16) for each in tables) % _MODULUS


class StoredTables:
    """The tables that some finished splits hold. `listed` are those that their manifests name."""

    def __init__(self, records: CopiedRecords, splits: Mapping[Split, Manifest]) -> None:
        self._records, self._splits = records, splits
        self.listed = max((each.tables for each in splits.values()), key=len).copy()

    def add(self, parts: Sequence[TablePart]) -> list[TablePart]:
        """Returns the parts that are new, and lists them."""
        entries = {part: part.entry() for part in parts}
        self._list_first_write(entries)
        # A table that came as several files may come again as one, or the reverse.
        ends = {end % _MODULUS for end in accumulate([0, *(_total([t]) for t in self.listed)])}
        whole = _total(entries.values())
        if any((start + whole) % _MODULUS in ends for start in ends):
            return []
        known, by_name = {each.content for each in self.listed}, defaultdict(list)
        for each in self.listed:
            by_name[each.name].append(each)
        new = [part for part, entry in entries.items() if entry.content not in known]
        for part in new:
            if part.name and (namesakes := by_name[entries[part].name]):
                self._check_is_no_edit(part, namesakes)
        self.listed += [entries[part] for part in new]
        return new

    def _hashes(self, part: TablePart) -> Hashes:
        records = self._records
        return np.concatenate(records.each_run(part.rows, Strings.content_hashes, records.workers))

    def _refuse(self, history: str, remedy: str) -> NoReturn:
        split, manifest = next(iter(self._splits.items()))
        refuse_append(split, manifest, history, remedy)

    def _check_is_no_edit(self, part: TablePart, namesakes: Sequence[StoredTable]) -> None:
        """Refuses a file that has half the sampled rows of a stored one of its name, or more."""
        own = np.sort(self._hashes(part).astype(_SAMPLED))
        for old in namesakes:
            sample = np.frombuffer(bytes.fromhex(old.sample), _SAMPLED)
            if 2 * np.count_nonzero(_are_among(own, sample)) >= len(sample):
                self._refuse(
                    f"written with rows that {part.place} has too, from a file of that name",
                    "if it has grown, move its new rows into a file of their own, and if all its "
                    "rows are new, rename it",
                )

    def _list_first_write(self, entries: Mapping[TablePart, StoredTable]) -> None:
        """Lists the parts that make up the write of an earlier release, which listed no tables."""
        count = sum(each.records for each in self._splits.values())
        if count <= sum(each.rows for each in self.listed):
            return
        runs = chain.from_iterable(stored_records(*each) for each in self._splits.items())
        hashes = np.concatenate([np.zeros(0, np.uint64), *map(Strings.content_hashes, runs)])
        hashes.sort()

        def is_held(part: TablePart) -> bool:
            return bool(_are_among(hashes, self._hashes(part)).all())

        known = {each.content for each in self.listed}
        held = {p: e for p, e in entries.items() if e.content not in known and is_held(p)}
        if _total([*self.listed, *held.values()]) == int(hashes.sum()):
            self.listed[:0] = held.values()
        elif file := next((part for part in held if part.name), None):
            self._refuse(
                "written by an earlier release, which did not list its files, and has every row "
                f"of {file.place}",
                "leave that file out, or if its rows are new, pass them as a data frame",
            )
