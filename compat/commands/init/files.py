"""Writes the two files. It only ever adds to what is there."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from compat import frameworks
from compat.commands import origin
from compat.commands.init import distributions
from compat.commands.init.matrix import first_matrix, more_tables
from compat.matrix import config
from compat.system.textfile import TextFile, write_atomically

_UNSHADOW = """\
import sys
from pathlib import Path

# `python -m nox` would find this project's own compat module first.
sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != Path(__file__).resolve().parent]

"""


@dataclass(frozen=True)
class Started:
    frameworks: tuple[str, ...]
    written: tuple[str, ...]
    kept: tuple[str, ...]
    sessions: tuple[str, ...] = ()
    advice: tuple[str, ...] = ()
    """How to cover the other distributions below the project."""


def init(path: Path, names: Sequence[str]) -> Started:
    root = path.parent
    files: dict[Path, bytes] = {}
    live: Sequence[str] = ()
    own_name = None
    if not path.exists():
        if advice := distributions.advice_at_bare_root(root):
            return Started((), (), (), advice=tuple(advice))
        text, live = first_matrix(root, names)
        own_name = config.parse(text, path).name
        files[path] = text.encode()
    elif names:
        present = config.load(path)
        wanted = dict.fromkeys(frameworks.get(name).name for name in names)
        live, own_name = [name for name in wanted if name not in present.frameworks], present.name
        if live:
            files[path] = _with_tables(path, more_tables(root, live))
    noxfile = root / "noxfile.py"
    if lines := _noxfile(noxfile, path.name):
        files[noxfile] = lines
    for target, content in files.items():
        write_atomically(target, content)
    kept = [target.name for target in (path, noxfile) if target not in files]
    sessions = ("_".join(filter(None, ["min", name, own_name])).replace("-", "_") for name in live)
    written = tuple(target.name for target in files)
    return Started(tuple(live), written, tuple(kept), tuple(sessions), tuple(distributions.how_to_cover(root)))


def _with_tables(path: Path, tables: str) -> bytes:
    file = TextFile.read(path)
    more = f"\n{tables}" if file.text.endswith("\n") else f"\n\n{tables}"
    config.parse(file.text + more, path)
    return file.encode(file.raw + (more.replace("\n", "\r\n") if "\r\n" in file.raw else more))


def _noxfile(path: Path, matrix: str) -> bytes | None:
    call = f"compat.register_sessions({'' if matrix == 'matrix.toml' else json.dumps(matrix)})\n"
    shadowed = (path.parent / "compat.py").exists() or (path.parent / "compat" / "__init__.py").exists()
    unshadow = _UNSHADOW if shadowed else ""
    if path.exists():
        file = TextFile.read(path)
        if "register_sessions" in file.text:
            return None
        # No script header here: it would cut the user's own sessions off from what they import.
        lines = f"\n\n{unshadow}import compat  # noqa: E402\n\n{call}"
        return file.encode(file.raw + (lines.replace("\n", "\r\n") if "\r\n" in file.raw else lines))
    source = origin.source()
    needs = json.dumps(["nox", f"{origin.DISTRIBUTION} @ {source}"])
    header = f"# /// script\n# dependencies = {needs}\n# ///\n\n" if source else ""
    return f"{header}{unshadow}import compat\n\n{call}".encode()
