"""Finds the schema of records: the one that is stored, or else from one pass over them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import replace

from .._catalog.shards import Catalog, Shard
from .._dataset.schema import Schema, Specs
from .._errors import DatasetError, FeatureError
from .._native import Survey
from .._threads import map_ahead, map_all, worker_count
from .amending import amending
from .info import FeatureInfo, summarise
from .merging import Schemas, merged_schema, merged_specs
from .record import records_of
from .scan import Opener, refuse_pipe, scanning
from .schema import Usage, example_schema


def inferred_specs(features: Mapping[str, FeatureInfo], records: int) -> Specs:
    """Returns the specs that fit these features. Keys that are always kind-less are left out."""
    specs = {}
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
            specs[key] = usage.spec(key, records)
    return specs


def surveyed(shards: Sequence[Shard], opened: Opener = scanning) -> Survey:
    """Tallies the features of all the records. It refuses a pipe, which could not be read again."""

    def of_one(shard: Shard) -> Survey:
        refuse_pipe(shard)
        survey = Survey()
        with amending(opened(shard), shard) if shard.partition else opened(shard) as scanner:
            survey.add_all(scanner)
        return survey

    if len(shards) == 1:
        return of_one(shards[0])
    whole, workers = Survey(), worker_count(None)
    for survey in map_ahead(of_one, shards, workers, 2 * workers):
        whole.join(survey)
    return whole


def stored_schemas(catalog: Catalog) -> Schemas | None:
    """Returns the catalog's schemas, or None unless all the files have declared specs."""
    schemas = catalog.schemas
    stored = {place: each for place, each in schemas.items() if each and each.specs is not None}
    return stored if len(stored) == len(schemas) else None


def starts_with_lists(catalog: Catalog) -> bool:
    """Whether one of these datasets begins with feature lists, which stored specs leave out."""
    survey, schemas = Survey(), catalog.schemas
    for shard in catalog.shards:
        schema = schemas.get(shard.path)
        if schema is not None and not schema.table and not schema.keys:
            with closing(records_of(scanning(shard, on_lost=lambda lost: None))) as records:
                if first := next(records, None):
                    survey.add(first.payload)
    return bool(survey.feature_lists)


def schema_of(shards: Sequence[Shard], surveys: bool, workers: int) -> Schema:
    """Returns the schema of a split made of these shards, which must share their class lists.

    With `surveys`, files without declared specs are read to find theirs. That is also done if other
    files do declare specs, or if any lies in a partition.
    """
    alike: dict[int, list[Shard]] = {}
    for shard in shards:
        alike.setdefault(id(shard.schema or shard), []).append(shard)
    sources = {own[0].path: own for own in alike.values()}
    schemas = {place: own[0].schema or Schema() for place, own in sources.items()}
    unknown = [place for place, each in schemas.items() if each.specs is None]
    if surveys or any(s.partition or (s.schema and s.schema.specs) for s in shards):
        found = map_all(lambda place: surveyed(sources[place]), unknown, workers)
        for place, survey in zip(unknown, found, strict=True):
            if survey.others and sources[place][0].partition:
                raise DatasetError(
                    f"{place} holds records that are not Examples, so they cannot keep the values "
                    "in its folder's name; rewrite each partition by itself"
                )
            if not survey.records:
                del schemas[place]
            elif not survey.others:
                with suppress(FeatureError):  # no spec fits a key of two kinds
                    specs = inferred_specs(summarise(survey.features), survey.records)
                    schemas[place] = replace(schemas[place], specs=specs)
    return merged_schema(schemas, set(unknown))


def is_automatic(schema: object) -> bool:
    return isinstance(schema, str) and schema == "auto"


def specs_for(schema: object, catalog: Catalog, opened: Opener = scanning) -> Specs | None:
    """Returns the specs to read these Examples by, from the user's `schema` argument."""
    if not is_automatic(schema):
        return example_schema(schema)
    if (stored := stored_schemas(catalog)) is not None:
        return merged_specs(stored)
    survey = surveyed(catalog.shards, opened)
    return inferred_specs(summarise(survey.features), survey.records)
