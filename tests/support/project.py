import json
import os
import re
import shutil
import subprocess
import sys
import textwrap
import time
from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest

COMPAT = str(Path(sys.executable).with_name("compat"))

PYPROJECT = """\
[build-system]
requires = {build}
build-backend = "{backend}"

[project]
name = "demo"
version = "1"
dependencies = {dependencies}
"""
BACKEND = """\
import glob, json, re, zipfile
def build_wheel(out, *_, **__):
    {before}
    requires = json.loads(re.search(r"dependencies = (.*)", open("pyproject.toml").read())[1])
    with zipfile.ZipFile(out + "/demo-1-py3-none-any.whl", "w") as wheel:
        for name in glob.glob("demo/**/*.*", recursive=True):
            wheel.write(name)
        wheel.writestr("demo-1.dist-info/METADATA", "Metadata-Version: 2.1\\nName: demo\\nVersion: 1\\n" + "".join(f"Requires-Dist: {{one}}\\n" for one in requires))
        wheel.writestr("demo-1.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n")
        wheel.writestr("demo-1.dist-info/RECORD", "")
    return "demo-1-py3-none-any.whl"
"""
SOURCE = """\
#include <Python.h>
#include <fakefw/api.h>
static PyModuleDef definition = {{PyModuleDef_HEAD_INIT, "_C"}};
PyMODINIT_FUNC PyInit__C() {{
  PyObject* module = PyModule_Create(&definition);
  PyModule_AddIntConstant(module, "value", {value});
  return module;
}}
"""
SETUP = """\
import os, shutil, subprocess, sys
import fakefw
from setuptools import Extension, setup
modules = [Extension("demo._C", ["csrc/ext.cpp"], include_dirs=[fakefw.include], extra_compile_args=["-O0", "-g0"])]
{before}
setup(packages=["demo"], ext_modules=modules)
"""


@dataclass
class Run:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def cell(self):
        return self.json["cells"][0]

    @property
    def framework(self):
        return next(iter(self.json["frameworks"].values()))

    @property
    def summary(self):
        return self.code, self.cell["verdict"], self.cell["blame"], self.framework["drift"]

    @property
    def attempts(self):
        """Each but a cell's first gives its reason."""
        return len(re.findall(r"(?m)^compat: \S+: (started|trying|running|going on|starting again|building)", self.err))

    def __repr__(self):
        return f"exit {self.code}\n{self.out[-3500:]}\n{self.err[-1500:]}"


HOLDS = (0, "pass", None, "holds")
STALE = (1, "fail", "release", "stale")
PROJECTS_FAULT = (1, "fail", "project", "unknown")
COULD_NOT_TELL = (3, "inconclusive", "machine", "unknown")


class Project:
    def __init__(self, root, env):
        self.root, self.env = root, env
        root.mkdir(parents=True, exist_ok=True)

    def write(self, files):
        for name, content in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).encode())
        return self

    def read(self, name):
        return (self.root / name).read_text()

    def matrix(self, text="", framework="fakefw"):
        return self.write({"matrix.toml": f"[framework.{framework}]\n{textwrap.dedent(text)}\n"})

    def manifest(self, dependencies, build=("setuptools", "fakefw"), backend="setuptools.build_meta"):
        text = PYPROJECT.format(build=json.dumps(build), backend=backend, dependencies=json.dumps(dependencies))
        return self.write({"pyproject.toml": text})

    def pure(self, code="", dependencies=("fakefw>=1.0",), framework="fakefw", build=(), before=""):
        """With a backend of its own, which starts far sooner than setuptools. `before` runs in the build."""
        text = PYPROJECT.format(build=json.dumps(build), backend="backend", dependencies=json.dumps(dependencies))
        manifest = text.replace("[project]", 'backend-path = ["tools"]\n[project]')
        backend = BACKEND.format(before=before or "pass")
        files = {"pyproject.toml": manifest, "tools/backend.py": backend, "demo/__init__.py": code}
        return self.matrix(framework=framework).write(files)

    def native(self, value="fakefw::base()", bound=">=1.0", before="", code="from demo import _C"):
        files = {"csrc/ext.cpp": SOURCE.format(value=value), "demo/__init__.py": code}
        files["setup.py"] = SETUP.format(before=textwrap.dedent(before))
        return self.manifest([f"fakefw{bound}"]).matrix().write(files)

    def start(self, *argv, **env):
        merged = {name: value for name, value in {**self.env, **env}.items() if value is not None}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(argv, cwd=self.root, env=merged, text=True, errors="replace", **pipes)

    def call(self, *argv, **env):
        with self.start(*argv, **env) as child:
            out, err = child.communicate(timeout=600)
        return Run(child.returncode, out, err)

    def compat(self, *arguments, **env):
        run = self.call(COMPAT, *arguments, **env)
        assert "Traceback (most recent call last)" not in run.err, run
        return run

    def verify(self, *arguments, **env):
        return self.compat("verify", "--json", *arguments, **env)

    def git(self, *arguments):
        if not shutil.which("git"):
            pytest.skip("git is not installed")
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "protocol.file.allow=always"]
        run = self.call("git", *identity, *arguments)
        assert run.code == 0, run
        return run.out

    def commit(self):
        for command in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "start"]):
            self.git(*command)
        return self

    def script(self, name, body):
        """An executable outside the project. Returns its path."""
        path = self.root.parent / "bin" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"#!/bin/sh\n{textwrap.dedent(body)}\n")
        path.chmod(0o755)
        return str(path)

    @property
    def path_with_scripts(self):
        return f"{self.root.parent / 'bin'}{os.pathsep}{self.env['PATH']}"

    def survivors(self):
        """Processes that a run in this project started, and that still live."""
        found = []
        for process in psutil.process_iter(["environ", "status", "name"]):
            if (process.info["environ"] or {}).get("TEST_PROJECT") == str(self.root) and process.info[
                "status"
            ] != "zombie":
                found.append(process.info["name"])
        return found


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
