"""Runs each contestant in processes of its own, taking turns, and keeps the results."""

from __future__ import annotations

import importlib
import json
import multiprocessing
import shutil
import statistics
import sys
import time
import traceback
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

CORES = 2


def _serve(pipe: Connection, name: str, arguments: dict[str, Any], packages: str | None) -> None:
    try:
        if packages:
            sys.path.insert(0, packages)
        module, function = name.split(".")
        work = getattr(importlib.import_module(f"contestants.{module}"), function)(**arguments)
        files = [str(vars(each).get("__file__")) for each in list(sys.modules.values()) if each]
        if packages and not any(file.startswith(packages) for file in files):
            raise ImportError(f"nothing was imported from {packages}")
        pipe.send(0)
        while pipe.recv():
            pipe.send(work())
    except Exception:
        pipe.send(traceback.format_exc())


class Median(float):
    """Of several rounds, whose least and greatest values are its `spread`."""

    spread: tuple[float, float]

    def __new__(cls, values: list[float]) -> Median:
        median = super().__new__(cls, statistics.median(values))
        median.spread = min(values), max(values)
        return median


class Contestant:
    """`name` is a function in contestants/. It prepares, untimed, and returns the timed work,
    which returns how many items it handled. With several processes, each gets a `share`.
    `packages` is a folder whose packages it imports in place of the installed ones."""

    def __init__(
        self, name: str, processes: int = 1, packages: str | None = None, **arguments: Any
    ) -> None:
        self._name, self._count, self._arguments = name, processes, arguments
        self._packages = packages
        self._pipes: list[Connection] = []
        self._processes: list[Any] = []
        self.rates: list[float] = []
        self.handled = 0

    def start(self) -> None:
        context = multiprocessing.get_context("spawn")
        for rank in range(self._count):
            share = {"share": slice(rank, None, self._count)} if self._count > 1 else {}
            ours, theirs = context.Pipe()
            process = context.Process(
                target=_serve, args=(theirs, self._name, self._arguments | share, self._packages)
            )
            process.start()
            theirs.close()
            self._pipes.append(ours)
            self._processes.append(process)
        self._answers()

    def _answers(self) -> int:
        answers = [pipe.recv() for pipe in self._pipes]
        for answer in answers:
            if isinstance(answer, str):
                raise RuntimeError(f"{self._name} failed:\n{answer}")
        return sum(answers)

    def run(self) -> None:
        start = time.perf_counter()
        for pipe in self._pipes:
            pipe.send(True)
        self.handled = self._answers()
        self.rates.append(self.handled / (time.perf_counter() - start))

    def stop(self) -> None:
        for process in self._processes:
            process.terminate()
            process.join()

    @property
    def rate(self) -> Median:
        return Median(self.rates)

    def over(self, other: Contestant) -> Median:
        """The median of the rounds' ratios, which a noisy spell moves least."""
        return Median([a / b for a, b in zip(self.rates, other.rates, strict=True)])


def empty(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)


def rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.2f}"


@dataclass
class Figure:
    work: str
    what: str
    value: float
    unit: str
    floor: float | None = None  # the target, which `ceiling` turns into an upper bound
    goal: float | None = None
    ceiling: bool = False
    spread: tuple[float, float] | None = None  # over the rounds

    def reaches(self, target: float | None) -> bool:
        return target is None or (self.value <= target if self.ceiling else self.value >= target)

    def __str__(self) -> str:
        targets = [
            f"{name} {target:g}: {'met' if self.reaches(target) else 'MISSED'}"
            for name, target in (("target", self.floor), ("goal", self.goal))
            if target is not None
        ]
        spread = "({} to {})".format(*map(rounded, self.spread)) if self.spread else ""
        value = f"{rounded(self.value):>14} {self.unit:<9}"
        return f"  {self.what:<52}{value}{spread:<28}{'; '.join(targets)}".rstrip()


def lines_of(figures: list[Figure]) -> list[str]:
    lines = []
    for work in dict.fromkeys(figure.work for figure in figures):
        lines += [work, *(str(figure) for figure in figures if figure.work == work)]
    return lines


def save_run(figures: list[Figure], path: Path) -> None:
    """Adds them to those of earlier runs."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "a") as file:
        file.writelines(json.dumps(vars(figure)) + "\n" for figure in figures)


def over_runs(path: Path) -> list[Figure]:
    """Each figure as the median of its saved runs, and with their spread."""
    runs: dict[tuple[str, str], list[Figure]] = {}
    for line in path.read_text().splitlines():
        figure = Figure(**json.loads(line))
        runs.setdefault((figure.work, figure.what), []).append(figure)
    medians = [(each[-1], Median([run.value for run in each])) for each in runs.values()]
    return [replace(last, value=median, spread=median.spread) for last, median in medians]
