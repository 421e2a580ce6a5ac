"""Columns from NumPy, lists, Ragged, Arrow and pandas."""

import datetime
import io

import numpy as np
import pytest
from record_support import by_protobuf

import fasttfr
from fasttfr import FeatureError, FixedLenFeature, Ragged, VarLenFeature

GRID = np.arange(6).reshape(3, 2)


@pytest.fixture
def pa():
    return pytest.importorskip("pyarrow")


@pytest.fixture
def pd():
    return pytest.importorskip("pandas")


def written(*batches, schema=None):
    file = io.BytesIO()
    with fasttfr.Writer(file, schema) as writer:
        for batch in batches:
            writer.write_batch(batch)
    return list(map(by_protobuf, fasttfr.Reader(io.BytesIO(file.getvalue())).records()))


def check(column, kind, rows):
    expected = [{"k": (None, []) if row is None else (kind, row)} for row in rows]
    assert written({"k": column}) == expected


def refused(batch, message, schema=None):
    file = io.BytesIO()
    with fasttfr.Writer(file, schema) as writer, pytest.raises(FeatureError, match=message):
        writer.write_batch(batch)
    assert file.getvalue() == b""


@pytest.mark.parametrize(
    ("column", "kind", "rows"),
    [
        (GRID, "int64", [[0, 1], [2, 3], [4, 5]]),
        (GRID.T, "int64", [[0, 2, 4], [1, 3, 5]]),
        (GRID[::-2, 1].astype(">u2"), "int64", [[5], [1]]),
        (np.broadcast_to(np.float32(2), (2, 1, 2)), "float32", [[2, 2], [2, 2]]),
        (np.array([True, False]), "int64", [[1], [0]]),
        (np.zeros((2, 0), np.float32), "float32", [[], []]),
        (np.zeros((0, 2)), "float32", []),
        (np.array([["a", "é"]]), "string", [[b"a", "é".encode()]]),
        (np.array([b"a\0", None, [b"b", b"c"]], object), "string", [[b"a\0"], None, [b"b", b"c"]]),
        (np.ma.array([1.0, 1e300], mask=[0, 1]), "float32", [[1], None]),
        (np.ma.array([["a", "b"]] * 2, mask=[[1, 1], [0, 0]]), "string", [None, [b"a", b"b"]]),
        ([[], [1, 2], None, 3], "int64", [[], [1, 2], None, [3]]),
        ([1, 2.5], "float32", [[1], [2.5]]),
        ([[], None], None, [None, None]),
        ((np.float32([1, 2]), np.float32([3])), "float32", [[1, 2], [3]]),
        (range(2), "int64", [[0], [1]]),
        (Ragged([3, 7, 9], [0, 2, 2, 3]), "int64", [[3, 7], [], [9]]),
        (Ragged(GRID, np.int32([0, 1, 3])), "int64", [[0, 1], [2, 3, 4, 5]]),
        (Ragged([b"a\0", "b"], [0, 0, 2]), "string", [[], [b"a\0", b"b"]]),
        (Ragged([], [0, 0]), None, [None]),
    ],
)
def test_columns(column, kind, rows):
    check(column, kind, rows)


def test_a_batch_gives_the_bytes_of_its_rows():
    random = np.random.default_rng(0)
    columns = {
        "id": random.integers(-(2**62), 2**62, 3000),
        "vector": random.random((3000, 40), np.float32),
        "name": [f"row {i}" for i in range(3000)],
    }
    whole, single = io.BytesIO(), io.BytesIO()
    with fasttfr.Writer(whole) as writer:
        writer.write_batch(columns)
    with fasttfr.Writer(single) as writer:
        for values in zip(*columns.values(), strict=True):
            writer.write(dict(zip(columns, values, strict=True)))
    assert whole.getvalue() == single.getvalue()


def test_kinds_hold_across_batches():
    rows = written({"f": [0.5], "n": Ragged([], [0, 0])}, {"f": np.arange(1), "n": [1]})
    assert rows[1] == {"f": ("float32", [0]), "n": ("int64", [1])}


@pytest.mark.parametrize(
    ("batch", "message"),
    [
        ({"a": [1, 2], "b": [1]}, "'b': expected 2 rows, as 'a' has, got 1"),
        ({"k": 3}, "'k': expected a list or array with one item a row, got int"),
        ({"k": "abc"}, "got str"),
        ({"k": np.array(3)}, "one item a row"),
        ([{"k": 1}], r"got list; call write\(\) for each row"),
        ({"k": [[1], [2, "x"]]}, r"row 1 of the batch\), feature 'k'\[1\]: expected an integer"),
        ({"k": np.array([[0, 0], [0, 1e39]])}, r"row 1 of the batch\), feature 'k'\[1\]"),
        ({"k": Ragged([0.0, 0.0, 1e39], [0, 1, 1, 3])}, r"row 2 of the batch\), feature 'k'\[1\]"),
        ({"k": np.r_[np.zeros(99_999), 1e39]}, r"row 99999 of the batch\), feature 'k': "),
        ({"k": np.ma.array(GRID, mask=GRID == 3)}, "row 1 .*masked wholly or not at all"),
        ({"k": Ragged(np.fromiter([[1, 2], [3, 4]], object), [0, 1, 2])}, "give Ragged flat"),
        ({"k": [b"", [bytes(2**20)] * 2048]}, "record 1: .*2 GiB"),
    ],
)
def test_a_refused_batch_writes_nothing(batch, message):
    refused(batch, message)


