"""The queries that a project's C++ and CUDA sources put to a framework, in the files that a build compiles."""

import ast
import contextlib
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path, PurePosixPath

from compat.frameworks import Framework
from compat.history.queries import STANDARD
from compat.project import extensions, folders
from compat.project.names import HEADERS, NATIVE_SOURCES
from compat.results.scan import Skipped
from compat.scan.source.cxx import CxxFile
from compat.scan.source.mentions import Site
from compat.scan.source.uses import Use, Uses
from compat.system.errors import UsageError
from compat.system.textfile import TextFile, parse_python

_BACK_END = re.compile(
    r"(?i)(?<![a-z])(xpu|sycl|ipex|mps|metal|npu|ascend|hpu|gaudi|habana|mlu|musa|mtia|neuron|rocm|hip)(?![a-z])"
)
"""Hardware that users have to ask for. What CMake compiles cannot be read, and `verify` does not go by this guess."""
_STANDARD_FLAG = re.compile(r"^--?std=(?:c|gnu)\+\+([12]\d$)?")
_COMPUTED = "?"
_SOURCE_PATH = re.compile(r"\w/|\.(c|cu|cc|cpp)$")


class NativeSources:
    """A project's C++ and CUDA files, each read once."""

    def __init__(self, project: Path, names: Sequence[str]) -> None:
        self.project = project
        self.names = names
        self._uses: dict[tuple[str, frozenset[tuple[str, str]]], Uses] = {}

    @cached_property
    def _files(self) -> dict[str, CxxFile]:
        files: dict[str, CxxFile] = {}
        for name in self.names:
            with contextlib.suppress(UsageError):
                files[name] = CxxFile(TextFile.read(self.project / name).text)
        return files

    @cached_property
    def _vendored(self) -> tuple[str, ...]:
        return tuple(f"/{name}" for name in folders.walk(self.project) if name.endswith(HEADERS))

    def silenced(self, name: str) -> set[int]:
        return self._files[name].silenced if name in self._files else set()

    def uses(self, framework: Framework, env: Mapping[str, str]) -> Uses:
        if (key := (framework.name, frozenset(env.items()))) not in self._uses:
            found = self._uses[key] = Uses(unreadable=[name for name in self.names if name not in self._files])
            if self._files:
                found.uses += self._in(_always_compiled(self.project, self._files, env, found.skipped), framework)
        return self._uses[key]

    def _in(self, compiled: Collection[str], framework: Framework) -> Iterator[Use]:
        def is_theirs(header: str) -> bool:
            is_under_root = "/" in header and header.partition("/")[0] in framework.header_roots
            return is_under_root and not any(other.endswith(f"/{header}") for other in self._vendored)

        files = self._files
        if not any(is_theirs(header) for file in files.values() for header, _, _ in file.includes):
            return
        defined = {word for file in files.values() for word in file.may_define(framework)}
        registered = {word for name in compiled for word in files[name].registered(framework)}
        if any(header in framework.cxx_standard_in for name in compiled for header, _, _ in files[name].includes):
            yield from _standard(self.project)
        for name in sorted(compiled):
            for kind in framework.cxx_adopts if registered else ():
                yield from (Use(kind, name, [site]) for site in files[name].parameters(kind, registered))
            for header, line, guarded in files[name].includes:
                if not guarded and is_theirs(header):
                    yield Use(header, name, [Site(line, 0, line, 0)])
            for query, site in files[name].names(framework):
                if defined.isdisjoint(part for part in query.split("::")[1:] if part not in framework.namespaces):
                    yield Use(query, name, [site])


def _always_compiled(
    project: Path, files: Mapping[str, CxxFile], env: Mapping[str, str], skipped: list[Skipped]
) -> set[str]:
    by_base: dict[str, list[str]] = {}
    for name in files:
        by_base.setdefault(name.rpartition("/")[2], []).append(name)

    def own(header: str) -> list[str]:
        tail = re.sub(r"^(\.\.?/)+", "", header)
        return [name for name in by_base.get(header.rpartition("/")[2], ()) if f"/{name}".endswith(f"/{tail}")]

    texts = extensions.texts(project, env)
    by_version = _chosen_by_version(project)
    by_default = [text for text, is_reached in texts.items() if is_reached and text not in by_version]
    left_out = {
        "that setup.py chooses by version": by_version,
        "that setup.py builds only on request": [text for text, is_reached in texts.items() if not is_reached],
    }
    has_importer = {name for file in files.values() for header, _, _ in file.includes for name in own(header)}
    pending = []
    for name in files:
        reasons = [why for why, named in left_out.items() if any(_names(text, name) for text in named)]
        if _BACK_END.search(name):
            reasons.append("of an opt-in back end")
        is_named = any(f"/{name}".endswith(f"/{text}") for named in left_out.values() for text in named)
        if any(_is_glob_of(text, name) for text in by_default) and not is_named:
            pending.append(name)
        elif name in has_importer:
            continue
        elif reasons:
            skipped.append(Skipped(name, f"source {reasons[0]}"))
        else:
            pending.append(name)
    always = set(pending)
    while pending:
        for header, _, guarded in files[pending.pop()].includes:
            fresh = set() if guarded else set(own(header)) - always
            always |= fresh
            pending += fresh
    return always


def _names(text: str, file: str) -> bool:
    """Returns whether one of setup.py's strings may be a file, a folder above it, or a glob for it."""
    start = text.partition("*")[0].removeprefix("./")
    if not _SOURCE_PATH.search(text) or start.startswith(".") or len(start) < 2:
        return False
    return start in file and file.endswith(text.rpartition("*")[2] if "*" in text else "")


def _is_glob_of(text: str, file: str) -> bool:
    """A glob with no folder, which is joined to one elsewhere, says too little."""
    folder, _, pattern = text.removeprefix("./").rpartition("/")
    if not folder or "*" not in pattern or not file.endswith(NATIVE_SOURCES):
        return False
    return PurePosixPath("/", file).match(f"/{folder.removesuffix('/**')}/{pattern}")


def _in_script(project: Path) -> Iterator[ast.AST]:
    with contextlib.suppress(UsageError):
        yield from ast.walk(parse_python(TextFile.read(project / "setup.py")))


def _standard(project: Path) -> Iterator[Use]:
    """Yields the newest standard that setup.py names. An older one beside it is for some other compiler or release."""
    sites: dict[str, list[Site]] = {}
    for node in _in_script(project):
        if isinstance(node, ast.Constant) and (flag := _STANDARD_FLAG.search(str(node.value))):
            sites.setdefault(flag[1] or _COMPUTED, []).append(Site.of(node))
    if sites and _COMPUTED not in sites:
        yield Use(f"{STANDARD}{max(sites)}", "setup.py", sites[max(sites)])


def _chosen_by_version(project: Path) -> list[str]:
    return [
        inner.value
        for node in _in_script(project)
        if isinstance(node, ast.If | ast.IfExp)
        and re.search(r"(?i)version|major|minor|_ver\b|hasattr", ast.unparse(node.test))
        for inner in ast.walk(node)
        if isinstance(inner, ast.Constant) and isinstance(inner.value, str)
    ]
