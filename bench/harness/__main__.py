"""Runs Pagewood beside XGBoost, LightGBM and fio, and writes results.md and results.json."""

import argparse
import os
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from . import machine, report
from .process import ROOT
from .results import Section
from .sections import dense, disks, formats, loss, objectives, ranks, real, shapes, tall
from .settings import FULL_ROWS, MB, Settings

SECTIONS: dict[str, Callable[[Settings, Section], None]] = {
    **{f"loss-{name}": partial(loss.time_to_loss, name) for name in loss.WORKLOADS},
    "billion": loss.billion,
    "dense": dense.run,
    "storage": formats.storage,
    "sparse": formats.sparse,
    "tall": tall.tall,
    "csv": formats.csv,
    "growth": tall.growth,
    "real": real.speed,
    "best-first": real.best_first,
    "quality": real.quality,
    "objectives": objectives.run,
    "ids": objectives.ids,
    "deep": shapes.deep,
    "wide": shapes.wide,
    "scaling": shapes.scaling,
    "disks": disks.run,
    "ranks": ranks.run,
    "width": tall.width,
}
DEFAULT_SECTIONS = [name for name in SECTIONS if name not in ("billion", "width")]
ROWS_MIN = 1000


def section_names(text: str) -> list[str]:
    if unknown := set(text.split(",")) - set(SECTIONS):
        raise argparse.ArgumentTypeError(f"no section {', '.join(sorted(unknown))}")
    return text.split(",")


def row_count(text: str) -> tuple[str, int]:
    name, _, rows = text.partition("=")
    if name not in FULL_ROWS or float(rows) < ROWS_MIN:
        raise argparse.ArgumentTypeError(f"give a known workload and at least {ROWS_MIN} rows")
    return name, int(float(rows))


def parse_arguments() -> tuple[Settings, list[str]]:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    add = parser.add_argument
    add("--only", type=section_names, default=DEFAULT_SECTIONS, help=", ".join(SECTIONS))
    add("--scale", type=float, default=1.0, help="multiplies generated rows and budgets")
    add("--rows", type=row_count, action="append", help=f"NAME=N for {', '.join(FULL_ROWS)}")
    add("--rounds", type=int, default=6, help="trees in a timing, at least 2 (6)")
    add("--threads", type=int, default=len(os.sched_getaffinity(0)), help="for every trainer")
    add("--ram-left", type=int, default=700, help="MB that the balloon leaves (700)")
    add("--no-peers", action="store_true", help="leave out XGBoost and LightGBM")
    add("--no-sampled-peers", action="store_true", help="for a loss, race only XGBoost on all rows")
    add("--reuse-peers", action="store_true", help="for a loss, take the peers' last curves")
    add("--patience", type=float, default=10, help="a sampled peer's time, over Pagewood's (10)")
    add("--subsample", default="auto", help="Pagewood's, for a loss and for billion (auto)")
    add("--work", type=Path, default=ROOT / "build-bench/work", help="for workloads and caches")
    add("--out", type=Path, default=ROOT / "build-bench", help="for the results")
    data = os.environ.get("PAGEWOOD_DATA", ROOT.parent / "shared/data")
    add("--data", type=Path, default=Path(data), help="the real tables ($PAGEWOOD_DATA)")
    add("--pagewood", type=Path, default=ROOT / "build/src/cli/pagewood", help="the program")
    add(
        "--generate",
        type=Path,
        default=ROOT / "build/bench/generate",
        help="the other tools lie beside it",
    )
    given = parser.parse_args()
    if given.rounds < 2:
        parser.error("--rounds must be at least 2, as the first tree is not timed")
    if not given.pagewood.is_file():
        parser.error(f"no program at {given.pagewood}")
    scaled = {name: max(ROWS_MIN, round(rows * given.scale)) for name, rows in FULL_ROWS.items()}
    settings = Settings(
        pagewood=given.pagewood.resolve(),
        generate=given.generate.resolve(),
        data=given.data.resolve(),
        work=given.work.resolve(),
        out=given.out.resolve(),
        scale=given.scale,
        rows=scaled | dict(given.rows or []),
        rounds=given.rounds,
        threads=given.threads,
        ram_left=given.ram_left * MB,
        peers=not given.no_peers,
        sampled_peers=not given.no_sampled_peers,
        reuse_peers=given.reuse_peers,
        patience=given.patience,
        subsample=given.subsample,
    )
    return settings, given.only


def main() -> int:
    settings, names = parse_arguments()
    setup = machine.describe(settings)
    print(setup["versions"], file=sys.stderr)
    settings.out.mkdir(parents=True, exist_ok=True)
    settings.clear_scratch()
    sections = []
    for name in names:
        section = Section(name)
        sections.append(section)
        started = time.monotonic()
        with section.attempt("stopped"):
            SECTIONS[name](settings, section)
        settings.clear_scratch()
        section.seconds = time.monotonic() - started
        markdown = report.add(settings.out, setup, section, list(SECTIONS))
    print(markdown)
    return int(any(section.failures for section in sections))


if __name__ == "__main__":
    sys.exit(main())
