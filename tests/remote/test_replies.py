"""Whatever a server does to its replies, a call gives the right result or raises."""

import io
import itertools
import random
import shutil
import time
from contextlib import ExitStack
from email.utils import formatdate
from functools import partial

import pytest
from archive_support import tar_of, zip_of
from pictures import jpeg
from web_support import MISHAPS, in_turn

import fasttfr
from fasttfr._storage.location import locate

pytestmark = pytest.mark.filterwarnings("ignore:.*have no index")

ROWS = 300
PICTURES = {f"{'ab'[n % 2]}/{n}.jpg": jpeg(n) + random.Random(n).randbytes(3000) for n in range(20)}
TEXTS = [random.Random(n).randbytes(60).hex() + "x" for n in range(ROWS)]


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    """So that a small file takes several requests."""
    monkeypatch.setattr("fasttfr._storage.transfers.BLOCK_SIZE", 10_000)


def records(texts=TEXTS):
    with fasttfr.Writer(file := io.BytesIO()) as writer:
        for text in texts:
            writer.write({"text": text})
    return file.getvalue()


def parquet(columns, group=7):
    pyarrow, file = pytest.importorskip("pyarrow"), io.BytesIO()
    pytest.importorskip("pyarrow.parquet").write_table(pyarrow.table(columns), file, group)
    return file.getvalue()


def texts_in(rows):
    return [row["text"][0].decode() for row in rows]


def read_in_order(urls, out):
    assert texts_in(fasttfr.Reader(urls[0])) == TEXTS


def read_by_number(urls, out):
    dataset = fasttfr.Dataset(urls[0])
    assert texts_in(dataset[n] for n in range(0, len(dataset), 7)) == TEXTS[::7]


def convert_table(urls, out):
    fasttfr.write_table(urls[0], out, shuffle=False)
    assert texts_in(fasttfr.Reader(out)) == TEXTS


def convert_pictures(urls, out):
    fasttfr.write_images(urls if len(urls) > 1 else urls[0], out, on_error="raise")
    rows = fasttfr.Reader(out, "auto")
    assert {row["image/filename"].decode(): row["image/encoded"] for row in rows} == PICTURES


def picture_rows():
    return parquet({"image": [{"bytes": data, "path": name} for name, data in PICTURES.items()]})


SOURCES = {
    "records": (lambda: {"a.tfrecord": records()}, read_in_order),
    "numbered records": (lambda: {"a.tfrecord": records()}, read_by_number),
    "csv": (lambda: {"a.csv": "\n".join(["text", *TEXTS]).encode()}, convert_table),
    "parquet": (lambda: {"a.parquet": parquet({"text": TEXTS})}, convert_table),
    "parquet of pictures": (lambda: {"a.parquet": picture_rows()}, convert_pictures),
    "tar": (lambda: {"a.tar": tar_of(PICTURES)}, convert_pictures),
    "zip": (lambda: {"a.zip": zip_of(PICTURES)}, convert_pictures),
    "pictures": (lambda: PICTURES, convert_pictures),
}


def at_random(seed, tricks, share):
    """The same for the same request, whatever the order of the threads."""
    counts = {}

    def trick(request):
        key = request.command, request.path, request.headers["Range"]
        chance = random.Random(repr((seed, key, next(counts.setdefault(key, itertools.count())))))
        return chance.choice(tricks) if chance.random() < share else None

    return trick


@pytest.mark.parametrize("tag", ["ETag", None])
@pytest.mark.parametrize("kind", SOURCES)
def test_a_server_that_misbehaves_at_random(site, tmp_path, kind, tag):
    make, check = SOURCES[kind]
    server, right = site(make(), tag=tag), 0
    for seed in range(8):
        is_hostile = seed >= 5
        tricks = MISHAPS + ["long chunks", "cut without length"] * is_hostile
        server.trick = at_random(seed, tricks, 0.6 if is_hostile else 0.2)
        try:
            check(server.urls, tmp_path / str(seed))
            right += not is_hostile
        except (OSError, fasttfr.Error) as error:
            assert server.url in str(error)
    assert right >= 4


