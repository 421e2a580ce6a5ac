"""rewrite and write_table after kills, in parts, on executors and with an S3 server."""

import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor

import pytest
import rewrite_support
from reading_support import flip_byte
from record_support import write_ids
from scale_support import Interrupted, tree

import fasttfr
from fasttfr import Reader, rewrite
from fasttfr._dataset.transaction import SplitTransaction

SHUFFLE = {"shuffle": True, "shards": 4}


@pytest.fixture
def sources(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    both = [write_ids("plain", 50, 20), write_ids("packed", 50, 20, first=50, compression="gzip")]
    rewrite(both, "expected", **SHUFFLE)
    return both


@pytest.mark.parametrize("name", rewrite_support.REWRITES)
def test_a_kill_at_any_moment_resumes_to_the_same_bytes(tmp_path, name):
    arguments = [sys.executable, rewrite_support.__file__, name]
    run = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert int(run.stdout) > 30


def fail_at_call(monkeypatch, method, number):
    calls, real = iter(range(number)), getattr(SplitTransaction, method)

    def failing(*arguments):
        if next(calls, None) is None:
            raise Interrupted
        return real(*arguments)

    monkeypatch.setattr(SplitTransaction, method, failing)


def test_finished_shards_are_kept(sources, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(Interrupted):
        fail_at_call(patch, "publish", 3)
        rewrite(sources, "new", workers=1, **SHUFFLE)
    assert rewrite(sources, "new", **SHUFFLE).resumed == 3
    assert tree("new") == tree("expected")


@pytest.mark.parametrize("out", ["new", "plain"])
def test_parts(sources, out):
    reports = [rewrite(sources, out, part=(n, 3), overwrite=True, **SHUFFLE) for n in (2, 0, 1)]
    assert [each.finished for each in reports] == [False, False, True]
    assert list(Reader(out).records()) == list(Reader("expected").records())


def test_processes_write_the_same_files_and_report_damage(sources):
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        rewrite(sources, "new", executor=pool, **SHUFFLE)
        assert tree("new") == tree("expected")
        flip_byte("plain/train-00001.tfrecord", 51)
        with pytest.raises(fasttfr.CorruptRecordError, match="record 1 at offset 31"):
            rewrite(sources, "other", executor=pool)


def test_dask(sources):
    distributed, _ = map(pytest.importorskip, ("distributed", "pyarrow"))
    options = {"n_workers": 1, "dashboard_address": None, "host": "127.0.0.1"}
    with distributed.LocalCluster(**options) as cluster, cluster.get_client() as client:
        rewrite(sources, "new", executor=client, **SHUFFLE)
        fasttfr.write_table({"id": range(100)}, "rows", executor=client, **SHUFFLE)
    assert tree("new") == tree("expected")
    assert list(Reader("rows").records()) == list(Reader("expected").records())


def test_to_from_and_within_a_bucket(sources, bucket):
    rewrite(sources, bucket / "out", **SHUFFLE, **bucket.access)
    assert bucket.tree("out") == tree("expected")
    rewrite(bucket / "out", bucket / "out", shards=1, overwrite=True, **bucket.access)
    rewrite(bucket / "out", "back", **bucket.access)
    assert list(Reader("back").records()) == list(Reader("expected").records())
    assert len(bucket.tree("out")) == 3 and not bucket.open_uploads()


@pytest.mark.parametrize("ending", ["csv", "jsonl", "parquet"])
def test_tables_in_a_bucket(sources, bucket, ending):
    pytest.importorskip("pyarrow")
    from fasttfr._tables.export import export_table

    os.mkdir("files")
    export_table("plain", f"files/t.{ending}", None, None, False, False)
    fasttfr.write_table(bucket.upload(tree("files"), "files"), bucket / "out", **bucket.access)
    assert fasttfr.read_table(bucket / "out", **bucket.access).to_pydict() == {"id": [*range(50)]}
