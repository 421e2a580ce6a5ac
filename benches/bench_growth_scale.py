"""Appending a hundredth to a large dataset, given the whole collection."""

import itertools
import time
from contextlib import contextmanager
from pathlib import Path

import inputs
import probes
from harness import CORES, Median, empty

import fasttfr

OPTIONS = {"split": {"train": 0.9, "validation": 0.1}, "workers": CORES}
ROUNDS = 3


@contextmanager
def growing(pattern, kind, count):
    """Gives a function that adds a hundredth to the collection. The files go at the end."""
    root, added, numbers = Path(pattern.partition("*")[0]), [], itertools.count(count)

    def grow():
        new = list(itertools.islice(numbers, count // 100))
        for number, data in zip(new, inputs.distinct_files(kind, new), strict=True):
            added.append(root / f"class{number % 100}" / f"{number}.jpg")
            added[-1].write_bytes(data)

    try:
        yield grow
    finally:
        for path in added:
            path.unlink()


def seconds(pattern, out, expected, **options):
    start = time.perf_counter()
    assert fasttfr.write_images(pattern, out, progress=False, **options).added == expected
    return time.perf_counter() - start


def appends(pattern, out, grow, count):
    times = []
    for _ in range(ROUNDS):
        grow()
        times.append(seconds(pattern, out, count // 100, append=True, **OPTIONS))
    return Median(times)


def test_photographs(race, out):
    """The time for all is that without a cut, which is the shorter one."""
    count, pattern, times = 100_000, inputs.distinct("photographs", 100_000), []
    for _ in range(ROUNDS):
        times.append(seconds(pattern, out, count, workers=CORES))
        empty(out)
    seconds(pattern, out, count, **OPTIONS)
    with growing(pattern, "photographs", count) as grow:
        appending = appends(pattern, out, grow, count)
    race.work = "Append 1% to 100,000 photographs"
    race.note("converting all", Median(times), "s")
    race.note("appending", appending, "s")
    race.note("share of the time", 100 * appending / min(times), "%", 10, ceiling=True)


def test_a_million(race, out):
    race.work, times = "Append 1% to small JPEGs", {}
    for count in (100_000, 1_000_000):
        empty(out)
        pattern = inputs.distinct("thumbnails", count)
        seconds(pattern, out, count, **OPTIONS)
        with growing(pattern, "thumbnails", count) as grow:
            times[count] = appends(pattern, out, grow, count)
            grow()
            memory = probes.in_new_process(probes.append_memory, pattern, out, **OPTIONS)
        race.note(f"{count:,}", times[count], "s")
    race.note(
        "time for ten times as many", times[1_000_000] / times[100_000], floor=12, ceiling=True
    )
    race.note("peak memory for 1,000,000", memory, "MB", 500, ceiling=True)
