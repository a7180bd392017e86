"""Cells on a runner that starts with nothing but nvcc."""

import os
import shutil
import statistics
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path

from benchmarks.builds import HERE, JOBS, by_hand, empty_caches, example, ours, prepared, torch_pins
from benchmarks.harness import REPEATS, WHERE_IT_WENT, Measure, show
from compat.results.archs import Target
from compat.system import cache
from compat.toolchain import cuda, home

Run = Callable[[], list[Measure]]
CUDA_OF = {"2.4.0": "12.1", "2.8.0": "12.8"}
HEAVY = """\
#include <map>
#include <regex>
#include <string>
template <class Text> int count(const Text& text, const Text& pattern) {
  using Match = std::regex_iterator<typename Text::const_iterator>;
  std::basic_regex<typename Text::value_type> compiled(pattern);
  std::map<Text, int> seen;
  for (Match at(text.begin(), text.end(), compiled); at != Match(); ++at) ++seen[at->str()];
  return seen.size();
}
int heavy_NUMBER(const std::string& a, const std::wstring& b) { return count(a, a) + count(b, b) + NUMBER; }
"""


def gpu_variables(scratch: Path, version: str, arch: str) -> dict[str, str]:
    """Returns what a maintainer sets for a toolkit that the runner's image has."""
    if arch == "cpu":
        return {}
    target, folder = Target.parse([arch]), scratch / f"cuda-{version}"
    toolkit = cuda.fetch(version, print)
    if not folder.exists():
        nvcc = home.assemble(toolkit, folder, [])
        (folder / "bin/nvcc").write_text(f'#!/bin/sh\nexec {nvcc} "$@"\n')
        (folder / "bin/nvcc").chmod(0o755)
    return cuda.variables(folder, target, os.environ)


def compare(scratch: Path, mine: Run, baseline: Run) -> list[list[float]]:
    """Returns the seconds, gigabytes received and gigabytes of disk, each for both sides."""
    sides: list[list[tuple[float, float, float]]] = [[], []]
    for _ in range(REPEATS):
        for side, run in zip(sides, (mine, baseline), strict=True):
            empty_caches(scratch)
            (scratch / "cache/compat-v1").mkdir()
            (scratch / "cache/compat-v1/tools").symlink_to(cache.area("tools"))
            done = run()
            usage = subprocess.check_output(["du", "-sckP", "cache", "uv", "by-hand"], cwd=scratch, text=True)
            disk = int(usage.split()[-2]) * 1024
            side.append((sum(one.seconds for one in done), sum(one.received for one in done) / 1e9, disk / 1e9))
    return [[statistics.median(run[at] for run in side) for side in sides] for at in range(3)]


def two_releases(scratch: Path) -> None:
    archs = ("cpu", "sm_90")
    project = prepared(example("torch_op", scratch), "torch", 'archs = ["cpu", "sm_90"]')
    cells = [(release, gpu_variables(scratch, CUDA_OF[release], arch)) for release in CUDA_OF for arch in archs]
    ids = [f"torch-{release}-linux-{os.uname().machine}-{arch}" for release in CUDA_OF for arch in archs]
    seconds, received, disk = compare(
        scratch,
        lambda: [ours(scratch, project, ["compat", "verify", *ids])],
        lambda: [by_hand(scratch, project, torch_pins(release), "torch_op", env=env) for release, env in cells],
    )
    work = "The torch example, `cpu` and `sm_90`, on 2.4.0 and 2.8.0"
    show(f"{work}: bytes", *received, at_most=0.45, unit="GB")
    show("The same: disk", *disk, at_most=0.55, unit="GB")
    show("The same: time", *seconds, at_most=0.9)


def root_matrix(scratch: Path) -> None:
    root = shutil.copytree(HERE.parent / "examples", scratch / "root/examples").parent
    shutil.copy(HERE.parent / "matrix.toml", root)
    torch, jax = root / "examples/torch_op", root / "examples/jax_ffi"
    cells: list[tuple[Path, Sequence[str], dict[str, str], list[str]]] = [
        (torch, torch_pins("2.4.0"), gpu_variables(scratch, "12.1", arch), ["cpu"])
        for arch in ("cpu", "sm_70", "sm_90")
    ]
    pins = ["jax==0.5.3", "jaxlib==0.5.3", "scikit-build-core"]
    cells += [(jax, pins, gpu_variables(scratch, "12", arch), []) for arch in ("cpu", "sm_70")]

    def mine() -> list[Measure]:
        done = ours(scratch, root, ["compat", "verify", "--jobs", JOBS])
        WHERE_IT_WENT.append(f"The root matrix, in {done.seconds:.1f} s: processor time {done.processor_seconds:.1f}")
        return [done]

    seconds, _, _ = compare(
        scratch,
        mine,
        lambda: [
            by_hand(scratch, project, pins, project.name, env=env, check=[f"{project}/tests/check.py", *more])
            for project, pins, env, more in cells
        ],
    )
    show("All cells of the root matrix", *seconds, at_most=0.55)


def second_release(scratch: Path) -> None:
    project = prepared(example("torch_op", scratch), "torch")
    names = [f"csrc/heavy_{number}.cpp" for number in range(20)]
    for number, name in enumerate(names):
        (project / name).write_text(HEAVY.replace("NUMBER", str(number)))
    script = project / "setup.py"
    script.write_text(script.read_text().replace('["csrc/axpy.cpp"]', repr(["csrc/axpy.cpp", *names])))

    first, second = "2.4.0", "2.6.0"  # 2.7 changes the C++ ABI flag, and so every object

    def mine() -> list[Measure]:
        done = [ours(scratch, project, ["compat", "verify", "--version", one], (0, 1)) for one in (first, second)]
        assert "sccache 20/21" in done[-1].output, done[-1].output
        return done[-1:]

    def baseline() -> list[Measure]:
        # The first release leaves it nothing but downloads, and these two releases share no large one.
        return [by_hand(scratch, project, torch_pins(second), "torch_op")]

    seconds, _, _ = compare(scratch, mine, baseline)
    show("A second release, with 20 heavy sources that do not include torch", *seconds, at_most=0.25)
