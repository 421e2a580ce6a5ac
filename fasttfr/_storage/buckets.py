"""The Request functions of S3 and Cloud Storage, which go through s3fs and gcsfs."""

from __future__ import annotations

from typing import Any

from .failures import BadReply
from .ranges import Reply, etag


async def s3_request(system: Any, path: str, wanted: str | None) -> Reply:
    """s3fs repeats a request that fails, and leaves the bytes as they are stored."""
    bucket, key, version = system.split_path(path)
    fields = {"Bucket": bucket, "Key": key, "Range": wanted, "VersionId": version}
    fields = {name: value for name, value in fields.items() if value} | system.req_kw
    answer = await system._call_s3("get_object", **fields)

    async def read(size: int) -> bytes:
        try:
            return bytes(await answer["Body"].read(size))
        except Exception as error:
            raise BadReply("a reply is cut short") from error

    headers = answer["ResponseMetadata"]["HTTPHeaders"]
    return Reply(headers, etag(answer.get("ETag")), read, answer["Body"].close)


async def gcs_request(system: Any, path: str, wanted: str | None) -> Reply:
    """gcsfs repeats a request until it has the whole reply, which it decodes."""
    sent = {"Accept-Encoding": "identity"} | ({"Range": wanted} if wanted else {})
    headers, data = await system._call("GET", system.url(path), headers=sent)
    at = 0

    async def read(size: int) -> bytes:
        nonlocal at
        at += size
        return bytes(data[at - size : at])

    codings = headers.get("content-encoding"), headers.get("x-goog-stored-content-encoding")
    return Reply(headers, headers.get("x-goog-generation", ""), read, is_encoded="gzip" in codings)
