"""`min_torch` and `min_jax` verify the examples. The other sessions are for working on compat."""

import json
import os
from pathlib import Path

import nox

import compat

compat.register_sessions()

nox.options.default_venv_backend = "uv"
nox.options.reuse_venv = "yes"

LOWEST_PYTHON = "3.10"
NEWEST_PYTHON = "3.15"
SIDE_BY_SIDE = ["--numprocesses=auto", "--dist=worksteal"]
FAULTS = "tests/engine/test_faults.py"
SMOKE = "tests/system/test_every_command.py"
ORACLE = "tests/oracle"
BUILDS = [
    ORACLE,
    "tests/cell",
    "tests/commands/test_find.py",
    "tests/commands/test_floors.py",
    "tests/commands/test_run.py",
    "tests/engine/test_accounting.py",
    "tests/engine/test_base.py",
    "tests/engine/test_blame.py",
    "tests/engine/test_dependencies.py",
    "tests/engine/test_false_passes.py",
    "tests/engine/test_identity.py",
    "tests/engine/test_isolation.py",
    "tests/engine/test_replaced_wheels.py",
    "tests/engine/test_reruns.py",
    "tests/engine/test_shipped.py",
    "tests/engine/test_together.py",
    "tests/engine/test_whole_package.py",
]
REAL = ("toolchains", "cases", "guides", "large", "gitlab", "published", "wheels")
PIPELINES = [
    ("github", "matrix.toml", ".github/workflows/compat.yml"),
    ("github", "ci/examples/matrix.toml", "ci/examples/github.yml"),
    ("gitlab", "ci/examples/matrix.toml", "ci/examples/gitlab.yml"),
]


def install(session: nox.Session, *groups: str) -> None:
    session.install("--editable", ".", *(f"--group={group}" for group in groups))


def uv(session: nox.Session, *arguments: str | Path) -> None:
    from uv import find_uv_bin

    session.run(find_uv_bin(), "--quiet", *arguments)


def environment(session: nox.Session, minor: str) -> Path:
    """Returns the Python of a new environment for the session. conda-forge supplies one that the machine lacks."""
    from compat.toolchain import pythons

    wanted = next(python for python in pythons.candidates(minor) if python.has_headers)
    base = pythons.provide(wanted, session.log)
    folder = session.cache_dir.absolute() / session.name
    uv(session, "venv", "--clear", "--python", base.path, folder)
    return folder / "bin" / "python"


def pytest_on_floors(session: nox.Session, *arguments: str) -> None:
    """Runs pytest on the lowest Python, with the lowest release of each package that compat depends on."""
    python = environment(session, LOWEST_PYTHON)
    floors = python.parent.parent / "floors.txt"
    # Resolved alone, so that a floor which another package rules out is an error, and the tests' tools are of today.
    lowest = ["--resolution=lowest-direct", "--no-deps"]
    uv(session, "pip", "compile", "pyproject.toml", *lowest, "--python", python, "--output-file", floors)
    install_with = ["--constraints", floors, "--compile-bytecode"]
    uv(session, "pip", "install", "--editable", ".", "--group=test", *install_with, "--python", python)
    session.run(python, "-m", "pytest", *SIDE_BY_SIDE, *arguments, *session.posargs)


@nox.session(default=False, python=False)
def tests(session: nox.Session) -> None:
    """Run the tests, on made-up frameworks, with the lowest Python and dependencies that compat declares."""
    pytest_on_floors(session, *(f"--ignore={path}" for path in (FAULTS, *BUILDS)))


@nox.session(default=False, python=False)
def builds(session: nox.Session) -> None:
    """Run the tests that take many builds each: build systems, caches, rehearsals and the experiments of blame."""
    pytest_on_floors(session, *BUILDS)


@nox.session(default=False, python=False)
def faults(session: nox.Session) -> None:
    """Kill, starve and damage real runs."""
    pytest_on_floors(session, FAULTS)


