"""The wheel that ships: given as a file, or built once, and audited."""

import hashlib
import json
import platform
import sys

import pytest
import yaml
from support import wheels
from support.project import HOLDS, PROJECTS_FAULT, STALE

from compat.project.shipped import Shipped

HERE = f"cp3{sys.version_info.minor}"
TAG = f"{HERE}-{HERE}-linux_{platform.machine()}"


def given(project, needs="exported", bound=">=1.0", tag=TAG, name="demo", code="import fakefw", files=None):
    """Returns a wheel whose library calls a function of the framework's."""
    library = wheels.library(f"namespace fakefw {{ int {needs}(); }} int call() {{ return fakefw::{needs}(); }}")
    files = {f"{name}/__init__.py": code, f"{name}/libops.so": library, **(files or {})}
    return str(wheels.wheel(project.root / "dist", name, "1", files, [f"fakefw{bound}"], tag))


def test_a_given_wheel_needs_no_source_and_no_matrix(project):
    path = given(project, bound=">=1.1")
    run = project.verify("fakefw", "--wheel", path)
    assert (*run.summary, run.cell["version"], run.cell["compiled"]) == (*HOLDS, "1.1.0", 0)
    with open(path, "rb") as stream:
        assert run.cell["wheel"] == {
            "name": f"demo-1-{TAG}.whl",
            "digest": f"sha256:{hashlib.sha256(stream.read()).hexdigest()}",
        }
    project.write({"result.json": run.out})
    assert "given, not built" in project.compat("report", "result.json", "--format", "markdown").out


def test_a_missing_symbol_is_the_releases_doing_and_is_dated(project):
    run = project.verify("fakefw", "--wheel", given(project, "exported_later"))
    assert (*run.summary, run.cell["subject"], run.cell["history"]) == (
        *STALE,
        "fakefw::exported_later()",
        "exists since 1.2.0",
    )
    assert len(run.json["cells"]) == 1
    assert project.compat(*run.cell["rerun"].split()[1:], "--json").summary == STALE


@pytest.mark.parametrize(("flags", "version"), [(["--latest"], "2.0.0"), (["--version", "1.2.0"], "1.2.0")])
def test_a_given_wheel_on_another_release(project, flags, version):
    run = project.verify("fakefw", *flags, "--wheel", given(project, "exported_later"))
    assert (run.cell["version"], run.cell["verdict"]) == (version, "pass")


def test_the_matrixs_checks_run_and_the_sources_bound_is_ignored(project):
    project.pure(dependencies=["fakefw>=2.0"]).write({"tests/check.py": "import fakefw; fakefw.newer()"})
    project.matrix('floor = "1.3.0"\nchecks = [{ run = ["python", "{project}/tests/check.py"] }]')
    run = project.verify("fakefw", "--wheel", given(project))
    assert (*run.summary, run.cell["version"]) == (*STALE, "1.0.0")
    assert project.compat("report").code == 2


def test_find_gives_the_lowest_and_the_highest(project):
    path = given(project, "exported_later", code="from fakefw import older")
    run = project.compat("find", "fakefw", "--json", "--wheel", path)
    search = run.framework["search"]
    assert (search["floor"], search["highest"], search["settled"], run.framework["drift"]) == (
        "1.2.0",
        "1.3.0",
        True,
        "stale",
    )
    assert "The highest that passes is 1.3.0" in project.compat("find", "fakefw", "--wheel", path).out


def test_a_folder_gives_one_report_that_loses_no_failure(project):
    given(project), given(project, "exported_later", name="other"), given(project, tag="cp311-cp311-win_amd64")
    run = project.verify("fakefw", "--wheel", "dist")
    assert [(cell["wheel"]["name"].partition("-")[0], cell["verdict"]) for cell in run.json["cells"]] == [
        ("demo", "pass"),
        ("other", "fail"),
    ]
    assert (run.code, run.framework["drift"], len({cell["log"] for cell in run.json["cells"]})) == (1, "stale", 2)
    assert "win_amd64, another platform" in run.json["untested_wheels"][0]


@pytest.mark.parametrize("path", ["demo/fakefw-1.{}/libops.so", "demo/libops_fw1{}.so", "demo/v1_{}_0/libops.so"])
def test_a_binary_for_another_release_is_left_to_that_release(project, path):
    later = wheels.library("namespace fakefw { int exported_later(); } int call() { return fakefw::exported_later(); }")
    plain = wheels.library("int call() { return 0; }")

    def verdict(binaries):
        files = {path.format(minor): binary for minor, binary in binaries.items()}
        return project.verify("fakefw", "--wheel", given(project, files=files)).summary

    assert [verdict({0: plain, 2: later}), verdict({0: later, 2: plain}), verdict({2: later})] == [HOLDS, STALE, STALE]


