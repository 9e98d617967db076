"""Folders of Parquet files: every row once, or an error."""

import io
import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import pagewood
from pagewood import _bands, _footer, _parquet

ROWS = pa.table({"x": np.arange(100.0), "y": np.arange(100.0) % 2})


def land(folder, table=ROWS, name="0.parquet", **options):
    Path(folder).mkdir(parents=True, exist_ok=True)
    pq.write_table(table, Path(folder, name), **options)


def files(pattern):
    return sorted(map(str, Path().glob(pattern)))


@pytest.mark.parametrize(
    "source",
    [
        lambda: "lake",
        lambda: "lake/*/*/*.parquet",
        lambda: "lake/**",
        lambda: "lake/**/*.parquet",
        lambda: "lake/*",
        lambda: "lake/year=2020",
        lambda: "lake/year=2020/",
        lambda: files("lake/year=*/*/*.parquet"),
        lambda: ["lake/year=2020/_day=1", "lake/year=2020/_day=2/0.parquet"],
    ],
)
def test_every_way_to_name_a_lake_gives_its_rows_and_partitions(source, values):
    for day in (1, 2):
        land(f"lake/year=2020/_day={day}")
    land("lake/_staging")
    land("lake/year=2020/_day=1", ROWS.select(["y"])[:0], "-.parquet")
    Path("lake/_SUCCESS").touch()
    Path("lake/year=2020/_day=1/+.parquet").touch()
    if not isinstance(source(), list) or len(source()) > 2:
        land("lake/year=2020/_day=0", pa.table({}))
    data = pagewood.ingest(source(), label="y")
    assert list(data.schema.names) == ["x", "year", "_day"]
    assert values(data)[:, 2].tolist() == [1] * 100 + [2] * 100


def test_a_file_by_itself_has_only_the_partitions_that_are_wanted():
    for month in (1, 2):
        land(f"run=7/lake/month={month}/data", ROWS.set_column(1, "y", [np.full(100, month * 1.0)]))
    land("run=7")
    assert list(pagewood.ingest("run=7/0.parquet", label="y").schema.names) == ["x"]
    assert pagewood.ingest("run=7/0.parquet", label="run").field("label").flat[0] == 7
    model = pagewood.train({"eta": 1, "lambda": 0}, "run=7/lake", label="y", rounds=1)
    assert list(model.schema.names) == ["x", "month"]
    assert set(model.predict("run=7/lake/month=2/data/0.parquet")) == {2}


@pytest.mark.parametrize(
    "source", ["t", "t/data", "t/*/*/*.parquet", "t/data/p=1/0.parquet", "link"]
)
@pytest.mark.parametrize(
    ("log", "name"),
    [
        ("_delta_log/0.json", "Delta"),
        (".hoodie/x", "Hudi"),
        ("metadata/v1.metadata.json", "Iceberg"),
    ],
)
def test_no_part_of_a_table_with_a_log_is_read(source, log, name):
    land("t/data/p=1")
    Path("link").symlink_to("t/data/p=1")
    Path("t", log).parent.mkdir()
    Path("t", log).write_text("{}")
    with pytest.raises(pagewood.InputError, match=name):
        pagewood.ingest(source, label="y")


def test_inputs_that_overlap_are_refused():
    land("lake/month=1")
    for source in (["lake", "lake/month=1"], ["lake/*/*", "lake/month=1/0.parquet"]):
        with pytest.raises(pagewood.InputError, match="twice"):
            pagewood.ingest(source, label="y")


