"""The Pythons of this machine, and a missing one from conda-forge."""

import os
import platform
import re
import sys
import sysconfig
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from compat.system import process
from compat.system.errors import Unavailable
from compat.system.progress import Progress
from compat.toolchain import conda

FETCHABLE = tuple(f"3.{minor}" for minor in range(7, 15))
_ABOUT = (
    "import platform, sysconfig as s; print(platform.python_implementation(), platform.python_version(), "
    "bool(s.get_config_var('Py_GIL_DISABLED')), s.get_paths()['include'])"
)


@dataclass(frozen=True)
class Python:
    version: str
    """Without the patch number while it is still to be fetched."""
    path: Path | None = None
    has_headers: bool = True

    @property
    def minor(self) -> str:
        return ".".join(self.version.split(".")[:2])


def inspect(path: Path) -> Python | None:
    done = process.capture([path, "-I", "-S", "-c", _ABOUT])
    found = re.fullmatch(r"CPython (3\.\d+\.\d+) False (.*)\n", done.out)
    return Python(found[1], path, Path(found[2], "Python.h").is_file()) if found else None


@cache
def on_machine() -> list[Python]:
    # pyenv's shims run only the versions that are switched on, so look in its folders instead.
    folders = [
        Path(part) for part in os.environ.get("PATH", "").split(os.pathsep) if part and not part.endswith("shims")
    ]
    for root in (
        Path(os.environ.get("PYENV_ROOT") or "~/.pyenv", "versions"),
        Path(os.environ.get("UV_PYTHON_INSTALL_DIR") or "~/.local/share/uv/python"),
    ):
        folders += sorted(Path(os.path.expanduser(root)).glob("*/bin"))
    folders += sorted(Path(os.environ.get("RUNNER_TOOL_CACHE", os.devnull)).glob("Python/*/*/bin"))
    paths = [path for folder in folders for path in sorted(folder.glob("python3.*")) if path.name[8:].isdigit()]
    return list(filter(None, map(inspect, dict.fromkeys(path.resolve() for path in paths))))


def candidates(wanted: str | None) -> Iterator[Python]:
    """This Python, then the machine's others, nearest first, then those that would have to be fetched."""

    def distance(python: Python) -> tuple[int, str]:
        return abs(int(python.minor[2:]) - sys.version_info.minor), python.version

    def present() -> Iterator[Python]:
        if platform.python_implementation() == "CPython" and not sysconfig.get_config_var("Py_GIL_DISABLED"):
            headers = Path(sysconfig.get_paths()["include"], "Python.h").is_file()
            yield Python(platform.python_version(), Path(sys.executable).resolve(), headers)
        yield from sorted(on_machine(), key=distance)

    yield from (python for python in present() if not wanted or f"{python.version}.".startswith(f"{wanted}."))
    yield from sorted(map(Python, [wanted] if wanted else FETCHABLE), key=distance)


def provide(python: Python, progress: Progress) -> Python:
    if python.path:
        return python
    specs = [f"python={python.version}"]
    number = int(python.minor[2:])
    if number >= 13:
        # These also have a free-threaded build, whose name ends in "t".
        specs.append(f"python_abi {python.minor}.* *_cp3{number}")
    prefix = conda.fetch(f"python-{python.version}", specs, 400 * 10**6, progress)
    fetched = inspect(prefix / "bin" / "python")
    if not fetched:
        raise Unavailable("no-python", f"the Python in {prefix} does not start", "Run `compat cache prune`.")
    return fetched
