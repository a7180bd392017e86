import base64
import hashlib
import re
import subprocess
import tarfile
import tempfile
import zipfile
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

RELEASES = ["1.0.0", "1.1.0", "1.1.1", "1.2.0", "1.3.0", "2.0.0"]
BUILD_TOOLS = ["setuptools", "setuptools-scm", "scikit-build-core", "meson-python", "ninja", "patchelf", "pytest"]
ARRAYS = "class ones(int):\n    __mul__ = lambda self, n: ones(int(self) * n)\n    sum = lambda self: self"
"""Enough of a framework to compute with."""


def wheel(folder, name, version, files, requires=(), tag="py3-none-any", extras=()):
    stem = f"{name.replace('-', '_')}-{version}"
    about = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    about += "".join(f"Provides-Extra: {extra}\n" for extra in extras)
    files = {
        f"{stem}.dist-info/METADATA": about + "".join(f"Requires-Dist: {one}\n" for one in requires),
        f"{stem}.dist-info/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
        **files,
    }
    folder.mkdir(parents=True, exist_ok=True)
    path, record = folder / f"{stem}-{tag}.whl", ""
    with zipfile.ZipFile(path, "w") as archive:
        for member, content in files.items():
            data = content if isinstance(content, bytes) else content.encode()
            info = zipfile.ZipInfo(member)
            info.external_attr = 0o100755 << 16
            archive.writestr(info, data, zipfile.ZIP_DEFLATED, 1)
            digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
            record += f"{member},sha256={digest},{len(data)}\n"
        archive.writestr(f"{stem}.dist-info/RECORD", f"{record}{stem}.dist-info/RECORD,,\n")
    return path


def sdist(folder, name, version, files):
    """Its build needs nothing, since it carries its own wheel."""
    with tempfile.TemporaryDirectory() as scratch:
        made = wheel(Path(scratch), name, version, files)
        backend = f"import shutil\ndef build_wheel(out, *_, **__):\n    shutil.copy('{made.name}', out)\n    return '{made.name}'"
        manifest = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]'
        for member, text in {**files, "backend.py": backend, "pyproject.toml": manifest}.items():
            Path(scratch, member).parent.mkdir(exist_ok=True)
            Path(scratch, member).write_text(text)
        folder.mkdir(exist_ok=True)
        with tarfile.open(folder / f"{name}-{version}.tar.gz", "w:gz") as archive:
            archive.add(scratch, f"{name}-{version}")


def library(source, *flags):
    with tempfile.TemporaryDirectory() as folder:
        command = ["g++", "-shared", "-fPIC", "-x", "c++", "-", "-x", "none", "-o", f"{folder}/out.so", *flags]
        subprocess.run(command, input=source.encode(), check=True)
        return Path(folder, "out.so").read_bytes()


def fakefw(folder, version):
    """`newer` and `layers.Norm` come with 1.2, and `older` goes in 2.0. `size` turns from 1 to 2 with 1.1."""
    has_newer, has_older = version >= "1.2", version < "2"
    header = f"#pragma once\n#define FAKEFW_VERSION {version.replace('.', '')}\nnamespace fakefw {{\n"
    header += "inline int base() { return 1; }\nint exported();\nint exported_later();\n"
    header += "inline int newer() { return 2; }\n" * has_newer + "inline int older() { return 0; }\n" * has_older
    exports = "int exported() { return 3; }" + "int exported_later() { return 4; }" * has_newer
    init = f"""\
import ctypes, os
from . import layers
from .layers import *
__version__ = "{version}"
size = {1 if version < "1.1" else 2}
include = os.path.join(os.path.dirname(__file__), "include")
ctypes.CDLL(os.path.join(os.path.dirname(__file__), "lib", "libfakefw.so"), ctypes.RTLD_GLOBAL)
"""
    files = {
        "fakefw/__init__.py": init + "def newer(): pass\n" * has_newer + "def older(): pass\n" * has_older,
        "fakefw/layers.py": "class Dense: pass\n" + "class Norm: pass\n" * has_newer,
        "fakefw/include/fakefw/api.h": header + "}\n",
        "fakefw/lib/libfakefw.so": library(f"namespace fakefw {{ {exports} }}"),
    }
    if has_newer:
        files.update({"fakefw/mesh.py": "", "fakefw/include/fakefw/mesh.h": "#pragma once\n"})
    return wheel(folder, "fakefw", version, files)


