"""Real data: speed, and held-out loss over five folds."""

from collections.abc import Callable
from statistics import mean

from .. import real
from ..pagewood import Cache
from ..peer import LIGHTGBM, XGBOOST, XGBOOST_IN_CORE, measure_peer
from ..results import Section, Target, at_most, speedup
from ..settings import Settings, Training
from ..workload import Workload

QUALITY_ROUNDS = 100


def speed(settings: Settings, section: Section) -> None:
    training = Training(4 * settings.rounds)  # these trees take milliseconds
    workloads: dict[str, Callable[[], Workload]] = {
        "Fashion-MNIST": lambda: real.fashion(settings),
        "flights": lambda: real.table_fold(settings, "flights", 0),
    }
    for label, make in workloads.items():
        with section.attempt(label):
            workload = make()
            peers = [
                measure_peer(settings, section, label, workload, program, training)
                for program in (XGBOOST, XGBOOST_IN_CORE, LIGHTGBM)
            ]
            xgboost_build, xgboost_run = peers[0]
            with Cache(settings, section, label, workload) as cache:
                ours = cache.train_resident(label, training)
            section.add(speedup(f"{label}: source to binned cache", cache.build, [xgboost_build]))
            tree = speedup(f"{label}: a tree", ours, [run for _, run in peers], 2, 3)
            section.add(tree.of(ours, xgboost_run))


def best_first(settings: Settings, section: Section) -> None:
    label, training = "pixels, 255 leaves", Training(settings.rounds, leaves=255)
    workload = real.pixels(settings, settings.rows["pixels"])
    _, theirs = measure_peer(settings, section, label, workload, LIGHTGBM, training)
    with Cache(settings, section, label, workload) as cache:
        ours = cache.train_resident(label, training)
    section.add(speedup(f"{label}: a tree", ours, [theirs], 1, 2).of(ours, theirs))


def _mean_losses(settings: Settings, section: Section, name: str) -> Target:
    training = Training(QUALITY_ROUNDS)
    folds = Section(section.name, failures=section.failures)  # keeps each fold out of the report
    ours, theirs = [], []
    for fold in range(real.FOLDS):
        label, workload = f"{name}, fold {fold + 1}", real.table_fold(settings, name, fold)
        with Cache(settings, folds, label, workload) as cache:
            ours.append(cache.train(label, training).loss)
        _, run = measure_peer(settings, folds, label, workload, XGBOOST_IN_CORE, training)
        if run:
            theirs.append(run.loss)
    measure = f"{name}: mean held-out loss of {real.FOLDS} folds"
    target = Target(measure, mean(ours), "", must=at_most(1.02, "x"))
    if len(theirs) == len(ours):
        target.peer, target.peer_name = mean(theirs), XGBOOST
        target.ratio = mean(ours) / mean(theirs)
    return target


def quality(settings: Settings, section: Section) -> None:
    for name in real.TABLES:
        with section.attempt(name):
            section.add(_mean_losses(settings, section, name))
