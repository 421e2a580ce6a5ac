"""Reads and writes label_map.pbtxt, the Object Detection API's list of classes."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping

from .._dataset.classes import ClassList
from .._dataset.manifest import Manifest
from .._dataset.store import SplitStore
from .._errors import DatasetError
from .._messages import arg, warn
from .._storage.location import Location

_FILE, _HEADER = "label_map.pbtxt", b"# Written by fasttfr, which replaces it.\n"
_TOKEN = re.compile(
    rb"""#.*|(?P<brace>[{}])|(?P<key>\w+)\s*:\s*"""
    rb"""(?P<value>"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|-?\d{1,10}\b)"""
)


def class_bytes(name: str) -> bytes:
    """Encodes a name. Half of a surrogate pair, which JSON can hold, is escaped."""
    return name.encode(errors="backslashreplace")


def _quoted(name: str) -> bytes:
    def escaped(letter: str) -> bytes:
        plain = letter.isprintable() and letter not in "\"'\\"
        encoded = class_bytes(letter)
        return encoded if plain else b"".join(b"\\%03o" % byte for byte in encoded)

    return b'"' + b"".join(map(escaped, name)) + b'"'


def _unquoted(value: bytes) -> str:
    unescaped = value[1:-1].decode("unicode_escape", "replace")
    return unescaped.encode("latin-1", "replace").decode(errors="replace")


def _items(text: bytes) -> Iterator[dict[bytes, bytes]]:
    """Yields the fields of each item, without those of the messages in it, such as keypoints."""
    depth, fields = 0, dict[bytes, bytes]()
    for token in _TOKEN.finditer(text):
        depth += {b"{": 1, b"}": -1}.get(token["brace"], 0)
        if token["key"] and depth == 1:
            fields[token["key"]] = token["value"]
        elif depth == 0 and fields:
            yield fields
            fields = {}


def _is_users(text: bytes) -> bool:
    """Tells whether a user wrote the file. A power cut may leave ours cut short, or as zeros."""
    return not _HEADER.startswith(text[: len(_HEADER)].rstrip(b"\0"))


def _parsed(text: bytes, names: Collection[str]) -> ClassList:
    """Reads a label map. An item goes by its display name, unless its name is among `names`."""
    by_id, known = {}, set(names)
    for fields in _items(text):
        name, shown = (_unquoted(fields.get(key, b"")) for key in (b"name", b"display_name"))
        if fields.get(b"id", b"").removeprefix(b"-").isdigit():
            by_id[int(fields[b"id"])] = name if name in known else shown or name
    return ClassList.of({name: id_ for id_, name in by_id.items()})


def users_label_map(folder: Location, names: Collection[str]) -> ClassList | None:
    """Reads a label map that the user has put into the output's folder, if there is one."""
    text = (folder / _FILE).read() or b""
    return _parsed(text, names) if _is_users(text) else None


def _difference(folder: Location, label_map: ClassList, classes: ClassList) -> str | None:
    for name, ours, theirs in zip(
        classes.names, classes.ids, classes.ids_in(label_map), strict=True
    ):
        if ours != theirs:
            stated = "lacks it" if theirs is None else f"says {theirs}"
            return f"class {name!r} is {ours} in the records, but your {folder / _FILE} {stated}"
    return None


def check_label_map(folder: Location, label_map: ClassList, classes: ClassList) -> None:
    if difference := _difference(folder, label_map, classes):
        raise DatasetError(
            f"{difference}; correct or remove that file. Its ids are taken if it has every class "
            f"and the call has no {arg('classes')} or {arg('label_offset')}"
        )


def check_copied_classes(folder: Location, classes: ClassList) -> None:
    """Refuses a user's label map that contradicts records whose ids cannot change."""
    label_map = users_label_map(folder, classes.names)
    if label_map is not None and (difference := _difference(folder, label_map, classes)):
        raise DatasetError(f"{difference}; correct or remove that file")


def write_label_map(store: SplitStore, classes: ClassList, others: Mapping[str, Manifest]) -> None:
    """Writes the label map, with any classes that `others` have added. A user's own stays."""
    folder = store.split.folder
    present = (folder / _FILE).read() or b""
    if _is_users(present):
        if difference := _difference(folder, _parsed(present, classes.names), classes):
            warn(f"{difference}; remove it and repeat the call to get one that fits")
        return
    for other in others.values():
        theirs = other.schema.object_classes
        if theirs and not other.single_file and classes.ids_in(theirs) == list(classes.ids):
            classes = theirs if len(theirs) > len(classes) else classes
    pairs = zip(classes.ids, map(_quoted, classes.names), strict=True)
    text = _HEADER + b"".join(b"item {\n  id: %d\n  name: %s\n}\n" % pair for pair in pairs)
    if present != text:
        store.write_beside(folder / _FILE, text)
