"""The objectives, base margins and scale_pos_weight, against XGBoost's."""

import json
import re
import subprocess

import numpy as np
import pytest
import xgboost
from conftest import PAGEWOOD, pagewood, read_lines

GROUPS = 40
ROUNDS = 3
SMOOTHS = tuple(map(int, xgboost.__version__.split(".")[:2])) >= (3, 4)


@pytest.fixture(autouse=True)
def one_thread():
    """On tables this small, XGBoost's threads only spin."""
    with xgboost.config_context(nthread=1):
        yield


def words_of(parameters):
    return [word for name, value in parameters.items() for word in (f"--{name}", value)]


def trees_of(booster):
    return json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]["trees"]


def table(objective):
    """Each value of a feature has a bin of its own in both programs, so only gradients differ."""
    random = np.random.default_rng(1)
    qid = np.repeat(np.arange(GROUPS), random.integers(1, 60, GROUPS))
    features = random.integers(0, 6, (len(qid), 4)).astype(np.float32)
    signal = features @ [0.3, -0.2, 0.1, 0] + random.normal(size=len(qid)) / 2
    columns = {
        "weight": random.uniform(0.5, 4, GROUPS)[qid],
        "base_margin": random.normal(size=len(qid)) / 2,
    }
    if objective == "survival:aft":
        time, kind = np.exp(signal / 2), random.integers(0, 4, len(qid))
        columns["label_lower_bound"] = np.where(kind == 1, 0, time)
        columns["label_upper_bound"] = np.choose(kind, [time, time, np.inf, 2 * time])
    elif objective.startswith("rank:"):
        best = 1 if objective == "rank:map" else 3
        columns |= {"label": np.clip(np.round(signal), 0, best), "qid": qid}
    elif objective in ("count:poisson", "reg:tweedie"):
        columns["label"] = random.poisson(np.exp(signal))
    elif objective in ("reg:gamma", "reg:squaredlogerror"):
        columns["label"] = np.exp(signal)
        columns["base_margin"] = np.abs(columns["base_margin"])
    elif objective == "reg:logistic":
        columns["label"] = 1 / (1 + np.exp(-signal))
    else:
        columns["label"] = signal > 1 if objective.startswith("binary:") else signal
    return features, {name: values.astype(np.float32) for name, values in columns.items()}


def write_table(path, features, columns):
    """Returns the options that name the columns."""
    header = ",".join([*columns, *"abcd"])
    cells = np.column_stack([*columns.values(), features])
    np.savetxt(path, cells, "%.9g", ",", header=header, comments="")
    return words_of({name: name for name in columns})


def matrix_of(features, columns):
    if "qid" in columns:
        starts = np.unique(columns["qid"], return_index=True)[1]
        columns = columns | {"qid": columns["qid"].astype(int), "weight": columns["weight"][starts]}
    return xgboost.DMatrix(features, feature_names=list("abcd"), **columns)


def aft(distribution, scale):
    return {
        "objective": "survival:aft",
        "aft_loss_distribution": distribution,
        "aft_loss_distribution_scale": scale,
    }


@pytest.mark.parametrize("base_margins", [False, True])
@pytest.mark.parametrize(
    "parameters",
    [
        {"objective": "reg:squarederror"},
        {"objective": "binary:logistic", "scale_pos_weight": 3.5},
        {"objective": "count:poisson"},
        {"objective": "count:poisson", "max_delta_step": 0.2},
        {"objective": "reg:gamma"},
        {"objective": "reg:tweedie"},
        {"objective": "reg:tweedie", "tweedie_variance_power": 1},
        {"objective": "reg:logistic"},
        # These start elsewhere than XGBoost does, unless they are told.
        {"objective": "binary:logitraw", "base_score": -0.5, "scale_pos_weight": 2},
        {"objective": "reg:pseudohubererror", "base_score": 0.5, "huber_slope": 0.6},
        {"objective": "reg:squaredlogerror", "base_score": 1},
        {"objective": "rank:map"},
        {"objective": "rank:map", "lambdarank_num_pair_per_sample": 3},
        aft("normal", 1.2),
        aft("logistic", 0.7),
        aft("extreme", 2),
        {"objective": "rank:ndcg"},
        {"objective": "rank:ndcg", "lambdarank_num_pair_per_sample": 3, "ndcg_exp_gain": "false"},
        {"objective": "rank:pairwise"},
        {"objective": "rank:pairwise", "lambdarank_normalization": "false"},
        {"objective": "rank:ndcg", "lambdarank_score_normalization": "false"},
    ],
    ids=lambda parameters: "-".join(map(str, parameters.values())),
)
def test_gradients_grow_xgboosts_trees(train, tmp_path, parameters, base_margins):
    """A leaf gives away its rows' sum of gradients, and its cover their sum of hessians."""
    features, columns = table(parameters["objective"])
    if not base_margins:
        del columns["base_margin"]
    path = tmp_path / "table.csv"
    roles = write_table(path, features, columns)
    matrix = matrix_of(features, columns)
    parameters = parameters | {"max_depth": 3}
    model = train(path, *roles, *words_of(parameters), "--rounds", ROUNDS, "--page-rows", 100)
    theirs = xgboost.train(parameters, matrix, ROUNDS)

    for own, other in zip(model.trees, trees_of(theirs), strict=True):
        assert len(own["sum_hessian"]) > 3
        np.testing.assert_allclose(own["sum_hessian"], other["sum_hessian"], rtol=1e-4)
    for options in [], ["--margins"]:
        ours = np.loadtxt(pagewood("predict", model.path, path, *roles, *options).splitlines())
        loaded = model.booster.predict(matrix, output_margin=bool(options))
        trained = theirs.predict(matrix, output_margin=bool(options))
        np.testing.assert_allclose(ours, loaded, rtol=1e-5, atol=1e-6)
        np.testing.assert_allclose(ours, trained, rtol=1e-4, atol=1e-4)

    loaded, trained = (
        json.loads(booster.save_config())["learner"]["objective"]
        for booster in (model.booster, theirs)
    )
    for objective in loaded, trained:  # XGBoost leaves it unset, and means 32
        if "lambdarank_num_pair_per_sample" not in parameters:
            objective.get("lambdarank_param", {}).pop("lambdarank_num_pair_per_sample", None)
    assert loaded == trained


