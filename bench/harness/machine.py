"""The hardware and the versions behind a set of results."""

import platform
import shutil
from importlib import metadata
from pathlib import Path

from . import process
from .balloon import meminfo
from .settings import FULL_ROWS, MB, Settings

TARGET_VERSIONS = {"xgboost-cpu": "3.4.", "lightgbm": "4.7.", "pyarrow": "", "numpy": ""}


def _package(name: str, wanted: str) -> str:
    try:
        version = metadata.version(name)
    except metadata.PackageNotFoundError:
        return f"no {name}"
    warning = "" if version.startswith(wanted) else f" (**the targets are set against {wanted}x**)"
    return f"{name} {version}{warning}"


def describe(settings: Settings) -> dict[str, str]:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    names = (line.partition(": ")[2] for line in lines if line.startswith("model name"))
    versions = [
        process.run([settings.pagewood, "--version"]).output.strip(),
        process.run(["fio", "--version"]).output.strip() if shutil.which("fio") else "no fio",
        f"Python {platform.python_version()}",
        *(_package(name, wanted) for name, wanted in TARGET_VERSIONS.items()),
    ]
    changed = [
        f"{name} {rows:,}" for name, rows in settings.rows.items() if rows != FULL_ROWS[name]
    ]
    return {
        "machine": f"{next(names, platform.machine())}, {settings.threads} threads, "
        f"{meminfo('MemTotal') / (1000 * MB):.0f} GB of RAM, Linux {platform.release()}",
        "versions": ", ".join(versions),
        "rows": f"**not those of the targets**: {', '.join(changed)}" if changed else "full size",
    }
