"""Every kind of source gives the same rows, and a wrong one says what is wrong."""

import datetime
import gzip
import itertools
from pathlib import Path

import duckdb
import numpy as np
import polars
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal

import pagewood


def sparse_of(x):
    rows, columns = np.nonzero(~np.isnan(x))
    return scipy.sparse.coo_array((x[rows, columns], (rows, columns)), x.shape)


MATRICES = {
    "fortran": np.asfortranarray,
    "float64": lambda x: x.astype(np.float64),
    "big-endian": lambda x: x.astype(">f4"),
    "backwards": lambda x: x[::-1].copy()[::-1],
    "masked": lambda x: np.ma.masked_array(np.nan_to_num(x, nan=7), np.isnan(x)),
    "coo": sparse_of,
    "csr": lambda x: sparse_of(x).tocsr(),
    "csc": lambda x: sparse_of(x).tocsc(),
}
TABLES = {
    "pandas": lambda table: table.to_pandas().set_index(np.arange(len(table))[::-1] ** 2),
    "polars": polars.from_arrow,
    "duckdb": lambda table: duckdb.from_arrow(table),
    "batches": lambda table: (batch for batch in table.to_batches(77)),
}


@pytest.mark.parametrize("form", MATRICES)
def test_matrices(xy, values, form):
    x, y = xy
    data = pagewood.ingest(MATRICES[form](x), label=y)
    assert_array_equal(values(data), x)
    assert_array_equal(data.field("label"), y)


@pytest.mark.parametrize("form", TABLES)
def test_tables_give_the_model_of_their_csv(table, saved, form):
    pyarrow.csv.write_csv(table, "table.csv")
    expected = saved(pagewood.train({}, "table.csv", rounds=3, label="y"))
    assert saved(pagewood.train({}, TABLES[form](table), rounds=3, label="y")) == expected


def test_a_one_shot_generator_with_fields(xy, values):
    x, y = xy
    qids, edges = np.arange(len(y)) // 7 + 2**40, [0, 0, 3, 200, 200, len(y)]
    data = pagewood.ingest(
        (x[a:b], {"label": y[a:b], "weight": y[a:b] ** 2, "qid": qids[a:b]})
        for a, b in itertools.pairwise(edges)
    )
    assert_array_equal(values(data), x)
    assert_array_equal(data.field("weight"), y**2)
    assert_array_equal(data.field("qid"), qids)
    assert_array_equal(data.field("group"), np.unique(qids, return_counts=True)[1])
    assert data.field("base_margin") is None


def test_a_frame_with_labels_beside_it(table, saved):
    frame = table.to_pandas()
    expected = saved(pagewood.train({}, frame, rounds=3, label="y"))
    assert saved(pagewood.train({}, (frame.drop(columns="y"), frame["y"]), rounds=3)) == expected
    assert saved(pagewood.train({}, frame, rounds=3, label=6)) == expected
    named = pagewood.ingest(frame, label=np.where(frame["y"] > 0, "up", "down"), ignore="y")
    assert named.schema.classes == ["down", "up"]
    assert_array_equal(named.field("label"), frame["y"] > 0)


def test_arrow_slices_with_uneven_and_empty_chunks(values):
    numbers = [None if row % 5 == 1 else row - 20 for row in range(60)]
    flags = [None if row % 7 == 2 else row % 3 == 0 for row in range(60)]
    whole = pa.table({"n": pa.array(numbers, pa.int16()), "f": flags})
    chunks = [whole.slice(a, b - a) for a, b in itertools.pairwise([3, 4, 4, 21, 60])]
    expected = np.array([numbers, flags], np.float32).T[3:]
    assert_array_equal(values(pagewood.ingest(pa.concat_tables(chunks))), expected)
    assert_array_equal(values(pagewood.ingest(chunks)), expected)


def test_names_and_categories_of_a_matrix():
    x = np.array([[0, 5, -9], [1, 2, 0], [2, 5, 1]])
    data = pagewood.ingest(
        (x, [1, 0, 1]),
        feature_names=["colour", "code", "size"],
        categories={"colour": ["red", "green", "blue"]},
        categorical=[1],
        classes=["no", "yes"],
        missing=-9,
    )
    kinds = [data.schema.categories(name) for name in data.schema.names]
    assert kinds == [["red", "green", "blue"], range(6), None]
    assert data.schema.classes == ["no", "yes"]
    assert data.feature_entries().tolist() == [3, 3, 2]


