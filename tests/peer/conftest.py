"""Trains through the command line in $PAGEWOOD, and loads the result into XGBoost."""

import csv
import gzip
import json
import os
import subprocess
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest
import xgboost

ROOT = Path(__file__).resolve().parents[2]
PAGEWOOD = Path(os.environ.get("PAGEWOOD", ROOT / "build/src/cli/pagewood")).resolve()
DATA = Path(os.environ.get("PAGEWOOD_DATA", ROOT.parent / "shared/data"))
MISSING = {"", "NA"}


def pagewood(*words):
    done = subprocess.run([PAGEWOOD, *map(str, words), "--quiet"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def number(cell):
    return datetime.fromisoformat(cell).timestamp() if cell.endswith("Z") else float(cell)


def read_lines(path):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", newline="") as file:
        return file.readlines()


class Model:
    """Rows are encoded for XGBoost from the model file alone, as whoever deploys it would."""

    def __init__(self, path):
        self.path = path
        stored = json.loads(path.read_text())
        self.names = json.loads(stored["learner"]["attributes"]["pagewood"])
        self.trees = stored["learner"]["gradient_booster"]["model"]["trees"]
        self.booster = xgboost.Booster(model_file=path)

    def splits(self, *keys):
        """The given arrays' entries at every inner node."""
        return {
            tuple(tree[key][node] for key in keys)
            for tree in self.trees
            for node, left in enumerate(tree["left_children"])
            if left != -1
        }

    def encode_column(self, feature, cells):
        categories = self.names["categories"].get(str(feature))
        if isinstance(categories, list):
            codes = {name: code for code, name in enumerate(categories)}
            return [codes.get(cell, np.nan) for cell in cells]
        values = np.array([np.nan if cell in MISSING else number(cell) for cell in cells])
        return values if categories is None else np.where(values < categories, values, np.nan)

    def encode_csv(self, path, delimiter=",", columns=None):
        """Features are found by the header's names, or are at `columns` if there is none."""
        rows = list(csv.reader(read_lines(path), delimiter=delimiter))
        if columns is None:
            header = rows.pop(0)
            columns = [header.index(name) for name in self.names["feature_names"]]
        return np.column_stack(
            [
                self.encode_column(feature, [row[column] for row in rows])
                for feature, column in enumerate(columns)
            ]
        )

    def encode_libsvm(self, path):
        lines = read_lines(path)
        matrix = np.full((len(lines), self.booster.num_features()), np.nan)
        for row, line in enumerate(lines):
            for entry in line.split()[1:]:
                index, value = entry.split(":")
                matrix[row, int(index)] = float(value)
        return matrix

    def named(self, matrix):
        matrix.feature_names = self.booster.feature_names
        return matrix

    def assert_agrees(self, path, matrix, *options):
        """Pagewood's predictions from a file are XGBoost's from the matrix."""
        lines = pagewood("predict", self.path, path, *options).splitlines()
        ours = np.loadtxt(lines, delimiter=",")
        theirs = self.booster.predict(self.named(xgboost.DMatrix(matrix.astype(np.float32))))
        assert ours.shape == theirs.shape
        assert np.ptp(theirs, axis=0).min() > 0, "a constant model would prove nothing"
        np.testing.assert_allclose(ours, theirs, rtol=1e-5, equal_nan=False)


@pytest.fixture
def train(tmp_path):
    def run(data, *options):
        path = tmp_path / "model.json"
        pagewood("train", data, "-o", path, "--rounds", 20, *options)
        return Model(path)

    return run


@pytest.fixture
def real_file():
    def find(name):
        if not (DATA / name).exists():
            pytest.skip(f"{name} is not in {DATA}; set PAGEWOOD_DATA")
        return DATA / name

    return find