def repack(folder, names):
    """Installed packages and their dependencies as wheels again, so that the tests need no other index."""
    pending, done = list(names), set()
    while pending:
        if (name := canonicalize_name(pending.pop())) in done:
            continue
        done.add(name)
        dist = metadata.distribution(name)
        needs = map(Requirement, dist.requires or ())
        pending += [need.name for need in needs if not need.marker or need.marker.evaluate({"extra": ""})]
        scripts = {point.name for point in dist.entry_points}
        files = {}
        for file in dist.files:
            if file.parts[0] != ".." and not re.search(
                r"\.pyc$|\.dist-info/(RECORD|WHEEL|INSTALLER|REQUESTED)$", str(file)
            ):
                files[str(file)] = file.read_binary()
            elif file.parent.name == "bin" and file.name not in scripts:
                files[f"{name.replace('-', '_')}-{dist.version}.data/scripts/{file.name}"] = file.read_binary()
        wheel(folder, name, dist.version, files)


TORCH_RELEASES = ["3.0.0", "3.0.1", "3.1.0", "3.2.0", "3.2.1", "3.3.0", "3.3.1", "3.4.0", "3.5.0"]
_TORCH = """\
import heavy
from . import _C, cuda
from .torch_version import __version__
class Tensor(int):
    __mul__ = lambda self, factor: Tensor(int(self) * factor)
    sum = item = lambda self: self
ones = Tensor
"""
_CPP_EXTENSION = """\
import os, torch
include = os.path.join(os.path.dirname(os.path.dirname(__file__)), "include")
def CppExtension(name, sources):
    import setuptools
    flags = ["-O0", "-g0", f"-D_GLIBCXX_USE_CXX11_ABI={int(torch._C._GLIBCXX_USE_CXX11_ABI)}"]
    return setuptools.Extension(name, sources, include_dirs=[include], extra_compile_args=flags)
def load(name, sources, extra_cflags=()):
    import subprocess
    os.makedirs(folder := os.environ["TORCH_EXTENSIONS_DIR"], exist_ok=True)
    flags = ["-I" + include, "-D_GLIBCXX_USE_CXX11_ABI=0", *extra_cflags]
    if subprocess.call([os.environ["CXX"], *flags, "-c", *sources, "-o", f"{folder}/{name}.o"]):
        raise RuntimeError(f"Error building extension {name!r}")
"""


def torch(folder, newer_from="3.3.0"):
    """Made-up releases in torch's layout. `c10::newer` and `torch.utils.mesh` come, and `torch.older` goes, with `newer_from`."""
    for name in ("numpy", "filelock", "typing-extensions", "heavy"):
        wheel(folder, name, "1", {f"{name.replace('-', '_')}.py": ""})
    for version in TORCH_RELEASES:
        is_new = version >= newer_from
        header = "namespace c10 { inline int base() { return 1; }" + "inline int newer() { return 2; }" * is_new + "}"
        files = {
            "torch/__init__.py": _TORCH + "from . import older\n" * (not is_new),
            "torch/_C.py": "_GLIBCXX_USE_CXX11_ABI = False",
            "torch/torch_version.py": f"__version__ = '{version}'",
            "torch/cuda.py": "import os\ndef is_available(): return 'HAS_DRIVER' in os.environ",
            "torch/utils/__init__.py": "",
            "torch/utils/cpp_extension.py": _CPP_EXTENSION,
            "torch/include/c10/api.h": f"static_assert(!_GLIBCXX_USE_CXX11_ABI);\n{header}\n",
            "torch/share/cmake/Torch/TorchConfig.cmake": 'set(TORCH_CXX_FLAGS "-D_GLIBCXX_USE_CXX11_ABI=0")',
            f"torch/{'utils/mesh' if is_new else 'older'}.py": "",
            "torch/lib/notes.txt": "newer" * is_new or "older",
        }
        wheel(folder, "torch", version, files, ["heavy"])
