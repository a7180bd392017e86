"""The nox door: sessions that call `compat verify`."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import nox

    from compat.matrix.config import Matrix

_MEANING = {1: "a cell failed or a bound has drifted", 2: "bad usage", 3: "could not tell"}
_OWNERS: dict[tuple[Path, str], Path] = {}
"""For each noxfile's folder and framework, the matrix that has the plain session names."""


def register_sessions(matrix: "str | os.PathLike[str]" = "matrix.toml") -> None:
    """Adds `min_NAME` and `latest_NAME` sessions for each framework in `matrix`.

    The path is relative to the noxfile. Arguments after `--` go to `compat verify`. A matrix's `name` ends the names
    of its sessions, as in `min_torch_core`.
    """
    import logging

    from compat.matrix import config
    from compat.system.errors import UsageError

    for library in ("urllib3", "filelock", "charset_normalizer"):  # nox shows every logger's debug lines
        logging.getLogger(library).setLevel(logging.ERROR)
    try:
        loaded = config.load(Path(matrix))
    except UsageError as error:
        sys.stderr.writelines(f"compat: {problem}\n" for problem in error.problems)
        raise SystemExit(2) from None
    for name in loaded.frameworks:
        # A second matrix with no name would otherwise replace the sessions of the first.
        is_taken = not loaded.name and _OWNERS.setdefault((Path.cwd(), name), loaded.path) != loaded.path
        label = loaded.root.name if loaded.path.stem == "matrix" else loaded.path.stem
        for role in ("min", "latest"):
            _register(loaded, name, role, label if is_taken else loaded.name)


def _register(matrix: "Matrix", name: str, role: str, suffix: str | None) -> None:
    import nox

    def run(session: "nox.Session") -> None:
        from compat.cli import main

        latest = ["--latest"] if role == "latest" else []
        code = main(["verify", name, *latest, "--matrix", str(matrix.path), *session.posargs])
        if code in _MEANING:
            session.error(f"{_MEANING[code]} (compat exit {code})")
        if code:  # a signal, after which nox must not start the next session
            raise SystemExit(code)

    floor = matrix.settings(name).floor
    release = f"{name} {floor}" if floor else f"the lowest {name} that the project declares"
    release = release if role == "min" else f"the newest {name} that the bounds admit"
    run.__doc__ = f"Build and check against {release} ({', '.join(map(str, matrix.frameworks[name].archs))})."
    session_name = f"{role}_{name}"
    if suffix:
        session_name += f"_{suffix}"
    nox.session(
        run,
        name=session_name.replace("-", "_"),
        python=False,
        default=role == "min",
        tags=[f"compat-{role}"],
        allow_parallel=True,
    )
