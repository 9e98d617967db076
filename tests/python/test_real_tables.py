"""Frames and Parquet as pandas, Spark and others really make them."""

import datetime
import decimal
from pathlib import Path
from unittest import mock

import duckdb
import numpy as np
import pandas as pd
import polars
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal

import pagewood
import pagewood._parquet


def write(path, **columns):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path)


def test_a_folder_of_spark(values):
    stamps = [datetime.datetime(9999, 12, 31), datetime.datetime(1500, 1, 1), None]
    prices = [decimal.Decimal("-1.25"), None, decimal.Decimal("3.50")]
    table = pa.table({"until": stamps, "price": prices})
    Path("out").mkdir()
    for number, part in enumerate([table[:0], table]):
        name = f"part-{number}.snappy.parquet"
        pq.write_table(part, f"out/{name}", use_deprecated_int96_timestamps=True)
        Path(f"out/.{name}.crc").write_text("crc")
    Path("out/_SUCCESS").touch()
    expected = [[253402214400, -1.25], [-14831769600, np.nan], [np.nan, 3.5]]
    assert_array_equal(values(pagewood.ingest("out")), np.float32(expected))
    Path("out/_delta_log").mkdir()
    with pytest.raises(pagewood.InputError, match="out is a Delta Lake table"):
        pagewood.ingest("out")


def test_files_may_differ_in_order_and_in_kinds_of_one_type(values):
    write("t/0.parquet", x=pa.array([1], pa.int8()), town=[None])
    write("t/1.parquet", town=pa.array(["b"], pa.large_string()), x=[2.5])
    write("t/2.parquet", x=[None], town=pa.array(["a"]).dictionary_encode())
    assert_array_equal(values(pagewood.ingest("t")), [[1, np.nan], [2.5, 1], [np.nan, 0]])
    write("t/3.parquet", x=[1])
    with pytest.raises(pagewood.InputError, match=r'3\.parquet has no column "town"'):
        pagewood.ingest("t")
    write("t/3.parquet", x=[1], town=["a"], late=[1])
    with pytest.raises(pagewood.InputError, match=r'3\.parquet has a column "late"'):
        pagewood.ingest("t")
    assert pagewood.ingest("t", ignore="late").rows == 4
    with pytest.raises(pagewood.InputError, match='no column "typo"'):
        pagewood.ingest("t", ignore=["late", "typo"])


def test_partitions_have_the_types_that_they_were_written_from(values):
    frame = pd.DataFrame(
        {
            "x": [1, 2],
            "day": [datetime.date(2020, 1, 1), datetime.date(2021, 1, 1)],
            "rate": [0.5, 2.0],
            "paid": [False, True],
            "shop": ["a/b=c", None],
        }
    )
    frame.to_parquet("t", partition_cols=list(frame.columns[1:]))
    assert_array_equal(values(pagewood.ingest("t")), values(pagewood.ingest(frame)))
    assert pagewood.ingest("t", categorical="day").schema.categories("day")[0] == "2020-01-01"


def test_a_partition_that_was_text_stays_so_among_numbers():
    for folder, code, y in [("old", "0123", 5), ("old", "AB1", 0), ("new", "0123", 5)]:
        write(f"{folder}/zip={code}/0.parquet", y=[y] * 9)
    model = pagewood.train({}, "old", rounds=1, label="y")
    assert_array_equal(model.predict("new"), model.predict("old")[:9])


def test_an_index_of_pandas_is_no_feature_unless_it_is_named():
    frame = pd.DataFrame({"x": [1, 2, 3]}, index=[7, 3, 4])
    frame.to_parquet("t.parquet")
    table = pq.read_table("t.parquet")
    for source in (table, table.to_reader(), polars.from_arrow(table), duckdb.from_arrow(table)):
        assert pagewood.ingest(source).schema.names == ("x",)
    frame.rename_axis("id").to_parquet("t.parquet")
    with pytest.warns(pagewood.PagewoodWarning, match='"id" is skipped'):
        assert pagewood.ingest("t.parquet").schema.names == ("x",)
    assert pagewood.ingest("t.parquet", label="id").field("label").tolist() == [7, 3, 4]


