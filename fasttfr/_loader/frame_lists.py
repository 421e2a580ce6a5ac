"""Splits a record that holds a list of pictures into one row for each."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from .._native import Decoder
from .._records.sequences import context_and_lists, list_name
from .fields import Row


def is_filled(values: Any) -> bool:
    return values is not None and len(values) > 0


def _joined(steps: list[Any]) -> Any:
    """Returns the values of all the steps of a feature list as one feature."""
    filled = [step for step in steps if is_filled(step)]
    if filled and all(isinstance(step, np.ndarray) for step in filled):
        return np.concatenate(filled)
    return [value for step in filled if isinstance(step, list) for value in step] or None


class RecordFeatures(NamedTuple):
    """An Example's features, or a SequenceExample's context and the steps of its lists."""

    context: Row
    lists: dict[str, list[Any]]

    @classmethod
    def of(cls, decoder: Decoder, payload: bytes, place: Callable[[], str] = str) -> RecordFeatures:
        context, lists = context_and_lists(decoder, payload, place)
        if lists:
            lists = {list_name(key, context): steps for key, steps in lists.items()}
        return cls(context, lists)

    def sample(self) -> Row:
        """Returns the context, with the first step that has values of each list."""
        if not self.lists:
            return self.context
        steps = {key: next(filter(is_filled, each), None) for key, each in self.lists.items()}
        return self.context | steps

    def frames(self, key: str, frame_keys: Iterable[str] = ()) -> list[tuple[Row, int | None]]:
        """Returns a row and a frame number for each picture under `key`.

        A record's only picture has no number. A feature list with as many steps as that of the
        frames gives each frame its step, and each of `frame_keys` gives it its value. All else
        belongs to every frame. A record or a step without a picture gives a row without one.
        """
        steps = self.lists.get(key)
        shared, parallel = self.context, {}
        if self.lists:
            parallel = {name: s for name, s in self.lists.items() if steps and len(s) == len(steps)}
            whole = {name: _joined(s) for name, s in self.lists.items() if name not in parallel}
            shared = shared | whole
        values = shared.get(key)
        if not steps and not (isinstance(values, list) and len(values) > 1):
            return [(shared, None)]
        if not steps and isinstance(values, list):
            own = [
                k for k in frame_keys if is_filled(shared.get(k)) and len(shared[k]) == len(values)
            ]
            return [
                (shared | {name: shared[name][number : number + 1] for name in (key, *own)}, number)
                for number in range(len(values))
            ]
        rows: list[Row] = []
        for step in range(len(steps or ())):
            row = shared | {name: each[step] for name, each in parallel.items()}
            several = isinstance(row[key], list) and len(row[key]) > 1
            rows += [row | {key: [data]} for data in row[key]] if several else [row]
        return [(row, number) for number, row in enumerate(rows)]
