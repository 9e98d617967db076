"""The bridges to XGBoost and LightGBM."""

import itertools
import signal
import sys
import tracemalloc
import weakref

import lightgbm
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse
import xgboost

import pagewood

ROWS = 600
FLOAT_MAX = np.finfo(np.float32).max
SMALL = {"page_rows": 128, "threads": 1}
GROUPS = np.tile([3, 7, 20], ROWS // 30)


def to_xgboost(data, ref=None):
    return data.to_xgboost(ref=ref)


def to_external(data, ref=None):
    return data.to_xgboost(ref=ref, cache_prefix=f"pages-{data.rows}")


def to_lightgbm(data, ref=None):
    return data.to_lightgbm(reference=ref)


each_matrix = pytest.mark.parametrize("bridge", [to_xgboost, to_external])
each_bridge = pytest.mark.parametrize("bridge", [to_xgboost, to_external, to_lightgbm])


def awkward(seed=1):
    """The labels depend on every column that varies, and on what is missing from each."""
    random = np.random.default_rng(seed)
    columns = {
        "normal": random.normal(size=ROWS),
        "holed": random.normal(size=ROWS),
        "negative": -random.exponential(size=ROWS) - 3,
        "long_tail": random.exponential(size=ROWS) ** 8,
        "few": random.integers(-1, 2, ROWS),
        "flag": random.integers(0, 2, ROWS),
        "present": np.full(ROWS, 5),
        "rare": random.normal(size=ROWS),
        "constant": np.full(ROWS, -7),
        "empty": np.full(ROWS, np.nan),
        "code": random.choice([0, 1, 2, 3, 5, 8], ROWS),
    }
    x = np.column_stack(list(columns.values())).astype(np.float32)
    x[random.random(x.shape) < [0, 0.3, 0.3, 0.3, 0.2, 0.3, 0.5, 0.9, 0, 0, 0.1]] = np.nan
    y = np.isnan(x).sum(axis=1) * 2 + np.nansum(np.sin(3 * np.arcsinh(x)), axis=1)
    return x, y.astype(np.float32), {"feature_names": list(columns), "categorical": ["code"]}


def as_sparse(x):
    rows, columns = np.nonzero(~np.isnan(x))
    return scipy.sparse.csr_matrix((x[rows, columns], (rows, columns)), shape=x.shape)


def fit(made, max_bin=256, valid=None, rounds=6):
    """Returns what predicts from values, and the booster's own predictions from its bins."""
    scored = made if valid is None else valid
    if isinstance(made, xgboost.DMatrix):
        params = {"max_bin": max_bin, "nthread": 1}
        booster = xgboost.train(params, made, rounds, evals=[(scored, "it")], verbose_eval=False)
        return booster.inplace_predict, booster.predict(scored)
    seen = []

    def note(predictions, _):
        seen.append(predictions.copy())
        return "nothing", 0, False

    params = {"min_data_in_leaf": 2, "min_data_per_group": 2, "num_leaves": 63, "verbose": -1}
    params |= {"learning_rate": 0.3, "num_threads": 1}
    booster = lightgbm.train(params, made, rounds, valid_sets=[scored], feval=note)
    return booster.predict, seen[-1]


@each_matrix
@pytest.mark.parametrize("form", [np.asarray, as_sparse])
@pytest.mark.parametrize("max_bin", [2, 3, 16, 256, 1000])
def test_xgboost_has_the_cuts_and_the_bins(bridge, form, max_bin):
    x, y, options = awkward()
    x[:2, 4] = FLOAT_MAX, -FLOAT_MAX
    data = pagewood.ingest((form(x), y), max_bin=max_bin, **options, **SMALL)
    matrix = bridge(data)
    offsets, cuts = matrix.get_quantile_cut()
    theirs = np.split(cuts, offsets[1:-1].astype(int))
    for feature in range(10):
        ours, inner = data.cuts[feature], theirs[feature][1:-1]
        np.testing.assert_array_equal(inner[: len(ours)], ours)
        assert inner[len(ours) :].tolist() in ([], [FLOAT_MAX])
        assert len(inner) < max_bin
        assert theirs[feature][-1] == np.inf
    np.testing.assert_array_equal(theirs[10], range(9))
    assert matrix.feature_types == ["float"] * 10 + ["c"]
    assert matrix.num_nonmissing() == np.count_nonzero(~np.isnan(x))
    if bridge is to_xgboost:
        held = matrix.get_data().tocsc()
        for feature in range(10):
            present = x[~np.isnan(x[:, feature]), feature]
            np.testing.assert_array_equal(
                np.searchsorted(data.cuts[feature], held[:, feature].data, "right"),
                np.searchsorted(data.cuts[feature], present, "right"),
            )


def test_xgboost_has_the_cuts_of_many_bins():
    x = np.arange(70000, dtype=np.float32)[:, None]
    data = pagewood.ingest(x, max_bin=65536, threads=1)
    assert len(data.cuts[0]) == 65535
    np.testing.assert_array_equal(data.to_xgboost().get_quantile_cut()[1][1:-1], data.cuts[0])


@each_bridge
@pytest.mark.parametrize("form", [np.asarray, as_sparse])
@pytest.mark.parametrize("max_bin", [2, 5, 256])
def test_models_hold_for_the_original_values(bridge, form, max_bin):
    x, y, options = awkward()
    data = pagewood.ingest((form(x), y), max_bin=max_bin, no_raw=True, **options, **SMALL)
    predict, from_bins = fit(bridge(data), max_bin)
    assert np.mean((from_bins - y) ** 2) < np.var(y) / 4
    np.testing.assert_allclose(predict(x), from_bins, rtol=1e-6)


def test_lightgbm_splits_at_every_cut_and_nowhere_else():
    x = np.linspace(-1, 1.5, ROWS, dtype=np.float32)[:, None]
    data = pagewood.ingest((x, x[:, 0]), max_bin=16, **SMALL)
    params = {"min_data_in_leaf": 1, "verbose": -1, "num_threads": 1}
    booster = lightgbm.train(params, data.to_lightgbm(), 1)
    steps = np.flatnonzero(np.diff(booster.predict(x))) + 1
    np.testing.assert_array_equal(x[steps, 0], data.cuts[0])
    assert ".json" not in booster.model_to_string()


@each_bridge
def test_doubles_go_where_their_floats_do(bridge):
    x = (np.arange(ROWS) % 40 / 10 - 2)[:, None]
    predict, from_bins = fit(bridge(pagewood.ingest((x, np.sin(9 * x[:, 0])), **SMALL)))
    np.testing.assert_allclose(predict(x), from_bins, rtol=1e-6)


@each_bridge
def test_views(bridge):
    x, y, options = awkward()
    mask = np.arange(ROWS) % 3 > 0
    mask[128:256] = False
    kept = [1, 4, 6, 10]
    view = pagewood.ingest((x, y), **options, **SMALL).view(mask, features=kept)
    made = bridge(view)
    names = made.get_feature_name() if bridge is to_lightgbm else made.feature_names
    assert names == ["holed", "few", "present", "code"]
    np.testing.assert_array_equal(made.get_label(), y[mask])
    predict, from_bins = fit(made)
    assert np.std(from_bins) > 1
    np.testing.assert_allclose(predict(x[mask][:, kept]), from_bins, rtol=1e-6)


@each_bridge
def test_validation_sets(bridge):
    x, y, options = awkward()
    data = pagewood.ingest((x, y), max_bin=8, **options, **SMALL)
    other = awkward(2)[0][:500]
    other[:, :10] *= 100
    made = bridge(data)
    valid = pagewood.ingest((other, y[:500]), reference=data)
    predict, from_bins = fit(made, 8, bridge(valid, made))
    np.testing.assert_allclose(predict(other), from_bins, rtol=1e-6)

    with pytest.raises(pagewood.ArgumentError, match="other bins"):
        bridge(pagewood.ingest((other, y[:500]), max_bin=8, **options), made)
    with pytest.raises(pagewood.ArgumentError, match="other features"):
        bridge(valid.view(features=[0]), made)
    for foreign in (xgboost.DMatrix(x), lightgbm.Dataset(x), data, 1):
        with pytest.raises(pagewood.ArgumentError, match="gave for the training set"):
            bridge(valid, foreign)


@each_bridge
def test_categories_go_by_name(bridge):
    # XGBoost 3.2 misreads a data frame's categories unless they are ASCII.
    lodz = "Lodz" if xgboost.__version__.startswith("3.2.") else "Łódź"
    towns = np.array(["Oslo", lodz, "Bern", None, "Zug", "Graz"])[np.arange(ROWS) % 6]
    sizes = np.arange(ROWS) % 7
    y = np.arange(ROWS) % 6 % 4 * 3.0 + sizes % 2
    table = pa.table({"town": towns, "zip": sizes, "y": y})
    data = pagewood.ingest(table, label="y", categorical="zip", **SMALL)
    made = bridge(data)
    predict, from_bins = fit(made)
    assert np.corrcoef(from_bins, y)[0, 1] > 0.99
    coded_otherwise = pd.Categorical(towns, ["Zug", "Bern", "Graz", "Oslo", lodz])
    frame = pd.DataFrame({"town": coded_otherwise, "zip": pd.Categorical(sizes)})
    np.testing.assert_allclose(predict(frame), from_bins, rtol=1e-6)
    codes = np.vstack([page.to_numpy() for page in data.pages()])
    np.testing.assert_allclose(predict(codes), from_bins, rtol=1e-6)
    predict, from_bins = fit(made, valid=bridge(data.view(slice(1, 4)), made))
    np.testing.assert_allclose(predict(frame[1:4]), from_bins, rtol=1e-6)


@each_bridge
@pytest.mark.parametrize("values", [[3, 7, 12, 25, 40], [94107, -5, 10001, 2**40, 8]])
@pytest.mark.parametrize("with_text", [False, True])
def test_integer_categories_go_by_value(bridge, values, with_text):
    codes = np.arange(ROWS) % 5
    frame = pd.DataFrame({"zip": pd.Categorical.from_codes(codes, values)})
    if with_text:
        frame["town"] = pd.Categorical.from_codes(np.arange(ROWS) % 2, ["Oslo", "Bern"])
    predict, from_bins = fit(bridge(pagewood.ingest(frame, label=codes * 1.0, **SMALL)))
    assert np.corrcoef(from_bins, codes)[0, 1] > 0.99
    part = frame[codes > 1]
    part = part.assign(zip=part.zip.cat.set_categories(values[:1:-1]))
    np.testing.assert_allclose(predict(part), from_bins[codes > 1], rtol=1e-6)


def test_xgboost_asks_a_wide_table_for_codes(monkeypatch):
    monkeypatch.setattr(pagewood._xgboost, "_NAMED_FEATURES_MAX", 1)
    codes = np.arange(ROWS) % 2
    frame = pd.DataFrame({"town": pd.Categorical.from_codes(codes, ["Oslo", "Bern"]), "x": 0.0})
    with pytest.warns(pagewood.PagewoodWarning, match="'town' becomes 'town_code'"):
        predict, from_bins = fit(pagewood.ingest(frame, label=codes * 1.0).to_xgboost())
    with pytest.raises(ValueError, match="town_code"):
        predict(frame)
    coded = pd.DataFrame({"town_code": 1 - codes, "x": 0.0})
    np.testing.assert_allclose(predict(coded), from_bins, rtol=1e-6)


def test_max_bin():
    x = np.linspace(0, 1, ROWS, dtype=np.float32)[:, None]
    train, valid = pagewood.ingest((x, x[:, 0]), **SMALL).split(0.2)
    matrix = train.to_xgboost(max_bin=8)
    evals = [(valid.to_xgboost(ref=matrix), "valid")]
    booster = xgboost.train({"max_bin": 8}, matrix, 3, evals=evals, verbose_eval=False)
    assert len(np.unique(booster.inplace_predict(x))) == 8
    for params in ({"verbose": -1}, {"verbose": -1, "max_bin": 8}):
        made = train.to_lightgbm(max_bin=8)
        booster = lightgbm.train(params, made, 3, valid_sets=[valid.to_lightgbm(reference=made)])
        assert len(np.unique(booster.predict(x))) == 8
    with pytest.raises(pagewood.ArgumentError, match="other bins"):
        valid.to_xgboost(ref=matrix, max_bin=16)


def test_lightgbm_keeps_all_categories_or_the_commonest(monkeypatch):
    x = np.concatenate([np.arange(400), np.repeat([0, 200, 399], 70)])[:, None]
    data = pagewood.ingest((x, x[:, 0] % 7), categorical=[0], **SMALL)
    assert data.to_lightgbm().feature_num_bin(0) == 401
    monkeypatch.setattr(pagewood._lightgbm, "_REFERENCE_CELLS", 1)
    made = data.to_lightgbm()
    assert made.feature_num_bin(0) == 257
    predict, from_bins = fit(made)
    np.testing.assert_allclose(predict(x), from_bins, rtol=1e-6)
    assert predict(x[[0]]) < predict(x[[200]]) - 2


@pytest.fixture
def described():
    x, y, options = awkward()
    random = np.random.default_rng(3)
    fields = {
        "label": y,
        "base_margin": random.random((ROWS, 3), np.float32),
        "label_lower_bound": y - 1,
        "label_upper_bound": np.where(y > 8, np.inf, y),
        "group": GROUPS,
        "group_weight": random.random(len(GROUPS), np.float32),
        "feature_weights": random.random(11, np.float32),
    }
    data = pagewood.ingest((x, fields), **options, **SMALL)
    return data.view(slice(30, 330), features=range(2, 11)), fields


@each_matrix
def test_xgboost_has_the_metadata(bridge, described):
    view, fields = described
    matrix = bridge(view)
    for name in ("label", "base_margin", "label_lower_bound", "label_upper_bound"):
        np.testing.assert_array_equal(
            matrix.get_float_info(name).ravel(), fields[name][30:330].ravel()
        )
    np.testing.assert_array_equal(matrix.get_group(), GROUPS[3:33])
    np.testing.assert_array_equal(matrix.get_weight(), fields["group_weight"][3:33])
    np.testing.assert_array_equal(
        matrix.get_float_info("feature_weights"), fields["feature_weights"][2:]
    )


def test_lightgbm_has_the_metadata(described):
    view, fields = described
    with pytest.warns(pagewood.PagewoodWarning, match="is left out") as warned:
        made = view.to_lightgbm()
    assert [warning.filename for warning in warned] == [__file__] * 3
    weights = np.repeat(fields["group_weight"], GROUPS)
    np.testing.assert_array_equal(made.get_field("label"), fields["label"][30:330])
    np.testing.assert_array_equal(made.get_field("weight"), weights[30:330])
    np.testing.assert_array_equal(made.get_field("init_score"), fields["base_margin"][30:330])
    np.testing.assert_array_equal(np.diff(made.get_field("group")), GROUPS[3:33])


def test_row_weights_and_several_targets():
    x, y, _ = awkward()
    labels, weights = np.column_stack([y, -y]), np.abs(y)
    data = pagewood.ingest(x, label=labels, weight=weights, **SMALL)
    matrix = data.to_xgboost()
    np.testing.assert_array_equal(matrix.get_label().reshape(ROWS, 2), labels)
    np.testing.assert_array_equal(matrix.get_weight(), weights)
    with pytest.raises(pagewood.InputError, match="one label for each row"):
        data.to_lightgbm()
    with pytest.raises(pagewood.InputError, match="one weight for each query group"):
        pagewood.ingest(x, label=y, weight=weights, group=GROUPS).to_xgboost()


def test_names_that_a_booster_refuses():
    data = pagewood.ingest(np.eye(4), feature_names=["a<b", "a_b", "c: d", "é[0]"])
    with pytest.warns(pagewood.PagewoodWarning, match="'a<b' becomes 'a_b_'") as warned:
        assert data.to_xgboost().feature_names == ["a_b_", "a_b", "c: d", "é_0_"]
    assert warned[0].filename == __file__
    with pytest.warns(pagewood.PagewoodWarning, match="2 of the feature names"):
        assert data.to_lightgbm().get_feature_name() == ["a<b", "a_b", "c__d", "é_0_"]


def peak_of(call):
    tracemalloc.start()
    try:
        return call(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_a_wide_table_stays_sparse_for_xgboost():
    rows, width = 2000, 3000
    x = scipy.sparse.csr_matrix((np.zeros(rows), np.arange(rows), range(rows + 1)), (rows, width))
    data = pagewood.ingest(x, categories={0: ["only"]}, threads=1)
    matrix, peak = peak_of(data.to_xgboost)
    assert (matrix.num_row(), matrix.num_col(), matrix.num_nonmissing()) == (rows, width, rows)
    assert peak < rows * width / 4


@each_bridge
def test_the_table_is_never_in_memory(bridge, monkeypatch):
    monkeypatch.setattr(pagewood._bridge, "_BLOCK_CELLS", 4000)
    x = np.random.default_rng(1).integers(0, 4, (8000, 40)).astype(np.float32)
    data = pagewood.ingest((x, x[:, 0]), page_rows=192, threads=1)
    made, peak = peak_of(lambda: bridge(data))
    assert peak < x.nbytes / 2
    predict, from_bins = fit(made, rounds=1)
    np.testing.assert_allclose(predict(x), from_bins, rtol=1e-6)
    assert np.corrcoef(from_bins, x[:, 0])[0, 1] > 0.99


@each_bridge
@pytest.mark.parametrize("kind", [LookupError, SystemExit, "Ctrl-C"])
def test_exceptions_come_back_from_any_page_of_any_pass(bridge, kind, monkeypatch):
    data = pagewood.ingest(awkward()[:2], page_rows=320, threads=1)
    decode, calls = pagewood.Page.decode, 0
    failure = KeyboardInterrupt() if kind == "Ctrl-C" else kind()

    def failing(page):
        nonlocal calls
        calls += 1
        if calls == fatal and kind == "Ctrl-C":
            signal.raise_signal(signal.SIGINT)
        elif calls == fatal:
            raise failure
        return decode(page)

    fatal = 0
    monkeypatch.setattr(pagewood.Page, "decode", failing)
    bridge(data)
    assert calls >= 2
    for fatal in range(1, calls + 1):
        calls = 0
        with pytest.raises(type(failure)) as caught:
            bridge(data)
        assert kind == "Ctrl-C" or caught.value is failure
        assert calls == fatal
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_ctrl_c_while_xgboost_itself_works(data, monkeypatch):
    entered, wrapper = itertools.count(), xgboost.DataIter._next_wrapper

    def interrupted(*arguments):
        if next(entered) == 12:
            signal.raise_signal(signal.SIGINT)
        return wrapper(*arguments)

    monkeypatch.setattr(xgboost.DataIter, "_next_wrapper", interrupted)
    with pytest.raises(KeyboardInterrupt):
        data.to_xgboost()


@each_bridge
def test_the_result_needs_neither_the_dataset_nor_the_directory(bridge, monkeypatch):
    x, y, _ = awkward()
    data = pagewood.ingest((x, y), **SMALL)
    made, alive = bridge(data), weakref.ref(data)
    del data
    assert alive() is None
    monkeypatch.chdir("..")
    predict, from_bins = fit(made, rounds=1)
    np.testing.assert_allclose(predict(x), from_bins, rtol=1e-6)


@pytest.mark.parametrize(("bridge", "name"), [(to_xgboost, "xgboost"), (to_lightgbm, "lightgbm")])
def test_an_absent_booster(bridge, name, data, monkeypatch):
    monkeypatch.setitem(sys.modules, name, None)
    with pytest.raises(ImportError, match=f"pip install {name}"):
        bridge(data)
