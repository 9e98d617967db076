"""Ranks of an mpi4py communicator, under a real launcher on this machine."""

import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from pyarrow import parquet

import pagewood

# Open MPI as root, with more ranks than cores, over shared memory.
LAUNCHING = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
}

SCRIPT = """
from pathlib import Path

import numpy as np
from mpi4py import MPI

import pagewood

comm = MPI.COMM_WORLD
own = slice(*[(0, 130), (130, 130), (130, None)][comm.rank])
data = pagewood.ingest((np.load("x.npy")[own], np.load("y.npy")[own]), comm=comm, threads=1)


def fail_on_one(round):
    if comm.rank == 2:
        raise KeyError("mine")


try:
    pagewood.train({}, data, rounds=3, on_round=fail_on_one)
except BaseException as error:
    Path(f"error-{comm.rank}").write_text(repr(error))

model = pagewood.train({"subsample": 0.5}, data, rounds=3)
model.save(f"arrays-{comm.rank}.json")
assert model.history[0].bytes_exchanged > 0 < model.history[0].exchange_seconds
assert np.array_equal(data.field("label"), np.load("y.npy")[own])
valid = pagewood.ingest((np.load("x.npy")[:9], np.load("y.npy")[:9]), reference=data)
assert valid.cuts.fingerprint == data.cuts.fingerprint
median = pagewood.Metric("median", lambda labels, found: np.median(abs(found - labels)))
scores = pagewood.train({}, data, rounds=2, valid=data, custom_metric=median).history[-1].metrics
Path(f"median-{comm.rank}").write_text(repr(scores["valid-median"]))
files = pagewood.ingest("shards", label="y", missing=0, comm=comm, threads=1)
pagewood.train({}, files, rounds=3, path="files.json")
"""


@pytest.mark.skipif(
    not shutil.which("mpirun") or not importlib.util.find_spec("mpi4py"), reason="needs mpi4py"
)
def test_ranks_make_the_model_of_one_process(xy, table, saved):
    np.save("x.npy", xy[0])
    np.save("y.npy", xy[1])
    for part in "ab":
        Path(f"shards/part={part}").mkdir(parents=True)
    parquet.write_table(table[:100], "shards/part=a/0.parquet")
    parquet.write_table(table[100:], "shards/part=b/1.parquet")
    line = ["timeout", "120", "mpirun", "-n", "3", sys.executable, "-m", "mpi4py", "-c", SCRIPT]
    subprocess.run(line, env=os.environ | LAUNCHING, check=True)

    alone = saved(pagewood.train({"subsample": 0.5}, xy, rounds=3))
    assert [Path(f"arrays-{rank}.json").read_bytes() for rank in range(3)] == [alone] * 3
    assert Path("files.json").read_bytes() == saved(
        pagewood.train({}, "shards", rounds=3, label="y", missing=0)
    )
    median = np.median(abs(pagewood.train({}, xy, rounds=2).predict(xy[0]) - xy[1]))
    assert [float(Path(f"median-{rank}").read_text()) for rank in range(3)] == [median] * 3
    assert Path("error-2").read_text() == "KeyError('mine')"
    assert "rank 2: interrupted" in Path("error-0").read_text()


def test_a_communicator_is_one():
    with pytest.raises(pagewood.ArgumentError, match="`comm` takes"):
        pagewood.Engine(comm="world")
