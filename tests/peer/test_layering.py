"""Includes point down the layers and never up, and the public headers stand alone."""

import os
import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PUBLIC = ROOT / "include"

# From the top down.
ENGINE = [
    "src/options",
    "src/dataset",
    "src/input",
    "src/device",
    "src/pager",
    "src/sketch",
    "src/pages",
    "src/base",
]
USERS = ["python", "src/cli", "bench", "examples", "src/boost", "src/mpi"]

INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)
SUFFIXES = {".c", ".h", ".cc", ".cpp", ".cu", ".cuh", ".inc"}


def existing(places):
    return [place for place in places if (ROOT / place).is_dir()]


def includes(place):
    """Pairs of a file under `place` and a file of this project that it includes."""
    for source in (ROOT / place).rglob("*"):
        for name in INCLUDE.findall(source.read_text()) if source.suffix in SUFFIXES else []:
            candidates = [folder / name for folder in (source.parent, PUBLIC, ROOT / "src")]
            if found := next(filter(Path.exists, candidates), None):
                yield source, found.resolve()


def includes_outside(place, allowed):
    found = list(includes(place))
    assert found, f"{place} includes nothing of the project's"
    return [
        f"{source.relative_to(ROOT)} includes {header.relative_to(ROOT)}"
        for source, header in found
        if not any(header.is_relative_to(ROOT / folder) for folder in ["include", *allowed])
    ]


def test_every_source_folder_has_a_layer():
    folders = {f"src/{path.name}" for path in (ROOT / "src").iterdir() if path.is_dir()}
    assert folders <= {*ENGINE, *USERS}


@pytest.mark.parametrize("place", existing(ENGINE))
def test_engine_includes_point_down(place):
    assert includes_outside(place, ENGINE[ENGINE.index(place) :]) == []


def test_pager_knows_no_page_layout():
    assert includes_outside("src/pager", ["src/pager", "src/base"]) == []


@pytest.mark.parametrize("place", existing([*USERS, "include"]))
def test_only_public_headers_are_seen_from_outside(place):
    # The Python package has the command's options, and the command itself.
    assert includes_outside(place, [place, "src/cli"] if place == "python" else [place]) == []


@pytest.mark.parametrize("place", existing(ENGINE))
def test_engine_does_not_know_the_booster(place):
    assert PUBLIC / "pagewood/boost.h" not in {header for _, header in includes(place)}


@pytest.mark.parametrize("header", sorted(path.name for path in PUBLIC.glob("pagewood/*.h")))
@pytest.mark.parametrize(
    ("language", "standard", "compiler"),
    [("c", "c11", os.environ.get("CC", "cc")), ("c++", "c++11", os.environ.get("CXX", "c++"))],
    ids=["c", "c++"],
)
def test_public_header_compiles_alone(header, language, standard, compiler):
    flags = f"-x {language} -std={standard} -Wall -Wextra -Wpedantic -Werror -fsyntax-only"
    if header == "mpi.h":
        mpi = subprocess.run(["pkg-config", "--cflags", "mpi-c"], capture_output=True, text=True)
        if mpi.returncode:
            pytest.skip("MPI is not installed")
        flags += " -DOMPI_SKIP_MPICXX " + mpi.stdout.replace("-I", "-isystem ")
    done = subprocess.run(
        [*compiler.split(), *flags.split(), "-I", PUBLIC, "-"],
        input=f"#include <pagewood/{header}>\n" * 2,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
