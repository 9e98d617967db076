"""Tests the package that Python finds: PYTHONPATH=BUILD/python, or one that is installed."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import pagewood

DATA = Path(os.environ.get("PAGEWOOD_DATA", Path(__file__).resolve().parents[3] / "shared/data"))
ROWS = 500

# A shell starts its background jobs with Ctrl-C ignored, and Python then leaves it so.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(pagewood.__file__).resolve().parents[1]), os.pathsep)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def xy():
    """Has missing values, zeros and negatives, a column of few values and a sparse one."""
    random = np.random.default_rng(1)
    x = random.normal(size=(ROWS, 5)).astype(np.float32)
    x[:, 2] = random.integers(-1, 2, ROWS)
    y = (2 * x[:, 0] + x[:, 2] + random.normal(size=ROWS) / 4).astype(np.float32)
    x[random.random(ROWS) < 0.2, 1] = np.nan
    x[random.random(ROWS) < 0.95, 4] = np.nan
    return x, y


@pytest.fixture
def table(xy):
    x, y = xy
    towns = np.array(["Oslo", "Bern", "Łódź", None])[np.arange(ROWS) % 4]
    columns = {name: pa.array(x[:, at], from_pandas=True) for at, name in enumerate("abcde")}
    return pa.table(columns | {"town": towns, "y": y + (towns == "Bern")})


@pytest.fixture
def data(xy):
    with pagewood.ingest(xy, "data.pgw", page_rows=64) as dataset:
        yield dataset


@pytest.fixture
def values():
    return lambda dataset: np.vstack([page.to_numpy() for page in dataset.pages()])


@pytest.fixture
def saved():
    def read(model):
        model.save("saved.json")
        return Path("saved.json").read_bytes()

    return read


@pytest.fixture
def command():
    def run(*words):
        line = [sys.executable, "-m", "pagewood", *map(str, words)]
        return subprocess.run(line, capture_output=True, text=True, timeout=60)

    return run


@pytest.fixture
def flights():
    if not (DATA / "nycflights13_flights.csv.gz").exists():
        pytest.skip(f"the flights are not in {DATA}; set PAGEWOOD_DATA")
    return DATA / "nycflights13_flights.csv.gz"
