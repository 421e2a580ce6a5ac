"""Features beyond the image's own: a table's columns, and the user's mapping or function."""

from __future__ import annotations

import hashlib
import threading
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._dataset.schema import Specs
from .._errors import FeatureError, FloatAmongIntegers, RoundedValue, UnevenLists
from .._messages import arg
from .._native import Encoder, Strings
from .._records.examples import decode_example
from .._records.schema import Usage, join_usages, usages_of
from .._specs import InferredFeature
from .._storage.files import Files, even_sample
from .columns import ImageRows, call_for_image

_FEATURE_SAMPLE = 32

# The encoder would advise a schema, which write_images does not take.
_ADVICE: dict[type, str] = {
    FloatAmongIntegers: "; to store floats, return floats for every image",
    RoundedValue: (
        "; to keep them all, return only ints under this key; to accept the rounding, return "
        "np.float32 values"
    ),
    UnevenLists: "; join them, and return their lengths under another key",
}


class Entries(NamedTuple):
    """Some images' encoded features, and what the user's own ones held."""

    encoded: Strings
    usages: dict[str, Usage]


def check_free(keys: Iterable[str], taken: Collection[str], origin: str) -> None:
    for key in keys:
        if key in taken:
            raise FeatureError(
                f"{origin}: the key {key!r} is in use already; rename it, or move the other one "
                f"out of the way with {arg('keys', ...)}"
            )


class ExtraFeatures:
    """Encodes features a few images at a time, since they can be as large as the images.

    Kinds are fixed in advance from a sample, so that no record depends on the order of work.
    """

    def __init__(
        self,
        source: Files,
        from_table: Strings | None,
        features_of: Callable[[int], Any] | None,
        taken: Collection[str],
    ) -> None:
        self._source, self._from_table, self._features_of = source, from_table, features_of
        self._taken, self._lock = taken, threading.Lock()
        self.digest: str | None = None
        self._kinds: Specs = {}
        self._sampled: dict[int, dict[str, Any]] = {}
        self._seen: dict[str, Usage] = {}

    @property
    def calls_user(self) -> bool:
        return self._features_of is not None

    @property
    def keys(self) -> Collection[str]:
        """The keys of the user's features that the sample has shown."""
        return self._kinds

    @property
    def table_bytes(self) -> bytes:
        return b"" if self._from_table is None else self._from_table.data

    def learn_kinds(self, sample: Iterable[int], remember: bool) -> None:
        """Fixes each key's kind from a sample, and sets the features' `digest`."""
        hashed = hashlib.sha256()
        for index in sample:
            row = self._row(index)
            if remember:
                row = self._sampled[index] = self._snapshot(index, row)
            # In the order of their keys, which a dict that is built from a set does not keep.
            entries, usages = self._encode(index, {k: row[k] for k in sorted(row, key=str)}, None)
            hashed.update(len(entries).to_bytes(8, "little") + entries)
            for key, usage in usages.items():
                known = self._kinds.setdefault(key, InferredFeature(usage.dtype))
                if (known.dtype, usage.dtype) == ("int64", "float32"):
                    self._kinds[key] = InferredFeature("float32")
        self.digest = hashed.hexdigest()[:32]

    def _snapshot(self, index: int, row: dict[str, Any]) -> dict[str, Any]:
        """Copies a row, since the user's function may fill the same buffer for the next image.

        Encoding and decoding copies every type that the encoder takes.
        """
        example, usages = self._encode(index, row, None, entries_only=False)
        decoded, copy = decode_example(example), dict[str, Any]()
        for key, value in row.items():
            if key in usages:
                copy[key] = decoded[key][0] if usages[key].scalar else decoded[key]
            else:  # a blank stays kind-less, while an empty list takes its key's kind
                copy[key] = None if value is None else []
        return copy

    def _row(self, index: int) -> dict[str, Any]:
        assert self._features_of is not None
        row = self._sampled.get(index)
        if row is None:
            row = self._features_of(index)
        if row is not None and not isinstance(row, Mapping):
            raise FeatureError(
                f"{self._source.place(index)}: expected features to give a dict, got "
                f"{type(row).__name__}"
            )
        return dict(row or {})

    def _encode(
        self, index: int, row: dict[str, Any], kinds: Specs | None, entries_only: bool = True
    ) -> tuple[bytes, dict[str, Usage]]:
        # The encoder gets this row's keys alone, since all the images may have very many.
        encoder = Encoder(kinds and {key: kinds[key] for key in row if key in kinds})
        try:
            check_free(row, self._taken, "features")
            entries = encoder.encode(row, entries_only=entries_only)
            usages = usages_of(encoder.tallies())
            if kinds is not None:
                join_usages(self._seen, usages)
        except FeatureError as error:
            place = self._source.place(index)
            if error._misfit and (advice := _ADVICE.get(type(error._misfit[1]))):
                key, invalid = error._misfit
                invalid.advice = advice
                raise invalid.located(place, key) from None
            raise FeatureError(f"{place}, {error}") from None
        return entries, usages

    def entries(self, images: NDArray[np.int64]) -> Entries:
        from_table = None if self._from_table is None else self._from_table.take(images)
        if self._features_of is None:
            assert from_table is not None
            return Entries(from_table, {})
        encoded, total = [], dict[str, Usage]()
        with self._lock:
            for position, index in enumerate(images.tolist()):
                entries, usages = self._encode(index, self._row(index), self._kinds)
                encoded.append(entries if from_table is None else from_table[position] + entries)
                join_usages(total, usages)
        return Entries(Strings.of(encoded), total)


def extra_features(
    rows: ImageRows,
    from_table: Strings | None,
    features: list[Any] | Callable[[Any], Any] | None,
    taken: Collection[str],
) -> ExtraFeatures:
    """`features` is the user's function, or the column that was joined from a mapping."""
    images, usable = rows.images, np.flatnonzero(rows.usable)
    if features is None:
        return ExtraFeatures(images, from_table, None, taken)
    if isinstance(features, list):
        extras = ExtraFeatures(images, from_table, features.__getitem__, taken)
        extras.learn_kinds(usable.tolist(), remember=False)
        return extras

    def features_of(index: int) -> Any:
        try:
            return call_for_image(features, images, index)
        except Exception:
            if images.exists(index):
                raise
            return None  # The packer reports the missing file.

    extras = ExtraFeatures(images, from_table, features_of, taken)
    extras.learn_kinds(even_sample(usable, _FEATURE_SAMPLE).tolist(), remember=True)
    return extras
