"""Objectives whose predictions are not one value for each margin, from Python and the command."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pagewood

QUANTILES = {"objective": "reg:quantileerror", "quantile_alpha": [0.1, 0.5, 0.9], "max_depth": 3}


def test_softmax_predicts_the_class_of_the_highest_margin(xy):
    x, y = xy
    models = [
        pagewood.train({"objective": objective}, (x, np.digitize(y, [-1, 1])), rounds=3)
        for objective in ("multi:softmax", "multi:softprob")
    ]
    softmax = pickle.loads(pickle.dumps(models[0]))
    assert_array_equal(softmax.predict(x), models[1].predict(x).argmax(axis=1))
    assert_array_equal(softmax.predict(x, margins=True), models[1].predict(x, margins=True))


def test_quantiles_cover_their_shares_and_do_not_cross(xy):
    x, y = xy
    model = pagewood.train(QUANTILES, xy, rounds=150, threads=1)
    predictions, margins = model.predict(x), model.predict(x, margins=True)
    assert (np.diff(margins) < 0).any()
    assert_array_equal(predictions, np.sort(margins))
    assert_allclose((y[:, None] <= predictions).mean(axis=0), [0.1, 0.5, 0.9], atol=0.04)


@pytest.mark.parametrize("weighted", [False, True])
def test_outputs_start_at_the_labels_quantiles(xy, weighted):
    x, y = xy
    alphas = (np.arange(100) + 0.37) / 100
    weights = np.random.default_rng(2).integers(0, 4, len(y)) if weighted else np.ones(len(y))
    params = QUANTILES | {"quantile_alpha": alphas.tolist(), "eta": 0, "max_depth": 1}
    model = pagewood.train(params, xy, rounds=1, threads=1, weight=weights, page_rows=64)
    expected = np.quantile(y, alphas, weights=weights, method="inverted_cdf")
    assert_array_equal(model.predict(x[:1])[0], expected)


@pytest.mark.parametrize("objective", ["reg:absoluteerror", "reg:quantileerror"])
def test_the_labels_unit_and_weightless_rows_change_nothing(xy, objective):
    x, y = xy
    weights = np.arange(len(y)) % 9
    params = {"objective": objective, "max_depth": 3}

    def fit(labels):
        return pagewood.train(params, (x, labels), rounds=5, threads=1, weight=weights).predict(x)

    expected = fit(y)
    assert_array_equal(fit(np.where(weights, y, 1e30)), expected)
    for unit in 2.0**-60, 2.0**60:
        assert_array_equal(fit(y * unit), expected * unit)


def test_the_spelling_of_the_quantiles_leaves_no_trace(xy, saved):
    files = {
        saved(pagewood.train(QUANTILES | {"quantile_alpha": alphas}, xy, rounds=1))
        for alphas in ([0.1, 0.9], "0.10,.9", " [1e-1, 0.9]", np.float32([0.1, 0.9]))
    }
    assert len(files) == 1


def test_cross_validation_stops_by_the_quantile_loss(xy):
    result = pagewood.cross_validate(
        QUANTILES | {"eta": 1.5, "early_stopping": 3}, xy, rounds=200, folds=3, threads=1
    )
    losses = [each.metrics["valid-quantile"].mean for each in result.history]
    assert len(losses) < 200
    assert [model.rounds for model in result.models] == [np.argmin(losses) + 1] * 3


@pytest.mark.parametrize(
    ("objective", "alike", "edges"),
    [("multi:softmax", "multi:softprob", [-1, 1]), ("binary:logitraw", "binary:logistic", [0])],
)
def test_the_command_names_classes_without_probabilities(xy, command, objective, alike, edges):
    x, y = xy
    names = np.array(["low", "high", "top"])[np.digitize(y, edges)]
    lines = (f"{row[0]},{row[2]},{name}\n" for row, name in zip(x, names, strict=True))
    Path("rows.csv").write_text("".join(["a,b,y\n", *lines]))
    printed = []
    for name in objective, alike:
        command(
            "train",
            "rows.csv",
            "--label",
            "y",
            "--objective",
            name,
            "-o",
            "model.json",
            "--rounds",
            5,
        )
        assert pagewood.load_model("model.json").objective == name
        printed.append(command("predict", "model.json", "rows.csv", "--classes").stdout.split())
    assert printed[0] == printed[1]
    assert np.mean(printed[0] == names) > 0.9


def test_training_on_inherits_the_quantiles(data, saved):
    params = {"objective": "reg:quantileerror", "quantile_alpha": [0.1, 0.9]}
    start = pagewood.train(params, data, rounds=2)
    bare, told = (pagewood.train(one, data, rounds=2, init_model=start) for one in ({}, params))
    assert saved(bare) == saved(told)
