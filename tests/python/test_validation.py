"""Several named validation sets, and metrics of the caller's own."""

import json
import pickle
from pathlib import Path

import numpy as np
import pyarrow.csv
import pytest
from numpy.testing import assert_array_equal
from sklearn import metrics

import pagewood
from pagewood import Metric, StreamedMetric

WAPE = StreamedMetric(
    "wape",
    [lambda found, page: abs(found - page.labels), lambda _, page: abs(page.labels)],
    lambda error, size: error / size,
)
R2 = Metric("r2", metrics.r2_score, higher_is_better=True)


def test_sets_are_scored_in_order_and_the_last_decides(table, saved):
    rows = table[:300]
    pyarrow.csv.write_csv(table[300:400], "june.csv")
    sets = {"train": rows, "june": "june.csv", "july": table[400:]}
    params = {"eta": 1, "metric": ["mae", "rmse"], "early_stopping": 3, "label": "y"}
    model = pagewood.train(params, rows, valid=sets)
    expected = {
        f"{name}-{metric}": score
        for name, source in sets.items()
        for metric, score in model.evaluate(source, metric=["mae", "rmse"]).items()
    }
    assert list(model.history[model.best_iteration].metrics.items()) == list(expected.items())
    assert len(model.history) == model.rounds + 3
    assert saved(model) == saved(pagewood.train(params, rows, valid=sets["july"]))
    pairs = pagewood.train(params, rows, valid=[(source, name) for name, source in sets.items()])
    assert pickle.loads(pickle.dumps(pairs)).history[-1].metrics == model.history[-1].metrics


def test_the_training_set_never_decides(xy, saved):
    x, y = xy
    rows, held = (x[:300], y[:300]), (x[300:], y[300:])
    params = {"eta": 1, "early_stopping": 2}
    model = pagewood.train(params, rows, valid={"held": held, "train": (*rows,)})
    assert saved(model) == saved(pagewood.train(params, rows, valid=held))
    assert list(model.history[0].metrics) == ["train-rmse", "held-rmse"]
    for alone in ({"valid": rows}, {"score_training": True}, {"is_training_metric": True}):
        with pytest.raises(pagewood.ArgumentError, match="other than the training set"):
            pagewood.train(params | alone, rows)


def test_nor_does_it_for_the_command(data, command):
    words = ["train", data.path, "-o", "m.json", "--early-stopping=2"]
    assert "needs --valid" in command(*words, "--score-training").stderr
    assert "other than the training set" in command(*words, "--valid", data.path).stderr


def test_a_list_of_pairs_is_batches_unless_it_has_the_training_set(xy, saved):
    x, y = xy
    data = pagewood.ingest((x[:300], y[:300]))
    batches = [(x[300:400], y[300:400]), (x[400:], y[400:])]
    joined, whole = (
        saved(pagewood.train({"eta": 1}, data, valid=valid, early_stopping=2))
        for valid in (batches, (x[300:], y[300:]))
    )
    assert joined == whole
    with pytest.raises(pagewood.ArgumentError, match="give `valid` a dict"):
        pagewood.train({}, data, valid=[(x[:300], y[:300]), *batches])


def test_a_metric_of_ones_own_is_not_idle_and_overrides_nothing(data):
    with pytest.raises(pagewood.ArgumentError, match="needs a validation set"):
        pagewood.train({}, data, custom_metric=R2)
    params = {"metric": "mae", "first_metric_only": True, "early_stopping": 2}
    with pytest.raises(pagewood.ArgumentError, match="`first_metric_only`"):
        pagewood.train(params, data, holdout=0.2, custom_metric=R2)


def test_the_command_names_each_set(table, command, saved):
    parts = {"t": table[:300], "a": table[300:350], "b": table[350:400], "c": table[400:]}
    for name, rows in parts.items():
        pyarrow.csv.write_csv(rows, f"{name}.csv")
    data = pagewood.ingest("t.csv", "t.pgw", label="y")
    pagewood.ingest("c.csv", "c.pgw", reference=data)
    words = ["t.pgw", "--holdout=0.2", "--score-training", "--valid-set=c=c.pgw"]
    more = ["--valid-set", "ab=a.csv", "--valid-set=ab=b.csv", "--rounds=4", "--early-stopping=2"]
    done = command("train", "-o", "m.json", "--json", *words, *more)
    assert done.returncode == 0, done.stderr
    sets = {"train": data, "c": "c.pgw", "ab": ["a.csv", "b.csv"]}
    model = pagewood.train({}, data, rounds=4, early_stopping=2, holdout=0.2, valid=sets)
    assert Path("m.json").read_bytes() == saved(model)
    found = json.loads(done.stdout)["rounds"][-1]["metrics"]
    assert list(found.items()) == list(model.history[-1].metrics.items())
    assert list(found) == ["train-rmse", "c-rmse", "ab-rmse", "valid-rmse"]

    least = [
        json.loads(command("info", "--json", *some).stdout)["training"]["least_bytes"]
        for some in (words[:2], words)
    ]
    assert least[0] < least[1]
    assert "is an input" in command("train", "-o", "b.csv", *words, *more).stderr


