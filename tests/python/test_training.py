"""Training, prediction and the command."""

import json
from pathlib import Path

import numpy as np
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
import xgboost
from numpy.testing import assert_allclose, assert_array_equal

import pagewood


def test_xgboost_predicts_the_same(xy):
    x, y = xy
    params = {"objective": "multi:softprob", "learning_rate": 0.5, "tree_method": "hist"}
    model = pagewood.train(params, (x, np.digitize(y, [-1, 1])), rounds=4)
    model.save("model.json")
    theirs, matrix = xgboost.Booster(model_file="model.json"), xgboost.DMatrix(x)
    assert (model.rounds, model.outputs) == (4, 3)
    assert_allclose(model.predict(x), theirs.predict(matrix), 1e-5)
    assert_allclose(
        model.predict(x, margins=True), theirs.predict(matrix, output_margin=True), atol=1e-5
    )
    gains = {f"f{feature}": gain for feature, gain in model.importance().items()}
    assert gains == pytest.approx(theirs.get_score(importance_type="gain"), rel=1e-4)
    assert list(gains.values()) == sorted(gains.values(), reverse=True)


def test_prediction_goes_by_name_and_needs_no_label(table):
    data = pagewood.ingest(table, "data.pgw", label="y")
    model = pagewood.train({}, data, rounds=3)
    expected = model.predict(data)
    frame = table.to_pandas().assign(y=None, note="text").iloc[:, ::-1]
    frame.to_parquet("new.parquet")
    pair = frame.drop(columns="y"), table.to_pandas()["y"]
    for source in (frame, pair, pair[0], "new.parquet", "data.pgw"):
        assert_array_equal(model.predict(source), expected)
    assert_array_equal(model.predict(data.view(slice(99, 301))), expected[99:301])
    rmse = np.sqrt(np.mean((expected - data.field("label")) ** 2))
    pyarrow.csv.write_csv(table, "table.csv")
    pq.write_table(table, "table.parquet")
    for source in (data, table, "table.csv", "table.parquet"):
        assert model.evaluate(source, metric=["mae", "rmse"])["rmse"] == pytest.approx(rmse)


def test_evaluation_refuses_a_class_that_the_model_lacks():
    known, other = (pyarrow.table({"x": [1, 2], "y": ["a", last]}) for last in "bc")
    model = pagewood.train({"objective": "binary:logistic"}, known, rounds=1, label="y")
    with pytest.raises(pagewood.InputError):
        model.evaluate(other)


def test_validation_and_early_stopping(xy):
    x, y = xy
    seen = []
    model = pagewood.train(
        {"eta": 1, "eval_metric": ["mae", "rmse"]},
        (x[:400], y[:400]),
        valid=(x[400:], y[400:]),
        early_stopping=3,
        on_round=seen.append,
    )
    scores = [one.metrics["valid-rmse"] for one in seen]
    assert seen == model.history
    assert model.best_iteration == np.argmin(scores) == model.rounds - 1 == len(seen) - 4
    assert model.best_score == pytest.approx(model.evaluate((x[400:], y[400:]))["rmse"])


def test_training_on_and_resuming(xy, saved):
    data = pagewood.ingest((xy[0], xy[1] > 0))
    params = {"objective": "binary:logistic", "max_depth": 3}
    whole = pagewood.train(params, data, rounds=4)
    more = pagewood.train(
        {"max_depth": 3}, data, rounds=2, init_model=pagewood.train(params, data, rounds=2)
    )
    assert_array_equal(more.predict(data), whole.predict(data))

    def stop(one):
        if one.number == 1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        pagewood.train(params, data, rounds=4, path="model.json", checkpoint=100, on_round=stop)
    resumed = pagewood.train(params, data, rounds=4, path="model.json", resume=True)
    assert [one.number for one in resumed.history] == [2, 3]
    assert Path("model.json").read_bytes() == saved(whole)


def test_many_models_are_those_trained_alone(data, saved):
    params = [{"max_depth": 2}, {"max_depth": 4, "subsample": 0.5}]
    views = [data, data.view(slice(300))]
    alone = [
        saved(pagewood.train(own, view, rounds=3)) for own, view in zip(params, views, strict=True)
    ]
    assert list(map(saved, pagewood.train_many(params, views, rounds=3))) == alone


@pytest.mark.parametrize(
    ("params", "words"),
    [
        ({"max_dept": 3}, "unknown parameter `max_dept`: the nearest is `max_depth`"),
        ({"learningrate": 1}, "unknown parameter `learningrate`: the nearest is `learning_rate`"),
        ({"initmodel": "a.json"}, "the nearest is `init_model`"),
        ({"objective": "logistic"}, 'unknown objective "logistic": the nearest is .*:logistic'),
        ({"eval_metric": "rsme"}, 'unknown metric "rsme": the nearest is rmse'),
        ({"max_depth": 2.5}, "`max_depth` takes a whole number"),
        ({"eta": 0.1, "learning_rate": 0.2}, "twice"),
        ({"objective": "reg:nothing"}, "It must be reg:squarederror, "),
        ({"tree_method": "exact"}, "hist"),
        ({"memory": "1G"}, "give it to `open`"),
        ({"feature_weights": [1]}, "5 numbers"),
    ],
)
def test_wrong_parameters(data, params, words):
    with pytest.raises(pagewood.ArgumentError, match=words):
        pagewood.train(params, data)


def test_a_model_replaces_only_a_model(data):
    Path("notes.json").write_text("{}")
    with pytest.raises(pagewood.ForeignError):
        pagewood.train({}, data, rounds=1).save("notes.json")
    assert Path("notes.json").read_text() == "{}"


