"""Held-out loss against seconds, from the times of rounds and from staged predictions."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from .results import Curve
from .workload import LOGISTIC, Array, load_shard, loss

STEP = 10  # rounds between scores
GOAL_ALLOWANCE = 1.002  # times the last loss of the training that sets the goal

# Adds the rounds from `first` to before `last` to the margins, which are None at round 0.
Stage = Callable[[Array, int, int, Array | None], Array]


def xgboost_stage(booster: Any) -> Stage:
    return lambda features, first, last, margins: booster.inplace_predict(
        features, iteration_range=(first, last), predict_type="margin", base_margin=margins
    )


class Scorer:
    """Scores a model as it was after some rounds. Going forward walks only the trees between."""

    def __init__(self, held_out: Path, objective: str, stage: Stage) -> None:
        features, self._labels = load_shard(held_out)
        self._features = np.ascontiguousarray(features, np.float32)
        self._objective, self._stage = objective, stage
        self._rounds = 0
        self._margins: Array | None = None
        self._losses: dict[int, float] = {}

    def loss_after(self, rounds: int) -> float:
        if rounds not in self._losses:
            if rounds < self._rounds:
                self._rounds, self._margins = 0, None
            margins = self._stage(self._features, self._rounds, rounds, self._margins)
            self._rounds, self._margins = rounds, margins
            predictions = 1 / (1 + np.exp(-margins)) if self._objective == LOGISTIC else margins
            self._losses[rounds] = loss(self._objective, self._labels, predictions)
        return self._losses[rounds]

    def curve(self, name: str, seconds: list[float], goal: float) -> Curve:
        """`seconds` has the time by the end of each round. A goal of 0 is set by the last."""
        goal = goal or GOAL_ALLOWANCE * self.loss_after(len(seconds))
        steps = [*range(STEP, len(seconds), STEP), len(seconds)]
        reached = next((rounds for rounds in steps if self.loss_after(rounds) <= goal), None)
        if reached:
            within = range(max(1, reached - STEP + 1), reached + 1)
            reached = next(rounds for rounds in within if self.loss_after(rounds) <= goal)
        points = [(seconds[rounds - 1], each) for rounds, each in sorted(self._losses.items())]
        rounds = reached or len(seconds)
        return Curve(name, goal, bool(reached), rounds, seconds[rounds - 1], points)
