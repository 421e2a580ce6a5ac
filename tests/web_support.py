"""A web server on 127.0.0.1 that misbehaves on demand."""

import gzip
import re
import socket
import threading
import time
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

# With these a client can still get every byte, if it tries again.
MISHAPS = ["cut", "hang up", "delay", "throttle", 500, 503, "whole", "short range", "chunks"]
MISHAPS += ["cut chunks", "gzip", "cut gzip", "short body", "long body", "other range"]
_PIECE = 64 << 10


class Site(ThreadingHTTPServer):
    """`files` are by path, with any query. A number is a status, and other paths get `absent`.

    `trick` sees each request, and may return one of MISHAPS, another trick of `Handler`, or a
    status with or without headers. `sent` counts the bytes of the replies' bodies.
    """

    request_queue_size = 256
    block_on_close = False

    def __init__(self, files, ranges=True, sizes=True, tag="ETag", absent=404):
        super().__init__(("127.0.0.1", 0), Handler)
        self.files, self.ranges, self.sizes, self.absent = files, ranges, sizes, absent
        self.url, self.tag = f"http://127.0.0.1:{self.server_port}", tag
        self.trick, self.requests, self.bodies = lambda request: None, [], []
        self.stopped = threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    @property
    def urls(self):
        return [f"{self.url}/{name}" for name in self.files]

    @property
    def sent(self):
        return sum(self.bodies)

    def stop(self):
        self.stopped.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, address):
        """A client may hang up on a file that it needs no more of."""


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        site = self.server
        site.requests.append((self.command, self.path))
        trick = site.trick(self)
        data = site.files.get(unquote(self.path[1:]), site.absent)
        hangs_up = trick in ("hang", "hang up") or site.stopped.is_set()
        self.close_connection |= hangs_up
        if trick == "hang":
            site.stopped.wait()
        time.sleep(0.02 * (trick == "delay"))
        trick = (429, {"Retry-After": "0"}) if trick == "throttle" else trick
        if hangs_up:
            return
        if isinstance(trick, tuple):
            self.reply(*trick, b"")
        elif isinstance(trick, int) or isinstance(data, int):
            self.reply(trick if isinstance(trick, int) else data, {}, b"")
        else:
            self.send_file(data, trick)

    do_HEAD = do_GET

    def send_file(self, data, trick):
        site, status, headers = self.server, 200, {}
        if site.tag:
            headers[site.tag] = f'"{zlib.crc32(data)}"'
        if trick in ("gzip", "cut gzip"):  # a range then counts the encoded bytes
            data, headers["Content-Encoding"] = gzip.compress(data, 1), "gzip"
        wanted = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers["Range"] or "")
        if wanted and site.ranges and trick != "whole":
            start, end = int(wanted[1]), min(int(wanted[2] or len(data)) + 1, len(data))
            if start >= end:
                return self.reply(416, {}, b"")
            start += trick == "other range" and start + 1 < end
            end -= (end - start) // 2 * (trick == "short range")
            headers["Content-Range"] = f"bytes {start}-{end - 1}/{len(data)}"
            status, data = 206, data[start:end]
            data = {"short body": data[:-1], "long body": data + b"x"}.get(trick, data)
            data += b"x" * (trick == "long chunks")
        return self.reply(status, headers, data, trick)

    def reply(self, status, headers, body, trick=None):
        self.send_response(status)
        if trick in ("chunks", "cut chunks", "long chunks"):
            headers["Transfer-Encoding"] = "chunked"
            body = b"%x\r\n%s\r\n" % (len(body), body) * bool(body) + b"0\r\n\r\n"
        elif trick in ("cut gzip", "cut without length") or not self.server.sizes:
            self.send_header("Connection", "close")
        else:
            headers["Content-Length"] = str(len(body))
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            if str(trick).startswith("cut"):
                body, self.close_connection = body[: len(body) // 2], True
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _PIECE)
            for start in range(0, len(body), _PIECE):
                self.server.bodies.append(len(piece := body[start : start + _PIECE]))
                self.wfile.write(piece)

    def log_message(self, *arguments):
        pass


def closed_port():
    """The URL of a host on which nobody listens."""
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        return f"http://127.0.0.1:{unused.getsockname()[1]}"


def in_turn(*tricks):
    """For the next GET requests."""
    waiting = list(tricks)
    return lambda request: waiting.pop(0) if waiting and request.command == "GET" else None
