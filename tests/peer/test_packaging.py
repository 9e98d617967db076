"""What others depend on: exports, imports, versions, an installation and a Meson subproject."""

import json
import math
import os
import re
import shutil
import subprocess

import numpy as np
import pytest
import xgboost
from conftest import PAGEWOOD, ROOT

BUILD = PAGEWOOD.parents[2]
CC = os.environ.get("CC", "cc").split()
MPI_HEADER = ROOT / "include/pagewood/mpi.h"
HEADERS = sorted(set((ROOT / "include/pagewood").glob("*.h")) - {MPI_HEADER})
BOOST_HEADER = ROOT / "include/pagewood/boost.h"


# Each library's directory, in the source and in the build, and its headers.
LIBRARIES = {
    "pagewood": ("src", ".", [header for header in HEADERS if header != BOOST_HEADER]),
    "pagewood-boost": ("src/boost", "src/boost", [BOOST_HEADER]),
}
each_library = pytest.mark.parametrize("library", LIBRARIES)

# Writing to a stream needs stdout or stderr, unless it is through one of the others.
PRINTS_OR_EXITS = re.compile(
    r"stdout|stderr|_ZSt4c(out|err|log)|(__)?v?d?w?printf(_chk)?|puts|putw?char(_unlocked)?|perror"
    r"|psignal|v?(err|warn)x?|error(_at_line)?|v?syslog"
    r"|_?exit|_Exit|quick_exit|abort|raise|kill|__assert_fail|_ZSt9terminatev"
)

VERSIONS_PROGRAM = """
#include <pagewood/boost.h>
#include <stdio.h>

int main(void)
{
    pgw_train_options options;

    pgw_train_defaults(&options);
    puts(pgw_version());
    printf("%d.%d.%d\\n", PGW_VERSION_MAJOR, PGW_VERSION_MINOR, PGW_VERSION_PATCH);
    return pgw_train_check(&options, NULL);
}
"""


