"""Tuned tf.io behind a pool of threads that download. It checks no reply, and repeats none."""

from __future__ import annotations

import http.client
import os
import random
import threading
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

from . import EVERYTHING, Work
from .tf_write import Labelled, _by_pillow, _write_pictures


def _converting(
    find: Callable[[], list[str]],
    get: Callable[[str], bytes],
    threads: int,
    out: Path,
    share: slice,
) -> Work:
    pool = ThreadPoolExecutor(threads)

    def pictures() -> Iterator[Labelled]:
        names = find()
        ids = {name: n for n, name in enumerate(sorted({each.split("/")[-2] for each in names}))}
        random.Random(0).shuffle(names)
        for name, data in zip(names[share], pool.map(get, names[share]), strict=True):
            folder = name.split("/")[-2]
            yield data, name, ids[folder], folder.encode()

    return _write_pictures(pictures, _by_pillow(0, False, False), out)


def from_web(urls: list[str], threads: int, out: Path, share: slice = EVERYTHING) -> Work:
    """Each thread keeps one connection of http.client, which costs less than any other client."""
    own = threading.local()

    def get(url: str) -> bytes:
        parts = urlsplit(url)
        if not hasattr(own, "connection"):
            own.connection = http.client.HTTPConnection(parts.netloc)
        own.connection.request("GET", parts.path)
        return bytes(own.connection.getresponse().read())

    return _converting(urls.copy, get, threads, out, share)


def within_s3(
    endpoint: str, bucket: str, threads: int, out: Path, share: slice = EVERYTHING
) -> Work:
    """With boto3. Each process writes its file in memory, and then uploads it in parallel parts."""
    import boto3
    from botocore.config import Config

    client = boto3.client(
        "s3",
        endpoint_url=endpoint,
        aws_access_key_id="dummy",
        aws_secret_access_key="dummy",
        region_name="us-east-1",
        config=Config(max_pool_connections=threads),
    )

    def find() -> list[str]:
        pages = client.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix="photos/")
        return [each["Key"] for page in pages for each in page["Contents"]]

    def get(key: str) -> bytes:
        return bytes(client.get_object(Bucket=bucket, Key=key)["Body"].read())

    convert = _converting(find, get, threads, out, share)

    def work() -> int:
        count = convert()
        client.upload_file(str(out / f"{os.getpid()}.tfrecord"), bucket, f"out/{uuid.uuid4()}")
        return count

    return work
