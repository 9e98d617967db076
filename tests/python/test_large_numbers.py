"""Whole numbers and times stay apart beyond the 24 bits of float32."""

import pickle
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import xgboost
from numpy.testing import assert_allclose, assert_array_equal

import pagewood

PARAMS = {"eta": 1, "reg_lambda": 0, "min_child_weight": 0}
DAYS = [20240103, 20240104, 20240105, 20240106]
STEPS = np.arange(200) % 8
Y = (STEPS * 5 % 8).astype(float)


def fit(source, **options):
    return pagewood.train(PARAMS, source, rounds=3, **options)


def as_libsvm(x, y):
    Path("rows.svm").write_text("".join(f"{b} 0:{a}\n" for a, b in zip(x, y, strict=True)))
    return "rows.svm", {}


def as_csv(x, y):
    pd.DataFrame({"x": x, "y": y}).to_csv("rows.csv", index=False)
    return "rows.csv", {"label": "y"}


def as_npy(x, y):
    np.save("rows.npy", np.column_stack([x, y.astype(x.dtype)]))
    return "rows.npy", {"label": 1}


FORMATS = [
    as_csv,
    as_libsvm,
    as_npy,
    lambda x, y: (pd.DataFrame({"x": x, "y": y}), {"label": "y"}),
    lambda x, y: (x[:, None], {"label": y}),
    lambda x, y: (scipy.sparse.csr_matrix(x[:, None]), {"label": y}),
]


@pytest.mark.parametrize("write", FORMATS)
@pytest.mark.parametrize("first", [2**24, 20240125, -(2**40), 2**62 + 2**20])
def test_neighbours_stay_apart(write, first):
    source, options = write(first + STEPS, Y)
    model = pickle.loads(pickle.dumps(fit(source, **options)))
    assert_allclose(model.predict(source), Y, atol=1e-4)
    assert_allclose(model.predict((first + STEPS)[:, None]), Y, atol=1e-4)


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_close_times_stay_apart(unit):
    frame = pd.DataFrame({"x": np.datetime64("2026-03-01") + STEPS.astype(f"m8[{unit}]"), "y": Y})
    frame.to_csv("rows.csv", index=False)
    model = fit(frame, label="y")
    assert_allclose(model.predict("rows.csv"), Y, atol=1e-4)


@pytest.mark.parametrize(
    "options", [{"page_rows": 16}, {"no_raw": True}, {"page_rows": 16, "no_raw": True}]
)
def test_the_origin_follows_from_the_set_of_values(saved, options):
    x = 10**9 + np.sort(STEPS)[:, None]
    y = Y[np.argsort(STEPS, kind="stable")]
    expected = saved(fit((x, y)))
    batches = [(x[at : at + 25], y[at : at + 25]) for at in range(175, -1, -25)]
    assert saved(fit(iter(batches), **options)) == expected


def test_small_values_beside_large_ones_stay_apart_too():
    x = np.where(STEPS < 2, STEPS, 20240101 + STEPS)[:, None]
    assert_allclose(fit((x, Y)).predict(x), Y, atol=1e-4)


def test_ordinary_columns_get_no_origin():
    x = np.column_stack([STEPS, np.arange(200) * 10**9, STEPS * 86400 + 1_700_000_000])
    schema = pagewood.ingest(x).schema
    assert [schema.origin(feature) for feature in range(3)] == [0, 0, 0]


def test_appends_validation_and_other_caches_share_the_meaning():
    x = 10**9 + STEPS[:, None]
    early, late = STEPS < 4, STEPS >= 4
    data = pagewood.ingest((x[early], Y[early]), "data.pgw").append((x[late], Y[late])).recut()
    model = fit(data, valid=(x, Y))
    assert model.history[-1].metrics["valid-rmse"] < 1e-4

    other = pagewood.ingest((x[late], Y[late]))
    assert other.schema.origin(0) != data.schema.origin(0)
    assert_allclose(model.predict(other), Y[late], atol=1e-4)
    assert_allclose(fit((x[late], Y[late]), init_model=model).predict(x), Y, atol=1e-4)


def test_a_few_packed_days_leave_room_for_those_that_are_appended():
    first = pagewood.ingest((np.array([[20230102], [20230602]]), [0, 0]), "data.pgw")
    x = 20240101 + STEPS[:, None]
    assert_allclose(fit(first.append((x, Y)).recut()).predict(x), Y, atol=1e-4)


@pytest.mark.parametrize("order", [1, -1])
def test_packed_days_stay_apart_however_many_they_are(order):
    years = pd.date_range("2020-01-01", "2023-12-31").strftime("%Y%m%d").astype(int)
    recent = 20240101 + np.tile(STEPS, 40)
    x, y = np.r_[0, years, recent], np.r_[np.zeros(len(years) + 1), np.tile(Y, 40)]
    model = fit((x[::order, None], y[::order]))
    assert model.schema.origin(0) == 10**7
    assert_allclose(model.predict(recent[:200, None]), Y, atol=0.3)


