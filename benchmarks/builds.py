"""Cells and searches on real torch and jax."""

import json
import os
import shutil
import statistics
from collections.abc import Mapping, Sequence
from pathlib import Path

from packaging.version import Version

from benchmarks import sdists
from benchmarks.harness import IN_STEPS, REPEATS, Measure, emptied, measure, median, note_steps, show
from compat.index import Index
from compat.toolchain import sccache

HERE = Path(__file__).parent
JOBS = "2"


def torch_pins(release: str) -> list[str]:
    old = Version(release) < Version("2.3")
    return [f"torch=={release}", "ninja", "wheel", *(["numpy<2", "setuptools<70"] if old else ["numpy", "setuptools"])]


def prepared(project: Path, framework: str, more: str = "") -> Path:
    (project / "matrix.toml").write_text(f"[framework.{framework}]\njobs = {JOBS}\nbuild-isolation = false\n{more}")
    (project / "noxfile.py").write_text("import compat\n\ncompat.register_sessions()\n")
    return project


def example(name: str, scratch: Path) -> Path:
    return shutil.copytree(HERE.parent / "examples" / name, scratch / name)


def by_hand(
    scratch: Path,
    project: Path,
    pins: Sequence[str],
    imports: str,
    codes: Sequence[int] = (0,),
    env: Mapping[str, str] | None = None,
    check: Sequence[str] = (),
) -> Measure:
    given = {"project": str(project), "pins": pins, "imports": imports, "env": env or {}, "check": check}
    job = json.dumps({**given, "jobs": JOBS})
    argv: list[str | Path] = ["nox", "-f", HERE / "by_hand.py", "--envdir", emptied(scratch / "by-hand")]
    return measure(argv, scratch, {"BASELINE": job, "UV_CACHE_DIR": scratch / "uv"}, codes)


def ours(scratch: Path, project: Path, argv: Sequence[str], codes: Sequence[int] = (0,)) -> Measure:
    path = os.pathsep.join([os.path.dirname(sccache.provide(print)), os.environ["PATH"]])
    return measure(
        argv, project, {"COMPAT_CACHE_DIR": scratch / "cache", "UV_CACHE_DIR": scratch / "uv", "PATH": path}, codes
    )


def first_run(scratch: Path, project: Path, framework: str, pins: Sequence[str], imports: str) -> float:
    """Returns the baseline's time."""
    session = ["nox", "-s", f"min_{framework}"]
    # Fills uv's cache. The few older packages that compat picks slow only its first run, which the median drops.
    measure(["uv", "pip", "install", "--target", "warm", *pins], scratch, {"UV_CACHE_DIR": scratch / "uv"})
    baseline, first = [], []
    for _ in range(REPEATS):
        baseline.append(by_hand(scratch, project, pins, imports).seconds)
        emptied(scratch / "cache")
        first.append(ours(scratch, project, session).seconds)
    hand = statistics.median(baseline)
    show(f"First run, {project.name}", statistics.median(first), hand, at_most=1.1)
    emptied(scratch / "cache")
    note_steps(f"First run, {project.name}", ours(scratch, project, [*IN_STEPS, "verify"]))
    return hand


def torch_example(scratch: Path) -> None:
    first_run(scratch, prepared(example("torch_op", scratch), "torch"), "torch", torch_pins("2.4.0"), "torch_op")


def jax_example(scratch: Path) -> None:
    pins = ["jax==0.5.3", "jaxlib==0.5.3", "scikit-build-core"]
    first_run(scratch, prepared(example("jax_ffi", scratch), "jax"), "jax", pins, "jax_ffi")


def torchlpc(scratch: Path) -> None:
    project = sdists.unpack("torchlpc", "0.7.2", scratch)
    script = project / "setup.py"
    script.write_text(script.read_text().replace("torch>=2.0", "torch>=2.1"))
    prepared(project, "torch")
    hand = first_run(scratch, project, "torch", [*torch_pins("2.1.0"), "numba"], "torchlpc, torchlpc._C")

    def rerun() -> Measure:
        return ours(scratch, project, ["nox", "-s", "min_torch"])

    def edited() -> Measure:
        with (project / "torchlpc" / "core.py").open("a") as source:
            source.write("\n# an edit\n")
        return rerun()

    show("Rerun after editing one Python file, torchlpc", median(edited), hand, at_most=1 / 3)
    show("Rerun with nothing changed, torchlpc", median(rerun), hand, at_most=1 / 5)


def bisect_by_hand(scratch: Path, project: Path) -> list[Measure]:
    releases = [str(release) for release in Index(scratch).releases("torch") if release >= Version("2.1")]
    low, high, tries = 0, len(releases), []
    while low < high:
        middle = (low + high) // 2
        tries.append(by_hand(scratch, project, torch_pins(releases[middle]), "torch_op", codes=(0, 1)))
        low, high = (middle + 1, high) if tries[-1].code else (low, middle)
    assert releases[low] == "2.4.0", releases[low]
    return tries


def empty_caches(scratch: Path) -> None:
    for name in ("cache", "uv", "by-hand"):
        emptied(scratch / name)
    os.sync()  # or the next run pays for these deletions


def find(scratch: Path) -> None:
    project = prepared(example("torch_op", scratch), "torch")
    manifest = project / "pyproject.toml"
    manifest.write_text(manifest.read_text().replace("torch>=2.4", "torch>=2.1"))
    searches, bisections = [], []
    for _ in range(REPEATS):
        empty_caches(scratch)
        searches.append([ours(scratch, project, [*IN_STEPS, "find", "torch"], codes=(1,))])
        assert "The lowest torch that passes is 2.4.0" in searches[-1][0].output, searches[-1][0].output
        empty_caches(scratch)
        bisections.append(bisect_by_hand(scratch, project))
    seconds = [[sum(one.seconds for one in run) for run in side] for side in (searches, bisections)]
    received = [[sum(one.received for one in run) / 1e9 for run in side] for side in (searches, bisections)]
    show("`find`, time", *map(statistics.median, seconds), at_most=0.25)
    note_steps("`find`", searches[-1][0])
    show("`find`, bytes", *map(statistics.median, received), at_most=0.12, unit="GB")


def scan(scratch: Path) -> None:
    project = sdists.unpack("opacus", "1.5.4", scratch)

    def run() -> Measure:
        return ours(scratch, project, ["compat", "scan", "--json"], codes=(1,))

    cold = []
    for _ in range(REPEATS):
        emptied(scratch / "cache")
        cold.append(run())
    seconds, warm = statistics.median(one.seconds for one in cold), median(run)
    install = measure(
        ["uv", "pip", "install", "--target", "one", "torch==2.4.0"], scratch, {"UV_CACHE_DIR": scratch / "uv"}
    )
    show("`scan` of opacus, against installing one torch", seconds, install.seconds, at_most=1)
    show("`scan` again, against the first", warm, seconds, at_most=1 / 3)
    show(
        "`scan`, bytes, against installing one torch",
        cold[0].received / 1e6,
        install.received / 1e6,
        at_most=0.01,
        unit="MB",
    )
