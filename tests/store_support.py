"""An S3 server and the Google Cloud Storage emulator, on 127.0.0.1."""

import http.client
import io
import itertools
import json
import logging
import re
import threading
from contextlib import closing
from typing import NamedTuple
from urllib.parse import parse_qs, urlsplit


class Request(NamedTuple):
    method: str
    path: str
    query: str
    size: int
    stores: str  # the key of the object that it makes visible, if any


class Target(NamedTuple):
    """Of an upload to Cloud Storage. `condition` is the generation that it may replace."""

    bucket: str
    key: str
    condition: str | None


class Store:
    """`intercept` sees each request first. It refuses one by returning True, or a status.

    `sent` counts the bytes of the objects that have been downloaded.
    """

    def __init__(self):
        from werkzeug.serving import make_server

        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        self.intercept, self._sizes = lambda request: False, []
        self._server = make_server("127.0.0.1", 0, self._answer, threaded=True)
        self.endpoint = f"http://127.0.0.1:{self._server.port}"
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def _answer(self, environ, respond):
        size = int(environ.get("CONTENT_LENGTH") or 0)
        fields = (environ[name] for name in ("REQUEST_METHOD", "PATH_INFO", "QUERY_STRING"))
        body = environ["wsgi.input"].read(size)
        request, environ["wsgi.input"] = Request(*fields, size, ""), io.BytesIO(body)
        request = request._replace(stores=self.key_stored_by(request, environ, body))
        if status := self.intercept(request):
            status = 403 if status is True else status
            respond(f"{status} Refused", [])
            return [self.refusal(status)]
        body = b"".join(self.serve(request, environ, respond))
        self._sizes += [len(body)] * self.is_download(request)
        return [body]

    @property
    def downloads(self):
        return len(self._sizes)

    @property
    def sent(self):
        return sum(self._sizes)

    def stop(self):
        self._server.shutdown()
        self._server.server_close()


class S3Server(Store):
    scheme = "s3"

    def __init__(self):
        from moto.server import create_backend_app
        from s3fs import S3FileSystem

        super().__init__()
        self._moto = create_backend_app("s3")
        self.options = {"key": "dummy", "secret": "dummy", "endpoint_url": self.endpoint}
        self.client = lambda: S3FileSystem(use_listings_cache=False, **self.options)

    def serve(self, request, environ, respond):
        return self._moto(environ, respond)

    def refusal(self, status):
        code = "AccessDenied" if status == 403 else "ServiceUnavailable"
        return f"<Error><Code>{code}</Code><Message>Refused</Message></Error>".encode()

    def key_stored_by(self, request, environ, body):
        is_put = request.method == "PUT" and not request.query
        completes = request.method == "POST" and "uploadId" in request.query
        return request.path.split("/", 2)[-1] if is_put or completes else ""

    def is_download(self, request):
        return request.method == "GET" and not request.query

    def create(self, bucket):
        self.client().call_s3("create_bucket", Bucket=bucket)

    def open_uploads(self, bucket):
        return self.client().call_s3("list_multipart_uploads", Bucket=bucket).get("Uploads", [])


class GcsServer(Store):
    """Passes requests on to the emulator, and adds what that lacks: cancelling an upload, listing
    the open ones, conditions on writes, and the generation of a download."""

    scheme = "gs"

    def __init__(self):
        from gcp_storage_emulator.server import create_server
        from gcsfs.core import GCSFileSystem

        super().__init__()
        logging.getLogger("gcp_storage_emulator").setLevel(logging.CRITICAL)
        self._emulator, self._uploads = create_server("127.0.0.1", 0, in_memory=True), set()
        self._emulator._api.daemon, self._turn = True, threading.Lock()
        self._targets = {}
        self._emulator.start()
        self.options = {"token": "anon", "endpoint_url": self.endpoint, "project": "p"}
        self.client = lambda: GCSFileSystem(use_listings_cache=False, **self.options)

    def serve(self, request, environ, respond):
        upload = parse_qs(request.query).get("upload_id")
        if upload and request.method == "DELETE":
            self._uploads.discard(upload[0])
            respond("499 Client Closed Request", [])  # as Google answers
            return [b""]
        from werkzeug.datastructures import EnvironHeaders

        emulator = http.client.HTTPConnection(*self._emulator._api._httpd.server_address)
        body, headers = environ["wsgi.input"].read(request.size), dict(EnvironHeaders(environ))
        with self._turn, closing(emulator):  # it serves one request at a time
            target = self._target_of(request, body)
            if request.stores and target.condition not in (None, self.generation(*target[:2])):
                respond("412 Precondition Failed", [])
                return [self.refusal(412)]
            # Google takes an upload's bytes by POST, as gcsfs sends them, or by PUT.
            emulator.request("PUT" if upload else request.method, environ["RAW_URI"], body, headers)
            answer = emulator.getresponse()
            for begun in parse_qs(urlsplit(answer.getheader("Location", "")).query).get(
                "upload_id", []
            ):
                self._uploads.add(begun)
                self._targets[begun] = target
            if upload and answer.status == 200:
                self._uploads.discard(upload[0])
            headers = answer.getheaders()
            if self.is_download(request) and answer.status < 300:
                bucket, _, key = request.path.partition("/b/")[2].partition("/o/")
                generation = self.generation(bucket, key.encode("latin-1").decode())
                headers.append(("x-goog-generation", generation))
            respond(f"{answer.status} {answer.reason}", headers)
            return [answer.read()]

    def _target_of(self, request, body):
        query = {name: values[0] for name, values in parse_qs(request.query).items()}
        if "upload_id" in query:
            return self._targets.get(query["upload_id"])
        if "uploadType" in query:
            key = json.loads(re.search(rb'"name": (".*?")[,}]', body)[1])
            return Target(request.path.split("/")[-2], key, query.get("ifGenerationMatch"))

    def key_stored_by(self, request, environ, body):
        is_last = not environ.get("HTTP_CONTENT_RANGE", "*").endswith("*")
        target = self._target_of(request, body)
        return target.key if target and (is_last or "=multipart" in request.query) else ""

    def generation(self, bucket, key):
        return self._emulator._storage.objects.get(bucket, {}).get(key, {}).get("generation", "0")

    def refusal(self, status):
        return b'{"error": {"code": %d, "message": "Refused"}}' % status

    def is_download(self, request):
        return request.path.startswith("/download/")

    def create(self, bucket):
        self._uploads.clear()
        self.client().mkdir(bucket)

    def open_uploads(self, bucket):
        return list(self._uploads)

    def stop(self):
        super().stop()
        self._emulator.stop()


class Bucket:
    """`access` holds the keyword argument with which fasttfr reaches it."""

    _numbers = itertools.count()

    def __init__(self, server):
        self.server, self.access = server, {"storage_options": server.options}
        self.files, self.name = server.client(), f"bucket-{next(self._numbers)}"
        self.url = f"{server.scheme}://{self.name}"
        server.create(self.name)

    def __truediv__(self, key):
        return f"{self.url}/{key}"

    def upload(self, files, folder):
        self.files.pipe({self / f"{folder}/{name}": data for name, data in files.items()})
        return self / folder

    def tree(self, folder):
        prefix = f"{self.name}/{folder}/"
        keys = [key for key in self.files.find(self.name) if key.startswith(prefix)]
        return {key.removeprefix(prefix): self.files.cat_file(key) for key in keys}

    def open_uploads(self):
        return self.server.open_uploads(self.name)
