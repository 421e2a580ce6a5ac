"""The CSV file that lists a split's skipped images."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterable

from .._dataset.items import name_of
from .._messages import printable
from .._native import Strings
from .._skips import Skip
from .._system import fsdecode

_FORMULA_STARTS = ("=", "+", "-", "@")


def _cell(text: str) -> str:
    """Text that a spreadsheet will not run."""
    text = printable(text)
    return "'" + text if text.lstrip().startswith(_FORMULA_STARTS) else text


def is_whole(stored: bytes, skips: int) -> bool:
    """A power cut may have torn it. No cell holds a line break."""
    return stored.count(b"\n") == 1 + skips


def skip_list(keys: Strings, skips: Iterable[tuple[int, Skip]]) -> str:
    table = io.StringIO()
    rows = [
        (_cell(fsdecode(name_of(keys[row]))), _cell(skip.stored_message)) for row, skip in skips
    ]
    csv.writer(table).writerows([("path", "reason"), *rows])
    return table.getvalue()
