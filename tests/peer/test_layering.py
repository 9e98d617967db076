"""Includes and calls point down the layers and form no circle; public headers stand alone."""

import ast
import graphlib
import json
import os
import re
import subprocess
from collections import defaultdict
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PUBLIC = ROOT / "include"
BUILD = Path(os.environ.get("PAGEWOOD", ROOT / "build/src/cli/pagewood")).resolve().parents[2]

# From the top down. A place is a folder's own files. Those of one line do not know each other.
BOOSTER = [
    "src/boost/train",
    "src/boost/plan",
    "src/boost/backend/cpu src/boost/backend/cuda",
    "src/boost/backend",
    "src/boost/rows",
    "src/boost/tree",
    "src/boost/common",
    "src/boost/predict",
    "src/boost/model",
    "src/boost/parameter",
    "src/boost/metric",
    "src/boost/objective",
    "src/boost/math",
]
ENGINE = [
    "src/options",
    "src/dataset",
    "src/dataset/edit",
    "src/dataset/build",
    "src/dataset/raw src/dataset/binning",
    "src/dataset/scan",
    "src/dataset/format",
    "src/dataset/table",
    "src/input",
    "src/input/csv src/input/libsvm src/input/npy src/input/arrays",
    "src/input/reader",
    "src/input/columns",
    "src/input/source",
    "src/device",
    "src/pager",
    "src/pager/io",
    "src/sketch",
    "src/pages",
    "src/base",
]
LAYERS = ["src/cli", "src/mpi", *BOOSTER, *ENGINE, "include/pagewood"]
USERS = ["python", "src/cli", "bench", "examples", "src/boost", "src/mpi"]

INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)
SUFFIXES = {".c", ".h", ".cc", ".cpp", ".cu", ".cuh", ".inc"}


def sources(root, *folders):
    paths = (path for folder in folders for path in (root / folder).rglob("*"))
    return sorted(path for path in paths if path.suffix in SUFFIXES)


def includes(root, *folders):
    """Pairs of a file under `folders` and a file of the project that it includes."""
    pairs = set()
    for source in sources(root, *folders):
        searched = [source.parent, root / "include", root / "src", root / "src/boost"]
        for name in INCLUDE.findall(source.read_text()):
            named = (place / name for place in searched if place / name != source)
            if found := next(filter(Path.is_file, named), None):
                pairs.add((source.relative_to(root), found.resolve().relative_to(root)))
    return pairs


def calls(objects):
    """Pairs of a source and one that defines a symbol it uses, given (source, object) pairs."""
    source_of = {str(compiled): source for source, compiled in objects}
    listing = subprocess.run(["nm", "-APg", *source_of], capture_output=True, text=True, check=True)
    users, definers = defaultdict(set), defaultdict(set)
    for line in listing.stdout.splitlines():
        compiled, symbol = line.split(": ")
        name, kind = symbol.split()[:2]
        (users if kind == "U" else definers)[name].add(source_of[compiled])
    return {(user, owner) for name in users for user in users[name] for owner in definers[name]}


def imports(package):
    """Pairs of a module and one of its package that it imports: anywhere, even for types alone."""
    modules = {path.stem for path in package.glob("*.py")}
    pairs = set()
    for module in modules:
        for node in ast.walk(ast.parse((package / f"{module}.py").read_text())):
            if isinstance(node, ast.ImportFrom):
                base = ".".join(filter(None, [package.name if node.level else "", node.module]))
                names = [f"{base}.{alias.name}" for alias in node.names]
            else:
                names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
            for top, name, *_ in (f"{name}.".split(".") for name in names):
                if top == package.name and name != "_native":
                    pairs.add((module, name if name in modules else "__init__"))
    return pairs


def upward(pairs, layers):
    depth = {Path(place): i for i, line in enumerate(layers) for place in line.split()}
    return sorted(
        f"{user} uses {used}"
        for user, used in pairs
        if user.parent != used.parent and depth[used.parent] <= depth[user.parent]
    )


def circle(pairs):
    """Some files that each use the next, or none."""
    sorter = graphlib.TopologicalSorter()
    for user, used in sorted(pairs):
        sorter.add(used, user)
    try:
        sorter.prepare()
    except graphlib.CycleError as error:
        return [str(file) for file in error.args[1]]
    return []


