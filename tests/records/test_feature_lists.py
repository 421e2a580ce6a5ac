"""A SequenceExample's feature lists are given or refused, unless a schema leaves them out."""

import json
import pickle
from pathlib import Path

import pytest
from reading_support import command
from record_support import field, ids, plain, sequence_example, write_rows

import fasttfr
from fasttfr import FeatureError, FixedLenFeature, Reader, VarLenFeature

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

CONTEXT = {"id": FixedLenFeature([], "int64"), "absent": VarLenFeature("string")}
WORDS = [[b"a"], [b"b", b"c"]]
READERS = [Reader, fasttfr.Stream, fasttfr.Dataset]


def batches(*arguments):
    return Reader(*arguments).batches(2)


def talks(writer, first=0):
    with writer:
        for number in range(first, 3):
            writer.write_sequence({"id": number}, {})
        for number in range(3, 5):
            writer.write_sequence({"id": number}, {"words": WORDS})


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    talks(fasttfr.Writer("talks.tfrecord"))
    return "talks.tfrecord"


@pytest.mark.parametrize("schema", [None, "auto"])
@pytest.mark.parametrize("kind", READERS)
def test_a_row_has_its_feature_lists(path, kind, schema):
    talks(fasttfr.ShardWriter("out", CONTEXT))
    for source in (path, "out"):
        rows = list(kind(source, schema))
        assert ids(rows) == [0, 1, 2, 3, 4]
        assert [row.get("words") for row in rows] == [None] * 3 + [WORDS] * 2


def test_decode_example_and_an_unpickled_dataset_give_them(path):
    assert plain(fasttfr.decode_example(list(Reader(path).records())[-1]))["words"] == WORDS
    assert pickle.loads(pickle.dumps(fasttfr.Dataset(path, "auto")))[4] == {"id": 4, "words": WORDS}


@pytest.mark.parametrize("kind", READERS)
def test_lists_without_a_context_or_with_the_key_of_a_feature(path, kind):
    both = sequence_example({"k": ("int64", [1])}, {"k": [("int64", [2]), (None, [])]})
    alone = field(2, both.feature_lists.SerializeToString())
    other_field = fasttfr.encode_example({"k": 3}) + field(2, b"\xff")
    assert plain(list(kind(write_rows(path, [alone, both, alone, other_field])))) == [
        {"k": [[2], None]},
        {"k": [1], "feature_lists/k": [[2], None]},
        {"k": [[2], None]},
        {"k": [3]},
    ]


@pytest.mark.parametrize("spec", [VarLenFeature("string"), FixedLenFeature([], "string", "")])
@pytest.mark.parametrize("kind", [*READERS, batches])
def test_a_schema_that_names_a_feature_list_is_refused(path, kind, spec):
    with pytest.raises(FeatureError, match=r"record 3, feature 'words': .*got a feature list"):
        list(kind(path, CONTEXT | {"words": spec}))


@pytest.mark.parametrize("kind", READERS)
def test_a_schema_gives_only_the_context_that_it_asks_for(path, kind):
    assert list(kind(path, CONTEXT))[4] == {"id": 4, "absent": []}
    *_, (_, lists) = Reader(path, {"words": VarLenFeature("string")}).sequences()
    assert plain(lists) == {"words": WORDS}


@pytest.mark.parametrize("schema", [None, "auto"])
def test_batches_need_a_schema_of_the_context(path, schema):
    with pytest.raises(FeatureError, match="would be left out; iterate over the rows, or pass a"):
        list(batches(path, schema))
    assert [each["id"].tolist() for each in batches(path, CONTEXT)] == [[0, 1], [2, 3], [4]]


def test_a_table_has_a_column_for_each_list(path):
    pytest.importorskip("pyarrow")
    words = [["a"], ["b", "c"]]
    assert fasttfr.read_table(path)["words"].to_pylist() == [None] * 3 + [words] * 2
    assert fasttfr.read_table(path, columns="id").column_names == ["id"]
    talks(fasttfr.ShardWriter("out", {"id": CONTEXT["id"]}), first=3)
    assert command("export", "out", "talks.jsonl").status == 0
    rows = map(json.loads, Path("talks.jsonl").read_text().splitlines())
    assert list(rows) == [{"id": 3, "words": words}, {"id": 4, "words": words}]
    with fasttfr.Writer(path) as writer:
        writer.write_sequence(None, {"x": [[0.5, 1.5], []], "data": [b"\xff"]})
    assert fasttfr.read_table(path).to_pylist() == [{"data": [[b"\xff"]], "x": [[0.5, 1.5], []]}]


def test_lists_that_begin_late_under_a_stored_schema_are_named(path):
    pytest.importorskip("pyarrow")
    talks(fasttfr.ShardWriter("out", {"id": CONTEXT["id"]}))
    with pytest.raises(FeatureError, match="feature lists that you want in columns"):
        fasttfr.read_table("out")
    table = fasttfr.read_table("out", columns=["words", "id"])
    assert table.to_pylist()[4] == {"words": [["a"], ["b", "c"]], "id": 4}


def test_a_rewrite_keeps_them(path):
    fasttfr.rewrite(path, "same", transform=dict)
    assert plain(list(Reader("same").sequences())) == plain(list(Reader(path).sequences()))

    def changed(row):
        return {"n": len(row["words"]), "words": row["words"][::-1], "copy": row["words"]}

    fasttfr.rewrite(path, "new", where=lambda row: "words" in row, transform=changed)
    expected = [{"n": [2]}, {"words": WORDS[::-1], "copy": WORDS}]
    assert plain(list(Reader("new").sequences())) == [expected] * 2
