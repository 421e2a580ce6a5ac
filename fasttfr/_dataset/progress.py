"""Shows a job's progress as a bar, or tells it to the user's callback."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from typing import Any

Callback = Callable[[int, int], object]


def _someone_is_watching() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


def shows_bar(progress: bool | Callback | None) -> bool:
    return _someone_is_watching() if progress is None else not callable(progress) and bool(progress)


@contextmanager
def showing_bytes(progress: bool | Callback | None) -> Iterator[Callable[[int], object]]:
    """Yields a function that counts spooled bytes. A bar appears with the first of them."""
    with ExitStack() as stack:

        @functools.cache
        def bar() -> Any:
            from tqdm import tqdm

            return stack.enter_context(
                tqdm(desc="spooling", unit="B", unit_scale=True, leave=False)
            )

        yield (lambda size: bar().update(size)) if shows_bar(progress) else (lambda size: None)


@contextmanager
def _bar(total: int, before: int, unit: str) -> Iterator[Callback]:
    from tqdm import tqdm

    with tqdm(
        total=total, initial=before, unit=f" {unit}", smoothing=0.1, dynamic_ncols=True
    ) as bar:
        yield lambda done, _: bar.update(done - bar.n)


def _display(
    progress: bool | Callback | None, total: int, before: int, unit: str
) -> AbstractContextManager[Callback]:
    if callable(progress):
        return nullcontext(progress)
    if shows_bar(progress):
        return _bar(total, before, unit)
    return nullcontext(lambda done, total: None)


@contextmanager
def showing(
    progress: bool | Callback | None, total: int, before: int, unit: str
) -> Iterator[Callable[[int], None]]:
    """Yields a function that takes the number of items done, beyond those done `before`."""
    with _display(progress, total, before, unit) as callback:
        latest = None

        def report(done: int) -> None:
            nonlocal latest
            if done != latest:
                latest = done
                callback(before + done, total)

        report(0)
        yield report
        report(total - before)
