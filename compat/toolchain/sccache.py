"""sccache, with a server that is compat's own child, so that limits, measures and kills reach its compilers."""

import contextlib
import json
import os
import re
import shutil
import socket
import tempfile
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from compat.system import cache, process
from compat.system.errors import Unavailable
from compat.system.progress import Progress
from compat.system.redact import mask_bytes
from compat.toolchain import conda

ITS_VARIABLES = re.compile(r"SCCACHE_|ACTIONS_(CACHE|RESULTS|RUNTIME)_|AWS_(ACCESS|SECRET|SESSION)_")
_REMOTE = re.compile(r"SCCACHE_(BUCKET|REDIS|GHA|MEMCACHED|GCS|AZURE|WEBDAV|OSS|CONF$)")
_NOT_THE_USERS = ("SCCACHE_SERVER_PORT", "SCCACHE_BASEDIRS", "SCCACHE_ERROR_LOG", "SCCACHE_LOG")
_START_SECONDS = 10
_STRAY_SECONDS = 10
_OLDEST = (0, 9)
_WHOLE_SOURCES = ("C/C++", "CUDA", "HIP")


def on_machine() -> str | None:
    """Returns the one on PATH, unless that is too old to listen on a socket file; or else the one that was fetched."""
    if found := shutil.which("sccache"):
        version = re.search(r"(\d+)\.(\d+)", process.capture([found, "--version"]).out)
        if not version or (int(version[1]), int(version[2])) >= _OLDEST:
            return found
    kept = conda.kept("sccache", ["sccache"])
    return str(kept / "bin" / "sccache") if kept else None


def settings() -> dict[str, str]:
    """Returns the user's. Only the server gets them, since they hold credentials."""
    return {name: value for name, value in os.environ.items() if value and ITS_VARIABLES.match(name)}


def users_folders() -> dict[str, str]:
    """Returns the variables by which the server finds the user's configuration, and a remote store's credentials."""
    return {name: os.environ[name] for name in ("HOME", "XDG_CONFIG_HOME") if name in os.environ}


def provide(progress: Progress) -> str:
    return on_machine() or str(conda.fetch("sccache", ["sccache"], 10**8, progress) / "bin" / "sccache")


@dataclass(frozen=True)
class Server:
    program: str
    env: dict[str, str]
    """What a client needs. It holds no credentials."""
    alias: Path
    """The path by which it knows the workspace."""
    note: str | None = None

    def counts(self) -> tuple[int, int] | None:
        """Returns hits and misses, one for each source."""
        argv = [self.program, "--show-stats", "--stats-format", "json"]
        try:
            stats = json.loads(process.capture(argv, env=self.env, timeout=_START_SECONDS).out)["stats"]
            hits, misses = (
                sum(stats[key]["counts"].get(kind, 0) for kind in _WHOLE_SOURCES)
                for key in ("cache_hits", "cache_misses")
            )
        except (ValueError, KeyError, Unavailable):
            return None
        return hits, misses


@contextlib.contextmanager
def serve(program: str, alias: Path, env: Mapping[str, str]) -> Iterator[Server]:
    """Uses the remote store that `env` names; if that does not answer, the folder that goes with `alias`."""
    # A socket's path may have about 100 bytes.
    short = None if len(tempfile.gettempdir()) < 60 else "/tmp"
    with tempfile.TemporaryDirectory(prefix="compat-", dir=short) as name:
        scratch = Path(name)
        (scratch / "config").touch()
        own = {
            "SCCACHE_DIR": str(cache.area("sccache") / alias.name),
            "SCCACHE_SERVER_UDS": str(scratch / "socket"),
            "SCCACHE_IDLE_TIMEOUT": "0",
            # Direct mode can return another tree's object.
            "SCCACHE_DIRECT": "false",
        }
        local_only = {**own, "SCCACHE_CONF": str(scratch / "config")}
        # A client that finds the server gone starts a daemon, which no kill of ours reaches, so it must end by itself.
        client = {**local_only, "SCCACHE_IDLE_TIMEOUT": str(_STRAY_SECONDS)}
        given = {name: value for name, value in env.items() if name not in _NOT_THE_USERS}
        local = {name: value for name, value in given.items() if not ITS_VARIABLES.match(name)}
        has_remote = any(map(_REMOTE.match, given)) or os.path.isfile(os.path.expanduser("~/.config/sccache/config"))
        note = None
        for attempt in [{**given, **own}, *([{**local, **local_only}] if has_remote else [])]:
            with _started(program, attempt, scratch) as listening:
                if listening:
                    yield Server(program, client, alias, note)
                    return
            why = " ".join(mask_bytes((scratch / "log").read_bytes()).decode(errors="replace").split())[:200]
            note = f"sccache's remote store did not answer, so its local folder was used ({why or 'timed out'})"
        raise Unavailable("compiler-cache", f"its server does not start: {why or 'timed out'}")


@contextlib.contextmanager
def _started(program: str, env: Mapping[str, str], scratch: Path) -> Iterator[bool]:
    env = {**env, "SCCACHE_START_SERVER": "1", "SCCACHE_NO_DAEMON": "1"}
    with (scratch / "log").open("wb") as log, process.started([program], cwd=scratch, env=env, stdout=log) as server:
        deadline = time.monotonic() + _START_SECONDS
        listening = False
        while not listening and server.poll() is None and time.monotonic() < deadline:
            time.sleep(0.01)
            with socket.socket(socket.AF_UNIX) as probe:
                listening = probe.connect_ex(env["SCCACHE_SERVER_UDS"]) == 0
        yield listening
