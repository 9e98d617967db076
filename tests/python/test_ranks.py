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
    pagewood.train({}, data, 3, on_round=fail_on_one)
except BaseException as error:
    Path(f"error-{comm.rank}").write_text(repr(error))

pagewood.train({"subsample": 0.5}, data, 3).save(f"arrays-{comm.rank}.json")
pagewood.train({}, "shards", 3, label="y", path="files.json", comm=comm, threads=1)
"""


@pytest.mark.skipif(
    not shutil.which("mpirun") or not importlib.util.find_spec("mpi4py"), reason="needs mpi4py"
)
def test_ranks_make_the_model_of_one_process(xy, table, saved):
    np.save("x.npy", xy[0])
    np.save("y.npy", xy[1])
    Path("shards").mkdir()
    parquet.write_table(table[:100], "shards/0.parquet")
    parquet.write_table(table[100:], "shards/1.parquet")
    line = ["timeout", "120", "mpirun", "-n", "3", sys.executable, "-m", "mpi4py", "-c", SCRIPT]
    subprocess.run(line, env=os.environ | LAUNCHING, check=True)

    alone = saved(pagewood.train({"subsample": 0.5}, xy, 3))
    assert [Path(f"arrays-{rank}.json").read_bytes() for rank in range(3)] == [alone] * 3
    assert Path("files.json").read_bytes() == saved(pagewood.train({}, "shards", 3, label="y"))
    assert Path("error-2").read_text() == "KeyError('mine')"
    assert "rank 2: interrupted" in Path("error-0").read_text()


def test_a_communicator_is_one():
    with pytest.raises(pagewood.ArgumentError, match="`comm` takes"):
        pagewood.Engine(comm="world")
