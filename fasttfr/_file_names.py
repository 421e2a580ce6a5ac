"""What a name says of a file or folder: a picture's format, an archive, a codec or a partition."""

from __future__ import annotations

import re

_PICTURE_FORMATS = (
    "jpg,jpeg,jpe,jfif,pjpeg png apng mpo gif bmp,dib webp tif,tiff avif heic,heif jxl "
    "jp2,j2k,jpx,jpf pbm pgm ppm pnm tga pcx ico qoi psd dds sgi"
)
# For each extension of a picture, all the endings of its format.
SPELLINGS = {
    extension: tuple(f".{each}".encode() for each in spellings.split(","))
    for spellings in _PICTURE_FORMATS.split()
    for extension in spellings.split(",")
}
PICTURE_ENDINGS = tuple(f".{extension}".encode() for extension in SPELLINGS)
PARQUET_ENDINGS = (b".parquet", b".pq")
ARCHIVE_ENDINGS = tuple(
    f".{ending}".encode()
    for ending in ("tar", "zip", "tar.gz", "tgz", "tar.bz2", "tbz2", "tbz", "tar.xz", "txz")
)
UNREAD_ARCHIVE_ENDINGS = (b".7z", b".rar", b".tar.zst", b".tzst", b".tar.lz4")
ANY_ARCHIVE_ENDINGS = ARCHIVE_ENDINGS + UNREAD_ARCHIVE_ENDINGS

# The codecs in which records are not read, by their extensions.
UNREAD_CODECS = {
    "bz2": "bzip2",
    "bzip2": "bzip2",
    "zst": "zstd",
    "zstd": "zstd",
    "xz": "xz",
    "lzma": "lzma",
    "lz4": "lz4",
    "lzo": "lzo",
    "lzo_deflate": "lzo",
    "snappy": "snappy",
    "sz": "snappy",
    "br": "brotli",
}
_CODECS = {"gz", "gzip", "zlib", "zz", "z", "deflate", *UNREAD_CODECS}

NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
PARTITION_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")  # Other values, such as 007, are text.


def archive_stem(name: bytes) -> bytes | None:
    """Returns an archive's name without its ending, or None if the name is not an archive's."""
    endings = [len(ending) for ending in ARCHIVE_ENDINGS if name.lower().endswith(ending)]
    return name[: -max(endings)] if endings else None


def without_codec(name: str) -> str:
    """Returns a file's name without an ending such as .gz or .snappy."""
    start, _, ending = name.rpartition(".")
    return start if start and ending.lower() in _CODECS else name


def is_partition(name: str) -> bool:
    """Whether a folder is named like year=2024."""
    return name.find("=") > 0