def smoothed(alphas):
    """XGBoost's gradients since 3.4, but for less hessian on the flatter side of a quantile."""

    def gradients(margins, matrix):
        weights = matrix.get_weight()[:, None]
        residuals = margins.reshape(len(weights), -1) - matrix.get_label()[:, None].astype(float)
        scale = ((weights * np.sqrt(np.abs(residuals))).sum(axis=0) / weights.sum()) ** 2
        if not alphas:
            hessians = scale / np.hypot(scale, residuals)
            return weights * residuals * hessians, weights * hessians
        x = residuals / (0.04 * scale)
        slopes = scale / 2 * (np.tanh(x) + 1 - 2 * np.array(alphas))
        side = np.minimum(2 * np.where(x > 0, 1 - np.array(alphas), alphas), 1)
        return weights * slopes, weights * 12.5 * np.maximum(np.tanh(x) / x, 3e-4) * np.sqrt(side)

    return gradients


@pytest.mark.parametrize("alphas", [None, [0.5], [0.8], [0.1, 0.5, 0.55]], ids=str)
def test_smoothed_gradients_grow_xgboosts_trees(train, tmp_path, alphas):
    parameters = {"objective": "reg:absoluteerror", "max_depth": 3, "base_score": 0.25}
    if alphas:
        parameters |= {"objective": "reg:quantileerror", "quantile_alpha": alphas}
    features, columns = table(parameters["objective"])
    del columns["base_margin"]
    path = tmp_path / "table.csv"
    roles = write_table(path, features, columns)
    matrix = matrix_of(features, columns)
    model = train(path, *roles, *words_of(parameters), "--rounds", ROUNDS, "--page-rows", 100)
    # An adaptive objective would reset the leaves that the given gradients make.
    plain = {"max_depth": 3, "base_score": 0.25, "num_target": len(alphas or [0])}
    if SMOOTHS and alphas in (None, [0.5]):
        theirs = xgboost.train(parameters, matrix, ROUNDS)
    else:
        theirs = xgboost.train(plain, matrix, ROUNDS, obj=smoothed(alphas))

    for own, other in zip(model.trees, trees_of(theirs), strict=True):
        assert len(own["sum_hessian"]) > 3
        np.testing.assert_allclose(own["sum_hessian"], other["sum_hessian"], rtol=1e-3)
    lines = pagewood("predict", model.path, path, "--margins").splitlines()
    margins = np.loadtxt(lines, delimiter=",")
    np.testing.assert_allclose(margins, theirs.predict(matrix, output_margin=True), atol=1e-4)


