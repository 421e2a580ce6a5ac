"""Measures what is not a speed, each in a fresh process: memory, and the serial share."""

from __future__ import annotations

import ctypes
import json
import multiprocessing
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import inputs
import numpy as np
from contestants.ours import loader, start_every_worker
from harness import CORES, empty

import fasttfr

T = TypeVar("T")

_ENOUGH_SAMPLES = 4000
_SPIN = "import os\nparent = os.getppid()\nwhile os.getppid() == parent: pass"


def in_new_process(function: Callable[..., T], *arguments: Any, **options: Any) -> T:
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(function, arguments, options)


def _peak_megabytes() -> float:
    kibibytes = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    return int(kibibytes) * 1024 / 1e6


def conversion_memory(pattern: str, out: Path, **options: Any) -> float:
    empty(out)
    start_every_worker()
    fasttfr.write_images(pattern, out, progress=False, **options)
    return _peak_megabytes()


def append_memory(pattern: str, out: Path, **options: Any) -> float:
    fasttfr.write_images(pattern, out, append=True, progress=False, **options)
    return _peak_megabytes()


def job_memory(job: str, source: str, out: Path, **options: Any) -> float:
    empty(out)
    getattr(fasttfr, job)(source, out, progress=False, **options)
    return _peak_megabytes()


def json_memory(path: str) -> float:
    with open(path) as file:
        json.load(file)
    return _peak_megabytes()


def contended_memory(pattern: str, out: Path, **options: Any) -> float:
    """While other processes take about three quarters of the cores."""
    empty(out)
    rivals = [subprocess.Popen([sys.executable, "-c", _SPIN]) for _ in range(3 * CORES)]
    try:
        fasttfr.write_images(pattern, out, progress=False, **options)
    finally:
        for rival in rivals:
            rival.kill()
            rival.wait()
    return _peak_megabytes()


def row_memory(rows: int, out: Path) -> float:
    """Writes by rows and by batches, then reads both ways."""
    empty(out)
    step, file = 10_000, out / "rows.tfrecord"
    batch, some = inputs.small_columns(step), inputs.small_rows(step)
    with fasttfr.Writer(file) as writer:
        for _ in range(rows // step // 2):
            writer.write_batch(batch)
            for row in some:
                writer.write(row)
    assert sum(1 for _ in fasttfr.Reader(file)) == rows
    assert np.sum([len(each["id"]) for each in fasttfr.Reader(file).batches(4096)]) == rows
    return _peak_megabytes()


def _gil_sampler() -> tuple[ctypes.PyDLL, ctypes.c_long, ctypes.c_long]:
    sampler = ctypes.PyDLL(inputs.c_library("gil_sampler.c"))
    count = partial(ctypes.c_long.in_dll, sampler)
    return sampler, count("samples"), count("samples_with_gil")


def loader_share(source: str, **options: Any) -> float:
    """The percentage of whole epochs' CPU time with the GIL."""
    sampler, samples, with_gil = _gil_sampler()
    epoch = loader(source, **options)
    epoch()
    sampler.set_sampling(True)
    while samples.value < _ENOUGH_SAMPLES:
        epoch()
    sampler.set_sampling(False)
    return 100 * with_gil.value / samples.value


def serial_share(pattern: str, out: Path, **options: Any) -> tuple[float, float, float]:
    """Milliseconds of listing and planning, those of CPU time afterwards, and the percentage of
    those with the GIL.

    Every lock of the scheduler is held only together with the GIL.
    """
    sampler, samples, with_gil = _gil_sampler()
    planning: list[float] = []
    later: list[float] = []

    def on_progress(done: int, total: int) -> None:
        if not done:
            planning.append(time.perf_counter() - start)
            later.append(-time.process_time())
            sampler.set_sampling(len(planning) > 1)  # the first call also imports

    while samples.value < _ENOUGH_SAMPLES:
        empty(out)
        start = time.perf_counter()
        fasttfr.write_images(pattern, out, progress=on_progress, **options)
        sampler.set_sampling(False)
        later[-1] += time.process_time()
    share = 100 * with_gil.value / samples.value
    return 1000 * statistics.median(planning), 1000 * statistics.median(later), share
