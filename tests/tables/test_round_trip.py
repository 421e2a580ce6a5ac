"""Arrow tables come back from write_table and read_table as they went in."""

import datetime
import tempfile
import uuid
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fasttfr
from fasttfr import FeatureError, Reader, read_table, write_table

pa = pytest.importorskip("pyarrow")
pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def integers(name):
    return st.integers(int(np.iinfo(name).min), min(int(np.iinfo(name).max), 2**63 - 1))


def ticks(step, most=10**11):
    return st.integers(-most, most).map(lambda count: count * step)


SCALARS = [
    *((pa.type_for_alias(n), integers(n)) for n in ("int8", "uint16", "int32", "int64", "uint64")),
    (pa.bool_(), st.booleans()),
    (pa.float32(), st.floats(width=32, allow_nan=False)),
    *((kind, st.text(max_size=4)) for kind in (pa.string(), pa.large_string(), pa.string_view())),
    *((kind, st.binary(max_size=4)) for kind in (pa.binary(), pa.large_binary())),
    (pa.binary(2), st.binary(min_size=2, max_size=2)),
    (pa.timestamp("s"), ticks(1, 10**10)),
    (pa.timestamp("us", "Asia/Tokyo"), ticks(1)),
    (pa.timestamp("ns", "UTC"), ticks(1000)),
    (pa.date32(), ticks(1, 10**5)),
    (pa.date64(), ticks(86_400_000, 10**5)),
    (pa.time32("ms"), st.integers(0, 86_399_999)),
    (pa.time64("us"), st.integers(0, 10**10)),
    (pa.duration("ms"), ticks(1)),
    (pa.decimal128(12, 0), ticks(1).map(Decimal)),
]
FIELDS = st.lists(st.sampled_from("abc"), min_size=1, max_size=2, unique=True)


def fixed(item, size):
    return pa.list_(item[0], size), st.lists(item[1], min_size=size, max_size=size)


def struct(fields, wrap=lambda values: values):
    kind = pa.struct({name: kind for name, (kind, _) in fields.items()})
    return kind, st.fixed_dictionaries({n: wrap(values) for n, (_, values) in fields.items()})


def nullable(values):
    return st.none() | values


def structs_of(types, *more):
    named = FIELDS.flatmap(lambda names: st.fixed_dictionaries(dict.fromkeys(names, types)))
    return named.map(lambda fields: struct(fields, *more))


scalars = st.sampled_from(SCALARS)
items = st.recursive(
    scalars,
    lambda inner: st.builds(fixed, inner, st.integers(1, 2)) | structs_of(inner),
    max_leaves=3,
)
lists = st.builds(
    lambda layout, item: (layout(item[0]), st.lists(item[1], max_size=3)),
    st.sampled_from([pa.list_, pa.large_list]),
    items,
) | st.builds(fixed, items, st.integers(1, 3))
types = st.recursive(scalars | lists, lambda inner: structs_of(inner, nullable), max_leaves=3)


@st.composite
def tables(draw):
    rows, columns = draw(st.integers(1, 6)), {}
    for name in draw(st.lists(st.sampled_from(["x", "é y", "z.0"]), min_size=1, unique=True)):
        kind, values = draw(types)
        cells = st.lists(
            draw(st.sampled_from([values, nullable(values)])), min_size=rows, max_size=rows
        )
        columns[name] = pa.array(draw(cells), kind)
    table, cut = pa.table(columns), draw(st.integers(0, rows))
    return pa.concat_tables([table[:cut], table[cut:]])


def back(table, **options):
    with tempfile.TemporaryDirectory() as folder:
        write_table(table, folder, **options)
        found = read_table(folder)
    found.validate(full=True)
    return found


@settings(max_examples=250)
@given(tables(), st.integers(1, 3))
def test_tables_come_back_unchanged(table, shards):
    assert back(table, shards=shards).equals(table)


@settings(max_examples=40)
@given(table=tables())
def test_tensorflow_parses_the_records_by_the_stored_schema(tf, table):
    with tempfile.TemporaryDirectory() as folder:
        write_table(table, folder)
        theirs = list(fasttfr.tensorflow.dataset(folder).as_numpy_iterator())
        ours = list(Reader(folder, "auto"))
    assert len(theirs) == len(table)
    for their_row, row in zip(theirs, ours, strict=True):
        for key, value in row.items():
            assert np.array(their_row[key], object).tolist() == np.array(value, object).tolist()


