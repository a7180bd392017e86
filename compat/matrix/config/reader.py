"""Reads matrix.toml, and reports all of its errors at once."""

import contextlib
import datetime
import os
import re
from fnmatch import filter as matching
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from compat.matrix.config import schema, values
from compat.matrix.config.matrix import Check, Ci, ContainerSetup, FrameworkTable, Layer, Matrix, Override, Pin
from compat.matrix.config.values import Kind, ListOf, MapOf, Table, Value
from compat.results.archs import Target
from compat.results.key import toolkit_label
from compat.results.model import Acknowledged
from compat.system.errors import UsageError, did_you_mean
from compat.system.platforms import PLATFORMS
from compat.system.textfile import TextFile
from compat.system.tomlfile import KeyPath, TomlFile

MAX_BYTES = 2**20
MAX_CELLS = 10_000
MAX_OVERRIDES = 1_000
_BAD: Any = object()


def load(path: Path) -> Matrix:
    if not path.is_file():
        raise UsageError(f"{path}: no such file. `compat init` writes one; `--matrix FILE` names another")
    if path.stat().st_size > MAX_BYTES:
        raise UsageError(f"{path}: larger than the limit of {MAX_BYTES >> 20} MB for a matrix")
    return _Reader(TomlFile.read(path)).matrix()


def parse(text: str, path: Path) -> Matrix:
    """Returns the matrix that `text` would be at `path`."""
    return _Reader(TomlFile.parse(TextFile(path, text))).matrix()


def locate(root: Path, text: str) -> Path:
    return Path(os.path.realpath(root / os.path.expanduser(text)))


