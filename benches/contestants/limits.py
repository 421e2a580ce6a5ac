"""What the machine can do at most: each does only the part of the work that cannot be avoided."""

from __future__ import annotations

import ctypes
import glob
import mmap
import os
import random
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import inputs
import simplejpeg
from harness import CORES

from . import EVERYTHING, Work, labelled_files


def copy_loop(pattern: str, out: Path, threads: int = CORES, shuffled: bool = False) -> Work:
    """Gets its list for free, by default in the order that suits the kernel best."""
    checksums = [*(inputs.ROOT / "csrc/crc32c").glob("*.c"), inputs.ROOT / "csrc/util/cpu.c"]
    library = ctypes.CDLL(inputs.c_library("contestants/copy_loop.c", *checksums))
    library.ftr_crc32c_select(None)
    paths = [path.encode() for path, _, _ in labelled_files(pattern)]
    paths = paths if shuffled else sorted(paths)
    parts = [
        paths[len(paths) * n // threads : len(paths) * (n + 1) // threads] for n in range(threads)
    ]
    arrays = [(ctypes.c_char_p * len(part))(*part) for part in parts]
    pool = ThreadPoolExecutor(threads)

    def copy(number: int) -> int:
        return int(
            library.copy_files(arrays[number], len(arrays[number]), bytes(out / str(number)))
        )

    return lambda: sum(pool.map(copy, range(threads)))


def decode(pattern: str) -> Work:
    """From memory, into a reused buffer."""
    files = [Path(path).read_bytes() for path in sorted(glob.glob(pattern))]
    pool = ThreadPoolExecutor(CORES)

    def decode_share(rank: int) -> int:
        buffer = bytearray(64 << 20)
        return sum(
            simplejpeg.decode_jpeg(data, buffer=buffer).size > 0 for data in files[rank::CORES]
        )

    return lambda: sum(pool.map(decode_share, range(CORES)))


def read_files(source: str, records: int) -> Work:
    pool = ThreadPoolExecutor(CORES)

    def read(path: str) -> None:
        # Page-aligned: on Zen 3, a read to just past a page's start is three times as slow.
        with mmap.mmap(-1, 256 << 10) as buffer, open(path, "rb", buffering=0) as file:
            while file.readinto(buffer):
                pass

    def work() -> int:
        list(pool.map(read, glob.glob(source)))
        return records

    return work


def pread(source: str, index: str, reads: int) -> Work:
    lines = [tuple(map(int, line.split())) for line in Path(index).read_text().splitlines()]
    # New numbers, laid out in the order of use.
    order = [(offset + 0, size + 0) for offset, size in random.Random(0).choices(lines, k=reads)]
    descriptor, read = os.open(source, os.O_RDONLY), os.pread

    def work() -> int:
        for offset, size in order:
            read(descriptor, size, offset)
        return reads

    return work


def inflate(source: str, share: slice = EVERYTHING) -> Work:
    """Reads a zip's members and inflates them with ISA-L. It checks and keeps nothing."""
    from isal import isal_zlib

    with zipfile.ZipFile(source) as archive:
        members = [
            (m.header_offset + 30 + len(m.filename), m.compress_size, m.file_size)
            for m in archive.infolist()[share]
        ]

    def work() -> int:
        with open(source, "rb", buffering=0) as file:
            for offset, packed_size, size in members:
                isal_zlib.decompress(os.pread(file.fileno(), packed_size, offset), -15, size + 1)
        return len(members)

    return work
