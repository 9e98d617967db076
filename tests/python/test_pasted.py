"""Parameters that are pasted from programs for LightGBM and XGBoost."""

import json
import re
from pathlib import Path

import lightgbm
import numpy as np
import pytest
import xgboost
from lightgbm.basic import _ConfigAliases

import pagewood
from pagewood import _options

ALIASES = _ConfigAliases._get_all_param_aliases()
BEST_FIRST = {"grow_policy": "lossguide", "max_depth": 0}


@pytest.fixture
def labelled(xy):
    """Gives a dataset whose labels suit the objective."""
    x, y = xy

    def make(objective):
        grades = np.digitize(y, [-1, 1])
        if objective == "rank:ndcg":
            return pagewood.ingest((x, {"label": grades, "qid": np.arange(len(y)) // 50}))
        labels = {"binary:logistic": y > 0, "reg:logistic": y > 0, "multi:softprob": grades}
        return pagewood.ingest((x, labels.get(objective, np.exp(y / 4))))

    return make


def translated(params):
    params = dict(params)
    _options.translate(params)
    return params


# fmt: off
PASTED = {
    "LightGBM's simple example": (
        {"boosting_type": "gbdt", "objective": "regression", "metric": {"l2", "l1"},
         "num_leaves": 7, "learning_rate": 0.05, "feature_fraction": 0.6, "bagging_fraction": 0.8,
         "bagging_freq": 2, "verbose": 0},
        {"max_leaves": 7, "eta": 0.05, "colsample_bytree": 0.6, "subsample": 0.8,
         "subsample_freq": 2, "metric": ["mae", "rmse"], **BEST_FIRST},
    ),
    "a competition's": (
        {"objective": "binary", "metric": "auc,binary_logloss", "boosting": "gbdt",
         "num_leaves": 12.0, "max_depth": -1, "min_child_samples": 15, "min_split_gain": 0.02,
         "min_sum_hessian_in_leaf": 0.5, "lambda_l1": 0.1, "lambda_l2": 2, "max_bin": 255,
         "boost_from_average": "false", "is_unbalance": False, "tree_learner": "serial",
         "seed": 42, "bagging_seed": 42, "feature_fraction_seed": 42, "data_random_seed": 42,
         "n_jobs": -1, "num_threads": 3, "verbosity": -1, "force_col_wise": True,
         "first_metric_only": True, "early_stopping_round": 2, "cat_smooth": 20, "cat_l2": 5},
        {"objective": "binary:logistic", "metric": ["logloss", "auc"], "max_leaves": 12,
         "min_data_in_leaf": 15, "gamma": 0.02, "min_child_weight": 0.5, "alpha": 0.1, "lambda": 2,
         "max_bin": 255, "base_score": 0.5, "seed": 42, "early_stopping": 2, "cat_smooth": 20,
         "cat_l2": 5, **BEST_FIRST},
    ),
    "LightGBM's estimator": (
        lightgbm.LGBMClassifier(objective="multiclass", n_estimators=3, n_jobs=4).get_params(),
        {"objective": "multi:softprob", "max_leaves": 31, "eta": 0.1, "min_data_in_leaf": 20,
         "min_child_weight": 0.001, "lambda": 0, **BEST_FIRST},
    ),
    "pricing": (
        {"objective": "tweedie", "tweedie_variance_power": 1.1, "metric": "tweedie",
         "max_leaves": 9, "max_depth": 6.0, "monotone_constraints": "1,0,-1,0,0",
         "subsample": 0.5, "subsample_freq": 1},
        {"objective": "reg:tweedie", "tweedie_variance_power": 1.1, "grow_policy": "lossguide",
         "metric": "tweedie-nloglik@1.1", "max_leaves": 9, "max_depth": 6, "subsample": 0.5,
         "monotone_constraints": [1, 0, -1, 0, 0]},
    ),
    "a quantile": (
        {"objective": "quantile", "metric": "quantile", "reg_alpha": 0.5},
        {"objective": "reg:quantileerror", "quantile_alpha": 0.9, "alpha": 0.5},
    ),
    "counts": (
        {"application": "poisson", "metric": "poisson", "max_delta_step": 0, "num_class": 1},
        {"objective": "count:poisson"},
    ),
    "severity": (
        {"objective": "gamma", "metric": ["gamma", "gamma_deviance"], "boost_from_average": False},
        {"objective": "reg:gamma", "metric": ["gamma-nloglik", "gamma-deviance"], "base_score": 1},
    ),
    "shares": (
        {"objective": "xentropy", "metric": "cross_entropy", "max_depth": -1},
        {"objective": "reg:logistic", "metric": "logloss", "max_leaves": 31, **BEST_FIRST},
    ),
    "medians": (
        {"objective": "MAE", "metric": ["mse", "RMSE", "mape"]},
        {"objective": "reg:absoluteerror", "metric": ["rmse", "mape"]},
    ),
    "ranking": (
        {"task": "train", "objective": "lambdarank", "metric": "ndcg",
         "ndcg_eval_at": [1, 3], "lambdarank_norm": False},
        {"objective": "rank:ndcg", "metric": ["ndcg@1", "ndcg@3"],
         "lambdarank_num_pair_per_sample": 30, "lambdarank_normalization": False,
         "lambdarank_score_normalization": False},
    ),
    "XGBoost's, of old": (
        {"booster": "gbtree", "objective": "reg:linear", "eval_metric": "mae", "silent": 1,
         "max_depth": 4.0, "subsample": 0.8, "alpha": 2, "nthread": 3, "seed": 7.0, "verbose": 0,
         "random_state": 7, "tree_method": "hist", "gpu_id": -1},
        {"metric": "mae", "max_depth": 4, "subsample": 0.8, "reg_alpha": 2, "seed": 7},
    ),
    "XGBoost's estimator": (
        xgboost.XGBRegressor(
            objective="reg:quantileerror", quantile_alpha=np.array([0.1, 0.9]), alpha=1,
            grow_policy="lossguide", max_leaves=5, num_parallel_tree=1, n_jobs=2,
        ).get_params(),
        {"objective": "reg:quantileerror", "quantile_alpha": "[0.1,0.9]", "reg_alpha": 1,
         "grow_policy": "lossguide", "max_leaves": 5},
    ),
    "XGBoost's constraints": (
        {"monotone_constraints": "(-1,0,0,0,0)", "interaction_constraints": "[[0, 2], [1]]"},
        {"monotone_constraints": (-1, 0, 0, 0, 0), "interaction_constraints": [{2, 0}, {1}]},
    ),
}
# fmt: on


@pytest.mark.parametrize("case", PASTED)
def test_pasted_parameters_give_the_model_of_our_own(case, labelled, saved):
    data = labelled(PASTED[case][1].get("objective"))
    theirs, ours = (pagewood.train(one, data, rounds=3, holdout=0.3) for one in PASTED[case])
    assert saved(theirs) == saved(ours)
    assert list(theirs.history[-1].metrics.items()) == list(ours.history[-1].metrics.items())


@pytest.mark.parametrize("case", ["a competition's", "pricing", "ranking", "XGBoost's, of old"])
def test_the_command_takes_them_too(case, xy, command, saved):
    theirs, ours = PASTED[case]
    fields = {"label": xy[1] > 0, "qid": np.arange(len(xy[1])) // 50}
    data = pagewood.ingest((xy[0], fields), "data.pgw")
    words = [f"--{name.replace('_', '-')}={value}" for name, value in theirs.items()]
    done = command(
        "train", "data.pgw", "-o", "m.json", "--rounds=3", "--holdout=.3", "--json", *words
    )
    assert done.returncode == 0, done.stderr
    model = pagewood.train(ours, data, rounds=3, holdout=0.3)
    assert Path("m.json").read_bytes() == saved(model)
    assert json.loads(done.stdout)["rounds"][-1]["metrics"] == model.history[-1].metrics


def test_num_leaves_bounds_the_leaves_and_not_the_depth(data, saved):
    model = json.loads(saved(pagewood.train({"num_leaves": 100, "lambda_l2": 0}, data, rounds=1)))
    (tree,) = model["learner"]["gradient_booster"]["model"]["trees"]
    assert tree["left_children"].count(-1) == 100 > 2**6


def test_every_default_of_lightgbm_passes(xy, data):
    booster = lightgbm.train({"verbose": -1, "num_threads": 1}, lightgbm.Dataset(*xy), 2)
    params = dict(re.findall(r"^\[(\w+): (.*)\]$", booster.model_to_string(), re.MULTILINE))
    assert len(params) > 100
    for name in ("alpha", "valid", "header"):  # These have a meaning of their own here.
        del params[name]
    assert pagewood.train(params, data).rounds == 2


@pytest.mark.parametrize("name", ALIASES)
def test_aliases_are_those_of_lightgbm(name):
    def outcome(alias):
        params = {"objective": "regression", "bagging_freq": 1}
        params = {key: value for key, value in params.items() if key not in ALIASES[name]}
        try:
            found = translated(params | {alias: 7})
        except pagewood.ArgumentError as error:
            return str(error).replace(f"`{alias}`", "`it`", 1)
        assert found.keys() <= _options._TABLE.keys()
        return found

    # Options for reading, and keywords of Python's.
    aliases = set(ALIASES[name]) - {"label", "weight", "group", "header", "valid"}
    first, *others = map(outcome, aliases)
    assert others == [first] * len(others)
    page = (Path(__file__).parents[2] / "docs/migrating.md").read_text()
    assert f"`{name}`" in page or any(map(name.startswith, re.findall(r"`(\w+)\*`", page)))


@pytest.mark.parametrize(
    ("params", "words"),
    [
        ({"objective": "quantile", "alpha": 0.1}, "`alpha` is .*`quantile_alpha`"),
        ({"objective": "reg:quantileerror", "alpha": 0.1}, "`alpha` is .*`reg_alpha`"),
        ({"objective": "reg:pseudohubererror", "alpha": 1}, "`alpha` is .*`huber_slope`"),
        ({"num_leaves": 8, "alpha": 0.9}, "`alpha` is "),
        ({"bagging_fraction": 0.8}, "ignores `bagging_fraction` without a `bagging_freq`"),
        ({"objective": "binary", "subsample": 0.8}, "ignores `subsample` without"),
        (lightgbm.LGBMRegressor(subsample=0.8).get_params(), "ignores `subsample` without"),
        ({"is_unbalance": True}, "`is_unbalance` can only be false.*`scale_pos_weight`"),
        ({"class_weight": "balanced"}, "`class_weight` can only be left out.*`weight`"),
        ({"boosting_type": "dart"}, "`boosting_type` can only be gbdt"),
        ({"data_sample_strategy": "goss"}, "gradient_based"),
        ({"categorical_feature": [0, 1]}, "read the data with `categorical`"),
        ({"objective": "huber"}, "no objective huber here.*reg:pseudohubererror"),
        ({"metric": "average_precision"}, "no metric average_precision here.*aucpr"),
        ({"seed": 1, "bagging_seed": 11}, "`seed` and `bagging_seed` are both `seed`"),
        ({"num_iterations": 9, "n_estimators": 8}, "`num_iterations` and `n_estimators`"),
        ({"num_leaves": 8, "max_leaves": 9}, "twice"),
        ({"max_bins": 8, "max_bin": 9}, "twice"),
        ({"num_leaves": 0}, "`num_leaves` takes"),
        ({"max_depth": 6.5}, "whole number"),
        ({"boost_from_average": "no"}, "true or false"),
        (lightgbm.LGBMClassifier().get_params(), 'leave `objective` None: give .*"binary"'),
        (lightgbm.LGBMRanker().get_params(), "leave `objective` None"),
        ({"objective": "poisson", "max_delta_step": 5}, "only bounds LightGBM's leaves"),
        ({"objective": "l2", "interaction_constraints": [[0, 1]]}, "leaves out a feature"),
        ({"objective": "l2", "interaction_constraints": "0,1"}, "objective as reg:squarederror"),
        ({"evals": []}, "give `valid`"),
        ({"eval_set": []}, "give `valid`"),
        ({"valid_sets": []}, "give `valid`"),
        ({"feval": len}, "give `custom_metric`"),
        ({"drop_rat": 0.1}, "the nearest is `(?!drop_rate)"),
        ({"num_leafs": 8}, "the nearest is `num_lea"),
    ],
)
def test_what_cannot_be_followed_is_refused_by_name(params, words, data):
    with pytest.raises(pagewood.ArgumentError, match=words):
        pagewood.train(params, data)


def test_an_estimator_takes_its_objective_from_a_keyword(data):
    params = lightgbm.LGBMRegressor(n_estimators=1).get_params()
    assert pagewood.train(params, data, objective="l1").objective == "reg:absoluteerror"


def test_lightgbms_interactions_pass_if_they_list_every_feature(data, saved):
    lists = {"interaction_constraints": [[0, 1], [2, 3], [4]], "rounds": 2}
    assert saved(pagewood.train({"objective": "l2"}, data, **lists)) == saved(
        pagewood.train(lists, data)
    )


def test_constraints_and_depths_are_passed_on():
    for text in ("(-1,0,0)", "1=-1", "0,0"):
        assert translated({"mc": text}) == {"monotone_constraints": text}
    assert translated({"num_leaves": 7, "max_depth": 50})["max_depth"] == 50


@pytest.mark.parametrize(
    "alias", ["num_threads", "random_seed", "num_rounds", "max_bins", "verbose", "device_type"]
)
def test_an_incidental_alias_does_not_make_the_parameters_lightgbms(alias):
    params = {"max_leaves": 100, "subsample": 0.5, alias: "cpu" if alias == "device_type" else 2}
    assert "grow_policy" not in translated(params)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("monotone-constraints", ["0=1", "1=1"]),
        ("interaction-constraints", ["0,1", "2,3"]),
        ("quantile-alpha", [0.1, 0.9]),
    ],
)
def test_the_command_drops_no_repeated_list(name, values, data, command):
    words = ["--objective=reg:quantileerror", *(f"--{name}={value}" for value in values)]
    assert "is given twice" in command("train", data.path, "-o", "m.json", *words).stderr


def test_devices_and_threads():
    assert translated({"device_type": "gpu"}) == {"device": "cuda"}
    assert translated({"tree_method": "gpu_hist", "device": "gpu:1"}) == {"device": "cuda:1"}
    assert translated({"num_threads": 0, "n_jobs": 0}) == {}
    assert translated({"nthread": 4, "num_threads": 3, "n_jobs": -1}) == {"n_jobs": 3}


def test_a_peers_threads_open_the_engine(xy):
    model = pagewood.train({"num_threads": 3}, xy, rounds=1)
    assert model._engine.stats()["threads"] == 3


def test_evaluation_takes_lightgbms_metrics(data):
    model = pagewood.train({}, data, rounds=1)
    assert model.evaluate(data, metric=["l1", "l2"]) == model.evaluate(data, metric=["mae", "rmse"])
