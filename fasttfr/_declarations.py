"""The types that columns are declared with, and how the command and messages spell them."""

from __future__ import annotations

import re

from ._messages import arg, in_command
from ._specs import FixedLenFeature, Spec, VarLenFeature

_DECLARATION = re.compile(
    r"(.+?)\s*:\s*(int64|float32|string)(\[\]|(?:\[[1-9][0-9]*\])*)", re.DOTALL
)


class OneOrBlank(FixedLenFeature):
    """The command's `name:int64`. It has no way to give a default, so it allows blanks."""

    def __init__(self, dtype: str) -> None:
        super().__init__([], dtype)


def parse_declaration(text: str) -> tuple[str, Spec | None]:
    """From `box:int64[]`. Any other text is a column's name, which may hold a colon."""
    match = _DECLARATION.fullmatch(text)
    if not match:
        return text, None
    name, dtype, sides = match.groups()
    if sides == "[]":
        return name, VarLenFeature(dtype)
    shape = [int(side) for side in re.findall("[0-9]+", sides)]
    return name, FixedLenFeature(shape, dtype) if shape else OneOrBlank(dtype)


def type_text(spec: Spec) -> str:
    """As the command spells it, where it can. Manifests store this text."""
    if isinstance(spec, VarLenFeature):
        return f"{spec.dtype}[]"
    if isinstance(spec, FixedLenFeature) and spec.default_value is None:
        return str(spec.dtype) + "".join(f"[{side}]" for side in spec.shape)
    return repr(spec)


def declare_list(name: str, dtype: str, option: str = "columns") -> str:
    """For a message: the argument that reads the column's cells as lists."""
    return arg(option, {name: VarLenFeature(dtype)})


def declare_one(name: str, dtype: str, has_blanks: bool, option: str = "columns") -> str:
    """For a message: the argument that reads each cell as one value."""
    default = ("" if dtype == "string" else -1) if has_blanks else None
    spec = OneOrBlank(dtype) if in_command() else FixedLenFeature([], dtype, default)
    return arg(option, {name: spec})
