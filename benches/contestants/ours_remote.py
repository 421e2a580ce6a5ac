"""fasttfr within a bucket, where each round needs an output of its own."""

from __future__ import annotations

import uuid
from typing import Any

import fasttfr

from . import Work


def within_s3(endpoint: str, bucket: str, **options: Any) -> Work:
    access = {"endpoint_url": endpoint, "key": "dummy", "secret": "dummy"}
    source, options = f"s3://{bucket}/photos", {"storage_options": access, **options}

    def work() -> int:
        out = f"s3://{bucket}/out/{uuid.uuid4()}"
        return fasttfr.write_images(source, out, progress=False, **options).records

    return work
