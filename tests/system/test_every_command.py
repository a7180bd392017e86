"""Each command in a user's order: as this Python is, and without what Windows lacks."""

import argparse

import pytest
from support import wheels
from support.project import COULD_NOT_TELL, HOLDS, STALE

from compat.cli import arguments

# The libraries that have other ways on Windows do their part first.
WITHOUT_POSIX = """\
import os, sys
import asyncio, platform, psutil, shutil, subprocess, tempfile
platform.uname()
for module in ("fcntl", "grp", "pty", "pwd", "resource", "termios"):
    sys.modules[module] = None
for function in ("getuid", "geteuid", "getpgid", "killpg", "sched_getaffinity", "setsid", "uname", "wait4"):
    delattr(os, function)
"""
LOG = "c++: fatal error: Killed signal terminated program cc1plus\n"
WHEEL = "demo-1-py3-none-any.whl"
COMMANDS = [
    # The command, its exit code, and that where no cell can run.
    ("init", 0, 0),
    ("list", 0, 0),
    ("lint", 0, 0),
    ("doctor", 0, 0),
    ("scan", 1, 1),
    ("scan", 1, 1),
    ("floors", 0, 0),
    ("verify", 1, 3),
    ("verify", 1, 3),
    ("report", 1, 3),
    ("run fakefw -- true", 0, 3),
    ("find fakefw", 1, 3),
    ("fix --guards --to fakefw==1.2.0", 0, 0),
    (f"verify fakefw --wheel ../{WHEEL}", 0, 3),
    (f"audit ../{WHEEL} --against fakefw==1.2.0", 0, 0),
    ("explain ../build.log", 0, 0),
    ("ci github --install .", 0, 0),
    ("ci gitlab --install .", 0, 0),
    ("ci plan", 0, 0),
    ("ci run", 0, 3),
    ("ci merge", 0, 3),
    ("cache", 0, 0),
    ("cache prune", 0, 0),
]


def commands_of(parser):
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, command in action.choices.items():
                steps = list(commands_of(command))
                yield from [f"{name} {step}" for step in steps] or [name]


def test_no_command_is_left_out():
    for name in commands_of(arguments.parser()):
        assert any(f"{command} ".startswith(f"{name} ") for command, _, _ in COMMANDS), name


@pytest.mark.parametrize("is_posix", [True, False], ids=["posix", "without fcntl"])
def test_each_command_works_or_could_not_tell(project, tmp_path, is_posix):
    project.native("fakefw::newer()", code="from fakefw import newer\nfrom demo import _C")
    # A name that needs an alias on Linux, as every path on Windows would.
    project.env["COMPAT_CACHE_DIR"] = str(tmp_path / ("cache" if is_posix else "a cache"))
    (tmp_path / "build.log").write_text(LOG)
    files = {"demo/__init__.py": "", "demo/libown.so": wheels.library("int f() { return 1; }")}
    wheels.wheel(tmp_path, "demo", "1", files, ["fakefw>=1.2.0"])
    if not is_posix:
        (tmp_path / "sitecustomize.py").write_text(WITHOUT_POSIX)
        project.env["PYTHONPATH"] = str(tmp_path)
    project.env["COMPAT_CELL"] = project.compat("list", "--json").cell["id"]

    runs = {}
    for command, on_posix, elsewhere in COMMANDS:
        run = runs[command] = project.compat("--json", *command.split())
        assert run.code == (on_posix if is_posix else elsewhere), (command, run)
    assert runs["verify"].summary == (STALE if is_posix else COULD_NOT_TELL)
    assert runs["ci merge"].summary == (HOLDS if is_posix else COULD_NOT_TELL)
