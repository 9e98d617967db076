"""Very many rows."""

from .. import process, synthetic
from ..pagewood import PROGRAM, Cache
from ..peer import XGBOOST, measure_peer
from ..results import Build, Section, Target, at_least, at_most, kept_to_budget, peak_rss, speedup
from ..settings import MIB, SCALED_BUDGET_MIN, Settings, Training

COLUMNS = 8
FLAT_RSS = 1.1  # the most that ten times the rows may multiply peak RSS by
WIDTH_BUDGET_MIB = 256


def tall(settings: Settings, section: Section) -> None:
    rows, budget = settings.rows["tall"], settings.budget(256)
    training = Training(settings.slow_rounds)

    # XGBoost runs on a tenth of the rows, beside Pagewood: all of them would take it minutes.
    label, tenth = "a tenth of tall", synthetic.dense(settings, rows // 10, COLUMNS)
    build, theirs = measure_peer(settings, section, label, tenth, XGBOOST, training)
    with Cache(settings, section, label, tenth) as cache:
        ours = cache.train_resident(label, training)
        section.add(speedup(f"{label}, all resident: a tree", ours, [theirs]).of(ours, theirs))

    label = f"tall, `--memory {budget // MIB}M`"
    with Cache(settings, section, label, synthetic.dense(settings, rows, COLUMNS), budget) as cache:
        ours, tree = cache.train_against_floor(label, training, budget, at_most(1.5, "x"), None)
    rss = peak_rss(f"{label}: peak RSS", cache.build, ours)
    if build and build.peak_rss:
        rss.peer, rss.peer_name = build.peak_rss / MIB, "XGBoost, on a tenth of the rows,"
    section.add(rss)
    section.add(tree.of(ours, theirs))
    reach = Target(f"{label}: rows", rows / 1e6, "million", goal=at_least(1000, "million"))
    if not rss.meets(rss.must):
        reach.faults.append("over budget")
    section.add(reach)


def growth(settings: Settings, section: Section) -> None:
    """Ten times the rows, under a budget of a quarter of the smaller cache's bins."""
    rows, training = settings.rows["tall"], Training(settings.slow_rounds)
    budget = max(rows // 10 * COLUMNS // 4 // MIB * MIB, SCALED_BUDGET_MIN)
    figures = []
    faults = []
    for count in rows // 10, rows:
        label = f"{count:,} x {COLUMNS}, `--memory {budget // MIB}M`"
        workload = synthetic.dense(settings, count, COLUMNS)
        with Cache(settings, section, label, workload, budget) as cache:
            run = cache.train(label, training, budget)
        figures.append((cache.build.seconds, run.seconds, peak_rss(label, cache.build, run).figure))
        if cache.binned_bytes < 4 * budget:
            faults = ["a cache is under four times the budget"]

    measures = ("build", "s", 12), ("a tree", "s", 12), ("peak RSS", "MiB", FLAT_RSS)
    for (name, unit, limit), small, large in zip(measures, *figures, strict=True):
        measure, must = f"ten times the rows: {name}", at_most(limit, "x")
        target = Target(measure, large, unit, small, "a tenth", large / small, must)
        target.faults += faults
        section.add(target.of(run) if name == "a tree" else target)


def width(settings: Settings, section: Section) -> None:
    """Past 32-bit counts. The generator itself fails unless counts and predictions are right."""
    for full_rows, columns in (2**26, 64), (2**31, 1):
        rows = round(full_rows * settings.scale) + 100_000
        label = f"{rows:,} x {columns}, generated, trained on and predicted"
        section.announce(label)
        with section.attempt(label):
            done = process.run(
                [settings.generate, rows, columns, WIDTH_BUDGET_MIB, settings.scratch]
            )
            build = Build(label, PROGRAM, done.seconds, None, done.peak_rss, WIDTH_BUDGET_MIB * MIB)
            section.builds.append(build)
            faults = [] if kept_to_budget(build) else ["over budget"]
            section.add(Target(label, done.seconds, "s", faults=faults))
