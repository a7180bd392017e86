"""Puts the launcher in front of a cell's compilers, and reads back what it recorded."""

import fnmatch
import glob
import json
import os
import shlex
import shutil
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from compat.project import folders
from compat.results.archs import Target
from compat.system import cache, jsonfile
from compat.toolchain import cuda, home, host, rocm
from compat.toolchain.host import Host
from compat.toolchain.sccache import Server
from compat.toolchain.toolkit import Toolkit, link_all

GPU_COMPILERS = ("nvcc", "hipcc")
SYNTAX_ONLY = ("-fsyntax-only", "-w", "--param=ggc-min-heapsize=1048576")
"""gcc takes a fifth less time if it collects no garbage in its first gigabyte. clang ignores that."""
_TOOLKIT_VARIABLES = (
    "CUDA_HOME",
    "CUDA_PATH",
    "CUDACXX",
    "CUDAToolkit_ROOT",
    "ROCM_HOME",
    "TORCH_CUDA_ARCH_LIST",
    "CUDAARCHS",
    "FORCE_CUDA",
)
_LAUNCHER = (sys.executable, "-I", "-S", str(Path(__file__).with_name("launcher.py")))


@dataclass(frozen=True)
class Call:
    """One run of a compiler. Two are equal if they ask the same, however they ended."""

    name: str
    command: tuple[str, ...]
    cwd: str
    sources: tuple[str, ...]
    output: str
    code: int = field(default=0, compare=False)
    bypassed: str | None = field(default=None, compare=False)


