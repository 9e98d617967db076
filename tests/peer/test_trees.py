"""Best-first trees, constraints and forests, against XGBoost's."""

import json

import numpy as np
import pytest
import xgboost
from conftest import pagewood

ROWS = 10_000
ROUNDS = 3
NAMES = list("abcde")
BEST_FIRST = {"grow_policy": "lossguide", "max_depth": 0}


def words_of(parameters):
    return [word for name, value in parameters.items() for word in (f"--{name}", value)]


def write(path, features, labels):
    header = ",".join(["y", *NAMES[: features.shape[1]]])
    np.savetxt(path, np.column_stack([labels, features]), "%.9g", ",", header=header, comments="")


def table():
    """Each value has a bin of its own in both programs. The last feature can be categorical."""
    random = np.random.default_rng(1)
    x = random.integers(0, 8, (ROWS, len(NAMES))).astype(np.float32)
    a, b, c, d, e = x.T
    y = a / 2 + np.sin(2 * a) - b * c / 8 + np.cos(d * b / 4) + random.normal(size=8)[e.astype(int)]
    return x, (y + random.normal(size=ROWS)).astype(np.float32)


def splits_of(tree, node=0):
    """As nested tuples. Either side of a split of categories can be the one that is listed."""
    children = tree["left_children"][node], tree["right_children"][node]
    if children[0] == -1:
        return round(tree["sum_hessian"][node])
    sides = [splits_of(tree, child) for child in children]
    return tree["split_indices"][node], *(
        sorted(sides, key=str) if tree["split_type"][node] else sides
    )


def depth_of(splits):
    return 1 + max(map(depth_of, splits[1:])) if isinstance(splits, tuple) else 0


@pytest.mark.parametrize(
    "parameters",
    [
        BEST_FIRST | {"max_leaves": 40},
        BEST_FIRST | {"max_leaves": 20, "max_depth": 5},
        {"max_leaves": 21},
        {"monotone_constraints": "(1,-1,0,1,0)"},
        {"interaction_constraints": "[[0,1],[1,2,4]]"},
        BEST_FIRST
        | {"max_leaves": 30, "monotone_constraints": "(1,0,-1,0,0)"}
        | {"interaction_constraints": "[[0,2,4],[1,2,3]]"},
        {"num_parallel_tree": 3},
    ],
    ids=lambda parameters: "-".join(map(str, parameters.values())),
)
def test_trees_are_xgboosts_own(train, tmp_path, parameters):
    x, y = table()
    path = tmp_path / "table.csv"
    write(path, x, y)
    parameters = {"max_depth": 5} | parameters
    own = {"label": "y", "categorical": "e", "cat_smooth": 0, "rounds": ROUNDS, "page_rows": 700}
    model = train(path, *words_of(parameters | own))
    matrix = xgboost.DMatrix(
        x, y, feature_names=NAMES, feature_types=list("qqqqc"), enable_categorical=True
    )
    theirs = xgboost.train(parameters | {"nthread": 1}, matrix, ROUNDS)
    trees = json.loads(theirs.save_raw("json"))["learner"]["gradient_booster"]["model"]["trees"]

    assert (1,) in model.splits("split_type")
    assert list(map(splits_of, model.trees)) == list(map(splits_of, trees))
    ours = np.loadtxt(pagewood("predict", model.path, path).splitlines())
    np.testing.assert_allclose(ours, theirs.predict(matrix), atol=1e-4)
    np.testing.assert_allclose(
        ours, model.booster.predict(matrix, validate_features=False), atol=1e-5
    )


def test_a_best_first_tree_over_30_deep(train, tmp_path):
    """Labels alternate and grow, so each split takes off one row."""
    x = np.arange(50.0)[:, None]
    path = tmp_path / "chain.csv"
    write(path, x, (-1.2) ** x)
    options = BEST_FIRST | {"max_leaves": 50, "lambda": 0, "base_score": 0, "rounds": 1}
    model = train(path, "--label", "y", *words_of(options))
    assert depth_of(splits_of(model.trees[0])) > 30
    model.assert_agrees(path, x)


def test_xgboost_counts_the_rounds_of_forests(train, tmp_path):
    x, y = table()
    path = tmp_path / "classes.csv"
    write(path, x, np.digitize(y, np.quantile(y, [0.3, 0.6])))
    options = {"label": "y", "objective": "multi:softprob", "num_parallel_tree": 2}
    options |= {"subsample": 0.5, "colsample_bynode": 0.6}
    first = train(path, *words_of(options), "--rounds", 1).booster
    model = train(path, *words_of(options), "--rounds", ROUNDS)
    stored = json.loads(model.booster.save_raw("json"))["learner"]["gradient_booster"]["model"]

    assert stored["tree_info"] == [0, 0, 1, 1, 2, 2] * ROUNDS
    assert stored["gbtree_model_param"]["num_parallel_tree"] == "2"
    assert model.booster.num_boosted_rounds() == ROUNDS
    model.assert_agrees(path, x)
    matrix = model.named(xgboost.DMatrix(x))
    np.testing.assert_array_equal(
        model.booster.predict(matrix, iteration_range=(0, 1)), first.predict(matrix)
    )
