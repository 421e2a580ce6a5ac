"""Tells record files from the files that lie beside them, where nothing declares which is which.

A file that starts with a record is one, whatever its name. Names only speak for files that
cannot: those that are empty, damaged, or in a codec that we do not read.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from enum import Enum, auto

from .._file_names import PICTURE_ENDINGS, without_codec
from .._split_names import SPLIT_WORD
from .._storage.compression import detect, holds_records, unreadable_codec
from .._storage.local import LocalPath
from .._storage.location import Location
from .._threads import map_all
from .shards import Problem, leftover

EVENT_FILE = "events.out.tfevents."  # TensorBoard's logs are TFRecords too

_HEAD_SIZE, _REQUESTS_AT_ONCE = 1024, 16
_FILES_OPENED = 3

_SHARD = re.compile(
    r"(\.(tfrecords?|tfrec|tfr|records?)([._-]?\d+)*|\d[-_]of[-_]\d+|^part-([mr]-)?\d+[^.]*)$", re.I
)
_MENTIONS_RECORDS = re.compile(r"tfrec|\.tfr\b|\.records?\b|\d-of-\d", re.I)
_PICTURE_ENDINGS = tuple(ending.decode() for ending in PICTURE_ENDINGS)
_SIDE = re.compile(
    r"^[._]|^[A-Z_]+(\d+SUMS?)?$|_\$folder\$$|\.data-\d+-of-\d+$"
    r"|(?i:^(readme|licen[cs]e|makefile|dockerfile|checkpoint|checksums?|(md5|sha\d+)sums?)$"
    r"|\.(idx|index|tfindex|crc|crc32c?|md5|sha\d*|(md5|sha\d+)sum|sig|asc|lock|done|success"
    r"|jsonl?|ya?ml|toml|ini|cfg|xml|html?|txt|[ct]sv|md|rst|pdf|log|pb|pbtxt|proto"
    r"|py|pyc|ipynb|sh|bash|bat|ps1|r|jl|js|rb|pl|scala|java|jar|sql"
    r"|zip|tar|tgz|parquet|avro|orc|arrow|np[yz]|pkl|pickle|h5)$)"
)
_LEFTOVER = re.compile(r"(\.(tmp|temp|bak|orig|partial|crdownload|gstmp|_COPYING_)|~)$", re.I)
_VARYING = re.compile(rf"[0-9a-f]{{8}}(-?[0-9a-f]{{4}}){{4}}[0-9a-f]{{8}}|\d+|{SPLIT_WORD}", re.I)
_CONTROL_BYTE = re.compile(rb"[\x00-\x08\x0e-\x1a]")


class _Kind(Enum):
    RECORDS = auto()
    LEFTOVER = auto()  # records, under the name of a backup or of an unfinished copy
    SIDE = auto()
    TEXT = auto()  # with an ending that is not known as a side file's
    UNKNOWN = auto()


def is_picture(name: str) -> bool:
    """Whether a file is named like a picture. It is then never opened, as there may be millions."""
    return name.lower().endswith(_PICTURE_ENDINGS)


def _has_side_name(name: str) -> bool:
    name = without_codec(name)
    return bool(_SIDE.search(name) or is_picture(name) or _LEFTOVER.search(name))


def named_like_a_shard(name: str) -> bool:
    return not _has_side_name(name) and _SHARD.search(without_codec(name)) is not None


def may_be_a_shard(name: str) -> bool:
    """Whether a file's name alone suggests records, for callers that do not open it."""
    return named_like_a_shard(name) or (
        not _has_side_name(name) and _MENTIONS_RECORDS.search(name) is not None
    )


def _pattern(name: str) -> str:
    """Returns the name without its numbers, ids and split words, which vary among a job's
    shards."""
    return _VARYING.sub("/", without_codec(name))


def _ending(name: str) -> str:
    """Returns the extension with that of any codec, such as ".bin" or ".bin.gz"."""
    _, dot, extension = (plain := without_codec(name)).rpartition(".")
    return ((dot + extension if dot else "") + name[len(plain) :]).lower()


