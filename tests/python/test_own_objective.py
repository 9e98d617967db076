"""A caller's objective with several outputs, which only an API can train."""

import numpy as np
import xgboost
from numpy.testing import assert_allclose

import pagewood


def test_xgboost_loads_a_model_of_several_targets(xy):
    x, y = xy
    targets = np.column_stack([y, 3 - y])

    def squared_error(margins, page):
        return margins - page.labels, np.ones_like(margins)

    model = pagewood.train({"base_score": 1.5}, (x, targets), rounds=8, gradients=squared_error)
    model.save("model.json")
    ours = model.predict(x)
    theirs = xgboost.Booster(model_file="model.json").predict(xgboost.DMatrix(x))
    assert_allclose(ours, theirs, atol=1e-5)
    assert (np.std(ours - targets, axis=0) < np.std(y) / 2).all()
