"""What other programs make of a model file: XGBoost, Treelite and an ONNX converter."""

import json
import pickle
from pathlib import Path

import numpy as np
import onnxmltools
import onnxruntime
import pandas as pd
import pytest
import treelite
import xgboost
from numpy.testing import assert_allclose, assert_array_equal
from onnxmltools.convert.common.data_types import FloatTensorType

import pagewood

ROWS = 900
XGBOOST_3_2 = xgboost.__version__.startswith("3.2.")
TOWNS = ["Oslo", "Bern", "Zug", 'a "b"', "Graz", "Bergen", "Be"]


def fit(table, params=None, rounds=8, **options):
    model = pagewood.train(params or {}, table, label="y", rounds=rounds, threads=1, **options)
    model.save("model.json")
    return model, xgboost.Booster({"nthread": 1}, model_file="model.json")


def from_frame(booster, frame):
    predictions = booster.predict(xgboost.DMatrix(frame, enable_categorical=True))
    assert_array_equal(booster.inplace_predict(frame), predictions)
    return predictions


def assert_refused(booster, frame):
    with pytest.raises(ValueError, match=r"(?i)categor|mismatch"):
        booster.predict(xgboost.DMatrix(frame, enable_categorical=True))


def recoded(frame):
    """With only the categories that it uses, in another order."""
    frame = frame.copy()
    for name in frame.select_dtypes("category"):
        column = frame[name].cat.remove_unused_categories()
        frame[name] = column.cat.reorder_categories(list(column.cat.categories)[::-1])
    return frame


def as_codes(model, frame):
    columns = []
    for name in model.schema.names:
        known, column = model.schema.categories(name), frame[name]
        if known is not None:
            codes = {str(category): code for code, category in enumerate(known)}
            column = [codes.get(str(value), np.nan) for value in column.astype(object)]
        columns.append(column)
    return np.column_stack(columns).astype(np.float32)


def treelite_predictions(matrix):
    stored = json.loads(Path("model.json").read_text())
    if stored["learner"]["gradient_booster"]["model"].pop("cats", None):
        model = treelite.frontend.from_xgboost_json(json.dumps(stored))
    else:
        model = treelite.frontend.load_xgboost_model("model.json")
    return treelite.gtil.predict(model, matrix, nthread=1).squeeze()


def onnx_predictions(matrix):
    booster = xgboost.Booster(model_file="model.json")
    booster.feature_names = None
    inputs = [("x", FloatTensorType([None, booster.num_features()]))]
    graph = onnxmltools.convert_xgboost(booster, initial_types=inputs)
    session = onnxruntime.InferenceSession(graph.SerializeToString())
    values = session.run(None, {"x": matrix})[-1]
    return values[:, -1] if values.shape[1] < 3 else values


@pytest.fixture
def shops():
    """Has text, small and large integers as categories, and values missing from each column."""
    random = np.random.default_rng(1)
    kinds = {"town": TOWNS, "shelf": [3, 7, 12, 25, 40], "zip": [94107, -5, 10001, 2**40, 8, 600]}
    kinds["open"] = ["no", "yes"]
    columns, y = {}, 0
    for name, categories in kinds.items():
        codes = random.integers(-1, len(categories), ROWS)
        columns[name] = pd.Categorical.from_codes(codes, categories)
        y = y + random.normal(size=len(categories) + 1)[codes]
    size = np.where(random.random(ROWS) < 0.2, np.nan, random.normal(size=ROWS))
    y = y + np.where(np.isnan(size), 4, np.sin(size))
    return pd.DataFrame({"size": size, **columns, "y": y})


def test_xgboost_recodes_a_frame_or_refuses_it(shops):
    model, booster = fit(shops)
    assert set(model.importance()) == set(model.schema.names)
    x = shops.drop(columns="y")
    for frame in (x, recoded(x), recoded(x[x.town.isin(["Zug", "Be"]) & (x.shelf != 3)])):
        assert_allclose(from_frame(booster, frame), model.predict(frame), atol=1e-5)

    assert_refused(booster, x[x.columns[::-1]])
    assert_refused(booster, x.rename(columns={"size": "area"}))
    assert_refused(booster, x.assign(town=x.town.cat.rename_categories({"Graz": "zzz"})))
    if not XGBOOST_3_2:  # It takes an unseen category for the next in order, in its own models too.
        assert_refused(booster, x.assign(town=x.town.cat.rename_categories({"Graz": "Gray"})))
        assert_refused(booster, x.assign(zip=x.zip.cat.rename_categories({600: 601})))
    assert_refused(booster, x.assign(shelf=x.shelf.cat.rename_categories({40: 41})))
    assert_refused(booster, x.assign(shelf=x.shelf.cat.rename_categories(str)))
    assert_refused(booster, x.assign(zip=x.zip.astype(float)))


