"""XGBoost scores Pagewood's models, and weighs their features, as Pagewood does."""

import json
import subprocess

import numpy as np
import pytest
import xgboost
from conftest import PAGEWOOD, Model, pagewood

ROWS = 2000
GROUP_ROWS = 8
BOUNDS = ["--label-lower-bound", "lower", "--label-upper-bound", "upper"]
CASES = {
    "reg:squarederror": (["rmse", "mae", "mape", "mphe"], []),
    "binary:logistic": (["rmse", "mae", "logloss", "error", "auc", "aucpr"], []),
    "multi:softprob": (["mlogloss", "merror", "auc", "aucpr"], []),
    "multi:softmax": (["mlogloss", "merror"], []),
    "reg:quantileerror": (["quantile", "mae"], []),
    "reg:gamma": (["gamma-deviance", "gamma-nloglik", "tweedie-nloglik@1.2", "rmsle"], []),
    "rank:map": (["map", "map@3", "map@3-"], ["--qid", "query"]),
    "count:poisson": (["poisson-nloglik", "rmse"], ["--base-margin", "exposure"]),
    "rank:ndcg": (["ndcg", "ndcg@3", "ndcg@3-"], ["--qid", "query"]),
    "survival:aft": (["aft-nloglik"], BOUNDS),
}


