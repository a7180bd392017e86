"""Where uv would look for packages."""

import re
import socket
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache as memoized
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from packaging.version import Version

from compat.system import process, uv
from compat.system.errors import Unavailable, UsageError
from compat.system.redact import mask
from compat.system.uv_config import UvConfig

_CREDENTIALS = re.compile(r"(?<=://)([^/]*)@")
"""`urlsplit` refuses a password with a bracket, which uv takes, and quotes it in the error."""


@dataclass(frozen=True)
class Place:
    """An index, or a flat page or folder of wheels."""

    url: str
    name: str = ""
    is_flat: bool = False
    absent_codes: tuple[int, ...] = ()
    """The HTTP codes, beside 404, with which it says that it lacks a package."""

    @classmethod
    def at(cls, url: str) -> "Place":
        folder = local_path(url)
        return cls(url, is_flat=bool(folder and any(folder.glob("*.whl"))))

    @classmethod
    def of(cls, table: Mapping[str, Any]) -> "Place":
        """Reads one of uv's `index` tables."""
        codes = tuple(table.get("ignore-error-codes", ()))
        return cls(str(table["url"]), str(table.get("name", "")), table.get("format") == "flat", codes)


@dataclass(frozen=True)
class Sources:
    indexes: tuple[Place, ...]
    """In order of priority."""
    links: tuple[Place, ...] = ()
    """These add to any index."""
    strategy: str = "first-index"

    @classmethod
    def of_uv(cls, folder: Path, config: UvConfig) -> "Sources":
        # Asking uv keeps its default address, and its precedence of variables, out of compat.
        flags = ["--emit-index-url", "--emit-find-links", "--no-header", "--offline"]
        done = _compile(config, folder, "", flags, uv.environment())
        if done.code:
            message = f"uv cannot start in {folder}: {' '.join(mask(done.err).split())}"
            if "error: Failed to parse" in done.err or "invalid value" in done.err:
                raise UsageError(message)
            causes = {"No space left": "disk-full", "Read-only": "read-only", "Permission denied": "read-only"}
            cause = next((cause for said, cause in causes.items() if said in done.err), "system-error")
            raise Unavailable(cause, message, "Give COMPAT_CACHE_DIR a writable folder with free space.")
        described = {_plain(place.url): place for place in map(Place.of, reversed(config.indexes))}

        def given(flag: str) -> list[Place]:
            found = re.findall(rf"(?m)^--{flag} (.+)$", done.out)
            urls = [url if "://" in url else str(folder / url) for url in found]
            return [described.get(_plain(url), Place(url)) for url in urls]

        return cls(
            () if config.is_on("no-index") else (*given("extra-index-url"), *given("index-url")),
            tuple(replace(place, is_flat=True) for place in given("find-links")),
            config.get("index-strategy") or cls.strategy,
        )


def newest_allowed(name: str, folder: Path, config: UvConfig) -> Version | None:
    """Returns the newest release that `exclude-newer` lets through on any Python, as uv reads that setting."""
    flags = ["--no-deps", "--no-header", "--universal", "--python-version=3.8"]
    done = _compile(config, folder, name, flags, uv.environment())
    versions = re.findall(r"(?m)^[\w.-]+==(\S+)", done.out)
    return max((Version(Version(text).public) for text in versions), default=None)


@memoized
def torch_backends() -> str:
    """Returns the address under which PyTorch keeps an index for each of its builds.

    uv names it only in the error for a request that failed, so it is given a proxy that refuses every connection.
    """
    env = {"UV_HTTP_RETRIES": "0", "UV_NO_WRAP": "1", "NO_COLOR": "1"}
    for name, value in uv.environment().items():
        # The user's settings could keep uv from asking, or lead it past that proxy.
        if not name.startswith("UV_") and not name.upper().endswith("_PROXY"):
            env[name] = value
    with socket.socket() as proxy:
        # Bound and never listening: no other program can have the port.
        proxy.bind(("127.0.0.1", 0))
        env["HTTPS_PROXY"] = f"http://127.0.0.1:{proxy.getsockname()[1]}"
        done = _compile(UvConfig({}), Path.cwd(), "torch", ["--torch-backend=cpu", "--no-cache"], env)
    found = re.search(r"(https://\S+)/cpu/torch/", done.err)
    if not found:
        raise Unavailable("no-index", "uv does not say where PyTorch's indexes are", "Set `backend-mirror`.")
    return found[1]


def _compile(
    config: UvConfig, folder: Path, wanted: str, flags: Sequence[str], env: Mapping[str, str]
) -> process.Captured:
    with config.command("pip", "compile", *flags, "--python", sys.executable) as (argv, scratch):
        listing = scratch / "wanted.in"
        listing.write_text(wanted)
        return process.capture([*argv, str(listing)], cwd=folder, env=env)


def _plain(url: str) -> str:
    return without_credentials(url).rstrip("/")


def local_path(place: str) -> Path | None:
    if place.startswith("file:"):
        from urllib.request import url2pathname

        return Path(url2pathname(urlsplit(place).path))
    return None if "://" in place else Path(place)


def origin(url: str) -> str:
    parts = urlsplit(without_credentials(url))
    return f"{parts.scheme}://{parts.netloc}"


def credentials(url: str) -> tuple[str, str]:
    """Returns the user and the password in an address."""
    found = _CREDENTIALS.search(url)
    user, _, password = (found[1] if found else "").partition(":")
    return unquote(user), unquote(password)


def without_credentials(url: str) -> str:
    return _CREDENTIALS.sub("", url)