RARE = {
    "nulls": lambda: pa.nulls(2),
    "empty lists": lambda: pa.array([[], None]),
    "halves": lambda: pa.array(np.float16([0.1, 2])),
    "maps": lambda: pa.array([[("a", 1)], None, []], pa.map_(pa.string(), pa.int32())),
    "list views": lambda: pa.array([[1], None, []], pa.list_view(pa.int8())),
    "tensors": lambda: pa.FixedShapeTensorArray.from_numpy_ndarray(np.arange(8).reshape(2, 2, 2)),
    "uuids": lambda: pa.array([uuid.UUID(int=7).bytes, None], pa.uuid()),
    "empty structs": lambda: pa.array([{}, None], pa.struct([])),
    "ordered categories": lambda: pa.DictionaryArray.from_arrays(
        pa.array([2, None, 0], pa.int8()), ["low", "unused", "high"], ordered=True
    ),
}


@pytest.mark.parametrize("name", RARE)
def test_rarer_types_come_back_too(name):
    table = pa.table({"k": RARE[name]()})
    assert back(table, shards=2).equals(table)


def test_a_table_without_rows_keeps_its_columns():
    table = pa.schema([("k", pa.timestamp("s")), pa.field("n", pa.int8(), False)]).empty_table()
    with pytest.warns(UserWarning, match="gets no record"):
        assert back(table).equals(table)


def test_the_stored_form_of_times_and_structs():
    noon = datetime.datetime(1970, 1, 2, 12, tzinfo=datetime.timezone(datetime.timedelta(hours=12)))
    write_table({"at": [noon], "day": [datetime.date(1970, 1, 2)], "a": [{"b": {"c": 5}}]}, "out")
    assert list(Reader("out", "auto")) == [{"at": 86_400e6, "day": 86_400e6, "a/b/c": 5}]


def test_float64_narrows_unless_it_is_declared_raw():
    table = pa.table({"x": [0.1, 2 / 3]})
    assert back(table)["x"].to_pylist() == np.float32([0.1, 2 / 3]).tolist()
    assert back(table, schema={"x": fasttfr.RawFeature([], "float64")}).equals(table)
    lists = pa.table({"x": [[{"y": 0.5}]], "z": pa.array([[0.5]], pa.list_(pa.float64(), 1))})
    assert "double" not in str(back(lists).schema) and back(table)["x"].type == pa.float32()
    assert back(lists).to_pylist() == lists.to_pylist()


@pytest.mark.parametrize("number", [17031839100.0, 1767225630.5, 1234567.89])
def test_ids_times_and_amounts_are_not_rounded_unasked(number):
    table = pa.table({"x": [0.25] * 70_000 + [number]})
    with pytest.raises(FeatureError, match=rf"row 70000, column 'x': {number} would.*RawFeature"):
        back(table)
    assert back(table, schema={"x": fasttfr.RawFeature([], "float64")}).equals(table)
    rounded = back(table, schema={"x": fasttfr.FixedLenFeature([], "float32")})
    assert rounded["x"][-1].as_py() == np.float32(number)


def test_one_measurement_shows_that_a_column_holds_no_amounts():
    assert len(back({"x": [1234567.89] * 70_000 + [0.125]})) == 70_001


def test_whole_floats_beside_blanks_from_pandas_are_integers():
    frame = pytest.importorskip("pandas").DataFrame({"id": [17031839100, None], "x": [1.0, 2.0]})
    frame.to_parquet("a.parquet", row_group_size=1)
    for source in (frame, pa.table(frame), "a.parquet"):
        assert repr(back(source).to_pydict()) == "{'id': [17031839100, None], 'x': [1.0, 2.0]}"


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: [[[1], [2, 3]]], r"lists of lists.*fixed size.*schema=\{'k': VarLenFeature"),
        (lambda: [Decimal("1.25")], r"decimal128.*cast it to text"),
        (lambda: pa.array([1000, 1], pa.timestamp("ns")), "row 1, column 'k'.*nanoseconds"),
        (lambda: pa.array([[0], [0, 10**15]], pa.list_(pa.timestamp("s"))), "row 1.*290,000"),
        (lambda: pa.array([0] * 70_000 + [2**63], pa.uint64()), "row 70000, column 'k'.*int64"),
        (lambda: [[1], [2, None]], r"row 1, column 'k'\[1\]: .*null"),
        (lambda: [1e300], "row 0, column 'k'.*RawFeature"),
    ],
)
def test_what_cannot_come_back_is_refused(make, message):
    with pytest.raises(FeatureError, match=message):
        back(pa.table({"k": make()}))


