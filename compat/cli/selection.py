"""From flags to a matrix and its cells."""

import re
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from compat import frameworks
from compat.matrix import bounds, config, plan
from compat.matrix.cells import Cell
from compat.matrix.config import Matrix
from compat.results import store
from compat.results.model import Role
from compat.system.errors import UsageError
from compat.system.paths import relative
from compat.system.platforms import PLATFORMS

_SETTINGS = ("python", "cuda", "rocm", "jobs", "timeout", "lowest", "pre")


def matrix_path(args: Namespace) -> Path:
    path: Path = args.matrix or Path("matrix.toml")
    return path / "matrix.toml" if path.is_dir() else path


def matrix(args: Namespace) -> Matrix:
    return config.load(matrix_path(args))


def _has_none(args: Namespace) -> bool:
    """Returns False too for a file that was named and is absent, which is an error."""
    return not matrix_path(args).exists() and (not args.matrix or args.matrix.is_dir())


def matrix_or_first(args: Namespace, names: Sequence[str]) -> Matrix:
    """Returns the matrix or, if there is none, the one that `init` would write. `names` are frameworks or cells."""
    if not _has_none(args):
        return matrix(args)
    from compat.commands.init import first_matrix

    path = matrix_path(args).absolute()
    return config.parse(first_matrix(path.parent, list(map(framework_in, names)))[0], path)


def framework_in(name: str) -> str:
    """Returns the framework that a cell's id starts with. Any other name is a framework's."""
    return re.sub(rf"-[^-]+-({'|'.join(PLATFORMS)})-.*", "", name)


def stored_frameworks(args: Namespace) -> list[str]:
    """Returns those that have results, where no matrix names them."""
    reports, _ = store.Folder(matrix_path(args).parent.resolve()).stored() if _has_none(args) else ([], [])
    return list(dict.fromkeys(name for report in reports for name in report.frameworks))


def matrix_or_bare(args: Namespace, names: Sequence[str] = ()) -> Matrix:
    """Returns the matrix with `names` among its frameworks, whether or not the file has them."""
    path = matrix_path(args)
    names = [frameworks.get(name).name for name in names]
    if _has_none(args):
        return bounds.bare_matrix(path.parent.resolve(), names or list(frameworks.KNOWN))
    return bounds.including(config.load(path), names)


def cells(args: Namespace, loaded: Matrix, names: Sequence[str]) -> list[Cell]:
    return plan.select(loaded, of(args, names))


def of(args: Namespace, names: Sequence[str]) -> plan.Selection:
    given = vars(args)
    role = Role.INSTALLED if given.get("installed") else Role.MIN
    if given.get("pre") and (given.get("version") or given.get("installed")):
        raise UsageError("--pre chooses the release, so it goes with neither --version nor --installed")
    if given.get("latest") or given.get("pre"):
        role = Role.LATEST
    changes = {name: given[name] for name in _SETTINGS if given.get(name)}
    changes.update({"sccache": False} if given.get("no_sccache") else {})
    return plan.Selection(names, args.arch, given.get("version"), role, args.tier, changes)


def rerun_flags(args: Namespace, loaded: Matrix) -> tuple[str, ...]:
    flags = [
        word
        for name in ("tier", "python", "cuda", "rocm")
        if vars(args).get(name)
        for word in (f"--{name}", vars(args)[name])
    ]
    flags += [f"--{name}" for name in ("lowest", "pre") if vars(args).get(name)]
    shown = relative(loaded.path, Path.cwd())
    return (*flags, *(["--matrix", shown] if shown != "matrix.toml" else []))
