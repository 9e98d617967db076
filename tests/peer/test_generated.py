"""XGBoost predicts as Pagewood does, for each kind of model and of split."""

import csv
import subprocess

import numpy as np
import pytest
import xgboost
from conftest import PAGEWOOD, Model

ROWS = 3000
FLT_MAX = float(np.finfo(np.float32).max)
OBJECTIVES = ["reg:squarederror", "binary:logistic", "multi:softprob"]

each_objective = pytest.mark.parametrize("objective", OBJECTIVES)


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture
def table(tmp_path):
    def write(name, **columns):
        with (tmp_path / name).open("w", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(columns)
            for row in zip(*columns.values(), strict=True):
                cells = ["" if str(cell) == "nan" else cell for cell in row]
                # A row of nothing but delimiters would be passed over.
                writer.writerow(cells if any(cell != "" for cell in cells) else ["NA"] * len(row))
        return tmp_path / name

    return write


def labels(signal, objective):
    """Unequal classes, so that a wrong intercept shows."""
    if objective == "reg:squarederror":
        return signal + 20
    shares = [0.7] if objective == "binary:logistic" else [0.1, 0.3, 0.6]
    return np.digitize(signal, np.quantile(signal, shares))


def with_holes(values, random):
    return np.where(random.random(len(values)) < 0.2, np.nan, values)


@each_objective
def test_numeric_features(train, table, random, objective):
    a, b, c = random.normal(size=(3, ROWS))
    data = table("rows.csv", a=a, y=labels(a * b + np.sin(c), objective), b=b, c=c)
    model = train(data, "--label", "y", "--objective", objective)
    model.assert_agrees(data, model.encode_csv(data))


@each_objective
def test_missing_values_go_either_way(train, table, random, objective):
    a, b = (with_holes(values, random) for values in random.normal(size=(2, ROWS)))
    signal = np.nan_to_num(a, nan=-2) + np.nan_to_num(b, nan=2)
    data = table("rows.csv", a=a, b=b, y=labels(signal, objective))
    model = train(data, "--label", "y", "--objective", objective)
    assert model.splits("default_left") == {(0,), (1,)}
    model.assert_agrees(data, model.encode_csv(data))


def test_present_or_missing_split_holds_for_any_value(train, table, random):
    a = with_holes(random.normal(size=ROWS), random)
    model = train(table("rows.csv", a=a, y=10 + 5 * np.isnan(a)), "--label", "y")
    root = model.trees[0]
    assert (np.float32(root["split_conditions"][0]), root["default_left"][0]) == (-FLT_MAX, 1)

    probes = table("probes.csv", a=[np.nan, -FLT_MAX, -1e30, 0, 1e30, FLT_MAX], other=[0] * 6)
    matrix = model.encode_csv(probes)
    model.assert_agrees(probes, matrix)
    np.testing.assert_allclose(model.booster.inplace_predict(matrix), [15] + [10] * 5, rtol=0.01)


@each_objective
def test_values_at_thresholds_and_beyond_the_training_range(train, table, random, objective):
    a, b = random.normal(size=(2, ROWS))
    data = table("rows.csv", a=a, b=with_holes(b, random), y=labels(a + b, objective))
    model = train(data, "--label", "y", "--objective", objective)

    cuts = np.float32([cut for (cut,) in model.splits("split_conditions") if cut > -1e38])
    extremes = [-FLT_MAX, -1e9, -0.0, 1e-45, 1e9, FLT_MAX, np.nan]
    values = np.concatenate([cuts, np.nextafter(cuts, np.float32(-np.inf)), extremes])
    probes = table("probes.csv", a=np.tile(values, 2), b=np.append(values, values[::-1]))
    model.assert_agrees(probes, model.encode_csv(probes))


@each_objective
@pytest.mark.parametrize("levels", [3, 40, 700])
def test_categories_seen_unseen_and_missing(train, table, random, objective, levels):
    names = np.array([f'kind "{level}", é' for level in range(levels)] + [""])
    kinds, a = random.integers(len(names), size=ROWS), random.normal(size=ROWS)
    signal = random.normal(size=len(names))[kinds] + a / 4
    data = table("rows.csv", kind=names[kinds], a=a, y=labels(signal, objective))
    model = train(data, "--label", "y", "--objective", objective)
    assert (1,) in model.splits("split_type")

    probes = table("probes.csv", a=a, kind=np.where(a > 1, "a new kind", names[kinds[::-1]]))
    matrix = model.encode_csv(probes)
    assert np.isnan(matrix[a > 1, 0]).all()
    model.assert_agrees(probes, matrix)


def test_integer_categories(train, table, random):
    kinds = random.integers(30, size=ROWS)
    data = table("rows.csv", kind=kinds, y=20 + random.normal(size=30)[kinds])
    model = train(data, "--label", "y", "--categorical", "kind")
    assert model.splits("split_type") == {(1,)}
    probes = table("probes.csv", kind=range(40), other=[0] * 40)
    model.assert_agrees(probes, model.encode_csv(probes))


@each_objective
def test_sparse_rows(train, tmp_path, random, objective):
    values = random.normal(size=(ROWS, 300)).round(1)  # stored zeros are values
    present = random.random(values.shape) < 0.5 / np.sqrt(1 + np.arange(300))
    signal = np.sum(values[:, :20] + 1, axis=1, where=present[:, :20]) + random.random(ROWS)
    data = tmp_path / "rows.libsvm"
    with data.open("w") as file:
        for label, row, kept in zip(labels(signal, objective), values, present, strict=True):
            print(label, *(f"{index}:{row[index]}" for index in np.flatnonzero(kept)), file=file)
    model = train(data, "--objective", objective)
    model.assert_agrees(data, model.encode_libsvm(data))


def test_array_with_sampling_and_deep_trees(train, tmp_path, random):
    rows = random.normal(size=(ROWS, 9)).astype(np.float32)
    rows[:, 0] += rows[:, 1:].sum(axis=1) + 50
    data = tmp_path / "rows.npy"
    np.save(data, rows)
    model = train(data, "--label", 0, "--max-depth", 12, "--subsample", 0.5)
    model.assert_agrees(data, rows[:, 1:], "--label", 0)


@pytest.fixture
def noisy(table, random):
    """Tables on which the validation loss soon rises."""

    def write(name, objective):
        a, b, noise = random.normal(size=(3, 500))
        return table(name, a=a, b=with_holes(b, random), y=labels(a + b + noise, objective))

    return write


@each_objective
def test_early_stopped_model(train, noisy, objective):
    data, valid = noisy("rows.csv", objective), noisy("valid.csv", objective)
    model = train(
        data, "--label", "y", "--objective", objective, "--valid", valid, "--early-stopping", 3
    )
    booster, matrix = model.booster, model.encode_csv(valid)
    assert 0 < booster.best_iteration == booster.num_boosted_rounds() - 1 < 16
    model.assert_agrees(valid, matrix)

    truth = np.genfromtxt(valid, delimiter=",", names=True)["y"]
    score = booster.eval(model.named(xgboost.DMatrix(matrix, truth))).rpartition(":")[2]
    assert booster.best_score == pytest.approx(float(score), rel=1e-6)
    assert booster.attr("best_score") == str(booster.best_score)


@each_objective
def test_checkpoint_past_the_best_round(tmp_path, noisy, objective):
    data, path = noisy("rows.csv", objective), tmp_path / "model.json"
    words = [PAGEWOOD, "train", data, "-o", path, "--label", "y", "--objective", objective]
    words += ["--valid", noisy("valid.csv", objective), "--early-stopping", "1000000"]
    words += ["--rounds", "1000000", "--checkpoint", "1000000"]
    with subprocess.Popen(words, stdout=subprocess.PIPE) as run:
        assert run.stdout
        for _ in range(20):
            run.stdout.readline()
        run.terminate()
        rounds = 20 + len(run.stdout.readlines())

    model = Model(path)
    assert int(model.names["training"]["best_round"]) < 19
    assert model.booster.num_boosted_rounds() == rounds
    assert list(model.booster.attributes()) == ["pagewood"]
    model.assert_agrees(data, model.encode_csv(data))
