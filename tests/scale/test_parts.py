"""part=(i, n), for job arrays."""

import itertools
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from pictures import jpeg, shard_bytes
from scale_support import IMAGES, PATIENCE, SHARDS, assert_unfinished, command, started, tree

import fasttfr
from fasttfr._convert import run


def write(photos, out, part, **options):
    return fasttfr.write_images(photos, out, **{"shards": SHARDS, "part": part, **options})


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_three_parts_in_any_order(photos, out, undisturbed, order):
    for number in order[:-1]:
        report = write(photos, out, (number, 3))
        assert (report.finished, report.records) == (False, IMAGES // 3)
        names = [f"train-{index:05}-of-00006.tfrecord" for index in (number, number + 3)]
        assert report.shards == [str(out / name) for name in names]
        assert_unfinished(out)
    last = write(photos, out, (order[-1], 3))
    assert (last.finished, last.records) == (True, IMAGES)
    assert tree(out) == undisturbed()


def test_three_commands_at_once(photos, out, undisturbed):
    with ExitStack() as stack:
        arguments = command("images", photos, out, "--shards", IMAGES, "--part")
        parts = [stack.enter_context(started([*arguments, f"{n}/3"])) for n in range(3)]
        assert [part.wait(PATIENCE) for part in parts] == [0, 0, 0]
    assert tree(out) == undisturbed(shards=IMAGES)


@pytest.mark.parametrize("change", [{}, {"seed": 1}, {"shards": 4}])
def test_parts_on_threads_replace_an_older_job(photos, out, undisturbed, change):
    expected = undisturbed(**change)
    for attempt in range(5):
        folder = out / str(attempt)
        write(photos, folder, None)
        with ThreadPoolExecutor(3) as pool:
            jobs = [
                pool.submit(write, photos, folder, (n, 3), overwrite=True, **change)
                for n in range(3)
            ]
        assert any([job.result().finished for job in jobs])  # noqa: C419 - each may raise
        assert tree(folder) == expected


def test_more_parts_than_shards_and_splits_of_their_own(photos, out, undisturbed):
    options = {"shards": 2, "split": {"train": 0.75, "test": 0.25}}
    finished = [write(photos, out, (n, 4), **options).finished for n in (3, 0, 1, 2)]
    assert finished == [False, False, True, True]
    assert tree(out) == undisturbed(**options)


def test_the_call_without_part_checks_every_shard(photos, out, undisturbed):
    write(photos, out, (0, 3), shuffle=False)
    (photos / "cat/0.jpg").write_bytes(jpeg(99))
    assert write(photos, out, None, shuffle=False).resumed == 1
    assert tree(out) == undisturbed(shuffle=False)


def test_a_part_does_not_finish_over_a_missing_shard(photos, out):
    os.unlink(write(photos, out, (0, 2)).shards[0])
    assert not write(photos, out, (1, 2)).finished
    assert write(photos, out, (0, 2)).finished


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_parts_replace_a_finished_split_all_at_once(photos, out, undisturbed, order):
    write(photos, out, None, shuffle=False)
    before = shard_bytes(out)
    for name in ("cat/0.jpg", "horse/9.jpg"):
        (photos / name).write_bytes(jpeg(99, 50, 50))
    assert not write(photos, out, (order[0], 2), shuffle=False, overwrite=True).finished
    assert (shard_bytes(out), fasttfr.verify(out).ok) == (before, True)
    assert write(photos, out, (order[1], 2), shuffle=False, overwrite=True).finished
    assert tree(out) == undisturbed(shuffle=False)


def test_a_part_finishes_alone_if_only_its_own_sources_changed(photos, out, undisturbed):
    write(photos, out, None, shuffle=False)
    (photos / "cat/0.jpg").write_bytes(jpeg(99, 50, 50))
    assert write(photos, out, (0, 2), shuffle=False, overwrite=True).finished
    assert tree(out) == undisturbed(shuffle=False)


def test_a_slow_part_does_not_list_a_shard_that_was_replaced(photos, out, undisturbed, monkeypatch):
    def commit_after_the_other_part(*arguments):
        monkeypatch.undo()
        (photos / "horse/9.jpg").write_bytes(jpeg(99, 50, 50))
        write(photos, out, (1, 2), shuffle=False)
        return run.commit_together(*arguments)

    write(photos, out, (1, 2), shuffle=False)
    monkeypatch.setattr(run, "commit_together", commit_after_the_other_part)
    write(photos, out, (0, 2), shuffle=False)
    assert tree(out) == undisturbed(shuffle=False)
