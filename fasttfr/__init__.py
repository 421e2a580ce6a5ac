"""Write and read TFRecord files fast and safely, without TensorFlow.

Example::

    report = fasttfr.write_images("photos/*/*.jpg", "shards", workers=16)
    for images, labels in fasttfr.read_images("shards", size=224, batch_size=64):
        print(images.shape)
"""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING

from ._errors import CorruptRecordError, DatasetError, Error, FeatureError, ImageError
from ._native import crc32c, crc32c_backend

__version__ = "0.3.0"

__all__ = [
    "CorruptRecordError",
    "Dataset",
    "DatasetError",
    "Error",
    "FeatureError",
    "FixedLenFeature",
    "FixedLenSequenceFeature",
    "ImageError",
    "ImageLoader",
    "Ragged",
    "RawFeature",
    "Reader",
    "Report",
    "ShardWriter",
    "Stream",
    "VarLenFeature",
    "Writer",
    "audit",
    "contact_sheet",
    "count",
    "crc32c",
    "crc32c_backend",
    "decode_example",
    "encode_example",
    "extract_images",
    "info",
    "read_images",
    "read_table",
    "rewrite",
    "verify",
    "write_images",
    "write_table",
]

if _TYPE_CHECKING:
    from ._audit.audit import audit
    from ._convert.report import Report
    from ._convert.rewrite import rewrite
    from ._convert.write_images import write_images
    from ._convert.write_table import write_table
    from ._loader.batches import read_images
    from ._loader.extract import extract_images
    from ._loader.loader import ImageLoader
    from ._loader.sheet import contact_sheet
    from ._ragged import Ragged
    from ._records.dataset import Dataset
    from ._records.examples import decode_example, encode_example
    from ._records.info import count, info
    from ._records.reader import Reader
    from ._records.shard_writer import ShardWriter
    from ._records.stream import Stream
    from ._records.verify import verify
    from ._records.writer import Writer
    from ._specs import FixedLenFeature, FixedLenSequenceFeature, RawFeature, VarLenFeature
    from ._tables.read_table import read_table
else:
    # Each name loads its module on first use, which keeps the import quick.
    _MODULES = {
        "._audit.audit": ["audit"],
        "._loader.extract": ["extract_images"],
        "._loader.batches": ["read_images"],
        "._loader.loader": ["ImageLoader"],
        "._convert.report": ["Report"],
        "._loader.sheet": ["contact_sheet"],
        "._convert.write_images": ["write_images"],
        "._records.dataset": ["Dataset"],
        "._records.examples": ["decode_example", "encode_example"],
        "._ragged": ["Ragged"],
        "._records.reader": ["Reader"],
        "._records.shard_writer": ["ShardWriter"],
        "._specs": [
            "FixedLenFeature",
            "FixedLenSequenceFeature",
            "RawFeature",
            "VarLenFeature",
        ],
        "._records.stream": ["Stream"],
        "._records.info": ["count", "info"],
        "._records.verify": ["verify"],
        "._records.writer": ["Writer"],
        "._convert.rewrite": ["rewrite"],
        "._convert.write_table": ["write_table"],
        "._tables.read_table": ["read_table"],
    }

    def __getattr__(name: str) -> object:
        if name in ("compat", "keras", "tensorflow", "torch"):
            return _import_module(f".{name}", __name__)
        for module, names in _MODULES.items():
            if name in names:
                globals()[name] = getattr(_import_module(module, __name__), name)
                return globals()[name]
        raise AttributeError(f"module 'fasttfr' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
