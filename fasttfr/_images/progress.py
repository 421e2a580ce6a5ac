"""A bar, the user's callback, or nothing."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


def _someone_is_watching() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


@contextmanager
def showing(
    progress: bool | Callable[[int, int], object] | None, total: int, before: int
) -> Iterator[Callable[[int], None]]:
    """Yields a function that takes the number of images done, beyond those done `before`."""
    if callable(progress):
        callback, latest = progress, None

        def report(done: int) -> None:
            nonlocal latest
            if done != latest:
                latest = done
                callback(before + done, total)

    elif progress or (progress is None and _someone_is_watching()):
        from tqdm import tqdm

        with tqdm(
            total=total, initial=before, unit=" images", smoothing=0.1, dynamic_ncols=True
        ) as bar:

            def advance(done: int) -> None:
                bar.update(before + done - bar.n)

            yield advance
            advance(total - before)
        return
    else:

        def report(done: int) -> None:
            pass

    report(0)
    yield report
    report(total - before)