def test_the_declarations_that_refusals_advise_work():
    table = pa.table({"lists": [[[1], [2, 3]]], "price": [Decimal("1.25")], "n": ["007"]})
    schema = {
        "lists": fasttfr.VarLenFeature("int64"),
        "price": fasttfr.FixedLenFeature([], "string"),
        "n": fasttfr.FixedLenFeature([], "int64"),
    }
    assert back(table, schema=schema).to_pylist() == [{"lists": [1, 2, 3], "price": "1.25", "n": 7}]


def test_a_pandas_frame_comes_back_with_its_index_and_types():
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame(
        {
            "id": pd.array([2**60 + 1, None], "Int64"),
            "size": pd.Categorical(["L", "S"], ["S", "M", "L"], ordered=True),
            "at": pd.to_datetime(["2024-03-01 10:00", None]).tz_localize("Europe/Paris"),
        },
        index=pd.Index(["a", "b"], name="key"),
    )
    pd.testing.assert_frame_equal(back(frame, shards=2).to_pandas(), frame)
    assert back(frame.reset_index()[1:]).column_names == ["key", "id", "size", "at"]


def test_polars_and_duckdb_are_sources():
    pl, duckdb = pytest.importorskip("polars"), pytest.importorskip("duckdb")
    kinds = pl.Series(["b", None], dtype=pl.Enum(["a", "b"]))
    frame = pl.DataFrame({"s": ["x", None], "kind": kinds, "p": [{"q": [1]}, None]})
    assert pl.DataFrame(back(frame)).equals(frame)
    query = duckdb.sql("select range as n, date '2020-01-01' as day from range(200000)")
    assert back(query, shards=3).equals(pa.table(query))
    with pytest.raises(TypeError, match=r"call its collect\(\) first"):
        back(frame.lazy())


def ranked(out, *categories):
    column = pa.DictionaryArray.from_arrays([0], list(categories), ordered=True)
    write_table({"k": column}, out, overwrite=True)
    return out


def test_ordered_categories_take_the_one_order_that_fits_all():
    sources = [ranked("a", "lo", "hi"), ranked("b", "mid", "hi"), ranked("c", "lo", "mid")]
    fasttfr.rewrite(sources, "all")
    for source in (sources, "all"):
        column = read_table(source)["k"]
        assert column.to_pylist() == ["lo", "mid", "lo"] and column.type.ordered
        assert column.chunk(0).dictionary.to_pylist() == ["lo", "mid", "hi"]


@pytest.mark.parametrize("other", [("hi", "lo"), ("mid", "hi")], ids=["opposed", "open"])
def test_ordered_categories_without_one_order_are_refused(other):
    sources = [ranked("a", "lo", "hi"), ranked("b", *other)]
    with pytest.raises(fasttfr.DatasetError, match="no one order; write each with all"):
        fasttfr.rewrite(sources, "all")
    fasttfr.rewrite([ranked(each, "lo", "mid", "hi") for each in sources], "all")
    assert read_table("all")["k"].chunk(0).dictionary.to_pylist() == ["lo", "mid", "hi"]


def test_types_whose_stored_values_agree_are_merged():
    noon = datetime.datetime(2020, 1, 1, 12)
    times = [noon, noon.replace(microsecond=5)]
    for out, time, unit, kind in zip("ab", times, ("s", "us"), ("int8", "int32"), strict=True):
        write_table({"at": pa.array([time], pa.timestamp(unit)), "n": pa.array([1], kind)}, out)
    assert read_table(["a", "b"]).to_pydict() == {"at": times, "n": [1, 1]}


