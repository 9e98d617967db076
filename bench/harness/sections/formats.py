"""Other kinds of input than dense arrays: holes, few values, sparse rows and CSV."""

import sys

from .. import process, synthetic
from ..pagewood import Cache
from ..peer import XGBOOST, measure_peer
from ..results import Build, Section, Target, at_least, at_most, peak_rss, speedup
from ..settings import MB, MIB, Settings, Training

# Prints the seconds of the call alone.
READ_CSV = """
import sys, time, pyarrow, pyarrow.csv as csv
pyarrow.set_cpu_count(int(sys.argv[2]))
started = time.perf_counter()
table = csv.read_csv(sys.argv[1], csv.ReadOptions(autogenerate_column_names=True))
print(time.perf_counter() - started)
"""


def binned_size(
    measure: str, cache: Cache, xgboost: Build | None, count: int, must: float, goal: float
) -> Target:
    target = Target(measure, cache.binned_bytes / count, "B")
    target.must, target.goal = at_most(must, "B"), at_most(goal, "B")
    if xgboost and xgboost.binned_bytes:
        target.peer, target.peer_name = xgboost.binned_bytes / count, xgboost.program
        target.ratio = xgboost.binned_bytes / cache.binned_bytes
    return target


def storage(settings: Settings, section: Section) -> None:
    training = Training(settings.slow_rounds)
    for label, rows, change, must, goal in (
        ("holes", settings.rows["holes"], synthetic.punch_holes, 1.15, 1.05),
        ("16 distinct values", settings.rows["few"], synthetic.keep_16_values, 0.52, 0.5),
    ):
        workload = synthetic.dense(settings, rows, change=change)
        build, theirs = measure_peer(settings, section, label, workload, XGBOOST, training)
        with Cache(settings, section, label, workload) as cache:
            cells = cache.rows * cache.features
            section.add(
                binned_size(f"{label}: binned bytes a cell", cache, build, cells, must, goal)
            )
            ours = cache.train_resident(label, training)
            section.add(speedup(f"{label}: a tree", ours, [theirs]).of(ours, theirs))


def sparse(settings: Settings, section: Section) -> None:
    """Budgets are not scaled, since they go mostly to bins and not to rows."""
    workload = synthetic.sparse(settings, settings.rows["sparse"])
    training = Training(settings.slow_rounds, depth=3)
    build, theirs = measure_peer(settings, section, "sparse", workload, XGBOOST, training)
    for budget_mib, is_must in (1024, True), (512, False):
        label, budget = f"sparse, `--memory {budget_mib}M`", budget_mib * MIB
        with Cache(settings, section, label, workload, budget) as cache:
            ours = cache.train(label, training, budget)
            if is_must:
                section.add(
                    binned_size("sparse: bytes an entry", cache, build, cache.entries, 4.5, 3)
                )
                section.add(speedup(f"{label}: build", cache.build, [build], 4, 10))
                tree = speedup(f"{label}: a depth-3 tree", ours, [theirs], 3, 10)
                section.add(tree.of(ours, theirs))
            rss = peak_rss(f"{label}: peak RSS", cache.build, ours)
            if not is_must:
                rss.must, rss.goal = None, rss.must
            if build and build.peak_rss:
                rss.peer, rss.peer_name = build.peak_rss / MIB, build.program
                rss.ratio = rss.peer / rss.figure
            section.add(rss)


def csv(settings: Settings, section: Section) -> None:
    workload = synthetic.as_csv(settings, synthetic.dense(settings, settings.rows["dense"]))
    megabytes = workload.source.stat().st_size / MB
    with Cache(settings, section, "CSV of dense", workload) as cache:
        target = Target("CSV of dense: whole ingest", megabytes / cache.build.seconds, "MB/s")
    target.must, target.goal = at_least(1, "x"), at_least(2, "x")
    section.add(target)

    section.announce("pyarrow reads CSV of dense")
    process.warm(workload.source)
    done = process.run([sys.executable, "-c", READ_CSV, workload.source, settings.threads])
    seconds = float(done.output)
    section.builds.append(Build("CSV of dense", "pyarrow", seconds, peak_rss=done.peak_rss))
    target.peer, target.peer_name = megabytes / seconds, "pyarrow `read_csv` alone"
    target.ratio = target.figure / target.peer
