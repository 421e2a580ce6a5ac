"""Numbered series of shards: their gaps, and the notation name@N."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from ._file_names import without_codec

INDEX_OF_TOTAL = re.compile(
    r"(?<!\d)(?P<index>\d{1,9})(?P<of>[-_]?of[-_]?)(?P<total>\d{1,9})(?!\d)", re.I
)

_NUMBER = re.compile(r"(?<!\d)\d{1,9}(?!\d)")
_DATE = re.compile(r"(?<!\d)(19|20)\d\d([-_.])[01]\d\2[0-3]\d(?!\d)")
_HADOOP_START = re.compile(r"part-([mr]-)?")
_SPARK_NAME = re.compile(r"part-\d+-.*[-.]c\d{3}(\.|$)")  # a task without rows writes no file
_SPEC = re.compile(r"(?P<start>.+)@(?P<total>\d+|\*)(?P<end>\.[^@]+)?")
_LONGEST_SERIES = 100_000


class _Numbered(NamedTuple):
    """A file's name, and where the number that counts it stands."""

    name: str
    start: int
    end: int

    @property
    def number(self) -> int:
        return int(self.name[self.start : self.end])


_Spans = dict[str, list[tuple[int, int]]]  # where the numbers of each name stand


def _by_counter(spans: _Spans, place: int = 0) -> Iterator[list[_Numbered]]:
    """Groups names that differ only in numbers into series.

    The first number that tells all the names of a group apart is their counter.
    """
    if place == len(next(iter(spans.values()))):
        return
    groups: dict[str, _Spans] = {}
    for name, numbers in spans.items():
        groups.setdefault(name[slice(*numbers[place])], {})[name] = numbers
    last = place + 1 == len(next(iter(spans.values())))
    if last or len(groups) == len(set(map(without_codec, spans))):
        yield [_Numbered(name, *numbers[place]) for name, numbers in spans.items()]
    else:
        for group in groups.values():
            yield from _by_counter(group, place + 1)


def _counted_indexes(files: list[_Numbered]) -> range:
    """Gives the indexes that a series without a total should have.

    The range is empty unless the numbers plainly count, so ids, years and sizes make no series.
    """
    present = {file.number for file in files}
    low, high, first = min(present), max(present), files[0]
    width, after = first.end - first.start, without_codec(first.name)[first.end :]
    hadoop = _HADOOP_START.fullmatch(first.name[: first.start]) and not _NUMBER.search(after)
    if hadoop and width == 5:
        return range(high + 1)
    padded = width >= 3 and len(str(low)) < width
    dense = high - low < 2 * len(present)
    return range(low, high + 1) if dense and (padded or low <= 1) else range(0)


def totals_of(names: Iterable[str]) -> dict[str, int]:
    """Gives the number of shards for each name with "-of-N".

    A series that appends have extended has several totals, and the last counts for all its names.
    It is known by this: every index under a higher total lies past the total before it.
    """
    series: dict[tuple[str, str], dict[int, dict[str, int]]] = {}
    for name in names:
        plain = without_codec(name)
        if match := INDEX_OF_TOTAL.search(plain):
            own = series.setdefault((plain[: match.start()], plain[match.end() :]), {})
            own.setdefault(int(match["total"]), {})[name] = int(match["index"])
    totals: dict[str, int] = {}
    for own in series.values():
        has_grown = all(min(own[high].values()) >= low for low, high in pairwise(sorted(own)))
        has_grown &= all(max(indexes.values()) < total for total, indexes in own.items())
        last = max(own)
        totals |= {name: last if has_grown else total for total in own for name in own[total]}
    return totals


def _series(names: Sequence[str], with_total_only: bool) -> Iterator[tuple[list[_Numbered], range]]:
    """Yields the files of each series, and the indexes that it should have."""
    with_total: dict[tuple[str, str, int], list[_Numbered]] = {}
    by_shape: dict[str, _Spans] = {}
    totals = totals_of(names)
    for name in names:
        plain = without_codec(name)
        if match := INDEX_OF_TOTAL.search(plain):
            start, end = match.span("index")
            key = (plain[:start], match["of"] + plain[match.end() :], totals[name])
            with_total.setdefault(key, []).append(_Numbered(name, start, end))
        elif not with_total_only and not _SPARK_NAME.match(plain):
            date = _DATE.search(plain)
            begin = date.end() if date else 0
            spans = [number.span() for number in _NUMBER.finditer(plain, begin)]
            by_shape.setdefault(plain[:begin] + _NUMBER.sub("/", plain[begin:]), {})[name] = spans
    for (_, _, total), files in with_total.items():
        present = {file.number for file in files}
        first = 1 if 0 not in present and total in present else 0  # Some tools count from 1.
        yield files, range(first, first + total)
    for group in by_shape.values():
        yield from ((files, _counted_indexes(files)) for files in _by_counter(group))


def series_among(
    names: Iterable[str], chosen: Collection[str], with_total_only: bool = False
) -> Iterator[list[str]]:
    """Yields all the names of each series that has a chosen file and lacks another."""
    for files, indexes in _series(sorted(names), with_total_only):
        present, indexes = {file.number: file for file in files}, indexes[:_LONGEST_SERIES]
        if all(i in present for i in indexes) or not any(file.name in chosen for file in files):
            continue
        name, start, end = present[min(present)]
        before, after = name[:start], name[end:]
        if len({without_codec(file.name)[file.end :] for file in files}) > 1:
            after = _NUMBER.sub("*", after)  # such as each file's number of records
        yield [
            present[index].name if index in present else f"{before}{index:0{end - start}d}{after}"
            for index in indexes
        ]


def gaps(
    series: Sequence[str], present: Collection[str], chosen: Collection[str]
) -> tuple[str, list[str]]:
    """Gives the first chosen file of a series, and the files that it lacks.

    If some present files are not chosen, only the gaps between the chosen ones count.
    """
    places = [place for place, name in enumerate(series) if name in chosen]
    if not places:
        return "", []
    first = series[places[0]]
    if any(name in present and name not in chosen for name in series):
        series = series[places[0] : places[-1]]
    return first, [name for name in series if name not in present]


def names_of_spec(name: str) -> re.Pattern[str] | None:
    """Gives the pattern of name-00000-of-00003.gz and so on for name@3.gz, or else None."""
    match = _SPEC.fullmatch(name)
    if match is None:
        return None
    total = r"\d+" if match["total"] == "*" else f"0*{int(match['total'])}"
    start, end = re.escape(match["start"]), re.escape(match["end"] or "")
    return re.compile(rf"{start}-\d+-of-{total}{end}")
