"""The credentials and certificates with which uv would reach an address."""

import base64
import contextlib
import json
import os
import re
import shutil
import subprocess
import threading
from collections.abc import Iterator, Sequence
from functools import cache as memoized
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote, urlsplit

from compat.index.sources import Place, origin, without_credentials
from compat.system import cache, uv
from compat.system.textfile import write_atomically
from compat.system.uv_config import UvConfig

_SECONDS = 60
_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[^-]*-----END CERTIFICATE-----")
_BUNDLING = threading.Lock()


class Access:
    def __init__(self, config: UvConfig, more: Sequence[Place] = ()) -> None:
        """`more` are the indexes that uv's own settings do not name."""
        self.config = config
        self._logins = {
            without_credentials(place.url).rstrip("/"): login
            for place in reversed([*more, *_places(config)])
            if any(login := _login(place))
        }
        self._answers: dict[str, str | None] = {}
        self._lock = threading.Lock()

    def authorization(self, url: str) -> str | None:
        """Returns the header of the index that the address is under, or else of another on its host.

        netrc is left to requests.
        """
        base = self._base(url)
        user, password = self._logins.get(base, ("", ""))
        return self._answers.get(base) or (_basic(user, password) if user or password else None)

    def after_refusal(self, url: str) -> bool:
        """Asks uv's store and the keyring, and returns whether either has credentials for the address."""
        base = self._base(url)
        user, password = self._logins.get(base, ("", ""))
        with self._lock:
            if not (password or self._answers.get(base)) and url not in self._answers:
                self._answers[url] = self._answers[base] = self._stored(url, user) or self._in_keyring(base, user)
            return bool(self._answers.get(base))

    def _base(self, url: str) -> str:
        same_host = [base for base in self._logins if origin(base) == origin(url)]
        return max(same_host, key=lambda base: len(base) if url.startswith(f"{base}/") else 0, default=origin(url))

    def _stored(self, url: str, user: str) -> str | None:
        asked = json.dumps({"uri": url.replace("://", f"://{user}@", 1) if user else url})
        with self.config.command("auth", "helper", "--protocol=bazel", "get") as (argv, _):
            reply = _output(argv, asked)
        with contextlib.suppress(ValueError, LookupError):
            return str(json.loads(reply)["headers"]["Authorization"][0])
        return None

    def _in_keyring(self, base: str, user: str) -> str | None:
        if not (user and self.config.get("keyring-provider") == "subprocess" and shutil.which("keyring")):
            return None
        replies = (_output(["keyring", "get", service, user]) for service in (base, urlsplit(base).netloc))
        return next((_basic(user, reply.rstrip("\r\n")) for reply in replies if reply.strip()), None)

    def verification(self, url: str) -> bool | str:
        """Returns what requests takes as `verify`."""
        given = self.config.get("allow-insecure-host", "UV_INSECURE_HOST") or ()
        parts = urlsplit(url)
        insecure = {host.rstrip("/") for host in (given.split() if isinstance(given, str) else map(str, given))}
        spellings = {"*", parts.hostname, parts.netloc, origin(url), f"{parts.scheme}://{parts.hostname}"}
        return False if insecure & spellings else self._bundle or True

    @cached_property
    def _bundle(self) -> str | None:
        with _BUNDLING:
            named = _bundle_of(os.environ.get("SSL_CERT_FILE", ""), os.environ.get("SSL_CERT_DIR", ""), cache.root())
        if not named and (self.config.is_on("system-certs") or self.config.is_on("native-tls")):
            import ssl

            return ssl.get_default_verify_paths().cafile
        return named


@memoized
def _bundle_of(file: str, folders: str, _cache: Path) -> str | None:
    """Returns one file with the certificates of all these, each once: a system's folder has most of them thrice."""
    listed = [f"{one}/{name}" for one in filter(os.path.isdir, folders.split(os.pathsep)) for name in os.listdir(one)]
    files = list(filter(os.path.isfile, [file, *sorted(listed)]))
    if len(files) < 2:
        return next(iter(files), None)
    texts = dict.fromkeys(Path(name).read_bytes() for name in files if os.access(name, os.R_OK))
    content = b"\n".join(dict.fromkeys(found for text in texts for found in _CERTIFICATE.findall(text)))
    if not (path := cache.area("releases") / f"certificates-{cache.key(content)}.pem").exists():
        write_atomically(path, content)
    return str(path)


def _places(config: UvConfig) -> Iterator[Place]:
    for variable in ("UV_INDEX", "UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL", "UV_FIND_LINKS"):
        for item in os.environ.get(variable, "").split():
            named = re.fullmatch(r"([\w.-]+)=(.+)", item)
            yield Place(named[2], named[1]) if named else Place(item)
    yield from map(Place.of, config.indexes)
    for value in filter(None, map(config.values.get, ("index-url", "extra-index-url", "find-links"))):
        yield from map(Place, [value] if isinstance(value, str) else value)


def _login(place: Place) -> tuple[str, str]:
    prefix = f"UV_INDEX_{re.sub(r'[^A-Z0-9]', '_', place.name.upper())}_"
    named = os.environ.get(f"{prefix}USERNAME", ""), os.environ.get(f"{prefix}PASSWORD", "")
    parts = urlsplit(place.url)
    return named if any(named) else (unquote(parts.username or ""), unquote(parts.password or ""))


def _basic(user: str, password: str) -> str:
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


def _output(argv: Sequence[str], given: str = "") -> str:
    with contextlib.suppress(OSError, subprocess.TimeoutExpired):
        done = subprocess.run(argv, input=given, capture_output=True, text=True, env=uv.environment(), timeout=_SECONDS)
        return "" if done.returncode else done.stdout
    return ""
