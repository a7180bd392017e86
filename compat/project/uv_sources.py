"""Where a project's [tool.uv.sources], and its workspace's, say that packages come from."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from packaging.markers import InvalidMarker, Marker
from packaging.utils import canonicalize_name

from compat.index import Place
from compat.index.routes import Route
from compat.system import uv_config
from compat.system.errors import UsageError
from compat.system.tomlfile import TomlFile

_ADDRESS = ("git", "rev", "tag", "branch", "url", "subdirectory")


def read(project: Path, markers: Mapping[str, str], extras: Collection[str] = ()) -> dict[str, Route]:
    """Returns the sources that apply. A dependency that is a folder adds its own, for the packages that have none."""
    found: dict[str, Route] = {}
    folders = [project.resolve()]
    for folder in folders:
        root = uv_config.workspace_root(folder)
        files = [path for one in dict.fromkeys([folder, root or folder]) if (path := one / "pyproject.toml").is_file()]
        for toml in map(TomlFile.read, files):
            for name, given in (toml.get("tool", "uv", "sources") or {}).items():
                try:
                    entries = given if isinstance(given, list) else [given]
                    entry = next((one for one in entries if _applies(one, markers, extras)), None)
                    if entry and (name := canonicalize_name(name)) not in found:
                        route = found[name] = _route(name, entry, toml.file.path.parent, files, root)
                        if isinstance(route, dict) and "path" in route and Path(route["path"]) not in folders:
                            folders.append(Path(route["path"]))
                except (ValueError, InvalidMarker) as error:
                    line = toml.line(("tool", "uv", "sources", name))
                    raise UsageError(f"{toml.file.path}:{line}: tool.uv.sources.{name}: {error}") from None
    return found


def _applies(entry: object, markers: Mapping[str, str], extras: Collection[str]) -> bool:
    if not isinstance(entry, dict):
        raise ValueError("expected a table")
    is_chosen = "group" not in entry and ("extra" not in entry or entry["extra"] in extras)
    return is_chosen and ("marker" not in entry or Marker(str(entry["marker"])).evaluate(dict(markers)))


def _route(name: str, entry: Mapping[str, Any], folder: Path, files: Collection[Path], root: Path | None) -> Route:
    if "index" in entry:
        for table in (table for path in files for table in uv_config.index_tables(path)):
            if table.get("name") == entry["index"]:
                return Place.of(table)
        raise ValueError(f'no [[tool.uv.index]] is called "{entry["index"]}"')
    if entry.get("workspace"):
        for member in uv_config.members(root) if root else [folder]:  # uv takes a lone project for a workspace
            if canonicalize_name(str(TomlFile.read(member / "pyproject.toml").get("project", "name"))) == name:
                return {"path": str(member)}
        raise ValueError("the workspace has no member of this name")
    if "path" in entry:
        return {"path": str((folder / str(entry["path"])).resolve())}
    return {key: str(entry[key]) for key in _ADDRESS if key in entry}
