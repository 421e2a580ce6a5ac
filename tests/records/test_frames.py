"""Tables and columns of Polars, DuckDB, pandas and whatever else offers Arrow."""

import io
from decimal import Decimal

import numpy as np
import pytest
from record_support import plain, run_python

import fasttfr
from fasttfr import FeatureError, RawFeature, VarLenFeature

pa = pytest.importorskip("pyarrow")
pytestmark = pytest.mark.filterwarnings("error")

BIG = 2**62 + 1


@pytest.fixture
def pl():
    return pytest.importorskip("polars")


class OnlyStream:
    def __init__(self, data):
        self.__arrow_c_stream__ = data.__arrow_c_stream__


class OnlyArray:
    def __init__(self, data):
        self.__arrow_c_array__ = data.__arrow_c_array__


def reader_after(method, *arguments, schema=None):
    file = io.BytesIO()
    with fasttfr.Writer(file, schema) as writer:
        getattr(writer, method)(*arguments)
    return fasttfr.Reader(io.BytesIO(file.getvalue()))


def columns_of(batch, schema=None):
    rows = plain(list(reader_after("write_batch", batch, schema=schema)))
    return {key: [row[key] for row in rows] for key in rows[0]}


def test_polars_keeps_its_types_and_text(pl):
    frame = pl.DataFrame(
        {
            "id": [BIG, None],
            "wide": pl.Series([None, BIG], dtype=pl.Int128),
            "flag": [None, True],
            "zip": ["00501", "nul\0"],
            "kind": pl.Series([None, "07"], dtype=pl.Categorical),
            "level": pl.Series(["hi", "lo"], dtype=pl.Enum(["lo", "hi"])),
            "tags": pl.Series([["a", "b"], None], dtype=pl.List(pl.Categorical)),
            "pair": pl.Series([None, [1, BIG]], dtype=pl.Array(pl.Int64, 2)),
            "object": pl.Series([b"x", b"yz"], dtype=pl.Object),
            "blank": [None, None],
        }
    )
    expected = {
        "id": [[BIG], None],
        "wide": [None, [BIG]],
        "flag": [None, [1]],
        "zip": [[b"00501"], [b"nul\0"]],
        "kind": [None, [b"07"]],
        "level": [[b"hi"], [b"lo"]],
        "tags": [[b"a", b"b"], None],
        "pair": [None, [1, BIG]],
        "object": [[b"x"], [b"yz"]],
        "blank": [None, None],
    }
    assert columns_of(frame) == columns_of(frame.to_dict()) == expected
    chunked = pl.concat([frame, frame], rechunk=False)[1:]
    assert columns_of(chunked) == {key: (rows * 2)[1:] for key, rows in expected.items()}


def test_polars_as_values_steps_and_raw_features(pl):
    [row] = reader_after("write", {"n": pl.Series([BIG]), "text": pl.Series(["a\0"])})
    assert plain(row) == {"n": [BIG], "text": [b"a\0"]}
    frame = pl.DataFrame({"n": [BIG, None]})
    for lists in (frame, frame.to_dict()):
        [(_, steps)] = reader_after("write_sequence", None, lists).sequences()
        assert plain(steps) == {"n": [[BIG], None]}
    raw = columns_of(frame[:1], {"n": RawFeature([], "int64")})
    assert raw == {"n": [[np.int64(BIG).tobytes()]]}
    for value in (frame, frame["n"], pl.Series([[1, None]]), pa.array([[1, None]])):
        with pytest.raises(FeatureError, match=r"nulls|None"):
            reader_after("write", {"n": value})


def test_polars_mistakes(pl):
    frame = pl.DataFrame({"n": [1]})
    for batch, problem in [
        (frame.lazy(), r"collect\(\)"),
        (frame["n"], "expected a dict of columns"),
        ({"k": frame}, "expected one column"),
        (frame.cast(pl.Datetime("ns")), "feature 'n'.*whole microseconds"),
    ]:
        with pytest.raises(FeatureError, match=problem):
            columns_of(batch)


def test_duckdb():
    duckdb = pytest.importorskip("duckdb")
    query = f"""
        select id, sum(id) as total, 'b'::enum('a', 'b') as kind, '007' as code, [1, 2] as pair
        from (values ({BIG}), (null)) as rows(id) group by id order by id nulls last
    """
    assert columns_of(duckdb.sql(query)) == {
        "id": [[BIG], None],
        "total": [[BIG], None],
        "kind": [[b"b"]] * 2,
        "code": [[b"007"]] * 2,
        "pair": [[1, 2]] * 2,
    }
    assert list(reader_after("write_batch", duckdb.sql(query).limit(0))) == []
    with pytest.raises(FeatureError, match="two columns have this name"):
        columns_of(duckdb.sql("select 1 as a, 2 as a"))


