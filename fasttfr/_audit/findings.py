"""What an audit found, and how it is printed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from .._messages import counted, printable
from .groups import Groups
from .picture_table import Label, RecordPlace

_LISTED, _LONGEST_NAME = 3, 60


def _short(text: str) -> str:
    half = _LONGEST_NAME // 2
    return text if len(text) <= _LONGEST_NAME else f"{text[:half]}...{text[-half:]}"


@dataclass(frozen=True)
class AuditedPicture:
    """A picture that the audit names. ``index`` is its record's position in its split."""

    split: str
    index: int
    filename: str | None
    label: Label
    _origin: RecordPlace = field(repr=False, compare=False)

    def __str__(self) -> str:
        text = f"{self.split} {_short(name_text(self))}"
        if label := label_text(self.label):
            text += f" ({_short(label)})"
        return printable(text.lstrip())


@dataclass(frozen=True)
class Damaged(AuditedPicture):
    reason: str

    def __str__(self) -> str:
        return f"{super().__str__()}: {printable(self.reason)}"


Duplicates = list[AuditedPicture]


def name_text(member: AuditedPicture) -> str:
    return member.filename or f"record {member.index}"


def label_text(label: Label) -> str:
    return ", ".join(label) if isinstance(label, tuple) else label or ""


def unlike_first(group: Duplicates) -> Duplicates:
    """Brings one member of each split and of each label to the front."""
    splits = {member.split: place for place, member in reversed(list(enumerate(group)))}
    labels = {member.label: place for place, member in reversed(list(enumerate(group)))}
    places = [*sorted(splits.values()), *sorted(labels.values()), *range(len(group))]
    return [group[place] for place in dict.fromkeys(places)]


def _group_line(group: Duplicates) -> str:
    more = len(group) - _LISTED
    line = " = ".join(map(str, unlike_first(group)[:_LISTED]))
    return f"{line} and {more:,} more" if more > 0 else line


def _section(title: str, items: Sequence[Duplicates | AuditedPicture]) -> Iterator[str]:
    if items:
        yield f"{title}, of which the first {_LISTED} are:" if len(items) > _LISTED else f"{title}:"
        for item in items[:_LISTED]:
            yield f"  {_group_line(item) if isinstance(item, list) else item}"


@dataclass(frozen=True, repr=False)
class AuditReport:
    """The result of :func:`audit`, which describes the fields."""

    duplicates: list[Duplicates]
    leaks: list[Duplicates]
    conflicts: list[Duplicates]
    groups: Groups
    damaged: list[Damaged]
    blank: list[AuditedPicture]
    mean: tuple[float, ...]
    std: tuple[float, ...]
    classes: dict[str, dict[str, int]]
    sizes: dict[str, dict[str, float]]
    _counts: dict[str, int]  # of each split's pictures
    _largest: str
    _advice: list[str]  # lines on how to mend the leaks

    def _leak_lines(self) -> Iterator[str]:
        if not self.leaks:
            yield "No leaks." if len(self._counts) > 1 else "One split, so no leaks to look for."
        shares = [
            f"{count:,} of the {total:,} pictures in {split}"
            for split, total in self._counts.items()
            if split != self._largest
            and (count := sum(each.split == split for group in self.leaks for each in group))
        ]
        title = f"{counted(len(self.leaks), 'leak')} between splits ({', '.join(shares)})"
        yield from _section(title, self.leaks)

    def _statistics_lines(self) -> Iterator[str]:
        total = counted(sum(self._counts.values()), "picture")
        splits = ", ".join(f"{name} {count:,}" for name, count in self._counts.items() if name)
        yield f"{total}: {splits}" if splits else total
        of_largest = f" in {self._largest}" if len(self._counts) > 1 else ""
        if counts := self.classes[self._largest].values():
            classes = counted(len(counts), "class", "classes")
            yield f"  {classes}{of_largest}, of {min(counts):,} to {max(counts):,} pictures"
        yield "  " + "; ".join(
            f"{name} {each['min']:g} to {each['max']:g}, median {each['median']:g}"
            for name, each in self.sizes.items()
        )
        yield f"  mean={self.mean}, std={self.std}{of_largest}"

    def _lines(self) -> Iterator[str]:
        yield from self._leak_lines()
        conflicts = f"{counted(len(self.conflicts), 'group')} of copies with different labels"
        yield from _section(conflicts, self.conflicts)
        if self.duplicates:
            pictures = counted(sum(map(len, self.duplicates)), "picture")
            title = f"{counted(len(self.duplicates), 'group')} of copies in all, with {pictures}"
            if self.leaks or self.conflicts:
                yield f"{title}."
            else:
                yield from _section(title, self.duplicates)
        else:
            yield "No copies."
        yield from _section(counted(len(self.damaged), "damaged picture"), self.damaged)
        yield from _section(counted(len(self.blank), "blank picture"), self.blank)
        yield from self._statistics_lines()
        yield from self._advice

    def __str__(self) -> str:
        return "\n".join(map(printable, self._lines()))

    __repr__ = __str__

    def _repr_html_(self) -> str:
        """In a notebook: the summary, and a sheet of the groups."""
        from .._display import page_of
        from .sheet import sheet_of

        draw = (lambda: sheet_of(self)) if self.duplicates else None
        return page_of(str(self), draw, "Groups of copies")
