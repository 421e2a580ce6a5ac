"""What a call did."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from .._dataset.folder import OutputFolder
from .._dataset.manifest import Manifest
from .._dataset.options import JobOptions
from .._messages import counted, printable, size_text

_LISTED = 5


class SkipWarning(UserWarning):
    """Warns of skips. The command line mutes it, since its summary says the same."""


class Skipped(NamedTuple):
    """An image that was left out or lost a box, and why."""

    path: str
    reason: str

    def __str__(self) -> str:
        return printable(f"{self.path}: {self.reason}")


@dataclass(frozen=True, repr=False, kw_only=True)
class Report:
    """What :func:`write_images` did, or for a dry run would do. It prints as a summary.

    :func:`rewrite` and :func:`write_table` give one too, in which the counts that concern
    pictures are empty.

    Attributes:
        records: The number of records that the call's splits have now.
        added: How many of them are new. After ``overwrite`` that is all.
        known: How many images an append passed over, because they are stored already.
        copies: How many pictures have the bytes of another one in the folder.
        conflicts: How many of those copies have another label.
        leaks: How many of them are in another split.
        shards: The paths of the shards.
        splits: Each split's number of records.
        classes: The class names in id order, or ``None`` if labels have no names. With
            annotations and no labels, these are the objects' classes.
        class_counts: The number of records of each class name or id, or else of objects. For an
            append, those that it added.
        skipped: The images left out, each with ``path`` and ``reason``.
        converted: How many were encoded anew, or have an extra picture that was.
        rotated: How many have an EXIF orientation that was not applied.
        unused_rows: How many rows of the table or mapping, annotations or masks name no image.
        unannotated: How many images were left out because they have no annotations, mask or
            picture, or are of a class that is dropped.
        clipped: How many boxes stuck out of their pictures, and were clipped.
        dropped: The boxes left out, each with its image's ``path`` and a ``reason``.
        resumed: How many shards an earlier call had written.
        bytes: The size of the shards; an estimate for a dry run.
        seconds: How long the call took.
        finished: False for a dry run, and for a ``part`` while other parts are missing. The
            counts of such a part cover only its own shards.

    Example::

        report = fasttfr.write_images("photos", "shards")
        for item in report.skipped:
            print(item.path, item.reason)
    """

    __module__ = "fasttfr"

    records: int
    added: int = 0
    known: int = 0
    copies: int = 0
    conflicts: int = 0
    leaks: int = 0
    shards: list[str]
    splits: dict[str, int]
    classes: list[str] | None
    class_counts: dict[Any, int] = field(default_factory=dict)
    skipped: list[Skipped] = field(default_factory=list)
    converted: int = 0
    rotated: int = 0
    unused_rows: int = 0
    unannotated: int = 0
    clipped: int = 0
    dropped: list[Skipped] = field(default_factory=list)
    resumed: int
    bytes: int
    seconds: float
    finished: bool
    _out: str = field(compare=False)
    _dry_run: bool = field(compare=False)
    _storage_options: Any = field(compare=False)
    _appends: bool = field(default=False, compare=False)
    _of_images: bool = field(default=False, compare=False)
    _replaced: int = field(default=0, compare=False)  # stored records, by an overwrite

    def _headline(self) -> str:
        unit, size = "image" if self._of_images else "record", size_text(self.bytes)
        records, shards = counted(self.records, unit), counted(len(self.shards), "shard")
        target = self.shards[0] if len(self.shards) == 1 else f"{shards} in {self._out}"
        what = f"{records} to {target}"
        if self._appends:
            added = f"{counted(self.added, unit)} to {self._out}"
            if self._dry_run:
                return f"Would add {added}, for {records} in {shards} (about {size})"
            done = (
                f"Added {added} in {self.seconds:.1f} s"
                if self.added
                else f"Nothing to add to {self._out}"
            )
            return f"{done}; it has {records} in {shards} ({size})"
        if self._dry_run:
            return f"Would write {what} (about {size})"
        if self.shards and self.resumed == len(self.shards):
            return f"Up to date: an earlier call wrote {what} ({size})"
        return f"Wrote {what} ({size}) in {self.seconds:.1f} s"

    def __str__(self) -> str:
        lines = [self._headline()]
        if 0 < self.resumed < len(self.shards):
            lines.append(f"  resumed: {counted(self.resumed, 'shard')} reused")
        if self._replaced:
            verb = "replaced" if self.finished else "to be replaced"
            lines.append(f"  {verb}: {counted(self._replaced, 'stored record')}")
        if self.known:
            lines.append(f"  stored already: {self.known:,}")
        if len(self.splits) > 1:
            lines.append(f"  splits: {_tally(self.splits)}")
        if not self.class_counts:
            if self._of_images:
                lines.append("  no labels")
        elif not self._appends:
            lines.append(f"  classes: {_tally(self.class_counts)}")
        elif self.added:
            lines.append(f"  added: {_tally({n: c for n, c in self.class_counts.items() if c})}")
        if self.copies:
            lines.append(
                f"  copies: {self.copies:,}, of which {self.conflicts:,} with another label and "
                f"{self.leaks:,} in another split"
            )
        if self.converted:
            lines.append(f"  converted: {self.converted:,}")
        if self.rotated:
            lines.append(
                f"  rotated by EXIF: {self.rotated:,}, stored unturned; "
                "set orientation to upright to turn them"
            )
        if self.unused_rows:
            lines.append(f"  rows without an image: {self.unused_rows:,}")
        if self.unannotated:
            lines.append(f"  left out as unannotated: {self.unannotated:,}")
        if self.clipped:
            lines.append(f"  boxes clipped: {self.clipped:,}")
        lines += _listing("boxes dropped", self.dropped, "")
        where = ", listed in _fasttfr/*.skipped.csv" if self.finished else ""
        lines += _listing("skipped", self.skipped, where)
        if not self.finished and not self._dry_run:
            lines.append("  unfinished: other parts are still to come")
        return "\n".join(map(printable, lines))

    __repr__ = __str__

    def _repr_html_(self) -> str:
        """Returns the summary and a contact sheet, for a notebook."""
        from .._display import page_of
        from .._loader.sheet import contact_sheet

        draw = partial(contact_sheet, self.shards, rows=2, storage_options=self._storage_options)
        has_pictures = self._of_images and self.records and not self._dry_run
        return page_of(str(self), draw if has_pictures else None, "The first images")


def make_report(
    folder: OutputFolder,
    run: JobOptions,
    manifests: Sequence[Manifest],
    finished: bool,
    **fields: Any,
) -> Report:
    """Sums up a call whose splits have these manifests."""
    entries = [entry for each in manifests for entry in each.shards]
    names = (list(own.names) for each in manifests for own in each.schema.class_lists)
    fields.setdefault("classes", next(filter(None, names), None))
    return Report(
        records=sum(entry.records for entry in entries),
        shards=[str(folder.location / entry.name) for entry in entries],
        splits={each.split: each.records for each in manifests},
        bytes=sum(entry.size for entry in entries),
        seconds=time.perf_counter() - run.started,
        finished=finished,
        _out=str(folder.location),
        _dry_run=run.dry_run,
        _storage_options=run.storage_options,
        **fields,
    )


def _listing(title: str, items: list[Skipped], where: str) -> list[str]:
    lines = [f"  {title}: {len(items):,}", *(f"    {each}" for each in items[:_LISTED])]
    if len(items) > _LISTED:
        lines.append(f"    and {len(items) - _LISTED:,} more{where}")
    return lines if items else []


def _tally(counts: dict[Any, int]) -> str:
    shown = [f"{name} {count:,}" for name, count in list(counts.items())[:8]]
    return ", ".join(shown) + (f" and {len(counts) - 8:,} more" if len(counts) > 8 else "")
