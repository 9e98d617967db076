"""Results as Markdown and as JSON."""

import json
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from .results import Bound, Build, Run, Section, Target, kept_to_budget, steady
from .settings import MB, MIB

VERDICTS = {True: "yes", False: "**no**", None: ""}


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


def _memory_cells(measured: Build | Run) -> dict[str, str]:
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


def _table(title: str, cells: Iterable[dict[str, str]]) -> list[str]:
    rows = list(cells)
    if not rows:
        return []
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(list(row.values()) for row in rows)]
    return [f"## {title}", "", *(f"| {' | '.join(line)} |" for line in lines), ""]


def markdown(setup: dict[str, str], sections: list[Section]) -> str:
    lines = ["# Benchmark results", "", *(f"- {key}: {value}" for key, value in setup.items())]
    lines += ["- sections: " + ", ".join(f"{s.name} ({s.seconds:.0f} s)" for s in sections), ""]
    failures = [f"- {s.name}: {failure}" for s in sections for failure in s.failures]
    if failures:
        lines += ["## Failures", "", *failures, ""]
    lines += _table("Targets", (_target_cells(each) for s in sections for each in s.targets))
    lines += _table("Builds", (_build_cells(each) for s in sections for each in s.builds))
    lines += _table("Trainings", (_run_cells(each) for s in sections for each in s.runs))
    return "\n".join(lines)


def _section_json(section: Section) -> dict[str, Any]:
    targets = [
        asdict(target) | {"met": target.meets(target.must), "reached": target.meets(target.goal)}
        for target in section.targets
    ]
    runs = [asdict(run) | {"seconds": run.seconds} for run in section.runs]
    return asdict(section) | {"targets": targets, "runs": runs}


def write(folder: Path, setup: dict[str, str], sections: list[Section]) -> None:
    (folder / "results.md").write_text(markdown(setup, sections))
    results = {"setup": setup, "sections": [_section_json(section) for section in sections]}
    (folder / "results.json").write_text(json.dumps(results, indent=1) + "\n")
