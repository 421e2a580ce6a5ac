"""Decides whether a job may touch what is in its folder, and whether it fits the other splits."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import NoReturn

from .._messages import arg, arg_value, safe_text
from .manifest import Manifest
from .naming import template_fields
from .split import Split, SplitState

_DIFFERENCES_SHOWN = 3


def split_title(split: Split, job: Manifest) -> str:
    if job.single_file:
        return str(split.folder / split.stem)
    return f"split {split.stem!r} of {split.folder}"


def _refuse(problem: str, could_add: str = "") -> NoReturn:
    """Refuses to replace stored data. `could_add` says what an append would add instead."""
    append = f"{arg('append', True)} to add {could_add} to it, or " if could_add else ""
    raise FileExistsError(
        safe_text(
            f"{problem}; pass {append}{arg('overwrite', True)} to replace all of it by this call's "
            "records, or choose another folder or split"
        )
    )


def refuse_replacing(
    split: Split, job: Manifest, history: str, could_append: bool = False
) -> NoReturn:
    """Refuses to replace a split that "was `history`", and offers an append if one `could` do."""
    writer, could_add = job.options.get("writer"), ""
    if could_append and not job.single_file and writer != "rewrite":
        could_add = "every row of this table" if writer else "what is new"
    _refuse(f"{split_title(split, job)} was {history}", could_add)


def refuse_other_records(split: Split, job: Manifest, shard: str) -> NoReturn:
    what = (
        "other records"
        if job.options.get("writer") or not job.inputs
        else "other pictures, labels or features"
    )
    refuse_replacing(
        split,
        job,
        f"written from {what}, so that this call would change {shard}",
        job.options.get("writer") == "write_table",
    )


def _check_orientation(split: Split, job: Manifest, older: Manifest) -> None:
    if older.inputs == job.inputs and older.options == job.options | {"upright": False}:
        raise FileExistsError(
            safe_text(
                f"{split_title(split, job)} was written without turning its pictures upright; pass "
                f"{arg('orientation', 'stored')} to keep it so, or {arg('overwrite', True)} to "
                "turn them"
            )
        )


def _as_argument(name: str, value: object) -> tuple[str, object]:
    """Returns a stored option as the argument that sets it. Two have other names."""
    if name == "upright":
        return "orientation", "upright" if value else "stored"
    if name == "size":
        return "resize", tuple(value) if isinstance(value, list) else value
    return name, value


def _change(stored: str, before: object, now: object) -> str:
    if stored == "keys" and isinstance(before, dict) and isinstance(now, dict):
        keys = [key for key in before | now if before.get(key) != now.get(key)]
        before, now = ({key: each.get(key) for key in keys} for each in (before, now))
    (name, old), (_, new) = _as_argument(stored, before), _as_argument(stored, now)
    if old == "given":  # A mapping or a function, which no manifest holds.
        return f"a mapping or function as {arg(name)}, not {arg(name, new)}"
    switch = isinstance(old, bool) and isinstance(new, bool)
    return f"{arg(name, old)}, not {arg(name, new) if switch else arg_value(new)}"


def writer_of(manifest: Manifest) -> str:
    return manifest.options.get("writer", "write_images") if manifest.inputs else "a ShardWriter"


def history_of(older: Manifest, job: Manifest, verb: str) -> str:
    """Says how the older split differs from the job, as in "written with seed=1, not 2"."""
    if writer_of(older) != writer_of(job):
        return f"{verb} by {writer_of(older)}"
    for name in ("annotations", "masks"):  # the defaults of several other options follow these
        if (name in older.options) != (name in job.options):
            how = "with" if name in older.options else "without"
            return f"{verb} {how} {arg(name, ...)}"
    changes = [
        _change(name, older.options.get(name), job.options.get(name))
        for name in job.options | older.options
        if name != "check" and older.options.get(name) != job.options.get(name)
    ]
    if not changes and "writer" in older.options:
        return f"{verb} from other records"
    if not changes:
        return f"{verb} from another list of files"
    shown = " and ".join(changes[:_DIFFERENCES_SHOWN])
    return f"{verb} with {shown}"


def _check_repair(split: Split, job: Manifest, present: Collection[str]) -> None:
    """Refuses a repair that would lose shards under other names, which it does not compare."""
    was_finished = split.manifest_file.exists() and not job.single_file
    if was_finished and not split.own_files(job, present) and split.unclaimed(present):
        _refuse(
            f"{split.manifest_file} is damaged, and the files that it may have listed have other "
            "names than this call's shards"
        )


def check_replacing(
    split: Split, job: Manifest, state: SplitState, present: Collection[str]
) -> None:
    """Raises if a call without overwrite would replace what is not its own.

    List the `present` files before reading the state, since a job is stored before its shards.
    The records of a repeated call, or beside a damaged manifest, are compared later.
    """
    older = state.manifest
    if state.damaged:
        return _check_repair(split, job, present)
    if older is not None and job.repeats(older):
        return
    # A rewrite knows other tools' files by their times, which a copy of them does not keep.
    if older and state.finished and "writer" in job.options and job.options == older.options:
        return
    if older is not None and (state.finished or split.own_files(older, present)):
        if not job.inputs:
            _refuse(
                f"{split.folder} has a split {split.stem!r} already", "" if older.inputs else "rows"
            )
        _check_orientation(split, job, older)
        history = history_of(older, job, "written" if state.finished else "begun")
        refuse_replacing(
            split, job, history, state.finished and job.options == older.record_options
        )
    if files := split.own_files(job, present):
        _refuse(f"{split.folder / files[0]} exists already")


def _planned_names(job: Manifest) -> list[str]:
    """Returns the job's shard names, or examples where their numbers are not known yet."""
    if job.shards:
        return [shard.name for shard in job.shards]
    return [job.shard_name(i, 1) for i in range(max(job.shard_count, 1))]


def check_names(split: Split, job: Manifest, others: Iterable[tuple[str, Manifest]]) -> None:
    """Raises if any shard of the job could take a name that belongs to another split."""
    planned = _planned_names(job)
    open_ended = not job.shard_count or "count" in template_fields(job.template)
    for stem, other in others:
        shared = other.names.among(planned)
        if open_ended and not shared:
            shared = job.names.among(_planned_names(other))
        if shared:
            raise FileExistsError(
                safe_text(
                    f"{split.folder / shared[0]} would take a name of split {stem!r}; choose "
                    f"another folder or split, or put {{split}} and a separator in {arg('name')}"
                )
            )
