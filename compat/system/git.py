"""Asks git about the user's repository."""

import json
import os
import tempfile
from pathlib import Path

from compat.system import process

LOCATION = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
"""Set inside git hooks; they would lead a build in the copy back to the user's repository."""


def run(folder: Path, *args: str | Path, index: Path | None = None) -> str | None:
    """Returns git's output, or None if it fails. `index` is a file to use in place of the user's index."""
    env = {name: value for name, value in os.environ.items() if name not in LOCATION} | {"GIT_OPTIONAL_LOCKS": "0"}
    if index:
        env["GIT_INDEX_FILE"] = str(index)
    argv = ["git", "-C", folder, *args]
    done = process.capture(argv, env=env, timeout=600)
    if done.code and "safe.directory" in done.err:
        # In a CI container the checkout belongs to another user. Its code is about to be built, so it is trusted.
        # Some gits take that only from a file, and none passes a `-c` on to the other end of a clone.
        with tempfile.NamedTemporaryFile("w", encoding="utf-8") as config:
            xdg = os.path.join(env.get("XDG_CONFIG_HOME") or "~/.config", "git", "config")
            users = [env["GIT_CONFIG_GLOBAL"]] if env.get("GIT_CONFIG_GLOBAL") else [xdg, "~/.gitconfig"]
            config.writelines(f"[include]\npath = {json.dumps(path, ensure_ascii=False)}\n" for path in users)
            config.write("[safe]\ndirectory = *\n")
            config.flush()
            done = process.capture(argv, env={**env, "GIT_CONFIG_GLOBAL": config.name}, timeout=600)
    return done.out if done.code == 0 else None