def test_parquet_files_patterns_and_folders(table, values):
    Path("parts").mkdir()
    Path("parts/_SUCCESS").touch()
    paths = [f"parts/part-{number}.parquet" for number in (2, 9, 10, 11)]
    for at, path in enumerate(paths):
        pq.write_table(table.slice(125 * at, 125), path, row_group_size=50)
    expected = values(pagewood.ingest(table, label="y", ignore="b"))
    for source in ("parts", Path("parts"), "parts/*.parquet", paths):
        assert_array_equal(values(pagewood.ingest(source, label=6, ignore=[1])), expected)


def test_parquet_partitions_are_columns_and_an_index_is_not(table):
    frame = table.to_pandas().dropna(subset="town")
    frame.to_parquet("towns", partition_cols=["town"])
    data = pagewood.ingest("towns", label="y")
    assert data.schema.names == (*"abcde", "town")
    assert data.schema.categories("town") == ["Bern", "Oslo", "Łódź"]
    assert data.hit_counts()[-3:].tolist() == [125] * 3


def test_parquet_dates_and_times_are_those_of_text(saved):
    days = [datetime.date(2020, 1, 1 + row % 28) for row in range(50)]
    times = [datetime.time(row % 24, 30) for row in range(50)]
    table = pa.table({"day": days, "time": pa.array(times, pa.time32("s")), "y": range(50)})
    pq.write_table(table, "t.parquet")
    pyarrow.csv.write_csv(table, "t.csv")
    models = [pagewood.train({}, path, rounds=2, label="y") for path in ("t.parquet", "t.csv")]
    assert saved(models[0]) == saved(models[1])


def test_flights_as_parquet_give_the_model_of_their_csv(flights, saved):
    with gzip.open(flights) as file:
        Path("f.csv").write_bytes(b"".join(itertools.islice(file, 20_000)))
    nulls = pyarrow.csv.ConvertOptions(strings_can_be_null=True)
    pq.write_table(pyarrow.csv.read_csv("f.csv", convert_options=nulls), "f.parquet")
    options = {"label": "arr_delay", "drop_unlabeled": True}
    with pytest.warns(pagewood.PagewoodWarning) as caught:
        model, other = (
            pagewood.train({}, path, rounds=2, **options) for path in ("f.parquet", "f.csv")
        )
    assert [str(one.message) for one in caught] == ["dropped 233 rows without a label"] * 2
    assert saved(model) == saved(other)
    assert_array_equal(model.predict("f.parquet"), model.predict("f.csv"))


def test_a_fault_in_parquet_is_named_by_file_and_row():
    x, y = np.ones(70_000), np.ones(70_000)
    x[69_000], y[68_990] = np.inf, np.nan
    pq.write_table(pa.table({"x": x, "y": y}), "t.parquet")
    with pytest.raises(pagewood.InputError, match=r't\.parquet, row 69000, column "x"'):
        pagewood.ingest("t.parquet", label="y", drop_unlabeled=True, memory="24M")
    with pytest.raises(pagewood.InputError, match=r"t\.parquet, row 68990\b.*label"):
        pagewood.ingest("t.parquet", label="y", missing=np.inf, memory="24M")
    Path("cut.parquet").write_bytes(Path("t.parquet").read_bytes()[:-9])
    with pytest.raises(pagewood.InputError, match=r"cut\.parquet"):
        pagewood.ingest(["t.parquet", "cut.parquet"], ignore="x")


X = np.ones((4, 2))


