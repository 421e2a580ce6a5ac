"""write_images to and from S3 and Google Cloud Storage."""

import asyncio
import multiprocessing
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from itertools import count, islice

import numpy as np
import pytest
from loader_support import TRAINING, described, numbered
from pictures import jpeg
from scale_support import IMAGES, assert_unfinished, run, script, tree

import fasttfr
from fasttfr._dataset.transaction import SplitTransaction

SHARDS = 3

IN_FORKED_WORKERS = """
import ast, multiprocessing, operator, sys, fasttfr
from concurrent.futures import ProcessPoolExecutor

access = {"storage_options": ast.literal_eval(sys.argv[3])}
with ProcessPoolExecutor(2, multiprocessing.get_context("fork")) as pool:
    print(fasttfr.write_images(*sys.argv[1:3], shards=3, executor=pool, **access).records)
dataset = fasttfr.Dataset(sys.argv[2], "auto", **access)
first = dataset[0]
with ProcessPoolExecutor(2, multiprocessing.get_context("fork")) as pool:
    print(pool.submit(operator.getitem, dataset, 0).result() == first)
"""


def write(bucket, source, out, **options):
    return fasttfr.write_images(source, out, **{"shards": SHARDS, **options}, **bucket.access)


def but_item_lists(files):
    """They hold the sources' times, which an upload changes."""
    return {name: data for name, data in files.items() if not name.endswith(".items")}


@pytest.mark.parametrize(
    "options", [{}, {"compression": "gzip"}, {"name": "{split}[{index}]-{count}.tfrecord"}]
)
def test_as_the_output(photos, bucket, undisturbed, options):
    report = write(bucket, photos, bucket / "out", **options)
    assert bucket.tree("out") == undisturbed(shards=SHARDS, **options)
    assert all(shard.startswith(bucket / "out/train") for shard in report.shards)
    assert write(bucket, photos, bucket / "out", **options).resumed == SHARDS
    assert not bucket.open_uploads()


@pytest.mark.parametrize("kind", ["folder", "glob", "list"])
def test_as_the_source(photos, out, bucket, undisturbed, kind):
    folder = bucket.upload(tree(photos), "photos")
    listed = [f"{folder}/{name}" for name in sorted(tree(photos))]
    source = {"folder": folder, "glob": f"{folder}/*/*.jpg", "list": listed}[kind]
    write(bucket, source, out)
    assert but_item_lists(tree(out)) == but_item_lists(undisturbed(shards=SHARDS))
    bucket.upload({"dog/3.jpg": jpeg(99)}, "photos")
    with pytest.raises(FileExistsError, match="overwrite=True"):
        write(bucket, source, out)
    assert write(bucket, source, out, overwrite=True).resumed == SHARDS - 1


def test_as_the_source_the_table_and_the_output_of_worker_processes(photos, bucket, undisturbed):
    rows = "".join(f"{name},{len(name)}\n" for name in tree(photos))
    (photos / "table.csv").write_text("file,kind\n" + rows)
    folder, options = bucket.upload(tree(photos), "photos"), {"labels": "kind", "resize": 8}
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        write(bucket, folder, bucket / "out", table=f"{folder}/table.csv", executor=pool, **options)
    expected = undisturbed(shards=SHARDS, table=photos / "table.csv", **options)
    assert but_item_lists(bucket.tree("out")) == but_item_lists(expected)


def test_an_image_costs_one_request(photos, out, bucket):
    folder, requests = bucket.upload(tree(photos), "photos"), []
    bucket.server.intercept = requests.append
    write(bucket, folder, out)
    assert [each.method for each in requests if each.path.endswith(".jpg")] == ["GET"] * IMAGES


@pytest.mark.filterwarnings("ignore:skipped")
def test_empty_and_vanished_objects_are_skips(photos, out, bucket):
    folder = bucket.upload(tree(photos) | {"cat/empty.jpg": b"", "cat/[a] ?+%.jpg": jpeg()}, "in")
    write(bucket, folder, out, part=(0, 2))
    bucket.files.rm_file(f"{folder}/dog/3.jpg")
    report = write(bucket, folder, out)
    reasons = {item.path.removeprefix(folder): item.reason for item in report.skipped}
    assert list(reasons) == ["/cat/empty.jpg", "/dog/3.jpg"]
    assert "empty" in reasons["/cat/empty.jpg"]
    assert "missing" in reasons["/dog/3.jpg"]
    assert write(bucket, folder, out).resumed == SHARDS


def test_a_refused_download_is_not_a_skip(photos, out, bucket):
    folder = bucket.upload(tree(photos), "photos")
    bucket.server.intercept = lambda request: request.path.endswith("dog/3.jpg")
    with pytest.raises(PermissionError, match=r"(?s)dog/3\.jpg: status 403, .*Refused"):
        write(bucket, folder, out)
    assert_unfinished(out)


@pytest.mark.parametrize("step", range(3), ids=["begin", "send", "complete"])
def test_a_failed_upload_shows_nothing_and_resumes(photos, bucket, undisturbed, step):
    def refuse(request):
        if "uploadType=resumable" in request.query:  # Google completes one with its last bytes
            return request.method == "POST" and next(uploads) >= 2 + min(step, 1)
        method, query = [("POST", "uploads"), ("PUT", "partNumber"), ("POST", "uploadId")][step]
        return request.method == method and query in request.query and "00001" in request.path

    uploads = count()
    expected, bucket.server.intercept = undisturbed(shards=SHARDS), refuse
    with pytest.raises(PermissionError, match=r"out/train-00001.*Refused.*run it again"):
        write(bucket, photos, bucket / "out", workers=1)
    shards = {name: data for name, data in bucket.tree("out").items() if "/" not in name}
    assert len(shards) == 1
    assert shards.items() <= expected.items()
    assert not bucket.open_uploads()
    assert_unfinished(bucket / "out", **bucket.access)
    bucket.server.intercept = lambda request: False
    assert write(bucket, photos, bucket / "out").resumed == 1
    assert bucket.tree("out") == expected


