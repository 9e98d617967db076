"""On the same bins, XGBoost grows the reference booster's trees, but for near-ties.

XGBoost grows each round from Pagewood's margins, so one tie does not excuse the rounds after it.
Where the two part a node's rows differently, both gains are worked out here, from the rows.
"""

import copy
import json
from collections import Counter

import numpy as np
import pytest
import xgboost

import pagewood

ROWS, ROUNDS, MAX_BIN, CLASSES = 1500, 4, 32, 3
LAMBDA, GAMMA, MIN_CHILD_WEIGHT, POISSON_STEP = 2, 0.05, 3, 0.7

# With a limit to the step, as Poisson has, XGBoost 3.2 weighs splits otherwise unless alpha is 0.
OLD_XGBOOST = xgboost.__version__.startswith("3.2.")
ALPHA = 0 if OLD_XGBOOST else 0.1
PARAMS = {"max_depth": 4, "lambda": LAMBDA, "alpha": ALPHA, "gamma": GAMMA, "base_score": 0.5}
PARAMS |= {"min_child_weight": MIN_CHILD_WEIGHT, "max_bin": MAX_BIN}

# XGBoost's gain is a difference of floats, good to a few roundings of the children's scores.
NEAR = 8 * np.finfo(np.float32).eps

# Feature 5 splits one category from the rest, and 6 by sets, of which XGBoost 3.2 finds worse ones.
CATEGORICAL = [5] if OLD_XGBOOST else [5, 6]


def trees_of(text):
    return json.loads(text)["learner"]["gradient_booster"]["model"]["trees"]


def gradients(objective, margins, y):
    if objective == "reg:squarederror":
        return margins - y[:, None], np.ones_like(margins)
    if objective == "count:poisson":
        return np.exp(margins) - y[:, None], np.exp(margins + POISSON_STEP)
    if objective == "binary:logistic":
        p = 1 / (1 + np.exp(-margins))
        return p - y[:, None], p * (1 - p)
    p = np.exp(margins) / np.exp(margins).sum(axis=1, keepdims=True)
    return p - np.eye(CLASSES)[y.astype(int)], 2 * p * (1 - p)


def goes_left(tree, node, x):
    """None at a leaf."""
    if tree["left_children"][node] < 0:
        return None
    values = x[:, tree["split_indices"][node]]
    if tree["split_type"][node]:
        at = tree["categories_nodes"].index(node)
        right = tree["categories"][tree["categories_segments"][at] :][
            : tree["categories_sizes"][at]
        ]
        left = ~np.isin(values, right)
    else:
        left = values < np.float32(tree["split_conditions"][node])
    return np.where(np.isnan(values), bool(tree["default_left"][node]), left)


def children(tree, node):
    return tree["left_children"][node], tree["right_children"][node]


def leaf_values(tree, x, node=0):
    if (left := goes_left(tree, node, x)) is None:
        return tree["split_conditions"][node]
    return np.where(left, *(leaf_values(tree, x, child) for child in children(tree, node)))


class Judge:
    def __init__(self, x, gradient, hessian, step_max):
        self.x, self.gradient, self.hessian, self.step_max = x, gradient, hessian, step_max

    def score(self, rows):
        g, h = self.gradient[rows].sum(), self.hessian[rows].sum() + LAMBDA
        pull = max(abs(g) - ALPHA, 0)
        step = min(pull / h, self.step_max)
        return 2 * pull * step - h * step**2

    def worth(self, rows, left):
        if left is None:
            return self.score(rows)
        sides = rows[left], rows[~left]
        lightest = min(self.hessian[side].sum() for side in sides)
        assert lightest >= MIN_CHILD_WEIGHT * (1 - NEAR), "a child is too light"
        return sum(map(self.score, sides)) - GAMMA

    def compare(self, ours, theirs, rows=None, own=0, other=0):
        """Counts the splits and leaves that agree, and the ties."""
        rows = np.arange(len(self.x)) if rows is None else rows
        left, their_left = (
            goes_left(ours, own, self.x[rows]),
            goes_left(theirs, other, self.x[rows]),
        )
        if left is None and their_left is None:
            values = ours["split_conditions"][own], theirs["split_conditions"][other]
            assert values[0] == pytest.approx(values[1], rel=1e-5, abs=1e-6), "another leaf"
            return Counter(leaves=1)
        both = left is not None and their_left is not None
        if both and len(set(left == their_left)) == 1:
            mirrored = left[0] != their_left[0]
            pairs = children(ours, own), children(theirs, other)[:: -1 if mirrored else 1]
            sides = zip((rows[left], rows[~left]), *pairs, strict=True)
            return sum((self.compare(ours, theirs, *side) for side in sides), Counter(splits=1))
        worths = self.worth(rows, left), self.worth(rows, their_left)
        assert abs(worths[0] - worths[1]) <= NEAR * max(worths), "another split"
        return Counter(ties=1)


