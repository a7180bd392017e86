"""What the build back ends other than setuptools ship, by their tables in pyproject.toml and their defaults."""

import posixpath
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from compat.project.layout.modules import (
    Modules,
    at,
    dotted,
    import_name,
    matching,
    string,
    strings,
    table,
    under,
    without,
)

_Tools = Mapping[str, Any]
"""The table `tool`."""


def modules(project: Path, backend: str, distribution: str, tools: _Tools) -> Modules:
    """Returns none for a back end that is not known."""
    reader = _READERS.get(backend.partition(".")[0])
    return reader(project, distribution, tools) if reader else {}


def _first_of(project: Path, module: str, bases: Sequence[str]) -> Modules:
    for base in bases:
        found = under(project, base, module.replace(".", "/")) if module else {}
        if found:
            return found
    return {}


def _by_last_name(project: Path, paths: Sequence[str]) -> Modules:
    found: Modules = {}
    for path in paths:
        found |= at(project, path, dotted(posixpath.basename(path.rstrip("/"))))
    return found


def _hatch(project: Path, distribution: str, tools: _Tools) -> Modules:
    build = {**table(tools, "hatch", "build"), **table(tools, "hatch", "build", "targets", "wheel")}
    found: Modules = {}
    for glob in [*strings(build.get("only-include")), *strings(build.get("include"))]:
        found |= under(project, "", glob)
    at_any_depth = [glob for glob in strings(build.get("include")) if "/" not in glob.rstrip("/")]
    if at_any_depth:
        found |= matching(at(project, "", ""), at_any_depth)
    sources = table(build, "sources") or dict.fromkeys(strings(build.get("sources")), "")
    for source, target in sources.items():
        for file in found.keys() & at(project, source, "").keys():
            renamed = posixpath.join(string(target, ""), posixpath.relpath(file, source))
            found[file] = dotted(renamed)
    found |= _by_last_name(project, [path.lstrip("/") for path in strings(build.get("packages"))])
    found = found or _first_of(project, import_name(distribution), ("", "src"))
    if not found:
        return {}
    found = without(found, strings(build.get("exclude"))) | matching(found, strings(build.get("artifacts")))
    for source, target in table(build, "force-include").items():
        found |= at(project, source, dotted(string(target, "").strip("/")))
    return found


def _flit(project: Path, distribution: str, tools: _Tools) -> Modules:
    module = string(table(tools, "flit", "module").get("name"), distribution.replace("-", "_"))
    return _first_of(project, module, ("", "src"))


def _poetry(project: Path, distribution: str, tools: _Tools) -> Modules:
    poetry = table(tools, "poetry")
    packages = poetry.get("packages")
    found: Modules = {}
    for entry in map(table, packages if isinstance(packages, list) else ()):
        if "wheel" in strings(entry.get("format", "wheel")):
            found |= under(project, string(entry.get("from"), ""), string(entry.get("include"), ""))
    found = found or _first_of(project, import_name(distribution), ("", "src"))
    kept = without(found, _from_the_top(poetry.get("exclude")))
    includes = poetry.get("include")
    kept |= matching(found, _from_the_top(includes))  # which wins over `exclude`
    for entry in map(table, includes if isinstance(includes, list) else ()):
        if "wheel" in strings(entry.get("format")):
            kept = under(project, "", string(entry.get("path"), "")) | kept
    return kept


def _from_the_top(globs: object) -> list[str]:
    return [f"/{glob}" for glob in strings(globs)]


def _pdm(project: Path, _: str, tools: _Tools) -> Modules:
    build = table(tools, "pdm", "build")
    base = posixpath.normpath(string(build.get("package-dir"), "src"))
    found: Modules = {}
    for glob in strings(build.get("includes")):
        if posixpath.normpath(glob).startswith(f"{base}/") or posixpath.normpath(glob) == base:
            found |= under(project, base, posixpath.relpath(glob, base))
        else:
            found |= under(project, "", glob)
    return without(found or at(project, base, ""), _from_the_top(build.get("excludes")))


def _maturin(project: Path, distribution: str, tools: _Tools) -> Modules:
    maturin = table(tools, "maturin")
    bases = strings(maturin.get("python-source")) or ["", "src"]
    package = string(maturin.get("module-name"), import_name(distribution)).partition(".")[0]
    found: Modules = {}
    for name in [package, *strings(maturin.get("python-packages"))]:
        found |= _first_of(project, name, bases)
    return found


def _scikit_build(project: Path, distribution: str, tools: _Tools) -> Modules:
    wheel = table(tools, "scikit-build", "wheel")
    found: Modules = {}
    if "packages" not in wheel:
        found = _first_of(project, import_name(distribution), ("src", "python", ""))
    elif isinstance(wheel["packages"], dict):
        for target, source in wheel["packages"].items():
            found |= at(project, string(source, target), dotted(target))
    else:
        found = _by_last_name(project, strings(wheel["packages"]))
    return without(found, strings(wheel.get("exclude")))


def _uv(project: Path, distribution: str, tools: _Tools) -> Modules:
    build = table(tools, "uv", "build-backend")
    base = string(build.get("module-root"), "src")
    names = strings(build.get("module-name"))
    found: Modules = {}
    if build.get("namespace") and not names:
        found = at(project, base, "")
    for name in names or [import_name(distribution)]:
        found |= _first_of(project, name, [base])
    return without(found, [*strings(build.get("source-exclude")), *strings(build.get("wheel-exclude"))])


_READERS: dict[str, Callable[[Path, str, _Tools], Modules]] = {
    "hatchling": _hatch,
    "flit_core": _flit,
    "poetry": _poetry,
    "pdm": _pdm,
    "maturin": _maturin,
    "scikit_build_core": _scikit_build,
    "uv_build": _uv,
}
