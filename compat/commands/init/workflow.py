"""What the project's own job on its oldest release names: that release, its tools, and its sanity tests."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import dropwhile, pairwise
from pathlib import Path

from packaging.version import Version

from compat.commands.init.survey import CUDA_ARCHS, ROCM_ARCHS
from compat.frameworks import Framework
from compat.project import ci_files, workflows
from compat.project.package import Package
from compat.project.workflows import Job
from compat.results.archs import Target

_RELEASE = r"(\d+(?:\.\d+)+)"
_PYTHON = r"(3\.\d+)"
_JOBS = ("MAX_JOBS", "CMAKE_BUILD_PARALLEL_LEVEL")
_RUNNERS = (["uv", "run"], ["poetry", "run"], ["coverage", "run"])


@dataclass(frozen=True)
class Oldest:
    path: Path
    release: Version
    python: str | None
    cuda: str | None
    archs: tuple[str, ...]
    jobs: int | None
    checks: tuple[tuple[str, ...], ...]
    """Those that need nothing but the project."""
    tests: tuple[str, ...]
    """The arguments that it gives to pytest."""


def oldest(root: Path, framework: Framework, declared: Version | None) -> Oldest | None:
    """Returns the job that calls its release a minimum, or that pins the declared floor."""
    repository = next((folder for folder in (root, *root.parents) if (folder / ".git").exists()), root)
    found = []
    for job in workflows.jobs(repository):
        release = _pinned(job, framework)
        is_about_it = repository == root or root.name in repr(job)
        if release and is_about_it and (_is_minimum(job, framework) or _is_of(release, declared)):
            found.append((release, job))
    if not found:
        return None
    release = min(release for release, _ in found)
    lowest = [job for pinned, job in found if pinned == release]
    job = min(lowest, key=lambda one: Version(_python(one) or "4"))
    archs = tuple(dict.fromkeys(arch for one in lowest for arch in _archs(one)))
    commands = [(words, repository / folder) for words, folder in _python_commands(job)]
    checks = tuple(dict.fromkeys(filter(None, (_check(words, folder, root) for words, folder in commands))))
    tests = tuple(dict.fromkeys(word for words, folder in commands for word in _tests(words, folder, root)))
    if not _is_minimum(job, framework):  # its suite is the ordinary one, and no sanity test
        tests = ()
    return Oldest(job.path, release, _python(job), _cuda(job), archs, _jobs(job), checks, tests)


def _is_of(release: Version, declared: Version | None) -> bool:
    """Returns True for 2.1.2 and a bound of 2.1 too."""
    return declared is not None and (
        release == declared or release.release[: len(declared.release)] == declared.release
    )


def _pinned(job: Job, framework: Framework) -> Version | None:
    pin = re.compile(rf"(?i)(?:{'|'.join(map(re.escape, framework.spellings))})(?:\[[^]]*\])?\s*==?\s*{_RELEASE}")
    words = (word for one in job.commands if {"install", "add", "run"} & set(one.words) for word in one.words)
    return next((Version(found[1]) for found in map(pin.match, words) if found), None)


def _is_minimum(job: Job, framework: Framework) -> bool:
    """Returns whether a title says so, or the name of a variable that stands beside the framework's."""
    names = "|".join(map(re.escape, framework.spellings))
    pins = [
        pin
        for script in job.scripts
        for pin in re.findall(rf"(?i)\b(?:{names})(?:\[[^]]*\])?==\S*(?: \S+ }}}})?", script.text)
    ]
    entry = [value for value in job.variables.values() if re.fullmatch(ci_files.LOWEST, value)]
    # A "minimal" job is one with few extras, as a rule.
    said = [re.sub(r"minimal(?!.*vers)", "", text.lower()) for text in (*job.titles, *pins, *entry)]
    return any(re.search(ci_files.LOWEST, text) for text in said)


def _variables(job: Job, name: str) -> Iterator[str]:
    """Yields the values of those whose names match, in the job's settings or in front of a command."""
    given = [word.partition("=")[::2] for command in job.commands for word in command.words if "=" in word]
    return (job.filled(value) for key, value in (*job.variables.items(), *given) if re.search(name, key))


