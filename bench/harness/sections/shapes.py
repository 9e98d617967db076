"""Pagewood against itself: deep trees, very many columns, and more threads."""

import json
from dataclasses import replace

from .. import synthetic
from ..pagewood import Cache
from ..results import Build, Run, Section, Target, at_least, at_most, peak_rss
from ..settings import MIB, Settings, Training

DEEP_COLUMNS = 500
WIDE_COLUMNS = [250_000, 500_000, 1_000_000]
LINEAR_SLACK = 1.2  # as for ten times the rows
SCALING_GOAL = 12 / 16  # of the thread count


def deep(settings: Settings, section: Section) -> None:
    """The budget is not scaled, since it goes mostly to histograms."""
    budget = 256 * MIB
    workload = synthetic.dense(settings, settings.rows["deep"], DEEP_COLUMNS)
    with Cache(settings, section, "deep", workload, budget) as cache:
        for depth in 12, 18:
            label, training = f"depth {depth}, `--memory 256M`", Training(2, depth)
            run = cache.train(label, training, budget)
            model = json.loads(cache.model.read_text())["learner"]["gradient_booster"]["model"]
            nodes = int(model["trees"][-1]["tree_param"]["num_nodes"])
            measure = f"{label}: passes for a tree of {nodes:,} nodes"
            passes = run.rounds[-1]["passes"]
            section.add(Target(measure, passes, "", must=at_most(2 * depth), goal=at_most(depth)))
        section.add(peak_rss(f"{label}: peak RSS", cache.build, run))
        unlimited = cache.train(f"depth {depth}, default budget", training)
    ratio = run.seconds / unlimited.seconds
    tree = Target(f"{label}: a tree", run.seconds, "s", unlimited.seconds, "default budget", ratio)
    section.add(tree.of(run))
    differing = int(run.model_digest != unlimited.model_digest)
    measure = f"{label}: models that differ from the default budget's"
    section.add(Target(measure, differing, "", must=at_most(0)))


def wide(settings: Settings, section: Section) -> None:
    """The entries stay the same while the columns double, so time may at most double."""
    training, budget = Training(settings.slow_rounds, depth=3), 1024 * MIB
    for rows in sorted({1000, settings.rows["wide"]}):
        narrowest = None
        for columns in WIDE_COLUMNS:
            label = f"sparse, {rows:,} x {columns:,}"
            workload = synthetic.sparse(settings, rows, columns)
            with Cache(settings, section, label, workload, budget) as cache:
                run = cache.train(label, training, budget)
            if narrowest is None:
                narrowest = cache.build, run
                continue
            name = f"{WIDE_COLUMNS[0]:,} columns"
            for target in _against(label, (cache.build, run), name, narrowest):
                target.must = at_most(LINEAR_SLACK * columns / WIDE_COLUMNS[0], "x")
                section.add(target)


def scaling(settings: Settings, section: Section) -> None:
    workload = synthetic.dense(settings, settings.rows["dense"])
    powers = {2**power for power in range(settings.threads.bit_length())}
    serial = None
    for threads in sorted(powers | {settings.threads}):
        label = f"dense, `--threads {threads}`"
        with Cache(replace(settings, threads=threads), section, label, workload) as cache:
            run = cache.train_resident(label, Training(settings.rounds))
        if serial is None:
            serial = cache.build, run
            continue
        for target in _against(label, (cache.build, run), "one thread", serial):
            assert target.ratio
            target.ratio, target.goal = 1 / target.ratio, at_least(SCALING_GOAL * threads, "x")
            if run.model_digest != serial[1].model_digest:
                target.faults.append("model differs from one thread's")
            section.add(target)


def _against(
    label: str, measured: tuple[Build, Run], name: str, baseline: tuple[Build, Run]
) -> list[Target]:
    """The times of a build and of a tree, each as a multiple of the baseline's."""

    def compare(measure: str, seconds: float, base: float) -> Target:
        return Target(f"{label}: {measure}", seconds, "s", base, name, seconds / base)

    build, run = measured
    return [
        compare("build", build.seconds, baseline[0].seconds),
        compare("a tree", run.seconds, baseline[1].seconds).of(run),
    ]
