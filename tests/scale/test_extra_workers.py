"""Workers beyond the cores start for slow storage, and never multiply the decoded pictures."""

import threading
from types import SimpleNamespace

import pytest
from pictures import draw, encoded, save_files
from scale_support import wait_until

import fasttfr
from fasttfr import _threads
from fasttfr._convert.recipe import Recipe
from fasttfr._dataset import schedule
from fasttfr._dataset.task import SkipBudget


@pytest.mark.parametrize(
    ("computing", "queueing", "held_up", "decoding", "expected"),
    [
        pytest.param(1.9, 0.0, 0, 0, 2, id="busy cores"),
        pytest.param(0.4, 1.6, 0, 0, 2, id="contended cores"),
        pytest.param(0.2, 0.8, 1, 0, 2, id="contended, and one waits for its turn to write"),
        pytest.param(0.2, 0.0, 0, 2, 2, id="decoding, where the system tells of no queue"),
        pytest.param(0.1, 0.0, 0, 0, 16, id="slow storage"),
        pytest.param(0.1, 0.0, 1, 0, 16, id="slow storage, and one waits for its turn"),
        pytest.param(0.1, 0.4, 0, 0, 16, id="slow storage on contended cores"),
        pytest.param(1.0, 0.0, 0, 1, 4, id="half storage, half decoding"),
    ],
)
def test_how_many_workers_two_cores_get(
    monkeypatch, computing, queueing, held_up, decoding, expected
):
    monkeypatch.setattr(schedule, "usable_cpus", lambda: 2)
    monkeypatch.setattr(schedule, "CORES", SimpleNamespace(taken=decoding))
    scheduler, totals = schedule.Scheduler([None], 16, SkipBudget(1, None, False)), [2]
    scheduler._workers, scheduler._running, scheduler._held_up = 2, 2, held_up
    scheduler._start_workers = totals.append
    scheduler._add_workers(computing, queueing)
    assert totals[-1] == expected


@pytest.mark.usefixtures("many_cores")
@pytest.mark.parametrize("kind", ["PNG", "JPEG", "BMP"])
def test_no_more_large_pictures_are_decoded_at_once_than_there_are_cores(
    tmp_path, monkeypatch, kind
):
    large = encoded(draw().resize((1100, 1000)), kind)
    source = save_files(tmp_path / "in", {f"{n}.png": large for n in range(6)})
    arrived, inside, counts = set(), set(), []
    enter, convert = _threads.CoreSlots.__enter__, Recipe.decode

    def noting_arrival(slots):
        arrived.add(threading.get_ident())
        enter(slots)

    def once_all_have_arrived(recipe, data, found):
        inside.add(threading.get_ident())
        wait_until(lambda: len(arrived) == 6 and (counts or len(inside) >= 2))
        counts.append(len(inside))
        inside.remove(threading.get_ident())
        return convert(recipe, data, found)

    monkeypatch.setattr(_threads, "usable_cpus", lambda: 2)
    monkeypatch.setattr(_threads.CoreSlots, "__enter__", noting_arrival)
    monkeypatch.setattr(Recipe, "decode", once_all_have_arrived)
    report = fasttfr.write_images(source, tmp_path / "out", resize=8, shards=6, workers=6)
    assert (report.records, max(counts), _threads.CORES.taken) == (6, 2, 0)