@pytest.mark.parametrize("trick", MISHAPS)
def test_each_mishap_is_overcome(site, trick):
    server = site({"a.tfrecord": records()})
    dataset = fasttfr.Dataset(server.urls[0])
    server.trick = in_turn(trick, trick)
    assert texts_in([dataset[200], dataset[7]]) == [TEXTS[200], TEXTS[7]]


@pytest.mark.parametrize("kind", ["records", "csv", "tar", "zip", "pictures"])
@pytest.mark.parametrize("trick", ["gzip", "whole"])
def test_a_server_that_always_encodes_or_ignores_ranges(site, tmp_path, kind, trick):
    make, check = SOURCES[kind]
    server = site(make())
    server.trick = lambda request: trick
    check(server.urls, tmp_path / "out")


@pytest.mark.parametrize(
    ("trick", "problem"),
    [
        ("short body", "bytes for a range of"),
        ("long body", "bytes for a range of"),
        ("long chunks", "longer than it says"),
        ("other range", "another range"),
        ("hang up", "disconnected"),
    ],
)
def test_a_fault_that_lasts_names_the_url(site, trick, problem):
    server = site({"a.tfrecord?key=secret": records()})
    dataset = fasttfr.Dataset(server.urls[0])
    server.trick = lambda request: trick
    with pytest.raises(OSError, match=f"{server.url}/a.tfrecord: .*{problem}"):
        dataset[7]


@pytest.mark.parametrize("tag", ["ETag", "Last-Modified"])
@pytest.mark.parametrize("kind", [each for each in SOURCES if each != "pictures"])
def test_a_file_that_changes_while_it_is_read(site, tmp_path, kind, tag):
    make, check = SOURCES[kind]
    server = site(make(), tag=tag)
    [(name, data)] = server.files.items()

    def change_at_the_second_part(request):
        is_part = request.path == f"/{name}" and request.headers["Range"] not in (None, "bytes=0-0")
        if is_part and next(parts) == 1:
            server.files[name] = data[:-1] + bytes([data[-1] ^ 1])

    server.trick, parts = change_at_the_second_part, itertools.count()
    with pytest.raises((OSError, fasttfr.DatasetError), match="changed") as caught:
        check(server.urls, tmp_path / "out")
    assert server.urls[0] in str(caught.value)


@pytest.mark.parametrize("tag", ["Last-Modified", None])
@pytest.mark.parametrize("pack", [lambda files: {"a.tar": tar_of(files)}, dict])
def test_a_source_of_the_same_size_is_not_taken_for_the_same(site, tmp_path, tag, pack):
    server = site(pack(PICTURES), tag=tag)
    source = server.urls if pack is dict else server.urls[0]
    write = partial(fasttfr.write_images, source, tmp_path, overwrite=True)
    write()
    assert write().resumed == 1
    changed = {name: data[:-1] + bytes([data[-1] ^ 1]) for name, data in PICTURES.items()}
    server.files = pack(changed)
    write()
    assert {row["image/encoded"][0] for row in fasttfr.Reader(tmp_path)} == set(changed.values())


@pytest.mark.parametrize("when", [lambda: "1", lambda: formatdate(time.time() + 2, usegmt=True)])
def test_retry_after_is_kept_to(site, when):
    server = site({"a.tfrecord": records()})
    dataset = fasttfr.Dataset(server.urls[0])
    server.trick, start = in_turn((429, {"Retry-After": when()})), time.monotonic()
    assert texts_in([dataset[7]]) == [TEXTS[7]]
    assert time.monotonic() - start > 0.9
    server.trick = in_turn((429, {"Retry-After": "86400"}))
    with pytest.raises(OSError, match=r"status 429.*later"):
        dataset[7]