@pytest.mark.parametrize(
    "parameters",
    [
        {"objective": "reg:absoluteerror"},
        {"objective": "reg:quantileerror"},
        {"objective": "reg:quantileerror", "quantile_alpha": "0.1,0.5,0.52"},
        {"objective": "reg:pseudohubererror"},
        {"objective": "reg:squaredlogerror"},
        {"objective": "binary:logitraw"},
        {"objective": "multi:softmax"},
    ],
    ids=lambda parameters: "-".join(parameters.values()),
)
def test_xgboost_predicts_the_same_from_the_default_start(train, tmp_path, parameters):
    features, columns = table(parameters["objective"])
    del columns["base_margin"]
    if parameters["objective"] == "multi:softmax":
        columns["label"] = np.digitize(columns["label"], [0, 1])
    path = tmp_path / "table.csv"
    model = train(path, *write_table(path, features, columns), *words_of(parameters))
    matrix = matrix_of(features, columns)

    for options in [], ["--margins"]:
        lines = pagewood("predict", model.path, path, *options).splitlines()
        theirs = model.booster.predict(matrix, output_margin=bool(options))
        if not options and not SMOOTHS and theirs.ndim > 1:  # its quantiles could cross
            theirs = np.sort(theirs)
        np.testing.assert_allclose(np.loadtxt(lines, delimiter=","), theirs, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("objective", ["rank:ndcg", "rank:map", "rank:pairwise"])
def test_drawn_pairs_have_xgboosts_mean(train, tmp_path, objective):
    features, columns = table(objective)
    path = tmp_path / "table.csv"
    parameters = {
        "objective": objective,
        "lambdarank_pair_method": "mean",
        "lambdarank_num_pair_per_sample": 1000,
        "max_depth": 1,
    }
    model = train(path, *write_table(path, features, columns), *words_of(parameters), "--rounds", 1)
    theirs = trees_of(xgboost.train(parameters, matrix_of(features, columns), 1))
    for key in "sum_hessian", "split_conditions":
        # Both sides draw, and each leaf then varies by about 0.5%.
        np.testing.assert_allclose(model.trees[0][key], theirs[0][key], rtol=0.03)


def test_base_margins_in_files(train, tmp_path):
    features, columns = table("count:poisson")
    path = tmp_path / "table.csv"
    roles = write_table(path, features, columns)
    model = train(path, *roles, "--objective", "count:poisson")

    def complaint(*options):
        words = [PAGEWOOD, "predict", model.path, path, *options]
        return subprocess.run(words, capture_output=True, text=True).stderr

    assert complaint() == complaint(*roles) == ""
    columns["base_margin"][5] = np.nan
    write_table(path, features, columns)
    assert re.search("line 7.*cannot be a base margin", complaint(*roles))


def read_ranking(path):
    lines = [line.split("#")[0].split() for line in read_lines(path)]
    features = np.full((len(lines), 47), np.nan, np.float32)
    features[:, 1:] = [[entry.split(":")[1] for entry in line[2:]] for line in lines]
    labels, qids = np.array([[line[0], line[1].removeprefix("qid:")] for line in lines], int).T
    return xgboost.DMatrix(features, labels, qid=qids)


def score(booster, matrix, metric, parameters):
    """XGBoost's metrics have their own parameters, which need not follow the objective's."""
    booster.set_param(parameters | {"eval_metric": metric})
    return float(booster.eval(matrix).split(":")[-1])


@pytest.mark.parametrize("objective", ["rank:ndcg", "rank:pairwise"])
def test_mq2008(train, real_file, objective):
    training, test = (real_file(f"mq2008_fold1_{part}.txt.gz") for part in ("train", "test"))
    parameters = {"objective": objective, "eta": 0.1, "max_depth": 4}
    model = train(training, *words_of(parameters), "--rounds", 50)
    theirs = xgboost.train(parameters, read_ranking(training), 50)
    matrix = read_ranking(test)
    ours = np.loadtxt(pagewood("predict", model.path, test).splitlines())
    np.testing.assert_allclose(ours, model.booster.predict(matrix), rtol=1e-5, atol=1e-6)

    scores = [score(booster, matrix, "ndcg@10", parameters) for booster in (model.booster, theirs)]
    print(f"{objective}: ndcg@10 {scores[0]:.4f}, XGBoost {scores[1]:.4f}")
    assert scores[0] == pytest.approx(scores[1], abs=0.01)


@pytest.mark.parametrize(
    ("distribution", "base_score"),
    [("normal", 0.5), ("logistic", 0.5), ("extreme", 100), ("extreme", 0.5)],
)
def test_veterans(train, real_file, tmp_path, distribution, base_score):
    """Row r is scored by the model of fold r % 5."""
    header, *lines = read_lines(real_file("veterans_lung_cancer.csv.gz"))
    cells = np.loadtxt(lines, delimiter=",", dtype=np.float32)
    parameters = aft(distribution, 1.2) | {"eta": 0.1, "max_depth": 2, "base_score": base_score}
    bounds = ["--label-lower-bound", 0, "--label-upper-bound", 1]
    path = tmp_path / "fold.csv"
    scores = np.zeros(2)
    # From 0.5 every time is far out in that tail, where XGBoost loses some hessians.
    alike = (distribution, base_score) != ("extreme", 0.5)

    def matrix(rows):
        return xgboost.DMatrix(
            rows[:, 2:],
            label_lower_bound=rows[:, 0],
            label_upper_bound=rows[:, 1],
            feature_names=model.booster.feature_names,
        )

    for fold in range(5):
        held = np.arange(len(lines)) % 5 == fold
        path.write_text(header + "".join(np.array(lines)[~held]))
        model = train(path, *bounds, *words_of(parameters), "--rounds", 40)
        model.assert_agrees(path, cells[~held, 2:])
        training = matrix(cells[~held])
        theirs = xgboost.train(parameters, training, 40)
        if alike:
            np.testing.assert_allclose(
                model.booster.predict(training), theirs.predict(training), rtol=1e-4
            )
        for i, booster in enumerate((model.booster, theirs)):
            loss = score(booster, matrix(cells[held]), "aft-nloglik", parameters)
            scores[i] += loss * held.mean()
    print(f"{distribution} from {base_score}: aft-nloglik {scores[0]:.4f}, XGBoost {scores[1]:.4f}")
    assert scores[0] == pytest.approx(scores[1], rel=1e-5 if alike else 0.01)
