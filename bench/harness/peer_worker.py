"""The far end of a Peer. Reads JSON lines: what to build, and then any number of trainings."""

import gc
import json
import math
import os
import sys
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from .curve import STEP, Scorer, Stage, xgboost_stage
from .peer import LIGHTGBM, XGBOOST
from .results import Curve
from .settings import ETA, GOSS, MAX_BIN, Training
from .workload import LOGISTIC, SOFTPROB, SQUARED_ERROR, Array, load_shard


@dataclass(frozen=True)
class Job:
    program: str
    shards: str
    held_out: str
    objective: str
    classes: int
    categorical: list[int]
    threads: int
    folder: str

    def shard_paths(self) -> list[Path]:
        return sorted(Path(self.shards).iterdir())


Grow = Callable[[int], object]
Predict = Callable[[Any], Any]


class XGBoostTrainer:
    def __init__(self, job: Job) -> None:
        import xgboost

        self._xgboost, self._job = xgboost, job

    def _iterator(self, paths: list[Path], cache_prefix: str | None) -> Any:
        categorical = self._job.categorical

        class Shards(self._xgboost.DataIter):  # type: ignore[name-defined, misc]
            def reset(self) -> None:
                self._left = iter(paths)

            def next(self, take: Callable[..., None]) -> bool:
                path = next(self._left, None)
                if path:
                    features, labels = load_shard(path)
                    types = ["c" if f in categorical else "q" for f in range(features.shape[1])]
                    take(data=features, label=labels, feature_types=types if categorical else None)
                return path is not None

        shards = Shards(cache_prefix=cache_prefix, on_host=False)
        shards.reset()
        return shards

    def build(self) -> None:
        job, paths = self._job, self._job.shard_paths()
        options = {
            "max_bin": MAX_BIN,
            "nthread": job.threads,
            "enable_categorical": bool(job.categorical),
        }
        if job.program == XGBOOST:
            shards = self._iterator(paths, f"{job.folder}/cache")
            self._matrix = self._xgboost.ExtMemQuantileDMatrix(shards, **options)
            return
        # Only this matrix's trees are judged, and a sketch of every shard would take minutes.
        in_core = self._xgboost.QuantileDMatrix
        self._matrix = in_core(self._iterator(paths[:1], None), **options)
        if len(paths) > 1:
            self._matrix = in_core(self._iterator(paths, None), ref=self._matrix, **options)

    def start(self, training: Training) -> tuple[Grow, Predict, Stage]:
        parameters = {
            "objective": self._job.objective,
            "num_class": self._job.classes,
            "tree_method": "hist",
            "max_bin": MAX_BIN,
            "max_depth": training.depth,
            "eta": ETA,
            "subsample": training.subsample,
            "sampling_method": training.sampling_method,
            "nthread": self._job.threads,
        }
        booster = self._xgboost.Booster(parameters, [self._matrix])
        grow = partial(booster.update, self._matrix)
        return grow, booster.inplace_predict, xgboost_stage(booster)


class LightGBMTrainer:
    def __init__(self, job: Job) -> None:
        import lightgbm

        self._lightgbm, self._job = lightgbm, job
        objectives = {LOGISTIC: "binary", SOFTPROB: "multiclass", SQUARED_ERROR: "regression"}
        # XGBoost's regularisation, in LightGBM's words.
        self._parameters = {
            "objective": objectives[job.objective],
            "num_class": job.classes or 1,
            "max_bin": MAX_BIN,
            "learning_rate": ETA,
            "lambda_l2": 1,
            "min_data_in_leaf": 0,
            "min_sum_hessian_in_leaf": 1,
            "num_threads": job.threads,
            "verbosity": -1,
        }

    def build(self) -> None:
        features, labels = [], []
        for path in self._job.shard_paths():
            shard_features, shard_labels = load_shard(path)
            features.append(np.ascontiguousarray(shard_features, np.float32))
            labels.append(shard_labels.copy())
        self._dataset = self._lightgbm.Dataset(
            features,
            np.concatenate(labels),
            categorical_feature=self._job.categorical,
            params=self._parameters,
        ).construct()

    def start(self, training: Training) -> tuple[Grow, Predict, Stage]:
        more: dict[str, object] = {"max_depth": training.depth, "num_leaves": 2**training.depth}
        if training.leaves:
            more = {"num_leaves": training.leaves}
        share = float(training.subsample)
        if training.sampling_method == GOSS:
            more |= {"data_sample_strategy": GOSS, "top_rate": share / 2, "other_rate": share / 2}
        else:
            more |= {"bagging_fraction": share, "bagging_freq": training.subsample_freq}
        booster = self._lightgbm.Booster(self._parameters | more, self._dataset)

        def stage(features: Array, first: int, last: int, margins: Array | None) -> Array:
            added: Array = booster.predict(features, first, last - first, raw_score=True)
            return added if margins is None else margins + added

        return lambda _: booster.update(), booster.predict, stage


Trainer = XGBoostTrainer | LightGBMTrainer


def disk_bytes_read() -> int:
    counters = dict(line.split(": ") for line in Path("/proc/self/io").read_text().splitlines())
    return int(counters["read_bytes"])


def train(job: Job, trainer: Trainer, training: Training) -> list[dict[str, float]]:
    grow, predict, _ = trainer.start(training)
    rounds = []
    for index in range(training.rounds):
        read, started = disk_bytes_read(), time.perf_counter()
        grow(index)
        seconds = time.perf_counter() - started
        rounds.append({"seconds": seconds, "bytes_read": disk_bytes_read() - read})
    np.save(Path(job.folder, "predictions.npy"), predict(load_shard(Path(job.held_out))[0]))
    return rounds


def race(
    job: Job,
    trainer: Trainer,
    training: Training,
    name: str,
    goal: float = 0,
    seconds_max: float = math.inf,
) -> Curve:
    """The clock stands still while the held-out set is scored."""
    started = time.perf_counter()
    grow, _, stage = trainer.start(training)
    elapsed, seconds = time.perf_counter() - started, []
    scorer = Scorer(Path(job.held_out), job.objective, stage)
    for rounds in range(1, training.rounds + 1):
        started = time.perf_counter()
        grow(rounds - 1)
        elapsed += time.perf_counter() - started
        seconds.append(elapsed)
        if elapsed > seconds_max or (rounds % STEP == 0 and scorer.loss_after(rounds) <= goal):
            break
    return scorer.curve(name, seconds, goal)


def main() -> None:
    # The libraries log to standard output, so answers take a copy of it for themselves.
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())

    job = Job(**json.loads(sys.stdin.readline()))
    trainer = LightGBMTrainer(job) if job.program == LIGHTGBM else XGBoostTrainer(job)
    started = time.perf_counter()
    trainer.build()
    seconds = time.perf_counter() - started
    os.sync()  # or writing the cache back would slow the first timings
    print(json.dumps(seconds), file=answers, flush=True)

    for line in sys.stdin:
        request = json.loads(line)
        training = Training(**request["training"])
        answer = (
            asdict(race(job, trainer, training, **request["race"]))
            if "race" in request
            else train(job, trainer, training)
        )
        gc.collect()  # the booster's memory must be free before a balloon is sized
        print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    main()
