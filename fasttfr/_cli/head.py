"""fasttfr head"""

from __future__ import annotations

import base64
import itertools
import math
from typing import Any

import click

from .._catalog.find import SplitChoice, find_splits
from .._errors import FeatureError
from .._messages import printable
from .._native import Decoder, probe
from .._records.amending import amending
from .._records.record import records_of
from .._records.scan import scanning
from .._records.sequences import context_and_lists
from .common import emit, json_option, one_or_many, padded, sources_argument, split_option

_VALUES_SHOWN, _STEPS_SHOWN, _LETTERS_SHOWN = 8, 3, 60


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


def _parts(record: bytes, decoder: Decoder) -> dict[str, Any]:
    try:
        features, lists = context_and_lists(decoder, record, str)
    except FeatureError:
        return {"bytes": record}
    return {"features": features, "feature_lists": lists} if lists else {"features": features}


def _lines(parts: dict[str, Any]) -> list[str]:
    texts = {key: _values_text(values) for key, values in parts.get("features", {}).items()}
    for key, steps in parts.get("feature_lists", {}).items():
        shown = [_values_text(step) for step in steps[:_STEPS_SHOWN]]
        texts[f"{key} (list)"] = _shortened(shown, len(steps), "steps")
    if "bytes" in parts:
        texts["(not an Example)"] = _bytes_text(parts["bytes"])
    keys = sorted(texts)
    return [f"  {shown}  {texts[key]}" for key, shown in zip(keys, padded(keys), strict=True)]


@click.command(epilog="Example: fasttfr head out -n 2")
@sources_argument
@click.option(
    "-n",
    "--records",
    "most",
    type=click.IntRange(0, 2**63 - 1),
    metavar="N",
    default=3,
    show_default=True,
    help="How many.",
)
@split_option
@json_option
def head(sources: tuple[str, ...], most: int, split: SplitChoice, as_json: bool) -> None:
    """Print the first records, with long values shortened.

    With --json, each record is one line, with its values whole.
    """
    catalogs = find_splits(one_or_many(sources), split, None).values()
    shards = (shard for catalog in catalogs for shard in catalog.checked().shards)
    scanners = (amending(scanning(shard), shard) for shard in shards)
    records = itertools.chain.from_iterable(map(records_of, scanners))
    decoder = Decoder()
    for record in itertools.islice(records, most):
        parts = _parts(record.payload, decoder)
        text = "\n".join([printable(record.place()), *_lines(parts)])
        data = {"path": record.path, "index": record.number} | _json_value(parts if as_json else {})
        if not emit(text, data, as_json):
            break
