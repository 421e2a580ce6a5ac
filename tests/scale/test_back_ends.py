"""URLs whose back end is missing, or has no atomic uploads."""

import pytest
from scale_support import SHARDS, begin, run, script

import fasttfr

WITHOUT_MODULES = """
import sys
sys.modules.update(dict.fromkeys(sys.argv[3:]))
import fasttfr
url, photos = sys.argv[1:3]
for call in (
    lambda: fasttfr.Writer(url),
    lambda: fasttfr.ShardWriter(url),
    lambda: list(fasttfr.Reader(url)),
    lambda: fasttfr.write_images(photos, url),
    lambda: fasttfr.write_images(url, photos),
):
    try:
        call()
    except ImportError as error:
        print(error)
"""


@pytest.mark.parametrize(
    ("url", "hidden"),
    [("s3://a/b", ["s3fs"]), ("s3://a/b", ["s3fs", "fsspec"]), ("gs://a/b", ["gcsfs"])],
)
def test_a_missing_back_end_says_what_to_install(photos, url, hidden):
    result = run(script(WITHOUT_MODULES, url, photos, *hidden))
    assert result.stdout.count(f"pip install {hidden[0]}") == 5, result.stderr


def test_a_store_whose_files_are_moved_into_place(photos, tmp_path, undisturbed):
    files = pytest.importorskip("fsspec").filesystem("memory")
    url = f"memory://{tmp_path.name}"
    begin(photos, url)
    assert fasttfr.write_images(photos, url, shards=SHARDS).resumed == SHARDS // 2
    stored = {name.split("/", 2)[2]: files.cat_file(name) for name in files.find(url)}
    files.rm(url, recursive=True)
    assert stored == undisturbed()
