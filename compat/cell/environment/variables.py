"""The variables that an attempt's commands see, before the compilers' and the matrix's own."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from compat.cell.environment.workspace import Workspace
from compat.system import cache, git, process
from compat.system.paths import search_path
from compat.toolchain import conda
from compat.toolchain.sccache import ITS_VARIABLES

_FOREIGN = ("VIRTUAL_ENV", "CONDA_PREFIX", "PYTEST_CURRENT_TEST", "MAKEFLAGS", "MFLAGS", *git.LOCATION)
_OF_THE_SHELL = re.compile(
    r"(_|PWD|OLDPWD|SHLVL|COLUMNS|LINES|WINDOWID|LS_COLORS|(NO|FORCE)_COLOR|INVOCATION_ID)$|(TERM|TMUX|NOX|VSCODE)(_|$)"
)
"""These change from one terminal to the next. Hidden from the build, they need not be part of a wheel's key."""
_LASTING_FOLDER = re.compile(
    r"(HOME|TMPDIR|TMP|TEMP|XDG_\w+_HOME|XDG_RUNTIME_DIR|CARGO_TARGET_DIR)$"
    r"|(TRITON|NUMBA|CUPY|CUDA|KEOPS|WARP|JAX_COMPILATION|FLASHINFER)_(CACHE|HOME$)(?<!CUDA_HOME)"
)
"""Each names a place where code that was built for another release could be waiting."""


def inherited() -> dict[str, str]:
    """Returns the user's variables, less what would lead a build or a check to another Python, repository or cache."""
    kept = _tools_and_models()
    for name, value in os.environ.items():
        is_foreign = name in _FOREIGN or name.startswith("PYTHON")
        if not is_foreign and not any(one.match(name) for one in (ITS_VARIABLES, _OF_THE_SHELL, _LASTING_FOLDER)):
            kept[name] = value
    return dict(sorted(kept.items()))


def for_a_person(env: Mapping[str, str]) -> dict[str, str]:
    """Returns a cell's variables with those of the terminal, which a verdict must not depend on."""
    terminal = {name: value for name, value in os.environ.items() if _OF_THE_SHELL.match(name)}
    return terminal | {name: value for name, value in env.items() if name != "PYTHON_COLORS"}


def users_home() -> Path:
    return Path(os.path.expanduser("~"))


def bytecode_folder() -> Path:
    return cache.area("work") / "bytecode"


def _tools_and_models() -> dict[str, str]:
    """Returns the variables that lead to those of the user's folders which an empty home must not hide."""
    caches = Path(os.environ.get("XDG_CACHE_HOME") or users_home() / ".cache")
    folders = {
        "CARGO_HOME": users_home() / ".cargo",
        "RUSTUP_HOME": users_home() / ".rustup",
        "HF_HOME": caches / "huggingface",
        "TORCH_HOME": caches / "torch",
    }
    return {name: str(folder) for name, folder in folders.items() if os.path.isdir(folder)}


def of(workspace: Workspace, system: Path | None = None) -> dict[str, str]:
    """Returns the variables for the workspace's Python. `system` is the prefix of the matrix's `system`."""
    env = {"PATH": os.defpath, **inherited()}
    if system:
        env |= conda.variables(system, env)
    unset = []
    if not workspace.cell.target.archs:
        patches = workspace.cell.framework.cpu_patches
        unset = [f"{module}.{name}" for module, names in patches.items() for name in names]
    return env | {
        process.OWNER: str(workspace.path),
        "PATH": search_path(workspace.env / "bin", env["PATH"]),
        "VIRTUAL_ENV": str(workspace.env),
        "HOME": str(workspace.home),
        "TMPDIR": str(workspace.temporary),
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTHONFAULTHANDLER": "1",
        "PYTHONUNBUFFERED": "1",
        "PYTHON_COLORS": "0",
        "GIT_CEILING_DIRECTORIES": str(workspace.path),
        "TORCH_EXTENSIONS_DIR": str(workspace.scratch / "jit"),
        "TORCHINDUCTOR_CACHE_DIR": str(workspace.scratch / "inductor"),
        "COMPAT_BYTECODE": str(bytecode_folder()),
        "COMPAT_UNCAUGHT": str(workspace.uncaught),
        "COMPAT_UNSET": " ".join(unset),
    }
