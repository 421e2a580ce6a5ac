"""Two jobs on one split in a bucket, of which one has a request that arrives late."""

import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from io import BytesIO

import pytest
from pictures import jpeg, save_files
from scale_support import PATIENCE

import fasttfr

pytestmark = pytest.mark.filterwarnings("ignore")


def pictures(job):
    return {f"cat/{job}-{number}.jpg": jpeg(10 * job + number) for number in range(4)}


@pytest.fixture
def write(bucket, tmp_path):
    for job in range(3):
        save_files(tmp_path / str(job), pictures(job))

    def convert(job, **options):
        options = {"shards": 1, "workers": 1, **options, **bucket.access}
        try:
            return fasttfr.write_images(tmp_path / str(job), bucket / "out", **options).finished
        except (fasttfr.DatasetError, FileExistsError):
            return False

    return convert


def with_late_write(bucket, ending, slow, quick):
    """Runs `quick` while the request is held up with which `slow` stores such a file."""
    held, released = threading.Event(), threading.Event()

    def hold(request):
        if request.stores.endswith(ending) and not held.is_set():
            held.set()
            released.wait(PATIENCE)

    bucket.server.intercept = hold
    with ThreadPoolExecutor(1) as pool:
        late = pool.submit(slow)
        try:
            assert held.wait(PATIENCE)
            won = quick()
        finally:
            released.set()
        return late.result(), won


def stored(bucket):
    assert fasttfr.verify(bucket / "out", **bucket.access).ok
    rows = fasttfr.Reader(bucket / "out/train-*", "auto", **bucket.access)
    return {row["image/filename"].decode(): row["image/encoded"] for row in rows}


@pytest.mark.parametrize("ending", ["job.json", ".idx", ".tfrecord", ".items", "train.json"])
def test_a_late_write_of_a_new_split_spoils_nothing(bucket, write, ending):
    late, won = with_late_write(bucket, ending, lambda: write(0), lambda: write(1, overwrite=True))
    assert won and not late
    assert stored(bucket) == pictures(1)


def test_a_late_shard_is_not_left_beside_those_of_other_names(bucket, write):
    late, won = with_late_write(bucket, ".tfrecord", lambda: write(0), lambda: write(1, shards=2))
    assert won and not late
    assert stored(bucket) == pictures(1)


def test_of_two_that_claim_at_once_the_second_is_refused(bucket, write, tmp_path):
    def begin():
        return write(1, shards=2, part=(0, 2))

    assert with_late_write(bucket, "job.json", lambda: write(0), begin) == (False, False)
    assert write(1, shards=2, part=(1, 2))
    assert stored(bucket) == pictures(1)


@pytest.mark.parametrize("ending", [".shard", "commit.json", "train.json"])
def test_a_late_write_of_a_replacement_spoils_nothing(bucket, write, ending):
    write(0)
    replace = partial(write, overwrite=True)
    late, won = with_late_write(bucket, ending, lambda: replace(1), lambda: replace(2))
    assert won and late == (ending == "train.json")  # by then its commit had been stored
    assert stored(bucket) == pictures(2)


def test_a_write_whose_reply_is_lost_counts(bucket, write, monkeypatch):
    """The library sends it again, and its condition then fails on its own bytes."""
    serve, seen = bucket.server.serve, set()

    def serve_twice(request, environ, respond):
        if environ.get("HTTP_IF_NONE_MATCH") or "uploadType=multipart" in request.query:
            body = environ["wsgi.input"].read(request.size)
            seen.add(request.path)
            b"".join(serve(request, environ | {"wsgi.input": BytesIO(body)}, lambda *_: None))
            environ = environ | {"wsgi.input": BytesIO(body)}
        return serve(request, environ, respond)

    monkeypatch.setattr(bucket.server, "serve", serve_twice)
    assert write(0) and seen
    assert stored(bucket) == pictures(0)


def test_a_store_without_conditions_is_written_without(s3_bucket, tmp_path, monkeypatch):
    serve, refused = s3_bucket.server.serve, []

    def refuse_conditions(request, environ, respond):
        if not environ.get("HTTP_IF_NONE_MATCH"):
            return serve(request, environ, respond)
        refused.append(environ["wsgi.input"].read(request.size))
        respond("501 Not Implemented", [])
        return [b"<Error><Code>NotImplemented</Code><Message>No</Message></Error>"]

    monkeypatch.setattr(s3_bucket.server, "serve", refuse_conditions)
    save_files(tmp_path, pictures(0))
    fasttfr.write_images(tmp_path, s3_bucket / "out", **s3_bucket.access)
    assert stored(s3_bucket) == pictures(0) and len(refused) == 1
