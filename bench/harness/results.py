"""What is measured, and how it is judged."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from statistics import median
from traceback import format_exception_only

from .settings import MIB

RSS_ALLOWANCE = 32 * MIB  # over the budget
LOSS_ALLOWANCE = 1.005  # times XGBoost's


def steady(rounds: list[dict[str, float]], key: str) -> float | None:
    """The median over the rounds after the first, which also loads and allocates."""
    return median(each[key] for each in rounds[1:]) if key in rounds[0] else None


@dataclass
class Build:
    label: str
    program: str
    seconds: float
    binned_bytes: int | None = None
    peak_rss: int | None = None
    budget: int | None = None


@dataclass
class Run:
    """One training. A peer's peak RSS covers its build and all its trainings."""

    label: str
    program: str
    rounds: list[dict[str, float]]
    loss: float
    peak_rss: int | None = None
    budget: int | None = None
    model_digest: str | None = None
    total_seconds: float = 0
    bin_bytes_read: int = 0

    @property
    def seconds(self) -> float:
        return median(each["seconds"] for each in self.rounds[1:])


@dataclass
class Curve:
    """A training's way to a held-out loss. Rounds and seconds are those to it, or to the end."""

    name: str
    goal: float
    reached: bool
    rounds: int
    seconds: float
    points: list[tuple[float, float]]  # seconds, loss
    build_seconds: float = 0
    peak_rss: int | None = None
    budget: int | None = None
    stopped: bool = False  # by a limit on its time
    reused: bool = False


@dataclass(frozen=True)
class Bound:
    limit: float
    at_least: bool
    unit: str

    def holds(self, value: float) -> bool:
        return value >= self.limit if self.at_least else value <= self.limit


def at_least(limit: float, unit: str = "") -> Bound:
    return Bound(limit, True, unit)


def at_most(limit: float, unit: str = "") -> Bound:
    return Bound(limit, False, unit)


@dataclass
class Target:
    """A row of the table. Bounds in "x" apply to the ratio, and others to the figure."""

    measure: str
    figure: float
    unit: str
    peer: float | None = None
    peer_name: str = ""
    ratio: float | None = None
    must: Bound | None = None
    goal: Bound | None = None
    loss: float | None = None
    xgboost_loss: float | None = None
    faults: list[str] = field(default_factory=list)  # any of these fails the row

    def meets(self, bound: Bound | None) -> bool | None:
        """None where there is no bound, or no peer to judge it by."""
        if self.faults:
            return False
        value = self.ratio if bound and bound.unit == "x" else self.figure
        return None if bound is None or value is None else bound.holds(value)

    def of(self, run: Run, xgboost: Run | None = None) -> "Target":
        """Ties the row to a training, which has to keep to its budget and match XGBoost's loss."""
        self.loss = run.loss
        self.xgboost_loss = xgboost.loss if xgboost else None
        if xgboost and not run.loss <= LOSS_ALLOWANCE * xgboost.loss:
            self.faults.append("loss too high")
        if kept_to_budget(run) is False:
            self.faults.append("over budget")
        return self


def kept_to_budget(measured: Build | Run | Curve) -> bool | None:
    if measured.budget is None or measured.peak_rss is None:
        return None
    return measured.peak_rss <= measured.budget + RSS_ALLOWANCE


def speedup(
    measure: str,
    ours: Build | Run,
    peers: list[Build | Run | None],
    must: float | None = None,
    goal: float | None = None,
) -> Target:
    """Pagewood's time against the fastest of the peers that finished."""
    best = min((peer for peer in peers if peer), key=lambda peer: peer.seconds, default=None)
    target = Target(measure, ours.seconds, "s")
    target.must = at_least(must, "x") if must else None
    target.goal = at_least(goal, "x") if goal else None
    if best:
        target.peer, target.peer_name = best.seconds, best.program
        target.ratio = best.seconds / ours.seconds
    return target


def peak_rss(measure: str, build: Build, run: Run) -> Target:
    """The larger peak of a build and a training that had the same budget."""
    assert run.budget
    peak = max(build.peak_rss or 0, run.peak_rss or 0)
    must = at_most((run.budget + RSS_ALLOWANCE) / MIB, "MiB")
    return Target(measure, peak / MIB, "MiB", must=must)


@dataclass
class Section:
    """Filled as the work goes, so that a failure loses only what had not been measured."""

    name: str
    seconds: float = 0
    targets: list[Target] = field(default_factory=list)
    builds: list[Build] = field(default_factory=list)
    runs: list[Run] = field(default_factory=list)
    curves: list[Curve] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    def add(self, target: Target) -> None:
        self.targets.append(target)

    def announce(self, step: str) -> None:
        print(f"[{self.name}] {step}", file=sys.stderr, flush=True)

    @contextmanager
    def attempt(self, step: str) -> Iterator[None]:
        """Records a failure of the block, and goes on after it."""
        try:
            yield
        except Exception as error:
            self.failures.append(f"{step}: {format_exception_only(error)[-1].strip()}")
            self.announce(f"FAILED {self.failures[-1]}")
