"""Time to a held-out loss, and what a resident sample saves."""

import json
import math
from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict, replace
from functools import partial

from .. import real, synthetic
from ..curve import STEP
from ..pagewood import PROGRAM, Cache
from ..peer import LIGHTGBM, XGBOOST_IN_CORE, Peer
from ..results import Curve, Section, Target, at_least, at_most, kept_to_budget, peak_rss
from ..settings import GOSS, GRADIENT_BASED, MIB, SCALED_BUDGET_MIN, Settings, Training
from ..workload import Workload
from .tall import COLUMNS

REFERENCE = "XGBoost, all rows"
EXACT = f"{PROGRAM}, all rows"
REFERENCE_ROUNDS = 300
ROUNDS_MAX = 4 * REFERENCE_ROUNDS
SHARE = 0.1
SAMPLED = Training(ROUNDS_MAX, subsample=SHARE)
# The likeliest to be fastest come first, since each is stopped at the best time so far.
SAMPLED_PEERS = {
    "LightGBM, bagging every 10": (LIGHTGBM, replace(SAMPLED, subsample_freq=10)),
    "LightGBM, GOSS": (LIGHTGBM, replace(SAMPLED, sampling_method=GOSS)),
    "XGBoost, uniform sample": (XGBOOST_IN_CORE, SAMPLED),
    "XGBoost, gradient sample": (XGBOOST_IN_CORE, replace(SAMPLED, sampling_method=GRADIENT_BASED)),
}
PEERS = {REFERENCE: (XGBOOST_IN_CORE, Training(REFERENCE_ROUNDS))} | SAMPLED_PEERS
RESIDENT_SAMPLE = Training(100, subsample=SHARE, sampling_method=GRADIENT_BASED, subsample_freq=10)

WORKLOADS: dict[str, Callable[[Settings], Workload]] = {
    "clicks": lambda settings: synthetic.clicks(settings, settings.rows["clicks"], -4.3, 1.5),
    "dense": lambda settings: synthetic.dense(settings, settings.rows["dense"]),
    "pixels": lambda settings: real.pixels(settings, settings.rows["pixels"]),
    "noisy": lambda settings: synthetic.clicks(settings, settings.rows["clicks"], 0, 0.5),
}
AGAINST_XGBOOST = {"clicks": (10, 25), "dense": (10, 25), "pixels": (6, 25)}
AGAINST_FASTEST = {"clicks": (4, 10), "dense": (4, 10)}


def _fastest(curves: list[Curve]) -> Curve:
    """One that was stopped counts with the time that it had, which is less than it needs."""
    timed = [curve for curve in curves if curve.reached or curve.stopped]
    return min(timed, key=lambda curve: curve.seconds)


class Peers:
    """Each curve is saved beside the workload, for `--reuse-peers`."""

    def __init__(self, settings: Settings, section: Section, label: str, workload: Workload):
        self._start = partial(Peer, settings, section, label, workload)
        self._saved = workload.shards.with_name(f"peers-{settings.threads}-threads.json")
        self._running: dict[str, Peer] = {}
        self.curves: dict[str, Curve] = {}
        if settings.reuse_peers and self._saved.exists():
            for each in json.loads(self._saved.read_text()):
                self.curves[each["name"]] = replace(Curve(**each), reused=True)

    def race(self, name: str, goal: float = 0, seconds_max: float = math.inf) -> None:
        program, training = PEERS[name]
        if name in self.curves:
            return
        if program not in self._running:
            self._running[program] = self._start(program)
        if curve := self._running[program].race(name, training, goal, seconds_max):
            self.curves[name] = curve
            self._saved.write_text(json.dumps([asdict(each) for each in self.curves.values()]))

    def close(self) -> None:
        for peer in self._running.values():
            peer.close()


def _our_curve(cache: Cache, name: str, subsample: str, budget: int, reference: Curve) -> Curve:
    """The command cannot be stopped at a loss, so a model that falls short is trained anew."""
    rounds = reference.rounds * 5 // 4 + STEP
    while True:
        curve = cache.race(name, Training(rounds, subsample=subsample), budget, reference.goal)
        losses = [loss for _, loss in curve.points]
        if curve.reached or rounds == ROUNDS_MAX or losses[-1] > min(losses):
            return curve
        rounds = min(2 * rounds, ROUNDS_MAX)


