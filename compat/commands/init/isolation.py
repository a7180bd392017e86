"""Whether a project has its users build it without isolation."""

import re
from collections.abc import Iterator
from pathlib import Path

from packaging.utils import canonicalize_name

from compat.frameworks import Framework
from compat.project import folders
from compat.project.declared import discover
from compat.project.package import Package
from compat.system.paths import relative
from compat.system.textfile import TextFile
from compat.system.uv_config import UvConfig

_COMMAND = re.compile(r"(?m)(?:pip3? install|uv add|uv sync|\bcd|^[\w $>=]*setup\.py (?:install|develop))\b[^\n`#&;]*")
_UNISOLATED = re.compile(r"--no-build-isolation|setup\.py")
_FOR_DEVELOPERS = re.compile(r" (-v?e\b|--editable|develop\b)")


def waived_in(project: Path, framework: Framework) -> str | None:
    """Returns the words for the place that says so."""
    name = canonicalize_name(Package.of(project).name)
    if _uv_waives(UvConfig.of_project(project), name, framework):
        return "uv's configuration"
    commands = list(_commands(project, name))
    for_users = [(path, text) for path, text in commands if not _FOR_DEVELOPERS.search(text)]
    said = None
    for path, text in for_users or commands:
        if _UNISOLATED.search(text):
            said = said or relative(path, project)
        elif _is_of_this_folder(text):  # some are told to build it in isolation
            return None
    return said


def _uv_waives(config: UvConfig, name: str, framework: Framework) -> bool:
    settings = config.values
    listed = [canonicalize_name(package) for package in settings.get("no-build-isolation-package", ())]
    if settings.get("no-build-isolation") or name in listed:
        return True
    added = settings.get("extra-build-dependencies", {})
    own = [one for package in added if canonicalize_name(package) == name for one in added[package]]
    matching = [one for one in own if isinstance(one, dict) and one.get("match-runtime")]
    return any(one.get("requirement") == framework.name for one in matching)


def _commands(project: Path, name: str) -> Iterator[tuple[Path, str]]:
    """Yields the commands in the project's guides that install the project itself."""
    for path in discover.guides(project, list(folders.walk(project, depth=1))):
        text = re.sub(r"\\\n", " ", TextFile.read(path).text)
        is_here = True
        for command in _COMMAND.findall(text):
            words = list(map(_last_part, command.split()))
            if words[0] == "cd":  # a guide also tells how to build other projects
                is_here = words[-1] in ("..", name) or (is_here and (project / command.split()[-1]).is_dir())
            elif name in words or (is_here and _is_of_this_folder(command)):
                yield path, command


def _is_of_this_folder(command: str) -> bool:
    return "setup.py" in command or command.startswith("uv sync") or "." in map(_last_part, command.split())


def _last_part(word: str) -> str:
    """Returns what an argument names: a distribution, or the end of a path or of a repository's address."""
    bare = re.split(r"[\[=<>~]", word.strip("\"'"))[0]
    last = bare.rstrip("/").rpartition("/")[2].partition("@")[0].removesuffix(".git")
    return last if last in (".", "..") else canonicalize_name(last)
