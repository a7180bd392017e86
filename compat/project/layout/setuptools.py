"""What setuptools ships, by pyproject.toml, setup.cfg and the literals in setup.py."""

import ast
import configparser
import posixpath
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from compat.project import folders
from compat.project.layout.modules import Modules, at, string, strings, table, without
from compat.system.errors import UsageError
from compat.system.textfile import TextFile, parse_python

_Options = dict[str, Any]
"""By the keywords of `setup()`."""
_FINDERS = {"find_packages": False, "find_namespace_packages": True}
"""Whether each takes folders that have no `__init__.py`."""


class _Computed:
    """The value of an option that only running setup.py would give."""


@dataclass(frozen=True)
class _Find:
    where: Sequence[str]
    include: Sequence[str]
    exclude: Sequence[str]
    namespaces: bool

    @classmethod
    def of(cls, given: Mapping[str, Any], *, namespaces: bool) -> "_Find":
        where = strings(given.get("where")) or ["."]
        return cls(where, strings(given.get("include")) or ["*"], strings(given.get("exclude")), namespaces)


def options(project: Path, toml: Mapping[str, Any]) -> _Options:
    return {**_in_setup_cfg(project / "setup.cfg"), **_in_script(project / "setup.py"), **_in_pyproject(toml)}


def modules(project: Path, given: _Options) -> Modules:
    """Returns none if the options are computed, or leave it to setuptools to discover the packages."""
    if any(isinstance(given.get(key), _Computed) for key in ("packages", "py_modules", "package_dir")):
        return {}
    homes = {name: path for name, path in table(given, "package_dir").items() if isinstance(path, str)}
    packages = given.get("packages")
    found: Modules = {}
    if isinstance(packages, _Find):
        for where in packages.where:
            found |= _found(project, where, packages)
    # A subpackage that is not listed often ships all the same, as its parent's data.
    listed = strings(packages)
    for name in listed:
        if name in homes or name.rpartition(".")[0] not in listed:
            found |= at(project, _path_of(name, homes), name)
    if packages and not found:
        return {}
    for name in strings(given.get("py_modules")):
        found |= at(project, _path_of(name, homes) + ".py", name)
    return without(found, ["/setup.py"])


def _path_of(name: str, homes: Mapping[str, str]) -> str:
    parts = name.split(".")
    for length in range(len(parts), -1, -1):
        home = homes.get(".".join(parts[:length]))
        if home is not None:
            return posixpath.join(home, *parts[length:])
    return posixpath.join(*parts)


def _found(project: Path, where: str, find: _Find) -> Modules:
    found = {}
    for top in _top_levels(project / where, find):
        for file, name in at(project, posixpath.join(where, top), top).items():
            package = name if file.endswith("/__init__.py") else name.rpartition(".")[0]
            if _is_chosen(package, find):
                found[file] = name
    return found


def _top_levels(where: Path, find: _Find) -> Iterator[str]:
    for name in folders.names_in(where):
        is_included = any(fnmatchcase(name, glob.partition(".")[0]) for glob in find.include)
        if not is_included or not name.isidentifier():
            continue
        inside = folders.names_in(where / name)
        if name in folders.NEVER_SOURCE or folders.OUTPUT_MARKS.intersection(inside):
            continue
        if "__init__.py" in inside or (inside and find.namespaces and not folders.is_a_project(where / name, inside)):
            yield name


def _is_chosen(package: str, find: _Find) -> bool:
    if any(fnmatchcase(package, glob) for glob in find.exclude):
        return False
    return any(fnmatchcase(package, glob) or fnmatchcase(package, f"{glob}.*") for glob in find.include)


def _in_pyproject(toml: Mapping[str, Any]) -> _Options:
    found = {key.replace("-", "_"): value for key, value in table(toml, "tool", "setuptools").items()}
    if "find" in table(found, "packages"):
        find = table(found, "packages", "find")
        found["packages"] = _Find.of(find, namespaces=bool(find.get("namespaces", True)))
    return found


def _in_setup_cfg(path: Path) -> _Options:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_string(TextFile.read(path).text)
    except (UsageError, configparser.Error):
        return {}

    def lists(section: str) -> dict[str, list[str]]:
        values = dict(parser.items(section)) if parser.has_section(section) else {}
        lines = {key.replace("-", "_"): value.replace(",", "\n").splitlines() for key, value in values.items()}
        return {key: [item.strip() for item in items if item.strip()] for key, items in lines.items()}

    found: _Options = {**lists("options"), "entry_points": lists("options.entry_points")}
    found["name"] = lists("metadata").get("name")
    pairs = (item.rpartition("=") for item in found.get("package_dir", ()))
    found["package_dir"] = {name.strip(): home.strip() for name, _, home in pairs}
    if found.get("packages") in (["find:"], ["find_namespace:"]):
        find = {"where": string(found["package_dir"].get(""), "."), **lists("options.packages.find")}
        found["packages"] = _Find.of(find, namespaces=found["packages"] == ["find_namespace:"])
    return found


def _in_script(path: Path) -> _Options:
    try:
        script = parse_python(TextFile.read(path))
    except UsageError:
        return {}
    calls = [node for node in ast.walk(script) if isinstance(node, ast.Call) and _called(node) == "setup"]
    found: _Options = {}
    for call in calls:
        found |= {keyword.arg: _value(keyword.value) for keyword in call.keywords if keyword.arg}
    has_spread = any(keyword.arg is None for call in calls for keyword in call.keywords)
    if len(calls) > 1 or has_spread:
        found["packages"] = _Computed()
    return found


def _value(node: ast.expr) -> object:
    if isinstance(node, ast.Call) and _called(node) in _FINDERS:
        given = dict(zip(("where", "exclude", "include"), map(_value, node.args), strict=False))
        given |= {keyword.arg or "": _value(keyword.value) for keyword in node.keywords}
        if any(isinstance(value, _Computed) for value in given.values()):
            return _Computed()
        return _Find.of(given, namespaces=_FINDERS[_called(node)])
    try:
        return ast.literal_eval(node)
    except (ValueError, TypeError, RecursionError):
        return _Computed()


def _called(call: ast.Call) -> str:
    return getattr(call.func, "id", None) or getattr(call.func, "attr", "")