@pytest.mark.parametrize("sampling", [{}, {"subsample": 0.5, "subsample_freq": 2}])
def test_metrics_of_ones_own(xy, sampling):
    x, y = xy
    weights = np.float32(np.arange(len(y)) % 4)

    def labels_by_row(_, page):
        rows = page.row_numbers
        return y[slice(page.base_row, page.base_row + page.rows) if rows is None else rows]

    own = [WAPE, StreamedMetric("mean", labels_by_row), R2]
    data = pagewood.ingest((x, y), weight=weights, page_rows=64)
    params = sampling | {"eta": 1, "early_stopping": 2}
    model = pagewood.train(params, data, holdout=0.3, custom_metric=own)
    valid = data.split(0.3)[1]
    found, labels, weights = model.predict(valid), valid.field("label"), valid.field("weight")
    assert model.history[model.best_iteration].metrics == pytest.approx(
        {
            "valid-rmse": metrics.root_mean_squared_error(labels, found, sample_weight=weights),
            "valid-wape": weights @ abs(found - labels) / (weights @ abs(labels)),
            "valid-mean": np.average(labels, weights=weights),
            "valid-r2": metrics.r2_score(labels, found, sample_weight=weights),
        },
        rel=1e-5,
    )
    scores = [one.metrics["valid-r2"] for one in model.history]
    assert (model.best_iteration, model.best_score) == (np.argmax(scores), max(scores))


@pytest.mark.parametrize(
    "params",
    [
        {"objective": "binary:logistic"},
        {"objective": "multi:softprob"},
        {"objective": "multi:softmax"},
        {"objective": "reg:quantileerror", "quantile_alpha": [0.4, 0.5, 0.6]},
    ],
)
def test_a_metric_is_given_what_predict_gives(xy, params):
    x, y = xy
    labels = np.digitize(y, [0] if "binary" in params["objective"] else [-1, 1])
    data = pagewood.ingest((x, labels), page_rows=77)
    seen = []
    own = Metric("seen", lambda *arrays: seen.append(arrays) or 0)
    model = pagewood.train(params, data, rounds=2, valid=data, custom_metric=own)
    assert_array_equal(seen[-1][0], labels)
    assert_array_equal(seen[-1][1], model.predict(data))


def test_cross_validation_scores_the_training_rows_and_stops_by_ones_own(data):
    params = {"eta": 1, "score_training": True, "custom_metric": [WAPE, R2]}
    result = pagewood.cross_validate(params, data, folds=3, early_stopping=2)
    means = [one.metrics["valid-r2"].mean for one in result.history]
    assert result.models[0].rounds == np.argmax(means) + 1 == len(means) - 2
    for fold, (rest, own) in enumerate(data.folds(3)):
        alone = pagewood.train(params, rest, rounds=len(means), valid=own).history[-1].metrics
        assert len(alone) == 6
        assert {name: one.values[fold] for name, one in result.history[-1].metrics.items()} == alone


def test_only_a_streamed_metric_fits_a_small_budget():
    random = np.random.default_rng(1)
    x = random.normal(size=(1_000_000, 1)).astype(np.float32)
    pagewood.ingest((x, x[:, 0]), "tall.pgw", page_rows=8192)
    data = pagewood.open("tall.pgw", memory="10M", threads=1)
    params = {"max_depth": 1, "rounds": 1, "score_training": True}
    assert pagewood.train(params, data, custom_metric=WAPE).history[0].metrics["train-wape"] < 1
    with pytest.raises(pagewood.BudgetError, match="StreamedMetric"):
        pagewood.train(params, data, custom_metric=R2)
    assert pagewood.train(params, data).rounds == 1


@pytest.mark.parametrize(
    ("settings", "kind", "words"),
    [
        ({"custom_metric": Metric("a", lambda *_: 1 / 0)}, ZeroDivisionError, "zero"),
        ({"custom_metric": StreamedMetric("a", lambda *_: 1 / 0)}, ZeroDivisionError, "zero"),
        ({"custom_metric": Metric("a", lambda *_: ("a", 1.0))}, TypeError, "real number"),
        ({"custom_metric": Metric("a", lambda *_: np.nan)}, pagewood.InputError, "not finite"),
        ({"custom_metric": StreamedMetric("a", lambda p, _: p + np.inf)}, ValueError, "a term"),
        ({"custom_metric": StreamedMetric("a", lambda *_: 1)}, ValueError, "of the shape"),
        ({"custom_metric": StreamedMetric("a", [min, max])}, ValueError, "`finish`"),
        ({"custom_metric": StreamedMetric("a", [min] * 65, max)}, ValueError, "at most 64"),
        ({"custom_metric": Metric("rmse", min)}, ValueError, "named twice"),
        ({"custom_metric": Metric("my score", min)}, ValueError, "letters"),
        ({"custom_metric": [R2] * 20}, ValueError, "limit of 16"),
        ({"custom_metric": min}, ValueError, "takes a Metric"),
        ({"eval_metric": min}, ValueError, "`custom_metric`"),
        ({"valid": {"train": "absent.csv"}}, ValueError, "set train is named twice"),
        ({"valid": dict.fromkeys(range(12), "absent.csv")}, ValueError, "limit of 8"),
    ],
)
def test_mistakes(settings, kind, words, data):
    with pytest.raises(kind, match=words):
        pagewood.train(settings, data, rounds=1, score_training=True)


def test_a_wrong_set_is_named(xy, data):
    other = pagewood.ingest((xy[0][:99], xy[1][:99]))
    with pytest.raises(pagewood.InputError, match=r"set odd: .* other cuts"):
        pagewood.train({}, data, valid={"odd": other, "fine": data})
    with pytest.raises(pagewood.ArgumentError, match="need names"):
        pagewood.train({}, data, valid=[data, data])
