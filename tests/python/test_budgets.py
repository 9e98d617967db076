"""A refusal of the budget names one that works, or none."""

import re

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import pagewood

OPTIONS = {"quiet": True, "threads": 2}

pytestmark = pytest.mark.filterwarnings("ignore")


def many_categories():
    codes = np.random.default_rng(0).integers(0, 100_000, 100_000)
    return pd.DataFrame({"c": [f"customer-{code:0200d}" for code in codes], "y": codes % 7})


def assert_figure_works(call, budget):
    with pytest.raises(pagewood.BudgetError, match=r"at least \d+M is needed") as refusal:
        call(budget)
    figure = re.search(r"at least (\d+)M", str(refusal.value))[1]
    assert int(figure) < 200
    call(f"{figure}M")


@pytest.mark.parametrize("way", ["frame", "csv", "parquet"])
def test_many_categories(way, tmp_path):
    source = table = many_categories()
    if way != "frame":
        getattr(table, f"to_{way}")(source := tmp_path / f"table.{way}", index=False)
    options = OPTIONS | {"label": "y", "categorical": ["c"], "rounds": 1}
    assert_figure_works(lambda memory: pagewood.train({}, source, memory=memory, **options), "16M")


@pytest.mark.parametrize("budget", ["8M", "16M"])
def test_a_wide_table(budget, tmp_path):
    x = np.random.default_rng(0).integers(0, 9, (300, 8000))
    np.savetxt(path := tmp_path / "table.csv", x, "%d", ",")
    assert_figure_works(lambda memory: pagewood.ingest((x, x[:, 0]), memory=memory), budget)
    assert_figure_works(lambda memory: pagewood.ingest(path, label=0, memory=memory), budget)


def test_a_sparse_matrix():
    random = np.random.default_rng(0)
    places = np.arange(100_000) // 20, random.integers(0, 1_000_000, 100_000)
    x = scipy.sparse.csr_matrix((np.ones(100_000), places))
    assert_figure_works(
        lambda memory: pagewood.ingest((x, random.random(5000)), memory=memory, **OPTIONS), "16M"
    )


def test_batches_of_unknown_number_get_no_figure():
    table = many_categories()
    batches = (table[start : start + 10_000] for start in range(0, len(table), 10_000))
    with pytest.raises(pagewood.BudgetError, match=r"categories: how much is needed is not yet"):
        pagewood.ingest(batches, label="y", memory="10M", **OPTIONS)


def test_a_cache_and_a_model_with_many_names(tmp_path):
    table, cache, path = many_categories(), tmp_path / "cache", tmp_path / "model.json"
    pagewood.train({}, pagewood.ingest(table, cache, label="y", **OPTIONS), rounds=1).save(path)

    def train(memory):
        pagewood.train({}, cache, rounds=1, memory=memory, **OPTIONS)

    def predict(memory):
        pagewood.load_model(path, memory=memory).predict(table, memory=memory, **OPTIONS)

    for budget in ["1M", "4M"]:
        assert_figure_works(train, budget)
        assert_figure_works(predict, budget)