@pytest.mark.parametrize(
    ("requires", "tested"),
    [
        (["torch>=2.1", 'jax>=0.7; extra == "brax"'], ["torch"]),
        (["torch>=2.1", 'jax>=0.7; extra == "jax"'], ["jax", "torch"]),
        (['jax>=0.7; extra == "brax"', 'torch; extra == "other"'], ["jax"]),
    ],
)
def test_the_frameworks_that_a_wheel_promises(tmp_path, requires, tested):
    path = wheels.wheel(tmp_path, "demo", "1", {"demo/__init__.py": ""}, requires, TAG)
    assert sorted(Shipped.at(path).frameworks) == tested


@pytest.mark.parametrize("command", ["verify", "find", "audit"])
@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("notes.txt", "not a wheel"),
        ("demo-1-py3-none-any.whl", "not a wheel"),
        ("demo-1-cp311-cp311-macosx_11_0_arm64.whl", "another platform"),
    ],
)
def test_what_is_no_wheel_for_here_is_refused(project, command, name, said):
    run = project.write({name: "text"}).compat(command, *([] if command == "audit" else ["--wheel"]), name)
    assert (run.code, said in run.err) == (2, True)


def counting(project, tmp_path, value, build_with):
    project.native(
        value,
        before=f"open('{tmp_path}/builds', 'a').write(fakefw.__version__ + ' ')",
        code="import fakefw\nfrom demo import _C",
    )
    return project.matrix(f'build-with = "{build_with}"')


def outcomes(run):
    return [(cell["version"], cell["built_with"], cell["verdict"]) for cell in run.json["cells"]]


def test_one_build_is_checked_at_the_floor_and_the_newest(project, tmp_path):
    run = counting(project, tmp_path, "fakefw::newer()", "1.3.0").verify()
    assert (run.summary, outcomes(run)) == (HOLDS, [("1.0.0", "1.3.0", "pass"), ("2.0.0", "1.3.0", "pass")])
    assert (tmp_path / "builds").read_text().split() == ["1.3.0"]


def test_a_wheel_can_fail_where_a_rebuild_passes(project, tmp_path):
    value = "\n#if FAKEFW_VERSION >= 120\nfakefw::exported_later()\n#else\n0\n#endif\n"
    run = counting(project, tmp_path, value, "latest").verify()
    assert (*run.summary, run.cell["history"]) == (*STALE, "exists since 1.2.0")
    assert project.compat("find", "fakefw", "--json").framework["search"]["floor"] == "1.2.0"
    assert project.matrix().verify().summary == HOLDS


def test_a_failed_build_says_nothing_against_the_floor(project, tmp_path):
    run = counting(project, tmp_path, "fakefw::older()", "latest").verify()
    assert run.summary == PROJECTS_FAULT
    assert "could not be built on fakefw 2.0.0" in run.cell["notes"][0]


def test_a_pipeline_builds_once_and_hands_the_wheel_on(project, tmp_path):
    counting(project, tmp_path, "fakefw::base()", "1.3.0")
    project.write({"matrix.toml": project.read("matrix.toml") + '[ci]\ninstall = "git+https://git.example.invalid/c"'})
    outputs = tmp_path / "outputs"
    assert project.compat("ci", "plan", "--outputs", "cells", "gpu", GITHUB_OUTPUT=str(outputs)).code == 0
    (first,), (second,) = (json.loads(line.partition("=")[2]) for line in outputs.read_text().splitlines())
    assert second["wheel"] == first["label"]
    assert "compat-wheel-${{ matrix.wheel }}" in project.compat("ci", "github").out
    gitlab = yaml.safe_load(project.compat("ci", "gitlab").out)
    assert {"job": f"{first['id']} wheel", "optional": True} in gitlab[second["id"]]["needs"]
    for job in (first, second):
        assert project.compat("ci", "run", COMPAT_CELL=job["id"], COMPAT_CACHE_DIR=str(tmp_path / job["id"])).code == 0
    assert (project.compat("ci", "merge").code, (tmp_path / "builds").read_text().split()) == (0, ["1.3.0"])


@pytest.fixture
def stable_torch(published):
    """`torch_later` comes with 3.2, though 3.1 speaks of it."""
    for version, more in (
        ("3.0.0", ""),
        ("3.1.0", "// torch_later()"),
        ("3.2.0", "int torch_later();"),
        ("3.2.1", "int torch_later();"),
        ("3.3.0", "int torch_later();"),
    ):
        files = {
            "torch/include/torch/csrc/inductor/aoti_torch/c/shim.h": "int aoti_torch_base(\n);",
            "torch/include/torch/csrc/stable/c/shim.h": more,
        }
        wheels.wheel(published, "torch", version, files)


def audited(project, calls, bound, *flags):
    declared = 'extern "C" int aoti_torch_base(), torch_later(), torch_never(); namespace at { int inner(); } '
    library = wheels.library(f"{declared} int call() {{ return {calls}; }}")
    path = wheels.wheel(project.root, "demo", "1", {"demo/libops.so": library}, [f"torch{bound}"], TAG)
    return project.compat("audit", str(path), *flags)


