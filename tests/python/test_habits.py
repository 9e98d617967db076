"""Exceptions, Ctrl-C, threads, fork, pickles, warnings and the progress bar."""

import ast
import inspect
import io
import itertools
import json
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import warnings
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import pagewood
from pagewood import _native


class OwnError(Exception):
    pass


def test_a_generators_exception_comes_back_as_itself(xy, data):
    error = OwnError()

    def failing():
        yield xy
        yield xy
        raise error

    with pytest.raises(OwnError) as caught:
        pagewood.ingest(failing(), "data.pgw")
    assert caught.value is error
    assert caught.traceback[-1].name == "failing"
    assert pagewood.open("data.pgw").rows == data.rows
    assert pagewood.ingest([xy, xy], "data.pgw").rows == 2 * data.rows


@contextmanager
def interrupted_after(seconds):
    """The timer's thread can run only because the work has released the GIL."""
    timer = threading.Timer(seconds, os.kill, [os.getpid(), signal.SIGINT])
    start = time.process_time()
    try:
        timer.start()
        with pytest.raises(KeyboardInterrupt):
            yield
    finally:
        timer.cancel()
    # Of processor time, which a busy machine does not stretch.
    assert time.process_time() - start < seconds + 1


def endless_stream():
    """Runs no Python, and so sees no signal, unless the library looks for one."""
    chunk = pa.table({"x": np.arange(100_000, dtype=np.int8)})
    return pa.concat_tables([chunk] * 20_000)


@pytest.mark.parametrize(
    "source", [endless_stream, lambda: np.broadcast_to(np.int8(1), (2_000_000_000, 1))]
)
def test_ctrl_c_ends_an_ingest_and_leaves_the_cache(data, source):
    source = source()
    with interrupted_after(0.1):
        pagewood.ingest(source, "data.pgw", threads=1)
    with pagewood.open("data.pgw") as kept:
        kept.verify()
        assert kept.rows == data.rows


def test_ctrl_c_ends_training_and_leaves_the_model(data):
    pagewood.train({}, data, rounds=1, path="model.json")
    before = Path("model.json").read_bytes()
    with interrupted_after(0.1):
        pagewood.train({}, "data.pgw", rounds=10**6, path="model.json", threads=1)
    assert Path("model.json").read_bytes() == before


FORKING = """
import os, sys, pagewood
data = pagewood.open("data.pgw", threads=4)
model = pagewood.train({}, data, rounds=2)
expected = model.predict(data).tolist()
if os.fork() == 0:
    try:
        pagewood.train({}, data, rounds=2)
    except pagewood.ForkedError:
        own = pagewood.train({}, "data.pgw", rounds=2, threads=4)
        same = own.predict("data.pgw").tolist() == model.predict("data.pgw").tolist() == expected
        sys.exit(0 if same else 3)
    sys.exit(4)
assert os.wait()[1] == 0
data.verify()
assert pagewood.train({}, data, rounds=2).predict(data).tolist() == expected
assert not {"pyarrow", "scipy", "pandas"} & sys.modules.keys()
"""


def test_fork(data):
    subprocess.run([sys.executable, "-Wignore", "-c", FORKING], check=True, timeout=60)


def test_closing_under_a_call_does_not_end_it(data):
    model = pagewood.train({}, data, rounds=3, on_round=lambda _: data.close())
    assert (model.rounds, data.closed) == (3, True)
    with pytest.raises(pagewood.ArgumentError, match="the dataset is closed"):
        data.pages()


def test_datasets_share_an_engine_and_outlive_it(data):
    with pagewood.Engine(memory="32M", trace="trace.json") as engine:
        both = [pagewood.open("data.pgw", engine=engine) for _ in range(2)]
    list(both[0].view(slice(64)).pages("ghist"))
    assert both[1].stats()["fetches"]["ghist"] == 1
    both[1].engine.flush_trace()
    assert json.loads(Path("trace.json").read_text())


