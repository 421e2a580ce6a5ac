"""Files on web servers of 127.0.0.1: signed, refused, and without ranges or sizes."""

import traceback
import warnings
from pathlib import Path

import pytest
from archive_support import tar_of, zip_of
from pictures import collection, shard_bytes
from scale_support import IMAGES, command, run, tree
from web_support import closed_port

import fasttfr
from fasttfr._errors import StorageError
from fasttfr._storage.location import locate

SECRET = "s3cr3t"
PLAIN_SERVERS = [{"ranges": False}, {"ranges": False, "sizes": False, "tag": None}]


@pytest.fixture
def serve(site):
    return lambda files, **options: site(files, **options).urls


@pytest.fixture
def photos(tmp_path):
    return collection(tmp_path / "photos", IMAGES // 3)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "dataset"


def signed(files):
    """As a bucket does it: each signature is good for one file, and may hold a slash."""
    return {f"{name}?sig={SECRET}/{n}": data for n, (name, data) in enumerate(files.items())}


def records(tmp_path, count=50):
    with fasttfr.Writer(tmp_path / "a.tfrecord") as writer:
        for number in range(count):
            writer.write({"id": number})
    return {"a.tfrecord": (tmp_path / "a.tfrecord").read_bytes()}


@pytest.mark.parametrize("server", [{}, *PLAIN_SERVERS])
def test_signed_images_give_the_shards_of_their_files(photos, out, tmp_path, serve, server):
    urls = serve(signed(tree(photos)), absent=403, **server)
    fasttfr.write_images(urls, out, shards=2)
    fasttfr.write_images(photos, tmp_path / "local", shards=2)
    assert shard_bytes(out) == shard_bytes(tmp_path / "local")
    assert fasttfr.write_images(urls, out, shards=2).resumed == 2


def test_no_secret_is_stored_or_said(photos, out, tmp_path, serve):
    urls = serve(signed(tree(photos) | {"cat/gone.jpg": 404, "cat/cut.jpg": b"\xff\xd8"}))
    urls = [url.replace("//", f"//user:{SECRET}@") for url in urls]
    rows = "".join(f"{url},x\n" for url in [*urls, urls[0].replace(".jpg", "-other.jpg")])
    (tmp_path / "t.csv").write_text("url,kind\n" + rows)
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        options = {"table": tmp_path / "t.csv", "labels": "kind"}
        unfinished = fasttfr.write_images(urls, out / "part", shards=2, part=(0, 2), **options)
        report = fasttfr.write_images(urls, out / "whole", **options)
    assert (report.records, len(report.skipped)) == (IMAGES, 2)
    texts = [str(each.message) for each in said] + [f"{report} {report.skipped} {unfinished}"]
    assert "-other.jpg" in str(texts)
    assert SECRET not in f"{texts} {tree(out)}"


def test_images_that_only_their_queries_tell_apart(photos, out, serve):
    pictures = list(tree(photos).values())[:3]
    urls = serve({f"image?id={n}": data for n, data in enumerate(pictures)})
    fasttfr.write_images(urls, out, labels={url: n for n, url in enumerate(urls)}, shuffle=False)
    found = [
        (row["image/filename"], row["image/class/label"], row["image/encoded"])
        for row in fasttfr.Reader(out, "auto")
    ]
    assert found == list(zip([b"image", b"image#2", b"image#3"], range(3), pictures, strict=True))


def test_a_list_on_two_hosts(photos, out, serve):
    files = list(tree(photos).items())
    urls = serve(dict(files[::2])) + serve(dict(files[1::2]))
    report = fasttfr.write_images(urls, out, labels=lambda url: url.split("/")[-2])
    stored = {row["image/filename"]: row["image/encoded"] for row in fasttfr.Reader(out, "auto")}
    assert report.classes == ["cat", "dog", "horse"]
    assert stored == {
        url.removeprefix("http://").encode(): dict(files)[url.split("/", 3)[3]] for url in urls
    }


@pytest.mark.parametrize(("status", "kind"), [(403, PermissionError), (503, StorageError)])
def test_a_failure_gives_its_status(out, serve, status, kind):
    urls = serve(signed({"a.tfrecord": status, "a.tar": status}))
    for call in (
        lambda: fasttfr.write_images(urls[-1], out),
        lambda: list(fasttfr.Reader(urls[-2])),
    ):
        with pytest.raises(OSError, match=f"(tar|tfrecord): status {status}") as caught:
            call()
        assert type(caught.value) is kind
        assert SECRET not in "".join(traceback.format_exception(caught.value))


def test_the_command_shows_no_secret(serve):
    result = run(command("count", *serve(signed({"a.tfrecord": 403}))))
    assert "403" in result.stderr
    assert SECRET not in result.stderr


def test_a_server_that_is_down_is_no_missing_file(serve, out):
    with pytest.raises(OSError, match="check the connection") as caught:
        fasttfr.write_images(f"{closed_port()}/a.tar", out)
    assert not isinstance(caught.value, FileNotFoundError)


@pytest.mark.parametrize("server", [{}, *PLAIN_SERVERS])
def test_records_are_read_in_order_from_any_server(tmp_path, serve, server):
    [url] = serve(signed(records(tmp_path)), absent=403, **server)
    assert [row["id"] for row in fasttfr.Reader(url)] == list(range(50))
    assert [row["id"] for row in fasttfr.Stream(url, rank=1, world_size=2)] == list(range(25, 50))
    assert fasttfr.count(url) == fasttfr.verify(url).records == 50
    if server:
        with pytest.raises(fasttfr.DatasetError, match="only whole files"):
            fasttfr.Dataset(url)
    else:
        assert fasttfr.Dataset(url)[31]["id"] == 31


@pytest.mark.parametrize("server", [{}, *PLAIN_SERVERS])
@pytest.mark.parametrize(("name", "pack"), [("a.tar", tar_of), ("a.zip", zip_of)])
def test_a_signed_archive(photos, tmp_path, serve, server, name, pack):
    files = {f"in/{name}": data for name, data in tree(photos).items()}
    [url] = serve(signed({name: pack(files)}), absent=403, **server)
    [expected] = fasttfr.write_images(photos, tmp_path / "local").shards
    listed = [url.replace("?", f"/{name}?") for name in files]
    for number, source in enumerate([url.replace("?", "/in/*/*.jpg?"), listed]):
        [shard] = fasttfr.write_images(source, tmp_path / str(number)).shards
        assert Path(shard).read_bytes() == Path(expected).read_bytes()
    assert fasttfr.write_images(url, tmp_path / "whole").records == IMAGES


def test_record_files_that_only_their_queries_tell_apart(tmp_path, serve):
    files = {f"a.tfrecord?id={n}": records(tmp_path, n)["a.tfrecord"] for n in (2, 3)}
    assert [row["id"] for row in fasttfr.Reader(serve(files), "auto")] == [0, 1, 0, 1, 2]


def test_archives_that_only_their_queries_tell_apart(photos, out, serve):
    picture = tree(photos)["cat/0.jpg"]
    box = b"filename,class,xmin,ymin,xmax,ymax\n0.jpg,cat,1,1,5,5\n"
    images, boxes = serve(
        {"a.zip?1": zip_of({"0.jpg": picture}), "a.zip?2": zip_of({"b.csv": box})}
    )
    report = fasttfr.write_images(images, out, annotations=boxes.replace("?", "/b.csv?"))
    assert (report.records, report.classes) == (1, ["cat"])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("arrow", [False, True])
def test_the_path_beside_a_pictures_bytes_keeps_no_secret(photos, out, arrow):
    rows = [
        {"image": {"bytes": data, "path": f"https://host/{name}?sig={SECRET}"}}
        for name, data in (tree(photos) | {"cut.jpg": b"\xff\xd8"}).items()
    ]
    source = pytest.importorskip("pyarrow").Table.from_pylist(rows) if arrow else rows
    assert fasttfr.write_images(source, out).records == IMAGES
    assert "host/cut.jpg" in str(tree(out)) and SECRET not in str(tree(out))


def test_a_chained_query_with_a_space_is_not_shown():
    url = f"zip://a.jpg::http://127.0.0.1:1/p.zip?a=x y&sig={SECRET}"
    assert str(locate(url)) == "zip://a.jpg::http://127.0.0.1:1/p.zip"


def test_a_web_server_is_not_written_to(serve):
    with pytest.raises(OSError, match="only read; write to a folder"):
        fasttfr.Writer(serve({"a.tfrecord": 404})[0])
