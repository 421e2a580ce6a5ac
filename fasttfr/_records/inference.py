"""Finds the schema of records: the one that is stored, or else from one pass over them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager

from .._catalog.contents import Catalog, Shard
from .._errors import FeatureError
from .._native import Scanner, Survey
from .._storage.local import LocalPath
from .._threads import map_ahead, worker_count
from .merging import Described, merged_schema
from .scan import compression_in, scanning
from .schema import Schema, Usage, example_schema, schema_from_json
from .sequences import warn_of_lists
from .survey import FeatureInfo, summarise

Opener = Callable[[Shard], AbstractContextManager[Scanner]]


def inferred_schema(features: Mapping[str, FeatureInfo], records: int) -> Schema:
    """Keys that are kind-less everywhere are left out."""
    schema = {}
    for key, feature in features.items():
        if feature.kind is not None:
            if "|" in feature.kind:
                kinds = feature.kind.replace("|", " in some records and ")
                raise FeatureError(
                    f"feature {key!r} is {kinds} in others, which no TensorFlow spec can parse; "
                    "read it with fasttfr.Reader, and no schema"
                )
            scalar = feature.max_length == 1
            usage = Usage(
                feature.kind, feature.present, feature.min_length, feature.max_length, scalar
            )
            schema[key] = usage.spec(key, records)
    return schema


def surveyed(shards: Sequence[Shard], opened: Opener = scanning) -> Survey:
    """For shards that will be read again."""

    def of_one(shard: Shard) -> Survey:
        if isinstance(shard.source, LocalPath) and not shard.following(lambda file: file.size()):
            compression_in(shard.source)  # which refuses a pipe
        survey = Survey()
        with opened(shard) as scanner:
            survey.add_all(scanner)
        return survey

    if len(shards) == 1:
        return of_one(shards[0])
    whole, workers = Survey(), worker_count(None)
    for survey in map_ahead(of_one, shards, workers, 2 * workers):
        whole.join(survey)
    return whole


def stored_descriptions(catalog: Catalog) -> list[Described] | None:
    """One for each manifest, if they have a schema for all the files."""
    manifests = {id(each): each for each in catalog.manifests}.values()
    found = [
        Described(f"split {each.split!r}", schema_from_json(each.schema), table=each.table)
        for each in manifests
        if each is not None and each.schema is not None
    ]
    return found if len(found) == len(manifests) else None


def is_automatic(schema: object) -> bool:
    return isinstance(schema, str) and schema == "auto"


def schema_for(schema: object, catalog: Catalog, opened: Opener = scanning) -> Schema | None:
    """The schema to read these Examples by, from the user's argument."""
    if not is_automatic(schema):
        return example_schema(schema)
    if (stored := stored_descriptions(catalog)) is not None:
        return merged_schema(stored)
    survey = surveyed(catalog.shards, opened)
    if survey.feature_lists:
        warn_of_lists(catalog.shards[0].path)
    return inferred_schema(summarise(survey.features), survey.records)