def test_decimals_with_a_fraction_need_a_schema():
    prices = {"k": pa.array([Decimal("2.00"), None, Decimal("1.25")])}
    assert columns_of(prices, {"k": VarLenFeature("float32")}) == {"k": [[2.0], None, [1.25]]}
    with pytest.raises(FeatureError, match="declare the key as 'float32'"):
        columns_of(prices)
    with pytest.raises(FeatureError, match=r"row 2 of the batch.*1\.25"):
        columns_of(prices, {"k": VarLenFeature("int64")})


def test_any_object_that_offers_arrow():
    batch = pa.record_batch({"n": [BIG, None]})
    stream = pa.RecordBatchReader.from_batches(batch.schema, [batch[:1], batch[1:]])
    columns = [OnlyArray(batch["n"]), OnlyStream(pa.chunked_array([batch["n"]]))]
    for given in (stream, OnlyStream(batch), OnlyArray(batch), *({"n": each} for each in columns)):
        assert columns_of(given) == {"n": [[BIG], None]}
    assert plain(list(reader_after("write", {"n": OnlyArray(pa.array([BIG]))}))) == [{"n": [BIG]}]


def test_a_named_index_is_a_column():
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame({"id": [7, 9], "day": ["a", "b"], "k": [1, 2]})
    for index in ("id", ["id", "day"]):
        assert columns_of(frame.set_index(index)) == columns_of(frame)
    assert columns_of(frame.set_index("id", drop=False)) == columns_of(frame)


@pytest.mark.parametrize("column", [list, pa.array, lambda rows: list(map(tuple, rows))])
def test_uneven_lists_of_lists_need_a_declaration(column):
    rows = [[[1], [2]], [[1, 2], [3]]]
    with pytest.raises(FeatureError, match=r"row 1 of.*'k'.*equally long lists.*VarLenFeature"):
        columns_of({"k": column(rows)})
    with pytest.raises(FeatureError, match="equally long lists"):
        fasttfr.encode_example({"k": rows[1]})
    joined = columns_of({"k": column(rows)}, {"k": VarLenFeature("int64")})
    assert joined == {"k": [[1, 2], [1, 2, 3]]}


def test_pandas_ids_with_blanks():
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame({"k": [None, 6037101110]}, index=["x", "y"])
    for kind in ("float64", "Float64", "double[pyarrow]", "category", object):
        stored = columns_of(frame.astype(kind), {"k": VarLenFeature("int64")})
        assert stored == {"k": [None, [6037101110]]}
    with_nan = pd.arrays.ArrowExtensionArray(pa.array([np.nan, 5.0]))
    assert columns_of({"k": with_nan}, {"k": VarLenFeature("int64")}) == {"k": [None, [5]]}
    with pytest.raises(FeatureError, match=r"'k': 6037101110\.0 would be stored as 6037101056"):
        columns_of(frame)
    with pytest.raises(FeatureError, match="row 0 of the batch"):
        columns_of(frame.astype("Int64"), {"k": RawFeature([], "float64")})


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_frames_work_without_pyarrow(tmp_path, library):
    pytest.importorskip(library)
    code = f"""
        import sys
        sys.modules["pyarrow"] = None
        import fasttfr, {library}
        with fasttfr.Writer("a") as writer:
            writer.write_batch({library}.DataFrame({{"n": [{BIG}, 1], "s": ["01", None]}}))
        print([(row["n"].item(), row["s"]) for row in fasttfr.Reader("a")])
    """
    assert run_python(code, tmp_path).stdout.strip() == str([(BIG, [b"01"]), (1, None)])


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])
def test_a_frames_amounts_are_refused_if_they_would_lose_cents(library):
    table_of = pa.table if library == "pyarrow" else pytest.importorskip(library).DataFrame
    frame = table_of({"p": [2.5, None, 1500000.37]})
    with pytest.raises(FeatureError, match=r"row 2 of the batch.*1500000\.37.*float32"):
        columns_of(frame)
    assert columns_of(frame, {"p": VarLenFeature("float32")})["p"][2] == [1500000.375]
    assert columns_of(table_of({"p": [0.125, 1500000.37]})) == {"p": [[0.125], [1500000.375]]}
