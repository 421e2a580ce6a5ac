"""One module a contestant, since some cannot share a process. See harness.Contestant."""

from __future__ import annotations

import glob
import random
from collections.abc import Callable
from pathlib import Path

Work = Callable[[], int]

EVERYTHING = slice(None)


def labelled_files(pattern: str) -> list[tuple[str, int, bytes]]:
    """Shuffled paths with their labels and class names. The peers get these for free."""
    paths = sorted(glob.glob(pattern))
    ids = {name: label for label, name in enumerate(sorted({Path(p).parent.name for p in paths}))}
    random.Random(0).shuffle(paths)
    return [(path, ids[name := Path(path).parent.name], name.encode()) for path in paths]
