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
from urllib.parse import urlsplit

from compat.index.sources import Place, credentials, origin, without_credentials
from compat.system import uv
from compat.system.uv_config import UvConfig

_SECONDS = 60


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

    def is_verified(self, url: str) -> bool:
        """Returns whether the address has to show a trusted certificate."""
        given = self.config.get("allow-insecure-host", "UV_INSECURE_HOST") or ()
        if isinstance(given, str):
            given = given.split()
        insecure = {str(host).rstrip("/") for host in given}
        parts = urlsplit(url)
        spellings = {"*", parts.hostname, parts.netloc, origin(url), f"{parts.scheme}://{parts.hostname}"}
        return not insecure & spellings

    def proxies(self, url: str) -> dict[str, str]:
        """Returns the proxy that uv's settings give the address, by scheme. The variables are left to requests."""
        from requests.utils import should_bypass_proxies

        scheme = urlsplit(url).scheme
        proxy = self.config.values.get(f"{scheme}-proxy")
        exempt = self.config.values.get("no-proxy") or ()
        if not proxy or "*" in exempt or (exempt and should_bypass_proxies(url, ",".join(exempt))):
            return {}
        return {scheme: proxy}

    def certificates(self) -> tuple[str, ...]:
        """Returns the files with the certificates that the user trusts, or none if the usual ones apply."""
        paths = [os.environ.get("SSL_CERT_FILE", "")]
        for folder in os.environ.get("SSL_CERT_DIR", "").split(os.pathsep):
            # uv reads files of any name, and OpenSSL would find only those that are named by their hash.
            with contextlib.suppress(OSError):
                paths += [os.path.join(folder, name) for name in os.listdir(folder)]
        files = {os.path.realpath(path) for path in paths if os.path.isfile(path)}
        if not files and (self.config.is_on("system-certs") or self.config.is_on("native-tls")):
            import ssl

            system_file = ssl.get_default_verify_paths().cafile
            if system_file:
                files.add(system_file)
        return tuple(sorted(files))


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
    return named if any(named) else credentials(place.url)


def _basic(user: str, password: str) -> str:
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


def _output(argv: Sequence[str], given: str = "") -> str:
    with contextlib.suppress(OSError, subprocess.TimeoutExpired):
        done = subprocess.run(argv, input=given, capture_output=True, text=True, env=uv.environment(), timeout=_SECONDS)
        return "" if done.returncode else done.stdout
    return ""
