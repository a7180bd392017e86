"""An extension for the made-up torch, whose floor is 3.3.0 unless its build adapts."""

import textwrap

from support import wheels
from support.project import SOURCE

SETUP = """\
import importlib.util, os, subprocess, sys
import torch
from setuptools import setup
from torch.utils.cpp_extension import CppExtension, include
extension, newer = CppExtension("demo._C", ["csrc/ext.cpp"]), True
{before}
extension.define_macros = [("NEWER", "1")] * newer
setup(packages=["demo"], ext_modules=[extension])
"""
VALUE = "\n#ifdef NEWER\nc10::newer() +\n#endif\nc10::base()"


def extension(project, published, before="", newer_from="3.3.0", matrix="jobs = 2"):
    wheels.torch(published, newer_from)
    project.manifest(["torch>=3.0"], ["setuptools", "torch"]).matrix(f"sccache = false\n{matrix}", "torch")
    files = {"demo/__init__.py": "", "csrc/ext.cpp": SOURCE.replace("fakefw/", "c10/").format(value=VALUE)}
    return project.write({**files, "setup.py": SETUP.format(before=textwrap.dedent(before))})


def find(project):
    return project.compat("find", "torch", "--json")


def installed(run):
    return [cell["version"] for cell in run.json["cells"] if not cell["rehearsed"]]
