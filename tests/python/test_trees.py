"""Constraints by name, and forests."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pagewood

# The labels rise with a and c, so these bind.
NAMED = {"monotone_constraints": {"c": -1}, "interaction_constraints": [["a", "town"], ["c", "d"]]}
FOREST = {"num_parallel_tree": 3, "subsample": 0.6, "colsample_bynode": 0.7, "max_depth": 3}


def trees_of(text):
    return json.loads(text)["learner"]["gradient_booster"]["model"]["trees"]


def test_constraints_by_name_are_those_by_position(table, saved):
    by_position = {"monotone_constraints": [0, 0, -1], "interaction_constraints": [[0, 5], [2, 3]]}

    def trees(params):
        return trees_of(saved(pagewood.train(params, table, label="y", threads=1, rounds=4)))

    assert trees(NAMED) == trees(by_position)
    for name in NAMED:
        assert trees(NAMED) != trees({name: NAMED[name]})
    with pytest.raises(pagewood.Error, match="price"):
        trees({"monotone_constraints": {"price": 1}})


def test_constraints_on_a_view_go_by_its_own_columns(table):
    names = ["a", "c", "d", "town"]
    by_position = {"monotone_constraints": [0, -1], "interaction_constraints": [[0, 3], [1, 2]]}
    narrow = table.select([*names, "y"])
    expected = pagewood.train(NAMED, narrow, label="y", threads=1, rounds=4).predict(narrow)
    view = pagewood.ingest(table, label="y", threads=1).view(features=names)
    for params in NAMED, by_position:
        assert_array_equal(pagewood.train(params, view, rounds=4).predict(narrow), expected)


@pytest.mark.parametrize(
    ("params", "other"),
    [
        (NAMED, {"monotone_constraints": {"c": 1}}),
        (NAMED, {"interaction_constraints": [["a", "c"]]}),
        (FOREST, {"num_parallel_tree": 2}),
    ],
)
def test_resuming_takes_the_same_shape_of_trees(table, saved, params, other):
    data = pagewood.ingest(table, label="y", threads=1)
    options = {"path": "model.json", "resume": True, "checkpoint": 1}
    pagewood.train(params, data, rounds=3, **options)
    with pytest.raises(pagewood.InputError, match=next(iter(other))):
        pagewood.train(params | other, data, rounds=7, **options)
    pagewood.train(params, data, rounds=7, **options)
    assert Path("model.json").read_bytes() == saved(pagewood.train(params, data, rounds=7))


def test_a_forest_is_loaded_and_trained_on(xy, saved):
    whole = pagewood.train(FOREST, xy, threads=1, rounds=5)
    pagewood.train(FOREST, xy, threads=1, rounds=2).save("first.json")
    continued = pagewood.train(FOREST, xy, threads=1, rounds=3, init_model="first.json")
    trees = trees_of(saved(whole))

    assert continued.rounds == 5
    assert trees_of(saved(continued)) == trees
    assert_array_equal(continued.predict(xy[0]), whole.predict(xy[0]))
    splits = sum(left != -1 for tree in trees for left in tree["left_children"])
    assert sum(whole.importance("weight").values()) == splits


def test_early_stopping_keeps_whole_forests(xy, saved):
    x, y = xy
    params = FOREST | {"eta": 1, "max_depth": 6}
    scores = []
    stopped = pagewood.train(
        params,
        (x[:400], y[:400]),
        valid=(x[400:], y[400:]),
        early_stopping=2,
        checkpoint=1,
        threads=1,
        path="model.json",
        on_round=lambda report: scores.append(report.metrics["valid-rmse"]),
    )

    assert stopped.rounds == np.argmin(scores) + 1 == len(scores) - 2
    assert len(trees_of(Path("model.json").read_bytes())) == 3 * stopped.rounds
    assert Path("model.json").read_bytes() == saved(stopped)
    error = np.sqrt(np.mean((stopped.predict(x[400:]) - y[400:]) ** 2))
    assert_allclose(error, min(scores), rtol=1e-5)


def test_a_forest_of_like_trees_gets_a_warning(xy, recwarn):
    pagewood.train(FOREST, xy, rounds=1)
    assert not recwarn
    with pytest.warns(UserWarning, match="all alike"):
        pagewood.train({"num_parallel_tree": 3, "subsample": "auto"}, xy, rounds=1)