def test_xgboost_recodes_appended_categories(shops):
    early = shops.town.isin(["Zug", "Oslo"])
    data = pagewood.ingest(recoded(shops[early]), "shops.pgw", label="y")
    with pytest.warns(pagewood.PagewoodWarning, match="drifted"):
        data = data.append(shops[~early])
    assert data.schema.categories("town") != sorted(TOWNS)
    model = pagewood.train({}, data, rounds=8, path="model.json")
    x = shops.drop(columns="y")
    theirs = from_frame(xgboost.Booster(model_file="model.json"), x)
    assert_allclose(theirs, model.predict(x), atol=1e-5)


def test_names_that_are_not_ascii(shops):
    towns = ["Łódź", "Zürich", "Zug", "東京", "Évry", "Z", "Ås"]
    shops = shops.assign(town=shops.town.cat.rename_categories(towns))
    shops = shops.rename(columns={"size": "Größe", "town": "町"})
    model, booster = fit(shops)
    x = recoded(shops.drop(columns="y"))
    if XGBOOST_3_2:  # It cuts such names short as it reads a frame.
        assert_refused(booster, x)
    else:
        assert_allclose(from_frame(booster, x), model.predict(x), atol=1e-5)
    x = recoded(x[x["町"].isin(["Zug", "Z"])])
    assert_allclose(from_frame(booster, x), model.predict(x), atol=1e-5)


def test_names_that_xgboost_forbids(shops):
    shops.columns = ["a<b", "a[b", "a_b", 'say "x"\\', "z[0]", "y"]
    model, booster = fit(shops)
    assert booster.feature_names == ["a_b_", "a_b__", "a_b", 'say "x"\\', "z_0_"]
    x = shops.drop(columns="y")
    theirs = from_frame(booster, x.set_axis(booster.feature_names, axis=1))
    assert_allclose(theirs, pagewood.load_model("model.json").predict(x), atol=1e-5)
    assert pagewood.load_model("model.json").schema.names == model.schema.names
    assert all(map(json.loads, booster.get_dump(dump_format="json")))


def test_xgboost_refuses_a_frame_that_may_have_a_missing_number():
    frame = pd.DataFrame({"size": [1, 2, 3, -999] * 20, "y": [0, 1, 2, 2] * 20})
    model = pagewood.train({}, frame, label="y", missing=-999, rounds=3)
    model.save("model.json")
    booster = xgboost.Booster(model_file="model.json")
    assert booster.feature_names == ["size without -999"]
    with pytest.raises(ValueError, match="feature_names mismatch"):
        booster.predict(xgboost.DMatrix(frame[["size"]]))
    renamed = frame[["size"]].set_axis(booster.feature_names, axis=1)
    found = booster.predict(xgboost.DMatrix(renamed, missing=-999))
    np.testing.assert_array_equal(found, model.predict(frame))


def test_features_without_names(shops):
    x = np.column_stack([shops["size"], shops.shelf.astype(float)])
    model = pagewood.train({}, (x, shops.y), categorical=[1], rounds=8, path="model.json")
    booster = xgboost.Booster(model_file="model.json")
    assert (booster.feature_names, booster.feature_types) == (None, ["float", "c"])
    assert_allclose(booster.predict(xgboost.DMatrix(x)), model.predict(x), atol=1e-5)
    assert_allclose(booster.inplace_predict(shops[["size", "shelf"]]), model.predict(x), atol=1e-5)
    assert "[f1:{" in "".join(booster.get_dump())


def test_dumps_have_the_splits(shops):
    model, booster = fit(shops)
    matrix, names = as_codes(model, shops), model.schema.names

    def leaf(node, row):
        while "leaf" not in node:
            value, test = row[names.index(node["split"])], node["split_condition"]
            passes = value in test if isinstance(test, list) else value < np.float32(test)
            way = node["missing" if np.isnan(value) else "yes" if passes else "no"]
            node = next(child for child in node["children"] if child["nodeid"] == way)
        return node["leaf"]

    trees = list(map(json.loads, booster.get_dump(dump_format="json", with_stats=True)))
    sums = [sum(leaf(tree, row) for tree in trees) for row in matrix]
    assert_allclose(sums + shops.y.mean(), model.predict(shops), atol=1e-4)
    for form in ("text", "dot"):
        assert "town:{" in "".join(booster.get_dump(dump_format=form))
    nodes = booster.trees_to_dataframe()
    splits = nodes[nodes.Feature != "Leaf"]
    assert splits.Feature.value_counts().to_dict() == model.importance("weight")
    assert_array_equal(splits.Category.isna(), splits.Feature == "size")


@pytest.mark.parametrize("predict", [treelite_predictions, onnx_predictions])
@pytest.mark.parametrize(
    ("objective", "label"),
    [
        ("reg:squarederror", lambda y: y),
        ("binary:logistic", lambda y: y > 1),
        ("multi:softprob", lambda y: np.digitize(y, [-1, 1])),
        ("count:poisson", lambda y: np.round(y**2)),
    ],
)
def test_converters_predict_the_same(shops, predict, objective, label):
    shops["y"] = label(shops.y)
    for table in (shops, shops[["size", "y"]]):
        model, _ = fit(table, {"objective": objective})
        table = table.assign(town=shops.town.cat.rename_categories({"Graz": "unseen"}))
        assert_allclose(predict(as_codes(model, table)), model.predict(table), 1e-5, 1e-5)


