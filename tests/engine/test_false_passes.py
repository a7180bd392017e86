"""Each of these projects passes a plain build and import, and must not pass here."""

import shutil
import zipfile

import pytest
from support import wheels
from support.project import COULD_NOT_TELL, HOLDS, PROJECTS_FAULT, SOURCE, STALE

FALLBACK = "try:\n    from demo import _C\nexcept ImportError:\n    _C = None"


def kept_wheel(cache):
    return next(cache.glob("wheels/*/*.whl"))


def test_the_build_sees_the_floor_whatever_it_requires(project):
    project.native("fakefw::newer()").manifest(["fakefw>=1.0"], ["setuptools", "fakefw==2.0.0"])
    assert project.verify().summary == STALE


def test_a_build_on_one_release_is_never_reused_for_another(project):
    project.native("fakefw::newer()")
    assert project.verify("--version", "1.2").cell["verdict"] == "pass"
    assert project.verify().summary == STALE


def test_sccache_never_returns_another_release_or_edit(project):
    check = "checks = [{ run = [\"python\", \"-c\", \"import demo; assert demo._C.value == int('{version}'.replace('.', '')) + 0\"] }]"
    project.native("FAKEFW_VERSION").matrix(check)
    assert [project.verify("--version", v).cell["verdict"] for v in ("1.0", "1.1")] == ["pass", "pass"]
    assert project.native("FAKEFW_VERSION + 1").matrix(check).verify("--no-control").cell["verdict"] == "fail"


def test_a_stale_build_folder_is_not_used(project, own_cache):
    project.native("fakefw::newer()").verify("--version", "1.2")
    shutil.copytree(next(own_cache.glob("work/fakefw-1.2*/src/build")), project.root / "build")
    assert project.verify().summary == STALE


def test_a_check_cannot_import_the_source_tree(project):
    check = "import sys; sys.path.insert(0, '{project}'); import demo; assert demo._C.value == 1"
    project.native(code=FALLBACK).matrix(f'checks = [{{ run = ["python", "-c", "{check}"] }}]')
    assert project.verify().summary == HOLDS


def test_a_swallowed_import_error(project):
    run = project.native("fakefw::exported_later()", code=FALLBACK).verify()
    assert (run.summary, run.cell["subject"]) == (STALE, "fakefw::exported_later()"), run


def test_a_library_that_is_no_module_is_loaded_too(project):
    project.native(before='modules.append(Extension("demo.libcore", ["csrc/core.cpp"]))')
    run = project.write({"csrc/core.cpp": "int left_out(); int core() { return left_out(); }"}).verify()
    assert (run.summary, run.cell["subject"]) == (PROJECTS_FAULT, "left_out()"), run


def test_the_framework_must_compute_after_the_imports(project, published):
    for release, accepts in (("0.5.0", 1), ("0.6.0", 2)):
        numpy = f"""\
import jax
class ones(int):
    def __new__(cls, n):
        if jax.handler > {accepts}:
            raise RuntimeError("FFI handler registration failed because the handler's API version (0.2) is incompatible")
        return super().__new__(cls, n)
    def __mul__(self, n): return ones(int(self) * n)
    def sum(self): return self
"""
        wheels.wheel(published, "jax", release, {"jax/__init__.py": "handler = 0", "jax/numpy.py": numpy})
    for release in ("0.4.9", "0.6.0"):
        wheels.wheel(published, "jaxlib", release, {"jaxlib/__init__.py": f"release = '{release}'"})
    project.pure(dependencies=["jax>=0.5.0"], framework="jax")
    project.write({"demo/jax/__init__.py": "import jax, jaxlib\nassert jaxlib.release == '0.4.9'\njax.handler = 2"})
    run = project.verify()
    assert (run.summary, run.cell["cause"]) == (STALE, "ffi-api-mismatch"), run


