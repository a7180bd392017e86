"""An nvcc that suits a release and its archs: the machine's, or one from conda-forge."""

import os
import platform
import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from compat.project.nvidia import Library
from compat.results.archs import Target, capability
from compat.system import process
from compat.system.errors import Unavailable
from compat.system.paths import search_path
from compat.system.progress import Progress
from compat.toolchain import conda
from compat.toolchain.toolkit import Toolkit

# Only saves a download that cannot help; the fetched nvcc is still asked.
_OLDEST_ARCH = {"13": 75, "12": 50}
_PACKAGES = ["cuda-nvcc-impl", "cuda-cudart-dev", "cuda-cudart-static", "cuda-driver-dev"]


def inspect(nvcc: Path) -> Toolkit | None:
    version = re.search(r"release [\d.]+, V([\d.]+)", process.capture([nvcc, "--version"]).out)
    if not version:
        return None
    # What is on PATH is often a script or a link; nvcc itself says where it lives.
    said = process.capture([nvcc, "--verbose", "--dryrun", "-E", "-x", "cu", os.devnull]).err
    here = re.search(r"(?m)^#\$ _HERE_=(.+)", said)
    real = Path(here[1], "nvcc").resolve() if here else nvcc.resolve()
    root = real.parent.parent
    tops = [*sorted(root.glob(f"targets/*{platform.machine()}*")), *root.glob("targets/sbsa-linux"), root]
    # A conda prefix's own include and lib hold unrelated packages.
    tops = tops[:-1] if len(tops) > 1 else tops
    return Toolkit(
        real,
        version[1],
        root,
        tuple(top / "include" for top in tops),
        tuple(top / name for top in tops for name in ("lib64", "lib") if (top / name).is_dir()),
        tuple(process.capture([nvcc, "--list-gpu-code"]).out.split()),
    )


def on_machine() -> list[Toolkit]:
    homes = [Path(home) for name in ("CUDA_HOME", "CUDA_PATH") if (home := os.environ.get(name))]
    paths = [
        *(home / "bin/nvcc" for home in homes),
        shutil.which("nvcc"),
        *sorted(Path("/usr/local").glob("cuda*/bin/nvcc")),
    ]
    found = map(inspect, dict.fromkeys(Path(path).resolve() for path in paths if path and os.path.isfile(path)))
    return list({toolkit.compiler: toolkit for toolkit in found if toolkit}.values())


def lacking(toolkit: Toolkit, target: Target) -> list[str]:
    return [arch for arch in target.archs if toolkit.archs and f"sm_{capability(arch)}" not in toolkit.archs]


def dropped_by(version: str, target: Target) -> list[str]:
    major = version.partition(".")[0]
    oldest = max((arch for since, arch in _OLDEST_ARCH.items() if int(major) >= int(since)), default=0)
    return [arch for arch in target.archs if capability(arch) < oldest]


def choose(
    setting: str | None, own: str | None, plugins: Sequence[str], release: str, target: Target, progress: Progress
) -> Toolkit:
    """`setting` is the matrix's `cuda`, and `own` the version that `release` was built with.

    `plugins` are the major versions that it can run with, if it was built with none.
    """

    def impossible(version: str, archs: list[str]) -> Unavailable:
        whose = f"{release} is built with CUDA {own}, and " if own and not setting else ""
        remedy = "Give this arch another `floor` or `cuda` in an override, or `skip` it."
        return Unavailable("arch-not-in-toolkit", f"{whose}CUDA {version} has no {', '.join(archs)}", remedy, archs[0])

    def check_major(version: str) -> None:
        if own and version.partition(".")[0] != own.partition(".")[0]:
            message = f"{release} is built with CUDA {own}, and `cuda` names {version}"
            raise Unavailable("cuda-version-mismatch", message, "Leave `cuda` unset, or name the same major.", version)

    if setting and not setting[0].isdigit():
        toolkit = inspect(Path(setting, "bin", "nvcc"))
        if not toolkit:
            raise Unavailable("missing-toolkit", f"{setting} has no working bin/nvcc", "Correct `cuda`.", "nvcc")
        check_major(toolkit.version)
    else:
        wanted = setting or own
        if wanted:
            check_major(wanted)
            if dropped := dropped_by(wanted, target):
                raise impossible(wanted, dropped)
        majors = [own.partition(".")[0]] if own else [major for major in plugins if not dropped_by(major, target)]
        for present in on_machine():
            suits = present.is_version(setting) if setting else not majors or present.major in majors
            if suits and not lacking(present, target):
                return present
        newest = next((major for major in (*majors, *_OLDEST_ARCH) if not dropped_by(major, target)), None)
        if not (wanted := wanted or newest):
            raise impossible("12 or later", dropped_by("12", target))
        toolkit = fetch(wanted, progress)
    if missing := lacking(toolkit, target):
        raise impossible(toolkit.version, missing)
    return toolkit


