"""Decides whether new records may join a finished split, and words the refusals of an append."""

from __future__ import annotations

from dataclasses import replace
from typing import NoReturn

from .._errors import DatasetError
from .._messages import arg, safe_text
from .._specs import Spec
from .._storage.location import Location
from .conflicts import history_of, split_title, writer_of
from .manifest import Manifest, cut_of
from .schema import Specs
from .split import Split


def refuse_append(split: Split, stored: Manifest, history: str, remedy: str) -> NoReturn:
    """Refuses an append to a split that "was `history`".

    The source may be only the new part, so the message says what `overwrite` would remove.
    """
    raise FileExistsError(
        safe_text(
            f"{split_title(split, stored)} was {history}; {remedy}. Or write it anew from all its "
            f"inputs, old and new, with {arg('overwrite', True)}, which removes the records that "
            "it has now"
        )
    )


def refuse_incomplete(shard: Location) -> NoReturn:
    """Refuses an append to a split that lacks this shard."""
    raise DatasetError(
        f"{shard} is missing or damaged; restore it, or write the split anew from all its inputs, "
        f"old and new, with {arg('overwrite', True)}, which removes the records that it has now"
    )


def _binding(manifest: Manifest, other: Manifest) -> Manifest:
    """Returns the manifest with only the options that an append must share with the `other`.

    Classes and the types of columns are left out, since they are compared as part of the schema.
    So is the layout of the shards once a rewrite has replaced it.
    """
    free = ["classes", "check"]
    if manifest.source_options or other.source_options:
        free += ["name", "shards", "shard_size", "shuffle"]
    options = {name: value for name, value in manifest.record_options.items() if name not in free}
    options.setdefault("compression", manifest.compression)
    if isinstance(columns := options.get("columns"), dict):
        options["columns"] = list(columns)
    if not (cut_of(manifest.record_options) or cut_of(other.record_options)):
        options.pop("split", None)
    return replace(manifest, options=options)


def check_appendable(split: Split, job: Manifest, stored: Manifest) -> None:
    """Raises unless the job has the writer and the options that made the split's records."""
    old, new = _binding(stored, job), _binding(job, stored)
    if writer_of(old) != writer_of(new):
        remedy = "write the new records to another folder, and merge both with rewrite"
        refuse_append(split, stored, history_of(old, new, "written"), remedy)
    if old.options != new.options:
        remedy = "append with the options that it has, or choose another folder or split"
        refuse_append(split, stored, history_of(old, new, "written"), remedy)


def _fits(stored: Spec | None, new: Spec | None) -> bool:
    if stored is None or new is None:
        return stored is not None and not stored._rule().required
    old, rule = stored._rule(), new._rule()
    return stored == new or (old.dtype == rule.dtype and old.length < 0 and not old.required)


def check_specs_fit(split: Split, stored: Manifest, specs: Specs, is_whole: bool = True) -> None:
    """Raises if a spec differs from the stored one, or if whole `specs` lack a required key."""
    if (old := stored.schema.specs) is None or not stored.records:
        return
    for key in old | specs if is_whole else specs:
        if not _fits(old.get(key), specs.get(key)):
            before, now = (each.get(key, "absent") for each in (old, specs))
            unless = " unless it is declared as stored" if key in old and key in specs else ""
            history = f"written with the feature {key!r} {before}, and it would be {now}{unless}"
            refuse_append(split, stored, history, "give the new records the stored features")
