"""A peer in its own process, which builds its matrix once and then trains on request."""

import json
import shutil
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import Any, Self

import numpy as np

from . import process
from .results import Build, Curve, Run, Section
from .settings import Settings, Training
from .workload import Workload

XGBOOST = "XGBoost"
XGBOOST_IN_CORE = "XGBoost in-core"
LIGHTGBM = "LightGBM"


class Peer:
    """A peer that is turned off or has failed gives None; its failure is recorded."""

    def __init__(
        self, settings: Settings, section: Section, label: str, workload: Workload, program: str
    ) -> None:
        self._section, self._workload, self._program = section, workload, program
        self._folder = Path(tempfile.mkdtemp(dir=settings.scratch))
        self._runs: list[Run] = []
        self._child: process.Child | None = None
        self.build: Build | None = None
        if not settings.peers:
            return

        process.warm(workload.shards)
        self._child = process.Child([sys.executable, "-m", f"{__package__}.peer_worker"])
        request = {
            "program": program,
            "shards": str(workload.shards),
            "held_out": str(workload.held_out_shard),
            "objective": workload.objective,
            "classes": workload.classes,
            "categorical": workload.categorical,
            "threads": settings.threads,
            "folder": str(self._folder),
        }
        if seconds := self._ask(f"{program} builds {label}", request):
            stored = sum(path.stat().st_size for path in self._folder.iterdir())
            self.build = Build(label, program, seconds, stored or None)
            section.builds.append(self.build)

    def _ask(self, step: str, request: dict[str, Any]) -> Any:
        child, self._child = self._child, None
        if child:
            self._section.announce(step)
            with self._section.attempt(step):
                answer = json.loads(child.ask(json.dumps(request)))
                self._child = child
                return answer
        return None

    def train(self, label: str, training: Training) -> Run | None:
        rounds = self._ask(f"{self._program} trains {label}", {"training": asdict(training)})
        if not rounds:
            return None
        loss = self._workload.loss(np.load(self._folder / "predictions.npy"))
        run = Run(label, self._program, rounds, loss)
        self._runs.append(run)
        self._section.runs.append(run)
        return run

    def race(self, name: str, training: Training, goal: float, seconds_max: float) -> Curve | None:
        """With a goal of 0, it trains all rounds and sets the goal."""
        limits = {"goal": goal, "seconds_max": seconds_max}
        request = {"training": asdict(training), "race": {"name": name, **limits}}
        answer = self._ask(f"{name}: training", request)
        if not answer or not self.build:
            return None
        curve = Curve(**answer)
        curve.build_seconds = self.build.seconds
        curve.stopped = not curve.reached and curve.seconds > seconds_max
        return curve

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._child and self.build:
            with self._section.attempt(f"{self._program} ends"):
                self.build.peak_rss = self._child.finish().peak_rss
                for run in self._runs:
                    run.peak_rss = self.build.peak_rss
        shutil.rmtree(self._folder)


def measure_peer(
    settings: Settings,
    section: Section,
    label: str,
    workload: Workload,
    program: str,
    training: Training,
) -> tuple[Build | None, Run | None]:
    """One build and one training."""
    with Peer(settings, section, label, workload, program) as peer:
        return peer.build, peer.train(label, training)
