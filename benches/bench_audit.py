"""The audit beside imagehash's pHash, and the search for copies among a million pictures."""

import time

import inputs
import numpy as np
import probes
import pytest
from harness import CORES, Contestant

import fasttfr
from fasttfr._audit.fingerprints import LENGTH
from fasttfr._audit.matching import join_copies
from fasttfr._dataset.disjoint_sets import DisjointSets

COUNT = 3000


def test_audit(race, out):
    pytest.importorskip("imagehash")
    files = inputs.distinct("photographs", COUNT)  # Equal files would spare the search.
    source = str(out.parent / "photographs.tfrecord")
    fasttfr.write_images(files, source, progress=False)
    contestants = {
        "fasttfr.audit": (fast := Contestant("auditing.audit", source=source)),
        "imagehash.phash": (plain := Contestant("auditing.phash", CORES, pattern=files)),
        "imagehash.phash after Image.draft": (
            tuned := Contestant("auditing.phash", CORES, pattern=files, draft=True)
        ),
    }
    race.run("Auditing photographs", "images/s", COUNT, contestants, rounds=3)
    race.note("against pHash, a process a core", fast.over(plain), floor=2, goal=4)
    race.note("against pHash after Image.draft", fast.over(tuned))


def fingerprints_with_copies(count):
    """Random ones. Of each ten, the second is a faint copy of the first (a correlation of 0.97)
    and the third is a plain copy of row 2, so that one picture has very many."""
    chance, fingerprints = np.random.default_rng(0), np.zeros((count, LENGTH), np.int8)
    for start in range(0, count, 10_000):
        terms = chance.standard_normal((10_000, 256), np.float32) * 30
        terms[1::10] = terms[::10] + terms[1::10] / 4
        if start:
            terms[2::10] = fingerprints[2, :256] + terms[2::10] / 20
        fingerprints[start : start + 10_000, :256] = terms.clip(-127, 127)
    return fingerprints


def matching(count):
    """Gives the seconds, the process's peak megabytes, and the share of faint copies found."""
    fingerprints, copies = fingerprints_with_copies(count), DisjointSets(count)
    start = time.perf_counter()
    join_copies(copies, fingerprints, np.arange(count))
    seconds, leaders = time.perf_counter() - start, copies.leaders
    assert (leaders[10_002::10] == 2).all() and (leaders[3::10] == np.arange(3, count, 10)).all()
    return seconds, probes._peak_megabytes(), np.mean(leaders[1::10] == leaders[::10])


def test_matching(race):
    race.work = "Matching a million hashes"
    small = np.median([probes.in_new_process(matching, 100_000)[0] for _ in range(3)])
    seconds, megabytes, found = probes.in_new_process(matching, 1_000_000)
    race.note("time, with hashing and confirming", seconds, "s", 60, ceiling=True)
    race.note("peak memory, with the fingerprints", megabytes, "MB", 1000, ceiling=True)
    race.note("time against 100,000", seconds / small, "x", 15, ceiling=True)
    race.note("faint copies found", 100 * found, "%", 97)
