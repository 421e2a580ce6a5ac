"""executor= with the standard library's pools, and the tasks that it is given."""

import multiprocessing
import os
import pickle
import shutil
import signal
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor

import pytest
from pictures import save_files
from scale_support import IMAGES, SHARDS, Interrupted, assert_unfinished, begin, stored_names, tree

import fasttfr
from fasttfr._convert.image_packer import ImagePacker


class Courier:
    """An executor that runs a pickled copy of each task at once, and keeps the pickles."""

    def __init__(self, times=1):
        self.parcels, self.times = [], times

    def submit(self, task):
        self.parcels.append(pickle.dumps(task))
        future = Future()
        for _ in range(self.times):
            result = pickle.loads(self.parcels[-1])()
        future.set_result(result)
        return future


def write(photos, out, executor=None, **options):
    return fasttfr.write_images(photos, out, executor=executor, **{"shards": SHARDS, **options})


def spawned_pool(workers):
    return ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"))


@pytest.mark.filterwarnings("ignore:skipped")
@pytest.mark.parametrize("make_pool", [ThreadPoolExecutor, spawned_pool])
def test_a_pool_writes_the_same_files(photos, out, undisturbed, make_pool):
    def features(path):
        return {"stem": path.stem, "process": os.getpid()}

    (photos / "dog/3.jpg").write_bytes(b"no picture")
    cases = [{}, {"compression": "gzip", "resize": 8}, {"features": features}]
    with make_pool(2) as pool:
        for number, options in enumerate(cases):
            report = write(photos, out / str(number), pool, **options)
            assert [item.path for item in report.skipped] == [str(photos / "dog/3.jpg")]
            assert tree(out / str(number)) == undisturbed(**options)
            assert write(photos, out / str(number), **options).resumed == SHARDS


def test_a_broken_pool_is_explained_and_the_job_resumes(photos, out, undisturbed):
    with spawned_pool(1) as pool:
        worker = pool.submit(os.getpid).result()

        def kill_the_worker(done, total):
            if not done:
                os.kill(worker, signal.SIGKILL)

        with pytest.raises(OSError, match=r"the executor lost.*run it again"):
            write(photos, out, pool, progress=kill_the_worker)
    write(photos, out)
    assert tree(out) == undisturbed()


def test_skips_count_across_tasks(photos, out):
    save_files(photos, dict.fromkeys(["cat/0.jpg", "horse/9.jpg"], b"no picture"))
    with ThreadPoolExecutor(2) as pool, pytest.raises(fasttfr.ImageError, match="over 1 of 36"):
        write(photos, out, pool, shuffle=False, max_skipped=1)
    assert_unfinished(out)


def test_only_missing_shards_are_sent(photos, out):
    begin(photos, out)
    steps = []
    write(photos, out, courier := Courier(), progress=lambda *step: steps.append(step))
    assert len(courier.parcels) == SHARDS // 2
    assert steps == [(done, IMAGES) for done in (18, 24, 30, 36)]


def test_a_task_carries_only_its_own_paths_and_classes(photos, out):
    report = write(photos, out, courier := Courier(), labels=lambda path: f"<{path}>")
    names = stored_names(out)
    for parcel, shard in zip(courier.parcels, report.shards, strict=True):
        assert {name for name in names if name.encode() in parcel} == set(stored_names(shard))


def test_running_a_task_twice_or_late_is_harmless(photos, out, undisturbed):
    write(photos, out, courier := Courier(times=2))
    assert tree(out) == undisturbed()
    pickle.loads(courier.parcels[0])()
    assert tree(out) == undisturbed()


def test_a_late_task_leaves_a_newer_job_alone(photos, out, undisturbed):
    write(photos, out, courier := Courier())
    write(photos, out, seed=1, overwrite=True)
    with pytest.raises(fasttfr.DatasetError, match="another job has taken over"):
        pickle.loads(courier.parcels[0])()
    assert tree(out) == undisturbed(seed=1)


def test_a_task_that_outlives_its_call_keeps_other_jobs_out(photos, out, monkeypatch):
    begin(photos, out, executor=(courier := Courier()))

    def intrude(*arguments):
        monkeypatch.undo()
        with pytest.raises(fasttfr.DatasetError, match="another job"):
            write(photos, out, seed=1, overwrite=True)
        raise Interrupted

    monkeypatch.setattr(ImagePacker, "pack", intrude)
    with pytest.raises(Interrupted):
        pickle.loads(courier.parcels[0])()


def test_a_worker_that_cannot_see_the_output_says_so(photos, out):
    write(photos, out, courier := Courier())
    shutil.rmtree(out)
    with pytest.raises(fasttfr.DatasetError, match="every worker must see"):
        pickle.loads(courier.parcels[0])()
    assert not out.exists()