def _speedups(
    section: Section, measure: str, ours: Curve, theirs: Curve, bounds: tuple[int, int] | None
) -> None:
    """Adds a row for training alone, and one with the builds."""
    name = theirs.name + (" (an earlier run)" if theirs.reused else "")
    name += ", stopped short of the loss" if theirs.stopped else ""
    faults = [] if ours.reached else [f"{ours.name} never reached the loss"]
    faults += ["over budget"] if kept_to_budget(ours) is False else []
    must, goal = (at_least(bound, "x") for bound in bounds) if bounds else (None, None)
    ratio = theirs.seconds / ours.seconds
    row = Target(measure, ours.seconds, "s", theirs.seconds, name, ratio, must, goal, faults=faults)
    section.add(row)
    mine, other = (each.build_seconds + each.seconds for each in (ours, theirs))
    section.add(Target(f"{measure}, with the build", mine, "s", other, name, other / mine))


def _race_peers(
    settings: Settings, section: Section, label: str, peers: Peers, ours: Curve
) -> None:
    measure = f"{label}: time to a loss of {ours.goal:.5g}"
    _speedups(section, measure, ours, peers.curves[REFERENCE], AGAINST_XGBOOST.get(label))
    if not settings.sampled_peers or label not in AGAINST_FASTEST:
        return
    for name in SAMPLED_PEERS:
        best = min(curve.seconds for curve in peers.curves.values() if curve.reached)
        peers.race(name, ours.goal, min(best, settings.patience * ours.seconds))
    fastest = _fastest(list(peers.curves.values()))
    _speedups(section, f"{measure}, fastest peer", ours, fastest, AGAINST_FASTEST[label])


def time_to_loss(label: str, settings: Settings, section: Section) -> None:
    """Without XGBoost, Pagewood's exact training sets the loss to reach."""
    workload = WORKLOADS[label](settings)
    build_budget = max(workload.cells() // 4, SCALED_BUDGET_MIN)
    with (
        closing(Peers(settings, section, label, workload)) as peers,
        Cache(settings, section, label, workload, build_budget) as cache,
    ):
        budget = max(cache.binned_bytes // 4, SCALED_BUDGET_MIN)
        peers.race(REFERENCE)
        xgboost = peers.curves.get(REFERENCE)
        reference = xgboost or cache.race(EXACT, Training(REFERENCE_ROUNDS), budget, 0)
        name = f"{PROGRAM}, subsample {settings.subsample}"
        ours = _our_curve(cache, name, settings.subsample, budget, reference)
        if xgboost:
            _race_peers(settings, section, label, peers, ours)
        section.curves += [*peers.curves.values(), ours]
        if label == "noisy" or not xgboost:
            exact = _our_curve(cache, EXACT, "1", budget, xgboost) if xgboost else reference
            section.curves.append(exact)
            measure = f"{label}: time to a loss of {ours.goal:.5g}, exact training"
            _speedups(section, measure, ours, exact, (1, 4) if label == "noisy" else None)
        if label == "clicks":
            run = cache.train(f"{label}, a 10% sample drawn every 10", RESIDENT_SAMPLE, budget)
            share = run.bin_bytes_read / len(run.rounds) / cache.binned_bytes
            measure, unit = f"{run.label}: bins read for a tree", "of the cache"
            target = Target(measure, share, unit, must=at_most(0.2), goal=at_most(0.1))
            section.add(target.of(run))


def billion(settings: Settings, section: Section) -> None:
    rows, budget = settings.rows["billion"], settings.budget(256)
    label = f"{rows:,} x {COLUMNS}, `--memory {budget // MIB}M`"
    held_out = synthetic.dense(settings, synthetic.HELD_OUT_ROWS, COLUMNS)
    with Cache(settings, section, label, held_out, budget, replayed_rows=rows) as cache:
        training = Training(100, subsample=settings.subsample)
        ours = cache.train(f"{label}, subsample {settings.subsample}", training, budget)
        exact = cache.train(f"{label}, all rows", Training(2), budget)
    theirs = training.rounds * exact.seconds
    target = Target(f"{label}: 100 trees", ours.total_seconds, "s", theirs, "100 exact trees")
    target.ratio = theirs / ours.total_seconds
    target.must, target.goal = at_least(15, "x"), at_least(50, "x")
    section.add(target.of(ours))
    section.add(peak_rss(f"{label}: peak RSS", cache.build, ours))
