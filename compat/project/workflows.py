"""The jobs of a project's own GitHub and GitLab pipelines, one for each entry of a matrix, with values filled in."""

import contextlib
import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice, product
from pathlib import Path
from typing import Any

from compat.project import ci_files
from compat.system import yamlfile
from compat.system.errors import UsageError
from compat.system.yamlfile import mapping, sequence

_MOST_ENTRIES = 256
_VARIABLE = re.compile(r"\$\{\{\s*(?:env|matrix)\.([\w.-]+)\s*\}\}|\$\{(\w+)\}|\$(\w+)")
_ASSIGNED = re.compile(r"""(?m)^\s*(?:export )?(\w+)=(["']?)([\d.]+|\$\{\{[^}]*\}\})\2(?=\s|$)""")
_BLOCKS = {"if": 1, "case": 1, "fi": -1, "esac": -1}
_BETWEEN_COMMANDS = {"&&", "||", ";", "|", "&", "(", ")"}


@dataclass(frozen=True)
class Script:
    text: str
    """As it is written."""
    folder: str = "."
    is_required: bool = True
    """False if it runs only on a condition, or may fail."""


@dataclass(frozen=True)
class Command:
    words: list[str]
    folder: str
    is_required: bool


@dataclass(frozen=True)
class Job:
    path: Path
    titles: tuple[str, ...]
    """The names of the file, the workflow and the job."""
    image: str
    variables: Mapping[str, str]
    """Those of the workflow, the job and its steps, its matrix entry, and the inputs of its actions."""
    scripts: tuple[Script, ...]

    def filled(self, text: str) -> str:
        known: dict[str, str] = {**{name: value for name, _, value in _ASSIGNED.findall(text)}, **self.variables}

        def value(found: re.Match[str]) -> str:
            return known.get(found[found.lastindex or 0], found[0])

        return _VARIABLE.sub(value, _VARIABLE.sub(value, text))  # a variable may be set from the matrix

    @property
    def commands(self) -> Iterator[Command]:
        for script in self.scripts:
            folder, depth = self.filled(script.folder), 0
            for line in self.filled(script.text).replace("\\\n", " ").splitlines():
                for words, may_fail in _commands(line):
                    depth += _BLOCKS.get(words[0], 0)
                    if words[0] == "cd":
                        folder = posixpath.join(folder, *words[1:2])
                    yield Command(words, folder, script.is_required and not may_fail and not depth)


def _commands(line: str) -> Iterator[tuple[list[str], bool]]:
    """Yields the words of each, and whether something else runs if it fails."""
    lexer = shlex.shlex(line, posix=True, punctuation_chars="();|&")
    lexer.whitespace_split = True
    words: list[str] = []
    with contextlib.suppress(ValueError):  # a quote that goes on in the next line
        for word in [*lexer, ";"]:
            if word not in _BETWEEN_COMMANDS:
                words.append(word)
            elif words:
                yield words, word == "||"
                words = []


def jobs(repository: Path) -> Iterator[Job]:
    for path in ci_files.matching(repository, ci_files.WORKFLOWS):
        with contextlib.suppress(UsageError):
            document = yamlfile.read(path)
            yield from _of_github(path, document) if "jobs" in document else _of_gitlab(path, document)


def _of_github(path: Path, workflow: Mapping[str, Any]) -> Iterator[Job]:
    for name, given in mapping(workflow["jobs"]).items():
        job = mapping(given)
        steps = list(map(mapping, sequence(job.get("steps"))))
        variables = {**_texts(workflow.get("env")), **_texts(job.get("env"))}
        for step in steps:
            # Several actions call their input `version`, so it goes by the action's name too.
            action = str(step.get("uses")).partition("@")[0].rpartition("/")[2]
            variables |= {f"{action}.{key}": value for key, value in _texts(step.get("with")).items()}
            variables |= _texts(step.get("env"))
        titles = (path.stem, str(workflow.get("name", "")), name, str(job.get("name", "")))
        defaults = {**_texts(workflow.get("defaults")), **_texts(job.get("defaults"))}
        folder = defaults.get("run.working-directory", ".")
        scripts = tuple(_script(step, folder) for step in map(_texts, steps) if "run" in step)
        for entry in _entries(mapping(mapping(job.get("strategy")).get("matrix"))):
            named = {key: value for key, value in variables.items() if not (key in entry and "${{" in value)}
            yield Job(path, titles, _image(job.get("container"), "image"), {**entry, **named}, scripts)


def _script(step: Mapping[str, str], folder: str) -> Script:
    is_required = "if" not in step and step.get("continue-on-error", "false") == "false"
    return Script(step["run"], step.get("working-directory", folder), is_required)


def _of_gitlab(path: Path, pipeline: Mapping[str, Any]) -> Iterator[Job]:
    for name, given in pipeline.items():
        if name.startswith(".") or not isinstance(given, dict):
            continue
        parents = [pipeline.get(parent) for parent in sequence(given.get("extends")) if isinstance(parent, str)]
        job: dict[str, Any] = {}
        variables: dict[str, str] = {}
        for layer in map(mapping, (pipeline, pipeline.get("default"), *parents, given.get("<<"), given)):
            job |= layer
            variables |= _texts(layer.get("variables"))
        lines = [*sequence(job.get("before_script")), *sequence(job.get("script"))]
        scripts = (Script("\n".join(line for line in lines if isinstance(line, str))),)
        for axes in sequence(mapping(job.get("parallel")).get("matrix")) or [{}]:
            for entry in _entries(mapping(axes)):
                yield Job(path, (path.stem, name), _image(job.get("image"), "name"), {**variables, **entry}, scripts)


def _entries(matrix: Mapping[str, Any]) -> list[dict[str, str]]:
    axes = {key: sequence(values) for key, values in matrix.items() if key not in ("include", "exclude")}
    combined = islice(product(*axes.values()), _MOST_ENTRIES)
    entries = [_texts(dict(zip(axes, values, strict=True))) for values in combined]
    for unwanted in filter(None, map(_texts, sequence(matrix.get("exclude")))):
        entries = [entry for entry in entries if not unwanted.items() <= entry.items()]
    more = list(map(_texts, sequence(matrix.get("include"))))
    return [*more, *entries]


def _texts(value: object) -> dict[str, str]:
    """Returns a mapping's texts, and those one level down as `outer.inner`."""
    found = {}
    for key, item in mapping(value).items():
        if isinstance(item, str):
            found[key] = item
        found |= {f"{key}.{inner}": text for inner, text in mapping(item).items() if isinstance(text, str)}
    return found


def _image(value: object, key: str) -> str:
    return value if isinstance(value, str) else str(mapping(value).get(key, ""))