def write_rows(path, objective, seed):
    """Writes a table, and returns it for XGBoost."""
    random = np.random.default_rng(seed)
    features = random.normal(size=(ROWS, 3)).astype(np.float32)
    signal = features[:, 0] + features[:, 1] * features[:, 2] + random.normal(size=ROWS)
    edges = [-1, 1] if objective.startswith("multi:") else [1, 2, 3]
    label = np.digitize(signal, [0.5] if objective in ("binary:logistic", "rank:map") else edges)
    if objective.startswith("reg:"):
        label = np.exp(signal / 2) if objective == "reg:gamma" else signal
    weight = random.uniform(0.1, 3, ROWS // GROUP_ROWS)
    # XGBoost adds 1 for a group with no relevant row, whatever its weight.
    weight[label.reshape(-1, GROUP_ROWS).max(axis=1) == 0] = 1
    columns = dict(zip("abc", features.T, strict=True), w=np.repeat(weight, GROUP_ROWS), y=label)
    matrix = xgboost.DMatrix(features, label, weight=columns["w"])
    if objective == "count:poisson":
        columns["exposure"] = random.normal(size=ROWS)
        matrix.set_base_margin(columns["exposure"])
    if objective.startswith("rank:"):
        columns["query"] = np.arange(ROWS) // GROUP_ROWS
        matrix = xgboost.DMatrix(features, label, qid=columns["query"], weight=weight)
    if objective == "survival:aft":
        time, kind = np.exp(signal), np.arange(ROWS) % 4
        columns["lower"] = np.where(kind == 1, 0, time)
        columns["upper"] = np.select([kind == 2, kind == 3], [np.inf, 2 * time], time)
        matrix.set_info(label_lower_bound=columns["lower"], label_upper_bound=columns["upper"])
        del columns["y"]
    rows = np.column_stack(list(columns.values()))
    np.savetxt(path, rows, "%.9g", ",", header=",".join(columns), comments="")
    return matrix


def roles(objective):
    label = [] if objective == "survival:aft" else ["--label", "y"]
    return [*label, "--weight", "w", *CASES[objective][1]]


def scores_of(booster, matrix, names):
    matrix.feature_names = booster.feature_names
    booster.set_param([("eval_metric", name) for name in names])
    pairs = (item.split(":") for item in booster.eval(matrix, "set").split()[1:])
    return {name.removeprefix("set-"): float(value) for name, value in pairs}


@pytest.mark.parametrize("objective", CASES)
def test_metrics(tmp_path, objective):
    names, reading = CASES[objective]
    data, valid, path = (tmp_path / name for name in ["data.csv", "valid.csv", "model.json"])
    write_rows(data, objective, 0)
    matrix = write_rows(valid, objective, 1)
    scoring = ["--metric", ",".join(names), "--json"]
    options = ["--objective", objective, "--rounds", 4, "--max-depth", 3, *roles(objective)]
    own = {"quantile_alpha": 0.8} if objective == "reg:quantileerror" else {}
    options += [f"--{name}={value}" for name, value in own.items()]
    report = json.loads(pagewood("train", data, "-o", path, "--valid", valid, *options, *scoring))
    ours = json.loads(pagewood("eval", path, valid, *reading, *scoring))
    part = json.loads(pagewood("eval", path, valid, *reading, *scoring, "--rows", "800:"))

    assert (ours["rows"], part["rows"]) == (ROWS, ROWS - 800)
    assert part["metrics"] != ours["metrics"]
    booster = Model(path).booster
    booster.set_param(own)  # XGBoost's metrics have parameters of their own
    # Its gamma deviance adds 1e-6 to labels and predictions.
    tolerance = 1e-5 if objective == "reg:gamma" else 2e-6
    assert ours["metrics"] == pytest.approx(scores_of(booster, matrix, names), rel=tolerance)
    last = report["rounds"][-1]["metrics"]
    assert last == {f"valid-{name}": value for name, value in ours["metrics"].items()}


def test_eval_reads_the_queries_of_libsvm_text(train, tmp_path):
    matrix = write_rows(tmp_path / "data.csv", "rank:ndcg", 0)
    features, labels = matrix.get_data().toarray(), matrix.get_label()
    data = tmp_path / "data.txt"
    data.write_text(
        "".join(
            f"{label:g} qid:{row // GROUP_ROWS} 0:{a:.9g} 1:{b:.9g} 2:{c:.9g}\n"
            for row, (label, (a, b, c)) in enumerate(zip(labels, features, strict=True))
        )
    )
    model = train(data, "--objective", "rank:ndcg", "--max-depth", 2)
    matrix.set_weight([])
    name, value = pagewood("eval", model.path, data).split()
    assert {name: float(value)} == pytest.approx(scores_of(model.booster, matrix, ["ndcg@32"]))


@pytest.mark.parametrize("objective", ["reg:squarederror", "multi:softprob"])
def test_importance(train, tmp_path, objective):
    write_rows(tmp_path / "data.csv", objective, 0)
    model = train(tmp_path / "data.csv", "--objective", objective, *roles(objective))
    features = json.loads(pagewood("importance", model.path, "--json"))["features"]

    assert [one["name"] for one in features] == ["abc"[one["feature"]] for one in features]
    assert features == sorted(features, key=lambda one: -one["total_gain"])
    for kind in ["weight", "gain", "cover", "total_gain", "total_cover"]:
        ours = {one["name"]: one[kind] for one in features}
        assert ours == pytest.approx(model.booster.get_score(importance_type=kind), rel=1e-5)


@pytest.mark.parametrize("objective", ["count:poisson", "rank:ndcg"])
def test_two_runs_use_the_metadata_as_one_does(train, tmp_path, objective):
    data = tmp_path / "data.csv"
    write_rows(data, objective, 0)
    options = ["--objective", objective, "--max-depth", 3, *roles(objective)]
    whole = train(data, *options)
    first = train(data, *options, "--rounds", 7)
    assert train(data, *options, "--rounds", 13, "--init-model", first.path).trees == whole.trees


@pytest.mark.parametrize("objective", ["multi:softprob", "rank:ndcg"])
def test_a_model_that_was_trained_on(tmp_path, objective):
    data, other, path = (tmp_path / name for name in ["data.csv", "other.csv", "model.json"])
    write_rows(data, objective, 0)
    write_rows(other, objective, 1)
    pagewood("train", data, "-o", path, "--objective", objective, "--rounds", 3, *roles(objective))
    first = Model(path)
    pagewood("train", other, "-o", path, "--init-model", path, "--rounds", 2, *roles(objective))
    model = Model(path)

    assert model.booster.num_boosted_rounds() == 5
    assert model.trees[: len(first.trees)] == first.trees
    model.assert_agrees(data, model.encode_csv(data))


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("eval model.json absent.csv", 1, "absent.csv"),
        ("eval model.json data.csv --metric auk", 2, 'unknown metric "auk"'),
        ("eval model.json data.csv --metric merror", 2, "does not suit the objective"),
        ("eval model.json data.csv --metric ndcg", 1, "it needs query groups"),
        ("eval model.json unlabeled.csv", 1, 'has no column "y" for the label'),
        ("train data.csv -o next.json --metric rmse", 2, "--metric needs --valid or --holdout"),
        ("train data.csv -o model.json --init-model model.json --resume", 2, "cannot replace"),
        (
            "train data.csv -o next.json --init-model model.json --objective reg:squarederror",
            2,
            "the initial model has the objective binary:logistic",
        ),
    ],
)
def test_mistakes_are_named(train, tmp_path, words, status, message):
    (tmp_path / "data.csv").write_text("y,a\n0,1\n1,2\n")
    (tmp_path / "unlabeled.csv").write_text("a,b\n1,2\n")
    model = train(tmp_path / "data.csv", "--label", "y", "--objective", "binary:logistic")
    before = model.path.read_bytes()
    done = subprocess.run([PAGEWOOD, *words.split()], cwd=tmp_path, capture_output=True, text=True)

    assert (done.returncode, done.stdout) == (status, "")
    assert message in done.stderr
    assert model.path.read_bytes() == before