def test_a_companion_does_not_move_the_floor(project, published):
    wheels.wheel(published, "vision", "1", {"vision.py": "suits = 1"}, ["fakefw==1.0.0"])
    wheels.wheel(published, "vision", "2", {"vision.py": "suits = 2"}, ["fakefw==2.0.0"])
    code = "import fakefw, vision\nassert (fakefw.__version__, vision.suits) == ('1.0.0', 1)"
    assert project.pure(code, ["fakefw>=1.0", "vision"]).verify().summary == HOLDS


def test_uv_settings_do_not_move_the_floor(project):
    project.pure("from fakefw import newer").write({"uv.toml": 'override-dependencies = ["fakefw==2.0.0"]'})
    assert project.verify(UV_NO_CONFIG=None).code != 0


def test_a_build_that_installs_another_release(project):
    from compat.system import uv

    run = project.native(
        before=f"subprocess.run([{uv.program()!r}, 'pip', 'install', '-n', 'fakefw==2.0.0'], check=True)"
    ).verify()
    assert (run.summary, run.cell["cause"]) == (COULD_NOT_TELL, "floor-moved"), run


@pytest.mark.parametrize("also_compiles", [False, True])
def test_a_prebuilt_extension(project, own_cache, tmp_path, also_compiles):
    project.native("fakefw::newer()").verify("--version", "1.2")
    with zipfile.ZipFile(kept_wheel(own_cache)) as wheel:
        prebuilt = wheel.extract(next(name for name in wheel.namelist() if name.endswith(".so")), tmp_path)
    other = 'modules = [Extension("demo.libother", ["csrc/other.cpp"])]' if also_compiles else "modules = []"
    project.native("fakefw::newer()", before=f"shutil.copy({prebuilt!r}, 'demo')\n{other}")
    project.write({"csrc/other.cpp": "int other;", "setup.cfg": "[options.package_data]\ndemo = *.so"})
    run = project.verify()
    assert (run.summary, run.cell["cause"]) == (PROJECTS_FAULT, "prebuilt-binary"), run


def test_a_missing_extension_fails_unless_it_is_optional(project):
    run = project.native(before="modules = []", code=FALLBACK).verify()
    assert (run.summary, run.cell["cause"]) == (PROJECTS_FAULT, "no-extension")
    assert project.matrix("native = false").verify().summary == HOLDS


def test_one_of_two_extensions_that_quietly_fails_to_compile(project):
    before = 'modules[0].optional = True\nmodules.append(Extension("demo.libother", ["csrc/other.cpp"]))'
    project.native("fakefw::newer()", before=before, code=FALLBACK).write({"csrc/other.cpp": "int other;"})
    assert project.verify().summary == STALE


@pytest.mark.parametrize("code", ["import os; os._exit(0)", "raise SystemExit"])
def test_an_import_that_exits_with_status_zero(project, code):
    assert project.pure(code).verify("--no-control").cell["cause"] == "early-exit"


def test_a_swapped_wheel_in_the_cache_is_rebuilt(project, own_cache):
    import json

    from compat.system import cache

    project.native()
    source = SOURCE.format(value="VALUE").replace(
        "static PyModuleDef",
        "#if FAKEFW_VERSION > 110\n#define VALUE fakefw::exported_later()\n#else\n#define VALUE 1\n#endif\nstatic PyModuleDef",
    )
    project.write({"csrc/ext.cpp": source}).verify("--version", "1.2")
    other = kept_wheel(own_cache).read_bytes()
    shutil.rmtree(own_cache / "wheels")
    assert project.verify().cell["wheel_reused"] is False
    assert project.verify().cell["wheel_reused"] is True
    for forge_digest in (False, True):
        wheel = kept_wheel(own_cache)
        wheel.write_bytes(other)
        if forge_digest:
            record = wheel.with_name("record.json")
            record.write_text(json.dumps({**json.loads(record.read_text()), "digest": cache.file_digest(wheel)}))
        run = project.verify()
        assert (run.summary, run.cell["wheel_reused"]) == (HOLDS, False)
        assert "thrown out and rebuilt" in run.cell["notes"][0]
