"""A job's file list. It is stored, so that a resume can tell a vanished file from another job."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from .source import ImageSource


@dataclass(frozen=True)
class Inputs:
    """The images that a job plans with, some of which may have vanished since it began."""

    source: ImageSource
    vanished: dict[int, Any] = field(default_factory=dict)  # with the label a function gave each
