"""The user's uv.toml and [tool.uv] tables, less the settings that would stop a cell or move its floor."""

import contextlib
import os
import re
import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from compat.system import uv
from compat.system.textfile import TextFile
from compat.system.tomlfile import TomlFile

_PLACES = ("index-url", "extra-index-url", "find-links")
_REQUIREMENTS = ("override-dependencies", "constraint-dependencies", "exclude-dependencies")
_PASSED_ON = (
    *("index", *_PLACES, "no-index", "index-strategy", "keyring-provider", "prerelease", "offline"),
    *("native-tls", "system-certs", "allow-insecure-host", "http-proxy", "https-proxy", "no-proxy"),
    *("concurrent-downloads", "concurrent-builds", "concurrent-installs", "no-build", "no-build-package"),
    *(*_REQUIREMENTS, "build-constraint-dependencies", "dependency-metadata"),
    *("exclude-newer", "exclude-newer-package"),
    *("extra-build-dependencies", "extra-build-variables", "config-settings", "config-settings-package"),
)
"""How packages are found, reached and built. `required-version`, `require-hashes` and the like are left behind."""
_INDEX_KEYS = (
    *("name", "url", "explicit", "default", "format", "authenticate"),
    *("ignore-error-codes", "cache-control", "exclude-newer"),
)
_INCLUDE = re.compile(r"(?:-[cr]|--constraints?|--requirements?)[\s=]*(.+)")


@dataclass(frozen=True)
class UvConfig:
    values: Mapping[str, Any]

    @classmethod
    def of(cls, *folders: Path) -> "UvConfig":
        return cls._merged(_files(folders))

    @classmethod
    def of_project(cls, project: Path) -> "UvConfig":
        """Returns only what the project's own files say."""
        return cls._merged([project / "uv.toml", project / "pyproject.toml"])

    @classmethod
    def _merged(cls, files: Iterable[Path]) -> "UvConfig":
        """Merges as uv does: lists are joined, the first other value wins, and `pip` tables win over the rest."""
        tables = [(path, _table(path)) for path in dict.fromkeys(files)]
        merged: dict[str, Any] = {}
        for path, table in [*((path, table.get("pip", {})) for path, table in tables), *tables]:
            for key, value in table.items():
                value = _absolute(key, value, path.parent)
                if isinstance(value, list) and isinstance(merged.get(key), list):
                    merged[key] += [item for item in value if item not in merged[key]]
                else:
                    merged.setdefault(key, value)
        return cls(merged)

    def get(self, key: str, variable: str = "") -> Any:
        """Returns a setting, from its variable if that is set."""
        return os.environ.get(variable or f"UV_{key.upper().replace('-', '_')}") or self.values.get(key)

    def is_on(self, key: str) -> bool:
        return is_true(self.get(key))

    @property
    def indexes(self) -> list[dict[str, Any]]:
        return [one for one in self.values.get("index", ()) if isinstance(one, dict) and "url" in one]

    @property
    def sets_default(self) -> bool:
        """Whether another index takes the place of uv's default."""
        return bool(self.get("index-url") or self.get("default-index") or any(i.get("default") for i in self.indexes))

    @property
    def excludes_newer(self) -> bool:
        return bool(self.get("exclude-newer") or self.values.get("exclude-newer-package"))

    @contextlib.contextmanager
    def command(self, *arguments: str, sparing: Collection[str] = ()) -> Iterator[tuple[list[str], Path]]:
        """Yields a uv command under these settings, and a private folder that lasts as long.

        No override, constraint or `exclude-newer` applies to the packages in `sparing`. Addresses may hold passwords,
        so the settings are not written to the cache.
        """
        import tomli_w

        values = {key: value for key, value in self.values.items() if key in _PASSED_ON}
        for key in values.keys() & _REQUIREMENTS:
            values[key] = [one for one in values[key] if _package(one) not in sparing]
        if sparing and self.excludes_newer:
            values["exclude-newer-package"] = values.get("exclude-newer-package", {}) | dict.fromkeys(sparing, False)
        names = [one.get("name") for one in self.indexes]
        values["index"] = [one for n, one in enumerate(self.indexes) if not names[n] or names[n] not in names[:n]]
        with tempfile.TemporaryDirectory(prefix="compat-") as folder:
            (path := Path(folder, "uv.toml")).write_text(tomli_w.dumps(values), encoding="utf-8")
            yield [uv.program(), *arguments, "--config-file", str(path)], Path(folder)


