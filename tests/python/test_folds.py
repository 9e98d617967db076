"""Folds by group, in time, from the data and of the caller's own, against scikit-learn's."""

import json

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn import model_selection

import pagewood

ROWS = 600
PARAMS = {"max_depth": 2, "rounds": 2}


@pytest.fixture
def frame():
    random = np.random.default_rng(3)
    shop = random.choice(list("abcdefg"), ROWS, p=np.array([9, 7, 5, 4, 3, 1, 1]) / 30)
    x = random.normal(size=ROWS)
    return pd.DataFrame(
        {
            "x": x,
            "shop": shop,
            "when": random.permutation(ROWS) * 1.5 - 200,
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 9, ROWS), "D"),
            "fold": random.integers(-1, 3, ROWS),
            "y": x + (shop < "c") + random.normal(size=ROWS),
        }
    )


@pytest.fixture
def data(frame):
    return pagewood.ingest(frame, "data.pgw", label="y", page_rows=64)


def scores(data, **folding):
    result = pagewood.cross_validate(PARAMS, data, **folding)
    return result.history[-1].metrics["valid-rmse"].values


def scores_alone(data, pairs):
    found = []
    for pair in pairs:
        rest, own = (data.view(np.isin(np.arange(data.rows), rows)) for rows in pair)
        found.append(pagewood.train(PARAMS, rest, valid=own).history[-1].metrics["valid-rmse"])
    return found


@pytest.mark.parametrize(
    "splitter",
    [
        model_selection.KFold(3, shuffle=True, random_state=1),
        model_selection.ShuffleSplit(1, test_size=0.2, train_size=0.5, random_state=1),
        model_selection.TimeSeriesSplit(3, gap=20),
        model_selection.LeaveOneGroupOut(),
    ],
)
@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
def test_a_splitter_or_its_indices(splitter, frame, data):
    pairs = list(splitter.split(frame, groups=frame.shop))
    expected = scores_alone(data, pairs)
    assert scores(data, folds=splitter, groups=frame.shop) == expected
    assert scores(data, folds=((a.tolist(), b.tolist()) for a, b in pairs)) == expected


def test_a_splitter_is_given_the_labels_and_the_qids(frame):
    labels, qids = frame.y > 1.5, np.arange(ROWS) // 7
    plain = pagewood.ingest((frame[["x"]], labels))
    splitter = model_selection.StratifiedKFold(3)
    assert scores(plain, folds=splitter) == scores_alone(plain, splitter.split(frame, labels))
    queries = pagewood.ingest((frame[["x"]], {"label": labels, "qid": qids}))
    splitter = model_selection.GroupKFold(3)
    expected = scores_alone(queries, splitter.split(frame, groups=qids))
    assert scores(queries, folds=splitter) == expected


def test_views_masks_and_slices(data):
    assert scores(data, folds=data.folds(3)) == scores(data, folds=3)
    expected = scores_alone(data, [(range(400), range(400, ROWS))])
    assert scores(data, folds=[(slice(400), np.arange(ROWS) >= 400)]) == expected


def test_groups_are_dealt_as_by_group_k_fold(frame, data):
    assert frame.shop.value_counts().is_unique  # Ties may go either way.
    expected = scores_alone(data, model_selection.GroupKFold(3).split(frame, groups=frame.shop))
    assert scores(data, folds=3, split="group", split_by="shop") == expected


def test_time_is_split_as_by_time_series_split(frame, data):
    part = data.view(np.arange(ROWS) % 7 > 0, features=["x", "shop"])
    pairs = list(model_selection.TimeSeriesSplit(4).split(np.arange(part.rows)))
    assert scores(part, folds=4, split="time") == scores_alone(part, pairs)
    order = np.argsort(frame.when.to_numpy()[np.arange(ROWS) % 7 > 0])
    expected = scores_alone(part, [(order[rest], order[own]) for rest, own in pairs])
    assert scores(part, folds=4, split="time", split_by="when") == expected


