"""A model reads all rows as it read those that it was trained on."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import pagewood

ROWS = 120


@pytest.fixture
def frame():
    random = np.random.default_rng(3)
    x, margin = random.integers(0, 6, ROWS), random.normal(size=ROWS)
    return pd.DataFrame(
        {
            "x": np.where(x == 0, -999, x),
            "y": random.poisson(np.exp(margin + (x % 3) / 2)).astype(float),
            "w": random.uniform(0.1, 5, ROWS),
            "exposure": margin,
            "query": [f"q{row // 10}" for row in range(ROWS)],
        }
    )


@pytest.fixture(params=["frame", "csv", "parquet"])
def write(request):
    def write_as(frame, name="rows"):
        if request.param == "frame":
            return frame
        getattr(frame, f"to_{request.param}")(f"{name}.{request.param}", index=False)
        return f"{name}.{request.param}"

    return write_as


TASKS = {
    "count:poisson": {"label": "y", "weight": "w", "base_margin": "exposure", "missing": -999},
    "rank:ndcg": {"label": "y", "qid": "query"},
    "survival:aft": {"label_lower_bound": "w", "label_upper_bound": "upper"},
}


@pytest.mark.parametrize("objective", TASKS)
def test_roles_and_missing_tokens_come_from_the_model(frame, write, saved, objective):
    roles, params = TASKS[objective], {"objective": objective}
    frame["upper"] = frame["w"] + frame["x"] % 3
    frame = frame[["x", *(column for column in roles.values() if column in frame)]]
    trained = pagewood.train(params, frame, rounds=4, valid=write(frame), **roles)
    trained.save("model.json")
    model = pagewood.load_model("model.json")

    metrics = trained.history[-1].metrics
    for name, value in model.evaluate(write(frame)).items():
        assert value == pytest.approx(metrics[f"valid-{name}"])
    assert_array_equal(model.predict(write(frame)), model.predict(pagewood.ingest(frame, **roles)))
    told = pagewood.train(params, frame, rounds=2, init_model=model, **roles)
    assert saved(pagewood.train(params, write(frame), rounds=2, init_model=model)) == saved(told)


def test_rows_without_their_base_margins_are_refused(frame, write, command):
    frame = frame[["x", "y", "exposure"]]
    params = {"objective": "count:poisson"}
    model = pagewood.train(params, frame, rounds=4, label="y", base_margin="exposure")
    bare = write(frame.drop(columns="exposure"))
    for use in [
        model.predict,
        model.evaluate,
        lambda rows: model.predict(frame[["x"]].to_numpy()),
        lambda rows: model.predict(pagewood.ingest(rows, label="y")),
        lambda rows: pagewood.train(params, rows, rounds=1, init_model=model),
        lambda rows: pagewood.train(params, frame, label="y", base_margin="exposure", valid=rows),
    ]:
        with pytest.raises(pagewood.Error, match=r"base margin"):
            use(bare)

    without = model.predict(bare, no_base_margin=True)
    ratios = model.predict(frame) / without / np.exp(frame["exposure"])
    assert_allclose(ratios, ratios[0], rtol=1e-5)

    model.save("model.json")
    frame[["x"]].to_csv("bare.csv", index=False)
    assert "--no-base-margin" in command("predict", "model.json", "bare.csv").stderr
    printed = command("predict", "model.json", "bare.csv", "--no-base-margin").stdout
    assert_allclose(np.array(printed.split(), float), without, rtol=1e-6)


def test_a_cache_that_kept_the_missing_number_is_read_by_the_model_s_rule(frame):
    frame = frame[["x", "y"]]
    model = pagewood.train({}, frame, rounds=4, label="y", missing=-999)
    assert_array_equal(model.predict(pagewood.ingest(frame, label="y")), model.predict(frame))
    with pytest.raises(pagewood.Error, match="-999"):
        model.predict(pagewood.ingest(frame, label="y", no_raw=True))


@pytest.mark.parametrize("token", ["unknown", -1])
def test_training_goes_on_only_with_the_same_missing_values(token):
    frame = pd.DataFrame({"x": [token, token * 2, token * 3] * 9, "y": [1, 2, 3] * 9})
    model = pagewood.train({}, frame, rounds=1, label="y", missing=token)
    with pytest.raises(pagewood.InputError, match="was missing for the initial model"):
        pagewood.train({}, pagewood.ingest(frame, label="y"), rounds=1, init_model=model)


def test_rows_without_their_weights_get_a_warning(frame, write):
    model = pagewood.train({}, frame[["x", "y", "w"]], rounds=1, label="y", weight="w")
    with pytest.warns(pagewood.PagewoodWarning, match='no column "w", so its rows have no weights'):
        model.evaluate(write(frame[["x", "y"]]))


def test_entries_beyond_the_trained_width_are_not_passed_over_in_silence(xy):
    x, y = xy
    model = pagewood.train({}, (x, y), rounds=1)
    Path("wide.svm").write_text("1 0:1 9:1\n")
    with pytest.warns(pagewood.PagewoodWarning, match="1 entry with an index above 4"):
        model.predict("wide.svm")
    for wide in (np.ones((2, 9)), scipy.sparse.csr_matrix(np.ones((2, 9)))):
        with pytest.raises(pagewood.Error, match="9"):
            model.predict(wide)


def test_a_dataset_with_other_names_is_refused(frame):
    model = pagewood.train({}, frame[["x", "w", "y"]], rounds=1, label="y")
    renamed = pagewood.ingest(frame[["w", "exposure"]])
    with pytest.raises(pagewood.Error, match='"x"'):
        model.predict(renamed)


@pytest.mark.parametrize("role", ["label", "weight"])
def test_a_series_must_have_its_frame_s_index(frame, role):
    shuffled = frame.sample(frac=1, random_state=1)
    fields = {"label": shuffled["y"]} | {role: frame["w"]}
    with pytest.raises(pagewood.InputError, match="index"):
        pagewood.ingest(shuffled[["x"]], **fields)
    fields[role] = frame["w"].to_numpy()
    assert_allclose(pagewood.ingest(shuffled[["x"]], **fields).field(role), frame["w"], rtol=1e-6)


def test_a_missing_label_is_refused_before_the_rows_are_read(command):
    Path("rows.csv").write_text("x,y\n" + "1,2\n" * 600_000 + '1,"open\n')
    assert "--label" in command("train", "rows.csv", "-o", "model.json").stderr
