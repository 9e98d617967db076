"""A cache and a model remember `missing`, whatever kind of source they and later rows are from."""

import pickle

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal

import pagewood

X = np.array([-999, 1, 2, 3, -999, 4.0])
Y = np.array([9, 0, 1, 5, 9, 9.0])
TABLE = pa.table({"x": X, "y": Y})
SOURCES = {
    "matrix": ((X[:, None], Y), {"feature_names": ["x"]}),
    "table": (TABLE, {"label": "y"}),
    "parquet": ("t.parquet", {"label": "y"}),
    "csv": ("t.csv", {"label": "y"}),
}


@pytest.fixture(autouse=True)
def _files(_in_own_folder):
    pq.write_table(TABLE, "t.parquet")
    pyarrow.csv.write_csv(TABLE, "t.csv")


@pytest.mark.parametrize("first", SOURCES)
def test_later_rows_inherit_it(first, saved):
    source, options = SOURCES[first]
    data = pagewood.ingest(source, "t.pgw", missing=-999, **options)
    model = pickle.loads(pickle.dumps(pagewood.train({}, data, rounds=1)))
    expected = model.predict(data)
    assert model.predict(X[:, None], missing=np.nan)[0] != expected[0]
    if first != "matrix":
        assert saved(model) == saved(pagewood.train({}, "t.csv", rounds=1, label="y", missing=-999))
    for later, options in SOURCES.values():
        label = options.get("label")
        assert pagewood.ingest(later, label=label, reference=data).feature_entries() == [4]
        assert_array_equal(model.predict(later), expected)
        data = data.append(later, label=label, force=True)
    assert data.feature_entries() == [4 * 5]


def test_it_applies_to_a_cache_that_was_built_without():
    model = pagewood.train({}, TABLE, rounds=1, label="y", missing=-999)
    plain = pagewood.ingest(TABLE, label="y")
    assert_array_equal(model.predict(plain), model.predict(TABLE))
    assert model.evaluate(plain) == model.evaluate(TABLE)
    with pytest.raises(pagewood.InputError, match="-999 was missing in training"):
        model.predict(plain.drop("sparse"))
    with pytest.raises(pagewood.InputError, match="-999 was missing for the initial model"):
        pagewood.train({}, plain, rounds=1, init_model=model)


@pytest.mark.parametrize("later", SOURCES)
def test_it_applies_to_rows_that_train_on(later):
    model = pagewood.train({}, TABLE, rounds=1, label="y", missing=-999)
    both = pagewood.train({}, TABLE, rounds=2, label="y", missing=-999)
    source, options = SOURCES[later]
    more = pagewood.train({}, source, rounds=1, init_model=model, **options)
    assert_array_equal(more.predict(TABLE), both.predict(TABLE))
    more = pagewood.train({}, TABLE, rounds=1, init_model=model, missing=np.nan)
    assert more.predict(TABLE)[0] == more.predict([[np.nan]])[0]


def test_a_table_takes_any_tokens_and_a_matrix_one_number():
    model = pagewood.train({}, "t.csv", rounds=1, label="y", missing=["none", -999, 4])
    assert_array_equal(model.predict(TABLE), model.predict("t.csv"))
    with pytest.raises(pagewood.ArgumentError, match="-999 and 4 were missing"):
        model.predict(X[:, None])
    data = pagewood.ingest(pa.table({"x": ["a", "unknown", "NA"]}), missing="unknown")
    assert data.schema.categories("x") == ["NA", "a"]
    model = pagewood.train({}, pa.table({"x": ["a", "b"]}), rounds=1, label=[1, 2], missing=0)
    with pytest.raises(pagewood.ArgumentError, match="also the code of a category of 'x'"):
        model.predict([[0]])
    assert model.predict([[0]], missing=np.nan) == model.predict(pa.table({"x": ["a"]}))


@pytest.mark.parametrize("source", ["t.csv", "t.parquet", TABLE])
def test_it_marks_a_row_as_unlabeled(source):
    with pytest.warns(pagewood.PagewoodWarning, match="dropped 2 rows"):
        data = pagewood.ingest(source, label="x", missing=-999, drop_unlabeled=True)
    assert data.field("label").tolist() == [1, 2, 3, 4]
