"""Time to a held-out loss, and what a resident sample saves."""

import json
from collections.abc import Callable
from dataclasses import asdict, replace

from .. import real, synthetic
from ..curve import STEP
from ..pagewood import PROGRAM, Cache
from ..peer import LIGHTGBM, XGBOOST_IN_CORE, Peer
from ..results import Curve, Section, Target, at_least, at_most, kept_to_budget, peak_rss
from ..settings import GOSS, GRADIENT_BASED, MIB, SCALED_BUDGET_MIN, Settings, Training
from ..workload import Workload
from .tall import COLUMNS

REFERENCE = "XGBoost, all rows"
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
    return min((curve for curve in curves if curve.reached), key=lambda curve: curve.seconds)


def _peer_curves(
    settings: Settings, section: Section, label: str, workload: Workload
) -> list[Curve]:
    """The reference comes first. Each curve is saved beside the workload, for `--reuse-peers`."""
    saved = workload.shards.with_name(f"peers-{settings.threads}-threads.json")
    curves: dict[str, Curve] = {}
    if settings.reuse_peers and saved.exists():
        for each in json.loads(saved.read_text()):
            curves[each["name"]] = replace(Curve(**each), reused=True)
    wanted = {REFERENCE: (XGBOOST_IN_CORE, Training(REFERENCE_ROUNDS))}
    wanted |= SAMPLED_PEERS if settings.sampled_peers else {}
    peers: dict[str, Peer] = {}
    try:
        for name, (program, training) in wanted.items():
            if name in curves:
                continue
            if program not in peers:
                peers[program] = Peer(settings, section, label, workload, program)
            best = _fastest(list(curves.values())) if curves else None
            if curve := peers[program].race(name, training, best):
                curves[name] = curve
                saved.write_text(json.dumps([asdict(each) for each in curves.values()]))
            elif not curves:
                break
    finally:
        for peer in peers.values():
            peer.close()
    return list(curves.values())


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
    faults = [f"{each.name} never reached the loss" for each in (ours, theirs) if not each.reached]
    faults += ["over budget"] if kept_to_budget(ours) is False else []
    must, goal = (at_least(bound, "x") for bound in bounds) if bounds else (None, None)
    ratio = theirs.seconds / ours.seconds
    row = Target(measure, ours.seconds, "s", theirs.seconds, name, ratio, must, goal, faults=faults)
    section.add(row)
    mine, other = (each.build_seconds + each.seconds for each in (ours, theirs))
    section.add(Target(f"{measure}, with the build", mine, "s", other, name, other / mine))


def time_to_loss(label: str, settings: Settings, section: Section) -> None:
    workload = WORKLOADS[label](settings)
    peers = _peer_curves(settings, section, label, workload)
    if not peers:
        section.announce("left out: XGBoost sets the loss to reach")
        return
    section.curves += peers
    reference = peers[0]

    build_budget = max(workload.cells() // 4, SCALED_BUDGET_MIN)
    with Cache(settings, section, label, workload, build_budget) as cache:
        budget = max(cache.binned_bytes // 4, SCALED_BUDGET_MIN)
        name = f"{PROGRAM}, subsample {settings.subsample}"
        ours = _our_curve(cache, name, settings.subsample, budget, reference)
        section.curves.append(ours)
        measure = f"{label}: time to a loss of {reference.goal:.5g}"
        _speedups(section, measure, ours, reference, AGAINST_XGBOOST.get(label))
        if len(peers) > 1:
            bounds = AGAINST_FASTEST.get(label)
            _speedups(section, f"{measure}, fastest peer", ours, _fastest(peers), bounds)
        if label == "noisy":
            exact = _our_curve(cache, f"{PROGRAM}, all rows", "1", budget, reference)
            section.curves.append(exact)
            _speedups(section, f"{measure}, exact training", ours, exact, (1, 4))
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
