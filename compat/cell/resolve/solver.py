"""One call of uv's resolver, with each package taken from the place that is meant for it."""

import re
import zipfile
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

from compat.cell import failure
from compat.cell.resolve.lock import FORMAT, Lock
from compat.cell.resolve.requirements import name_of
from compat.index.routes import Routes
from compat.judge.attempt import Output, Step
from compat.system import cache, process, uv, uv_config
from compat.system.process import Runner
from compat.system.redact import mask
from compat.system.tomlfile import tomllib

_UNANSWERED = re.compile(
    r"could not be queried|authentication|returned a 403|network was disabled|not found in the cache"
)


@dataclass(frozen=True)
class Problem:
    wanted: Sequence[str]
    constraints: Sequence[str] = ()
    excluded: Sequence[str] = ()
    """Left out whatever requires them."""
    flags: Sequence[str] = ()
    like: Mapping[str, Version] = field(default_factory=dict)
    """These versions are kept wherever they can be, but for the framework's."""
    resolution: str = "highest"


@dataclass(frozen=True)
class Unsolvable:
    error: str


@dataclass(frozen=True)
class _Answer:
    said: str
    lock: str | Unsolvable


Answers = dict[str, _Answer]
"""What uv has answered in this run. An attempt that is made again gets the same versions, whatever is published."""


class Solver:
    def __init__(
        self, routes: Routes, python: Path, folder: Path, root: Path, runner: Runner, answers: Answers
    ) -> None:
        """Its files are written in `folder`. uv runs in `root`."""
        self._answers = answers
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
                more = self.routed(tried.versions) - routed
                if not more:
                    self._lacked |= lacked
                    return replace(tried, routed=tuple(sorted(self.routed(tried.versions))))
                routed |= more
                continue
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
        text = self._compile(problem, routed, "lock.txt", FORMAT)
        if isinstance(text, Unsolvable):
            return text
        lock = Lock.read(text)
        if not lock.has_unnamed:
            return lock
        named = [f"--no-emit-package={name}" for name in lock.names]
        rest = self._compile(replace(problem, like={}), routed, "pylock.toml", named)
        if isinstance(rest, Unsolvable):
            return rest
        addresses = dict(lock.addresses)
        for package in tomllib.loads(rest).get("packages", ()):
            place = package.get("directory") or package["archive"]
            addresses[package["name"]] = (self._folder / place["path"]).resolve().as_uri()
        return replace(lock, addresses=addresses, has_unnamed=False)

    def _compile(self, problem: Problem, routed: set[str], name: str, more: Sequence[str]) -> str | Unsolvable:
        """Returns the lock's text. Raises unless uv either solves it or proves that it cannot be solved."""
        start = self._runner.write(
            f"\n$ uv pip compile --resolution={problem.resolution}  # {', '.join(problem.wanted)}"
        )
        key = cache.key(problem, sorted(routed), more, self._python, self._routes.key, self._routes.sparing)
        if key in self._answers:
            self._runner.write(self._answers[key].said)
        else:
            self._answers[key] = self._ask_uv(problem, routed, name, more, start)
        return self._answers[key].lock

    def _ask_uv(self, problem: Problem, routed: set[str], name: str, more: Sequence[str], start: int) -> _Answer:
        output = self._folder / name
        output.unlink(missing_ok=True)
        kept = [f"{one}=={version}" for one, version in problem.like.items() if one not in self._routes.sparing]
        if kept:
            self._listing(name, kept)  # uv keeps the versions that it finds there
        limits = [*problem.constraints, *uv_config.constraints(self._root, self._routes.sparing)]
        flags = [f"--resolution={problem.resolution}", *problem.flags]
        arguments = ["pip", "compile", self._listing("wanted.in", problem.wanted), "--output-file", str(output)]
        arguments += ["--constraints", self._listing("limits.txt", limits)]
        arguments += ["--excludes", self._listing("left-out.txt", problem.excluded)]
        arguments += ["--python", str(self._python), *flags, *more]
        with self._routes.command(arguments, routed) as argv:
            done = process.capture(argv, cwd=self._root, env=uv.environment(), timeout=self._runner.seconds_left)
        self._runner.write(done.err.strip())
        if not done.code:
            return _Answer(done.err.strip(), output.read_text(encoding="utf-8"))
        if "No solution found" in done.err and not _UNANSWERED.search(done.err):
            return _Answer(done.err.strip(), Unsolvable(mask(done.err)))
        raise failure.Failed(Output(Step.RESOLVE, failure.lines_of(self._runner.log, start)))
