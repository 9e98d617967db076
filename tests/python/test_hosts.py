"""What the package takes of its host: memory for Parquet, processors, and signals."""

import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import pagewood

GROWTH = """
import re, pyarrow.parquet, pagewood
def mebibytes(key):
    return int(re.search(key + r":\\s*(\\d+)", open("/proc/self/status").read())[1]) >> 10
before = mebibytes("VmRSS")
print(pagewood.ingest("t.parquet", label="y", memory="64M", max_bin=8).rows)
print(mebibytes("VmHWM") - before)
"""

BINDING = """
import ctypes, os, sys
if sys.argv[1:]:
    ctypes.CDLL("libgomp.so.1")
import numpy as np, pagewood
x = np.arange(1e5).reshape(-1, 4)
data = pagewood.ingest((x, x[:, 0]), page_rows=1000)
others = {int(name) for name in os.listdir("/proc/self/task")} - {os.getpid()}
print(data.stats()["threads"], min(len(os.sched_getaffinity(thread)) for thread in others))
"""


def run(script, *words, **environment):
    line = [sys.executable, "-c", script, *words]
    done = subprocess.run(line, env=os.environ | environment, stdout=subprocess.PIPE, check=True)
    return list(map(int, done.stdout.split()))


def numbers(rows, columns):
    values = np.arange(rows, dtype=np.float32) % 7
    return pa.table({f"f{at}": values for at in range(columns)} | {"y": values})


def long_text():
    codes = np.arange(400_000, dtype=np.int32) % 100
    names = [f"name {code}".ljust(1000, "x") for code in range(100)]
    texts = pa.DictionaryArray.from_arrays(pa.array(codes, mask=np.arange(400_000) < 9999), names)
    return pa.table({"c": texts, "y": codes})


@pytest.mark.parametrize(
    ("make", "group_rows"),
    [(long_text, None), (lambda: numbers(100, 10_000), 50), (lambda: numbers(10_000, 11), 1)],
    ids=["long text", "many columns", "many row groups"],
)
def test_parquet_stays_in_the_budget(make, group_rows):
    table = make()
    pq.write_table(table, "t.parquet", group_rows, store_schema=False)
    rows, growth = run(GROWTH)
    assert rows == len(table)
    assert growth <= 64 + 32


@pytest.mark.parametrize("words", [(), ("loaded already",)])
def test_variables_that_bind_threads_leave_all_processors(words):
    assert run(BINDING, *words, OMP_PROC_BIND="master", OMP_PLACES="threads") == run(BINDING)


def test_threads_share_a_tight_budget(saved):
    x = np.random.default_rng(0).random((50_000, 40), dtype=np.float32)
    engine = pagewood.Engine(memory="20M")

    def work(_):
        data = pagewood.ingest((x, x[:, 0]), engine=engine)
        return pagewood.train({"max_depth": 7}, data, rounds=1)

    with ThreadPoolExecutor(5) as pool:
        assert {saved(model) for model in pool.map(work, range(5))} == {saved(work(0))}
    assert engine.stats()["peak_bytes"] <= 20 << 20


def test_signals_do_not_end_a_write_to_a_pipe(data, saved):
    model = pagewood.train({}, data, rounds=40)
    os.mkfifo("pipe")

    def read_slowly():
        with Path("pipe").open("rb") as pipe:
            for _ in range(20):
                signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)
                time.sleep(0.005)
            return pipe.read()

    before = signal.signal(signal.SIGUSR1, lambda *_: None)
    with ThreadPoolExecutor(1) as pool:
        read = pool.submit(read_slowly)
        model.save("pipe")
    signal.signal(signal.SIGUSR1, before)
    assert len(read.result()) > 1 << 16
    assert read.result() == saved(model)
