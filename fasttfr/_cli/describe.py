"""fasttfr info and count"""

from __future__ import annotations

import math
from collections import Counter
from contextlib import suppress

import click

from .._catalog.find import SplitChoice, find_splits
from .._catalog.shards import Catalog
from .._dataset.schema import Schema
from .._errors import DatasetError, FeatureError
from .._loader.fields import ImageFields
from .._loader.objects import RecordObjects
from .._loader.recognise import label_fields, unclear_label
from .._native import Decoder
from .._records.inference import inferred_specs
from .._records.info import Info, count_split, describe
from .._records.merging import schema_for_pictures
from .._records.scan import compression_in
from .._records.tf_specs import spec_source
from .common import (
    emit,
    json_option,
    label_key_option,
    one_or_many,
    padded,
    sources_argument,
    split_option,
)

_CLASSES_SHOWN, _MOST_CLASSES, _BAR = 20, 100_000, 30


class _Balance:
    """Counts the records of each class, if the first record has a clear label."""

    def __init__(self, schema: Schema, label_key: str | None) -> None:
        self.counts: Counter[str] = Counter()
        self._schema, self._label_key = schema, label_key
        self._fields: ImageFields | None = None
        self._decoder, self._active, self._records = Decoder(), True, 0

    def add(self, record: bytes) -> None:
        if not self._active:
            return
        with suppress(FeatureError):
            row = self._decoder.decode_sequence(record)[0]
            first = self._fields is None
            self._fields = self._fields or label_fields(row, self._schema, self._label_key)
            names = self._fields.class_names(row)
            self.counts.update(names or ["(none)"])
            self._records += 1
            unlabelled = not names and not self._fields.multi_hot
            if (first and unlabelled) or len(self.counts) > _MOST_CLASSES:
                self._active, self.counts = False, Counter()

    def __str__(self) -> str:
        if self._fields is not None and self._fields.rival_labels:
            return f"No class balance: {unclear_label(self._fields)}"
        return _bars(self.counts, "records", self._records)


class _ObjectCounts:
    def __init__(self, schema: Schema) -> None:
        self.counts: Counter[str] = Counter()
        self._fields, self._decoder = label_fields({}, schema), Decoder()

    def add(self, record: bytes) -> None:
        # Searching for a word of their keys costs less than decoding a record without objects.
        may_have_objects = self._fields.object_classes or b"object" in record
        if may_have_objects and len(self.counts) <= _MOST_CLASSES:
            with suppress(FeatureError):
                row = self._decoder.decode_sequence(record)[0]
                self.counts.update(RecordObjects(row, self._fields).names())

    def __str__(self) -> str:
        if len(self.counts) > _MOST_CLASSES:
            return f"The objects have more than {_MOST_CLASSES:,} classes"
        return _bars(self.counts, "objects", self.counts.total())


def _bars(counts: Counter[str], unit: str, total: int) -> str:
    ranked = sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))
    if not ranked:
        return ""
    half = _CLASSES_SHOWN // 2
    shown = ranked if len(ranked) <= _CLASSES_SHOWN else ranked[:half] + ranked[-half:]
    title, *names = padded(["class", *(name for name, _ in shown)])
    lines = [
        f"{name}  {count:>9,}  {count / total:6.1%}  "
        + "#" * math.ceil(_BAR * count / ranked[0][1])
        for name, (_, count) in zip(names, shown, strict=True)
    ]
    if len(shown) < len(ranked):
        lines.insert(half, f"({len(ranked) - len(shown):,} more)")
    return "\n".join([f"{title}  {unit:>9}", *lines])


def _shared_schema(splits: dict[str, Catalog]) -> Schema:
    """Returns the schema of all the splits, or an empty one if their keys or classes conflict.

    The command describes records as they are stored, so it neither renumbers nor refuses them.
    """
    schemas = Catalog.joined(splits.values()).schemas
    if len({(each or Schema()).class_lists for each in schemas.values()}) == 1:
        with suppress(DatasetError):
            return schema_for_pictures(schemas)
    return Schema()


def _compression_notes(splits: dict[str, Catalog]) -> list[str]:
    """Returns comments that name the compression, which TensorFlow would take for damage."""
    firsts = [shard for catalog in splits.values() for shard in catalog.shards[:1]]
    kinds = {shard.following(compression_in) for shard in firsts if shard.can_read_again()}
    return [
        f"# Open {kind} files with tf.data.TFRecordDataset(files, {kind.upper()!r})"
        for kind in sorted(filter(None, kinds))
    ]


def _parsing_code(found: Info) -> str:
    try:
        specs = {
            key: spec_source(spec)
            for key, spec in inferred_specs(found.features, found.records).items()
        }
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
def info(
    sources: tuple[str, ...], split: SplitChoice, label_key: str | None, as_json: bool
) -> None:
    """Show splits, features, class balance and a TensorFlow spec."""
    splits = find_splits(one_or_many(sources), split, None)
    schema = _shared_schema(splits)
    balance, objects = _Balance(schema, label_key), _ObjectCounts(schema)
    found = describe(splits, balance.add, objects.add)
    code = "\n".join([*_compression_notes(splits), _parsing_code(found)]).strip()
    sections = [str(found), str(balance), str(objects), code]
    data = vars(found) | {"class_counts": dict(balance.counts), "tensorflow_spec": code}
    data["object_counts"] = dict(objects.counts)
    emit("\n\n".join(filter(None, sections)), data, as_json)


@click.command(epilog="Example: fasttfr count 'out/train-*'")
@sources_argument
@split_option
@json_option
def count(sources: tuple[str, ...], split: SplitChoice, as_json: bool) -> None:
    """Print the number of records, in all splits unless one is named."""
    splits = find_splits(one_or_many(sources), split, None)
    counts = {name: count_split(catalog) for name, catalog in splits.items()}
    total = sum(counts.values())
    emit(
        total,
        {"records": total, "splits": {name: n for name, n in counts.items() if name}},
        as_json,
    )
