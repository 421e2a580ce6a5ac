"""What the tests of recovery and scale share."""

import itertools
import logging
import os
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import pytest

import fasttfr

SHARDS = 6
IMAGES = 36
PATIENCE = 120  # seconds; only a hang comes near it


class Interrupted(Exception):
    pass


def tree(folder):
    """{relative path: bytes} of every file below the folder, hidden ones too."""
    paths = sorted(path for path in Path(folder).rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


def inodes(folder):
    """{name: identity} of the shards, which changes when one is written again."""
    statuses = {path.name: path.stat() for path in Path(folder).glob("*.tfrecord*")}
    return {name: (status.st_ino, status.st_mtime_ns) for name, status in statuses.items()}


def stored_names(source, **options):
    return [row["image/filename"][0].decode() for row in fasttfr.Reader(source, **options)]


def begin(source, out, **options):
    """Leaves an unfinished job with every other shard written."""
    report = fasttfr.write_images(source, out, **{"shards": SHARDS, "part": (0, 2), **options})
    assert not report.finished
    return report


def assert_unfinished(out, **options):
    with pytest.raises(fasttfr.DatasetError, match="unfinished"):
        list(fasttfr.Reader(out, **options))


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.002)


def command(*arguments):
    return [sys.executable, "-m", "fasttfr", *map(str, arguments)]


def script(code, *arguments):
    return [sys.executable, "-c", code, *map(str, arguments)]


@contextmanager
def started(arguments, env=None, **options):
    process = subprocess.Popen(
        arguments,
        env=os.environ | (env or {}),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        **options,
    )
    with process:
        try:
            yield process
        finally:
            process.kill()


def run(arguments, env=None):
    with started(arguments, env) as process:
        output, errors = process.communicate(timeout=PATIENCE)
    return subprocess.CompletedProcess(arguments, process.returncode, output, errors)


class Request(NamedTuple):
    method: str
    path: str
    query: str
    size: int


class S3Server:
    """Moto on 127.0.0.1. `intercept` sees each request first, and refuses it by returning True."""

    def __init__(self):
        from moto.server import create_backend_app
        from werkzeug.serving import make_server

        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        self.intercept = lambda request: False
        self._moto = create_backend_app("s3")
        self._server = make_server("127.0.0.1", 0, self._answer, threaded=True)
        self.endpoint = f"http://127.0.0.1:{self._server.port}"
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def _answer(self, environ, respond):
        size = int(environ.get("CONTENT_LENGTH") or 0)
        fields = (environ[name] for name in ("REQUEST_METHOD", "PATH_INFO", "QUERY_STRING"))
        if not self.intercept(Request(*fields, size)):
            return self._moto(environ, respond)
        environ["wsgi.input"].read(size)
        respond("403 Forbidden", [("Content-Type", "application/xml")])
        return [b"<Error><Code>AccessDenied</Code><Message>Refused</Message></Error>"]

    def stop(self):
        self._server.shutdown()
        self._server.server_close()


class Bucket:
    """`access` holds the keyword argument with which fasttfr reaches it."""

    _numbers = itertools.count()

    def __init__(self, server):
        import s3fs

        options = {"key": "dummy", "secret": "dummy", "endpoint_url": server.endpoint}
        self.server, self.access = server, {"storage_options": options}
        self.files = s3fs.S3FileSystem(use_listings_cache=False, **options)
        self.name = f"bucket-{next(self._numbers)}"
        self.files.call_s3("create_bucket", Bucket=self.name)

    def __truediv__(self, key):
        return f"s3://{self.name}/{key}"

    def upload(self, files, folder):
        self.files.pipe({self / f"{folder}/{name}": data for name, data in files.items()})
        return self / folder

    def tree(self, folder):
        prefix = f"{self.name}/{folder}/"
        keys = [key for key in self.files.find(self.name) if key.startswith(prefix)]
        return {key.removeprefix(prefix): self.files.cat_file(key) for key in keys}

    def open_uploads(self):
        return self.files.call_s3("list_multipart_uploads", Bucket=self.name).get("Uploads", [])
