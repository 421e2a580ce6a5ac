"""The stream for PyTorch never leaves feature lists out in silence."""

import pytest

import fasttfr

pytest.importorskip("torch")


@pytest.fixture
def path(tmp_path):
    with fasttfr.Writer(tmp_path / "talks.tfrecord") as writer:
        writer.write_sequence({"id": 1}, {"words": [["a"], ["b", "c"]]})
    return tmp_path / "talks.tfrecord"


def test_a_row_has_its_feature_lists(path):
    assert [row["words"] for row in fasttfr.torch.Stream(path)] == [[[b"a"], [b"b", b"c"]]]


def test_a_schema_that_names_a_feature_list_is_refused(path):
    with pytest.raises(fasttfr.FeatureError, match="got a feature list"):
        list(fasttfr.torch.Stream(path, {"words": fasttfr.VarLenFeature("string")}))
