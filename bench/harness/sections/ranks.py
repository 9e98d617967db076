"""Two MPI ranks of one thread against one, on this machine."""

from dataclasses import replace

from .. import synthetic
from ..pagewood import Cache
from ..results import Run, Section, Target, at_least, at_most, steady
from ..settings import MIB, Settings, Training

SHARDS = 4
TURNS = 3
SPEEDUP = 1.7
FEWER_ROWS = 4  # times


def _median(runs: list[Run]) -> Run:
    return sorted(runs, key=lambda run: run.seconds)[len(runs) // 2]


def _exchanged(run: Run) -> float:
    return (steady(run.rounds, "bytes_exchanged") or 0) / MIB


def run(settings: Settings, section: Section) -> None:
    serial, training = replace(settings, threads=1), Training(settings.rounds)
    rows = settings.rows["ranks"]
    workload = synthetic.dense(settings, rows, shards=SHARDS)
    alone, label = f"{rows:,} rows, 1 rank", f"{rows:,} rows, 2 ranks"
    with (
        Cache(serial, section, alone, workload, ranks=1) as one,
        Cache(serial, section, label, workload, ranks=2) as two,
    ):
        turns = [
            (one.train_resident(alone, training), two.train_resident(label, training))
            for _ in range(TURNS)
        ]
    base, both = (_median(list(runs)) for runs in zip(*turns, strict=True))

    def against(measure: str, seconds: float, lone: float) -> Target:
        return Target(f"{label}: {measure}", seconds, "s", lone, "1 rank", lone / seconds)

    section.add(against("build", two.build.seconds, one.build.seconds))
    tree = against("a tree", both.seconds, base.seconds).of(both)
    tree.must = at_least(SPEEDUP, "x")
    if both.model_digest != base.model_digest:
        tree.faults.append("model differs from one rank's")
    section.add(tree)
    waiting = steady(both.rounds, "exchange_seconds") or 0
    section.add(Target(f"{label}: of a tree, exchanging and waiting", waiting, "s"))

    few = rows // FEWER_ROWS
    fewer = f"{few:,} rows, 2 ranks"
    workload = synthetic.dense(settings, few, shards=SHARDS)
    with Cache(serial, section, fewer, workload, ranks=2) as cache:
        less = _exchanged(cache.train(fewer, training))
    more = _exchanged(both)
    measure = f"{label}: exchanged for a tree"
    section.add(Target(measure, more, "MiB", less, f"{few:,} rows", more / less, at_most(1, "x")))