def test_columns_must_fit_the_schema():
    schema = {"k": FixedLenFeature([2], "int64")}
    refused({"k": [[1, 2], [3]]}, r"row 1 .*expected 2 value\(s\)", schema)
    refused({"k": [[1, 2], None]}, "row 1 .*got none", schema)
    refused({"other": [1]}, "'k': expected a value", schema)
    refused({"k": GRID / 2}, "'k'\\[1\\]: expected an integer, got float64 0.5", schema)


@pytest.mark.parametrize(
    ("values", "splits"),
    [
        ([1], [1, 1]),
        ([1], [0, 2]),
        ([1, 2], [0, 2, 1, 2]),
        ([1], [0.0, 1.0]),
        ([], []),
        (1, [0, 1]),
        (np.ma.array([1], mask=[1]), [0, 1]),
    ],
)
def test_ragged_checks_its_parts(values, splits):
    with pytest.raises(ValueError, match=r"^(row_splits|values) "):
        Ragged(values, splits)


def test_ragged_rows():
    ragged = Ragged([3, 7, 9], [0, 2, 2, 3])
    assert (len(ragged), ragged[-1].tolist(), ragged.to_list()) == (3, [9], [[3, 7], [], [9]])
    ragged.row_splits[1] = 99
    refused({"k": ragged}, "share out the column's 3 values")


def test_arrow_scalars(pa):
    check(pa.array([9, 2**62 + 1, None])[1:], "int64", [[2**62 + 1], None])
    check(pa.array([True, None, False, True])[1:], "int64", [None, [0], [1]])
    check(pa.array(np.float16([0.5])), "float32", [[0.5]])
    check(pa.array([float("nan"), None]), "float32", [["nan"], None])
    check(pa.nulls(2), None, [None, None])
    check(pa.chunked_array([[1], [], [None, 2]], pa.uint8()), "int64", [[1], None, [2]])
    check(pa.chunked_array([], pa.string()), "string", [])
    check(pa.array(["b", None, "b"]).dictionary_encode(), "string", [[b"b"], None, [b"b"]])
    parts = [pa.array([text]).dictionary_encode() for text in "xy"]
    check(pa.chunked_array(parts), "string", [[b"x"], [b"y"]])


@pytest.mark.parametrize("name", ["string", "large_string", "binary", "string_view"])
def test_arrow_text(pa, name):
    if not hasattr(pa, name):
        pytest.skip(f"this pyarrow has no {name}")
    column = pa.array(["cut", "é", None, "", "z" * 20], getattr(pa, name)())
    rows = [["é".encode()], None, [b""], [b"z" * 20]]
    check(column[1:], "string", rows)
    check(pa.chunked_array([column[1:3], column[3:]]), "string", rows)


def test_arrow_lists(pa):
    for kind in (pa.list_(pa.int32()), pa.large_list(pa.int64())):
        check(pa.array([[9], [1, 2], None, [], [3]], kind)[1:], "int64", [[1, 2], None, [], [3]])
    fixed = pa.array([[9, 9], [1, 2], None, [3, 4]], pa.list_(pa.float32(), 2))
    check(fixed[1:], "float32", [[1, 2], None, [3, 4]])
    check(pa.array([[[1, 2], [3, 4]], [], [[5, 6]]]), "int64", [[1, 2, 3, 4], [], [5, 6]])
    check(pa.array([["x"], ["a", "b"], []])[1:], "string", [[b"a", b"b"], []])
    check(pa.array([[], []]), None, [None, None])
    check(pa.array([b"zz", b"ab"], pa.binary(2))[1:], "string", [[b"ab"]])
    hidden = pa.ListArray.from_arrays([0, 1, 2], [7, 8], mask=pa.array([True, False]))
    check(hidden, "int64", [None, [8]])
    tensors = pa.FixedShapeTensorArray.from_numpy_ndarray(np.arange(4).reshape(2, 1, 2))
    check(tensors, "int64", [[0, 1], [2, 3]])


def test_arrow_tables_and_batches(pa):
    table = pa.table({"n": [1, 2], "s": ["a", None]})
    expected = [
        {"n": ("int64", [1]), "s": ("string", [b"a"])},
        {"n": ("int64", [2]), "s": (None, [])},
    ]
    assert written(table, table.to_batches()[0], table[:0]) == expected * 2


DAY = [[86_400_000_000], None]