def grow(objective, saved):
    """Returns the dataset, and for each tree a judge, Pagewood's and XGBoost's."""
    random = np.random.default_rng(7)
    x = random.normal(size=(ROWS, 7)).astype(np.float32)
    x[:, 4:] = random.integers(0, [2, 3, 12], (ROWS, 3))
    signal = np.sin(2 * x[:, 0]) + x[:, 1] * x[:, 4] / 2 + np.sin(x[:, 5:] * 5).sum(axis=1) / 2
    x[random.random(x.shape) < [0, 0.2, 0.5, 0.9, 0.1, 0.1, 0.1]] = np.nan
    signal += np.isnan(x[:, 2]) / 2 + random.normal(size=ROWS) / 2
    y = {
        "reg:squarederror": signal,
        "binary:logistic": signal > 0,
        "count:poisson": random.poisson(np.exp(signal / 2)),
        "multi:softprob": np.digitize(signal, [-0.5, 0.7]),
    }[objective].astype(np.float32)
    outputs = CLASSES if objective == "multi:softprob" else 1
    params = PARAMS | {"objective": objective} | ({"num_class": outputs} if outputs > 1 else {})
    weights = random.uniform(0.5, 2, ROWS).astype(np.float32)
    margins = (random.normal(size=(ROWS, outputs)) / 4).astype(np.float32)
    fields = {"label": y, "weight": weights, "base_margin": margins}
    data = pagewood.ingest(
        (x, fields), categorical=CATEGORICAL, max_bin=MAX_BIN, page_rows=256, threads=1
    )
    ours = iter(trees_of(saved(pagewood.train(params, data, rounds=ROUNDS))))
    matrix, cases = data.to_xgboost(), []
    step_max = POISSON_STEP if objective == "count:poisson" else np.inf
    for _ in range(ROUNDS):
        pairs = np.array(gradients(objective, margins.astype(float), y)) * weights[:, None]
        booster = xgboost.train(params | {"nthread": 1}, matrix, 1)
        for output, theirs in enumerate(trees_of(booster.save_raw("json"))):
            cases.append((Judge(x, *pairs[:, :, output], step_max), tree := next(ours), theirs))
            margins[:, output] += np.float32(leaf_values(tree, x))
        matrix.set_base_margin(margins)
    assert next(ours, None) is None
    return data, cases


@pytest.mark.parametrize(
    "objective", ["reg:squarederror", "binary:logistic", "count:poisson", "multi:softprob"]
)
def test_xgboost_grows_the_same_trees(objective, saved):
    _, cases = grow(objective, saved)
    counts = sum((judge.compare(ours, theirs) for judge, ours, theirs in cases), Counter())
    assert counts["splits"] >= 12 * len(cases)
    assert counts["ties"] <= len(cases) / 4


def test_the_least_wrong_splits_are_no_ties(saved):
    data, cases = grow("reg:squarederror", saved)
    refused = Counter()

    def change(judge, ours, theirs, node, rows):
        if (left := goes_left(ours, node, judge.x[rows])) is None:
            return
        cuts = data.cuts[ours["split_indices"][node]]
        threshold = np.float32(ours["split_conditions"][node])
        near = (
            []
            if ours["split_type"][node]
            else [*cuts[cuts < threshold][-1:], *cuts[cuts > threshold][:1]]
        )
        changes = [("split_conditions", cut) for cut in near]
        changes += [("default_left", 1 - ours["default_left"][node]), ("left_children", -1)]
        for key, value in changes:
            wrong = copy.deepcopy(ours)
            wrong[key][node] = value
            if not np.array_equal(goes_left(wrong, node, judge.x[rows]), left):
                with pytest.raises(AssertionError, match=r"another split|too light"):
                    judge.compare(wrong, theirs)
                refused[key] += 1
        for child, side in zip(children(ours, node), (left, ~left), strict=True):
            change(judge, ours, theirs, child, rows[side])

    for case in cases[:2]:
        change(*case, 0, np.arange(ROWS))
    assert len(refused) == 3
    assert min(refused.values()) >= 10