@pytest.fixture(scope="module")
def built_calls():
    """Among the C and C++ files of src/. CUDA files, reached through tables, are left out."""
    objects = [
        ((BUILD / entry["file"]).resolve(), BUILD / entry["output"])
        for entry in json.loads((BUILD / "compile_commands.json").read_text())
    ]
    own = [(s.relative_to(ROOT), o) for s, o in objects if s.is_relative_to(ROOT / "src")]
    pairs = calls(own)
    assert (Path("src/dataset/build/writer.c"), Path("src/dataset/build/intake.c")) in pairs
    return pairs


def test_every_source_folder_has_a_layer():
    folders = {str(path.parent.relative_to(ROOT)) for path in sources(ROOT, "src", "include")}
    assert folders == set(" ".join(LAYERS).split())


def test_includes_point_down():
    assert upward(includes(ROOT, "src", "include"), LAYERS) == []


def test_calls_point_down(built_calls):
    assert upward(built_calls, LAYERS) == []


def test_includes_form_no_circle():
    assert circle(includes(ROOT, "src", "include", "python")) == []


def test_calls_form_no_circle(built_calls):
    assert circle(built_calls) == []


def test_python_imports_form_no_circle():
    pairs = imports(ROOT / "python/pagewood")
    assert ("_boost", "_dataset") in pairs
    assert circle(pairs) == []


def test_no_name_is_of_two_structs():
    files = defaultdict(list)
    for source in sources(ROOT, "src", "include"):
        for name in re.findall(r"\bstruct (pgw_\w+) \{", source.read_text()):
            files[name].append(str(source.relative_to(ROOT)))
    assert "pgw_writer" in files
    assert {name: where for name, where in files.items() if len(where) > 1} == {}


def test_the_checks_find_faults(tmp_path):
    for name, text in {
        "src/high/a.h": '#include "low/b.h"',
        "src/low/b.h": '#include "high/a.h"',
        "src/high/a.c": "void b(void); void a(void) { b(); }",
        "src/low/b.c": "void a(void); void b(void) { a(); }",
        "package/a.py": "from . import b",
        "package/b.py": "def later():\n    from package.a import name",
    }.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    objects = [(Path(name), tmp_path / f"{name}.o") for name in ("src/high/a.c", "src/low/b.c")]
    for source, compiled in objects:
        subprocess.run(["cc", "-c", tmp_path / source, "-o", compiled], check=True)

    for pairs, suffix in ((includes(tmp_path.resolve(), "src"), "h"), (calls(objects), "c")):
        high, low = f"src/high/a.{suffix}", f"src/low/b.{suffix}"
        assert upward(pairs, ["src/high", "src/low"]) == [f"{low} uses {high}"]
        assert len(upward(pairs, ["src/high src/low"])) == 2
        assert set(circle(pairs)) == {high, low}
    assert set(circle(imports(tmp_path / "package"))) == {"a", "b"}


def includes_outside(folder, allowed):
    found = includes(ROOT, folder)
    assert found, f"{folder} includes nothing of the project's"
    return sorted(
        f"{source} includes {header}"
        for source, header in found
        if not any(header.is_relative_to(place) for place in ["include", *allowed])
    )


def seeing(root, struct):
    """The names of the C files in src/ that have the struct's fields, by any chain of includes."""
    pairs = includes(root, "src")
    texts = {source.relative_to(root): source.read_text() for source in sources(root, "src")}
    files = {source for source, text in texts.items() if f"struct {struct} {{" in text}
    while more := {source for source, header in pairs if header in files} - files:
        files |= more
    return {source.name for source in files if source.suffix == ".c"}


@pytest.mark.parametrize(
    ("struct", "owners"),
    [
        ("pgw_dataset", "dataset.c index.c"),
        ("pgw_iter", "iter.c"),
        # What drives the stages, and no stage.
        ("pgw_writer", "writer.c push.c ingest.c amend.c append.c recut.c"),
    ],
)
def test_only_its_owners_see_a_struct(struct, owners):
    assert seeing(ROOT, struct) == set(owners.split())


def test_pager_knows_no_page_layout():
    assert includes_outside("src/pager", ["src/pager", "src/base"]) == []


@pytest.mark.parametrize("folder", [*USERS, "include"])
def test_only_public_headers_are_seen_from_outside(folder):
    # The Python package has the command itself.
    assert includes_outside(folder, [folder, "src/cli"] if folder == "python" else [folder]) == []


def test_engine_does_not_know_the_booster():
    headers = {header for _, header in includes(ROOT, *" ".join(ENGINE).split())}
    assert Path("include/pagewood/boost.h") not in headers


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