class Wrappers:
    def __init__(
        self, folder: Path, compilers: Host | None, toolkit: Toolkit | None, target: Target, headers_only: Path | None
    ) -> None:
        """A compile that uses the folder `headers_only` has its syntax checked, and makes no code."""
        self.folder = folder
        self.headers_only = headers_only
        self.host = compilers
        self.toolkit = toolkit
        self.target = target
        self.records = folder / "records"
        self._tools: dict[str, Sequence[str]] = {}
        self.home = folder / "toolkit"
        self._read: dict[str, Call | None] = {}
        """The records that were whole when they were read. None of them changes."""

    def install(self, env: Mapping[str, str], sites: Sequence[Path]) -> None:
        """Writes a script for each compiler that a build could find with `env`."""
        cache.remove(self.folder)
        self.records.mkdir(parents=True)
        for name in ("cc", "c++", "gcc", "g++", "clang", "clang++", "gfortran"):
            for spelling in (name, f"{os.uname().machine}-linux-gnu-{name}"):
                if found := host.which(spelling, env):
                    self._tools[spelling] = [found]
        if self.host:
            self._tools.update({"cc": self.host.cc, "c++": self.host.cxx})
            self._tools.update({"gcc": self.host.cc, "g++": self.host.cxx} if self.host.replaced else {})
        # The mpicc of conda-forge, and its like, call the compiler by the name that it had when they were built.
        for name in self._tools.keys() & {"cc", "c++", "gcc", "g++", "gfortran"}:
            self._tools[f"{os.uname().machine}-conda-linux-gnu-{name}"] = self._tools[name]
        if self.toolkit:
            self._tools[self.toolkit.compiler.name] = [str(home.assemble(self.toolkit, self.home, sites))]
            self._launch(self.home / "bin" / self.toolkit.compiler.name)
        for name in self._tools:
            self._launch(self.folder / "bin" / name)
        for name in ("cc1", "cc1plus", "collect2"):
            self._launch(self.folder / "gcc" / name)
        for name in host.CACHES:
            # A cache that the build finds by itself would run our wrapper outside the job cap.
            if real := shutil.which(name, path=env.get("PATH")):
                body = f'case "$1" in -*|"") exec {shlex.quote(real)} "$@";; esac\nexec "$@"'
                _script(self.folder / "bin" / name, body)

    def variables(self, env: Mapping[str, str]) -> dict[str, str]:
        """Returns `env` changed so that any build system calls the scripts."""
        own = self.folder / "bin"
        out = {k: v for k, v in env.items() if k not in _TOOLKIT_VARIABLES and not k.endswith("_COMPILER_LAUNCHER")}
        if self.host:
            out.update(CC=str(own / "cc"), CXX=str(own / "c++"))
        if self.toolkit:
            out.update((cuda if self.target.is_cuda else rocm).variables(self.home, self.target, env))
        else:
            out["CUDA_VISIBLE_DEVICES"] = ""  # projects build for a GPU that they can see
        if not self.target.is_cuda:
            out["CUDACXX"] = os.path.join(os.devnull, "nvcc")  # or CMake would look in /usr/local/cuda
            out["CMAKE_ARGS"] = f"{out.get('CMAKE_ARGS', '')} -DCMAKE_DISABLE_FIND_PACKAGE_CUDAToolkit=ON".strip()
        path = [self._without_gpu_compilers(part) for part in env.get("PATH", os.defpath).split(os.pathsep) if part]
        out["PATH"] = os.pathsep.join([str(own), *path])
        out["COMPILER_PATH"] = os.pathsep.join(filter(None, [str(self.folder / "gcc"), env.get("COMPILER_PATH")]))
        out["TORCH_NO_COMPILER_WRAPPER"] = "1"
        return out

    def _launch(self, script: Path) -> None:
        argv = [*_LAUNCHER, str(self.folder / "config.json"), script.name]
        _script(script, f'exec {shlex.join(argv)} "$@"')

    def _without_gpu_compilers(self, folder: str) -> str:
        """Projects build for CUDA when they see an nvcc, whichever it is."""
        wanted = [self.toolkit.compiler.name] if self.toolkit else []
        unwanted = [name for name in GPU_COMPILERS if name not in wanted]
        if not any(os.path.exists(os.path.join(folder, name)) for name in unwanted):
            return folder
        mirror = self.folder / f"path-{cache.key(folder)[:8]}"
        link_all([Path(folder)], mirror, skip=unwanted)
        return str(mirror)

    def configure(self, jobs: int, server: Server | None, source: Path, uncached: Sequence[str]) -> None:
        globs = [os.path.join(glob.escape(str(source)), *prefix, g) for g in uncached for prefix in ((), ("*",))]
        config = {
            "tools": self._tools,
            "bin": str(self.folder / "bin"),
            "hidden": [str(self.folder / "bin"), str(self.folder / "gcc")],
            "spellings": [str(self.folder.parent.resolve()), str(self.folder.parent)],
            "alias": str(cache.plain_alias(server.alias)) if server else "",
            "toolkit": str(self.home),
            "records": str(self.records),
            "slots": str(cache.area("locks")),
            "jobs": jobs,
            "syntax_only": SYNTAX_ONLY,
            "headers_only": str(self.headers_only or ""),
            "sccache": server.program if server else None,
            "sccache_env": server.env if server else {},
            "uncached": "|".join(map(fnmatch.translate, globs)) or "(?!)",
            "done": [[call.command, call.cwd] for call in self.calls() if call.sources and not call.code],
        }
        for leftover in (*self.records.glob("*.running"), *self.records.glob("*.waiting")):  # of a killed build
            leftover.unlink(missing_ok=True)
        (self.folder / "config.json").write_text(json.dumps(config))

    def calls(self) -> list[Call]:
        return self._recorded(".json")

    def running(self) -> list[Call]:
        return self._recorded(".running")

    def count(self) -> tuple[int, int]:
        """Returns how many compiler calls are running, and how many are waiting for a job slot."""
        states = Counter(name.rpartition(".")[2] for name in os.listdir(self.records))
        return states["running"], states["waiting"]

    def count_ended(self) -> int:
        return sum(name.endswith(".json") for name in os.listdir(self.records))

    def _recorded(self, suffix: str) -> list[Call]:
        names = [name for name in folders.names_in(self.records) if name.endswith(suffix)]
        for name in names:
            if not self._read.get(name):
                self._read[name] = jsonfile.recall(self.records / name, Call)
        return [call for name in names if (call := self._read[name])]

    def linked(self) -> list[Path]:
        """Returns every shared library that this build linked."""
        return sorted(self.records.glob("*.so"))


def job_variables(jobs: int) -> dict[str, str]:
    """Returns what keeps build tools from queueing far more than the cap, which the launcher enforces."""
    return {"MAX_JOBS": str(jobs), "CMAKE_BUILD_PARALLEL_LEVEL": str(jobs), "CARGO_BUILD_JOBS": str(jobs)}


def _script(path: Path, body: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(os.fsencode(f"#!/bin/sh\n{body}\n"))
    path.chmod(0o755)