class _Reader:
    def __init__(self, toml: TomlFile) -> None:
        self.shown = toml.file.path
        self.path = self.shown.parent.resolve() / self.shown.name
        self.toml = toml
        self.problems: list[tuple[int, str]] = []

    def problem(self, at: KeyPath, message: object) -> Any:
        key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in at).lstrip(".")
        line = self.toml.line(at)
        self.problems.append((line, f"{self.shown}:{line}: {key}: {message}"))
        return _BAD

    def read(self, kind: Kind, value: Any, at: KeyPath) -> Any:
        """`value` parsed, less the parts that are wrong, so that later checks can still run."""
        if isinstance(kind, Value):
            try:
                return kind.parse(value)
            except ValueError as error:
                return self.problem(at, error)
        if isinstance(kind, ListOf):
            return self.read_list(kind, value, at)
        if isinstance(kind, Table) and kind.short and isinstance(value, str):
            value = {kind.short: value}
        if not isinstance(value, dict):
            return self.problem(at, values.expected("a table", value))
        parsed = {key: self.read_entry(kind, key, item, (*at, key)) for key, item in value.items()}
        for key in kind.required if isinstance(kind, Table) else ():
            if key not in value:
                self.problem(at, f'needs the key "{key}"')
        return {key: item for key, item in parsed.items() if item is not _BAD}

    def read_list(self, kind: ListOf, value: Any, at: KeyPath) -> Any:
        if not isinstance(value, list):
            if not kind.single:
                what = f"[[{at[-1]}]] tables" if isinstance(kind.item, Table) else "a list in [brackets]"
                what = "an argument list, never a shell line" if at[-1] == "run" else what
                return self.problem(at, values.expected(what, value))
            value = [value]
        if kind.at_least_one and not value:
            return self.problem(at, "cannot be empty")
        items = [self.read(kind.item, item, (*at, index)) for index, item in enumerate(value)]
        # A bad table keeps its position, which is how its line is found.
        kept: list[Any] = [{} if item is _BAD and isinstance(kind.item, Table) else item for item in items]
        return tuple(item for item in kept if item is not _BAD)

    def read_entry(self, kind: MapOf | Table, key: str, value: Any, at: KeyPath) -> Any:
        if isinstance(kind, MapOf):
            if not re.fullmatch(kind.key, key):
                return self.problem(at, f"is not {kind.key_is}")
            return self.read(kind.item, value, at)
        if key in kind.keys:
            return self.read(kind.keys[key][0], value, at)
        if kind.elsewhere and key in kind.elsewhere:
            return self.problem(at, f"belongs in {kind.elsewhere[key]}")
        return self.problem(at, f"unknown key{did_you_mean(key, kind.keys)}")

    def matrix(self) -> Matrix:
        data = self.read(schema.MATRIX, self.toml.data, ())
        if not self.toml.data.get("framework"):
            self.problem(("framework",), "needs at least one table, such as [framework.torch]")
        frameworks: dict[str, FrameworkTable] = {}
        for key, table in data.get("framework", {}).items():
            framework = self.framework(key, table)
            if frameworks.setdefault(framework.name, framework) is not framework:
                self.problem(("framework", key), f"is a second table for {framework.name}")
        build = {**self.layer(data, ()), **self.layer(data.get("build", {}), ("build",))}
        cells = sum(_count_cells(table, {**build, **table.settings}) for table in frameworks.values())
        if cells > MAX_CELLS:
            self.problem(("framework",), f"makes {cells} cells; the limit is {MAX_CELLS}")
        if len(data.get("override", ())) > MAX_OVERRIDES:
            self.problem(("override",), f"more than the limit of {MAX_OVERRIDES} overrides")
        matrix = Matrix(
            self.path,
            frameworks,
            data.get("on-drift", "fail"),
            build,
            tuple(self.override(i, table, list(frameworks)) for i, table in enumerate(data.get("override", ()))),
            tuple(
                Pin(pin.get("name", key), self.toml.line(("pin", key)), pin.get("files", ()), pin.get("except", ()))
                for key, pin in data.get("pin", {}).items()
            ),
            Ci(**{key.replace("-", "_"): value for key, value in data.get("ci", {}).items()}),
            data.get("name"),
            data.get("on-dead-guards", "warn"),
        )
        if self.problems:
            raise UsageError(*(text for _, text in sorted(self.problems, key=lambda problem: problem[0])))
        return matrix

    def framework(self, key: str, table: dict[str, Any]) -> FrameworkTable:
        at = ("framework", key)
        return FrameworkTable(
            canonicalize_name(key),
            self.toml.line(at),
            self.layer(table, at),
            tuple(dict.fromkeys(table.get("archs", [Target()]))),
            tuple(dict.fromkeys(table.get("platforms", ()))),
            table.get("declared-in", ()),
            table.get("ignore-declared", ()),
            table.get("support"),
        )

    def override(self, index: int, table: dict[str, Any], frameworks: list[str]) -> Override:
        at = ("override", index)
        when = dict(table.get("when", {}))
        if "arch" in when:
            when["arch"] = tuple(map(_arch_glob, when["arch"]))
        if "framework" in when:
            when["framework"] = tuple(map(canonicalize_name, when["framework"]))
        for axis, known in (("framework", frameworks), ("platform", PLATFORMS), ("tier", values.TIERS)):
            for glob in when.get(axis, ()):
                if known and not matching(known, glob):
                    self.problem((*at, "when", axis), f'"{glob}" matches no {axis}{did_you_mean(glob, known)}')
        for axis, key in (("python", "python"), ("cuda", "python"), ("cuda", "cuda")):
            if axis in when and key in table:
                self.problem((*at, key), f"cannot be set by an override that goes by `{axis}`")
        layer = self.layer(table, at)
        if "floor" in layer:
            layer = {**layer, "acknowledged": _acknowledged(table)}
        return Override(self.toml.line(at), when, layer, table.get("reason"), table.get("until"))

    def layer(self, table: dict[str, Any], at: KeyPath) -> Layer:
        layer = {key.replace("-", "_"): value for key, value in table.items() if key in schema.SETTINGS}
        root = self.path.parent
        if "project" in layer:
            layer["project"] = locate(root, layer["project"])
            if not layer["project"].is_dir():
                self.problem((*at, "project"), f"no such folder: {layer['project']}")
        if "index" in layer and "://" not in layer["index"]:
            layer["index"] = str(locate(root, layer["index"]))
        for key in layer.keys() & {"python", "cuda", "rocm"}:
            is_list = isinstance(layer[key], tuple)
            given = layer[key] if is_list else [layer[key]]
            given = tuple(one if one[0].isdigit() else str(locate(root, one)) for one in given)
            if len(set(map(toolkit_label, given))) < len(given):
                self.problem((*at, key), "two of these have the same name, and their cells would have the same id")
            layer[key] = None if is_list else given[0]
            if key != "rocm":
                layer[f"{key}s"] = given if is_list else ()
        if "container" in layer:
            given, login = layer["container"], layer["container"].get("credentials", {})
            layer["container"] = given.get("image")
            layer["container_setup"] = ContainerSetup(
                given.get("options", ""), given.get("env", {}), login.get("username"), login.get("password-secret")
            )
        if "checks" in layer:
            layer["checks"] = tuple(Check(c.get("run", ()), c.get("needs-gpu", False)) for c in layer["checks"])
        return layer


def _acknowledged(override: dict[str, Any]) -> Acknowledged | None:
    if "reason" not in override:
        return None
    until = override["until"].isoformat() if "until" in override else None
    return Acknowledged(override["floor"], override["reason"], until).on(datetime.date.today().isoformat())


def _count_cells(table: FrameworkTable, settings: Layer) -> int:
    """Returns how many cells the framework has before any override."""
    builds = sum(max(len(settings.get("cudas", ())), 1) if target.is_cuda else 1 for target in table.archs)
    return builds * max(len(table.platforms), 1) * max(len(settings.get("pythons", ())), 1)


def _arch_glob(text: str) -> str:
    with contextlib.suppress(ValueError):
        return str(Target.parse([text]))
    return text.lower()
