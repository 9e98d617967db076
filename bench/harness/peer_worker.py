"""The far end of a Peer. Reads JSON lines: what to build, and then any number of trainings."""

import gc
import json
import os
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from .peer import LIGHTGBM, XGBOOST
from .settings import ETA, MAX_BIN, Training
from .workload import LOGISTIC, SOFTPROB, SQUARED_ERROR, load_shard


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

    def start(self, training: Training) -> tuple[Grow, Predict]:
        parameters = {
            "objective": self._job.objective,
            "num_class": self._job.classes,
            "tree_method": "hist",
            "max_bin": MAX_BIN,
            "max_depth": training.depth,
            "eta": ETA,
            "subsample": training.subsample,
            "nthread": self._job.threads,
        }
        booster = self._xgboost.Booster(parameters, [self._matrix])
        return lambda index: booster.update(self._matrix, index), booster.inplace_predict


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
            features.append(np.ascontiguousarray(shard_features))
            labels.append(shard_labels.copy())
        self._dataset = self._lightgbm.Dataset(
            features,
            np.concatenate(labels),
            categorical_feature=self._job.categorical,
            params=self._parameters,
        ).construct()

    def start(self, training: Training) -> tuple[Grow, Predict]:
        shape = {
            "max_depth": training.depth,
            "num_leaves": 2**training.depth,
            "bagging_fraction": training.subsample,
            "bagging_freq": 1,
        }
        booster = self._lightgbm.Booster(self._parameters | shape, self._dataset)
        return lambda _: booster.update(), booster.predict


def disk_bytes_read() -> int:
    counters = dict(line.split(": ") for line in Path("/proc/self/io").read_text().splitlines())
    return int(counters["read_bytes"])


def train(job: Job, grow: Grow, predict: Predict, count: int) -> list[dict[str, float]]:
    rounds = []
    for index in range(count):
        read, started = disk_bytes_read(), time.perf_counter()
        grow(index)
        seconds = time.perf_counter() - started
        rounds.append({"seconds": seconds, "bytes_read": disk_bytes_read() - read})
    np.save(Path(job.folder, "predictions.npy"), predict(load_shard(Path(job.held_out))[0]))
    return rounds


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
        training = Training(**json.loads(line))
        rounds = train(job, *trainer.start(training), training.rounds)
        gc.collect()  # the booster's memory must be free before a balloon is sized
        print(json.dumps(rounds), file=answers, flush=True)


if __name__ == "__main__":
    main()
