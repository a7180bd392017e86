"""A plain install builds in isolation, on the newest release that the build requirement admits."""

import pytest
from support import wheels
from support.project import HOLDS

CONDITIONAL = (1, "pass", None, "conditional")
FFI = "jaxlib/include/xla/ffi/api/c_api.h"


def header(minor):
    return f'#define XLA_FFI_API_MAJOR 0\n#define XLA_FFI_API_MINOR {minor}\n#define HANDLER "XLA_FFI_CallFrame"\n'


def extension(project, framework, build, top, value, folders):
    project.native(value, code=f"import {framework}\nfrom demo import _C")
    source = project.read("csrc/ext.cpp").replace("#include <fakefw/api.h>", top)
    setup = project.read("setup.py").replace("[fakefw.include]", folders).replace("fakefw", framework)
    project.write({"csrc/ext.cpp": source, "setup.py": setup})
    return project.manifest([f"{framework}>=3.0"], ["setuptools", build]).matrix("", framework)


@pytest.fixture
def on_jax(project, published):
    for release, minor in {"3.0.0": 1, "3.1.0": 1, "3.2.0": 2}.items():
        init = "import jaxlib\ninclude = jaxlib.__path__[0] + '/include'"
        wheels.wheel(
            published, "jax", release, {"jax/__init__.py": init, "jax/numpy.py": wheels.ARRAYS}, [f"jaxlib=={release}"]
        )
        wheels.wheel(published, "jaxlib", release, {"jaxlib/__init__.py": "", FFI: header(minor)})

    def make(build, value="(long) HANDLER", folders="[jax.include]"):
        return extension(project, "jax", build, '#include "xla/ffi/api/c_api.h"', value, folders)

    return make


def test_handlers_of_newer_headers(on_jax):
    project = on_jax("jax>=3.0")
    for is_reused in (False, True):
        run = project.verify()
        assert (run.summary, run.cell["wheel_reused"]) == (CONDITIONAL, is_reused), run
    assert "A plain install builds on jax 3.2.0, and jax 3.0.0 cannot load that." in project.compat("report").out
    assert project.verify("--latest").code == 0
    assert project.matrix("build-isolation = false", "jax").verify().summary == HOLDS


def test_a_build_requirement_whose_headers_have_the_floors_version(on_jax):
    assert on_jax("jax<3.2").verify().summary == HOLDS


def test_a_binary_with_no_handler(on_jax):
    assert on_jax("jax", value="1").verify().summary == HOLDS


def test_a_project_with_its_own_headers(on_jax):
    assert on_jax("jax", folders='["own"]').write({"own/xla/ffi/api/c_api.h": header(1)}).verify().summary == HOLDS


@pytest.mark.parametrize(
    ("build", "call", "expected"),
    [
        ("torch", "c10::unstable()", CONDITIONAL),
        ("torch<3.1", "c10::unstable()", HOLDS),
        ("setuptools", "c10::unstable()", HOLDS),
        ("torch", "aoti_torch_stable()", HOLDS),
    ],
)
def test_the_abi_of_torch(project, published, build, call, expected):
    declared = 'namespace c10 { int unstable(); } extern "C" int aoti_torch_stable();'
    library = wheels.library(declared.replace("();", "() { return 1; }"))
    init = "import ctypes\nctypes.CDLL(__path__[0] + '/lib/libc10.so', ctypes.RTLD_GLOBAL)\n"
    init += wheels.ARRAYS + "\n    item = sum"
    wheels.wheel(published, "numpy", "1", {"numpy.py": ""})
    for release in ("3.0.0", "3.0.1", "3.1.0"):
        wheels.wheel(published, "torch", release, {"torch/__init__.py": init, "torch/lib/libc10.so": library})
    run = extension(project, "torch", build, declared, call, "[]").verify()
    assert run.summary == expected, run


@pytest.mark.parametrize(
    ("files", "is_waived"),
    [
        ({"README.md": "```\npip install demo --no-build-isolation\n```"}, True),
        ({"README.md": "pip install --no-build-isolation \\\n  git+https://example.invalid/a/demo.git@v1"}, True),
        ({"docs/install.rst": "    python setup.py install"}, True),
        ({"README.md": "pip install --no-build-isolation -e '.[test]'"}, True),
        ({"uv.toml": 'no-build-isolation-package = ["Demo"]'}, True),
        ({"uv.toml": 'extra-build-dependencies.demo = [{ requirement = "torch", match-runtime = true }]'}, True),
        ({"README.md": "pip install flash-attn --no-build-isolation\npip install demo"}, False),
        ({"README.md": "pip install demo\n\nTo develop: `pip install -e . --no-build-isolation`"}, False),
        ({"README.md": "git clone x/demo.git && cd demo\npip install --no-build-isolation ."}, True),
        ({"README.md": "cd apex\npip install --no-build-isolation .\ncd ..\npip install demo"}, False),
        ({"README.md": "Never run `python setup.py install`."}, False),
        ({"README.md": "pip install .\nOr, to be quick:\npip install . --no-build-isolation"}, False),
        ({"uv.toml": 'no-build-isolation-package = ["flash-attn"]'}, False),
    ],
)
def test_init_takes_the_setting_from_the_projects_instructions(project, files, is_waived):
    project.manifest(["torch>=3.0"], ["setuptools", "torch"]).write({"demo/__init__.py": "", **files})
    assert project.compat("init").code == 0
    assert ("build-isolation = false" in project.read("matrix.toml")) == is_waived