def constraints(folder: Path, sparing: Collection[str]) -> list[str]:
    """Returns the lines of the files that UV_CONSTRAINT names, less those on the packages in `sparing`."""
    pending = [(folder, place) for place in os.environ.get("UV_CONSTRAINT", "").split()]
    read: set[Path] = set()
    lines = []
    for start, place in pending:
        path = (start / place).resolve()
        if "://" in place:
            lines.append(f"-c {place}")
        elif path not in read:
            read.add(path)
            for line in TextFile.read(path).text.replace("\\\n", " ").splitlines():
                included = _INCLUDE.fullmatch(line.partition(" #")[0].strip())
                if included:
                    pending.append((path.parent, included[1]))
                elif _package(line) not in sparing:
                    lines.append(line)
    return lines


def is_true(value: object) -> bool:
    return str(value).lower() in ("1", "true", "yes", "on")


def workspace_root(project: Path) -> Path | None:
    """Returns the root of the uv workspace that the project is a member of."""
    return next((folder for folder in (project, *project.parents) if project.resolve() in members(folder)), None)


def members(root: Path) -> list[Path]:
    workspace = _table(root / "pyproject.toml").get("workspace")
    if not isinstance(workspace, dict):
        return []
    listed, excluded = (
        {path.resolve() for pattern in workspace.get(key, ()) if pattern != "." for path in root.glob(pattern)}
        for key in ("members", "exclude")
    )
    return [root.resolve(), *sorted(path for path in listed - excluded if (path / "pyproject.toml").is_file())]


def index_tables(pyproject: Path) -> list[dict[str, Any]]:
    return UvConfig({"index": _absolute("index", _table(pyproject).get("index", []), pyproject.parent)}).indexes


def _files(folders: Collection[Path]) -> Iterator[Path]:
    if named := os.environ.get("UV_CONFIG_FILE"):
        yield Path(named).absolute()
    elif not is_true(os.environ.get("UV_NO_CONFIG")):
        for folder in (one for given in folders for one in (given, workspace_root(given)) if one):
            near = (parent / name for parent in (folder, *folder.parents) for name in ("uv.toml", "pyproject.toml"))
            yield from filter(None, [next(filter(_table, near), None)])
        yield Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "uv", "uv.toml")
        shared = [*(os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(":"), "/etc"]
        yield from list(filter(os.path.isfile, (Path(folder, "uv", "uv.toml") for folder in shared)))[:1]


def _table(path: Path) -> dict[str, Any]:
    if not os.path.isfile(path) or (path.name == "pyproject.toml" and b"uv" not in path.read_bytes()):
        return {}
    toml = TomlFile.read(path)
    found = toml.get("tool", "uv") if path.name == "pyproject.toml" else toml.data
    return found if isinstance(found, dict) else {}


def _absolute(key: str, value: Any, folder: Path) -> Any:
    """Returns the value with its paths absolute, since they start at the folder of the file that has them."""
    if isinstance(value, list):
        return [_absolute(key, item, folder) for item in value]
    if key == "index" and isinstance(value, dict):
        return {k: _absolute("index-url", v, folder) if k == "url" else v for k, v in value.items() if k in _INDEX_KEYS}
    return str(folder / value) if key in _PLACES and isinstance(value, str) and "://" not in value else value


def _package(requirement: object) -> str:
    return canonicalize_name(re.split(r"[^\w.-]", str(requirement).strip())[0])
