"""Files as NumPy and Python's own modules write them."""

import csv
from datetime import datetime, timedelta, timezone

import numpy as np
import pytest
from conftest import pagewood


def cuts(path, *options):
    cache = path.with_suffix(".pgw")
    pagewood("ingest", path, "-o", cache, *options)
    return pagewood("cuts", cache)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("kind", ["<f2", ">f2", ">f8", np.longdouble, "i1", ">u2", "<i8", bool])
def test_arrays_equal_their_text(tmp_path, kind, order):
    table = np.array(np.random.default_rng(0).uniform(0, 100, (200, 5)) - 0.5, kind, order=order)
    np.save(tmp_path / "array.npy", table)
    np.savetxt(tmp_path / "text.txt", table.astype(np.float32), header="f0 f1 f2 f3 f4")
    assert cuts(tmp_path / "array.npy") == cuts(tmp_path / "text.txt")


def test_dates_deploy_as_seconds_since_1970(tmp_path, train):
    zone = timezone(timedelta(hours=-5, minutes=-30))
    seconds = np.random.default_rng(0).integers(0, 2_000_000_000, 1000).tolist()
    path = tmp_path / "export.csv"
    with path.open("w", newline="", encoding="utf-16") as file:
        rows = csv.writer(file, delimiter=";")
        rows.writerow(["when", "y"])
        rows.writerows([datetime.fromtimestamp(each, zone), each // 10**8 % 3] for each in seconds)
    model = train(path, "--label", "y", "--encoding", "UTF-16")
    model.assert_agrees(path, np.array(seconds)[:, None], "--encoding", "UTF-16")