def test_flights(flights):
    frame = pd.read_csv(flights, nrows=60_000).dropna(subset="arr_delay")
    frame = frame.drop(columns=["arr_time", "air_time", "time_hour"])
    frame = frame.astype(
        dict.fromkeys(["carrier", "flight", "tailnum", "origin", "dest"], "category")
    )
    # Without smoothing, the trees list thousands of ids.
    model, booster = fit(frame.rename(columns={"arr_delay": "y"}), {"cat_smooth": 0}, rounds=12)
    assert {"carrier", "flight", "tailnum", "dest"} <= set(model.importance())
    later = recoded(frame[-3000:].drop(columns="arr_delay"))
    ours = model.predict(later)
    assert_allclose(from_frame(booster, later), ours, atol=1e-3)
    assert_allclose(treelite_predictions(as_codes(model, later)), ours, atol=1e-3)
    assert_allclose(onnx_predictions(as_codes(model, later)), ours, atol=1e-3)


def test_what_xgboost_has_saved_again_is_refused_and_left_alone(shops):
    model, booster = fit(shops)
    booster.save_model("again.json")
    with pytest.raises(pagewood.ForeignError, match="XGBoost has written it again"):
        pagewood.load_model("again.json")
    with pytest.raises(pagewood.ForeignError):
        model.save("again.json")


def test_a_formatter_that_escapes_everything_does_no_harm(shops):
    shops = shops.rename(columns={"size": 'Größe/"🌲"\\\n'})
    model, _ = fit(shops)
    stored = json.loads(Path("model.json").read_text())
    attributes = stored["learner"]["attributes"]
    own = json.dumps(json.loads(attributes["pagewood"]), indent="\t", ensure_ascii=False)
    attributes["pagewood"] = own
    text = json.dumps(stored).replace("\\\\", "\\u005c").replace('\\"', "\\u0022")
    Path("escaped.json").write_text(text.replace("/", "\\/"))
    assert pickle.dumps(pagewood.load_model("escaped.json")) == pickle.dumps(
        pagewood.load_model("model.json")
    )
    assert pagewood.load_model("escaped.json").schema.names == model.schema.names


def test_format_2_loads_whole_and_predicts_as_it_did(saved):
    """The file is never made again."""
    path = Path(__file__).with_name("format-2.json")
    model = pagewood.load_model(path)
    assert (model.schema.names, model.schema.classes) == (("size<", "town", "shelf"), ["no", "yes"])
    assert (model.schema.categories(1), model.schema.categories(2)) == (["Oslo", "Łódź"], range(4))
    assert (model.schema.label, model.rounds, model.best_iteration) == ("y", 3, 2)
    columns = {
        "size<": [0, 1, -9, 1],
        "town": ["Oslo", "Łódź", "Oslo", "Bern"],
        "shelf": [1, 3, 3, 1],
    }
    margins = model.predict(pd.DataFrame(columns), margins=True)
    assert_allclose(margins, [-0.9401852, 0.026992887, 0.6794606, -0.767342], 1e-6)
    trees = [
        json.loads(text)["learner"]["gradient_booster"]["model"]["trees"]
        for text in (saved(model), path.read_text())
    ]
    assert trees[0] == trees[1]


@pytest.mark.parametrize("kind", [xgboost.XGBRegressor, xgboost.XGBClassifier])
def test_parameters_of_an_estimator(kind, shops, saved):
    shops["y"] = shops.y > 0
    data = pagewood.ingest(shops, label="y")
    estimator = kind(max_depth=3, learning_rate=0.5, n_jobs=0, enable_categorical=True)
    own = {"objective": estimator.objective, "max_depth": 3, "eta": 0.5}
    plain = saved(pagewood.train(own, data, rounds=2))
    harmless = {"max_leaves": 0, "num_parallel_tree": 1, "verbosity": 0, "device": "cpu"}
    harmless |= {"monotone_constraints": "(0,0,0,0,0)", "interaction_constraints": []}
    for params in (estimator.get_xgb_params(), estimator.get_params()):
        assert saved(pagewood.train(params, data, rounds=2)) == plain
        assert saved(pagewood.train(params | harmless, shops, label="y", n_estimators=2)) == plain
        assert len(pagewood.cross_validate(params, data, rounds=1, folds=2).models) == 2


@pytest.mark.parametrize(
    "setting",
    [
        {"multi_strategy": "multi_output_tree"},
        {"feature_types": ["c"]},
        {"booster": "dart"},
    ],
)
def test_parameters_that_would_change_the_model_are_refused(setting):
    params = xgboost.XGBRegressor(**setting).get_params()
    with pytest.raises(pagewood.ArgumentError, match=f"`{next(iter(setting))}` can only be"):
        pagewood.train(params, "not read yet.csv")
