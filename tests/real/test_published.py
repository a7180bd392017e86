"""Published projects and the examples, on real torch and jax. Takes about 30 GB."""

import shutil
import sys
from pathlib import Path

import pytest
from packaging.version import Version
from support.project import HOLDS, PROJECTS_FAULT, STALE

from benchmarks import sdists
from compat.engine import Engine, Options
from compat.judge.evidence import Purpose
from compat.matrix import config, plan
from compat.results.model import Role
from compat.system import cache

ROOT = Path(__file__).parents[2]


def published_project(online, name, version, matrix=None):
    online.root = sdists.unpack(name, version, online.root)
    return online.write({"matrix.toml": matrix} if matrix else {})


def example(online, name, framework, old="", new=""):
    shutil.copytree(ROOT / "examples" / name, online.root, dirs_exist_ok=True)
    online.matrix("build-isolation = false", framework)
    return online.write({"pyproject.toml": online.read("pyproject.toml").replace(old, new)})


@pytest.mark.parametrize(
    ("name", "version", "declared", "file", "line"),
    [
        ("opacus", "1.5.4", "2.0", "requirements.txt", 2),
        ("accelerate", "1.10.0", "2.0.0", "setup.py", 88),
        ("mpi4jax", "0.8.1", "0.5.1", "setup.py", 38),
        ("exoplanet-core", "0.4.0", "0.5.0", "pyproject.toml", 23),
        ("transformer-engine-torch", "2.21.0", "2.1", "build_tools/pytorch.py", 28),
    ],
)
def test_lint(online, name, version, declared, file, line):
    found = published_project(online, name, version).compat("lint", "--json").framework
    assert (found["declared"], found["declarations"][0]["file"], found["declarations"][0]["line"]) == (
        declared,
        file,
        line,
    )


@pytest.mark.parametrize(
    ("name", "version", "use", "since"),
    [("opacus", "1.5.4", "torch.nn.RMSNorm", "2.4.0"), ("jaxdecomp", "0.2.2", "jax.lax.FftType", "0.4.35")],
)
def test_scan(online, name, version, use, since):
    found = published_project(online, name, version).compat("scan", "--json").framework
    assert (found["at_least"], found["missing"][0]["name"]) == (since, use)


def test_scan_of_one_file(online):
    found = online.write({"a.py": "import torch.distributed.fsdp._fully_shard"}).compat("scan", "--json").framework
    assert (found["at_least"], found["missing"][0]["name"]) == ("2.6.0", "torch.distributed.fsdp._fully_shard")


@pytest.mark.parametrize(
    ("name", "version", "framework"),
    [
        ("chex", "0.1.92", "jax"),
        ("optax", "0.2.9", "jax"),
        ("diffrax", "0.7.2", "jax"),
        ("celerite2", "0.3.3rc2", "jax"),
        ("torchmetrics", "1.9.0", "torch"),
    ],
)
def test_scan_raises_no_alarm_where_the_floor_holds(online, name, version, framework):
    project = published_project(online, name, version, f"[framework.{framework}]\nbuild-isolation = false")
    run = project.verify()
    assert run.summary == HOLDS, run
    assert project.compat("scan").code == 0


def test_exoplanet_core(online):
    project = published_project(online, "exoplanet-core", "0.4.0")
    project.compat("init")
    run = project.call(sys.executable, "-m", "nox", "-s", "min_jax")
    assert (run.code, "ffi-api-mismatch" in run.out, "stale" in run.out) == (1, True, True), run
    assert project.matrix(framework="jax").compat("find", "jax", "--json").framework["verified"] == "0.9.1"


def test_torchlpc(online):
    project = published_project(online, "torchlpc", "0.7.2", "[framework.torch]")
    run = project.verify()
    assert (run.summary, run.cell["version"], run.cell["subject"]) == (STALE, "2.0.0", "at::Tensor::const_data_ptr"), (
        run
    )
    found = project.compat("find", "torch", "--json")
    built = [(cell["version"], cell["verdict"], cell["rehearsed"]) for cell in found.json["cells"]]
    assert (found.framework["verified"], built) == ("2.1.0", [("2.0.0", "fail", True), ("2.1.0", "pass", False)]), found


@pytest.mark.parametrize(
    ("name", "framework", "floor", "lowered", "subject"),
    [("torch_op", "torch", "2.4", "2.1", "c10::Stream"), ("jax_ffi", "jax", "0.5.3", "0.5.0", "get_abstract_mesh")],
)
def test_an_example_with_its_bound_lowered(online, name, framework, floor, lowered, subject):
    assert example(online, name, framework).compat("scan").code == 0
    run = example(online, name, framework, f">={floor}", f">={lowered}").verify()
    assert (run.summary, subject in run.cell["subject"]) == (STALE, True), run
    found = online.compat("find", framework, "--json")
    assert (found.framework["verified"].removesuffix(".0"), len(found.json["cells"])) == (floor, 2)


def test_every_feature_release_of_torch_can_be_rehearsed(online):
    source = "#include <c10/macros/Export.h>\nnamespace c10 {}\nint one = c10::in_no_release();\n"
    example(online, "torch_op", "torch").write({"csrc/axpy.cpp": source})
    engine = Engine(config.load(online.root / "matrix.toml"), Options(), print)
    (cell,) = plan.select(engine.subject.matrix, plan.Selection())
    releases = [v for v in engine.subject.index(cell).releases("torch") if v >= Version("1.13") and not v.micro]
    found = {str(v): engine.settle(cell.on(v, Role.SEARCH), Purpose.REHEARSAL).result.subject for v in releases}
    assert found == dict.fromkeys(map(str, releases), "c10::in_no_release")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('os.environ.get("FORCE_CUDA") == "1"', '__import__("torch").cuda.is_available()', "gpu-build-skipped"),
        (
            "sources, define",
            'sources, extra_compile_args={"cxx": [], "nvcc": ["-Xcompiler=-march=x86-64"]}, define',
            "arch-list-ignored",
        ),
    ],
)
def test_torch_builds_that_lose_their_arch(online, old, new, cause):
    project = example(online, "torch_op", "torch")
    run = project.write({"setup.py": project.read("setup.py").replace(old, new)}).verify("--arch", "sm_70")
    assert (run.summary, run.cell["cause"]) == (PROJECTS_FAULT, cause), run


def test_audit_against_two_releases(online):
    assert example(online, "torch_op", "torch").verify("--arch", "sm_70").summary == HOLDS
    wheel = str(max(cache.area("wheels").glob("*/torch_op-*.whl"), key=lambda path: path.stat().st_mtime))
    same, older = (online.compat("audit", wheel, "--against", f"torch=={v}", "--json") for v in ("2.4.0", "2.1.0"))
    assert (same.code, same.json["archs"]) == (0, ["sm_70"]), same
    assert any("c10::" in missing["symbol"] for missing in older.json["missing"])