@nox.session(default=False)
def oracle(session: nox.Session) -> None:
    """Hold compat's answers on 500 generated projects against plain installs. ORACLE_SEED chooses others."""
    install(session, "test")
    count = os.environ.get("ORACLE_PROJECTS", "500")
    # Twice the cores, since much of a small cell is waiting.
    workers = [f"--numprocesses={2 * (os.cpu_count() or 1)}", "--dist=worksteal"]
    session.run("pytest", *workers, ORACLE, *session.posargs, env={"ORACLE_PROJECTS": count})


@nox.session(default=False, python=False)
def smoke(session: nox.Session) -> None:
    """Run every command from compat's wheel, on the newest Python with the newest dependencies."""
    python = environment(session, NEWEST_PYTHON)
    uv(session, "pip", "install", ".", "--reinstall-package=compat-matrix", "--group=test", "--python", python)
    session.run(python, "-m", "pytest", SMOKE, *session.posargs)


@nox.session(default=False)
def lint(session: nox.Session) -> None:
    """Run ruff, mypy and import-linter."""
    install(session, "lint")
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    session.run("mypy")
    session.run("lint-imports")


@nox.session(default=False)
def pipelines(session: nox.Session) -> None:
    """Check the generated pipelines with actionlint, zizmor and their services' schemas."""
    from compat.toolchain import conda

    install(session, "pipelines")
    actionlint = conda.fetch("actionlint", ["actionlint"], 10**8, session.log) / "bin" / "actionlint"
    for service, matrix, path in PIPELINES:
        session.run("compat", "ci", service, "--check", "--matrix", matrix, "--output", path)
        schema = "vendor.github-workflows" if service == "github" else "vendor.gitlab-ci"
        session.run("check-jsonschema", "--builtin-schema", schema, path)
        if service == "github":
            session.run(str(actionlint), path, external=True)
            session.run("zizmor", "--offline", path)
    session.run("check-jsonschema", "--builtin-schema", "vendor.github-actions", "ci/action.yml")
    session.run("zizmor", "--offline", "ci/action.yml")


@nox.session(default=False)
@nox.parametrize("name", [nox.param(name, id=name) for name in REAL])
def real(session: nox.Session, name: str) -> None:
    """Run one file of tests/real, which downloads what it tests against."""
    install(session, "test")
    # The others install real frameworks, of which one at a time is enough for the disk.
    workers = SIDE_BY_SIDE if name in ("toolchains", "cases", "guides") else []
    options = "addopts=-ra --import-mode=importlib"
    session.run("pytest", "-o", options, *workers, f"tests/real/test_{name}.py", *session.posargs)


@nox.session(default=False)
def benchmarks(session: nox.Session) -> None:
    """Measure compat and a hand-written noxfile side by side. Name benchmarks after `--` to run only those."""
    install(session)
    session.run("python", "-m", "benchmarks", *session.posargs)


@nox.session(default=False)
def verdicts(session: nox.Session) -> None:
    """Run `init` and `verify` on published sdists with known answers. Name some after `--` to run only those."""
    install(session)
    session.run("python", "-m", "benchmarks.verdicts", *session.posargs)


@nox.session(default=False)
def truth(session: nox.Session) -> None:
    """Check what `scan` reads from wheels against installed releases. Name torch or jax after `--` for one of them."""
    install(session)
    session.run("python", "-m", "benchmarks.truth", *session.posargs)


@nox.session(default=False, python=False)
def generate(session: nox.Session) -> None:
    """Write the JSON schema and the pipelines again."""
    from compat.cli import main
    from compat.matrix.config import schema

    Path("docs/matrix.schema.json").write_text(json.dumps(schema.json_schema(), indent=1) + "\n")
    for service, matrix, path in PIPELINES:
        if main(["ci", service, "--write", "--matrix", matrix, "--output", path]):
            session.error(f"could not write {path}")
