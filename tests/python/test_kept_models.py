"""What models and checkpoints cost, and what becomes of them when files change."""

import contextlib
import pickle
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pagewood

JOURNAL = Path(".model.json.pagewood-rounds")
LONG = {"max_depth": 5, "eta": 0.01, "subsample": 0.7, "rounds": 300}


def figure(file, name):
    return int(re.search(rf"{name}:\s*(\d+)", Path("/proc/self", file).read_text())[1])


def listed(folder):
    return set(Path("/proc/self", folder).iterdir())


def holdings():
    return len(listed("fd")), len(listed("task"))


@pytest.mark.parametrize("io", ["auto", "threads"])
def test_models_hold_no_descriptor_or_thread(xy, io):
    options = {"threads": 1, "io": io}
    first = pagewood.train({}, xy, rounds=2, path="model.json", **options)
    expected = first.predict(xy[0])
    before = holdings()
    models = []
    for _ in range(6):
        models.append(pagewood.train({}, xy, rounds=2, **options))
        models.append(pagewood.train({}, xy, rounds=2, path="model.json", resume=True, **options))
        models += pagewood.train_many([{}, {}], pagewood.ingest(xy, **options), rounds=2)
        models += [pagewood.load_model("model.json", **options), pickle.loads(pickle.dumps(first))]
    folds = pagewood.cross_validate({"eta": 1}, xy, rounds=9, early_stopping=1, **options).models
    for model in models:
        assert_array_equal(model.predict(xy[0], **options), expected)
        assert_array_equal(model.predict(xy[0][:1], threads=1), expected[:1])
    for model in (*folds, *models[:5]):
        assert model.evaluate(xy)["rmse"] < np.std(xy[1])
    # A thread that has been joined may be listed for a moment longer.
    assert np.all(np.subtract(holdings(), before) <= (0, 2))


def test_a_model_stays_on_its_budget_and_its_trees_on_disk():
    random = np.random.default_rng(1)
    x = random.random((20_000, 4), np.float32)
    params = {"max_depth": 16, "eta": 0.01, "lambda": 0, "rounds": 40}
    model = pagewood.train(params, (x, random.random(len(x))), threads=1, path="model.json")
    engine = pagewood.Engine(memory="17M", threads=1)
    loaded = pagewood.load_model("model.json", engine=engine)
    assert 2 * 36 * sum(loaded.importance("weight").values()) > 8 << 20
    assert engine.stats()["used_bytes"] < 1 << 16

    expected, resident = model.predict(x[:100]), figure("status", "RssFile")
    written = engine.stats()["bytes_written"]
    assert_array_equal(loaded.predict(x[:100]), expected)
    assert engine.stats()["bytes_written"] > written
    assert figure("status", "RssFile") - resident < 1024


def test_damage_to_the_trees_in_scratch_is_noticed(data):
    with pagewood.Engine(scratch=".") as engine:
        data = pagewood.open(data.path, engine=engine)
    before = listed("fd")

    def damage(_):
        for path in listed("fd") - before:
            with contextlib.suppress(FileNotFoundError):
                if str(path.readlink()).endswith("(deleted)") and path.stat().st_size:
                    with path.open("r+b") as file:
                        file.seek(40)
                        file.write(b"\x55")

    with pytest.raises(pagewood.DamagedError, match="a scratch file in"):
        pagewood.train({}, data, rounds=1, on_round=damage, path="model.json")
    assert not Path("model.json").exists()


def test_checkpoints_write_in_proportion(data, saved):
    before = figure("io", "wchar")
    model = pagewood.train(LONG, data, rounds=None, path="model.json", checkpoint=1)
    written = figure("io", "wchar") - before
    assert written < 9 * Path("model.json").stat().st_size + (1 << 20)
    assert Path("model.json").read_bytes() == saved(model)
    assert not JOURNAL.exists()