@pytest.mark.parametrize("ranges", [True, False])
@pytest.mark.parametrize("kind", [each for each in SOURCES if each != "numbered records"])
def test_a_source_is_downloaded_once(site, tmp_path, monkeypatch, kind, ranges):
    monkeypatch.setattr("fasttfr._storage.transfers.BLOCK_SIZE", 8 << 20)
    blobs = [random.Random(n).randbytes(80_000) for n in range(40)]
    pictures = {f"{n % 2}/{n}.jpg": jpeg(n) + blob for n, blob in enumerate(blobs)}
    texts = [blob.hex() + "x" for blob in blobs]
    files = {
        "records": lambda: {"a.tfrecord": records(texts)},
        "csv": lambda: {"a.csv": "\n".join(["text", *texts]).encode()},
        "parquet": lambda: {"a.parquet": parquet({"text": texts})},
        "parquet of pictures": lambda: {"a.parquet": parquet({"image": [*pictures.values()]})},
        "tar": lambda: {"a.tar": tar_of(pictures)},
        "zip": lambda: {"a.zip": zip_of(pictures)},
        "pictures": lambda: pictures,
    }[kind]()
    server = site(files, ranges=ranges)
    source = server.urls if kind == "pictures" else server.urls[0]
    if kind == "records":
        assert len(list(fasttfr.Reader(source))) == 40
    else:
        write = fasttfr.write_table if kind in ("csv", "parquet") else fasttfr.write_images
        assert write(source, tmp_path).records == 40
    size = sum(map(len, files.values()))
    # Without ranges, a few replies are hung up on, and each has filled the buffers by then.
    assert 0.99 * size < server.sent <= 1.1 * size + (0 if ranges else 1_500_000)


@pytest.mark.parametrize("group", [100, 50_000])
def test_parquet_of_several_columns_is_downloaded_once(site, tmp_path, monkeypatch, group):
    monkeypatch.setattr("fasttfr._storage.transfers.BLOCK_SIZE", 2 << 20)
    chance = random.Random(0)
    columns = {name: [chance.randbytes(50) for _ in range(50_000)] for name in "abc"}
    server = site({"a.parquet": parquet(columns, group)})
    assert fasttfr.write_table(server.urls[0], tmp_path).records == 50_000
    assert server.sent <= 1.1 * len(server.files["a.parquet"]) and len(server.requests) < 30


def test_a_record_or_a_member_of_a_zip_costs_one_request(site, tmp_path):
    server = site({"a.tfrecord": records()})
    dataset = fasttfr.Dataset(server.urls[0])
    server.requests.clear()
    assert len(list(dataset)) == len(server.requests) == ROWS
    costs = []
    for count in (10, 20):
        server = site({"a.zip": zip_of(dict(itertools.islice(PICTURES.items(), count)))})
        fasttfr.write_images(server.urls[0], tmp_path / str(count))
        costs.append(len(server.requests))
    assert costs[1] - costs[0] == 10


def test_a_page_of_links_leads_to_the_manifest(site, tmp_path):
    with fasttfr.ShardWriter(tmp_path / "my set") as writer:
        writer.write({"id": 7})
    files = {str(p.relative_to(tmp_path)): p for p in tmp_path.rglob("*") if p.is_file()}
    pages = {"my set/_fasttfr/": b'<a href="../">..</a> <A id=1 href="train.json">train.json</a>'}
    server = site({name: path.read_bytes() for name, path in files.items()} | pages)
    shutil.rmtree(tmp_path / "my set")
    [shard] = [url for url in server.urls if url.endswith(".tfrecord")]
    assert list(fasttfr.Reader(shard, "auto")) == [{"id": 7}]


@pytest.mark.parametrize("status", [202, 204])
def test_a_reply_without_the_file_is_no_empty_file(site, status):
    with pytest.raises(OSError, match=f"a.tfrecord: a reply of status {status}"):
        list(fasttfr.Reader(site({"a.tfrecord": status}).urls[0]))


def test_open_files_do_not_hold_up_further_ones(site, monkeypatch):
    """From a server without ranges, each keeps its connection until it is read to the end."""
    monkeypatch.setattr("fasttfr._storage.web.CONNECTIONS", 2)
    [url] = site({"a": bytes(4 << 20)}, ranges=False).urls
    path = locate(url, {"timeout": pytest.importorskip("aiohttp").ClientTimeout(connect=5)})
    with ExitStack() as stack:
        assert [stack.enter_context(path.open()).read(1) for _ in range(4)] == [b"\0"] * 4