def test_the_command_reads_parquet(table, command, saved):
    pq.write_table(table, "t.parquet")
    pyarrow.csv.write_csv(table, "t.csv")
    words = ["--label", "y", "--ignore", "b", "--max-bin", 16, "--rounds", 3, "--json"]
    done = command("train", "t.parquet", "--valid", "t.csv", "-o", "m.json", *words)
    assert done.returncode == 0, done.stderr
    model = pagewood.train({"max_bin": 16}, table, rounds=3, label="y", ignore="b", valid=table)
    assert Path("m.json").read_bytes() == saved(model)
    assert json.loads(done.stdout)["rounds"][-1]["metrics"] == model.history[-1].metrics

    lines = command("predict", "m.json", "t.parquet").stdout.split()
    assert_array_equal(np.array(lines, np.float32), model.predict(table))
    failed = command("ingest", "t.parquet", "-o", "t.pgw", "--label", "z")
    assert (failed.returncode, failed.stderr) == (
        1,
        'pagewood: error: t.parquet has no column "z" for the label: '
        'its header has "a", "b", "c", "d", "e", "town", "y"\n',
    )
    pagewood.ingest(table[:9], "t.pgw", label="y")
    assert command("ingest", "t.parquet", "-o", "t.pgw", "--append").returncode == 0
    assert pagewood.open("t.pgw").rows == 9 + len(table)


@pytest.mark.parametrize("targets", [1, 2])
def test_an_objective_of_ones_own(xy, targets):
    x, y = xy
    labels = np.column_stack([y, -y])[:, :targets].squeeze()
    data = pagewood.ingest((x, labels), page_rows=77)
    kept = []

    def squared_error(margins, page):
        kept.append(page.labels)
        return margins - page.labels, np.ones_like(margins)

    outputs = {"num_class": targets} if targets > 1 else {}
    own = pagewood.train(outputs, data, rounds=3, gradients=squared_error).predict(x, margins=True)
    usual = pagewood.train({"base_score": 0}, xy, rounds=3).predict(x)
    assert_allclose(own, np.column_stack([usual, -usual])[:, :targets].squeeze(), atol=1e-4)
    assert_array_equal(np.concatenate(kept[:7]), labels)
    with pytest.raises(ZeroDivisionError):
        pagewood.train(outputs | {"objective": lambda *_: 1 / 0}, data)
    with pytest.raises(pagewood.ArgumentError, match="hessians of the shape"):
        pagewood.train(outputs, data, gradients=lambda margins, _: (margins, 1))


def test_a_kept_sample_names_its_rows(xy):
    x, y = xy
    sizes, reports = [], []

    def squared_error(margins, page):
        rows = slice(page.base_row, page.base_row + page.rows)
        assert_array_equal(page.labels, y[rows if page.row_numbers is None else page.row_numbers])
        sizes.append(page.rows)
        return margins - page.labels, np.ones_like(margins)

    params = {"subsample": 0.5, "bagging_freq": 2}
    y = y.astype(np.float32)
    pagewood.train(params, (x, y), rounds=3, gradients=squared_error, on_round=reports.append)
    assert sizes == [len(y), reports[0].sample_rows, len(y)]
    assert [report.passes for report in reports] == [1, 0, 1]
    small = pagewood.train({"subsample": "auto"}, xy, rounds=2)
    assert_array_equal(small.predict(x), pagewood.train({}, xy, rounds=2).predict(x))


def test_options_for_reading_reach_the_validation_set(table):
    table = table.append_column("q", [np.arange(len(table)) // 10])
    table = table.set_column(6, "y", [np.arange(len(table)) % 3])
    pyarrow.csv.write_csv(table, "table.csv")
    params, roles = {"objective": "rank:ndcg", "rounds": 1}, {"label": "y", "qid": "q"}
    data = pagewood.ingest(table, **roles)
    expected = pagewood.train(params, data, valid=data).history[0].metrics
    for training, valid in [(table, table), (table, "table.csv"), (data, "table.csv")]:
        assert pagewood.train(params, training, valid=valid, **roles).history[0].metrics == expected


def test_cross_validation_is_training_on_each_fold(data):
    params = {
        "max_depth": 3,
        "seed": 7,
        "colsample_bynode": 0.4,
        "feature_weights": [1, 5, 2, 4, 3],
    }
    result = pagewood.cross_validate(params, data, rounds=3, folds=3)
    alone = [
        pagewood.train(params, rest, rounds=3, valid=own) for rest, own in data.folds(3, seed=7)
    ]
    scores = [model.history[-1].metrics["valid-rmse"] for model in alone]
    found = result.history[-1].metrics["valid-rmse"]
    assert found.values == scores
    assert (found.mean, found.deviation) == pytest.approx((np.mean(scores), np.std(scores)))
    for model, expected in zip(result.models, alone, strict=True):
        assert_array_equal(model.predict(data), expected.predict(data))
    with pytest.raises(ZeroDivisionError):
        pagewood.cross_validate(params, data, on_round=lambda _: 1 / 0)
    with pytest.raises(pagewood.ArgumentError, match="`folds` takes"):
        pagewood.cross_validate(params, data, folds=101)


def test_the_least_budget_is_enough(data):
    least = pagewood.budgets({}, pagewood.open("data.pgw", threads=1)).least
    assert pagewood.train({}, "data.pgw", rounds=1, memory=least, threads=1).rounds == 1
    with pytest.raises(pagewood.BudgetError):
        pagewood.train({}, "data.pgw", rounds=1, memory=least // 2, threads=1)
