"""Writes label_map.pbtxt, which the Object Detection API reads."""

from __future__ import annotations

from .._dataset.store import SplitStore
from .._options import warn

_FILE, _HEADER = "label_map.pbtxt", b"# Written by fasttfr, which replaces it.\n"


def class_bytes(name: str) -> bytes:
    """JSON can hold half of a surrogate pair, which UTF-8 cannot."""
    return name.encode(errors="backslashreplace")


def _quoted(name: str) -> bytes:
    def escaped(letter: str) -> bytes:
        plain = letter.isprintable() and letter not in "\"'\\"
        encoded = class_bytes(letter)
        return encoded if plain else b"".join(b"\\%03o" % byte for byte in encoded)

    return b'"' + b"".join(map(escaped, name)) + b'"'


def write_label_map(store: SplitStore, ids: dict[str, int]) -> None:
    """One that the user has written stays."""
    file = store.split.folder / _FILE
    items = (b"item {\n  id: %d\n  name: %s\n}\n" % (id_, _quoted(n)) for n, id_ in ids.items())
    text, present = _HEADER + b"".join(items), file.read()
    # A power cut may have left only the start of ours, or zeros.
    if present and not _HEADER.startswith(present[: len(_HEADER)].rstrip(b"\0")):
        some = dict(list(ids.items())[:8])
        warn(
            f"{file} was not written by fasttfr, so it stays, and may not fit the records, whose "
            f"ids are {some!r}; remove it and repeat the call to get one that does"
        )
    elif present != text:
        store.write_beside(file, text)