def _first(pattern: str, texts: Sequence[str]) -> str | None:
    return next((found[1] for text in texts if (found := re.search(pattern, text))), None)


def _python(job: Job) -> str | None:
    named = _first(rf"^{_PYTHON}", list(_variables(job, r"(?i)(^|[._])python([-_]version)?$")))
    lines = [" ".join(command.words) for command in job.commands]
    return named or _first(rf"\bpython[ :=]?{_PYTHON}", [*lines, job.filled(job.image)])


def _cuda(job: Job) -> str | None:
    named = _first(r"^(\d\d\.\d)", list(_variables(job, r"(?i)(^|\.)cuda([-_]version)?$")))
    lines = [" ".join(command.words) for command in job.commands]
    found = named or _first(r"\bcuda(?:-toolkit|-nvcc|-version)?[:=-]?(\d\d[.-]\d)", [job.filled(job.image), *lines])
    return found and found.replace("-", ".")


def _archs(job: Job) -> Iterator[str]:
    for value in _variables(job, f"{CUDA_ARCHS}|{ROCM_ARCHS}"):
        for word in filter(None, re.split(r"[;, ]", value)):
            with contextlib.suppress(ValueError):  # such as "native"
                yield str(Target.parse([word]))


def _jobs(job: Job) -> int | None:
    found = _first(r"^([1-9]\d{0,2})$", list(_variables(job, f"^({'|'.join(_JOBS)})$")))
    return int(found) if found else None


def _python_commands(job: Job) -> Iterator[tuple[list[str], str]]:
    """Yields the arguments and the folder of each Python that has to pass, with pytest as `-m pytest`."""
    for command in (one for one in job.commands if one.is_required):
        words = list(dropwhile(lambda word: "=" in word, command.words))
        if words[:2] in _RUNNERS:
            words = words[2:]
        if words[:1] == ["pytest"]:
            yield ["-m", *words], command.folder
        elif words and re.fullmatch(r"python[\d.]*", words[0]):
            yield words[1:], command.folder


def _check(words: Sequence[str], folder: Path, root: Path) -> tuple[str, ...]:
    """Returns nothing for a command that is neither an import nor a script among the tests, or that has a variable."""
    if not words or any("$" in word or word.startswith((">", "2>")) for word in words):
        return ()
    if words[0] == "-c" and len(words) == 2 and _imports_the_project(words[1], root):
        return "python", "-c", _literal(words[1])
    script = _in_project(words[0], folder, root)
    if script and re.search(r"(?i)test|sanity|smoke", script) and len(words) == 1:
        return "python", script
    return ()


def _imports_the_project(code: str, root: Path) -> bool:
    packages = {name.partition(".")[0] for name in Package.of(root).modules.values()}
    return "import" in code and not packages.isdisjoint(re.findall(r"\w+", code))


def _tests(words: Sequence[str], folder: Path, root: Path) -> Iterator[str]:
    if list(words[:2]) != ["-m", "pytest"]:
        return
    parts = [part for word in words[1:] for part in (word.split("=", 1) if word.startswith("--") else [word])]
    for option, word in pairwise(parts):
        path = _in_project(word, folder, root)
        if option in ("-k", "-m") and "$" not in word:
            yield option + _literal(word)
        elif path and option == "--deselect":  # it takes a test's id, which starts at the project
            yield f"{option}={path.removeprefix('{project}/')}"
        elif path and option == "--ignore":
            yield f"{option}={path}"
        elif path and not re.match(r"--(cov|junit|rootdir|basetemp|html)|-c$", option):
            yield path


def _in_project(word: str, folder: Path, root: Path) -> str | None:
    """Returns a path of the project's as a check names it."""
    name = word.partition("::")[0]
    with contextlib.suppress(OSError, ValueError):
        path = (folder / name).resolve()
        if name and path.exists() and path.is_relative_to(root.resolve()):
            return "{project}/" + _literal(path.relative_to(root.resolve()).as_posix() + word.removeprefix(name))
    return None


def _literal(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")
