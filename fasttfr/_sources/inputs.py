"""A job's file list. It is stored, so that a resume can tell a vanished file from another job."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from .._dataset.source import digest
from .._dataset.split import ABSENT_FILE, INPUTS_FILE, Split, SplitState
from .._native import Strings
from .source import ImageSource


@dataclass(frozen=True)
class Inputs:
    """The images that a job plans with, some of which may have vanished since it began."""

    source: ImageSource
    vanished: dict[int, Any] = field(default_factory=dict)  # with the label a function gave each

    @cached_property
    def digest(self) -> str:
        return digest([self.source.names.data, self.source.names.offsets.data])

    def to_bytes(self, function_labels: list[Any] | None) -> bytes:
        """A line of JSON, the names' offsets as int64, then the names."""
        names = self.source.names
        head = json.dumps({"count": len(names), "labels": function_labels}).encode()
        return b"".join([head, b"\n", names.offsets.data, names.data])


def _stored_inputs(split: Split) -> tuple[Strings, list[Any] | None] | None:
    head, _, body = ((split.work / INPUTS_FILE).read() or b"").partition(b"\n")
    try:
        stored = json.loads(head)
        offsets = np.frombuffer(body, np.int64, stored["count"] + 1)
        return Strings(body[offsets.nbytes :], offsets), stored["labels"]
    except (ValueError, KeyError):
        return None


def _stored_absent(split: Split) -> list[int]:
    try:
        return list(json.loads((split.work / ABSENT_FILE).read() or b""))
    except (ValueError, TypeError):
        return []


def with_vanished(
    inputs: Inputs, states: dict[Split, SplitState], options: dict[str, Any]
) -> Inputs:
    """The list that this job began with, if the present one is that but for missing files.

    A finished job may lack only the files that it lacked when it finished.
    """
    begun = {
        split: state.manifest
        for split, state in states.items()
        if state.manifest
        and state.manifest.options == options
        and state.manifest.inputs != inputs.digest
    }
    if not any(split.own_files(job, split.folder.file_names()) for split, job in begun.items()):
        return inputs
    finished = all(states[split].finished for split in begun)
    absent = {image for split in begun for image in _stored_absent(split)}
    for split, job in begun.items():
        stored = _stored_inputs(split)
        restored = stored and _restored(inputs.source, *stored)
        if restored and restored.digest == job.inputs:
            return inputs if finished and restored.vanished.keys() - absent else restored
    return inputs


def _restored(source: ImageSource, names: Strings, labels: list[Any] | None) -> Inputs | None:
    present: list[int] = []
    vanished = {}
    for index, name in enumerate(names):
        if len(present) < len(source) and name == source.names[len(present)]:
            present.append(index)
        else:
            vanished[index] = labels[index] if labels else None
    if len(present) < len(source):
        return None
    restored = source.among(names, np.array(present, np.int64))
    return (
        None
        if restored is None or any(map(restored.exists, vanished))
        else Inputs(restored, vanished)
    )
