"""One call of uv's resolver, with each package taken from the place that is meant for it."""

import re
import zipfile
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

from compat.cell import failure
from compat.cell.resolve.lock import Lock
from compat.cell.resolve.requirements import name_of
from compat.index.routes import Routes
from compat.judge.attempt import Output, Step
from compat.system import process, uv
from compat.system.process import Runner
from compat.system.redact import mask

_UNANSWERED = re.compile(r"could not be queried|authentication|network was disabled|not found in the cache")


@dataclass(frozen=True)
class Problem:
    wanted: Sequence[str]
    constraints: Sequence[str] = ()
    excluded: Sequence[str] = ()
    """Left out whatever requires them."""
    flags: Sequence[str] = ()
    like: Lock | None = None
    """Its versions are kept wherever they can be, but for the framework's."""


@dataclass(frozen=True)
class Unsolvable:
    error: str


class Solver:
    def __init__(self, routes: Routes, python: Path, folder: Path, root: Path, runner: Runner) -> None:
        """Locks are written in `folder`, where their relative paths begin. uv runs in `root`."""
        self._routes = routes
        self._python = python
        self._folder = folder
        self._root = root
        self._runner = runner
        self._lacked: set[str] = set()
        """What only the framework's index has."""

    def routed(self, names: Collection[str]) -> set[str]:
        """Returns those that must not come from the general indexes."""
        return self._routes.among(names) | self._lacked.intersection(names)

    def can_solve(self, problem: Problem) -> bool:
        return isinstance(self.solve(problem), Lock)

    def solve(self, problem: Problem) -> Lock | Unsolvable:
        """Resolves again until each package of the lock has come from its place."""
        routed = self.routed([name_of(text) for text in problem.wanted if not Requirement(text).url])
        lacked: set[str] = set()
        while True:
            tried = self._run_uv(problem, routed | lacked)
            if isinstance(tried, Lock):
                more = self.routed(tried.from_indexes) - routed
                if not more:
                    self._lacked |= lacked
                    return tried
                routed |= more
                continue
            if problem.flags:  # under a date, a package may be lacking only because it came out later
                named = {name for name in self._lacked if name in tried.error}
            else:
                named = self._routes.lacked_in(tried.error)
            if named <= routed | lacked:
                return tried
            lacked |= named - routed

    def empty_wheel(self, name: str, version: Version) -> str:
        """Returns a requirement on an empty wheel, with which uv can tell what would follow if the index had it."""
        stem = f"{name.replace('-', '_')}-{version}"
        path = self._folder / f"{stem}-py3-none-any.whl"
        with zipfile.ZipFile(path, "w") as wheel:
            wheel.writestr(f"{stem}.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
            wheel.writestr(f"{stem}.dist-info/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any\n")
            wheel.writestr(f"{stem}.dist-info/RECORD", "")
        return f"{name} @ {path.as_uri()}"

    def _listing(self, name: str, lines: Sequence[str]) -> str:
        path = self._folder / name
        path.write_text("\n".join(lines), encoding="utf-8")
        return str(path)

    def _run_uv(self, problem: Problem, routed: set[str]) -> Lock | Unsolvable:
        """Raises unless uv either solves it or proves that it cannot be solved."""
        flags = list(problem.flags)
        output = self._folder / "pylock.new.toml"
        output.unlink(missing_ok=True)
        if problem.like:
            output.write_text(problem.like.text, encoding="utf-8")  # uv keeps the versions that it finds there
            flags += [f"--upgrade-package={name}" for name in self._routes.sparing]
        arguments = ["pip", "compile", self._listing("wanted.in", problem.wanted), "--output-file", str(output)]
        arguments += ["--constraints", self._listing("limits.txt", problem.constraints)]
        arguments += ["--excludes", self._listing("left-out.txt", problem.excluded)]
        arguments += ["--no-header", "--resolution", "highest", "--python", str(self._python), *flags]
        start = self._runner.write(f"\n$ uv pip compile {' '.join(flags)}  # {', '.join(problem.wanted)}")
        with self._routes.command(arguments, routed) as argv:
            done = process.capture(argv, cwd=self._root, env=uv.environment(), timeout=self._runner.seconds_left)
        self._runner.write(done.err.strip())
        if not done.code:
            return Lock(output.read_text(encoding="utf-8"))
        is_proved = "No solution found" in done.err and not _UNANSWERED.search(done.err)
        is_too_old_to_build = bool(flags) and "Failed to build" in done.err
        if is_proved or is_too_old_to_build:
            return Unsolvable(mask(done.err))
        raise failure.Failed(Output(Step.RESOLVE, failure.lines_of(self._runner.log, start)))
