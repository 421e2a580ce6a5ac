"""URLs whose back end is missing, chained, or has no atomic uploads."""

import shutil
from threading import Timer
from zipfile import ZipFile

import pytest
from pictures import shard_bytes
from scale_support import IMAGES, SHARDS, begin, run, script, tree
from web_support import closed_port

import fasttfr

WITHOUT_MODULES = """
import sys
sys.modules.update(dict.fromkeys(sys.argv[3:]))
import fasttfr
url, photos = sys.argv[1:3]
for call in (
    lambda: fasttfr.Writer(url),
    lambda: fasttfr.ShardWriter(url),
    lambda: list(fasttfr.Reader(url)),
    lambda: fasttfr.write_images(photos, url),
    lambda: fasttfr.write_images(url, photos),
):
    try:
        call()
    except ImportError as error:
        print(error)
"""


@pytest.mark.parametrize(
    ("url", "hidden"),
    [("s3://a/b", ["s3fs"]), ("s3://a/b", ["s3fs", "fsspec"]), ("gs://a/b", ["gcsfs"])],
)
def test_a_missing_back_end_says_what_to_install(photos, url, hidden):
    result = run(script(WITHOUT_MODULES, url, photos, *hidden))
    assert result.stdout.count(f"pip install {hidden[0]}") == 5, result.stderr


def test_a_store_whose_files_are_moved_into_place(photos, tmp_path, undisturbed):
    files = pytest.importorskip("fsspec").filesystem("memory")
    url = f"memory://{tmp_path.name}"
    begin(photos, url)
    assert fasttfr.write_images(photos, url, shards=SHARDS).resumed == SHARDS // 2
    stored = {name.split("/", 2)[2]: files.cat_file(name) for name in files.find(url)}
    files.rm(url, recursive=True)
    assert stored == undisturbed()


def test_brackets_in_an_outputs_name_are_no_pattern(photos, tmp_path):
    pytest.importorskip("fsspec")
    url = f"memory://{tmp_path.name}/set [v2]"
    for seed in range(2):
        fasttfr.write_images(photos, url, seed=seed, overwrite=True)
    assert fasttfr.verify(url).records == IMAGES


@pytest.mark.parametrize("inner", ["*/*.jpg", "", None])
def test_a_chained_url_as_the_source(photos, out, undisturbed, inner):
    pytest.importorskip("fsspec")
    archive = shutil.make_archive(str(photos), "zip", photos)
    listed = [f"zip://{name}::{archive}" for name in tree(photos)]
    source = listed if inner is None else f"zip://{inner}::{archive}"
    fasttfr.write_images(source, out, shards=SHARDS)
    assert len(shard_bytes(out)) == SHARDS
    assert shard_bytes(out).items() <= undisturbed().items()


def test_a_dataset_behind_a_chained_url(photos, out):
    pytest.importorskip("fsspec")
    fasttfr.write_images(photos, out / "set", shards=2)
    url = f"zip://set::{shutil.make_archive(str(out), 'zip', out)}"
    assert list(fasttfr.Reader(url, "auto")) == list(fasttfr.Reader(out / "set", "auto"))


def test_a_cache_in_front_creates_no_bucket(photos, s3_bucket):
    with pytest.raises(FileNotFoundError, match="mistyped"):
        options = {"s3": s3_bucket.access["storage_options"]}
        fasttfr.write_images(photos, "simplecache::s3://mistyped/x", storage_options=options)
    assert not s3_bucket.files.exists("mistyped")


GCS_CLASS = """
import socket, sys
socket.socket.connect = socket.getaddrinfo = lambda *arguments: sys.exit("it called out")
import fsspec
from fasttfr._storage.location import locate
default = fsspec.get_filesystem_class("gs")
default.__init__ = lambda self, **options: None
print(default.__name__, type(locate("gs://b/x", {"token": "anon"}).back_end.system).__name__)
"""


@pytest.mark.parametrize("asked", [False, True])
def test_gcsfs_uses_grpc_only_if_the_user_asks(monkeypatch, asked):
    pytest.importorskip("gcsfs")
    switch = "GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT"
    monkeypatch.delenv(switch, raising=False)
    result = run(script(GCS_CLASS), {"NO_GCE_CHECK": "true"} | ({switch: "true"} if asked else {}))
    default, chosen = result.stdout.split()
    assert default != "GCSFileSystem"
    assert chosen == (default if asked else "GCSFileSystem")


def test_a_zip_behind_a_url_is_opened_once(photos, out, monkeypatch):
    pytest.importorskip("fsspec")
    archive, opened, read = shutil.make_archive(str(photos), "zip", photos), [], ZipFile.__init__
    monkeypatch.setattr(ZipFile, "__init__", lambda *a, **k: opened.append(read(*a, **k)))
    assert fasttfr.write_images(f"zip://*/*.jpg::{archive}", out, shards=SHARDS).records == IMAGES
    assert len(opened) == 1


def test_sftp_gets_no_option_that_it_does_not_know():
    pytest.importorskip("fsspec")
    pytest.importorskip("paramiko")
    url = closed_port().replace("http://", "sftp://me:s3cr3t@") + "/a"
    with pytest.raises(OSError, match=r"^sftp://me@.*Unable to connect"):
        fasttfr.count(url, storage_options={"look_for_keys": False, "allow_agent": False})


def test_a_copy_that_ends_later_keeps_its_source_until_then(tmp_path, monkeypatch):
    """As on Azure, where the target is empty until then."""
    files = pytest.importorskip("fsspec").filesystem("memory")
    copy, copies = type(files).cp_file, []

    def begin_copy(self, source, target):
        self.pipe_file(target, b"")
        copies.append(Timer(0.05, copy, [self, source, target]))
        copies[-1].start()

    monkeypatch.setattr(type(files), "cp_file", begin_copy)
    with fasttfr.Writer(url := f"memory://{tmp_path.name}/a.tfrecord") as writer:
        writer.write({"id": 1})
    assert copies and fasttfr.count(url) == 1
