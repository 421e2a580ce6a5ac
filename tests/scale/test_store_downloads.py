"""Odd keys and replies of S3 and Cloud Storage, and what reading from them costs."""

import gzip
import itertools
import threading

import pytest
from archive_support import zip_of
from pictures import jpeg
from scale_support import IMAGES, tree
from web_support import Site

import fasttfr

PETS = {"cat/0.jpg": jpeg(0), "dog/0.jpg": jpeg(1)}


def put(bucket, key, data):
    """Under that very key."""
    if bucket.server.scheme == "s3":
        bucket.files.call_s3("put_object", Bucket=bucket.name, Key=key, Body=data)
    else:
        bucket.files.pipe_file(bucket / key, data)


def numbers(bucket, count, first=0):
    url = bucket / "a.tfrecord"
    with fasttfr.Writer(url, **bucket.access) as writer:
        writer.write_batch({"id": list(range(first, first + count))})
    return url


@pytest.mark.parametrize("ending", ["", "/", "/*/*.jpg"])
def test_an_empty_object_does_not_hide_the_folder_of_its_name(bucket, out, ending):
    folder = bucket.upload(PETS, "photos")
    for key in ("photos", "photos/cat"):
        put(bucket, key, b"")
    assert fasttfr.write_images(folder + ending, out, **bucket.access).classes == ["cat", "dog"]


def test_two_colons_in_a_key_are_no_chain(bucket, tmp_path):
    for name, data in PETS.items():
        put(bucket, f"a::b/pet::{name}", data)
    folder = bucket / "a::b"
    for number, source in enumerate([folder, [f"{folder}/pet::{name}" for name in PETS]]):
        report = fasttfr.write_images(source, tmp_path / str(number), **bucket.access)
        assert report.classes == ["pet::cat", "pet::dog"]


def test_keys_with_two_slashes_are_refused_and_can_be_listed(bucket, out):
    keys = {"in/cat/0.jpg": jpeg(0), "in//dog/0.jpg": jpeg(1)}
    for key, data in keys.items():
        put(bucket, key, data)
    with pytest.raises(fasttfr.DatasetError, match=r"in//'.*pass a list"):
        fasttfr.write_images(bucket / "in", out, **bucket.access)
    assert fasttfr.write_images([bucket / key for key in keys], out, **bucket.access).records == 2


@pytest.mark.filterwarnings("ignore:.*have no index")
def test_a_record_or_a_member_of_a_zip_costs_one_request(bucket, photos, tmp_path):
    dataset, requests = fasttfr.Dataset(numbers(bucket, 20), **bucket.access), []
    bucket.server.intercept = requests.append
    assert len(list(dataset)) == len(requests) == 20
    numbers(bucket, 20, first=1)
    with pytest.raises(fasttfr.DatasetError, match="has been replaced"):
        dataset[3]
    costs = []
    for count in (IMAGES - 10, IMAGES):
        put(bucket, "a.zip", zip_of(dict(itertools.islice(tree(photos).items(), count))))
        before = bucket.server.downloads
        fasttfr.write_images(bucket / "a.zip", tmp_path / str(count), **bucket.access)
        costs.append(bucket.server.downloads - before)
    assert costs[1] - costs[0] == 10


@pytest.mark.parametrize("fault", ["whole", "cut"])
def test_a_reply_of_a_store_is_checked_too(s3_bucket, monkeypatch, fault):
    dataset = fasttfr.Dataset(numbers(s3_bucket, 20), **s3_bucket.access)
    serve, faults = s3_bucket.server.serve, [fault]

    def spoil_one(request, environ, respond):
        if not (faults and faults.pop()):
            return serve(request, environ, respond)
        if fault == "whole":
            del environ["HTTP_RANGE"]
        return [b"".join(serve(request, environ, respond))[: -5 if fault == "cut" else None]]

    monkeypatch.setattr(s3_bucket.server, "serve", spoil_one)
    assert dataset[7]["id"][0] == 7 and not faults


@pytest.mark.parametrize("decodes", [True, False])
def test_an_object_with_a_content_encoding(bucket, out, monkeypatch, decodes):
    """Cloud Storage decodes it and ignores ranges, unless its Cache-Control forbids that."""
    if bucket.server.scheme == "s3":
        pytest.skip("S3 sends the stored bytes")
    monkeypatch.setattr("fasttfr._storage.transfers.BLOCK_SIZE", 1000)
    text, serve = "\n".join(["id", *map(str, range(5000))]).encode(), bucket.server.serve
    metadata = {"content_encoding": "gzip"}
    bucket.files.pipe_file(bucket / "t.csv", gzip.compress(text), fixed_key_metadata=metadata)

    def as_google(request, environ, respond):
        if not bucket.server.is_download(request):
            return serve(request, environ, respond)
        headers = [("x-goog-stored-content-encoding", "gzip")]
        respond("200 OK", headers + [("Content-Encoding", "gzip")] * (not decodes))
        return [text if decodes else gzip.compress(text)]

    monkeypatch.setattr(bucket.server, "serve", as_google)
    assert fasttfr.write_table(bucket / "t.csv", out, **bucket.access).records == 5000


def test_a_cache_shows_each_call_what_is_there_now(s3_bucket, tmp_path):
    cached = {"storage_options": {"s3": s3_bucket.server.options}}
    for count in (1, 2):
        s3_bucket.upload({f"{kind}/{count}.jpg": jpeg(count) for kind in "ab"}, "in")
        source, out = f"simplecache::{s3_bucket / 'in'}", tmp_path / str(count)
        assert fasttfr.write_images(source, out, **cached).records == 2 * count
        url = s3_bucket.upload(tree(out), "out")
        assert len(list(fasttfr.Reader(f"simplecache::{url}", **cached))) == 2 * count


def test_a_crawl_into_a_bucket_sends_the_web_none_of_its_options(s3_bucket):
    site, seen = Site(PETS), []
    site.trick = lambda request: seen.append(str(request.headers))
    options = s3_bucket.server.options | {"client_kwargs": {"region_name": "us-east-1"}}
    options |= {"http": {"headers": {"X-Mine": "1"}}}
    try:
        report = fasttfr.write_images(site.urls, s3_bucket / "out", storage_options=options)
    finally:
        site.stop()
    assert report.records == 2
    assert all("X-Mine" in each and "dummy" not in each for each in seen)


def test_staged_shards_are_moved_side_by_side(s3_bucket, photos):
    def wait_for_the_others(request):
        if request.stores.endswith(".tfrecord") and not request.query:
            together.wait(20)

    options, together = {"shards": 3, "overwrite": True, **s3_bucket.access}, threading.Barrier(3)
    fasttfr.write_images(photos, s3_bucket / "out", **options)
    s3_bucket.server.intercept = wait_for_the_others
    fasttfr.write_images(photos, s3_bucket / "out", seed=1, **options)
    assert not together.broken and fasttfr.verify(s3_bucket / "out", **s3_bucket.access).ok