def test_types_survive_a_rewrite_and_a_merge():
    table = pa.table({"day": [datetime.date(2020, 1, 1)], "n": pa.array([1], pa.int8())})
    write_table(table, "a")
    write_table(table.append_column("more", pa.array([True])), "b")
    with pytest.warns(UserWarning, match="'more'.*absent"):
        fasttfr.rewrite(["a", "b"], "all")
    expected = pa.concat_tables([table, table]).append_column("more", pa.array([None, True]))
    assert read_table("all").equals(expected) and read_table(["a", "b"]).equals(expected)
    fasttfr.rewrite("a", "wider", transform=lambda row: row | {"n": 1000})
    assert read_table("wider").to_pylist() == [{"day": datetime.date(2020, 1, 1), "n": 1000}]
    write_table({"day": [5], "n": table["n"]}, "c")
    for merge in (read_table, lambda sources: fasttfr.rewrite(sources, "mixed")):
        with pytest.raises(fasttfr.DatasetError, match=r"'day' is date32.* but int64 .* one type"):
            merge(["a", "c"])
    write_table({"day": pa.array([5], pa.date32()), "n": table["n"]}, "c", overwrite=True)
    assert read_table(["a", "c"])["day"][1].as_py() == datetime.date(1970, 1, 6)


DAY, NOON = datetime.date(2020, 1, 1), datetime.datetime(2020, 1, 1, 12)


@pytest.mark.parametrize(
    ("column", "problem"),
    [
        ([DAY, NOON], "a datetime among dates"),
        ([{"a": [DAY]}, {"a": [NOON]}], "a datetime among dates"),
        ([NOON, 3], "a number among times"),
        ([None, datetime.time(1, tzinfo=datetime.timezone.utc)], "with a zone"),
    ],
)
def test_python_times_that_arrow_would_change_are_refused(column, problem):
    with pytest.raises(FeatureError, match=f"row 1, column 'c'.*{problem}"):
        write_table({"c": column}, "out")
    with fasttfr.Writer("a.tfrecord") as writer, pytest.raises(FeatureError, match=problem):
        writer.write_batch({"c": column})
    pandas = pytest.importorskip("pandas")
    with pytest.raises(FeatureError, match=problem):
        write_table(pandas.DataFrame({"c": pandas.Series(column, dtype=object)}), "out")


def test_a_dict_of_numpy_arrays_keeps_its_shapes_and_bytes():
    boxes = np.arange(8).reshape(2, 2, 2)
    found = back({"id": np.array([b"a\0b", b"c"]), "boxes": boxes})
    assert found.to_pydict() == {"id": [b"a\0b", b"c"], "boxes": boxes.tolist()}


@pytest.mark.parametrize("column", ["abc", 3, [1, "a"]])
def test_a_bad_column_of_a_dict_is_named(column):
    with pytest.raises(FeatureError, match="column 'bad'"):
        write_table({"bad": column}, "out")


def test_ids_that_pandas_keeps_as_a_range_stay_with_their_rows():
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame({"x": range(9)}, pandas.RangeIndex(10, 19, name="id"))
    frame.to_parquet("a.parquet")
    found = back("a.parquet", shuffle=True).to_pandas()
    assert (found["id"] - found["x"]).tolist() == [10] * 9
    assert back("a.parquet", columns="id")["id"].to_pylist() == list(frame.index)
    assert back(pa.table(frame), shuffle=True).to_pandas().index.name is None


def test_a_folder_includes_parquet_files_without_an_ending(tmp_path):
    parquet = pytest.importorskip("pyarrow.parquet")
    for number, name in enumerate(("000000_0", "part.parquet")):
        parquet.write_table(pa.table({"x": [number]}), name)
    (tmp_path / "README").write_text("rows")
    with pytest.warns(UserWarning, match="left out: .*README"):
        assert back(tmp_path)["x"].to_pylist() == [0, 1]


def test_merged_categories_outgrow_their_indices():
    names, kind = [str(number) for number in range(300)], pa.dictionary(pa.int8(), pa.string())
    for number, out in enumerate("abc"):
        write_table({"c": pa.array(names[number * 100 :][:100], kind)}, out)
    fasttfr.rewrite(["a", "b"], "ab")
    column = read_table(["c", "ab"])["c"]
    assert column.to_pylist() == column.chunk(0).dictionary.to_pylist() == names[200:] + names[:200]


def test_a_list_of_times_may_hold_the_blank_of_pandas():
    pandas = pytest.importorskip("pandas")
    with fasttfr.Writer("a.tfrecord") as writer:
        writer.write_batch({"t": [pandas.NaT, pandas.Timestamp(1000)]})
    assert read_table("a.tfrecord")["t"].to_pylist() == [None, 1]


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_a_matrix_is_a_column_of_lists():
    assert back({"m": np.matrix([[1, 2]])})["m"].to_pylist() == [[1, 2]]
