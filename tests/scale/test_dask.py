"""A real Dask cluster of worker processes on 127.0.0.1."""

import os
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from pictures import shard_bytes
from scale_support import IMAGES, PATIENCE, SHARDS, command, run, tree, wait_until

import fasttfr

distributed = pytest.importorskip("distributed")


@contextmanager
def local_client(workers, processes):
    cluster = distributed.LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        processes=processes,
        protocol="tcp://",
        host="127.0.0.1",
        dashboard_address=None,
        # Even without a dashboard, the scheduler serves HTTP, by default on every interface.
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )
    with cluster, distributed.Client(cluster, set_as_default=False) as client:
        yield client


@pytest.fixture(scope="module")
def client():
    with local_client(2, processes=True) as client:
        yield client


@pytest.mark.parametrize("options", [{}, {"features": lambda path: {"stem": path.stem}}])
def test_a_cluster_writes_the_same_files(photos, out, undisturbed, client, options):
    report = fasttfr.write_images(photos, out, shards=SHARDS, executor=client, **options)
    assert report.records == IMAGES
    assert tree(out) == undisturbed(**options)


def test_the_command_takes_a_scheduler(photos, out, undisturbed, client):
    address = client.scheduler.address
    with distributed.get_task_stream(client) as stream:
        result = run(command("images", photos, out, "--shards", SHARDS, "--scheduler", address))
    assert (result.returncode, result.stderr) == (0, "")
    assert len(stream.data) == SHARDS
    assert tree(out) == undisturbed()


def test_a_tasks_error_arrives_as_it_is(photos, out, client):
    (photos / "dog/3.jpg").write_bytes(b"no picture")
    with pytest.raises(fasttfr.ImageError, match=r"dog/3\.jpg"):
        fasttfr.write_images(photos, out, shards=SHARDS, executor=client, on_error="raise")
    with pytest.warns(UserWarning, match="skipped 1 image"):
        fasttfr.write_images(photos, out, shards=SHARDS, executor=client)
    assert fasttfr.count(out) == IMAGES - 1


def test_a_worker_is_killed_in_the_middle(photos, out, undisturbed, client):
    # With a function, only a few tasks are out at a time, so the job cannot outrun the kill.
    options = {"shards": 18, "resize": 800, "workers": 1, "features": lambda path: {"id": 1}}
    victims, killed_at = list(client.run(os.getpid).values())[:1], []

    def kill_a_worker(done, total):
        if done and victims:
            os.kill(victims.pop(), signal.SIGKILL)
            killed_at.append(len(list(out.glob("train-*"))))

    fasttfr.write_images(photos, out, executor=client, progress=kill_a_worker, **options)
    assert 0 < killed_at[0] < options["shards"]
    assert tree(out) == undisturbed(**options)


def test_a_lost_scheduler_is_explained_and_the_job_resumes(photos, out, undisturbed):
    with local_client(0, processes=False) as idle, ThreadPoolExecutor(1) as pool:
        job = pool.submit(fasttfr.write_images, photos, out, shards=SHARDS, executor=idle)
        wait_until(lambda: len(idle.cluster.scheduler.tasks) == SHARDS)
        idle.cluster.close()
        with pytest.raises(OSError, match="the executor lost"):
            job.result(PATIENCE)
    fasttfr.write_images(photos, out, shards=SHARDS)
    assert tree(out) == undisturbed()


def test_a_cluster_reads_archives_and_the_spool(photos, out, undisturbed, client, tmp_path):
    for kind in ("tar", "gztar", "zip"):
        archive = shutil.make_archive(tmp_path / kind, kind, photos)
        fasttfr.write_images(archive, out / kind, shards=SHARDS, executor=client)
        assert shard_bytes(out / kind).items() < undisturbed().items()
        assert len(shard_bytes(out / kind)) == SHARDS
