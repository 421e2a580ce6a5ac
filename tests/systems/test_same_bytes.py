"""Every system and CPU gives the shards that x86-64 Linux gave for the pictures beside this file.

The pictures are generated. They are stored, since JPEG encoders differ in their bytes.
"""

import hashlib
import shutil
from pathlib import Path

import pytest

import fasttfr

PICTURES = Path(__file__).with_name("pictures")
RAW = {"encoding": "raw"}
CASES = {
    "kept": ({"orientation": "stored", "check": "structure"}, "5bbb8457f7138d64"),
    "checked": ({"orientation": "stored"}, "5bbb8457f7138d64"),
    "cropped": ({"resize": 48, "fit": "crop", **RAW}, "0f208247a5028dd0"),
    "stretched": ({"resize": (37, 91), "fit": "stretch", **RAW}, "1fe1589b8cbe2da6"),
    "enlarged and padded": (
        {"resize": 400, "fit": "pad", "channels": 3, **RAW},
        "809e8115df5dc0c5",
    ),
    "grey": ({"resize": 64, "fit": "shorter", "channels": 1, **RAW}, "8f73d20a2bb7a18c"),
}


def digest(source, out, options):
    report = fasttfr.write_images(source, out, shards=2, **options)
    assert report.records == 7
    return hashlib.sha256(b"".join(Path(each).read_bytes() for each in report.shards)).hexdigest()


@pytest.mark.filterwarnings("ignore:the raw rows differ")
@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("packed", [None, "tar", "gztar", "zip"])
def test_shards(tmp_path, case, packed):
    source = shutil.make_archive(str(tmp_path / "in"), packed, PICTURES) if packed else PICTURES
    options, expected = CASES[case]
    assert digest(source, tmp_path / "out", options)[:16] == expected
