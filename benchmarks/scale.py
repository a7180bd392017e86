"""Start-up, and ten times the input."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.harness import Measure, emptied, measure, median, show

MEMORY_LIMIT = 300


def listing(scratch: Path) -> None:
    (scratch / "matrix.toml").write_text('[framework.torch]\narchs = ["cpu", "sm_80"]\n[framework.jax]')
    (scratch / "noxfile.py").write_text("import compat\ncompat.register_sessions()")
    (scratch / "empty.py").write_text("import nox\n@nox.session\ndef one(session): pass")  # nox refuses none
    ours, empty = (
        median(partial(measure, ["nox", "-l", "-f", f], scratch, {}), 11) for f in ("noxfile.py", "empty.py")
    )
    show("`nox -l`, against an empty noxfile", ours, empty, at_most=1.5)


def tenfold(work: str, prepare: Callable[[int], None], run: Callable[[], Measure]) -> None:
    prepare(1)
    small = median(run)
    prepare(10)
    show(f"Ten times the {work}", median(run), small, at_most=12)
    show("Its memory, against the limit", run().memory / 1e6, MEMORY_LIMIT, at_most=1, unit="MB")


def cells(scratch: Path) -> None:
    def prepare(times: int) -> None:
        archs = [[f"sm_{a}", f"sm_{b}"] for a in range(10, 10 + 5 * times) for b in range(100, 200)]
        (scratch / "matrix.toml").write_text(f"[framework.torch]\narchs = {json.dumps(archs)}")
        measure(["compat", "ci", "plan"], scratch, {})

    tenfold(
        "cells (5,000 merged into every format)", prepare, lambda: measure(["compat", "ci", "merge"], scratch, {}, (3,))
    )


def sources(scratch: Path) -> None:
    body = "import torch\n" + "".join(f"def f{n}(x):\n    return torch.nn.functional.relu(x) + {n}\n" for n in range(5))
    project = scratch / "project"

    def prepare(times: int) -> None:
        (emptied(project) / "requirements.txt").write_text("torch>=2.4")
        for number in range(300 * times):
            (project / f"m{number}.py").write_text(body)

    def run() -> Measure:
        with (project / "m0.py").open("a") as source:  # or the last parse would be reused
            source.write("#\n")
        return measure(["compat", "scan"], project, {"COMPAT_CACHE_DIR": scratch / "cache"})

    tenfold("source files (3,000 scanned)", prepare, run)


def modules(scratch: Path) -> None:
    """The framework is a small package, so that its install and its import hide nothing."""
    project = scratch / "project"

    def prepare(times: int) -> None:
        (emptied(project) / "matrix.toml").write_text("[framework.packaging]")
        manifest = '[project]\nname = "many"\nversion = "1"\ndependencies = ["packaging>=24"]'
        (project / "pyproject.toml").write_text(manifest)
        (project / "many").mkdir()
        (project / "many" / "__init__.py").write_text("")
        for number in range(200 * times):
            imports = f"import packaging.version\nfrom . import m{number // 2}, m{number // 3}\n"
            (project / "many" / f"m{number}.py").write_text(imports if number else "")

    def run() -> Measure:
        return measure(["compat", "verify", "--no-cache"], project, {"COMPAT_CACHE_DIR": scratch / "cache"})

    tenfold("modules (2,000 verified)", prepare, run)


def log(scratch: Path) -> None:
    def prepare(times: int) -> None:
        block = "".join(
            f"[{n}/9] c++ -Werror -I/a/b -c s{n}.cpp\ns{n}.cpp:1:2: warning: unused\n" for n in range(16_000)
        )[: 10**6]
        with (scratch / "build.log").open("w") as stream:
            stream.writelines([block] * 100 * times)
            stream.write("\na.cpp:1:2: error: 'f' is not a member of 'at'\n")

    tenfold("log (1 GB explained)", prepare, lambda: measure(["compat", "explain", "build.log"], scratch, {}))
