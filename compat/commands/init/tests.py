"""A project's own tests as a check, with what they need."""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from packaging.dependency_groups import resolve_dependency_groups
from packaging.errors import ExceptionGroup
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from compat import frameworks
from compat.project import folders
from compat.project.layout.modules import strings, table
from compat.project.own import OwnFiles
from compat.system.errors import UsageError
from compat.system.textfile import TextFile
from compat.system.tomlfile import TomlFile

_TEST_FILE = re.compile(r"(.*/)?(test_[^/]*|[^/]*_test)\.py")
_GROUPS = ("test", "tests", "testing", "dev")
_LISTING = re.compile(r"(requirements[-_/](tests?|testing|dev)|(tests?|dev)[-_/]requirements)\.(txt|in)")


@dataclass(frozen=True)
class Tests:
    paths: tuple[str, ...]
    requires: tuple[str, ...]


def find(project: Path) -> Tests | None:
    files = list(folders.walk(project, depth=4))
    others = tuple(f"{folder}/" for folder in OwnFiles(project).nested)
    tops = {name.partition("/")[0] for name in files if _TEST_FILE.fullmatch(name) and not name.startswith(others)}
    if not tops:
        return None
    toml = TomlFile.read(path) if (path := project / "pyproject.toml").is_file() else None
    stated = toml and (
        toml.get("tool", "pytest", "ini_options", "testpaths") or toml.get("tool", "pytest", "testpaths")
    )
    paths = (
        [one for one in stated if isinstance(one, str) and (project / one).exists()] if isinstance(stated, list) else []
    )
    paths = paths or sorted(tops & {"test", "tests"}) or sorted(tops)
    needs = next(filter(None, map(list, _requirement_lists(project, toml, files))), [])
    own = toml and toml.get("project", "name")
    left_out = {canonicalize_name(str(own)), *(name for one in frameworks.KNOWN.values() for name in one.distributions)}
    requires = {"pytest": "pytest"}
    for text in needs:
        with contextlib.suppress(InvalidRequirement):
            if (name := canonicalize_name((requirement := Requirement(text)).name)) not in left_out:
                requires[name] = str(requirement)
    return Tests(tuple(paths), tuple(requires.values()))


def _requirement_lists(project: Path, toml: TomlFile | None, files: list[str]) -> Iterator[list[str]]:
    """Yields the lists that could be the tests' own, the likeliest first."""
    script = TextFile.read(path).text if (path := project / "setup.py").is_file() else ""
    for group in _GROUPS:
        if toml:
            yield _group(toml, group)
            yield list(table(toml.data, "tool", "poetry", "group", group, "dependencies"))
        listed = re.search(
            rf"""(?i)(["']{group}["']\s*:|\b{group}_require\w*\s*=)\s*\[((?:[^\[\]]|\[[^\]]*\])*)\]""", script
        )
        yield [text for _, text in re.findall(r"""(["'])(.+?)\1""", listed[2])] if listed else []
        for name in (name for name in files if _LISTING.fullmatch(name) and group in name):
            with contextlib.suppress(UsageError):
                yield [line.partition(" #")[0].strip() for line in TextFile.read(project / name).text.splitlines()]


def _group(toml: TomlFile, name: str) -> list[str]:
    """Returns the dependency group, or else the extra."""
    try:
        return list(resolve_dependency_groups(table(toml.data, "dependency-groups"), name))
    except ExceptionGroup:
        return strings(toml.get("project", "optional-dependencies", name))