def test_a_large_shard_is_streamed_in_parts(photos, bucket, undisturbed):
    options, requests = {"shards": 1, "resize": 448, "encoding": "raw"}, []
    bucket.server.intercept = requests.append
    write(bucket, photos, bucket / "out", **options)
    parts = [request.size for request in requests if request.size >> 20]
    assert len(parts) == 3
    assert 8 << 20 <= parts[0] == parts[1] < (8 << 20) + 100  # with any framing
    assert bucket.tree("out") == undisturbed(**options)


def test_overwrite(photos, bucket, undisturbed):
    write(bucket, photos, bucket / "out")
    with pytest.raises(FileExistsError):
        write(bucket, photos, bucket / "out", shards=2)
    write(bucket, photos, bucket / "out", shards=2, overwrite=True)
    assert bucket.tree("out") == undisturbed(shards=2)


def test_three_parts_at_once(photos, bucket, undisturbed):
    with ThreadPoolExecutor(3) as pool:
        reports = list(
            pool.map(lambda n: write(bucket, photos, bucket / "out", part=(n, 3)), range(3))
        )
    assert any(report.finished for report in reports)
    assert undisturbed(shards=SHARDS).items() <= bucket.tree("out").items()


def test_a_slow_part_removes_nothing_of_a_quick_one(photos, bucket, undisturbed, monkeypatch):
    def store_job_while_the_other_part_publishes(transaction, *arguments):
        monkeypatch.setattr(SplitTransaction, "_store_job", store_job)
        write(bucket, photos, bucket / "out", part=(1, 2))
        bucket.files.rm_file(bucket / "out/_fasttfr/train.work/1.json")  # not stored yet
        store_job(transaction, *arguments)

    store_job = SplitTransaction._store_job
    monkeypatch.setattr(SplitTransaction, "_store_job", store_job_while_the_other_part_publishes)
    write(bucket, photos, bucket / "out", part=(0, 2))
    shards = {name: data for name, data in undisturbed(shards=SHARDS).items() if "/" not in name}
    assert shards.items() <= bucket.tree("out").items()


def test_a_mistyped_bucket_is_not_created(photos, bucket):
    with pytest.raises(FileNotFoundError, match="://mistyped/out"):
        write(bucket, photos, f"{bucket.server.scheme}://mistyped/out")
    assert not bucket.files.exists("mistyped")


def test_read_images(photos, out, bucket):
    write(bucket, photos, out)
    url = bucket.upload(tree(out), "out")
    (local,) = fasttfr.read_images(out, batch_size=IMAGES)
    (remote,) = fasttfr.read_images(url, batch_size=IMAGES, **bucket.access)
    np.testing.assert_equal(remote, local)


@pytest.mark.parametrize("compression", [None, "gzip"])
def test_a_loader_reads_and_resumes_from_a_url(tmp_path, bucket, compression):
    folder = numbered(tmp_path / "numbered", compression=compression)
    options = TRAINING | {"rank": 1, "world_size": 2}
    local = fasttfr.ImageLoader(folder, **options)
    first, state = described(islice(local, 2)), local.state_dict()
    remote = fasttfr.ImageLoader(bucket.upload(tree(folder), "out"), **options, **bucket.access)
    whole = described(remote)
    remote.load_state_dict(state)
    assert first + described(remote) == whole and len(whole) == 7


@pytest.mark.filterwarnings("ignore:.*is a copy")
@pytest.mark.parametrize("options", [{}, {"name": "{split}-{index}-{count}.tfrecord"}])
def test_a_fresh_job_needs_no_permission_to_delete(photos, bucket, undisturbed, options):
    bucket.server.intercept = lambda request: request.method == "DELETE"
    assert write(bucket, photos, bucket / "out", **options).finished
    assert undisturbed(shards=SHARDS, **options).items() <= bucket.tree("out").items()
    assert fasttfr.verify(bucket / "out", **bucket.access).ok
    assert write(bucket, photos, bucket / "out", **options).resumed == SHARDS
    with fasttfr.ShardWriter(bucket / "rows", **bucket.access) as writer:
        writer.write({"id": 1})
    assert fasttfr.count(bucket / "rows", **bucket.access) == 1
    bucket.server.intercept = lambda request: False
    write(bucket, photos, bucket / "out", shards=2, overwrite=True)
    assert fasttfr.count(bucket / "out", **bucket.access) == IMAGES


def test_a_failing_store_gives_its_status(photos, out, bucket, monkeypatch):
    async def no_wait(seconds):
        await sleep(0)

    folder, sleep = bucket.upload(tree(photos), "photos"), asyncio.sleep
    monkeypatch.setattr(asyncio, "sleep", no_wait)  # between the back end's own attempts
    bucket.server.intercept = lambda request: request.path.endswith("dog/3.jpg") and 503
    with pytest.raises(OSError, match=r"dog/3\.jpg: status 503.*later"):
        write(bucket, folder, out)
    bucket.server.intercept = lambda request: False
    assert write(bucket, folder, out).records == IMAGES


def test_forked_workers_after_the_parent_has_used_the_store(photos, bucket):
    folder = bucket.upload(tree(photos), "photos")
    options = repr(bucket.server.options)
    result = run(script(IN_FORKED_WORKERS, folder, bucket / "out", options))
    assert result.stdout.split() == [str(IMAGES), "True"], result.stderr
