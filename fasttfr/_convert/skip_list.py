"""The CSV file that lists a split's skipped images."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterable

from .._dataset.items import name_of
from .._dataset.plan import SplitPlan
from .._dataset.split import Split
from .._messages import printable
from .._native import Strings
from .._skips import Skip
from .._system import fsdecode

_FORMULA_STARTS = ("=", "+", "-", "@")


def as_cell(text: str) -> str:
    """Escapes text so that a spreadsheet will not run it."""
    text = printable(text)
    return "'" + text if text.lstrip().startswith(_FORMULA_STARTS) else text


def is_whole(stored: bytes, skips: int) -> bool:
    """Whether a stored list has a line for each skip, since a power cut may have torn it."""
    return stored.count(b"\n") == 1 + skips


def listed_skips(split: Split) -> list[tuple[str, str]]:
    """Returns the path and the reason in each row of the stored list."""
    text = (split.skip_list.read() or b"").decode(errors="replace").replace("\0", "")
    return [(row[0], row[1]) for row in csv.reader(io.StringIO(text)) if len(row) == 2][1:]


def skip_list(plan: SplitPlan, keys: Strings, skips: Iterable[tuple[int, Skip]]) -> str:
    """Returns the list's text. An append keeps the earlier rows of files that it did not try."""

    def path(row: int) -> str:
        return as_cell(fsdecode(name_of(keys[row])))

    rows = listed_skips(plan.split) if plan.extends else []
    tried = set(map(path, plan.rows)) if rows else ()
    rows = [row for row in rows if row[0] not in tried]
    rows += [(path(row), as_cell(skip.stored_message)) for row, skip in skips]
    table = io.StringIO()
    csv.writer(table).writerows([("path", "reason"), *rows])
    return table.getvalue()
