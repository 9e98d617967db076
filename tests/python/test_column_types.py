"""The columns that ordinary tables have are read, and the rest are refused by name."""

from decimal import Decimal
from pathlib import Path
from uuid import UUID

import numpy as np
import pandas as pd
import polars
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pagewood

STEPS = np.arange(60) % 3
Y = np.array([5.0, 1.0, 3.0])[STEPS]
PARAMS = {"eta": 1, "reg_lambda": 0, "min_child_weight": 0}

COLUMNS = {
    "cut": pd.cut(STEPS, 3),
    "intervals": pd.arrays.IntervalArray.from_arrays(STEPS, STEPS + 1, closed="left"),
    "categories of floats": pd.Categorical(STEPS / 10),
    "categories of dates": pd.Categorical(pd.to_datetime(STEPS, unit="D")),
    "durations": pd.to_timedelta(STEPS * 90, unit="min"),
    "days": pd.PeriodIndex.from_ordinals(19000 + STEPS, freq="D"),
    "months": pd.PeriodIndex.from_ordinals(650 + STEPS, freq="M"),
    "uuids": [UUID(int=int(step)) for step in STEPS],
    "bytes": [["å", "b", "ç"][step].encode() for step in STEPS],
}


@pytest.mark.filterwarnings("error", "ignore:.*is read as categories")
@pytest.mark.parametrize("kind", COLUMNS)
def test_a_column_means_the_same_in_a_frame_and_in_its_files(kind):
    frame = pd.DataFrame({"x": COLUMNS[kind], "y": Y})
    sources = [frame, pa.Table.from_pandas(frame)]
    if kind != "cut":  # pyarrow cannot write a dictionary of intervals.
        frame.to_parquet("rows.parquet")
        sources.append("rows.parquet")
    frame.to_csv("rows.csv", index=False)
    for trained in sources if kind == "bytes" else [*sources, "rows.csv"]:
        model = pagewood.train(PARAMS, trained, rounds=2, label="y")
        for source in sources if kind == "bytes" else [*sources, "rows.csv"]:
            assert_allclose(model.predict(source), Y, atol=1e-4)


@pytest.mark.filterwarnings("ignore:.*is read as categories")
@pytest.mark.parametrize("freq", ["Q", "W", "Y"])
@pytest.mark.parametrize("kind", [pd.Series, pd.Categorical])
def test_periods_match_the_categories_that_their_csv_gave(freq, kind):
    periods = pd.PeriodIndex.from_ordinals(54 + STEPS, freq=freq).where(STEPS > 0)
    frame = pd.DataFrame({"x": kind(periods), "y": Y})
    frame.to_csv("rows.csv", index=False)
    for trained in ["rows.csv", frame]:
        model = pagewood.train(PARAMS, trained, rounds=2, label="y", categorical=["x"])
        assert_allclose(model.predict(frame), Y, atol=1e-4)


def test_periods_are_refused_where_training_had_numbers():
    model = pagewood.train(PARAMS, pd.DataFrame({"x": 2024 + STEPS, "y": Y}), rounds=2, label="y")
    with pytest.raises(pagewood.InputError, match="has dates, but had numbers"):
        model.predict(pd.DataFrame({"x": pd.PeriodIndex.from_ordinals(54 + STEPS, freq="Y")}))


def test_libsvm_rows_without_labels_do_not_lose_their_first_entry():
    model = pagewood.train(PARAMS, (np.c_[STEPS * 0, STEPS, STEPS * 0], Y), rounds=2)
    Path("bare.svm").write_text("1:1 2:0\n\n1:2\n")
    with pytest.raises(pagewood.InputError, match="could be an entry, or label:weight"):
        model.predict("bare.svm")
    Path("sure.svm").write_text("0:2 1:1\n1:2 1:2\n")
    Path("unsure.svm").write_text("0:2 1:1\n0:2 1:2\n")
    with pytest.warns(pagewood.PagewoodWarning, match="label:weight"):
        assert_allclose(model.predict("sure.svm"), [1, 3], atol=1e-4)
    with pytest.warns(pagewood.PagewoodWarning, match="label:weight"):
        assert_allclose(model.predict("unsure.svm", format="libsvm"), [1, 3], atol=1e-4)


