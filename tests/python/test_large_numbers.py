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


@pytest.mark.parametrize("scattered", [300, 5000])
@pytest.mark.parametrize("options", [{}, {"no_raw": True, "page_rows": 512}])
def test_a_cluster_among_scattered_values_stays_apart(saved, scattered, options):
    cluster = np.arange(5120)
    x = np.r_[np.linspace(1e9, 1.6e9, scattered).round(), 1.7e9 + cluster][:, None]
    y = np.r_[np.zeros(scattered), cluster // 320 % 2]
    model = fit((x, y), **options)
    # The 40 floats of the cluster would leave a tenth of its rows on the wrong side.
    assert np.mean(abs(model.predict(x) - y)[scattered:] > 0.5) < 0.04
    assert model.schema.origin(0) - 1_700_000_000 in cluster
    assert saved(fit((x[::-1], y[::-1]))) == saved(model)


def test_what_was_rounded_waits_beside_the_cache(monkeypatch, values):
    monkeypatch.setenv("TMPDIR", "absent")
    steps = np.arange(20000) % 8
    frame = pd.DataFrame({"a": 10**9 + steps, "b": 10**12 + 7 - steps})
    data = pagewood.ingest(frame, "data.pgw", page_rows=1000)
    assert_array_equal(values(data), np.c_[steps, 7 - steps])


def test_one_heavy_float_among_scattered_values_is_divided():
    x = np.r_[np.linspace(1e9, 1.6e9, 300).round(), 1.7e9 + np.tile(STEPS, 10)][:, None]
    y = np.r_[np.zeros(300), np.tile(Y, 10)]
    assert_allclose(fit((x, y)).predict(x)[300:], y[300:], atol=0.1)


def test_times_that_merge_within_their_bins_need_no_origin():
    day = np.c_[1_700_000_000 + np.arange(0, 86400, 5)]
    data = pagewood.ingest(day, "data.pgw").append(day[:720] + 86400)
    assert (data.rows, data.schema.origin(0)) == (len(day) + 720, 0)


def test_a_build_that_chooses_no_origin_sketches_once():
    def pages_read(x):
        stats = pagewood.ingest(np.c_[x], page_rows=1024).stats()
        return stats["hits"] + stats["fetches"]["sparse"]

    day = 1_700_000_000 + np.arange(0, 86400, 5)
    assert pages_read(day) == pages_read(day.astype(np.float32))


@pytest.mark.parametrize(
    ("early", "late"),
    [([1e9, 1.5e9], 1.7e9), ([3e9, 3e9 + 1], 5e9), ([3e9, 3e9 + 1], 0), ([1, 2], 20240101)],
)
@pytest.mark.parametrize("write", FORMATS[:2] + FORMATS[3:5])
def test_an_append_that_would_merge_values_is_refused(write, early, late):
    source, options = write(np.array(early, int), np.zeros(2))
    data = pagewood.ingest(source, "data.pgw", **options)
    source, options = write(int(late) + STEPS, Y)
    with pytest.raises(pagewood.InputError, match=r"would merge.*ingest all the rows anew"):
        data.append(source, **options)
    assert pagewood.open("data.pgw").rows == 2


def test_an_append_gives_an_empty_column_its_origin():
    x = np.c_[10**9 + STEPS]
    pagewood.ingest((np.full((2, 1), np.nan), [0, 0]), "data.pgw").append((x[:100], Y[:100]))
    data = pagewood.open("data.pgw").append((x[100:], Y[100:]))
    data.verify()
    assert_allclose(fit(data.recut()).predict(x), Y, atol=1e-4)


def test_what_no_origin_mends_gets_a_warning():
    scattered = np.linspace(1e9, 1.6e9, 60000).round()
    with pytest.warns(pagewood.PagewoodWarning, match="float32 may have merged"):
        pagewood.ingest(np.r_[scattered, 1.7e9 + np.arange(60000) % 5120][:, None])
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


@pytest.mark.parametrize("read", [lambda rows: rows, pagewood.ingest])
@pytest.mark.parametrize("first", [20240101, 1_700_000_001])
def test_a_model_without_an_origin_takes_that_of_the_rows_it_goes_on_with(read, first):
    x = np.c_[first + STEPS + 1000 * (STEPS > 5)]
    coarse = fit((x.astype(np.float32), Y))
    assert coarse.schema.origin(0) == 0
    model = fit(read((x, Y)), init_model=coarse)
    assert_allclose(model.predict(x), Y, atol=1e-4)

    # The old trees send every whole number where they did.
    near = np.c_[first + np.arange(-200, 1200)]
    same = pagewood.train({"eta": 1e-30}, read((x, Y)), rounds=1, init_model=coarse)
    assert same.schema.origin(0) != 0
    assert_array_equal(same.predict(near), coarse.predict(near))


def test_training_does_not_go_on_where_no_origin_serves_both_sides():
    days = np.c_[20240101 + STEPS]
    fine = fit((days, Y))
    with pytest.raises(pagewood.InputError, match="rounds to one"):
        fit(pagewood.ingest((days.astype(np.float32), Y)), init_model=fine)
    with pytest.raises(pagewood.InputError, match="would merge"):
        fit((np.c_[5 * 10**9 + STEPS], Y), init_model=fine)
    with pytest.raises(pagewood.InputError, match="rounds to one"):
        fit((np.c_[5 * 10**9 + STEPS], Y), init_model=fit((np.c_[STEPS], Y)))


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


@pytest.mark.parametrize("as_file", [False, True])
@pytest.mark.parametrize(("far", "weight"), [(1, 1), (1, 0), (120, 0)])
def test_far_labels_do_not_hide_flattened_ones(as_file, far, weight):
    frame = pd.DataFrame({"x": STEPS, "y": 1e9 + Y, "w": 1})
    frame.loc[: far - 1, ["y", "w"]] = 0, weight
    frame.to_csv("rows.csv", index=False)
    with pytest.raises(pagewood.InputError, match="flatten"):
        pagewood.ingest("rows.csv" if as_file else frame, label="y", weight="w")


def test_rare_large_labels_among_zeros_are_not_flattened():
    y = np.where(np.arange(200) < 2, 1e9 + STEPS, 0)
    assert pagewood.ingest((np.c_[STEPS], y)).rows == len(y)


@pytest.mark.parametrize("way", ["csv", "frame", "arrays"])
def test_bounds_that_float32_would_flatten_are_refused(way):
    def ingest(unit):
        frame = pd.DataFrame({"x": STEPS, "a": 1e9 + Y * unit})
        frame["b"] = np.where(STEPS < 3, np.inf, frame["a"] + unit)
        frame.to_csv("rows.csv", index=False)
        source = {"csv": "rows.csv", "frame": frame, "arrays": np.c_[STEPS]}[way]
        lower, upper = (frame["a"], frame["b"]) if way == "arrays" else "ab"
        return pagewood.ingest(source, label_lower_bound=lower, label_upper_bound=upper)

    with pytest.raises(pagewood.InputError, match="flatten"):
        ingest(1)
    assert ingest(1e6 + 1).rows == len(Y)


@pytest.mark.parametrize("write", [FORMATS[1], FORMATS[4], FORMATS[5]])
@pytest.mark.parametrize("first", [19723, 20240101])
def test_days_are_not_taken_for_the_seconds_of_dates(write, first):
    seconds = (19723 + STEPS) * 86400
    model = fit(pd.DataFrame({"x": seconds.astype("M8[s]"), "y": Y}), label="y")
    with pytest.raises(pagewood.InputError, match="look like days"):
        model.predict(write(first + STEPS, Y)[0])
    assert_allclose(model.predict(write(seconds, Y)[0]), Y, atol=1e-4)
    assert_allclose(model.predict(np.array([[86400]])), Y[:1], atol=1e-4)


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