@pytest.mark.parametrize(
    ("source", "options", "error", "words"),
    [
        ("none-*.csv", {}, pagewood.FileError, "no file matches"),
        ("none.csv", {}, OSError, "none.csv"),
        (7, {}, pagewood.ArgumentError, "cannot read data from"),
        (iter([]), {}, pagewood.InputError, "no rows"),
        (iter(["text"]), {}, pagewood.ArgumentError, "not a str"),
        (np.ones(4), {}, pagewood.InputError, r"shape \(4,\)"),
        (X.astype(complex), {}, pagewood.InputError, "complex128, which are not real"),
        (X.astype(str), {}, pagewood.InputError, "has text"),
        ((X, [1, 2]), {}, ValueError, "label"),
        ((X, np.ma.masked_equal([1, 2, 3, 4], 2)), {}, pagewood.InputError, "masked"),
        ((X, {"labels": X}), {}, pagewood.ArgumentError, "none of the fields"),
        (X, {"label": "y"}, pagewood.ArgumentError, "this is a matrix"),
        (X, {"delimiter": ";"}, pagewood.ArgumentError, "`delimiter` is not an option"),
        (X, {"max_bin": 1}, pagewood.ArgumentError, "`max_bin` takes a whole number"),
        (X, {"memory": "--max-bin"}, pagewood.ArgumentError, '`memory` takes .* "--max-bin"'),
        (X, {"memory": "1K"}, pagewood.BudgetError, "budget"),
        (X, {"reference": "data.pgw"}, pagewood.ArgumentError, "takes a dataset"),
        (X, {"engine": "2G"}, pagewood.ArgumentError, "takes an Engine"),
        (np.array([[1, object()]]), {}, pagewood.InputError, "not numbers"),
        (polars.Series([1]), {}, pagewood.InputError, "not a table"),
        (pa.table({"a": [1]}), {"label": "y"}, pagewood.InputError, 'no column "y"'),
    ],
)
def test_refusals(source, options, error, words):
    with pytest.raises(error, match=words):
        pagewood.ingest(source, "refused.pgw", **options)
    assert not Path("refused.pgw").exists()


def test_sparse_offsets_past_the_values_are_refused():
    matrix = scipy.sparse.csr_array(X)
    matrix.indptr[-1] = 10**6
    with pytest.raises(pagewood.InputError, match="offsets"):
        pagewood.ingest(matrix)


@pytest.mark.parametrize("write", [pq.write_table, pyarrow.csv.write_csv])
def test_a_cache_is_reused_until_files_or_options_change(table, write):
    def reused(**options):
        return pagewood.ingest("rows", "rows.pgw", label="y", **options).reused

    write(table, "rows")
    assert [reused(), reused(), reused(force=True), reused(ignore="a")] == [0, 1, 0, 0]
    write(table, "rows")
    assert reused(ignore="a")
    write(table[::-1], "rows")
    assert not reused(ignore="a")


def test_a_renamed_partition_is_not_reused(table):
    pq.write_to_dataset(table.append_column("year", [[1] * len(table)]), "years", ["year"])
    assert [pagewood.ingest("years", "y.pgw").reused for _ in range(2)] == [False, True]
    Path("years/year=1").rename("years/year=2")
    assert next(pagewood.ingest("years", "y.pgw").pages()).to_numpy()[0, -1] == 2


@pytest.mark.filterwarnings("ignore:.*(drift|recut)")
def test_appends_and_fresh_cuts_give_the_model_of_one_build(table, saved):
    table = table.append_column("q", [np.arange(len(table)) // 10])
    options = {"label": "y", "qid": "q", "ignore": "b"}
    pq.write_table(table[:200], "first.parquet")
    pq.write_table(table[200:300], "second.parquet")
    pyarrow.csv.write_csv(table[300:400], "third.csv")
    data = pagewood.ingest("first.parquet", "grown.pgw", **options)
    data = data.append("second.parquet").append("third.csv").append(table[400:], qid="q")
    expected = saved(pagewood.train({}, table, rounds=2, **options))
    assert (data.groups, saved(pagewood.train({}, data.recut(), rounds=2))) == (50, expected)
    with pytest.raises(pagewood.InputError, match=r"second\.parquet is in the cache already"):
        pagewood.open("grown.pgw").append("second.parquet")
    with pytest.raises(pagewood.InputError, match=r"lose 300 appended rows.*`force`"):
        pagewood.ingest("first.parquet", "grown.pgw", **options)


def test_appending_a_matrix_twice_takes_force(xy, data):
    with pytest.raises(pagewood.InputError, match="in the cache already"):
        data.append(xy)
    assert_array_equal(data.append(xy, force=True).field("label"), np.tile(xy[1], 2))


def test_replacing_appended_rows_takes_force(xy, table, data):
    def appending():
        data.append((xy[0][:400], xy[1][:400]))
        yield xy

    untouched = iter([xy])
    for source in (appending(), untouched, table):
        with pytest.raises(pagewood.InputError, match=r"lose 400 appended rows.*`force`"):
            pagewood.ingest(source, "data.pgw")
    assert pagewood.open("data.pgw").rows == 900
    assert pagewood.ingest(untouched, "data.pgw", force=True).rows == 500
