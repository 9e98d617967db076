"""Results as Markdown and as JSON."""

import json
from dataclasses import asdict
from itertools import groupby
from pathlib import Path
from typing import Any

from .plot import plot_loss_against_seconds
from .results import Bound, Build, Curve, Run, Section, Target, kept_to_budget, steady
from .settings import MB, MIB

VERDICTS = {True: "yes", False: "**no**", None: ""}
LOSS_PLOT = "loss.png"

Record = dict[str, Any]  # a section in results.json


def _number(value: float | None, unit: str = "", per: int = 1) -> str:
    if value is None:
        return ""
    value /= per
    digits = f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    return f"{digits}x" if unit == "x" else f"{digits} {unit}".rstrip()


def _bound(bound: Bound | None) -> str:
    return f"{'≥' if bound.at_least else '≤'} {_number(bound.limit, bound.unit)}" if bound else ""


def _verdict(target: Target, bound: Bound | None) -> str:
    met = target.meets(bound)
    return "not judged" if bound and met is None else VERDICTS[met]


def _target_cells(target: Target) -> dict[str, str]:
    losses = [f"{loss:.5g}" for loss in (target.loss, target.xgboost_loss) if loss is not None]
    peer = "" if target.peer is None else f"{target.peer_name} {_number(target.peer, target.unit)}"
    return {
        "measure": target.measure,
        "Pagewood": _number(target.figure, target.unit),
        "against": peer,
        "ratio": _number(target.ratio, "x"),
        "must": _bound(target.must),
        "met": ", ".join([_verdict(target, target.must), *target.faults]),
        "goal": _bound(target.goal),
        "reached": _verdict(target, target.goal) if target.goal else "",
        "held-out loss / XGBoost's": " / ".join(losses),
    }


def _memory_cells(measured: Build | Run | Curve) -> dict[str, str]:
    return {
        "peak RSS, MiB": _number(measured.peak_rss, per=MIB),
        "budget, MiB": _number(measured.budget, per=MIB),
        "held": VERDICTS[kept_to_budget(measured)],
    }


def _build_cells(build: Build) -> dict[str, str]:
    return {
        "build": build.label,
        "program": build.program,
        "seconds": _number(build.seconds),
        "binned, MB": _number(build.binned_bytes, per=MB),
    } | _memory_cells(build)


def _run_cells(run: Run) -> dict[str, str]:
    return {
        "training": run.label,
        "program": run.program,
        "a round, s": _number(run.seconds),
        "held-out loss": f"{run.loss:.5g}",
        "histograms, s": _number(steady(run.rounds, "histogram_seconds")),
        "splits, s": _number(steady(run.rounds, "split_seconds")),
        "stalled, s": _number(steady(run.rounds, "stall_seconds")),
        "passes": _number(steady(run.rounds, "passes")),
        "read, MB": _number(steady(run.rounds, "bytes_read"), per=MB),
    } | _memory_cells(run)


def _curve_cells(section: Section, curve: Curve) -> dict[str, str]:
    stopped = "not in the time given" if curve.stopped else "no"
    return {
        "section": section.name,
        "trainer": curve.name + (" (an earlier run)" if curve.reused else ""),
        "reached the loss": "yes" if curve.reached else stopped,
        "rounds": str(curve.rounds),
        "seconds": _number(curve.seconds),
        "build, s": _number(curve.build_seconds),
        "lowest loss": f"{min(loss for _, loss in curve.points):.5g}",
    } | _memory_cells(curve)


def _table(title: str, rows: list[dict[str, str]]) -> list[str]:
    if not rows:
        return []
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(list(row.values()) for row in rows)]
    return [f"## {title}", "", *(f"| {' | '.join(line)} |" for line in lines), ""]


def _record(setup: dict[str, str], section: Section) -> Record:
    """Holds its rows of the tables too, so that a later run can show it without knowing it."""
    targets = [
        asdict(target) | {"met": target.meets(target.must), "reached": target.meets(target.goal)}
        for target in section.targets
    ]
    runs = [asdict(run) | {"seconds": run.seconds} for run in section.runs]
    tables = {
        "Targets": [_target_cells(each) for each in section.targets],
        "Times to a loss": [_curve_cells(section, each) for each in section.curves],
        "Builds": [_build_cells(each) for each in section.builds],
        "Trainings": [_run_cells(each) for each in section.runs],
    }
    return asdict(section) | {"setup": setup, "targets": targets, "runs": runs, "tables": tables}


def _markdown(records: list[Record]) -> str:
    lines = ["# Benchmark results", ""]
    for setup, group in groupby(records, lambda record: record["setup"]):
        names = ", ".join(f"{each['name']} ({each['seconds']:.0f} s)" for each in group)
        lines += [f"- sections: {names}", *(f"  - {key}: {text}" for key, text in setup.items())]
    lines.append("")
    if any(each["curves"] for each in records):
        lines += [f"![Held-out loss against seconds]({LOSS_PLOT})", ""]
    if failures := [f"- {each['name']}: {text}" for each in records for text in each["failures"]]:
        lines += ["## Failures", "", *failures, ""]
    for title in records[0]["tables"]:
        lines += _table(title, [row for each in records for row in each["tables"][title]])
    return "\n".join(lines)


def add(folder: Path, setup: dict[str, str], section: Section, order: list[str]) -> str:
    """Puts a section among the folder's results, in place of its last run. Returns the Markdown."""
    path = folder / "results.json"
    earlier = json.loads(path.read_text())["sections"] if path.exists() else []
    by_name = {each["name"]: each for each in earlier if "tables" in each}
    by_name[section.name] = _record(setup, section)
    records = [by_name[name] for name in order if name in by_name]
    path.write_text(json.dumps({"sections": records}, indent=1) + "\n")
    markdown = _markdown(records)
    (folder / "results.md").write_text(markdown)
    if section.curves:
        panels = {
            each["name"].removeprefix("loss-"): [Curve(**curve) for curve in each["curves"]]
            for each in records
            if each["curves"]
        }
        plot_loss_against_seconds(folder / LOSS_PLOT, panels)
    return markdown
