"""fasttfr info, head and count"""

from __future__ import annotations

import base64
import itertools
import math
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import click

from .._errors import FeatureError
from .._images.recognise import Lens, labelled_lens
from .._native import Decoder, probe
from .._options import printable
from .._records.scan import scanning
from .._records.survey import Info, count_split, describe
from .._records.tf_specs import inferred_schema, spec_source
from .._shards.catalog import Catalog, find_splits
from .._shards.manifest import Manifest
from .common import emit, json_option, label_key_option, one_or_many, sources_argument, split_option

_CLASSES_SHOWN, _MOST_CLASSES, _BAR = 20, 100_000, 30
_VALUES_SHOWN, _LETTERS_SHOWN = 8, 60


class _Balance:
    """Counts the records of each class, if the first record has a clear label."""

    def __init__(self, manifest: Manifest | None, label_key: str | None) -> None:
        self.counts: Counter[str] = Counter()
        self._manifest, self._label_key = manifest, label_key
        self._lens: Lens | None = None
        self._decoder, self._active = Decoder(), True

    def add(self, record: bytes) -> None:
        if not self._active:
            return
        with suppress(FeatureError):
            row = self._decoder.decode(record)
            first = self._lens is None
            self._lens = self._lens or labelled_lens(row, self._manifest, self._label_key)
            name = self._lens.class_name(row)
            self.counts["(none)" if name is None else name] += 1
            if (first and name is None) or len(self.counts) > _MOST_CLASSES:
                self._active, self.counts = False, Counter()

    def lines(self) -> list[str]:
        ranked, total = self.counts.most_common(), self.counts.total()
        shown = ranked if len(ranked) <= _CLASSES_SHOWN else ranked[:10] + ranked[-10:]
        width = max(len("class"), *(len(printable(name)) for name, _ in shown))
        lines = [
            f"{printable(name):<{width}}  {records:>9,}  {records / total:6.1%}  "
            + "#" * math.ceil(_BAR * records / ranked[0][1])
            for name, records in shown
        ]
        if len(shown) < len(ranked):
            lines.insert(10, f"({len(ranked) - len(shown):,} more)")
        return [f"{'class':<{width}}  {'records':>9}", *lines]


def _parsing_code(found: Info) -> str:
    try:
        specs = {key: spec_source(spec) for key, spec in inferred_schema(found).items()}
    except FeatureError as error:
        return f"# {error}"
    lists = {
        key: f"tf.io.VarLenFeature(tf.{each.kind})"
        for key, each in found.feature_lists.items()
        if each.kind and "|" not in each.kind
    }

    def assignment(name: str, entries: dict[str, str]) -> list[str]:
        return [f"{name} = {{", *(f"    {key!r}: {spec}," for key, spec in entries.items()), "}"]

    if lists:
        use = "tf.io.parse_single_sequence_example(record, features, feature_lists)"
        lines = [*assignment("features", specs), *assignment("feature_lists", lists)]
    else:
        use, lines = "tf.io.parse_single_example(record, features)", assignment("features", specs)
    return "\n".join([f"# For {use}", *lines]) if specs or lists else ""


@click.command(epilog="Example: fasttfr info out")
@sources_argument
@split_option
@label_key_option
@json_option
def info(sources: tuple[str, ...], split: str | None, label_key: str | None, as_json: bool) -> None:
    """Show splits, sizes, features, class balance and a TensorFlow spec."""
    splits = find_splits(one_or_many(sources), split, None)
    balance = _Balance(next(iter(splits.values())).manifest, label_key)
    found = describe(splits, balance.add)
    code = _parsing_code(found)
    sections = [str(found), "\n".join(balance.lines()) if balance.counts else "", code]
    data = vars(found) | {"class_counts": dict(balance.counts), "tensorflow_spec": code}
    emit("\n\n".join(filter(None, sections)), data, as_json)