def test_a_day_or_a_query_is_never_split(frame, data):
    day = frame.day.to_numpy()
    starts = [*np.sort(day)[[200, 400]], day.max() + np.timedelta64(1, "D")]
    pairs = [
        (
            np.flatnonzero(day < starts[k]),
            np.flatnonzero((day >= starts[k]) & (day < starts[k + 1])),
        )
        for k in range(2)
    ]
    assert scores(data, folds=2, split="time", split_by="day") == scores_alone(data, pairs)
    queries = pagewood.ingest(frame, label="y", qid=np.arange(ROWS) // 7, page_rows=64)
    pairs = [(range(196), range(196, 399)), (range(399), range(399, ROWS))]
    assert scores(queries, folds=2, split="time") == scores_alone(queries, pairs)


def test_given_folds_are_not_trained_on(frame, data):
    rest = data.view(features=["x", "shop", "when", "day"])
    expected = scores_alone(rest, model_selection.PredefinedSplit(frame.fold).split())
    result = pagewood.cross_validate(PARAMS, data, folds=3, split="given", split_by="fold")
    assert result.history[-1].metrics["valid-rmse"].values == expected
    assert "fold" not in result.models[0].schema.names


def test_given_folds_move_no_constraint(frame):
    data = pagewood.ingest((frame[["fold", "x", "when"]], frame.y))
    folding = {"folds": 3, "split": "given", "split_by": "fold"}
    for moved in ({"monotone_constraints": [0, -1]}, {"interaction_constraints": [[1, 2]]}):
        with pytest.raises(pagewood.ArgumentError, match="give their names"):
            pagewood.cross_validate(PARAMS | moved, data, **folding)
    assert scores(data, monotone_constraints={"x": -1}, **folding) != scores(data, **folding)


def test_groups_in_sparse_pages(frame):
    x = scipy.sparse.random(ROWS, 30, 0.05, "lil", random_state=1)
    groups = np.repeat([0, 1, 2], [300, 200, 100])
    x[:, 17] = groups[:, None]  # The zeros are absent, and are a group too.
    data = pagewood.ingest((x.tocsr(), frame.y.to_numpy()))
    expected = scores_alone(data, model_selection.LeaveOneGroupOut().split(x, groups=groups))
    assert scores(data, folds=3, split="group", split_by=17) == expected


@pytest.mark.parametrize(("split", "by"), [("group", "shop"), ("time", "day"), ("given", "fold")])
def test_the_command(split, by, frame, data, command):
    frame.to_csv("data.csv", index=False)
    words = ["--max-depth=2", "--rounds=2", "--folds=3", "--split", split, "--split-by", by]
    done = command("cv", "data.csv", "--label=y", "--json", *words)
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout)["rounds"][-1]["metrics"]["valid-rmse"]["folds"]
    assert found == scores(data, folds=3, split=split, split_by=by)


@pytest.mark.parametrize(
    ("folding", "words"),
    [
        ({"split": "group"}, "needs `split_by`"),
        ({"split_by": "shop"}, "needs `split`"),
        ({"split": "space"}, r"random\|group"),
        ({"split": "group", "split_by": "town"}, '"town" is not the name'),
        ({"split": "group", "split_by": "shop", "folds": 8}, "too few groups for 8"),
        ({"split": "time", "split_by": "shop"}, "has categories"),
        ({"split": "time", "split_by": "day", "folds": 12}, "too many rows have one time"),
        ({"split": "given", "split_by": "fold", "folds": 2}, "is in fold 2"),
        ({"split": "given", "split_by": "fold", "folds": 4}, "fold 3: .* no rows"),
        ({"split": "time", "folds": [([0], [1])]}, "exclude each other"),
        ({"groups": [1] * ROWS}, "`groups` is for a splitter"),
        ({"folds": []}, "from 1 to 100"),
        ({"folds": [0, 1]}, "is a pair"),
        ({"folds": [([0, 0], [1])]}, "a row twice"),
        ({"folds": [([0], [ROWS])]}, "from 0 to 599"),
        ({"folds": [([0], [])]}, "no rows"),
    ],
)
def test_wrong_folds(folding, words, data):
    with pytest.raises(ValueError, match=words):
        scores(data, **folding)


def test_a_mistake_does_not_wait_for_the_data():
    with pytest.raises(pagewood.ArgumentError, match="needs `split_by`"):
        scores("absent.csv", split="group")


@pytest.mark.parametrize("split", ["group", "time"])
def test_the_keys_need_not_fit_the_budget(split):
    x = np.random.default_rng(1).integers(0, 5000, (3_000_000, 1)).astype(np.float32)
    pagewood.ingest((x, x[:, 0] % 700), "tall.pgw", page_rows=16384)
    folding = {"folds": 2, "split": split, "split_by": 0}
    tight = pagewood.open("tall.pgw", memory="8M", threads=1)
    assert scores(tight, **folding) == scores("tall.pgw", **folding)
    assert tight.stats()["peak_bytes"] <= 8 << 20 < x.nbytes


def test_data_that_cannot_be_dealt(frame, data):
    other = pagewood.ingest(frame.assign(when=frame.when.where(frame.index != 77)), label="y")
    with pytest.raises(pagewood.InputError, match="row 77 has no value"):
        scores(other, split="time", split_by="when")
    with pytest.raises(pagewood.ArgumentError, match="views of the dataset"):
        scores(data, folds=other.folds(2))
    with pytest.raises(pagewood.InputError, match="raw"):
        scores(data.drop("sparse"), split="group", split_by="shop")
