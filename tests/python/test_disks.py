"""A cache that is striped over several disks."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal

import pagewood


@pytest.mark.parametrize("kind", ["arrays", "parquet", "csv"])
def test_any_source_is_striped_and_removed(kind, xy):
    x, y = xy
    disks = [Path("b"), Path("c,d")]
    for disk in disks:
        disk.mkdir()
    pq.write_table(pa.table({"x": x[:, 0], "y": y}), "rows.parquet")
    Path("rows.csv").write_text("x,y\n" + "".join(f"{i},{label}\n" for i, label in enumerate(y)))
    source, label = (xy, None) if kind == "arrays" else (f"rows.{kind}", "y")

    data = pagewood.ingest(source, "data.pgw", label=label, disks=disks)
    assert [len(list(disk.iterdir())) for disk in disks] == [3, 3]
    pagewood.open("data.pgw").verify()
    pagewood.remove("data.pgw")
    assert not Path("data.pgw").exists()
    assert not [file for disk in disks for file in disk.iterdir()]
    assert_array_equal(data.field("label"), y.astype("float32"))
    with pytest.raises(pagewood.ForeignError):
        pagewood.remove("b")
