"""What a cache has gained is not lost, and what it has lost is not taken for there."""

import pickle

import numpy as np
import pyarrow.parquet as pq
import pytest

import pagewood

CHANGES = {
    "label": lambda data, x, y: data.amend(label=y[::-1]),
    "weight": lambda data, x, y: data.amend(weight=np.ones_like(y)),
    "group": lambda data, x, y: data.amend(group=[100] * 5),
    "feature_weights": lambda data, x, y: data.amend(feature_weights=np.arange(1.0, 6)),
    "drop": lambda data, x, y: data.drop("label"),
    "order": lambda data, x, y: pagewood.ingest((x[::-1], y), "data.pgw", page_rows=64),
    "append": lambda data, x, y: data.append((x[:9], y[:9])),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_pickle_does_not_give_a_changed_cache(data, xy, change):
    pickles = [pickle.dumps(each) for each in (data, data.view(slice(100)), data.rebin(8))]
    changed = CHANGES[change](pagewood.open("data.pgw"), *xy)
    for each in pickles:
        with pytest.raises(pagewood.InputError, match="has changed"):
            pickle.loads(each)
    assert pickle.loads(pickle.dumps(changed)).rows == changed.rows


def test_a_pickle_outlasts_what_changes_no_row(data, xy):
    saved = pickle.dumps(data)
    list(data.rebin(8).pages("ellpack"))
    assert pickle.loads(saved).rows == data.rows
    pagewood.ingest(xy, "data.pgw", page_rows=64)
    np.testing.assert_array_equal(pickle.loads(saved).field("label").ravel(), xy[1])


def test_a_pickle_without_a_fingerprint_loads(data):
    reopen, (*place, identity) = data.__reduce__()
    assert reopen(*place, identity[:2]).rows == data.rows


@pytest.mark.parametrize("change", ["label", "weight", "group"])
def test_only_force_replaces_an_amended_cache(table, xy, change):
    pq.write_table(table, "t.parquet")
    CHANGES[change](pagewood.ingest("t.parquet", "c.pgw", label="y", page_rows=64), *xy)
    for source in ("t.parquet", table):
        with pytest.raises(pagewood.InputError, match="amended"):
            pagewood.ingest(source, "c.pgw", label="y", page_rows=64)
    assert pagewood.ingest(table, "c.pgw", label="y", force=True).field("weight") is None


def test_a_model_is_not_saved_under_a_name_of_the_cache(data):
    model = pagewood.train({}, data, rounds=1)
    with pytest.raises(pagewood.ForeignError):
        model.save("data.pgw/label-9.index")
    with pytest.raises(pagewood.ForeignError):
        pagewood.train({}, data, rounds=1, path="data.pgw/label-9.index")
