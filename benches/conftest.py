import os
import random
import shutil
import tempfile
from pathlib import Path

import pytest
from harness import CORES, Figure, empty, lines_of, save_run
from inputs import RUNS

FIGURES = []
WORKING_MEMORY = 512 << 20


def pytest_addoption(parser):
    parser.addoption("--targets", action="store_true", help="fail where a target is missed")
    parser.addoption("--rounds", type=int, default=99, help="time no work more often than this")


def pytest_configure(config):
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    if hasattr(os, "sched_setaffinity"):  # every contestant inherits the same cores
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:CORES])


@pytest.fixture
def out():
    """In memory where possible, so that the disk does not decide."""
    folder = Path(tempfile.mkdtemp(dir="/dev/shm" if os.path.isdir("/dev/shm") else None))
    yield folder / "out"
    shutil.rmtree(folder)


def touch_free_memory(file, size):
    """A virtual machine's host takes idle memory back, and whoever wrote next would pay."""
    if hasattr(os, "posix_fallocate"):
        with open(file, "wb") as filler:
            os.posix_fallocate(filler.fileno(), 0, size)
        file.unlink()


class Race:
    def __init__(self, benchmark, out, most_rounds):
        self._benchmark, self._out, self._most_rounds = benchmark, out, most_rounds
        self._largest = 0
        self.work = ""
        self.figures = []

    def run(self, work, unit, items, contestants, rounds=7, after_each=None, brief=False):
        """The first contestant is the one that pytest-benchmark lists. Round 0 warms up.

        --rounds leaves `brief` work alone, which is too noisy for fewer rounds.
        """
        self.work, rounds = work, rounds if brief else min(rounds, self._most_rounds)
        first, *others = contestants.values()
        turns = random.Random(0)  # in a fixed order, a periodic disturbance hits the same one

        def prepare():
            if after_each:
                after_each()
            self._largest = max(self._largest, sum(map(os.path.getsize, self._out.glob("*"))))
            empty(self._out)
            touch_free_memory(self._out / "filler", self._largest + WORKING_MEMORY)

        def run_others():
            for other in turns.sample(others, len(others)):
                prepare()
                other.run()
            prepare()

        try:
            empty(self._out)
            for contestant in contestants.values():
                contestant.start()
            self._benchmark.pedantic(first.run, setup=run_others, rounds=rounds, warmup_rounds=1)
        finally:
            for contestant in contestants.values():
                contestant.stop()
        assert items is None or first.handled == items
        for name, contestant in contestants.items():
            assert contestant.handled
            del contestant.rates[0]
            self.note(name, contestant.rate, unit)

    def note(self, what, value, unit="x", floor=None, goal=None, ceiling=False):
        spread = getattr(value, "spread", None)
        self.figures.append(Figure(self.work, what, value, unit, floor, goal, ceiling, spread))
        FIGURES.append(self.figures[-1])


@pytest.fixture
def race(benchmark, out, request):
    return Race(benchmark, out, request.config.getoption("rounds"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    result = yield
    if item.config.getoption("targets"):
        figures = item.funcargs["race"].figures
        assert not [str(figure) for figure in figures if not figure.reaches(figure.floor)]
    return result


def pytest_terminal_summary(terminalreporter):
    terminalreporter.section("ratios")
    for line in lines_of(FIGURES):
        terminalreporter.write_line(line)
    save_run(FIGURES, RUNS)
