"""Nothing that a build or a check writes reaches a later attempt, another project or the user's files."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from support import wheels
from support.project import HOLDS, STALE, Project

import compat.cell.inside

NEEDS_NEWER = "from fakefw import newer"
NEWER = "\ndef newer(): pass\n"


def checking(project, code, matrix=""):
    project.write({"check.py": f"import os, pathlib, sys, tempfile\nimport fakefw\n{code}"})
    return project.matrix(f'checks = [{{ run = ["python", "{{project}}/check.py"] }}]\n{matrix}')


def another(project):
    return Project(project.root.with_name("another"), project.env)


SPOILERS = {
    "in place": f"open(fakefw.__file__, 'a').write({NEWER!r})",
    "in place, with the time set back": (
        f"was = os.stat(fakefw.__file__); open(fakefw.__file__, 'a').write({NEWER!r}); "
        "os.utime(fakefw.__file__, ns=(was.st_atime_ns, was.st_mtime_ns))"
    ),
    "a new module": "open(os.path.join(fakefw.__path__[0], 'newer.py'), 'w')",
    "a new folder": "os.mkdir(os.path.join(fakefw.__path__[0], 'newer'))",
    "a start-up file": "open(os.path.join(fakefw.__path__[0], '../a.pth'), 'w').write('import fakefw; fakefw.newer = 1')",
    "bytecode": (
        f"import py_compile; open('forged.py', 'w').write(open(fakefw.__file__).read() + {NEWER!r}); "
        "py_compile.compile('forged.py', fakefw.__cached__, invalidation_mode=py_compile.PycInvalidationMode.UNCHECKED_HASH)"
    ),
}


@pytest.mark.parametrize("name", SPOILERS)
def test_what_a_check_does_to_the_framework_is_undone(project, own_cache, name):
    assert checking(project.pure(), SPOILERS[name]).verify().summary == HOLDS
    assert project.pure(NEEDS_NEWER).verify().summary == STALE
    assert another(project).pure(NEEDS_NEWER).verify().summary == STALE


def test_what_a_build_does_to_the_framework_does_not_reach_its_own_checks(project, own_cache):
    patch = f"import fakefw; open(fakefw.__file__, 'a').write({NEWER!r})"
    assert project.pure(NEEDS_NEWER, build=["fakefw"], before=patch).verify().summary == STALE


def test_a_large_file_that_is_written_to_is_thrown_out_of_uvs_cache(project, own_cache, published):
    wheels.wheel(published, "heavy", "1.0", {"heavy/__init__.py": "", "heavy/blob": "a" * 3 * 2**20})
    needs = ["fakefw>=1.0", "heavy"]
    blob = "import heavy; blob = pathlib.Path(heavy.__path__[0], 'blob')\n"
    other = checking(another(project).pure(dependencies=needs), f"{blob}assert blob.read_text()[0] == 'a'")
    assert other.verify().summary == HOLDS
    assert checking(project.pure(dependencies=needs), f"{blob}blob.open('r+').write('b')").verify().summary == HOLDS
    assert other.verify().summary == HOLDS


def test_what_a_build_writes_beside_its_source_does_not_last(project):
    project.pure(before="import os; os.mkdir('../build')")
    assert [project.verify("--refresh").summary for _ in range(2)] == [HOLDS, HOLDS]


def test_an_untouched_environment_is_not_installed_again(project):
    assert project.pure().verify().summary == HOLDS
    run = project.verify()
    assert (run.cell["wheel_reused"], "pip sync" in project.read(run.cell["log"])) == (True, False)


def test_home_and_the_temporary_folder_start_empty_and_do_not_last(project, tmp_path):
    home, temporary = tmp_path / "home", tmp_path / "temporary"
    for path in (home / ".ssh" / "key", home / ".pkgrc", home / "kernels" / "built", temporary / "built"):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("the user's")
    code = (
        "for folder in (pathlib.Path.home(), pathlib.Path(tempfile.gettempdir())):\n"
        "    assert not os.listdir(folder), os.listdir(folder)\n"
        "    (folder / '.pkgrc').write_text('the check')\n"
        "assert not [name for name in os.environ if name.startswith('XDG_') and name.endswith('_HOME')]"
    )
    checking(project.pure(), code)
    for _ in range(2):
        run = project.verify(HOME=str(home), TMPDIR=str(temporary), XDG_CONFIG_HOME=str(home / "kernels"))
        assert run.summary == HOLDS, run
    assert (home / ".pkgrc").read_text() == "the user's"
    assert [name for name in os.listdir(temporary) if not name.startswith("uv-")] == ["built"]


def test_toolchains_and_models_are_passed_on_and_env_can_give_the_home_back(project, tmp_path):
    home = tmp_path / "home"
    folders = {
        "CARGO_HOME": ".cargo",
        "RUSTUP_HOME": ".rustup",
        "HF_HOME": ".cache/huggingface",
        "TORCH_HOME": ".cache/torch",
    }
    for folder in folders.values():
        (home / folder).mkdir(parents=True)
    wanted = {"HOME": str(home), **{name: str(home / folder) for name, folder in folders.items()}}
    checking(project.pure(), f"assert {wanted!r}.items() <= os.environ.items()", 'env = { HOME = "{home}" }')
    assert project.verify(HOME=str(home), XDG_CACHE_HOME=None, **dict.fromkeys(folders)).summary == HOLDS


READERS = {
    "open": "open({0} + '/code').read()",
    "another program": "subprocess.check_output(['cat', {0} + '/code'], text=True)",
    "a listing": "'from fakefw import newer' * (len(os.listdir({0})) > 2)",
    "an absent file": "'from fakefw import newer' * os.path.exists({0} + '/more')",
    "a link": "open(os.path.realpath({0} + '/current') + '/code').read()",
    "a program that comes later": "subprocess.getoutput('write-code 2>/dev/null')",
    "a relative path": "open(os.path.relpath({0}) + '/code').read()",
}


@pytest.mark.parametrize("name", READERS)
def test_a_kept_wheel_goes_when_a_file_that_its_build_read_changes(project, tmp_path, name):
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "code").write_text("")
    (outside / "current").symlink_to(tmp_path / "old")
    (tmp_path / "old").mkdir()
    (tmp_path / "old" / "code").write_text("")
    project.script("unrelated", "")
    project.env["PATH"] = project.path_with_scripts
    read = READERS[name].format(repr(str(outside)))
    project.pure(before=f"import os, subprocess; open('demo/__init__.py', 'w').write({read})")
    assert project.verify().summary == HOLDS
    assert project.verify().cell["wheel_reused"]
    if name == "a program that comes later":
        project.script("write-code", f"echo {NEEDS_NEWER}")
    (outside / "code").write_text(NEEDS_NEWER)
    (outside / "more").touch()
    (outside / "current").unlink()
    (outside / "current").symlink_to(outside)
    assert project.verify().summary == STALE


@pytest.mark.parametrize("is_inside", [True, False])
@pytest.mark.parametrize("is_a_source", [True, False])
def test_a_dependency_that_is_a_folder_is_built_from_a_fresh_copy(project, is_inside, is_a_source):
    side = Project((project.root if is_inside else project.root.parent) / "side", project.env)
    manifest = '[build-system]\nrequires = ["setuptools"]\nbuild-backend = "setuptools.build_meta"\n'
    setup = "from setuptools import setup\nsetup(name='side', version='1', py_modules=['side'])"
    side.write({"pyproject.toml": manifest, "setup.py": setup, "side.py": ""})
    project.pure("import side", ["fakefw>=1.0", "side" if is_a_source else f"side @ {side.root.as_uri()}"])
    if is_a_source:
        source = f"[tool.uv.sources]\nside = {{ path = {json.dumps(os.path.relpath(side.root, project.root))} }}\n"
        project.write({"pyproject.toml": project.read("pyproject.toml") + source})
    run = project.verify()
    assert run.summary == HOLDS, run
    assert sorted(os.listdir(side.root)) == ["pyproject.toml", "setup.py", "side.py"]
    side.write({"side.py": "raise SystemError('edited')"})
    assert "edited" in project.verify("--no-control").cell["error"]


def test_a_folder_dependency_keeps_the_modules_that_git_ignores(project):
    side = Project(project.root.parent / "side", project.env)
    side.write(
        {"setup.py": "import setuptools\nsetuptools.setup(name='side', packages=['side'])", ".gitignore": "made.py"}
    )
    side.write({"side/__init__.py": "from . import made", "side/made.py": ""}).commit()
    assert project.pure("import side", ["fakefw>=1.0", f"side @ {side.root.as_uri()}"]).verify().summary == HOLDS


@pytest.mark.parametrize(
    "damage", [lambda data: data[: len(data) // 2], lambda data: b"", lambda data: data[:-9] + bytes(9)]
)
def test_bytecode_that_is_damaged_is_compiled_again(tmp_path, damage):
    (tmp_path / "module.py").write_text("value = 'x' * 40 + str(len(__name__))")
    start = Path(compat.cell.inside.__file__).with_name("bytecode.py")
    code = f"exec(open({str(start)!r}).read()); import module; print(module.value)"
    env = {**os.environ, "COMPAT_BYTECODE": str(tmp_path / "kept")}

    def imported():
        return subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=env, text=True).strip()

    assert imported() == "x" * 40 + "6"
    (entry,) = (tmp_path / "kept").glob("*/*")
    whole = entry.read_bytes()
    entry.write_bytes(damage(whole))
    assert (imported(), entry.read_bytes()) == ("x" * 40 + "6", whole)
    assert not (tmp_path / "__pycache__").exists()