@pytest.mark.filterwarnings("ignore:the new rows have drifted")
@pytest.mark.parametrize("path", ["c.pgw", None])
@pytest.mark.parametrize("source", ["lake", "lake/*/*.parquet", "lake/**/*.parquet"])
def test_an_append_takes_the_new_files_of_a_lake(source, path, values):
    land("lake/month=2")
    data = pagewood.ingest(source, path, label="y")
    land("lake/month=1")
    land("lake/month=3")
    data = data.append(source).append(source)
    land("lake/month=4")
    data = data.append("lake/month=4")
    assert values(data)[::100, 1].tolist() == [2, 1, 3, 4]

    land("lake/month=5")
    land("lake/month=1", ROWS[1:])
    with pytest.raises(pagewood.InputError, match=r"month=1/0\.parquet has changed"):
        data.append(source)
    for month in range(1, 5):
        shutil.rmtree(f"lake/month={month}")
    with pytest.raises(pagewood.InputError, match="has vanished"):
        data.append(source)
    assert data.append("lake/month=5").rows == 500


def test_equal_files_differ_by_a_partition_that_has_a_role():
    land("lake/w=1")
    land("lake/w=2")
    data = pagewood.ingest("lake", "c.pgw", label="y", qid="w")
    land("lake/w=3", ROWS[1:])
    land("lake/w=4")
    assert data.append("lake").groups == 4


def test_the_command_takes_what_a_shell_has_expanded(command):
    for month in (1, 2):
        land(f"lake/month={month}")
    assert not command("ingest", *files("lake/*/*"), "--label", "y", "-o", "c.pgw").returncode
    land("lake/month=3")
    assert not command("ingest", *files("lake/*/*"), "--append", "-o", "c.pgw").returncode
    data = pagewood.open("c.pgw")
    assert (data.rows, data.features) == (300, 2)
    land("lake/_temporary/0/_temporary/attempt")
    assert "unfinished" in command("ingest", *files("lake/**/*.parquet"), "-o", "d.pgw").stderr


def test_a_page_that_fails_its_checksum_is_refused():
    land(".", compression="none", use_dictionary=False, write_page_checksum=True)
    content = bytearray(Path("0.parquet").read_bytes())
    content[400] ^= 1
    Path("0.parquet").write_bytes(content)
    with pytest.raises(pagewood.InputError, match="checksum"):
        pagewood.ingest("0.parquet", label="y")


@pytest.mark.parametrize("most", [1, 3000, 100_000])
def test_a_footer_in_pieces_gives_the_same_rows(table, most, monkeypatch, values):
    pq.write_table(table, "t.parquet", row_group_size=2, write_page_index=True)
    with Path("t.parquet").open("rb") as file:
        pieces = [pq.read_metadata(pa.BufferReader(piece)) for piece in _footer.split(file, most)]
    assert len(pieces) > 1
    assert sum(piece.num_row_groups for piece in pieces) == 250
    monkeypatch.setattr(_parquet, "_FOOTER_BYTES", most)
    read, given = (pagewood.ingest(source, label="y") for source in ("t.parquet", table))
    np.testing.assert_array_equal(values(read), values(given))


@pytest.mark.parametrize("at", [0, 7, 9, 20, -20])
def test_damage_to_the_scratch_file_of_bands_is_noticed(at):
    class Faulty(io.BytesIO):
        def read(self, size):
            whole = bytearray(self.getvalue())
            whole[at] ^= 0x10
            begin = self.tell()
            return bytes(whole[begin : begin + len(super().read(size))])

    def decode(names, _):
        return ROWS.select(names).to_batches()

    assert pa.table(next(_bands.batches(1, decode, "xy", 1, io.BytesIO()))) == ROWS
    with pytest.raises(pagewood.DamagedError):
        list(_bands.batches(1, decode, "xy", 1, Faulty()))


@pytest.mark.filterwarnings("error")
def test_text_files_say_that_their_folders_give_no_column():
    for day in (1, 2):
        Path(f"lake/day={day}").mkdir(parents=True)
        Path(f"lake/day={day}/bare.csv").write_text(f"x,y\n{day},0\n")
        Path(f"lake/day={day}/whole.csv").write_text(f"day,y\n{day},0\n")
    assert pagewood.ingest("lake/*/whole.csv", label="y").schema.names == ("day",)
    with pytest.warns(pagewood.PagewoodWarning, match='key "day" is no column'):
        assert pagewood.ingest("lake/*/bare.csv", label="y").schema.names == ("x",)
