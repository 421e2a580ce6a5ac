"""A million files, a file past 4 GiB, a cold cache and contended cores.

The races are about files and storage, so in them fasttfr checks only the pictures' structure.
"""

import functools
import glob
import os
import resource
import shutil
import tempfile
from pathlib import Path

import inputs
import numpy as np
import probes
import pytest
from harness import CORES, Contestant, empty
from PIL import Image

import fasttfr

ours = functools.partial(Contestant, "ours.write_images", check="structure")


@pytest.fixture
def on_disk():
    inputs.BUILD.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(dir=inputs.BUILD))
    yield folder
    shutil.rmtree(folder)


def warm(out, *patterns):
    """Converts until little comes from the disk, since some machines drop idle pages quickly."""
    for pattern in patterns:
        for _ in range(5):
            empty(out)
            before = resource.getrusage(resource.RUSAGE_SELF).ru_inblock
            report = fasttfr.write_images(pattern, out, workers=16, progress=False)
            read = 512 * (resource.getrusage(resource.RUSAGE_SELF).ru_inblock - before)
            if read < report.bytes / 20:
                break


def test_a_million_files(race, out):
    small, large = inputs.thumbnails(100_000), inputs.thumbnails(1_000_000)
    contestants = {
        "1,000,000": (million := ours(pattern=large, out=out, workers=16)),
        "100,000": (tenth := ours(pattern=small, out=out, workers=16)),
    }
    rewarm = functools.partial(warm, out, large, small)
    race.run("Small JPEGs, 16 workers", "images/s", 1_000_000, contestants, 5, rewarm)
    race.note(
        "growth of the time for an image", 100 * (tenth.over(million) - 1), "%", 20, ceiling=True
    )
    memory = probes.in_new_process(probes.conversion_memory, large, out, workers=16)
    race.note("peak memory for 1,000,000", memory, "MB", 400, ceiling=True)


def test_one_file_past_4_gib(race, on_disk):
    paths = sorted(glob.glob(inputs.photographs(10_000)))
    paths *= 1 + int(4.2 * 2**30 / sum(map(os.path.getsize, paths)))
    file = on_disk / "large.tfrecord"
    report = fasttfr.write_images(paths, file, shuffle=False, progress=False)
    index = on_disk / "_fasttfr" / "large.tfrecord.idx"
    offset, size = map(int, index.read_text().split()[-2:])
    assert offset > 2**32
    assert offset + size == file.stat().st_size == report.bytes

    last = Path(paths[-1]).read_bytes()
    assert fasttfr.Dataset(file)[-1]["image/encoded"] == [last]
    index.unlink()
    assert fasttfr.Dataset(file)[-1]["image/encoded"] == [last]
    result = fasttfr.verify(file)
    assert (result.ok, result.records) == (True, len(paths))
    tensorflow = Contestant("tf_read.large_records", source=str(file))
    race.run("One large file", "records/s", len(paths), {"read by tf.data": tensorflow}, rounds=1)
    race.note("written, indexed and read", report.bytes / 2**30, "GiB", 4)


@pytest.mark.parametrize("options", [{}, {"resize": 512}, {"encoding": "jpeg"}], ids=str)
def test_large_pictures_on_contended_cores(race, on_disk, options):
    noise = np.random.default_rng(0).integers(0, 256, (400, 600, 3), np.uint8)
    Image.fromarray(noise).resize((6000, 4000)).save(on_disk / "0.png", compress_level=1)
    for number in range(1, 16):
        os.link(on_disk / "0.png", on_disk / f"{number}.png")
    where = (str(on_disk / "*.png"), on_disk / "out")
    few, many = (
        probes.in_new_process(probes.contended_memory, *where, workers=workers, **options)
        for workers in (CORES, 8 * CORES)
    )
    race.work = f"16 PNGs of 24 megapixels on contended cores, {options or 'kept'}"
    race.note(f"peak memory with {CORES} workers", few, "MB")
    race.note(f"peak memory with {8 * CORES} workers", many, "MB", round(1.5 * few), ceiling=True)


def evict(paths):
    """Drops the files' pages. Their names and inodes stay cached."""
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)
        os.close(descriptor)


@pytest.mark.parametrize(("kind", "count"), [("photographs", 10_000), ("thumbnails", 100_000)])
def test_cold_cache(race, out, kind, count):
    where = {"pattern": getattr(inputs, kind)(count), "out": out}
    paths = glob.glob(where["pattern"])
    own = {n: ours(workers=n, **where) for n in (2, 16, 64)}
    peers = {n: Contestant("tf_write.images", n, **where) for n in (CORES, 8)}
    contestants = {f"fasttfr, {n} workers": each for n, each in own.items()}
    contestants |= {f"tuned tf.io, {n} processes": each for n, each in peers.items()}
    work = f"Cold page cache, {count:,} {kind}"
    race.run(work, "images/s", count, contestants, rounds=3, after_each=lambda: evict(paths))
    for workers, each in own.items():
        ratio = min(each.over(peer) for peer in peers.values())
        race.note(f"{workers} workers against the faster tf.io", ratio, floor=1)