def test_times_are_microseconds(pa):
    check(np.array(["1970-01-02", "NaT"], "M8[D]"), "int64", DAY)
    check(pa.array([86_400, None], pa.timestamp("s", "Asia/Tokyo")), "int64", DAY)
    check(pa.array([[1], None], pa.list_(pa.date32())), "int64", DAY)
    check([datetime.date(1970, 1, 2), None], "int64", DAY)
    check([datetime.time(0, 0, 1)], "int64", [[10**6]])
    refused({"k": np.array([0, 1], "M8[ns]")}, "row 1 of the batch.*whole microseconds")


def test_the_fields_of_structs_are_features(pa):
    cells = [{"a": 1, "boxes": [{"x": 2}, {"x": 3}]}, None]
    first = {"k/a": ("int64", [1]), "k/boxes/x": ("int64", [2, 3])}
    expected = [first, dict.fromkeys(first, (None, []))]
    assert written({"k": pa.array(cells)}) == written({"k": cells}) == expected


def test_arrow_refusals(pa):
    refused({"k": pa.array([[1], [2, None]])}, r"row 1 of the batch, feature 'k'\[1\]: .*null")
    refused({"k": pa.array([1], pa.timestamp("ns"))}, "row 0 of the batch.*whole microseconds")
    refused({"k": [{"a": 1}], "k/a": [2]}, "two columns have this name")
    refused({"k": pa.array([(1, 2, 3)], pa.month_day_nano_interval())}, "interval; cast it")
    refused({"k": pa.array([2**63], pa.uint64())}, "within int64's range")
    refused(pa.table([[1], [2]], names=["k", "k"]), "two columns have this name")
    refused({"k": pa.table({"a": [1]})}, "expected one column, got a Table")
    refused({"k": pa.scalar([1])}, "one item a row, got ListScalar")


def test_pandas_columns(pd):
    check(pd.Series([1, 2], index=[5, 0]), "int64", [[1], [2]])
    check(pd.Series([2**62 + 1, None], dtype="Int64"), "int64", [[2**62 + 1], None])
    check(pd.Series([True, None], dtype="boolean"), "int64", [[1], None])
    check(pd.Series([0.5, np.nan]), "float32", [[0.5], None])
    check(pd.Series(["a", None]), "string", [[b"a"], None])
    check(pd.Series(["a", pd.NA], dtype="string[python]"), "string", [[b"a"], None])
    check(pd.Series(["a", None], dtype="category"), "string", [[b"a"], None])
    check(pd.Series(pd.Categorical.from_codes([0, -1], [2**62 + 1])), "int64", [[2**62 + 1], None])
    check(pd.Series([[1, 2], np.nan, np.arange(1), []]), "int64", [[1, 2], None, [0], []])
    check(pd.Series([np.ones(2), np.zeros(2)]), "float32", [[1, 1], [0, 0]])
    check(pd.Series([0, 3], dtype="Sparse[int]"), "int64", [[0], [3]])
    check(pd.Index([4, 5]), "int64", [[4], [5]])
    check(pd.array([4, None]), "int64", [[4], None])


def test_pandas_backed_by_arrow(pd, pa):
    check(pd.Series([[1], None], dtype=pd.ArrowDtype(pa.list_(pa.int8()))), "int64", [[1], None])
    check(pd.Series(["a", None], dtype="string[pyarrow]"), "string", [[b"a"], None])


def test_data_frames(pd):
    frame = pd.DataFrame({"n": [1, 2], "f": [0.5, 1.5]})[::-1]
    assert written(frame)[0] == {"n": ("int64", [2]), "f": ("float32", [1.5])}
    refused(pd.DataFrame([[1]]), "expected each key to be a str, got int 0")
    for zone in (None, "UTC"):
        check(pd.Series(pd.to_datetime(["1970-01-02", None])).dt.tz_localize(zone), "int64", DAY)
    check(pd.Series(pd.to_timedelta(["1D", None])), "int64", DAY)
    refused({"k": frame}, "expected one column, got a DataFrame")


@pytest.mark.parametrize("dtype", ["int64", "string"])
def test_a_column_of_nulls_fits_any_kind(pd, pa, dtype):
    columns = [pd.Series([np.nan]), pa.array([None], pa.float64()), np.ma.masked_all(1)]
    rows = written(*({"k": column} for column in columns), schema={"k": VarLenFeature(dtype)})
    assert rows == [{"k": (None, [])}] * 3


@pytest.mark.parametrize("schema", [None, {"x": fasttfr.RawFeature([3, 2], "int64")}])
def test_permuted_arrow_tensors_are_not_scrambled(pa, schema):
    column = pa.FixedShapeTensorArray.from_numpy_ndarray(GRID.reshape(1, 2, 3).transpose(0, 2, 1))
    with (
        fasttfr.Writer(io.BytesIO(), schema) as writer,
        pytest.raises(FeatureError, match="row-major"),
    ):
        writer.write_batch({"x": column})