def fetch(version: str, progress: Progress) -> Toolkit:
    version = ".".join(version.split(".")[:2])
    if int(version.partition(".")[0]) < 12:
        message = f"this cell needs CUDA {version}; this machine has none, and conda-forge has no nvcc before 12"
        raise Unavailable("missing-toolkit", message, "Install that toolkit and name its folder in `cuda`.", "nvcc")
    prefix = conda.fetch(f"nvcc-{version}", [f"cuda-version={version}", *_PACKAGES], 2 * 10**9, progress)
    toolkit = inspect(prefix / "bin" / "nvcc")
    if not toolkit:
        raise Unavailable(
            "missing-toolkit", f"the nvcc in {prefix} does not start", "Run `compat cache prune`.", "nvcc"
        )
    return toolkit


def has(toolkit: Toolkit, library: Library) -> bool:
    """Distributions put cuDNN and NCCL among the system's headers."""
    folders = [*toolkit.includes, Path("/usr/include"), Path(f"/usr/include/{platform.machine()}-linux-gnu")]
    return any((folder / library.header).exists() for folder in folders)


def fetch_library(toolkit: Toolkit, library: Library, progress: Progress) -> Path:
    """Returns a prefix with the library for this CUDA version, or else for another of the same major."""
    name, minor = f"{library.name}-cuda{toolkit.major}", ".".join(toolkit.version.split(".")[:2])
    exact, near = ([library.conda, f"cuda-version={version}"] for version in (minor, toolkit.major))
    if kept := conda.kept(name, exact) or conda.kept(name, near):
        return kept
    try:
        return conda.fetch(name, exact, 2 * 10**9, progress)
    except Unavailable:
        return conda.fetch(name, near, 2 * 10**9, progress)


def newest_gcc(toolkit: Toolkit) -> int | None:
    for folder in toolkit.includes:
        header = folder / "crt" / "host_config.h"
        if header.is_file() and (found := re.search(r"#if __GNUC__ > (\d+)", header.read_text(errors="replace"))):
            return int(found[1])
    return None


def variables(home: Path, target: Target, env: Mapping[str, str]) -> dict[str, str]:
    return {
        **dict.fromkeys(("CUDA_HOME", "CUDA_PATH", "CUDA_BIN_PATH"), str(home)),
        "CUDACXX": str(home / "bin" / "nvcc"),
        "TORCH_CUDA_ARCH_LIST": target.torch_archs,
        "CUDAARCHS": target.cmake_archs,
        "FORCE_CUDA": "1",
        "LIBRARY_PATH": search_path(env.get("LIBRARY_PATH"), home / "lib64", home / "lib64" / "stubs"),
        "CMAKE_PREFIX_PATH": search_path(env.get("CMAKE_PREFIX_PATH"), home),
        # One job is one compiler: with --threads, nvcc would start one for each arch.
        "NVCC_APPEND_FLAGS": f"{env.get('NVCC_APPEND_FLAGS', '')} --threads 1".strip(),
    }
