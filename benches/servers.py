"""An S3 server and a slow web server on 127.0.0.1, each in a process of its own."""

from __future__ import annotations

import asyncio
import glob
import logging
import multiprocessing
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

BUCKET = "datasets"
DELAY = 0.03  # seconds before each reply of the web server

Server = Callable[[dict[str, bytes], socket.socket], None]


def files_of(pattern: str) -> dict[str, Path]:
    return {path[pattern.index("*") :]: Path(path) for path in sorted(glob.glob(pattern))}


def s3(files: dict[str, bytes], listener: socket.socket) -> None:
    from moto.core.models import DEFAULT_ACCOUNT_ID
    from moto.s3.models import s3_backends
    from moto.server import create_backend_app  # type: ignore[attr-defined]
    from werkzeug.serving import make_server

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    store = s3_backends[DEFAULT_ACCOUNT_ID]["aws"]
    store.create_bucket(BUCKET, "us-east-1")
    for name, data in files.items():
        store.put_object(BUCKET, f"photos/{name}", data)
    make_server(
        "127.0.0.1", 0, create_backend_app("s3"), True, fd=listener.fileno()
    ).serve_forever()


def web(files: dict[str, bytes], listener: socket.socket) -> None:
    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while True:
                method, path, _ = (await reader.readuntil(b"\r\n\r\n")).split(b" ", 2)
                data = files[path[1:].decode()]
                await asyncio.sleep(DELAY)
                head = b'HTTP/1.1 200 OK\r\nETag: "1"\r\nContent-Length: %d\r\n\r\n' % len(data)
                writer.write(head + data if method == b"GET" else head)
        writer.close()

    async def serve() -> None:
        await (await asyncio.start_server(answer, sock=listener, backlog=256)).serve_forever()

    asyncio.run(serve())


def _run(server: Server, pattern: str, listener: socket.socket) -> None:
    server({name: path.read_bytes() for name, path in files_of(pattern).items()}, listener)


@contextmanager
def serving(server: Server, pattern: str) -> Iterator[str]:
    """Gives its URL. Requests wait until it has loaded the files."""
    with socket.create_server(("127.0.0.1", 0), backlog=256) as listener:
        context = multiprocessing.get_context("spawn")
        process = context.Process(target=_run, args=(server, pattern, listener))
        process.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            process.terminate()
            process.join()
