"""The first Ctrl-C ends a job whose server hangs."""

import os
import signal

import pytest
from archive_support import zip_of
from pictures import collection
from scale_support import command, script, started, tree, wait_until

pytestmark = pytest.mark.posix

SECONDS = 10  # on a busy machine; a request that hangs is given up only after minutes


def assert_ends(arguments, is_hanging, environment=None):
    with started(arguments, environment) as process:
        wait_until(is_hanging)
        process.send_signal(signal.SIGINT)
        assert process.wait(SECONDS) in (-signal.SIGINT, 128 + signal.SIGINT)


@pytest.mark.parametrize("phase", ["sizes", "pictures", "members", "records"])
def test_a_source_that_hangs(site, tmp_path, phase):
    pictures, hanging = tree(collection(tmp_path / "in", 5)), []
    files = {"members": {"a.zip": zip_of(pictures)}, "records": {"a.tfrecord": bytes(99)}}
    server = site(files.get(phase, pictures))

    def hang(request):
        is_listed = (tmp_path / "out/_fasttfr/train.work/job.json").exists()
        if is_listed or phase in ("sizes", "records"):
            hanging.append(request)
            return "hang"

    server.trick = hang
    source = server.urls[0] if phase in files else server.urls
    call = f"write_images({source!r}, {str(tmp_path / 'out')!r})"
    call = f"count({source!r})" if phase == "records" else call
    assert_ends(script(f"import fasttfr; fasttfr.{call}"), lambda: hanging)


def test_a_bucket_that_hangs_in_an_upload(tmp_path):
    pytest.importorskip("s3fs")
    pytest.importorskip("moto.server")
    from threading import Event

    from store_support import Bucket, S3Server

    server, hanging, released = S3Server(), Event(), Event()

    def hang(request):
        if "partNumber" in request.query or hanging.is_set():
            hanging.set()
            return released.wait()

    environment = {f"FSSPEC_S3_{name.upper()}": value for name, value in server.options.items()}
    environment |= {"AWS_EC2_METADATA_DISABLED": "true", "AWS_CONFIG_FILE": os.devnull}
    out, server.intercept = Bucket(server) / "out", hang
    try:
        arguments = command("images", collection(tmp_path / "in", 5), out, "--shards", 2)
        assert_ends(arguments, hanging.is_set, environment)
    finally:
        released.set()
        server.stop()