def test_fractions_of_the_size_of_packed_days_stay_apart():
    x = 2e7 + STEPS[:, None] / 8
    assert_allclose(fit((x, Y)).predict(x), Y, atol=1e-4)


def test_one_large_value_alone_gets_no_origin():
    first = pagewood.ingest((np.full((2, 1), 4294967295), [0, 0]), "data.pgw")
    data = first.append((STEPS[:, None], Y)).recut()
    assert_allclose(fit(data).predict(STEPS[:, None]), Y, atol=1e-4)


def test_what_no_origin_mends_gets_a_warning():
    scattered = np.linspace(1e9, 1.6e9, 300).round()
    with pytest.warns(pagewood.PagewoodWarning, match="float32 may have merged"):
        pagewood.ingest(np.r_[scattered, 1.7e9 + np.arange(5120)][:, None])
    sessions = 1.6e9 + np.arange(60) // 4 * 7e6 + np.arange(60) % 4 / 4
    with pytest.warns(pagewood.PagewoodWarning, match="float32 cannot tell apart"):
        pagewood.ingest(sessions[:, None])


def test_a_cache_of_format_2_keeps_its_origin_and_opens_in_later_releases(values):
    with tarfile.open(Path(__file__).with_name("cache-format-2.tar.gz")) as archive:
        archive.extractall(filter="data")
    data = pagewood.open("days.pgw")
    data.verify()
    assert_array_equal(data.schema.origin("day") + values(data)[:, 0].astype(int), DAYS)
    assert_array_equal(data.field("label"), [1, 2, 3, 4])

    # The first release would take the differences for values, so it must refuse such a cache.
    for x, number in [(DAYS, 2), ([1, 2, 3, 4], 1)]:
        grown = pagewood.ingest(np.c_[x], f"{number}.pgw").append(np.c_[x] + 1).recut()
        assert Path(grown.path, "pagewood.manifest").read_bytes()[8] == number


def test_training_does_not_go_on_where_only_one_side_has_an_origin():
    days = np.c_[[20240103, 20240104, 20240108, 20240206]]
    coarse = fit((days.astype(np.float32), [1, 2, 3, 4]))
    assert coarse.schema.origin(0) == 0
    with pytest.raises(pagewood.InputError, match="the initial model would round to one"):
        fit(pagewood.ingest((days, [1, 2, 3, 4])), init_model=coarse)
    with pytest.warns(pagewood.PagewoodWarning, match="no tree has a split"):
        fine = fit((days, [1, 1, 1, 1]))
    with pytest.raises(pagewood.InputError, match="the cache has rounded to one"):
        fit(pagewood.ingest((days.astype(np.float32), [1, 2, 3, 4])), init_model=fine)


def test_xgboost_asks_for_the_shifted_column_by_another_name():
    frame = pd.DataFrame({"day": 20240101 + STEPS, "y": Y})
    model = fit(frame, label="y")
    model.save("model.json")
    booster = xgboost.Booster(model_file="model.json")
    origin = int(model.schema.origin("day"))
    assert booster.feature_names == [f"day - {origin}"]
    with pytest.raises(ValueError, match="feature_names mismatch"):
        booster.predict(xgboost.DMatrix(frame[["day"]]))
    shifted = pd.DataFrame({f"day - {origin}": frame["day"] - origin})
    assert_array_equal(booster.predict(xgboost.DMatrix(shifted)), model.predict(frame))

    bridged = pagewood.ingest(frame, label="y").to_xgboost()
    assert bridged.feature_names == booster.feature_names


@pytest.mark.parametrize("write", FORMATS[:2] + FORMATS[3:])
def test_labels_that_float32_would_flatten_are_refused(write):
    source, options = write(STEPS, 1.7e9 + Y)
    with pytest.raises(pagewood.InputError, match="float32"):
        pagewood.ingest(source, **options)
    source, options = write(STEPS, 1.7e9 + Y * 1e6 + 1)
    assert pagewood.ingest(source, **options).rows == len(Y)


def test_clusters_that_no_origin_serves_are_refused():
    frame = pd.DataFrame({"id": STEPS + np.where(STEPS < 4, 10**12, 10**15), "y": Y})
    with pytest.raises(pagewood.InputError, match=r'"id" has values so far apart.*categorical'):
        fit(frame, label="y")
    assert_allclose(fit(frame, label="y", categorical=["id"]).predict(frame), Y, atol=1e-4)


@pytest.mark.parametrize("write", [FORMATS[0], FORMATS[3], FORMATS[4]])
def test_long_fractions_that_merge_get_a_warning(write):
    source, options = write(48.137154 + STEPS * 1e-7, Y)
    with pytest.warns(pagewood.PagewoodWarning, match="float32"):
        pagewood.ingest(source, **options)
