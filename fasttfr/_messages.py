"""What errors and warnings need beyond an f-string: safe text, counts, lists and arguments.

Python and the command spell arguments differently: `overwrite=True` is `--overwrite`.
"""

from __future__ import annotations

import os
import re
import sys
import warnings
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate
from types import FrameType

from ._url import without_secrets as without_secrets

Place = Callable[[int], str]  # says where an item is, as "labels.csv, line 7"

_PACKAGE_FOLDER = os.path.dirname(__file__) + os.sep
_PLACEHOLDERS = {"classes": "[...]", "shape": "(height, width, channels)"}
_QUOTED_URL = re.compile(r"""(['"])([\w+.:-]+://(?:\\.|(?!\1).)*)""")  # as repr() writes one


def printable(text: str) -> str:
    """Escapes what could move a terminal's cursor, and bytes that are not UTF-8."""
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() else _escaped(letter) for letter in text)


def _escaped(letter: str) -> str:
    undecodable = 0xDC80 <= ord(letter) <= 0xDCFF
    return f"\\x{ord(letter) - 0xDC00:02x}" if undecodable else ascii(letter)[1:-1]


def safe_text(text: str) -> str:
    """Makes text safe for a terminal or a log. `Error`, `refuse` and `warn` do so themselves."""
    return printable(_QUOTED_URL.sub(lambda url: url[1] + without_secrets(url[2]), text))


def chained_places(places: Sequence[Place], counts: Sequence[int]) -> Place:
    """Places the items of several parts that follow one another. Part n has counts[n] items."""
    starts = [0, *accumulate(counts)]

    def place(index: int) -> str:
        part = bisect_right(starts, index) - 1
        return places[part](index - starts[part])

    return place


class Spelling:
    """How Python code writes arguments. The command line has a subclass."""

    def name(self, name: str) -> str:
        return name

    def value(self, value: object) -> str:
        return repr(value)

    def argument(self, name: str, value: object) -> str:
        return f"{name}={_PLACEHOLDERS.get(name, '') if value is ... else repr(value)}"


PYTHON = _spelling = Spelling()


@contextmanager
def spelled_as(spelling: Spelling) -> Iterator[None]:
    """Sets the spelling for the whole process, since any of a command's threads may raise."""
    global _spelling
    before, _spelling = _spelling, spelling
    try:
        yield
    finally:
        _spelling = before


def in_command() -> bool:
    return _spelling is not PYTHON


def arg(name: str, *value: object, spelling: Spelling | None = None) -> str:
    """Spells an argument for Python or for the command. Never call it while a module loads.

    arg("resize")             resize            --resize
    arg("split", "train")     split='train'     --split train
    arg("classes", ...)       classes=[...]     --classes A,B,C
    """
    spelling = spelling or _spelling
    return spelling.argument(name, *value) if value else spelling.name(name)


def arg_value(value: object) -> str:
    """Spells a further value for the argument that was just named."""
    return _spelling.value(value)


def size_text(size: float) -> str:
    for unit in ("bytes", "kB", "MB", "GB"):
        if size < 1000:
            return f"{size:.0f} {unit}" if unit == "bytes" else f"{size:.1f} {unit}"
        size /= 1000
    return f"{size:.1f} TB"


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def listed(items: Collection[object], most: int = 8) -> str:
    shown = [repr(item) for item, _ in zip(items, range(most), strict=False)]
    return ", ".join(shown) + (f" and {len(items) - most:,} more" if len(items) > most else "")


def suggestion(name: str, known: Collection[str]) -> str:
    import difflib

    spellings = {each.casefold(): each for each in known}
    close = difflib.get_close_matches(name.casefold(), list(spellings), 1)
    return f" (did you mean {spellings[close[0]]!r}?)" if close else ""


def unknown_column(table: str, name: str, known: Collection[str], hint: str = "") -> str:
    """Words the refusal of a column's name. Without a `hint`, it suggests a similar name."""
    hint = hint or suggestion(name, known)
    return f"{table} has no column {name!r}{hint}; it has {listed(known, 20)}"


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warns at the first line of the stack that is outside this package."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE_FOLDER):
        frame, level = frame.f_back, level + 1
    warnings.warn(safe_text(message), category, stacklevel=level)
