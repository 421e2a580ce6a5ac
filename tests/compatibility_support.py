"""What tests/compatibility pins. Run this file to add the present format and surface to it."""

import inspect
import json
import os
import warnings
from pathlib import Path

import numpy as np
from pictures import collection

import fasttfr
from fasttfr import compat
from fasttfr._cli import cli
from fasttfr._dataset.manifest import FORMAT_VERSION

PINNED = Path(__file__).with_name("compatibility")
RELEASED_SURFACE, SURFACE = PINNED / "surface.json", PINNED / "surface_2.json"
OWNERS = [
    "fasttfr ",
    "fasttfr.compat",
    "fasttfr.keras",
    "fasttfr.tensorflow",
    "fasttfr.torch",
    "fasttfr",
]
SOURCE_TIME = 1_700_000_000

ROW_SCHEMA = {
    "id": fasttfr.FixedLenFeature([], "int64"),
    "pair": fasttfr.FixedLenFeature([2], "float32", [0.5, 1.5]),
    "words": fasttfr.VarLenFeature("string"),
    "steps": fasttfr.FixedLenSequenceFeature([2], "int64", allow_missing=True),
    "exact": fasttfr.RawFeature([2], "float64"),
}

CALLS = {
    "splits": {
        "split": {"train": 0.75, "validation": 0.25},
        "shards": 2,
        "features": lambda path: {"stem": path.stem},
    },
    "one/all.tfrecord.gz": {},
    "pixels": {"resize": (4, 6), "encoding": "raw", "keys": {"image/encoded": "data"}},
    "unfinished": {"shards": 3},
}


def convert(folder, out, **options):
    """A checkout gives files new times, which would make their shards stale."""
    for file in (folder / "photos").rglob("*.jpg"):
        os.utime(file, (SOURCE_TIME, SOURCE_TIME))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "skipped 1 image")
        return fasttfr.write_images(folder / "photos", folder / out, **CALLS[out], **options)


def store_datasets(folder):
    collection(folder / "photos", per_class=4, classes=("cat", "狗"), height=8, width=12)
    (folder / "photos" / "cat" / "empty.jpg").touch()
    for out in CALLS:
        convert(folder, out, **({"part": (1, 3)} if out == "unfinished" else {}))
    with fasttfr.ShardWriter(folder / "rows", ROW_SCHEMA, records_per_shard=2) as writer:
        for n in range(3):
            writer.write({"id": n, "words": ["é"] * n, "steps": [n, -n], "exact": np.full(2, 0.1)})


def _parameters(thing):
    """Each as [name, position or None, repr of the default or None]."""
    try:
        parameters = inspect.signature(thing).parameters.values()
    except (TypeError, ValueError):
        return []
    return [
        [
            each.name,
            None if each.kind == each.KEYWORD_ONLY else position,
            None if each.default is each.empty else repr(each.default),
        ]
        for position, each in enumerate(each for each in parameters if each.name != "self")
        if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
    ]


def _members(name, thing):
    """Classes of NumPy and protobuf, and Report, which users never construct, have no arguments."""
    ours = str(getattr(thing, "__module__", "")).startswith("fasttfr")
    ours = ours and not hasattr(thing, "DESCRIPTOR") if callable(thing) else ours
    yield name, _parameters(thing) if ours and thing is not fasttfr.Report else []
    if ours and inspect.isclass(thing):
        own = [kind for kind in thing.__mro__ if kind.__module__.startswith("fasttfr")]
        members = [*getattr(thing, "__annotations__", ()), *(key for k in own for key in vars(k))]
    elif inspect.ismodule(thing) or (ours and not callable(thing)):
        members = getattr(thing, "__all__", vars(thing).keys() - {"annotations"})
    else:
        return
    for member in members:
        if not member.startswith("_"):
            yield from _members(f"{name}.{member}", getattr(thing, member, None))


# These still mean the pinned default, except where that was an error.
WIDENED_DEFAULTS = {("fasttfr.write_images", "split"): "None"}
# Defaults that release 3 changed on purpose. CHANGELOG.md says what to pass for the old result.
CHANGED_DEFAULTS = {
    (f"fasttfr.{writer}", "fsync"): "None"
    for writer in ("Writer", "ShardWriter", "write_images", "rewrite", "write_table")
} | {
    ("fasttfr.write_images", "check"): "'decode'",
    ("fasttfr.ImageLoader", "even"): "'auto'",
    ("fasttfr.torch.Stream", "even"): "'auto'",
}


def surface_of(module):
    return dict(_members(module.__name__, module))


def flags():
    return {
        f"fasttfr {name} {flag}": []
        for name, command in cli.commands.items()
        for parameter in command.params
        for flag in parameter.opts + parameter.secondary_opts
        if flag.startswith("-")
    }


def pinned_surface():
    """Release 1's names and parameters, and those that have been added since."""
    stored = json.loads(RELEASED_SURFACE.read_text())
    for name, parameters in (json.loads(SURFACE.read_text()) if SURFACE.exists() else {}).items():
        stored[name] = stored.get(name, []) + parameters
    return stored


def surface_problems(owner, present):
    stored = pinned_surface()
    pinned = [name for name in stored if next(filter(name.startswith, OWNERS)) == owner]
    assert pinned
    problems = [f"{name} is gone" for name in pinned if name not in present]
    problems += [f"{name} is new; pin it or make it private" for name in present.keys() - pinned]
    for name in present.keys() & pinned:
        now = {parameter: (place, default) for parameter, place, default in present[name]}
        for parameter, place, default in stored[name]:
            default = (WIDENED_DEFAULTS | CHANGED_DEFAULTS).get((name, parameter), default)
            if now.pop(parameter, None) != (place, default):
                problems.append(f"{name}({parameter}) has moved, gone or a new default")
        problems += [f"{name}({new}) is new; give it a default and pin it" for new in now]
    return problems


if __name__ == "__main__":
    surface = flags()
    for module in (fasttfr, compat, fasttfr.keras, fasttfr.tensorflow, fasttfr.torch):
        surface |= surface_of(module)
    pinned, added = pinned_surface(), json.loads(SURFACE.read_text()) if SURFACE.exists() else {}
    for name, parameters in surface.items():
        known = {parameter[0] for parameter in pinned.get(name, ())}
        if (new := [each for each in parameters if each[0] not in known]) or name not in pinned:
            added[name] = added.get(name, []) + new
    lines = (f"{json.dumps(name)}: {json.dumps(added[name])}" for name in sorted(added))
    SURFACE.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    if not (datasets := PINNED / f"format_{FORMAT_VERSION}").exists():
        store_datasets(datasets)