def test_pickles(xy, data):
    view = pagewood.open("data.pgw", memory="48M").rebin(9).view(xy[1] > 0).split(0.5)[1]
    model = pagewood.train({}, view, rounds=2)
    pickled = pickle.dumps((view, model))
    os.chdir("/")
    view_again, model_again = pickle.loads(pickled)
    assert view_again.stats()["budget_bytes"] == 48 << 20
    assert_array_equal(model_again.predict(view_again), model.predict(view))
    pagewood.ingest((xy[0] + 1, xy[1]), data.path)
    with pytest.raises(pagewood.InputError, match="has changed"):
        pickle.loads(pickled)
    with pytest.raises(pagewood.ArgumentError, match="temporary"):
        pickle.dumps(pagewood.ingest(xy))


def test_errors_of_caches(xy, data):
    def locking():
        yield xy
        yield pagewood.ingest(xy, "data.pgw")

    with pytest.raises(pagewood.LockedError):
        pagewood.ingest(locking(), "data.pgw")
    with pytest.raises(pagewood.ForeignError):
        pagewood.ingest(xy, ".")
    largest = max(data.path.iterdir(), key=lambda path: path.stat().st_size)
    largest.write_bytes(bytes(largest.stat().st_size))
    with pytest.raises(pagewood.DamagedError, match=largest.name):
        data.verify()


def test_warnings_are_pythons():
    Path("ids.csv").write_text("id,y\n" + "".join(f"u{row},{row}\n" for row in range(40)))
    with pytest.warns(pagewood.PagewoodWarning, match='"id"') as caught:
        pagewood.ingest("ids.csv", label="y")
    assert caught[0].filename == __file__
    with warnings.catch_warnings(action="error"), pytest.raises(pagewood.PagewoodWarning):
        pagewood.ingest("ids.csv", label="y")


class Terminal(io.StringIO):
    def isatty(self):
        return True


class Notebook(io.StringIO):
    __module__ = "ipykernel.iostream"


@pytest.mark.parametrize(
    ("stream", "quiet", "shown"),
    [
        (Terminal, False, True),
        (Notebook, False, True),
        (Terminal, True, False),
        (io.StringIO, False, False),
    ],
)
def test_progress(xy, monkeypatch, stream, quiet, shown):
    monkeypatch.setattr(sys, "stderr", stream())
    pagewood.ingest((time.sleep(wait) or xy for wait in (0, 0.31)), quiet=quiet)
    lines = sys.stderr.getvalue().split("\r")
    assert any(line.startswith("reading rows") for line in lines) == shown
    assert "".join(lines[-2:]).strip() == ""


def test_the_stub_is_the_extension():
    stub = ast.parse(Path(_native.__file__).with_name("_native.pyi").read_text())
    declared = {node.name for node in stub.body if isinstance(node, ast.FunctionDef)}
    assert declared == {name for name in dir(_native) if name.islower() and name[0] != "_"}


def test_optional_parameters_are_keywords():
    """But for the one that names what a call is about."""
    public = [getattr(pagewood, name) for name in pagewood.__all__]
    members = [one for kind in public if isinstance(kind, type) for one in vars(kind).values()]
    found = {
        (function.__name__, parameter.name)
        for function in filter(inspect.isfunction, public + members)
        for parameter in inspect.signature(function).parameters.values()
        if parameter.kind is parameter.POSITIONAL_OR_KEYWORD
        and parameter.default is not parameter.empty
        and not function.__name__.startswith("_")
    }
    kinds = {(name, "kind") for name in ("pages", "feature_bytes", "importance")}
    assert found == kinds | {("ingest", "path"), ("view", "rows")}


def test_all_that_is_public_has_a_docstring():
    public = [getattr(pagewood, name) for name in pagewood.__all__ if name != "Objective"]
    members = [
        [member for name, member in vars(kind).items() if name[0] != "_" and callable(member)]
        for kind in public
        if isinstance(kind, type)
    ]
    assert [one for one in itertools.chain(public, *members) if not one.__doc__] == []
