"""Other tools' folders in a bucket."""

import pytest
from folder_support import content, problem_files, read

from fasttfr import DatasetError

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def test_partitions_side_files_and_gaps(bucket):
    files = {"d=1/out-0-of-1": content(0), "d=2/0": content(1), "d=2/1": b"", "_SUCCESS": b""}
    job = bucket.upload(files | {"d=1/about.json": b"{}"}, "job")
    assert read(job, **bucket.access) == read(f"{job}/*", **bucket.access) == [0, 1]
    bucket.upload({"x-00001-of-00002": content(2)}, "job/d=3")
    assert problem_files(f"{job}/d=3/x@2", **bucket.access) == ["x-00000-of-00002"]


def test_a_key_with_two_slashes_is_not_left_out_in_silence(s3_bucket):
    folder = s3_bucket.upload({"a.tfrecord": content(0)}, "data")
    s3_bucket.files.call_s3("put_object", Bucket=s3_bucket.name, Key="data/", Body=b"")
    assert read(folder, **s3_bucket.access) == [0]
    s3_bucket.files.call_s3(
        "put_object", Bucket=s3_bucket.name, Key="data//b.tfrecord", Body=content(1)
    )
    with pytest.raises(DatasetError, match=r"keys that start with '.*data//'"):
        read(folder, **s3_bucket.access)
    assert read(f"{folder}/a.tfrecord", **s3_bucket.access) == [0]
    s3_bucket.files.call_s3("delete_object", Bucket=s3_bucket.name, Key="data//b.tfrecord")
    s3_bucket.upload({"b.tfrecord": content(1)}, "data")
    assert read(folder, **s3_bucket.access) == [0, 1]
