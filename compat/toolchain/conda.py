"""Programs from conda-forge, without root."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path

from compat.system import cache, process
from compat.system.errors import Unavailable
from compat.system.paths import search_path
from compat.system.progress import Progress
from compat.system.redact import mask

_TIME_LIMIT = 1800


def _channel() -> str:
    return os.environ.get("COMPAT_CONDA_CHANNEL") or "conda-forge"


def _prefix(name: str, specs: list[str]) -> Path:
    return cache.plain_alias(cache.area("tools")) / f"{name}-{cache.key(specs)[:8]}"


def kept(name: str, specs: list[str]) -> Path | None:
    prefix = _prefix(name, specs)
    return prefix if (prefix / ".complete").exists() else None


def fetch(name: str, specs: list[str], size: int, progress: Progress) -> Path:
    """Returns the prefix that holds `specs`. `size` is an estimate of the disk that it takes."""
    prefix = _prefix(name, specs)
    with cache.locked(prefix):
        if kept(name, specs):
            return prefix
        progress(f"fetching {name} from conda-forge")
        cache.require_space(prefix.parent, size, name)
        cache.remove(prefix)
        # In a child, so that its memory is given back and a stalled download can be stopped.
        script = Path(__file__).with_name("conda_install.py")
        argv = [sys.executable, str(script), _channel(), str(prefix), str(prefix.parent / "downloads"), *specs]
        done = process.capture(argv, timeout=_TIME_LIMIT)
        if done.code:
            why = mask(done.err.strip())[:400] or process.describe_exit(done.code)
            raise Unavailable(
                "missing-tool", f"cannot fetch {name} from conda-forge: {why}", "Install it by hand.", name
            )
        (prefix / ".complete").touch()
    return prefix


def packages_in(prefix: Path) -> list[str]:
    """Returns the name, version and build of each. The same specs give others once the cache has been pruned."""
    return sorted(record.stem for record in prefix.glob("conda-meta/*.json"))


def variables(prefix: Path, env: Mapping[str, str]) -> dict[str, str]:
    """Returns what lets builds and programs find the prefix's contents before the system's."""
    folders: dict[str, list[str]] = {
        "PATH": ["bin"],
        "CPATH": ["include"],
        "LIBRARY_PATH": ["lib"],
        "LD_LIBRARY_PATH": ["lib"],
        "PKG_CONFIG_PATH": ["lib/pkgconfig", "share/pkgconfig"],
        "CMAKE_PREFIX_PATH": [""],
    }
    return {name: search_path(*(prefix / one for one in some), env.get(name)) for name, some in folders.items()}
