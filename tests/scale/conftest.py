import itertools
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from pictures import collection
from scale_support import IMAGES, SHARDS, tree
from store_support import Bucket, GcsServer, S3Server

import fasttfr


@pytest.fixture(scope="session")
def originals(tmp_path_factory):
    return collection(tmp_path_factory.mktemp("originals"), IMAGES // 3)


@pytest.fixture
def photos(originals, tmp_path):
    """A copy to spoil. It keeps the files' times, and so their fingerprints."""
    return Path(shutil.copytree(originals, tmp_path / "photos"))


@pytest.fixture
def out(tmp_path):
    return tmp_path / "dataset"


@pytest.fixture
def undisturbed(photos, tmp_path):
    """Gives every file that one thread writes for the photos as they are now."""
    numbers = itertools.count()

    def write(**options):
        folder = tmp_path / f"undisturbed-{next(numbers)}"
        fasttfr.write_images(photos, folder, **{"shards": SHARDS, "workers": 1, **options})
        return tree(folder)

    return write


@pytest.fixture(scope="session")
def fault(tmp_path_factory):
    """Gives the environment in which a child process meets a fault of faults.c."""
    if sys.platform != "linux" or not shutil.which("cc"):
        pytest.skip("needs Linux and a C compiler")
    library = tmp_path_factory.mktemp("faults") / "faults.so"
    source = Path(__file__).with_name("faults.c")
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source, "-ldl"], check=True)

    def environment(kind, path, after=0):
        return {
            "LD_PRELOAD": str(library),
            "FAULT": kind,
            "FAULT_PATH": str(path),
            "FAULT_AFTER": str(after),
        }

    return environment


@pytest.fixture(scope="session")
def s3_server():
    pytest.importorskip("s3fs")
    pytest.importorskip("moto.server")
    server = S3Server()
    yield server
    server.stop()


@pytest.fixture(scope="session")
def gs_server():
    pytest.importorskip("gcsfs")
    pytest.importorskip("gcp_storage_emulator")
    server = GcsServer()
    yield server
    server.stop()


def new_bucket(server, monkeypatch):
    """Even a call that lost its storage_options reaches only this server."""
    for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_", "GOOGLE_"))]:
        monkeypatch.delenv(name)
    environment = {
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ENDPOINT_URL": server.endpoint,
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "STORAGE_EMULATOR_HOST": server.endpoint,
        "no_proxy": "127.0.0.1",
    }
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    yield Bucket(server)
    server.intercept = lambda request: False


@pytest.fixture(params=["s3", "gs"])
def bucket(request, monkeypatch):
    yield from new_bucket(request.getfixturevalue(f"{request.param}_server"), monkeypatch)


@pytest.fixture
def s3_bucket(s3_server, monkeypatch):
    yield from new_bucket(s3_server, monkeypatch)
