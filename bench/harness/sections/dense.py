"""Workload dense: the build, trees with all, some and little memory, and scans."""

from collections.abc import Iterable
from dataclasses import replace
from statistics import median

from .. import synthetic
from ..balloon import Balloon
from ..pagewood import Cache
from ..peer import LIGHTGBM, XGBOOST, XGBOOST_IN_CORE, Peer, measure_peer
from ..plot import plot_time_against_memory
from ..results import Run, Section, Target, at_least, at_most, speedup
from ..settings import MB, MIB, Settings, Training
from .formats import binned_size

SCAN_PASSES = 9
RESIDENT_TURNS = 5
PLOT_BUDGETS_MIB = [50, 200, 400, 1200]
PLOT_RAM_LEFT_FACTORS = [4, 2]
OURS, THEIRS = "Pagewood (budget)", "XGBoost external memory (RAM left)"


def median_run(runs: Iterable[Run | None]) -> Run | None:
    finished = sorted(filter(None, runs), key=lambda run: run.seconds)
    return finished[len(finished) // 2] if finished else None


class Dense:
    """XGBoost's matrix takes minutes to build, so one serves every comparison."""

    def __init__(self, settings: Settings, section: Section, cache: Cache, xgboost: Peer) -> None:
        self.settings, self.section, self.cache, self.xgboost = settings, section, cache, xgboost
        self.training = Training(settings.rounds)
        self.curves: dict[str, dict[int, float]] = {OURS: {}, THEIRS: {}}
        self.resident: dict[str, float] = {}
        self.reference: Run | None = None

    def all_resident(self, in_core: Peer, lightgbm: Run | None) -> None:
        """A shared machine drifts by more than this row's margin, so its trainers take turns."""
        label = "dense, all resident"
        trainers = self.cache.train_resident, self.xgboost.train, in_core.train
        turns = [[train(label, self.training) for train in trainers] for _ in range(RESIDENT_TURNS)]
        ours, self.reference, in_core_run = map(median_run, zip(*turns, strict=True))
        assert ours
        target = speedup(f"{label}: a tree", ours, [self.reference, in_core_run, lightgbm], 2.2, 3)
        self.section.add(target.of(ours, self.reference))
        self.resident[OURS] = ours.seconds
        if self.reference:
            self.resident[THEIRS] = self.reference.seconds

    def subsampled(self) -> None:
        budget = self.settings.budget(200)
        label = f"dense, `--subsample 0.1 --memory {budget // MIB}M`"
        training = replace(self.training, subsample=0.1)
        ours = self.cache.train(label, training, budget)
        theirs = self.xgboost.train("dense, subsample 0.1, all resident", training)
        passes = max(each["passes"] for each in ours.rounds[1:])
        target = Target(f"{label}: passes a tree", passes, "", must=at_most(2), goal=at_most(1))
        self.section.add(target.of(ours, theirs))

    def little_ram(self) -> None:
        left, budget = self.settings.ram_left, self.settings.budget(600)
        label = f"dense, {left // MB} MB of RAM left"
        brief = Training(self.settings.slow_rounds)
        plotted: dict[int, Run | None] = {}
        with Balloon() as balloon:
            for more in (left * factor for factor in PLOT_RAM_LEFT_FACTORS if self.xgboost.build):
                balloon.leave(more)
                plotted[more] = self.xgboost.train(f"dense, {more // MB} MB of RAM left", brief)
            balloon.leave(left)
            theirs = plotted[left] = self.xgboost.train(label, self.training)
            balloon.leave(left)
            ours = self.cache.train(label, self.training, budget)
        target = speedup(f"{label}, `--memory {budget // MIB}M`: a tree", ours, [theirs], 4, 6)
        self.section.add(target.of(ours, theirs))
        self.curves[OURS][budget] = ours.seconds
        self.curves[THEIRS] = {size: run.seconds for size, run in plotted.items() if run}

    def an_eighth(self) -> None:
        budget = self.settings.budget(100)
        label = f"dense, `--memory {budget // MIB}M`"
        run, target = self.cache.train_against_floor(
            label, self.training, budget, at_most(1.25, "x"), at_most(1.05, "x")
        )
        self.section.add(target.of(run, self.reference))
        self.curves[OURS][budget] = run.seconds

    def scan_rate(self) -> None:
        passes = self.cache.scan(self.settings.budget(64), SCAN_PASSES)[1:]
        ours = median(each["bytes_read"] / each["seconds"] for each in passes) / MB
        theirs = self.cache.disk_rate() / MB
        bounds = at_least(0.85, "x"), at_least(0.97, "x")
        measure = "scan from disk, checksums on"
        self.section.add(Target(measure, ours, "MB/s", theirs, "fio", ours / theirs, *bounds))

    def scan_bytes(self) -> None:
        size = self.cache.binned_bytes
        for budget in sorted({self.settings.budget(128), self.settings.budget(512)}):
            read = max(each["bytes_read"] for each in self.cache.scan(budget, 4)[1:])
            must, goal = (at_most(max(0, size - share * budget) / MB, "MB") for share in (0.8, 1))
            measure = f"bytes a steady scan reads, `--memory {budget // MIB}M`"
            self.section.add(Target(measure, read / MB, "MB", size / MB, "cache", None, must, goal))

    def plot(self) -> None:
        brief = Training(self.settings.slow_rounds)
        for budget in sorted(set(map(self.settings.budget, PLOT_BUDGETS_MIB))):
            label = f"dense, `--memory {budget // MIB}M`"
            self.curves[OURS][budget] = self.cache.train(label, brief, budget).seconds
        title = f"{self.cache.rows:,} x {self.cache.features}, depth {brief.depth}"
        plot_time_against_memory(
            self.settings.out / "memory.png", title, self.curves, self.resident
        )


def run(settings: Settings, section: Section) -> None:
    workload = synthetic.dense(settings, settings.rows["dense"])
    with (
        Peer(settings, section, "dense", workload, XGBOOST) as xgboost,
        Cache(settings, section, "dense", workload) as cache,
    ):
        section.add(speedup("dense: source to binned cache", cache.build, [xgboost.build], 12, 25))
        budget = settings.budget(600)
        label = f"dense, `--memory {budget // MIB}M`"
        with Cache(settings, section, label, workload, budget) as bounded:
            measure = f"{label}: source to binned cache"
            section.add(speedup(measure, bounded.build, [xgboost.build], 12, 25))
        dense = Dense(settings, section, cache, xgboost)
        _, lightgbm = measure_peer(settings, section, "dense", workload, LIGHTGBM, dense.training)
        with (
            Peer(settings, section, "dense", workload, XGBOOST_IN_CORE) as in_core,
            section.attempt("all_resident"),
        ):
            dense.all_resident(in_core, lightgbm)
        # The balloon comes after XGBoost's resident timings, since it evicts XGBoost's pages.
        for step in (
            dense.subsampled,
            dense.little_ram,
            dense.an_eighth,
            dense.scan_rate,
            dense.scan_bytes,
            dense.plot,
        ):
            with section.attempt(step.__name__):
                step()
        cells = cache.rows * cache.features
        section.add(binned_size("dense: binned bytes a cell", cache, xgboost.build, cells, 1.02, 1))