def test_columns_of_a_frame_that_are_not_wanted_may_hold_anything(table):
    frame = table.to_pandas()
    littered = frame.assign(junk=[1, "a", [2], object()] * (len(frame) // 4))
    model = pagewood.train(
        {}, [littered, table.append_column("junk", table["a"])], rounds=1, label="y", ignore="junk"
    )
    assert_array_equal(model.predict(littered), model.predict(frame))
    with pytest.raises(
        pagewood.InputError, match="the column 'junk', of the type object, cannot be read"
    ):
        pagewood.ingest(littered)
    with pytest.raises(pagewood.InputError, match='the table has no column "a"'):
        model.predict(pd.DataFrame({"other": [1]}))


def test_a_frame_is_converted_in_slices(values, monkeypatch):
    monkeypatch.setattr(pagewood._sources, "_SLICE_CELLS", 1)
    rows = np.arange(20_000.0)
    frame = pd.DataFrame({"x": rows, "late": pd.Series([None] * 19_999 + ["a"], dtype=object)})
    data = pagewood.ingest((frame, -rows))
    assert_array_equal(values(data), np.c_[rows, np.where(rows < 19_999, np.nan, 0)])
    assert_array_equal(data.field("label"), -rows)
    frame.loc[19_000, "x"] = np.inf
    with pytest.raises(pagewood.InputError, match='the table, row 19000, column "x"'):
        pagewood.ingest(frame)


def test_a_stream_with_labels_beside_it_is_not_gathered():
    held = []

    def parts():
        for _ in range(8):
            held.append(pa.total_allocated_bytes())
            yield pa.record_batch({"x": pa.repeat(1.5, 1000)})

    def reader():
        return pa.RecordBatchReader.from_batches(pa.schema({"x": pa.float64()}), parts())

    y = np.arange(8000.0)
    assert_array_equal(pagewood.ingest(reader(), label=y).field("label"), y)
    assert held[-1] <= held[2]
    for count in (2500, 8001):
        with pytest.raises(pagewood.InputError, match=f"`label` has {count} values for 8000 rows"):
            pagewood.ingest(reader(), label=np.ones(count))


def test_the_exception_of_a_generator_behind_a_reader_comes_back():
    parts = (1 / 0 for _ in "a")
    with pytest.raises(ZeroDivisionError):
        pagewood.ingest(pa.RecordBatchReader.from_batches(pa.schema({"x": pa.int8()}), parts))


def test_a_wide_file_is_read_in_bands_within_the_budget(values):
    random = np.random.default_rng(0)
    columns = {f"x{at}": random.random(6000, np.float32) for at in range(150)}
    towns = pa.array(random.choice(["a", "b", None], 6000)).dictionary_encode()
    table = pa.table(columns | {"town": towns})
    pq.write_table(table, "t.parquet", row_group_size=5000)
    before, held = pa.total_allocated_bytes(), []
    follow = pagewood._parquet._Share.follow

    def noting(*arguments):
        held.append(pa.total_allocated_bytes() - before)
        follow(*arguments)

    with mock.patch.object(pagewood._parquet._Share, "follow", noting):
        data = pagewood.ingest("t.parquet", memory="16M", max_bin=2, threads=1)
    assert max(held) < 4 << 20
    assert_array_equal(values(data), values(pagewood.ingest(table, max_bin=2)))


def test_bands_may_end_their_batches_at_other_rows():
    table = pa.table({"a": range(9), "b": range(9, 18)})
    bands = [iter(table.select([at]).to_batches(rows)) for at, rows in enumerate([2, 5])]
    assert pa.Table.from_batches(pagewood._bands._join(bands)) == table


def test_a_footer_counts_against_the_budget(monkeypatch):
    monkeypatch.setattr(pagewood._parquet, "_CHUNK_BYTES", 1 << 20)
    pq.write_table(pa.table({"x": range(20)}), "t.parquet", row_group_size=1)
    with pytest.warns(pagewood.PagewoodWarning, match="pyarrow holds 20M"):
        pagewood.ingest("t.parquet", memory="32M")