def test_the_command_names_intervals_without_pandas(command):
    pd.DataFrame({"x": COLUMNS["intervals"]}).to_parquet("rows.parquet")
    assert command("ingest", "rows.parquet", "-o", "data.pgw").returncode == 0
    assert list(pagewood.open("data.pgw").schema.categories("x")) == ["[0, 1)", "[1, 2)", "[2, 3)"]


@pytest.mark.parametrize("fill", [0.0, np.nan])
def test_a_sparse_column_has_its_fill_value(values, fill):
    dense = np.where(STEPS == 0, fill, STEPS)
    frame = pd.DataFrame({"x": pd.arrays.SparseArray(dense, fill_value=fill)})
    assert_array_equal(values(pagewood.ingest(frame))[:, 0], dense)


@pytest.mark.parametrize("name", [*"?bBhHiIlLqQefdg", "double", "intc", "uint", "half", "longlong"])
def test_npy_types_have_many_spellings(values, name):
    header = repr({"descr": name, "fortran_order": False, "shape": (2,)}).ljust(117) + "\n"
    cells = np.array([1, 0], name).tobytes()
    Path("rows.npy").write_bytes(b"\x93NUMPY\1\0\x76\0" + header.encode() + cells)
    assert_array_equal(values(pagewood.ingest("rows.npy"))[:, 0], np.load("rows.npy"))


QUERIES = np.arange(60) // 20


@pytest.mark.parametrize(
    "ids",
    [
        QUERIES + 0.5,
        QUERIES + 2**62,
        np.array(["b", "a", "c"])[QUERIES],
        pd.Categorical(np.array(["b", "a", "c"])[QUERIES]),
        np.datetime64("2024-01-01") + QUERIES.astype("m8[s]"),
        pd.to_datetime(QUERIES + 1_700_000_000 * 10**9),
        pd.PeriodIndex.from_ordinals(QUERIES, freq="M"),
        [Decimal(10**25 + int(query)) for query in QUERIES],
        [bytes([0xFF, query]) for query in QUERIES],
    ],
)
def test_query_ids_have_any_type(ids):
    frame = pd.DataFrame({"x": STEPS, "y": Y, "q": ids})
    assert pagewood.ingest(frame, label="y", qid="q").groups == 3
    assert pagewood.ingest(frame[["x"]], label=Y, qid=frame["q"]).groups == 3
    assert pagewood.ingest(STEPS[:, None], label=Y, qid=frame["q"]).groups == 3


@pytest.mark.parametrize("later", [["a", "b", "c"], [0.5, 1.5, 2.5]])
@pytest.mark.parametrize("nulls", [pa.nulls(4), pa.nulls(4, "float64"), pa.nulls(4, "string")])
def test_a_first_file_of_nulls_leaves_the_type_open(nulls, later):
    Path("lake").mkdir()
    pq.write_table(pa.table({"x": nulls, "y": [9.0] * 4}), "lake/0.parquet")
    pq.write_table(pa.table({"x": np.array(later)[STEPS], "y": Y}), "lake/1.parquet")
    model = pagewood.train(PARAMS, "lake", rounds=2, label="y")
    assert_allclose(model.predict("lake"), [9] * 4 + list(Y), atol=1e-4)


def test_dates_may_be_appended_to_a_column_of_nulls():
    data = pagewood.ingest(pa.table({"x": pa.nulls(4), "y": [9.0] * 4}), "data.pgw", label="y")
    later = pd.DataFrame({"x": pd.to_datetime(STEPS + 19000, unit="D"), "y": Y})
    model = pagewood.train(PARAMS, data.append(later).recut(), rounds=2)
    assert_allclose(model.predict(later), Y, atol=1e-4)


def test_integers_of_128_bits_are_numbers(values):
    table = polars.DataFrame({"x": polars.Series([-1, 2**70], dtype=polars.Int128)})
    assert_array_equal(values(pagewood.ingest(table))[:, 0], [-1, 2.0**70])


@pytest.mark.parametrize(
    ("column", "name"),
    [(pa.array([[1], [2]]), "list"), (pa.array([{"a": 1}, {"a": 2}]), "struct")],
)
def test_what_cannot_be_read_is_refused_by_its_type_s_name(column, name):
    table = pa.table({"x": column, "z": [1, 2]})
    for source in (table, polars.from_arrow(table)):
        with pytest.raises(pagewood.InputError, match=f'"x".*{name}'):
            pagewood.ingest(source)
        assert pagewood.ingest(source, ignore=["x"]).features == 1