@pytest.mark.parametrize(
    ("calls", "bound", "expected"),
    [
        ("0", ">=3.0", (0, None, None)),
        ("aoti_torch_base()", ">=3.0", (0, "stable", "3.0.0")),
        ("aoti_torch_base() + torch_later()", ">=3.1", (1, "stable", "3.2.0")),
        ("torch_later()", ">=3.2", (0, "stable", "3.2.0")),
        ("torch_never()", ">=3.2", (1, "stable", None)),
        ("torch_later() + at::inner()", ">=3.2", (0, "unstable", "3.2.0")),
    ],
)
def test_audit_tells_the_abi_and_the_lowest_release(project, stable_torch, calls, bound, expected):
    run = audited(project, calls, bound, "--json")
    assert (run.code, run.json["abi"], run.json["at_least"]) == expected


def test_audit_names_what_is_too_new_and_what_is_unstable(project, stable_torch):
    text = audited(project, "aoti_torch_base() + torch_later() + at::inner()", ">=3.1").out
    assert "New in torch 3.2.0: 1\n  torch_later," in text
    assert "Outside torch's stable ABI: 1\n  at::inner()," in text
    assert "admits other feature releases" in text


@pytest.mark.parametrize(
    ("bound", "flags", "code"),
    [
        (">=3.1", ["--fail-on", "unpinned"], 1),
        ("==3.1.*", ["--fail-on", "unpinned"], 0),
        (">=3.1,<3.2", ["--fail-on", "unpinned"], 0),
        ("~=3.1", ["--fail-on", "unpinned"], 1),
        ("==3.1.0", ["--fail-on", "unstable"], 1),
        (">=3.1", ["--allow", "at::inner"], 0),
        (">=3.1", ["--allow", "c10::*"], 1),
    ],
)
def test_audit_fails_an_unstable_binary_on_request(project, bound, flags, code):
    assert audited(project, "at::inner()", bound, *flags).code == code


@pytest.mark.parametrize(
    ("file", "text", "target"),
    [
        ("setup.py", 'flags = ["-DTORCH_TARGET_VERSION=0x020a000000000000"]', None),
        ("setup.py", 'flags = ["-DTORCH_TARGET_VERSION=0x0210000000000000"]', "2.16"),
        ("setup.py", 'macros = [("TORCH_TARGET_VERSION", "0x0209000000000000ULL")]', "2.9"),
        ("setup.py", 'ABI = "0x020B000000000000"\nflags = [f"-DTORCH_TARGET_VERSION={ABI}"]', "2.11"),
        ("setup.py", '# "-DTORCH_TARGET_VERSION=0x0210000000000000"', None),
        (
            "CMakeLists.txt",
            "target_compile_definitions(a PRIVATE\n TORCH_TARGET_VERSION=0x020B000000000000ULL)",
            "2.11",
        ),
        ("cmake/abi.cmake", "set(ABI 0x020c000000000000)\nadd_definitions(-DTORCH_TARGET_VERSION=${ABI})", "2.12"),
        ("csrc/abi.h", "#define TORCH_TARGET_VERSION (((0ULL + 2) << 56) | ((0ULL + 11) << 48))", "2.11"),
        ("csrc/abi.h", "#define TORCH_TARGET_VERSION TORCH_VERSION_2_11_0", "2.11"),
        ("csrc/abi.h", "#if TORCH_TARGET_VERSION >= 0x020b000000000000\n#endif", None),
    ],
)
def test_lint_holds_the_target_against_the_bound(project, file, text, target):
    run = project.pure(dependencies=["torch>=2.10"], framework="torch").write({file: text}).compat("lint", "--json")
    found = [(one["rule"], one["file"], one["message"].split(",")[0]) for one in run.json["findings"]]
    assert found == ([("target-disagrees", file, f"the build's target is torch {target}")] if target else [])


def test_a_later_build_release_is_no_finding_under_build_with(project):
    project.pure(dependencies=["jax>=0.5.0"], framework="jax", build=["jax==0.8.0"])
    assert 'build-with = "0.8.0"' in project.compat("lint", "--json").json["findings"][0]["message"]
    (project.root / "matrix.toml").unlink()
    project.compat("init")
    assert '\nbuild-with = "0.8.0"' in project.read("matrix.toml")
    assert project.compat("lint").code == 0
    assert project.matrix('build-with = "0.6.0"', "jax").compat("lint").code == 1


@pytest.mark.parametrize(
    ("build", "source", "count"),
    [("jax>=0.5.0", "XLA_FFI_DEFINE_HANDLER", 1), ("jax==0.5.0", "XLA_FFI_DEFINE_HANDLER", 0), ("jax>=0.5.0", "", 0)],
)
def test_an_open_build_requirement_on_jax_gets_a_note(project, build, source, count):
    run = (
        project.pure(dependencies=["jax>=0.5.0"], framework="jax", build=[build])
        .write({"csrc/op.cc": source})
        .compat("lint", "--json")
    )
    assert (run.code, [note["rule"] for note in run.json["notes"]]) == (0, ["open-build-requirement"] * count)