def _head(file: Location) -> bytes | None:
    """Returns a file's first bytes, or None if its name says enough."""
    if named_like_a_shard(file.name) or is_picture(file.name):
        return None
    try:
        return file.head(_HEAD_SIZE)
    except OSError:
        return b"" if _has_side_name(file.name) else b"\0"  # reading it will say what is wrong


def has_a_shard(folder: Location, names: Sequence[str]) -> bool:
    """Whether these files seem to include records. It opens only a few of them."""
    names = [n for n in names if not _has_side_name(n) and not n.startswith(EVENT_FILE)]
    return any(map(named_like_a_shard, names)) or any(
        holds_records(_head(folder / name) or b"") for name in names[:_FILES_OPENED]
    )


def _kind_without_records(name: str, head: bytes, patterns: set[str], endings: set[str]) -> _Kind:
    """Judges a file that does not start with a record, which may yet be an empty or damaged shard.

    `patterns` and `endings` are those of the shards beside it.
    """
    ending, bare = _ending(name), "." not in without_codec(name)
    text = bool(head) and not _CONTROL_BYTE.search(head) and not head.startswith(b"version http")
    like_a_sibling = _pattern(name) in patterns or (ending in endings and not bare and not text)
    if like_a_sibling and name[0] not in "._":
        return _Kind.RECORDS
    if _has_side_name(name):
        return _Kind.SIDE
    if ending in endings and (ending or (head and not text)):
        return _Kind.RECORDS
    # An empty file with a bare name is a marker, unless a shard's name is a mere word too.
    if not head and bare and any(map(str.isalpha, patterns)):
        return _Kind.RECORDS
    if text and not unreadable_codec(head, name):
        return _Kind.SIDE if head.startswith(b"#!") else _Kind.TEXT if ending else _Kind.UNKNOWN
    compressed = detect(head) or unreadable_codec(head, name)
    return _Kind.RECORDS if may_be_a_shard(name) or (compressed and bare) else _Kind.UNKNOWN


def _kinds_of(files: Sequence[Location]) -> list[_Kind]:
    """Returns the kind of each file, judged among the others."""
    local = all(isinstance(file, LocalPath) for file in files)
    heads = map_all(_head, files, 1 if local else _REQUESTS_AT_ONCE)
    names = [file.name for file in files]
    certain = [
        named_like_a_shard(name) if head is None else holds_records(head)
        for name, head in zip(names, heads, strict=True)
    ]
    shards = [] if all(certain) else [n for n, sure in zip(names, certain, strict=True) if sure]
    patterns, endings = set(map(_pattern, shards)), set(map(_ending, shards))
    kinds = [
        (_Kind.LEFTOVER if _LEFTOVER.search(name) else _Kind.RECORDS)
        if sure
        else _kind_without_records(name, head or b"", patterns, endings)
        for name, head, sure in zip(names, heads, certain, strict=True)
    ]
    logs = [name.startswith(EVENT_FILE) for name in names]
    data = [_Kind.SIDE if log else kind for log, kind in zip(logs, kinds, strict=True)]
    if _Kind.RECORDS in data:
        return data
    return [_Kind.RECORDS if kind is _Kind.LEFTOVER else kind for kind in kinds]


def _kept(files: Sequence[Location], problems: list[Problem], *kept: _Kind) -> list[Location]:
    kinds = list(zip(files, _kinds_of(files), strict=True))
    problems += [leftover(file) for file, kind in kinds if kind is _Kind.LEFTOVER]
    return [file for file, kind in kinds if kind in kept]


def record_files_in(
    folder: Location, names: Iterable[str], problems: list[Problem]
) -> list[Location]:
    """Returns those of a folder's files that are known to be shards. Backups go to `problems`."""
    return _kept([folder / name for name in names if not is_picture(name)], problems, _Kind.RECORDS)


def record_files_among(
    files: Sequence[Location], problems: list[Problem], one_by_one: bool
) -> list[Location]:
    """Returns the files that the user has chosen, but for those known to be something else.

    Text files are kept too if the user has named the files `one_by_one`, and not by a glob.
    """
    if one_by_one:
        return _kept(files, problems, _Kind.RECORDS, _Kind.UNKNOWN, _Kind.TEXT)
    return _kept(files, problems, _Kind.RECORDS, _Kind.UNKNOWN)