def run(*words, env=None, **options):
    done = subprocess.run(
        list(map(str, words)),
        env=os.environ | (env or {}),
        capture_output=True,
        text=True,
        **options,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def introspect(build, subject):
    return json.loads((build / f"meson-info/intro-{subject}.json").read_text())


def build_options(build):
    return {option["name"]: option["value"] for option in introspect(build, "buildoptions")}


def project_version():
    return introspect(BUILD, "projectinfo")["version"]


def shared_object(library):
    return BUILD / LIBRARIES[library][1] / f"lib{library}.so"


def symbols(library, which):
    """Dynamic symbols with their versions, but for the absolute ones that name versions."""
    lines = run("nm", "--dynamic", "--portability", which, shared_object(library)).splitlines()
    return {words[0] for words in map(str.split, lines) if words[1] != "A"}


@each_library
def test_exports_are_those_of_the_script_and_the_headers(library):
    source, _, headers = LIBRARIES[library]
    script = (ROOT / source / f"lib{library}.map").read_text()
    text = "".join(header.read_text() for header in headers)
    declared = set(re.findall(r"^PGW_API[^(;]*?(\w+)\(", text, re.MULTILINE))
    exported = symbols(library, "--defined-only")

    assert set(re.findall(r"^\s*(\w+);", script, re.MULTILINE)) == declared
    assert {symbol.split("@")[0] for symbol in exported} == declared
    assert all(re.fullmatch(r"pgw_\w+@@PAGEWOOD_[\w.]+", symbol) for symbol in exported)


@each_library
def test_nothing_prints_or_exits(library):
    imported = {symbol.split("@")[0] for symbol in symbols(library, "--undefined-only")}
    allowed = {"__assert_fail"} if build_options(BUILD)["debug"] else set()

    # The CUDA runtime, which is linked in, imports this. Pagewood's own objects must not.
    own = run("nm", "--undefined-only", *shared_object(library).parent.glob("*.a")).split()
    allowed |= {"kill"} - set(own)

    assert "memcpy" in own
    assert "memcpy" in imported
    assert set(filter(PRINTS_OR_EXITS.fullmatch, imported)) <= allowed


@each_library
def test_soname_has_the_major_version(library):
    major = project_version().split(".")[0]
    assert f"[lib{library}.so.{major}]" in run("readelf", "--dynamic", shared_object(library))


@each_library
def test_loads_where_cuda_is_not_installed(library):
    needed = re.findall(r"NEEDED.*\[(.*)\]", run("readelf", "--dynamic", shared_object(library)))

    assert "libc.so.6" in needed
    assert [name for name in needed if name.startswith(("libcuda", "libnv"))] == []


@pytest.mark.skipif(not (BUILD / "src/cli/pagewood-mpi").exists(), reason="built without MPI")
def test_only_its_own_library_and_program_need_mpi():
    def needs_mpi(file):
        return "[libmpi" in run("readelf", "--dynamic", file)

    assert needs_mpi(BUILD / "src/mpi/libpagewood-mpi.so")
    assert not any(map(needs_mpi, [PAGEWOOD, *map(shared_object, LIBRARIES)]))


def test_structs_that_grow_do_not_end_in_padding():
    text = "".join(header.read_text() for header in HEADERS)
    wrappers = re.findall(r"^(?:PGW_WRAPPER|static inline) .*?^}", text, re.MULTILINE | re.DOTALL)
    growing = {
        struct
        for wrapper in wrappers
        for struct, name in re.findall(r"(pgw_\w+) \*(\w+)[,)]", wrapper)
        if f"sizeof *{name}" in wrapper
    }
    assert {"pgw_batch", "pgw_file_options", "pgw_stats", "pgw_train_options"} <= growing

    # A byte added to a struct makes it longer, unless it fits into padding at the end.
    program = "".join(f"#include <pagewood/{header.name}>\n" for header in HEADERS)
    for struct in growing:
        members = re.search(rf"^typedef struct {struct} {{(.*?)^}}", text, re.MULTILINE | re.DOTALL)
        program += f"struct next_{struct} {{{members[1]} char added; }};\n"
        program += f'_Static_assert(sizeof(struct next_{struct}) > sizeof({struct}), "{struct}");\n'
    run(*CC, "-x", "c", "-fsyntax-only", "-I", ROOT / "include", "-", input=program)


def promises(line):
    """C that compiles only if what a line of released.txt says still holds."""
    kind, rest = line.split(" ", 1)
    if kind == "function":
        # The first fails if it is gone, and the second if its type has changed.
        name = re.search(r"(\w+)\(", rest)[1]
        return f"void (*const has_{name})(void) = (void (*)(void)){name};\n{rest};\n"
    if kind == "values":
        facts = [word.replace(":", " == ") for word in rest.split()]
    else:
        struct, size, *members = rest.split()
        facts = [] if size == "grows" else [f"sizeof({struct}) == {size}"]
        for name, offset, size in (member.split(":") for member in members):
            facts.append(f"offsetof({struct}, {name}) == {offset}")
            facts.append(f"sizeof((({struct} *)0)->{name}) == {size}")
    return "".join(f'_Static_assert({fact}, "{fact}");\n' for fact in facts)


def test_released_structs_values_and_functions_are_unchanged():
    lines = (ROOT / "tests/peer/released.txt").read_text().splitlines()
    program = "".join(f"#include <pagewood/{header.name}>\n" for header in HEADERS)
    program += "".join(promises(line) for line in lines if not line.startswith("#"))

    assert "offsetof(pgw_batch, rows) == 0" in program
    run(*CC, "-x", "c", "-fsyntax-only", "-I", ROOT / "include", "-", input=program)


class Installation:
    """The build, installed under another root, where pkg-config and the loader find it."""

    def __init__(self, root):
        run("meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", root)
        options = build_options(BUILD)
        self.root = root
        self.prefix = root / options["prefix"].lstrip("/")
        libraries = self.prefix / options["libdir"]
        self.env = {
            "PKG_CONFIG_LIBDIR": str(libraries / "pkgconfig"),
            "PKG_CONFIG_SYSROOT_DIR": str(root),
            "LD_LIBRARY_PATH": str(libraries),
            "OMP_WAIT_POLICY": "passive",
        }

    def run(self, *words):
        return run(*words, env=self.env)

    def compile(self, source, package):
        flags = self.run("pkg-config", "--cflags", "--libs", package).split()
        program = self.root / source.stem
        run(*CC, "-std=c11", "-Wall", "-Wextra", "-Werror", source, *flags, "-lm", "-o", program)
        return program


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    return Installation(tmp_path_factory.mktemp("installed"))


def test_installation_has_headers_program_and_one_version(installed, tmp_path):
    version = project_version()
    headers = sorted(path.name for path in (installed.prefix / "include/pagewood").iterdir())
    (tmp_path / "versions.c").write_text(VERSIONS_PROGRAM)

    assert headers == sorted([*(header.name for header in HEADERS), "launch.cuh", "mpi.h"])
    assert version in installed.run(installed.prefix / "bin/pagewood", "--version")
    assert installed.run("pkg-config", "--modversion", *LIBRARIES).split() == [version] * 2
    program = installed.compile(tmp_path / "versions.c", "pagewood-boost")
    assert installed.run(program).split() == [version] * 2


def test_example_booster_learns_as_xgboost_does(installed, tmp_path):
    random = np.random.default_rng(0)
    values = random.normal(size=(100_000, 6)).round(3)  # more rows than a page holds
    values[random.random(len(values)) < 0.2, 2] = np.nan
    signal = values[:, 0] * (1 + values[:, 1]) + np.nan_to_num(values[:, 2], nan=2)
    labels = signal + random.logistic(size=len(values)) > 0
    data = tmp_path / "data.csv"
    np.savetxt(data, np.column_stack([labels, values]), "%g", ",")

    program = installed.compile(ROOT / "examples/booster.c", "pagewood")
    losses = [float(line.split()[-1]) for line in installed.run(program, data, 0).splitlines()]

    matrix = xgboost.DMatrix(values, labels, nthread=1)
    parameters = {"objective": "binary:logistic", "max_depth": 4, "base_score": 0.5, "nthread": 1}
    history = {}
    xgboost.train(parameters, matrix, 20, evals=[(matrix, "train")], evals_result=history)

    assert "libpagewood-boost" not in run("readelf", "--dynamic", program)
    assert losses[0] == pytest.approx(math.log(2), abs=1e-5)
    assert np.all(np.diff(losses) < 0)
    np.testing.assert_allclose(losses[1:], history["train"]["logloss"], rtol=0.01)


def test_works_as_a_subproject_from_git(tmp_path):
    origin, parent, build = tmp_path / "origin", tmp_path / "parent", tmp_path / "build"
    for folder in ["bench", "examples", "include", "src", "tests"]:
        shutil.copytree(ROOT / folder, origin / folder)
    for file in ["meson.build", "meson_options.txt"]:
        shutil.copy(ROOT / file, origin)
    git = ["git", "-C", origin, "-c", "user.name=test", "-c", "user.email=test@example.org"]
    run(*git, "init")
    run(*git, "add", ".")
    run(*git, "commit", "--no-gpg-sign", "--message", "The working tree")

    (parent / "subprojects").mkdir(parents=True)
    (parent / "subprojects/pagewood.wrap").write_text(
        f"[wrap-git]\nurl = {origin.as_uri()}\nrevision = head\n"
        "[provide]\ndependency_names = pagewood, pagewood-boost\n"
    )
    (parent / "versions.c").write_text(VERSIONS_PROGRAM)
    (parent / "meson.build").write_text(
        "project('parent', 'c', default_options: ['c_std=gnu99', 'buildtype=plain'])\n"
        "dependency('pagewood')\n"
        "executable('versions', 'versions.c', dependencies: dependency('pagewood-boost'))\n"
    )
    run(
        "meson", "setup", "--force-fallback-for=pagewood", "-Dpagewood:cuda=disabled", build, parent
    )
    run("meson", "compile", "-C", build, "versions")

    assert run(build / "versions").split() == [project_version()] * 2
    options = build_options(build)
    assert (options["c_std"], options["buildtype"]) == ("gnu99", "plain")
    assert introspect(build, "tests") == []
    targets = introspect(build, "targets")
    programs = {target["name"] for target in targets if target["type"] == "executable"}
    assert programs - {"pagewood-mpi"} == {"versions", "pagewood"}
    commands = json.loads((build / "compile_commands.json").read_text())
    (own,) = (entry["command"] for entry in commands if entry["file"].endswith("versions.c"))
    assert "-D_GNU_SOURCE" not in own
    assert "-fopenmp" not in own
