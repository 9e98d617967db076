"""Pagewood, measured through its command line."""

import hashlib
import io
import json
import math
import shutil
import tempfile
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any, Self

import numpy as np

from . import fio, process
from .curve import Scorer, xgboost_stage
from .results import Bound, Build, Curve, Run, Section, Target, steady
from .settings import ETA, MAX_BIN, UNIFORM, Settings, Training
from .workload import Workload

PROGRAM = "Pagewood"
# On this machine, over shared memory, with a slot for each hardware thread.
LAUNCHER = ["mpirun", "--allow-run-as-root", "--use-hwthread-cpus", "--bind-to", "none"]
LAUNCHER += ["--mca", "pml", "ob1", "--mca", "btl", "self,vader"]
LABEL_AND_STATE_BYTES = 9  # a row, in the floor's formula


class Cache:
    """A workload, ingested. Without a budget, commands use Pagewood's default.

    With `ranks`, they run under Open MPI's launcher. With `replayed_rows`, `replay` makes that many
    rows of tall, and the workload gives only the held-out set.
    """

    def __init__(
        self,
        settings: Settings,
        section: Section,
        label: str,
        workload: Workload,
        budget: int | None = None,
        ranks: int = 0,
        replayed_rows: int = 0,
        build_options: Sequence[str] = (),
    ) -> None:
        self._program: list[object] = [settings.pagewood]
        if ranks:
            self._program = [*LAUNCHER, "-n", ranks, settings.pagewood.with_name("pagewood-mpi")]
        self._settings, self._section, self._workload = settings, section, workload
        self._folder = Path(tempfile.mkdtemp(dir=settings.scratch))
        self._path = self._folder / "cache.pgw"
        self.model = self._folder / "model.json"

        section.announce(f"{PROGRAM} builds {label}")
        if replayed_rows:
            replay = settings.generate.with_name("replay")
            done = process.run([replay, replayed_rows, budget, settings.threads, self._path])
            info = json.loads(self._run(budget, "info", self._path, "--json").output)
        else:
            process.warm(workload.source)
            options = ["-o", self._path, "--max-bin", MAX_BIN, *workload.input_options, "--json"]
            done = self._run(budget, "ingest", workload.source, *options, *build_options)
            info = json.loads(done.output)
        self.rows: int = info["rows"]
        self.features: int = info["features"]
        self.entries: int = info["entries"]
        self.binned_bytes: int = info["bytes"]["ghist"]
        self.build = Build(label, PROGRAM, done.seconds, self.binned_bytes, done.peak_rss, budget)
        section.builds.append(self.build)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        process.run([self._settings.pagewood, "remove", self._path])
        shutil.rmtree(self._folder)

    def _run(
        self, budget: int | None, *words: object, environment: dict[str, object] | None = None
    ) -> process.Finished:
        env = (
            ["env", *(f"{key}={value}" for key, value in environment.items())]
            if environment
            else []
        )
        memory = ["--memory", budget] if budget else []
        threads = ["--threads", self._settings.threads]
        return process.run([*env, *self._program, *words, *memory, *threads, "--quiet"])

    def _fit(self, label: str, training: Training, budget: int | None) -> Run:
        """The held-out set is left for afterwards, so that it takes no time and no budget."""
        self._section.announce(f"{PROGRAM} trains {label}")
        options = (
            f"--objective {self._workload.objective} --rounds {training.rounds} --eta {ETA} "
            f"--subsample {training.subsample} --json "
        )
        leaves = training.leaves
        options += f"--num-leaves {leaves}" if leaves else f"--max-depth {training.depth}"
        if training.sampling_method != UNIFORM:
            options += f" --sampling-method {training.sampling_method}"
        if training.subsample_freq != 1:
            options += f" --subsample-freq {training.subsample_freq}"
        done = self._run(budget, "train", self._path, "-o", self.model, *options.split())
        report = json.loads(done.output)
        digest = hashlib.sha256(self.model.read_bytes()).hexdigest()
        run = Run(label, PROGRAM, report["rounds"], math.nan, done.peak_rss, budget, digest)
        run.total_seconds = report["load_seconds"] + report["seconds"]
        run.bin_bytes_read = report["bin_bytes_read"]
        return run

    def train(self, label: str, training: Training, budget: int | None = None) -> Run:
        run, workload = self._fit(label, training, budget), self._workload
        held_out = [workload.held_out_source, *workload.input_options]
        predictions = self._run(budget, "predict", self.model, *held_out).output
        run.loss = workload.loss(np.loadtxt(io.StringIO(predictions), delimiter=","))
        self._section.runs.append(run)
        return run

    def race(self, name: str, training: Training, budget: int, goal: float) -> Curve:
        """XGBoost stages the predictions. All time outside the rounds counts before the first."""
        import xgboost

        run = self._fit(
            f"{training.rounds} rounds, subsample {training.subsample}", training, budget
        )
        times = [each["seconds"] for each in run.rounds]
        seconds = list(accumulate(times, initial=run.total_seconds - sum(times)))[1:]
        booster = xgboost.Booster(model_file=self.model)
        booster.feature_names = None
        workload = self._workload
        scorer = Scorer(workload.held_out_shard, workload.objective, xgboost_stage(booster))
        curve = scorer.curve(name, seconds, goal)
        curve.build_seconds, curve.peak_rss, curve.budget = self.build.seconds, run.peak_rss, budget
        return curve

    def train_resident(self, label: str, training: Training) -> Run:
        run = self.train(label, training)
        if steady(run.rounds, "bytes_read"):
            raise process.MeasurementError(f"{label}: the default budget does not hold all pages")
        return run

    def scan(
        self, budget: int, passes: int, simulation: dict[str, object] | None = None
    ) -> list[dict[str, Any]]:
        """`simulation` is the environment that puts simulated disks under the I/O threads."""
        self._section.announce(f"{PROGRAM} scans")
        options = f"--kind ghist --passes {passes} --json".split()
        options += ["--io", "threads"] if simulation else []
        done = self._run(budget, "scan", self._path, *options, environment=simulation)
        return list(json.loads(done.output)["passes"])

    def disk_rate(self) -> float:
        """fio's rate on the file of binned pages, which is known by its size."""
        self._section.announce("fio reads the binned pages")
        files = self._path.iterdir()
        return fio.read_rate(min(files, key=lambda f: abs(f.stat().st_size - self.binned_bytes)))

    def train_against_floor(
        self, label: str, training: Training, budget: int, must: Bound, goal: Bound | None
    ) -> tuple[Run, Target]:
        """The floor's terms are measured just before and just after the run that they judge."""
        resident = self.train_resident(f"{label}: resident, for the floor", training)
        run = self.train(label, training, budget)
        rate = self.disk_rate()
        paged_bytes = self.binned_bytes + LABEL_AND_STATE_BYTES * self.rows - budget
        disk_seconds = max(0, training.depth * paged_bytes / rate)
        floor = max(resident.seconds, disk_seconds)
        terms = (
            f"floor (resident {resident.seconds:.3g} s; "
            f"disk {disk_seconds:.3g} s at {rate / 1e9:.3g} GB/s)"
        )
        ratio = run.seconds / floor
        target = Target(f"{label}: a tree", run.seconds, "s", floor, terms, ratio, must, goal)
        if run.model_digest != resident.model_digest:
            target.faults.append("model differs from the resident run's")
        return run, target