@pytest.fixture
def killed(data):
    """Leaves the files as a kill after 250 rounds would, and gives what resumes from them."""
    params = LONG | {"path": "model.json", "checkpoint": 2, "resume": True}
    params |= {"holdout": 0.3, "early_stopping": 1000}
    Path("copy").mkdir()

    def copy(done):
        for name in ("model.json", JOURNAL) if done.number == 250 else ():
            shutil.copy(name, "copy")

    pagewood.train(params, data, on_round=copy)
    unbroken = Path("model.json").read_bytes()
    shutil.copytree("copy", ".", dirs_exist_ok=True)

    def resume(**changes):
        model = pagewood.train(params | changes, data)
        assert changes or Path("model.json").read_bytes() == unbroken
        assert not JOURNAL.exists()
        return model.history[0].number

    return resume


def test_a_kill_loses_only_the_rounds_since_the_last_checkpoint(killed):
    assert 250 * 0.6 < pagewood.load_model("model.json").rounds < 250
    assert killed() == 250


@pytest.mark.parametrize("harm", ["absent", "torn", "zeros", "digit", "stale"])
def test_a_harmed_journal_only_costs_rounds(killed, harm):
    in_file, text = pagewood.load_model("model.json").rounds, JOURNAL.read_bytes()
    digit = text.rindex(b'"split_conditions":[') + 23
    JOURNAL.unlink()
    if harm != "absent":
        harmed = {
            "torn": text[:-3],
            "zeros": text[:-2000] + bytes(2000),
            "digit": text[:digit] + bytes([text[digit] ^ 1]) + text[digit + 1 :],
            "stale": text[text.index(b"}\n[") + 2 :],
        }
        JOURNAL.write_bytes(harmed[harm])
    assert killed() == (in_file if harm in ("absent", "stale") else 248)


def test_fewer_rounds_than_the_journal_has(killed, data, saved):
    assert killed(rounds=250) == 248
    unbroken = pagewood.train(LONG | {"rounds": 250}, data, holdout=0.3, early_stopping=1000)
    assert Path("model.json").read_bytes() == saved(unbroken)


def test_a_stop_puts_every_round_into_the_file(data):
    def stop(done):
        if done.number == 249:
            assert JOURNAL.exists()
            raise InterruptedError

    with pytest.raises(InterruptedError):
        pagewood.train(LONG, data, path="model.json", checkpoint=1, on_round=stop)
    assert pagewood.load_model("model.json").rounds == 250
    assert not JOURNAL.exists()


@pytest.mark.parametrize(
    "more", [{}, {"holdout": 0.2, "early_stopping": 2}, {"init_model": "0.json"}]
)
def test_a_finished_model_is_resumed_only_on_its_own_rows(xy, more):
    x, y = xy
    pagewood.train({}, xy, rounds=2, path="0.json")
    params = {"rounds": 15, "path": "model.json", "resume": True, "threads": 1} | more
    expected = pagewood.train(params, xy).predict(x)
    assert_array_equal(pagewood.train(params, xy).predict(x), expected)
    for row in range(0, 20, 2):
        swapped = y.copy()
        swapped[[row, row + 1]] = y[[row + 1, row]]
        with pytest.raises(pagewood.InputError, match="labels"):
            pagewood.train(params, (x, swapped))


@pytest.mark.parametrize("checkpoint", [None, 2])
def test_a_file_that_appears_during_training_is_left_alone(data, checkpoint):
    def intrude(_):
        Path("model.json").write_text("mine")

    Path("model.json.1").write_text("mine too")
    with pytest.raises(pagewood.ForeignError, match=r"the model is in model\.json\.2"):
        pagewood.train(
            {}, data, rounds=3, path="model.json", checkpoint=checkpoint, on_round=intrude
        )
    assert (Path("model.json").read_text(), Path("model.json.1").read_text()) == (
        "mine",
        "mine too",
    )
    assert pagewood.load_model("model.json.2").rounds == (checkpoint or 3)
