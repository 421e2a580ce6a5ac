"""The file names of the presets, and the metadata that TensorFlow Datasets needs."""

from __future__ import annotations

import json
import re
from typing import Any

from .._dataset.manifest import Manifest
from .._dataset.naming import split_name
from .._dataset.schema import specs_to_json
from .._dataset.split import recent_states_in
from .._dataset.store import SplitStore
from .._errors import DatasetError
from .._labels.numbering import Labels
from .._messages import arg, printable
from .._records.image_keys import ENCODED, LABEL
from .._storage.files import Files
from .._storage.location import Location

IMAGENET_TEMPLATE = "{split}-{index}-of-{total}"

_VERSION = re.compile(r"\d+\.\d+\.\d+")
_FILE_TEMPLATE = "{DATASET}-{SPLIT}.{FILEFORMAT}-{SHARD_X_OF_Y}"


def _name_and_version(folder: Location) -> tuple[str, str]:
    """Derives them from the folder: TFDS lays datasets out as snake_case_name/1.0.0."""
    version = "1.0.0"
    if _VERSION.fullmatch(folder.name):
        folder, version = folder.parent, folder.name
    name = re.sub(r"[^a-z0-9]+", "_", folder.name.lower()).strip("_")
    if not name[:1].isalpha():
        name = f"images_{name}".rstrip("_")
    return name, version


def check_tfds_split(name: str) -> None:
    if split_name(name).lower() == "all" or not re.fullmatch(r"[\w-]+", name):
        raise ValueError(
            f"TensorFlow Datasets cannot read a split named {name!r}; use letters, digits, '_' "
            "and '-', and not 'all'"
        )


def check_tfds_labels(labels: Labels, source: Files) -> None:
    if labels.sets is not None:
        raise DatasetError(
            f"{arg('preset', 'tfds')} declares one label for each image; give one, or leave it out"
        )
    if labels.ids and labels.ids[0] < 0:
        image = source.place(labels.positions.tolist().index(0))
        raise DatasetError(
            f"{arg('preset', 'tfds')} needs labels from 0, but {image} has {labels.ids[0]}; "
            "renumber them"
        )


def tfds_template(folder: Location) -> str:
    return _name_and_version(folder)[0] + "-{split}.tfrecord-{index}-of-{total}"


def _feature(kind: str, **content: Any) -> dict[str, Any]:
    return {"pythonClassName": f"tensorflow_datasets.core.features.{kind}", **content}


def _plain_feature(spec: dict[str, Any]) -> dict[str, Any]:
    shape = {"dimensions": spec.get("shape", [-1])}
    return _feature(
        "tensor_feature.Tensor", tensor={"shape": shape, "dtype": spec["dtype"], "encoding": "none"}
    )


def _features(manifests: list[Manifest], class_count: int) -> dict[str, Any]:
    specs: dict[str, Any] = {}
    stored = [specs_to_json(manifest.schema.specs or {}) for manifest in manifests]
    for key in {key: None for own in stored for key in own}:
        found = [own.get(key) for own in stored]
        first = next(filter(None, found))
        specs[key] = first if all(spec == first for spec in found) else {"dtype": first["dtype"]}
    features = {key: _plain_feature(spec) for key, spec in specs.items()}
    keys, options = manifests[0].schema.keys, manifests[0].options
    size = (
        options["size"]
        if options["size"] and options["fit"] not in ("shorter", "longer")
        else [-1, -1]
    )
    shape = {"dimensions": [*size, options["channels"] or 3]}
    features[keys[ENCODED]] = _feature(
        "image_feature.Image", image={"shape": shape, "dtype": "uint8"}
    )
    if LABEL in keys and all(LABEL in manifest.schema.keys for manifest in manifests):
        label = {"numClasses": class_count}
        features[keys[LABEL]] = _feature("class_label_feature.ClassLabel", classLabel=label)
    return _feature("features_dict.FeaturesDict", featuresDict={"features": features})


def write_tfds_metadata(store: SplitStore, class_count: int) -> None:
    """Describes every finished TFDS split in the store's folder."""
    folder = store.split.folder
    states = recent_states_in(folder, damaged_ok=True).values()
    manifests = [state.manifest for state in states if state.manifest and state.finished]
    manifests = [
        each for each in manifests if each.options.get("preset") == "tfds" and each.records
    ]
    if not manifests:
        return
    classes = next((each.schema.classes.names for each in manifests if each.schema.classes), None)
    earlier = re.search(rb'"numClasses": (\d+)', (folder / "features.json").read() or b"")
    if classes is None and earlier and len(manifests) > 1:
        class_count = max(class_count, int(earlier[1]))  # another split may have higher ids
    name, version = _name_and_version(folder)
    splits = [
        {
            "name": manifest.split,
            "numBytes": sum(shard.size for shard in manifest.shards),
            "shardLengths": [shard.records for shard in manifest.shards],
            "filepathTemplate": _FILE_TEMPLATE,
        }
        for manifest in manifests
    ]
    info: dict[str, Any] = {
        "name": name,
        "version": version,
        "fileFormat": "tfrecord",
        "splits": splits,
    }
    if all(LABEL in manifest.schema.keys for manifest in manifests):
        keys = [{"featureKey": manifests[0].schema.keys[key]} for key in (ENCODED, LABEL)]
        info["supervisedKeys"] = {"tuple": {"items": keys}}
    files = {
        "features.json": json.dumps(
            _features(manifests, len(classes) if classes else class_count), indent=1
        ),
        "dataset_info.json": json.dumps(info, indent=1),
    }
    if label_key := manifests[0].schema.keys.get(LABEL):
        names_file = label_key.replace("/", ".") + ".labels.txt"
        if classes:
            files[names_file] = "".join(f"{printable(each)}\n" for each in classes)
        else:
            (folder / names_file).remove()
    for file, text in files.items():
        if (folder / file).read() != text.encode():
            store.write_beside(folder / file, text.encode())
