import pytest
from manual_support import pages_that_need, run_page


@pytest.mark.parametrize("page", pages_that_need("s3"))
def test_the_s3_code_of_a_page_runs(page, s3_bucket, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "dummy")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "dummy")
    s3_bucket.files.call_s3("create_bucket", Bucket="datasets")
    assert run_page(page, "s3") > 0
    assert s3_bucket.files.glob("datasets/photos/train-*")