def _bytes_text(data: bytes) -> str:
    image = probe(data)
    if image.sound:
        return f"<{str(image.format).upper()} {image.width}x{image.height}, {len(data):,} bytes>"
    try:
        text: str | bytes = data.decode()
    except UnicodeDecodeError:
        text = data
    shown = _LETTERS_SHOWN if isinstance(text, str) and "\0" not in text else _LETTERS_SHOWN // 4
    return repr(text) if len(text) <= shown else f"{text[:shown]!r}... ({len(data):,} bytes)"


def _shortened(items: list[str], count: int, noun: str) -> str:
    more = f", ... ({count:,} {noun})" if count > len(items) else ""
    return f"[{', '.join(items)}{more}]"


def _values_text(values: Any) -> str:
    if values is None:
        return "(none)"
    texts = [
        _bytes_text(each) if isinstance(each, bytes) else str(each)
        for each in values[:_VALUES_SHOWN]
    ]
    return texts[0] if len(values) == 1 else _shortened(texts, len(values), "values")


def _json_value(value: Any) -> Any:
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            return {"base64": base64.b64encode(value).decode()}
    if isinstance(value, dict):
        return {key: _json_value(item) for key, item in value.items()}
    if value is None:
        return None
    if isinstance(value, list) or value.ndim:
        return [_json_value(item) for item in value]
    if value.dtype.kind == "i":
        return value.item()
    return float(str(value)) if math.isfinite(value) else str(value)  # JSON has no NaN


def _records(splits: dict[str, Catalog]) -> Iterator[tuple[str, int, bytes]]:
    for catalog in splits.values():
        for shard in catalog.checked().shards:
            with scanning(shard) as scanner:
                while records := scanner.records():
                    for index, record in enumerate(records, scanner.index - len(records)):
                        yield scanner.path, index, record


def _parts(record: bytes, decoder: Decoder) -> dict[str, Any]:
    with suppress(FeatureError):
        features, lists = decoder.decode_sequence(record)
        return {"features": features} | ({"feature_lists": lists} if lists else {})
    with suppress(FeatureError):
        return {"features": decoder.decode(record)}
    return {"bytes": record}


@click.command(epilog="Example: fasttfr head out -n 2")
@sources_argument
@click.option(
    "-n",
    "--records",
    "most",
    type=click.IntRange(0),
    default=3,
    show_default=True,
    help="How many.",
)
@split_option
@json_option
def head(sources: tuple[str, ...], most: int, split: str | None, as_json: bool) -> None:
    """Print the first records, with long values shortened.

    With --json, each record is one line, with its values whole.
    """
    decoder = Decoder()
    for path, index, record in itertools.islice(
        _records(find_splits(one_or_many(sources), split, None)), most
    ):
        parts = _parts(record, decoder)
        texts = {key: _values_text(values) for key, values in parts.get("features", {}).items()}
        for key, steps in parts.get("feature_lists", {}).items():
            texts[f"{key} (list)"] = _shortened(
                [_values_text(step) for step in steps[:3]], len(steps), "steps"
            )
        if "bytes" in parts:
            texts["(not an Example)"] = _bytes_text(record)
        width = max((len(printable(key)) for key in texts), default=0)
        lines = [f"  {printable(key):<{width}}  {text}" for key, text in sorted(texts.items())]
        data = {"path": path, "index": index} | _json_value(parts) if as_json else None
        emit("\n".join([printable(f"{path}: record {index}"), *lines]), data, as_json)


@click.command(epilog="Example: fasttfr count 'out/train-*'")
@sources_argument
@split_option
@json_option
def count(sources: tuple[str, ...], split: str | None, as_json: bool) -> None:
    """Print the number of records, in all splits unless one is named."""
    splits = find_splits(one_or_many(sources), split, None)
    counts = {name: count_split(catalog) for name, catalog in splits.items()}
    total = sum(counts.values())
    emit(
        total,
        {"records": total, "splits": {name: n for name, n in counts.items() if name}},
        as_json,
    )
